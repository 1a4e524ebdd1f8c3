package amqp

import (
	"net"
	"strconv"

	"github.com/busbar-mq/busbar/core/encoding"
)

// failoverList is the open property from which Qpid JMS learns where else to connect.
// It names no scheme, so the client keeps the one that it has, with or without TLS.
func failoverList(addresses []string) encoding.Value {
	list, start := encoding.Begin(nil)
	for _, address := range addresses {
		host, port, _ := net.SplitHostPort(address) // the nodes have checked their own
		number, _ := strconv.Atoi(port)
		var entry int
		list, entry = encoding.Begin(list)
		list = encoding.AppendString(encoding.AppendSymbol(list, "network-host"), host)
		list = encoding.AppendInt(encoding.AppendSymbol(list, "port"), int32(number))
		list = encoding.EndMap(list, entry, 2)
	}
	return encoding.EndList(list, start, len(addresses))
}
