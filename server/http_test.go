package server

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// The connection's account closes when serve returns, and others are then given its memory.
func TestAnEndedHTTPConnectionIsServedUntilItsRequestLetsGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		letGo := make(chan struct{})
		web := newHTTPServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-letGo }), time.Hour, slog.New(slog.DiscardHandler))
		go web.run(t.Context())
		near, far := net.Pipe()
		ctx, evict := context.WithCancel(t.Context())
		served := make(chan struct{})
		go func() {
			defer close(served)
			web.serve(ctx, far, []byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"))
		}()
		synctest.Wait()

		evict()
		_, err := io.ReadAll(near) // it is cut off at once
		check(t, err)
		synctest.Wait()
		select {
		case <-served:
			t.Error("serve returned while the request was under way")
		default:
		}
		close(letGo)
		<-served
	})
}
