// Package amqp is the server side of AMQP 1.0. It translates frames into calls on
// the jms and core packages, and decides no messaging rule itself.
//
// Each connection has one goroutine, which reads. It handles all the frames of a
// read, hands their sends and settlements to the core together, and writes once.
// Output that others cause (a confirmation after a flush, a message for a
// consumer) is written by the goroutine that caused it, through socket.Duplex.
package amqp

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/admin/audit"
	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/protocols/watch"
)

// Options configure a Server. Provider is required.
type Options struct {
	Provider *jms.Provider
	Logger   *slog.Logger
	// Authority checks logins and tokens. If it is nil, anyone may do anything.
	Authority *auth.Authority
	// Audit, unless nil, records changes to rules.
	Audit *audit.Trail
	// Watchers see what clients do, and may step in.
	Watchers watch.Watchers
	// Failover, unless nil, returns the HOST:PORT of each node that a client which asked for a host could connect to instead.
	Failover func(host string) []string
	// Panics notes a panic that has cost a connection. If it is nil, one ends the process.
	Panics *socket.Panics
	// Version is the broker's, to tell clients.
	Version string
	Limits  Limits
}

// Limits bound what one connection can ask for. Zero fields take defaults.
type Limits struct {
	// MessageSize is the largest body in bytes. The sections around it may add 64 KiB.
	MessageSize     int64
	Sessions, Links int
	// FrameSize, in bytes, and Nesting, of the values in frames and requests, can only be lowered.
	FrameSize uint32
	Nesting   int
	// LoginTimeout runs from the first byte to the end of the login.
	LoginTimeout time.Duration
	// IdleTimeout ends a connection that sends nothing. Clients are told half of it.
	IdleTimeout time.Duration
}

const envelopeAllowance = 64 << 10

func (l Limits) maxTransferSize() int64 { return l.MessageSize + envelopeAllowance }

// Server serves AMQP connections.
type Server struct{ options Options }

// NewServer returns a server.
func NewServer(options Options) *Server {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	limits := &options.Limits
	limits.MessageSize = min(cmp.Or(limits.MessageSize, 100<<20), message.MaxBodySize)
	limits.Sessions = min(cmp.Or(limits.Sessions, 4096), 1<<16)
	limits.FrameSize = min(cmp.Or(limits.FrameSize, maxFrameSize), maxFrameSize)
	limits.Nesting = cmp.Or(limits.Nesting, encoding.MaxDepth)
	limits.Links = cmp.Or(limits.Links, 65536)
	limits.LoginTimeout = cmp.Or(limits.LoginTimeout, 30*time.Second)
	limits.IdleTimeout = cmp.Or(limits.IdleTimeout, time.Minute)
	return &Server{options}
}

// Serve runs a connection to its end and closes it. sniffed is what has already
// been read from it. When ctx ends, the peer is told that the broker is stopping.
func (s *Server) Serve(ctx context.Context, netConn net.Conn, sniffed []byte) {
	c := s.newConn(netConn, sniffed)
	c.stopping, c.access.Authority = ctx, s.options.Authority.For(ctx)
	c.tab.Account, c.working.Account = budget.AccountOf(ctx), budget.AccountOf(ctx)
	c.wire.ChargeTo(c.tab.Account)
	defer context.AfterFunc(ctx, func() { c.wire.Interrupt(errStopping) })()
	c.serve()
}

func (s *Server) newConn(netConn net.Conn, sniffed []byte) *conn {
	c := &conn{stopping: context.Background(), options: &s.options, peer: netConn.RemoteAddr()}
	c.access.Authority, c.wire = s.options.Authority, socket.NewDuplex(netConn, sniffed, c.pump, c.followUp)
	c.wire.Panics = s.options.Panics
	return c
}
