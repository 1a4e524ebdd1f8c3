// Package stomp is the server side of STOMP 1.0, 1.1 and 1.2. It translates frames into calls
// on the jms and core packages, and decides no messaging rule itself.
//
// Each connection has one goroutine, which reads. It handles all the frames of a read, hands
// their sends and acknowledgements to the core together, and writes once. Output that others
// cause (a receipt after a flush, a message for a subscriber) is written by the goroutine that
// caused it, through conn.pump.
//
// STOMP has one way to refuse anything: an ERROR frame, and the end of the connection.
package stomp

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/protocols/watch"
)

// Options configure a Server. Provider is required.
type Options struct {
	Provider *jms.Provider
	// Authority checks logins. If it is nil, any login is accepted, and so is none.
	Authority *auth.Authority
	Logger    *slog.Logger
	// Watchers see what clients do, and may step in.
	Watchers watch.Watchers
	// Panics notes a panic that has cost a connection. If it is nil, one ends the process.
	Panics *socket.Panics
	// Version is the broker's, to tell clients.
	Version string
	Limits  Limits
}

// Limits bound what one connection can ask for. Zero fields take defaults.
type Limits struct {
	// MessageSize is the largest body in bytes.
	MessageSize int64
	// HeaderSize is the most that a frame's command and headers may have, in bytes.
	HeaderSize int
	// Subscriptions also bounds the connection's temporary destinations.
	Subscriptions int
	Transactions  int
	// LoginTimeout runs from the first byte to the end of the CONNECT frame.
	LoginTimeout time.Duration
}

// Server serves STOMP connections.
type Server struct {
	options Options
}

// NewServer returns a server.
func NewServer(options Options) *Server {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	limits := &options.Limits
	limits.MessageSize = min(cmp.Or(limits.MessageSize, 100<<20), message.MaxBodySize)
	limits.Subscriptions = cmp.Or(limits.Subscriptions, 65536)
	limits.Transactions = cmp.Or(limits.Transactions, 4096)
	limits.LoginTimeout = cmp.Or(limits.LoginTimeout, 30*time.Second)
	return &Server{options: options}
}

// Serve runs a connection to its end and closes it. sniffed is what has already
// been read from it. When ctx ends, the peer is told that the broker is stopping.
func (s *Server) Serve(ctx context.Context, netConn net.Conn, sniffed []byte) {
	c := &conn{server: s, limits: &s.options.Limits, peer: netConn.RemoteAddr()}
	c.decoder.MaxBody, c.decoder.MaxHead = c.limits.MessageSize, c.limits.HeaderSize
	c.wire = socket.NewDuplex(netConn, sniffed, c.pump, c.followUp)
	account := budget.AccountOf(ctx)
	c.wire.Panics, c.tab.Account, c.working.Account, c.converting.Account = s.options.Panics, account, account, account
	c.wire.ChargeTo(account)
	defer context.AfterFunc(ctx, func() {
		if cause := context.Cause(ctx); errors.Is(cause, auth.ErrWithdrawn) || c.tab.Account.Evicted() != nil {
			c.wire.Interrupt(errorf("%v", cause))
		} else {
			c.wire.Interrupt(errStopping)
		}
	})()

	sound := c.wire.Run(func() {
		err := c.handshake(ctx)
		if err == nil {
			err = c.run()
		}
		c.finish(err)
	})
	if !sound {
		c.wire.Run(c.abandon)
	}
	c.tab.Set(0)
	c.converting.Set(0)
	c.wire.HangUp()
	c.wire.Unlock()
}
