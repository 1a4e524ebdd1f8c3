package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/socket"
)

// A node that does not lead passes its clients' bytes to the one that does. It ends their
// TLS itself, so each node shows its own certificate, and tells the leader who they are.

const (
	// leaderPatience is how long a client is kept waiting for an election. Clients' own timeouts are longer.
	leaderPatience = 5 * time.Second
	redialPause    = 50 * time.Millisecond
	relayBuffer    = 32 << 10
)

var errNoLeader = errors.New("the cluster has no leader that this node can reach")

// relayedClient is what the node that accepted a connection knows of it.
type relayedClient struct {
	Protocol        protocol       `json:"protocol"`
	Remote          netip.AddrPort `json:"remote"`
	Secure          bool           `json:"secure,omitempty"`
	CertificateName string         `json:"certificateName,omitempty"`
}

func (c *cluster) describe(conn net.Conn, p protocol) relayedClient {
	_, secure := conn.(*socket.TLSConn)
	return relayedClient{p, conn.RemoteAddr().(*net.TCPAddr).AddrPort(), secure, c.certificates.transportOf(conn).CertificateName}
}

// reachLeader returns this node's own service, or else a connection to the leader that is cut if another comes to lead.
// A client that has been relayed once is not relayed again.
func (c *cluster) reachLeader(ctx context.Context, conn net.Conn, p protocol) (*service, net.Conn, error) {
	patience, cancel := context.WithTimeoutCause(ctx, leaderPatience, errNoLeader)
	defer cancel()
	for {
		v, serviceChanged := c.watchService()
		if v != nil {
			return v, nil, nil
		}
		status, leaderChanged := c.node.Watch()
		var retry <-chan time.Time
		if elsewhere := status.Leader != "" && status.Leader != status.Name; elsewhere && isRelayed(ctx) {
			return nil, nil, errNoLeader
		} else if elsewhere {
			if upstream, err := c.dialLeader(patience, status.LeaderAddress, leaderChanged, c.describe(conn, p)); err == nil {
				return nil, upstream, nil
			}
			retry = time.After(redialPause)
		}
		select {
		case <-serviceChanged:
		case <-leaderChanged:
		case <-retry:
		case <-patience.Done():
			return nil, nil, context.Cause(patience)
		}
	}
}

func (c *cluster) dialLeader(ctx context.Context, address string, leaderChanged <-chan struct{}, client relayedClient) (net.Conn, error) {
	// A leader that is paused or cut off never closes anything.
	open, end := context.WithCancel(context.Background())
	go func() {
		select {
		case <-leaderChanged:
			end()
		case <-open.Done():
		}
	}()
	defer context.AfterFunc(ctx, end)()
	conn, err := c.mesh.Relay(open, address, client)
	if err != nil {
		end()
		return nil, err
	}
	context.AfterFunc(open, func() { conn.NetConn().Close() })
	return upstream{conn, open, end}, nil
}

type halfClosable interface {
	net.Conn
	CloseWrite() error
}

// upstream is a connection to the leader, which lasts until open ends.
type upstream struct {
	halfClosable
	open context.Context
	end  context.CancelFunc
}

func (u upstream) Close() error {
	u.end()
	return nil
}

// route is the handler of a protocol: the service's, wherever that is.
func (s *Server) route(p protocol) handler {
	return func(ctx context.Context, conn net.Conn, sniffed []byte) {
		v := s.service.Load()
		if v == nil && socket.AdmissionOf(ctx).Refusal != nil {
			return
		}
		if v == nil {
			var leader net.Conn
			var err error
			if v, leader, err = s.cluster.reachLeader(ctx, conn, p); err != nil {
				return
			} else if leader != nil {
				pipe(ctx, conn, leader.(upstream), sniffed)
				return
			}
		}
		v.handlers[p](ctx, conn, sniffed)
	}
}

