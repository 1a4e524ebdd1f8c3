package server

import (
	"net"
	"strconv"
	"strings"

	"github.com/busbar-mq/busbar/wal/replicated"
)

// clientAddress returns where clients presumably reach the first listener, given where peers reach the node.
func (s *Server) clientAddress(peerAddress string) string {
	listening := s.listeners[0].Addr().(*net.TCPAddr)
	host, _, _ := net.SplitHostPort(peerAddress)
	if resolved, err := net.ResolveTCPAddr("tcp", peerAddress); !listening.IP.IsUnspecified() && (err != nil || !resolved.IP.Equal(listening.IP)) {
		host = listening.IP.String()
	}
	return net.JoinHostPort(host, strconv.Itoa(listening.Port))
}

// clientAddresses accepts a nil cluster.
func (c *cluster) clientAddresses(askedFor string) []string {
	if c == nil {
		return nil
	}
	return failoverList(c.node.Status().Members, askedFor, c.advertises)
}

// failoverList returns the addresses of all the nodes, or none, since Qpid JMS replaces its own list by it.
// Unless the operator has stated them, they are a guess, which holds only for a client that came by one of their hosts.
func failoverList(members []replicated.MemberStatus, askedFor string, stated bool) (addresses []string) {
	reachable := stated
	for _, member := range members {
		host, _, err := net.SplitHostPort(member.Clients)
		if err != nil {
			return nil
		}
		reachable = reachable || strings.EqualFold(host, strings.Trim(askedFor, "[]")) || isLocalhost(host) && isLocalhost(askedFor)
		addresses = append(addresses, member.Clients)
	}
	if !reachable {
		return nil
	}
	return addresses
}
