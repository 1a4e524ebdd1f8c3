// Package mesh connects the nodes of a cluster, over TLS in which both ends prove that they know the cluster's secret.
//
// A connection starts with an opening, which is a length and JSON, and is then one of three things: a stream of
// Raft messages, one call with its reply, or a client's connection that another node relays.
package mesh

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/wal/replicated"
)

const (
	dialTimeout = 2 * time.Second
	// maxGreetings bounds the connections that have not yet proved who they are.
	maxGreetings = 256
	maxJSON      = 1 << 20
)

// Node is what takes the messages and calls of other nodes.
type Node interface {
	Handle(replicated.Sender, *raftpb.Message)
	Answer(context.Context, replicated.Request, io.Reader) replicated.Reply
}

// Options describe a node's end of the mesh.
type Options struct {
	Listener net.Listener
	Identity *Identity
	Self     replicated.Sender
	// Logger should be throttled, as anyone who reaches the listener can cause a warning.
	Logger *slog.Logger
}

// Mesh is a replicated.Transport.
type Mesh struct {
	Options
	tls    *tls.Config
	dialer net.Dialer

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	streams map[string]*stream
}

// opening says what a connection is for. With neither Call nor Relay, it is for Raft's messages.
type opening struct {
	From  replicated.Sender   `json:"from"`
	Call  *replicated.Request `json:"call,omitempty"`
	Relay json.RawMessage     `json:"relay,omitempty"`
}

// New returns a mesh that can send at once, and receives from Serve on.
func New(o Options) *Mesh {
	m := &Mesh{Options: o, tls: o.Identity.tls, streams: map[string]*stream{}}
	// A machine with several addresses calls from the one that its peers' firewalls know.
	if local, ok := o.Listener.Addr().(*net.TCPAddr); ok && !local.IP.IsUnspecified() {
		m.dialer.LocalAddr = &net.TCPAddr{IP: local.IP}
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	return m
}

// Serve accepts other nodes in the background. relayed runs a connection that another node opened with Relay,
// and gets what that said about it. The connection is closed when it returns, or when the mesh is.
func (m *Mesh) Serve(node Node, relayed func(conn *socket.TLSConn, about json.RawMessage)) {
	greetings := make(chan struct{}, maxGreetings)
	m.running.Go(func() {
		for m.ctx.Err() == nil {
			greetings <- struct{}{}
			accepted, err := m.Listener.Accept()
			if err != nil {
				<-greetings
				replicated.Pause(m.ctx, dialPause)
				continue
			}
			m.running.Go(func() {
				defer accepted.Close()
				defer context.AfterFunc(m.ctx, func() { accepted.Close() })()
				conn, o, err := m.greet(accepted)
				switch <-greetings; {
				case errors.Is(err, io.EOF): // a probe
				case err != nil:
					m.Logger.Warn("refused a connection to the cluster port", "remote", accepted.RemoteAddr(), "error", err)
				case o.Call != nil:
					m.answer(conn, node, *o.Call)
				case o.Relay != nil:
					relayed(conn, o.Relay)
				default:
					m.receive(conn, node, o.From)
				}
			})
		}
	})
}

func (m *Mesh) greet(accepted net.Conn) (conn *socket.TLSConn, o opening, err error) {
	conn = socket.TLSServer(accepted, nil, m.tls)
	if err = conn.SetDeadline(time.Now().Add(dialTimeout)); err == nil {
		err = readJSON(conn, &o)
	}
	return conn, o, errors.Join(err, conn.SetDeadline(time.Time{}))
}

// Close ends every connection, and closes the listener.
func (m *Mesh) Close() {
	m.mu.Lock()
	m.stop()
	m.mu.Unlock()
	m.Listener.Close()
	m.running.Wait()
}

func (m *Mesh) open(ctx context.Context, address string, o opening) (*socket.TLSConn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw, err := m.dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	conn := socket.TLSClient(raw, m.tls)
	o.From = m.Self
	if err = conn.HandshakeContext(ctx); err == nil {
		err = writeJSON(conn, o)
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return conn, nil
}

// Relay opens a connection that the other node passes to the function given to its Serve, along with about as JSON.
func (m *Mesh) Relay(ctx context.Context, address string, about any) (*socket.TLSConn, error) {
	encoded, err := json.Marshal(about)
	if err != nil {
		return nil, err
	}
	return m.open(ctx, address, opening{Relay: encoded})
}

func writeJSON(w io.Writer, value any) error {
	encoded, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(encoded))), encoded...))
	}
	return err
}

// readJSON reads nothing beyond the value.
func readJSON(r io.Reader, value any) error {
	size, err := readSize(r, make([]byte, 4), maxJSON)
	if err != nil {
		return err
	}
	encoded := make([]byte, size)
	if _, err := io.ReadFull(r, encoded); err != nil {
		return err
	}
	return json.Unmarshal(encoded, value)
}

// readSize reads the length that comes before JSON or a message.
func readSize(r io.Reader, scratch []byte, limit uint32) (int, error) {
	if _, err := io.ReadFull(r, scratch[:4]); err != nil {
		return 0, err
	}
	size := binary.BigEndian.Uint32(scratch)
	if size > limit {
		return 0, fmt.Errorf("a peer's message of %d bytes is over the limit of %d", size, limit)
	}
	return int(size), nil
}
