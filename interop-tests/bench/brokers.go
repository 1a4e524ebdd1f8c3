//go:build linux

package main

import (
	"cmp"
	"context"
	"net"
	"strings"

	"github.com/busbar-mq/busbar/interop-tests/peers"
)

// broker says how to install, start and address one product.
type broker struct {
	name, title    string
	user, password string
	ours           bool              // it is Busbar
	clustered      bool              // it has three nodes, and is compared with others that have
	needsWarmup    bool              // it runs on a JIT compiler
	cannot         map[string]string // why it cannot run a workload, by name
	// mostQueues, unless 0, is how many queues it gets where a workload has more.
	mostQueues int

	install func(ctx context.Context) error
	// launch starts the processes of a server, in its folder and on its address.
	launch func(ctx context.Context, b *bench, s *server) error
	// declare, unless nil, makes the queues of a workload that launch has not.
	declare func(ctx context.Context, s *server, w *workload) error
	// addresses returns where to send and, if that differs, where to receive. If nil, any name will do.
	addresses func(w *workload) (to string, from []string)
	// queuePrefix goes before a queue's name over STOMP, if that is not /queue/.
	queuePrefix string
	// caveat returns what readers should know about this run, given the server's log.
	caveat func(log string) string
}

var brokers = []*broker{busbar, artemis, classic, rabbitMQ, busbarCluster, busbarFollower, rabbitMQCluster}

func brokerNamed(name string) *broker {
	for _, br := range brokers {
		if br.name == name {
			return br
		}
	}
	return nil
}

var busbar = &broker{
	name: "busbar", title: "Busbar", ours: true,
	launch: func(_ context.Context, b *bench, s *server) error {
		if err := peers.WriteFiles(s.Dir, map[string]string{"busbar.yaml": b.busbarConfig}); err != nil {
			return err
		}
		s.TLSAddress = s.Address
		return s.Spawn(nil, b.busbar, "serve", "--listen", s.Address, "--listen", s.STOMPAddress, "--data", s.Store(), "--config", "busbar.yaml")
	},
}

// busbarConfig declares the queues of the Azure SDK, for which none is made on use.
func busbarConfig() string {
	config := "tls: {certificate: " + certificateFile + ", key: " + keyFile + "}\nqueues:\n"
	for _, w := range workloads {
		if w.busbarOnly {
			config += "  - {name: " + w.name + ", " + w.properties + "}\n"
		}
	}
	return config
}

var artemis = &broker{
	name: "artemis", title: "Artemis " + peers.ArtemisVersion, needsWarmup: true,
	install: peers.Artemis.Install,
	launch:  func(_ context.Context, _ *bench, s *server) error { return peers.Artemis.Launch(s.Server) },
	caveat: func(log string) string {
		if strings.Contains(log, "journal=ASYNCIO") {
			return ""
		}
		return "Artemis ran without libaio, on its slower NIO journal. For a fair comparison, install libaio (Debian: libaio1) and use a disk that supports it."
	},
}

var classic = &broker{
	name: "classic", title: "Classic " + peers.ClassicVersion, needsWarmup: true,
	cannot:  map[string]string{"stomp-ws": "its WebSockets need Jetty, which this set-up leaves out"},
	install: peers.Classic.Install,
	launch:  func(_ context.Context, _ *bench, s *server) error { return peers.Classic.Launch(s.Server) },
	// Without the prefix, Classic would serve the subscribers from one queue.
	addresses: func(w *workload) (string, []string) {
		if strings.Contains(w.perfArgs, "--topic") {
			return "topic://" + w.name, nil
		}
		return w.name, nil
	},
}

// server is a running broker.
type server struct {
	*peers.Server
	broker *broker
	// webSocketAddress is for STOMP, if the usual address takes no WebSockets.
	webSocketAddress string
	env              []string        // for the tools that control it
	warmTo           map[string]bool // by transport
}

func (b *bench) newServer(br *broker) (*server, error) {
	inner, err := peers.NewServer(br.name, b.dataRoot)
	if err != nil {
		return nil, err
	}
	s := &server{Server: inner, broker: br, warmTo: map[string]bool{"": true}}
	s.User, s.Password = br.user, br.password
	if s.TLSAddress, err = freeAddress(); err == nil {
		err = s.certify()
	}
	if err != nil {
		s.Remove()
		return nil, err
	}
	return s, nil
}

func freeAddress() (string, error) {
	ports, err := peers.FreePorts(1)
	if err != nil {
		return "", err
	}
	return net.JoinHostPort(peers.Loopback, ports[0]), nil
}

func (s *server) addresses(w *workload) (to string, from []string) {
	if s.broker.addresses == nil {
		return w.name, nil
	}
	return s.broker.addresses(w)
}

// queuesFor returns how many queues the broker gets of those that a workload is spread over.
func (br *broker) queuesFor(w *workload) int { return min(w.queues, cmp.Or(br.mostQueues, w.queues)) }
