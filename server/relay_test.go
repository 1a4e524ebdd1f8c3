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

// relayRig is a client's and a leader's ends of a relay, which has passed on one byte.
type relayRig struct {
	client, leader net.Conn
	depose         func()
	done           chan struct{}
}

func startRelay(t *testing.T) relayRig {
	client, accepted := net.Pipe()
	leader, dialled := net.Pipe()
	open, end := context.WithCancel(t.Context())
	context.AfterFunc(open, func() { dialled.Close() })
	ctx := withAccepted(socket.WithAdmission(t.Context(), socket.Admission{SetKnown: func(bool) {}}), accepted)
	done := make(chan struct{})
	go func() {
		defer close(done)
		pipe(ctx, accepted, upstream{wholeConn{dialled}, open, end}, []byte("A"))
	}()
	_, _ = leader.Read(make([]byte, 1))
	return relayRig{client, leader, end, done}
}

func (r relayRig) wantOver(t *testing.T) {
	t.Helper()
	select {
	case <-r.done:
	case <-time.After(time.Minute):
		t.Error("the client still has its place")
	}
}

func TestARelayedClientThatDoesNotReadGoesWithItsLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRelay(t)
		_, _ = r.leader.Write([]byte("never read"))
		r.depose()
		r.wantOver(t)
	})
}

// The leader takes a message that it could write as delivered, if its consumer acknowledges nothing.
func TestARelayTakesNothingMoreForAClientThatHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRelay(t)
		_, _ = r.client.Write([]byte("the leader is too busy to read this, so the relay reads no further"))
		r.client.Close()
		_, _ = r.leader.Write([]byte("one"))
		if _, err := r.leader.Write([]byte("two")); err == nil {
			t.Error("the relay went on after a failed write")
		}
		r.wantOver(t)
	})
}
