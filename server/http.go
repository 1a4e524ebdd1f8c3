package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/protocols/socket"
)

const maxHTTPHeaderBytes = 64 << 10

// httpServer runs net/http on connections that the dispatcher accepted.
type httpServer struct {
	server   *http.Server
	listener *handoffListener
}

// newHTTPServer gives a client timeout to send a request, to read the reply, and to start the next.
func newHTTPServer(routes http.Handler, timeout time.Duration, logger *slog.Logger) *httpServer {
	return &httpServer{
		server: &http.Server{
			Handler:        routes,
			ReadTimeout:    timeout,
			WriteTimeout:   timeout,
			IdleTimeout:    timeout,
			MaxHeaderBytes: maxHTTPHeaderBytes,
			ConnContext: func(base context.Context, conn net.Conn) context.Context {
				c := unwrap(conn)
				// The dispatcher's context knows the client. Profiles look for the server, to outlast its WriteTimeout.
				ctx := context.WithValue(c.ctx, http.ServerContextKey, base.Value(http.ServerContextKey))
				return context.WithValue(ctx, connKey{}, c)
			},
			ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		},
		listener: &handoffListener{conns: make(chan net.Conn), closed: make(chan struct{})},
	}
}

// run serves until ctx ends.
func (h *httpServer) run(ctx context.Context) {
	context.AfterFunc(ctx, func() { h.server.Close() })
	_ = h.server.Serve(h.listener) // It only ever says that it was closed.
}

// serve is the handler for HTTP connections. It waits for the end of conn, which so
// counts towards the connection limit, and keeps its account, until its last request has let go of its memory.
func (h *httpServer) serve(ctx context.Context, conn net.Conn, sniffed []byte) {
	open, closed := context.WithCancel(context.WithoutCancel(ctx))
	defer closed()
	c := &httpConn{Conn: conn, ctx: ctx, unread: sniffed, onClose: closed, upgraded: make(chan func(context.Context), 1)}
	c.input.Account, c.output.Account = budget.AccountOf(ctx), budget.AccountOf(ctx)
	var handed net.Conn = c
	if secured, ok := conn.(*socket.TLSConn); ok {
		handed = httpsConn{c, secured.Conn}
	} else if relayed, ok := conn.(relayedConn); ok && relayed.client.Secure {
		handed = httpsConn{c, relayed.Conn}
	}
	select {
	case h.listener.conns <- handed:
	case <-ctx.Done():
		return
	}
	stopCutting := context.AfterFunc(ctx, func() { conn.Close() })
	defer stopCutting()
	select {
	case run := <-c.upgraded:
		stopCutting() // that protocol says goodbye first
		run(ctx)
	case <-open.Done():
	}
}

// handoffListener is a net.Listener whose connections arrive on a channel.
type handoffListener struct {
	conns     chan net.Conn
	closed    chan struct{}
	closeOnce sync.Once
}

func (l *handoffListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *handoffListener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return nil
}

func (l *handoffListener) Addr() net.Addr {
	return &net.TCPAddr{}
}

// httpConn is a connection while net/http has it.
type httpConn struct {
	net.Conn
	ctx context.Context
	// unread holds the bytes that sniffing took.
	unread  []byte
	onClose func()
	// input pays for the request under way, and output for a write that the client is slow to take.
	input, output budget.Tab
	inRequest     atomic.Bool // its header is whole
	// upgraded takes the protocol that follows HTTP. That runs on the dispatcher's goroutine,
	// which a stopping broker waits for.
	upgraded chan func(context.Context)
}

type connKey struct{}

// connOf returns the connection that r arrived on.
func connOf(r *http.Request) *httpConn {
	return r.Context().Value(connKey{}).(*httpConn)
}

func unwrap(conn net.Conn) *httpConn {
	if secured, ok := conn.(httpsConn); ok {
		return secured.httpConn
	}
	return conn.(*httpConn)
}

func (c *httpConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		n, err := c.Conn.Read(p)
		if n > 0 && !c.inRequest.Load() {
			c.input.SetStalled(true)
			c.input.Add(headerFactor * int64(n))
		}
		return n, err
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *httpConn) Write(p []byte) (int, error) {
	c.output.Set(int64(len(p)))
	defer c.output.Set(0)
	return c.Conn.Write(p)
}

func (c *httpConn) Close() error {
	defer c.onClose()
	return c.Conn.Close()
}

// httpsConn has the method by which net/http fills in Request.TLS.
type httpsConn struct {
	*httpConn
	secured *tls.Conn
}

func (c httpsConn) ConnectionState() tls.ConnectionState {
	return c.secured.ConnectionState()
}
