package server

import (
	"io"
	"net/http"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/protocols/socket"
)

// What a byte of a request's header, and of its body, can become once it is decoded.
const headerFactor, bodyFactor = 16, 6

// limitRequests passes on the door's refusal, charges a request's body as it arrives, and counts panics.
func limitRequests(next http.Handler, panics *socket.Panics) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, admission := connOf(r), socket.AdmissionOf(r.Context())
		// A WebSocket's protocol has a better way to say it.
		if admission.Refusal != nil && !wantsWebSocket(r) {
			w.Header().Set("Connection", "close")
			http.Error(w, admission.Refusal.Error(), http.StatusServiceUnavailable)
			return
		}
		conn.inRequest.Store(true)
		defer conn.inRequest.Store(false)
		conn.input.SetStalled(r.ContentLength != 0)
		defer conn.input.SetStalled(false)
		defer conn.input.Set(0)
		if !wantsWebSocket(r) && r.ContentLength == 0 { // between requests, or while it sends one, it is as idle as any stranger
			admission.SetKnown(true)
			defer admission.SetKnown(false)
		}
		defer func() {
			if value := recover(); value != nil {
				if value != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
					panics.Note(r.RemoteAddr, value)
				}
				panic(http.ErrAbortHandler)
			}
		}()
		if r.ContentLength != 0 {
			r = r.WithContext(r.Context()) // a copy, since net/http goes by the type of its own Body
			r.Body = chargedBody{r.Body, &conn.input, admission}
			defer admission.SetKnown(false)
		}
		next.ServeHTTP(w, r)
	})
}

type chargedBody struct {
	io.ReadCloser
	tab       *budget.Tab
	admission socket.Admission
}

func (b chargedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if refusal := b.tab.Take(bodyFactor*int64(n), "the request's body"); refusal != nil {
		return 0, refusal
	}
	if err == io.EOF {
		b.tab.SetStalled(false)
		b.admission.SetKnown(true)
	} else if n > 0 {
		b.admission.SetKnown(false) // its wait starts again
	}
	return n, err
}
