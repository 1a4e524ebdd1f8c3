//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/busbar-mq/busbar/interop-tests/cluster"
	"github.com/busbar-mq/busbar/interop-tests/peers"
)

var nodeNames = []string{"a", "b", "c"}

var busbarCluster = &broker{
	name: "busbar-cluster", title: "Busbar", ours: true, clustered: true,
	launch: launchBusbarCluster("leader"),
}

var busbarFollower = &broker{
	name: "busbar-follower", title: "Busbar, through a follower", ours: true, clustered: true,
	launch: launchBusbarCluster("follower"),
}

var rabbitMQCluster = &broker{
	name: "rabbitmq-cluster", title: rabbitMQ.title, clustered: true, user: rabbitMQLogin, password: rabbitMQLogin,
	cannot: rabbitMQ.cannot, install: rabbitMQ.install, queuePrefix: rabbitMQ.queuePrefix, addresses: rabbitMQ.addresses,
	launch: launchRabbitMQCluster,
}

// nodeAddresses returns two free addresses for each node.
func nodeAddresses() (first, second []string, err error) {
	all, err := peers.FreePorts(2 * len(nodeNames))
	for i, port := range all {
		all[i] = net.JoinHostPort(peers.Loopback, port)
	}
	return all[:len(all)/2], all[len(all)/2:], err
}

// launchBusbarCluster gives the server the address of a node with the given role.
func launchBusbarCluster(role string) func(context.Context, *bench, *server) error {
	return func(ctx context.Context, b *bench, s *server) error {
		forClients, forPeers, err := nodeAddresses()
		if err != nil {
			return err
		}
		if err := peers.WriteFiles(s.Dir, map[string]string{"secret": rand.Text() + rand.Text()}); err != nil {
			return err
		}
		var members []string
		for i, name := range nodeNames {
			members = append(members, name+"="+forPeers[i])
		}
		for i, name := range nodeNames {
			err := s.Spawn(nil, b.busbar, "serve", "--listen", forClients[i], "--data", filepath.Join(s.Store(), name),
				"--node", name, "--peers", strings.Join(members, ","), "--cluster-secret-file", "secret")
			if err != nil {
				return err
			}
		}
		return s.Await(ctx, func(ctx context.Context) error {
			status, err := cluster.Whole(ctx, "http://"+forClients[0], len(nodeNames))
			for i, member := range status.Members { // they are in the order of their names
				if err == nil && member.Role == role {
					s.Address, s.STOMPAddress = forClients[i], forClients[i]
				}
			}
			return err
		})
	}
}

// launchRabbitMQCluster gives the server the address of the first node, and has that lead every queue.
func launchRabbitMQCluster(ctx context.Context, b *bench, s *server) error {
	env, err := prepareRabbitMQ(ctx, b, s)
	if err != nil {
		return err
	}
	amqp, stomp, err := nodeAddresses()
	if err != nil {
		return err
	}
	s.Address, s.STOMPAddress = amqp[0], stomp[0]
	for i, name := range nodeNames {
		err := spawnRabbitMQ(s, env, name, "listeners.tcp.default = "+amqp[i], "stomp.listeners.tcp.1 = "+stomp[i], "queue_leader_locator = client-local")
		if err == nil {
			err = s.Await(ctx, listensAt(amqp[i]))
		}
		if err == nil && i > 0 {
			_, err = rabbitMQControl(ctx, env, name, "join_cluster", erlangNode(nodeNames[0]))
		}
		if err != nil {
			return err
		}
	}
	// A quorum queue gets a member on each node that runs when it is declared.
	if _, err := rabbitMQControl(ctx, env, nodeNames[0], "import_definitions", filepath.Join(s.Dir, "definitions.json")); err != nil {
		return err
	}
	return s.Await(ctx, func(ctx context.Context) error {
		return checkQuorumQueues(ctx, env, len(rabbitMQDefinitions(b.workloads, s.broker)["queues"]))
	})
}

// checkQuorumQueues makes sure that the comparison is the one that the report says.
func checkQuorumQueues(ctx context.Context, env []string, declared int) error {
	output, err := rabbitMQControl(ctx, env, nodeNames[0], "list_queues", "name", "leader", "online", "--formatter=json")
	if err != nil {
		return err
	}
	var queues []struct {
		Name, Leader string
		Online       []string
	}
	if err := json.Unmarshal(output, &queues); err != nil {
		return fmt.Errorf("%w in %s", err, peers.Tail(string(output)))
	}
	if len(queues) < declared {
		return fmt.Errorf("%d of its %d queues are there", len(queues), declared)
	}
	for _, q := range queues {
		if q.Leader != erlangNode(nodeNames[0]) || len(q.Online) != len(nodeNames) {
			return fmt.Errorf("queue %s is led by %q, and is on %v", q.Name, q.Leader, q.Online)
		}
	}
	return nil
}

func rabbitMQControl(ctx context.Context, env []string, node string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(rabbitMQHome, "bin", "rabbitmqctl"), append([]string{"--quiet", "--node", erlangNode(node)}, args...)...)
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = append(peers.Environment(), env...), &stderr
	cmd.Env = append(cmd.Env, "RABBITMQ_CTL_ERL_ARGS=-kernel inet_dist_use_interface {127,0,0,1}")
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("rabbitmqctl %s: %w: %s", args[0], err, peers.Tail(stderr.String()))
	}
	return output, err
}
