//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/busbar-mq/busbar/interop-tests/peers"
)

const (
	rabbitMQVersion  = "4.2.5"
	rabbitMQLogin    = "bench" // both user and password
	rabbitMQExchange = "amq.fanout"
)

var rabbitMQ = &broker{
	name: "rabbitmq", title: "RabbitMQ " + rabbitMQVersion, user: rabbitMQLogin, password: rabbitMQLogin,
	cannot: map[string]string{
		"selectors":   "no JMS selectors on queues",
		"jms-tx":      "no transactions over AMQP 1.0",
		"jms-durable": "no JMS topic subscriptions over AMQP 1.0",
	},
	install: func(ctx context.Context) error {
		return peers.InstallOnce(ctx, rabbitMQHome, rabbitMQVersion, func() error {
			return peers.RunTool(ctx, filepath.Dir(rabbitMQHome), "micromamba", "create", "--yes", "--quiet", "--prefix", rabbitMQHome,
				"--channel", "conda-forge", "rabbitmq-server="+rabbitMQVersion)
		})
	},
	launch:      launchRabbitMQ,
	queuePrefix: "/amq/queue/",
	addresses: func(w *workload) (to string, from []string) {
		if w.name != "fanout" {
			return "/queues/" + w.name, nil
		}
		for n := range fanoutSubscribers {
			from = append(from, "/queues/"+subscriberQueue(n))
		}
		return "/exchanges/" + rabbitMQExchange, from
	},
	caveat: func(string) string {
		return "A single RabbitMQ uses quorum queues, the kind that syncs before it confirms, and classic queues for fanout and volatile."
	},
}

var rabbitMQHome = peers.Home("rabbitmq-" + rabbitMQVersion)

func subscriberQueue(n int) string { return fmt.Sprint("subscriber", n) }

func launchRabbitMQ(ctx context.Context, b *bench, s *server) error {
	env, err := prepareRabbitMQ(ctx, b, s)
	if err != nil {
		return err
	}
	return spawnRabbitMQ(s, env, "bench", "listeners.tcp.default = "+s.Address, "stomp.listeners.tcp.1 = "+s.STOMPAddress,
		"definitions.import_backend = local_filesystem", "definitions.local.path = "+filepath.Join(s.Dir, "definitions.json"))
}

// prepareRabbitMQ does what a server's nodes share, and returns their environment.
func prepareRabbitMQ(ctx context.Context, b *bench, s *server) (env []string, err error) {
	epmd, err := peers.FindOne(rabbitMQHome, "lib/erlang/erts-*/bin/epmd")
	if err != nil {
		return nil, err
	}
	definitions, err := json.Marshal(rabbitMQDefinitions(b.workloads, s.broker))
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		peers.WriteFiles(s.Dir, map[string]string{"definitions.json": string(definitions), "plugins": "[rabbitmq_stomp].\n"}),
		os.WriteFile(filepath.Join(s.Dir, ".erlang.cookie"), []byte(rand.Text()), 0o600))
	if err != nil {
		return nil, err
	}
	ports, err := peers.FreePorts(1)
	if err != nil {
		return nil, err
	}
	env = []string{
		"PATH=" + filepath.Join(rabbitMQHome, "bin") + ":" + os.Getenv("PATH"),
		"HOME=" + s.Dir,
		"ERL_EPMD_ADDRESS=" + peers.Loopback,
		"ERL_EPMD_PORT=" + ports[0],
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + filepath.Join(s.Dir, "plugins"),
		"RABBITMQ_MNESIA_BASE=" + s.Store(),
		"RABBITMQ_LOGS=-",
		"RABBITMQ_LOG_BASE=" + s.Dir,
	}
	// Left to itself, Erlang would start its port mapper as a daemon that outlives the run.
	if err := s.Spawn(env, epmd); err != nil {
		return nil, err
	}
	return env, s.Await(ctx, listensAt(net.JoinHostPort(peers.Loopback, ports[0])))
}

func listensAt(address string) func(context.Context) error {
	return func(context.Context) error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// spawnRabbitMQ starts a node with some lines of rabbitmq.conf.
func spawnRabbitMQ(s *server, env []string, name string, settings ...string) error {
	ports, err := peers.FreePorts(1)
	if err != nil {
		return err
	}
	config := "distribution.listener.interface = " + peers.Loopback + "\n" + strings.Join(settings, "\n") + "\n"
	if err := peers.WriteFiles(s.Dir, map[string]string{name + ".conf": config}); err != nil {
		return err
	}
	own := []string{"RABBITMQ_DIST_PORT=" + ports[0], "RABBITMQ_NODENAME=" + erlangNode(name), "RABBITMQ_CONFIG_FILE=" + filepath.Join(s.Dir, name+".conf")}
	return s.Spawn(append(own, env...), filepath.Join(rabbitMQHome, "bin", "rabbitmq-server"))
}

func erlangNode(name string) string { return name + "@localhost" }

type object = map[string]any

// rabbitMQDefinitions declares what the other brokers create on first use.
func rabbitMQDefinitions(workloads []*workload, br *broker) map[string][]object {
	var queues, bindings []object
	declare := func(name string, classic bool) {
		kind := "quorum"
		if classic {
			kind = "classic"
		}
		queues = append(queues, object{"vhost": "/", "name": name, "durable": true, "auto_delete": false, "arguments": object{"x-queue-type": kind}})
	}
	for _, w := range workloads {
		if w.isFor(br) {
			declare(w.name, w.volatile)
		}
	}
	for n := range fanoutSubscribers {
		declare(subscriberQueue(n), !br.clustered) // only quorum queues are replicated
		bindings = append(bindings, object{
			"vhost": "/", "source": rabbitMQExchange, "routing_key": "", "arguments": object{},
			"destination_type": "queue", "destination": subscriberQueue(n),
		})
	}
	return map[string][]object{
		"vhosts":      {{"name": "/"}},
		"users":       {{"name": rabbitMQLogin, "password": rabbitMQLogin, "tags": []string{}}},
		"permissions": {{"vhost": "/", "user": rabbitMQLogin, "configure": ".*", "read": ".*", "write": ".*"}},
		"queues":      queues,
		"bindings":    bindings,
	}
}
