package core

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/busbar-mq/busbar/wal/replicated"
	"github.com/busbar-mq/busbar/wal/replicated/simnet"
	"github.com/busbar-mq/busbar/wal/simdisk"
)

// testCluster is nodes on simulated disks and a simulated network. A node's address is its name.
type testCluster struct {
	*testing.T
	network *simnet.Network
	options Options
	peers   map[string]string
	nodes   map[string]*testNode

	mu      sync.Mutex
	serving []*served // more than one if a leader has yet to learn that it is deposed
	leaders int
}

// served is one leadership.
type served struct {
	*Broker
	node   *testNode
	disk   *simdisk.Disk
	ctx    context.Context
	number int
	inUse  chan struct{}
}

// hold keeps the broker from being closed, as a client's connection does.
func (s *served) hold() (release func()) {
	s.inUse <- struct{}{}
	return func() { <-s.inUse }
}

// newest returns the last leader to have begun, or nil if none serves.
func (c *testCluster) newest() *served {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.serving) == 0 {
		return nil
	}
	return c.serving[len(c.serving)-1]
}

type testNode struct {
	*replicated.Node // nil while it is down
	cluster          *testCluster
	name             string
	disk             *simdisk.Disk
}

func newTestCluster(t *testing.T, seed uint64, options Options, names ...string) *testCluster {
	c := &testCluster{T: t, network: simnet.New(seed), options: options, peers: map[string]string{}, nodes: map[string]*testNode{}}
	for _, name := range names {
		c.add(name)
	}
	return c
}

// withCluster runs a test with three blank nodes, which it must start.
func withCluster(t *testing.T, test func(*testCluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 0, Options{sizes: tinySizes, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}, "a", "b", "c")
		defer c.close()
		test(c)
	})
}

func (c *testCluster) add(name string) *testNode {
	peers := map[string]string{name: name} // the running nodes keep the list that they have
	for peer := range c.peers {
		peers[peer] = peer
	}
	c.peers, c.nodes[name] = peers, &testNode{cluster: c, name: name, disk: simdisk.New()}
	return c.nodes[name]
}

// all returns the nodes by name.
func (c *testCluster) all() (nodes []*testNode) {
	for _, n := range c.nodes {
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes, func(a, b *testNode) int { return slices.Compare([]byte(a.name), []byte(b.name)) })
	return nodes
}

func (c *testCluster) others(but *testNode) []*testNode {
	return slices.DeleteFunc(c.all(), func(n *testNode) bool { return n == but })
}

func (c *testCluster) startAll() {
	c.Helper()
	for _, n := range c.all() {
		if n.Node == nil {
			n.mustStart()
		}
	}
}

func (c *testCluster) close() {
	for _, n := range c.all() {
		if err := n.stop(); err != nil {
			c.Errorf("node %s: %v", n.name, err)
		}
	}
}

func (n *testNode) start() (err error) {
	c := n.cluster
	options := c.options
	if options.Disk = n.disk; options.Logger != nil {
		options.Logger = options.Logger.With("node", n.name)
	}
	n.Node, err = Replicate(options, replicated.Config{Name: n.name, Peers: c.peers, Transport: c.network.From(n.name)}, n)
	c.network.Attach(n.name, n.Node)
	return err
}

func (n *testNode) mustStart() {
	n.cluster.Helper()
	if err := n.start(); err != nil {
		n.cluster.Fatalf("node %s: %v", n.name, err)
	}
}

func (n *testNode) stop() error {
	if n.Node == nil {
		return nil
	}
	err := n.Close()
	n.cluster.network.Attach(n.name, nil)
	n.Node = nil
	return err
}

// cutPower stops the node, and leaves it a disk with a part of what it had not synced.
func (n *testNode) cutPower(seed uint64) error {
	n.disk.CutPower()
	n.cluster.network.Attach(n.name, nil)
	err := n.stop()
	n.disk = n.disk.AfterReboot(seed)
	return err
}

func (n *testNode) Serve(ctx context.Context, b *Broker) {
	c := n.cluster
	c.mu.Lock()
	c.leaders++
	s := &served{Broker: b, node: n, disk: b.options.space.Disk.(*simdisk.Disk), ctx: ctx, number: c.leaders, inUse: make(chan struct{}, 1)}
	c.serving = append(c.serving, s)
	c.mu.Unlock()
	<-ctx.Done()
	n.Drop(b)
	s.hold()()
}

func (n *testNode) Drop(b *Broker) {
	c := n.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serving = slices.DeleteFunc(c.serving, func(s *served) bool { return s.Broker == b })
}

// await lets time pass until something holds.
func (c *testCluster) await(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if synctest.Wait(); holds() {
			return
		}
		if time.Now().After(deadline) {
			for _, n := range c.all() {
				if n.Node != nil {
					c.Logf("%+v", n.Status())
				}
			}
			c.Fatal("a minute passed without ", what)
		}
	}
}

// leader waits until exactly one broker serves, on another node than those given.
func (c *testCluster) leader(but ...*testNode) (r *rig, on *testNode) {
	c.Helper()
	c.await("a leader", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.serving) != 1 || slices.Contains(but, c.serving[0].node) {
			return false
		}
		r, on = &rig{T: c.T, Broker: c.serving[0].Broker}, c.serving[0].node
		return true
	})
	r.client = r.Connect("me", func() {})
	return r, on
}

// isLevel reports whether so many voters have all that the leader has.
func (c *testCluster) isLevel(voters int) bool {
	return slices.ContainsFunc(c.all(), func(n *testNode) bool {
		if n.Node == nil {
			return false
		}
		members := n.Status().Members
		return len(members) == voters && countFunc(members, func(m replicated.MemberStatus) bool { return m.Active && !m.Learner && m.Lag == 0 }) == voters
	})
}

func (c *testCluster) awaitLevel(voters int) {
	c.Helper()
	c.await("all nodes catching up", func() bool { return c.isLevel(voters) })
}
