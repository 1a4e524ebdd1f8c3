package server

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/protocols/socket"
)

// A node that does not lead passes its clients' bytes to the one that does. It ends their
// TLS itself, so each node shows its own certificate, and tells the leader who they are.

const (
	// leaderPatience is how long a client is kept waiting for an election. Clients' own timeouts are longer.
	leaderPatience = 5 * time.Second
	redialPause    = 50 * time.Millisecond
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
	tab.Set(tlsBytes)
	up, down := socket.NewPassage(leader.halfClosable, client, sniffed, tab.Account), socket.NewPassage(client, leader.halfClosable, nil, tab.Account)
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if up.Run() == nil {
			_ = leader.CloseWrite() // the leader may still answer what it has
			return
		}
		leader.Close()
	}()
	_ = down.Run() // either end has gone
	// Closing with input unread would reset the connection and could lose the leader's last words.
	if halves, ok := client.(halfClosable); ok {
		_ = halves.CloseWrite()
	}
	_ = client.SetReadDeadline(time.Now().Add(socket.CloseTimeout))
	leader.Close()
	<-sent
	_, _ = io.Copy(io.Discard, client)
}
