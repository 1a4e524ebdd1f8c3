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
	rabbitMQNode     = "bench"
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
	declare:     declareSpreadQueues,
	mostQueues:  1000, // each quorum queue is a Raft group, and takes a while to declare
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
		return "A single RabbitMQ uses quorum queues, the kind that syncs before it confirms. For fanout and volatile it uses durable classic queues, " +
			"which confirm without a sync: a power cut can lose what they have confirmed. The other brokers' subscribers in fanout are non-durable, and need no sync either."
	},
}

var rabbitMQHome = peers.Home("rabbitmq-" + rabbitMQVersion)

func subscriberQueue(n int) string { return fmt.Sprint("subscriber", n) }

func launchRabbitMQ(ctx context.Context, b *bench, s *server) error {
	env, err := prepareRabbitMQ(ctx, b, s)
	if err != nil {
		return err
	}
	if s.webSocketAddress, err = freeAddress(); err != nil {
		return err
	}
	_, webSocketPort, _ := net.SplitHostPort(s.webSocketAddress)
	s.env = env
	return spawnRabbitMQ(s, env, rabbitMQNode, "listeners.tcp.default = "+s.Address, "stomp.listeners.tcp.1 = "+s.STOMPAddress,
		"web_stomp.tcp.ip = "+peers.Loopback, "web_stomp.tcp.port = "+webSocketPort,
		"listeners.ssl.default = "+s.TLSAddress, "ssl_options.verify = verify_none",
		"ssl_options.certfile = "+filepath.Join(s.Dir, certificateFile), "ssl_options.keyfile = "+filepath.Join(s.Dir, keyFile),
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
	plugins := "[rabbitmq_stomp, rabbitmq_web_stomp].\n"
	if s.broker.clustered {
		plugins = "[rabbitmq_stomp].\n"
	}
	err = errors.Join(
		peers.WriteFiles(s.Dir, map[string]string{"definitions.json": string(definitions), "plugins": plugins}),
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

func rabbitMQQueue(name string, classic bool) object {
	kind := "quorum"
	if classic {
		kind = "classic"
	}
	return object{"vhost": "/", "name": name, "durable": true, "auto_delete": false, "arguments": object{"x-queue-type": kind}}
}

// declareSpreadQueues makes a workload's many queues only when it is due, so that they burden none before it.
func declareSpreadQueues(ctx context.Context, s *server, w *workload) error {
	var queues []object
	for n := range s.broker.queuesFor(w) {
		queues = append(queues, rabbitMQQueue(fmt.Sprint(w.name, "-", n+1), false))
	}
	if len(queues) == 0 {
		return nil
	}
	definitions, err := json.Marshal(object{"queues": queues})
	if err == nil {
		err = peers.WriteFiles(s.Dir, map[string]string{"queues.json": string(definitions)})
	}
	if err == nil {
		_, err = rabbitMQControl(ctx, s.env, rabbitMQNode, "import_definitions", filepath.Join(s.Dir, "queues.json"))
	}
	return err
}

// rabbitMQDefinitions declares what the other brokers create on first use.
func rabbitMQDefinitions(workloads []*workload, br *broker) map[string][]object {
	var queues, bindings []object
	for _, w := range workloads {
		if w.isFor(br) {
			queues = append(queues, rabbitMQQueue(w.name, w.volatile))
		}
	}
	for n := range fanoutSubscribers {
		queues = append(queues, rabbitMQQueue(subscriberQueue(n), !br.clustered)) // only quorum queues are replicated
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