// pipe copies both ways until the leader has no more to say, or ctx ends.
func pipe(ctx context.Context, client net.Conn, leader upstream, sniffed []byte) {
	defer leader.Close()
	defer context.AfterFunc(ctx, func() { leader.Close(); acceptedOf(ctx).Close() })()
	// A client that has stopped reading would otherwise keep its place for ever.
	defer context.AfterFunc(leader.open, func() { _ = client.SetWriteDeadline(time.Now().Add(socket.CloseTimeout)) })()
	socket.AdmissionOf(ctx).SetKnown(true) // whether it logs in is the leader's business
	tab := budget.Tab{Account: budget.AccountOf(ctx)}
	tab.Set(2*relayBuffer + tlsBytes)
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if _, err := leader.Write(sniffed); err == nil && copyBytes(leader, client) == nil {
			_ = leader.CloseWrite() // the leader may still answer what it has
			return
		}
		leader.Close()
	}()
	_ = copyBytes(client, leader) // either end has gone
	// Closing with input unread would reset the connection and could lose the leader's last words.
	if halves, ok := client.(halfClosable); ok {
		_ = halves.CloseWrite()
	}
	_ = client.SetReadDeadline(time.Now().Add(socket.CloseTimeout))
	leader.Close()
	<-sent
	_, _ = io.Copy(io.Discard, client)
}

func copyBytes(to io.Writer, from io.Reader) error {
	// The wrappers hide the shortcuts for two plain sockets, which would fall back on a buffer of their own.
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, relayBuffer))
	return err
}

// routeHTTP is route for a request that needs the broker.
func (s *Server) routeHTTP(w http.ResponseWriter, r *http.Request) {
	if v := s.service.Load(); v != nil {
		v.ServeHTTP(w, r)
		return
	}
	c := s.cluster
	// These are most needed when there is no leader, and a scrape is always for the node itself.
	if r.URL.Path == admin.MetricsPath || r.URL.Path == admin.ClusterPath && c.node.Status().Leader == "" {
		c.standby.ServeHTTP(w, r)
		return
	}
	switch v, leader, err := c.reachLeader(r.Context(), connOf(r).Conn, protocolHTTP); {
	case err == nil && v != nil:
		v.ServeHTTP(w, r)
	case err == nil:
		defer leader.Close()
		if wantsWebSocket(r) {
			socket.AdmissionOf(r.Context()).SetKnown(true)
		}
		c.proxy(leader).ServeHTTP(admin.Patient(w), r)
	default:
		c.refuseHTTP(w, r, err)
	}
}

func (c *cluster) refuseHTTP(w http.ResponseWriter, r *http.Request, err error) {
	if admin.Wants(r) {
		c.standby.ServeHTTP(w, r)
	} else {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

// proxy passes one request, or one WebSocket, over a connection to the leader.
func (c *cluster) proxy(leader net.Conn) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", "leader", r.In.URL.RawQuery
		},
		Transport: &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return leader, nil },
			DisableKeepAlives: true, DisableCompression: true,
		},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // it would tell of clients that leave
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, _ error) {
			if r.URL.Path == admin.ClusterPath {
				c.standby.ServeHTTP(w, r)
				return
			}
			http.Error(w, "the leader was lost during the request, which it may or may not have carried out", http.StatusBadGateway)
		},
	}
}

// relayedConn is a client's connection as the leader has it.
type relayedConn struct {
	*socket.TLSConn
	client relayedClient
}

func (c relayedConn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.client.Remote) }

type relayedKey struct{}

// isRelayed reports whether another node accepted the client, and has checked what only that node can.
func isRelayed(ctx context.Context) bool { return ctx.Value(relayedKey{}) != nil }

// serveRelayed is dispatch for a connection that another node has identified.
func (d *dispatcher) serveRelayed(ctx context.Context, conn *socket.TLSConn, about json.RawMessage) {
	relayed := relayedConn{TLSConn: conn}
	if err := json.Unmarshal(about, &relayed.client); err != nil {
		d.logger.Warn("another node relayed a connection that this one does not understand", "error", err)
		return
	}
	ctx = withAccepted(context.WithValue(ctx, relayedKey{}, true), conn.NetConn())
	if seat := d.admit(relayed); seat != nil {
		seat.addBytes(tlsBytes)
		d.serve(ctx, seat, func(ctx context.Context) {
			relayed.ChargeTo(budget.AccountOf(ctx))
			d.serveAs(ctx, relayed, relayed.client.Protocol, nil, auth.Transport{CertificateName: relayed.client.CertificateName})
		})
	}
}
