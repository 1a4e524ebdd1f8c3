package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/busbar-mq/busbar/protocols/socket"
)

func TestPanicsOutsideAProtocolAreCounted(t *testing.T) {
	logger := slog.New(slog.DiscardHandler)
	d := &dispatcher{logger: logger, door: newDoor(1, 1, nil, logger), panics: &socket.Panics{Logger: logger}}
	for range 2 { // the second needs the first one's seat
		conn, _ := net.Pipe()
		seat := d.admit(conn)
		check(t, seat.refusal)
		d.serve(t.Context(), seat, func(context.Context) { panic("sabotage") })
	}

	defer func() {
		if value := recover(); value != http.ErrAbortHandler || d.panics.Count() != 3 { //nolint:errorlint // net/http compares it so
			t.Errorf("net/http got %v, and %d were counted", value, d.panics.Count())
		}
	}()
	request := httptest.NewRequestWithContext(context.WithValue(t.Context(), connKey{}, &httpConn{}), "GET", "/", nil)
	limitRequests(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("sabotage") }), d.panics).ServeHTTP(httptest.NewRecorder(), request)
}
