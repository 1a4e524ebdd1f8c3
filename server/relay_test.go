package server

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/busbar-mq/busbar/protocols/socket"
)

type wholeConn struct{ net.Conn }

func (c wholeConn) CloseWrite() error { return c.Close() }

func TestARelayedClientThatDoesNotReadGoesWithItsLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, accepted := net.Pipe()
		leader, dialled := net.Pipe()
		defer client.Close()
		open, end := context.WithCancel(t.Context())
		context.AfterFunc(open, func() { dialled.Close() })
		ctx := withAccepted(socket.WithAdmission(t.Context(), socket.Admission{SetKnown: func(bool) {}}), accepted)
		done := make(chan struct{})
		go func() {
			defer close(done)
			pipe(ctx, accepted, upstream{wholeConn{dialled}, open, end}, []byte("A"))
		}()
		_, _ = leader.Read(make([]byte, 1))
		_, _ = leader.Write([]byte("never read"))
		end()
		select {
		case <-done:
		case <-time.After(time.Minute):
			t.Error("the client still has its place")
		}
	})
}
