//go:build linux

package main

import (
	"context"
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

	install func(ctx context.Context) error
	// launch starts the processes of a server, in its folder and on its address.
	launch func(ctx context.Context, b *bench, s *server) error
	// addresses returns where to send and, if that differs, where to receive. If nil, any name will do.
	addresses func(w *workload) (to string, from []string)
	// queuePrefix goes before a queue's name over STOMP, if that is not /queue/.
	queuePrefix string
	// caveat returns what readers should know about this run, given the server's log.
	caveat func(log string) string
}

var brokers = []*broker{busbar, artemis, classic, rabbitMQ, busbarCluster, busbarFollower, rabbitMQCluster}

var busbar = &broker{
	name: "busbar", title: "Busbar", ours: true,
	launch: func(_ context.Context, b *bench, s *server) error {
		if err := peers.WriteFiles(s.Dir, map[string]string{"busbar.yaml": b.busbarConfig}); err != nil {
			return err
		}
		return s.Spawn(nil, b.busbar, "serve", "--listen", s.Address, "--listen", s.STOMPAddress, "--data", s.Store(), "--config", "busbar.yaml")
	},
}

// busbarConfig declares the queues of the Azure SDK, for which none is made on use.
func busbarConfig() string {
	config := "queues:\n"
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
}

func (b *bench) newServer(br *broker) (*server, error) {
	s, err := peers.NewServer(br.name, b.dataRoot)
	if err != nil {
		return nil, err
	}
	s.User, s.Password = br.user, br.password
	return &server{s, br}, nil
}
