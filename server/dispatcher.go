package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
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
	door                             *door
	budget                           *budget.Budget
	panics                           *socket.Panics
	sniffTimeout                     time.Duration
	tls                              *tls.Config
	serveAMQP, serveSTOMP, serveHTTP handler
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

		if seat := d.admit(conn); seat != nil {
			running.Go(func() { d.serve(ctx, seat, func(ctx context.Context) { d.dispatch(ctx, conn, seat) }) })
		}
	}
}

// admit returns a connection's seat, or else closes it.
func (d *dispatcher) admit(conn net.Conn) *seat {
	seat, refusal := d.door.enter(conn)
	if refusal != nil {
		d.logger.Warn("refusing connections", "remote", conn.RemoteAddr(), "error", refusal)
	}
	if seat == nil {
		conn.Close()
	}
	return seat
}

// serve gives a connection its account, runs it, and closes it. It is the last to catch its panics.
func (d *dispatcher) serve(ctx context.Context, seat *seat, run func(context.Context)) {
	defer seat.leave()
	defer seat.conn.Close()
	defer func() {
		if value := recover(); value != nil {
			d.panics.Note(seat.conn.RemoteAddr().String(), value)
		}
	}()
	ctx, end := context.WithCancelCause(socket.WithAdmission(ctx, socket.Admission{Refusal: seat.refusal, SetKnown: seat.setKnown}))
	defer end(nil)
	account := d.budget.Open(end)
	defer account.Close()
	run(budget.WithAccount(ctx, account))
	if cause := account.Evicted(); cause != nil {
		d.logger.Warn("closed a connection to stay within limits.memory", "remote", seat.conn.RemoteAddr(), "error", cause)
	}
}

func (d *dispatcher) dispatch(ctx context.Context, accepted net.Conn, seat *seat) {
	conn, p, sniffed, err := d.identify(ctx, accepted, seat)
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
	if p == protocolHTTP {
		seat.addBytes(httpBytes)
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
func (d *dispatcher) identify(ctx context.Context, accepted net.Conn, seat *seat) (conn net.Conn, p protocol, sniffed []byte, err error) {
	defer context.AfterFunc(ctx, func() { accepted.Close() })()
	conn = accepted
	if err = conn.SetDeadline(time.Now().Add(d.sniffTimeout)); err == nil {
		p, sniffed, err = sniff(conn)
	}
	if p == protocolTLS {
		seat.addBytes(tlsBytes)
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
	secured.ChargeTo(budget.AccountOf(ctx))
	tab := budget.Tab{Account: budget.AccountOf(ctx)}
	tab.Set(handshakeBytes)
	tab.SetStalled(true)
	defer tab.SetStalled(false)
	defer tab.Set(0)
	err := secured.Handshake()
	if err != nil && ctx.Err() == nil {
		d.logger.Warn("a TLS handshake failed; most often the client does not trust the certificate (see busbar cert --help)",
			"remote", conn.RemoteAddr(), "error", err)
	}
	return secured, err
}
