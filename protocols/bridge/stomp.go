package bridge

import (
	"context"
	"strings"

	"github.com/busbar-mq/busbar/protocols/stomp/client"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

// dialect is a family of brokers, whose headers differ where the standard is silent.
type dialect uint8

const (
	unknownDialect dialect = iota
	busbarDialect
	classicDialect
	artemisDialect
	rabbitDialect
)

func dialectOf(server string) dialect {
	switch {
	case strings.Contains(server, "Busbar"):
		return busbarDialect
	case strings.HasPrefix(server, "ActiveMQ-Artemis"), strings.Contains(server, "Artemis/"):
		return artemisDialect
	case strings.HasPrefix(server, "ActiveMQ/"):
		return classicDialect
	case strings.HasPrefix(server, "RabbitMQ"):
		return rabbitDialect
	}
	return unknownDialect
}

func (b *bridge) dialSTOMP(ctx context.Context) (*client.Conn, func(), error) {
	setUp, cancel := context.WithTimeoutCause(ctx, setUpTime, errSetUpTime)
	defer cancel()
	dialer := client.Dialer{TLS: b.tls, User: b.user, Password: b.password, VirtualHost: b.virtualHost, OnPanic: b.notePanic}
	if b.Mode == Pull {
		dialer.ClientID = b.clientID
	}
	conn, err := dialer.Dial(setUp, b.host)
	if err != nil {
		return nil, nil, err
	}
	return conn, b.closer(ctx, conn), nil
}

// appendDestination appends the headers that name the remote end. Artemis has prefixes only if
// they are configured, so it is told the kind in typeHeader.
func (b *bridge) appendDestination(dst []byte, conn *client.Conn, typeHeader string) []byte {
	prefix, routing := "/queue/", "ANYCAST"
	if b.remote.topic {
		prefix, routing = "/topic/", "MULTICAST"
	}
	if strings.HasPrefix(b.remote.name, "/") {
		prefix = ""
	} else if dialectOf(conn.Server) == artemisDialect {
		prefix, dst = "", frame.AppendHeader(dst, conn.Version, typeHeader, routing)
	}
	return frame.AppendHeader(dst, conn.Version, "destination", prefix+b.remote.name)
}
