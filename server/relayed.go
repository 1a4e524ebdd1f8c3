package server

import (
	"context"
	"encoding/json"
	"net"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/socket"
)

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
