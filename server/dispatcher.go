package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/socket"
)

const (
	minAcceptPause = 5 * time.Millisecond
	maxAcceptPause = time.Second

	useQpidJMS = "use Qpid JMS (org.apache.qpid:qpid-jms-client) with an amqp:// URL, which has the same JMS API"
)

// handler runs a connection until it or ctx ends. sniffed was already read from it.
type handler func(ctx context.Context, conn net.Conn, sniffed []byte)

// dispatcher accepts connections and hands each to its protocol. One serves all listeners.
type dispatcher struct {
	// logger is throttled.
	logger                           *slog.Logger
	authority                        *auth.Authority
	certificates                     *certificates
	maxConnections                   int64
	sniffTimeout                     time.Duration
	tls                              *tls.Config
	serveAMQP, serveSTOMP, serveHTTP handler

	connections atomic.Int64
}

// run returns once listener is closed and all of its connections have ended.
func (d *dispatcher) run(ctx context.Context, listener net.Listener) {
	var running sync.WaitGroup
	defer running.Wait()
	pause := minAcceptPause
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Most often the process is out of file descriptors, which passes as clients leave.
			d.logger.Warn("cannot accept connections; retrying", "listener", listener.Addr(), "error", err)
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
			pause = min(2*pause, maxAcceptPause)
			continue
		}
		pause = minAcceptPause

		if d.connections.Add(1) > d.maxConnections {
			d.connections.Add(-1)
			d.logger.Warn("refusing connections: limits.connections is reached", "limit", d.maxConnections, "remote", conn.RemoteAddr())
			conn.Close()
			continue
		}
		running.Go(func() {
			defer d.connections.Add(-1)
			defer conn.Close()
			d.dispatch(ctx, conn)
		})
	}
}

func (d *dispatcher) dispatch(ctx context.Context, accepted net.Conn) {
	conn, p, sniffed, err := d.identify(ctx, accepted)
	if err != nil {
		// Load balancers probe by connecting and leaving, so this is no cause for a warning.
		d.logger.Debug("connection ended before its protocol was known", "remote", accepted.RemoteAddr(), "error", err)
		return
	}
	transport := d.certificates.transportOf(conn)
	if _, secure := conn.(*socket.TLSConn); !secure && !transport.Welcome() {
		if p != protocolHTTP {
			d.logger.Warn("refused a connection without TLS", "remote", accepted.RemoteAddr())
			refusePlaintext(conn, p)
			return
		}
		transport.Welcome = nil // it may be a health check, which only its request can show
	}
	d.serveAs(withAccepted(ctx, accepted), conn, p, sniffed, transport)
}

func (d *dispatcher) serveAs(ctx context.Context, conn net.Conn, p protocol, sniffed []byte, transport auth.Transport) {
	ctx, done := d.authority.Connect(ctx, transport)
	defer done()
	switch p {
	case protocolHTTP:
		d.serveHTTP(ctx, conn, sniffed)
	case protocolSTOMP:
		d.serveSTOMP(ctx, conn, sniffed)
	case protocolOpenWire:
		d.logger.Warn("refused an OpenWire client (activemq-client); "+useQpidJMS, "remote", conn.RemoteAddr())
	case protocolArtemisCore:
		d.logger.Warn("refused an Artemis Core client (artemis-jms-client); "+useQpidJMS, "remote", conn.RemoteAddr())
	default:
		// conn stays unwrapped, so that package socket knows what it is.
		d.serveAMQP(ctx, conn, sniffed)
	}
}

// identify sniffs conn within the time limit, and sniffs again inside TLS.
// It returns the connection that the protocol runs on, without a deadline.
func (d *dispatcher) identify(ctx context.Context, accepted net.Conn) (conn net.Conn, p protocol, sniffed []byte, err error) {
	defer context.AfterFunc(ctx, func() { accepted.Close() })()
	conn = accepted
	if err = conn.SetDeadline(time.Now().Add(d.sniffTimeout)); err == nil {
		p, sniffed, err = sniff(conn)
	}
	if p == protocolTLS {
		if conn, err = d.secure(ctx, conn, sniffed); err == nil {
			p, sniffed, err = sniff(conn)
		}
	}
	if err != nil {
		return nil, undecided, nil, err
	}
	return conn, p, sniffed, conn.SetDeadline(time.Time{})
}

func (d *dispatcher) secure(ctx context.Context, conn net.Conn, sniffed []byte) (net.Conn, error) {
	secured := socket.TLSServer(conn, sniffed, d.tls)
	err := secured.Handshake()
	if err != nil && ctx.Err() == nil {
		d.logger.Warn("a TLS handshake failed; most often the client does not trust the certificate (see busbar cert --help)",
			"remote", conn.RemoteAddr(), "error", err)
	}
	return secured, err
}
