//go:build linux

package cluster

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/protocols/admin"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for elections, so more can run at once than there are cores. The command line beats this.
	_ = flag.Set("test.parallel", "4") // the testing package has defined it
	harness.Main(m)
}

var check = harness.Check

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// eventually repeats a probe until it succeeds.
func eventually(t *testing.T, probe func(context.Context) error) {
	t.Helper()
	within(t, harness.Patience, probe)
}

func within(t *testing.T, patience time.Duration, probe func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for err := probe(ctx); err != nil; err = probe(ctx) {
		if time.Sleep(50 * time.Millisecond); ctx.Err() != nil {
			t.Fatal(err)
		}
	}
}

var takenPorts sync.Map

// freePort gives no port twice, since a node's is free while it is down.
func freePort(t *testing.T) string {
	for {
		port := must(peers.FreePorts(1))(t)[0]
		if _, taken := takenPorts.LoadOrStore(port, true); !taken {
			return port
		}
	}
}

// rig is a cluster. Its nodes a, b, c and so on are on 127.0.0.2, .3, .4 and so on.
type rig struct {
	t     *testing.T
	nodes []*node // those that are meant to be members

	config, secret string // files
	peerPort       string
	login          string   // what goes before the host in a URL
	network        *network // if not nil, it carries what the nodes say to each other
}

type node struct {
	*rig
	*harness.Broker // of its latest start
	name, ip, data  string
	clientPort      string
}

// plan returns three nodes that have not started yet.
func plan(t *testing.T, config string) *rig {
	r := &rig{t: t, secret: writeSecret(t), peerPort: freePort(t)}
	if config != "" {
		r.config = harness.WriteConfig(t, config)
	}
	for _, name := range []string{"a", "b", "c"} {
		r.add(name)
	}
	return r
}

// form returns three nodes that serve, and lets the test run beside others.
func form(t *testing.T) *rig {
	t.Parallel()
	return plan(t, "").startAll()
}

func writeSecret(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(path, []byte(rand.Text()+rand.Text()+"\n"), 0o600))
	return path
}

func (r *rig) add(name string) *node {
	n := &node{rig: r, name: name, ip: "127.0.0." + strconv.Itoa(int(name[0]-'a')+2), clientPort: freePort(r.t), data: r.t.TempDir()}
	r.nodes = append(r.nodes, n)
	return n
}

func (r *rig) forget(n *node) { r.nodes = r.but(n) }

func (r *rig) but(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(other *node) bool { return other == n })
}

func (r *rig) startAll() *rig {
	for _, n := range r.nodes {
		n.start()
	}
	r.awaitWhole()
	return r
}

// awaitWhole returns the leader once every node reaches it, and it has them all as voters.
func (r *rig) awaitWhole() (leader *node) {
	r.t.Helper()
	eventually(r.t, func(ctx context.Context) error {
		for _, n := range r.nodes {
			status, err := Whole(ctx, n.url(), len(r.nodes))
			if err != nil {
				return fmt.Errorf("node %s: %w", n.name, err)
			}
			leader = r.named(status.Leader)
		}
		return nil
	})
	return leader
}

// roles is awaitWhole with two of the followers.
func (r *rig) roles() (leader, follower, other *node) {
	r.t.Helper()
	leader = r.awaitWhole()
	return leader, r.but(leader)[0], r.but(leader)[1]
}

func (r *rig) named(name string) *node {
	return r.nodes[slices.IndexFunc(r.nodes, func(n *node) bool { return n.name == name })]
}

// await returns what n says of the cluster, once that is as wanted.
func (n *node) await(what string, wanted func(admin.Cluster) bool) (status admin.Cluster) {
	n.t.Helper()
	eventually(n.t, func(ctx context.Context) (err error) {
		if status, err = Status(ctx, n.url()); err == nil && !wanted(status) {
			err = fmt.Errorf("waiting for %s at node %s: %+v", what, n.name, status)
		}
		return err
	})
	return status
}

// awaitLeader returns the leader once n reaches one that is not among the given nodes.
func (n *node) awaitLeader(not ...*node) *node {
	n.t.Helper()
	return n.named(n.await("a new leader", func(c admin.Cluster) bool { return c.Leader == c.Node && !slices.Contains(not, n.named(c.Leader)) }).Leader)
}

func (n *node) awaitNoLeader() {
	n.t.Helper()
	n.await("the loss of the leader", func(c admin.Cluster) bool { return c.Leader == "" && len(c.Members) > 0 })
}

// member returns what the leader knows of n. The cluster must be whole.
func (n *node) member() admin.ClusterNode {
	members := must(Status(harness.Patient(n.t), n.awaitWhole().url()))(n.t).Members
	return members[slices.IndexFunc(members, func(m admin.ClusterNode) bool { return m.Name == n.name })]
}

func (n *node) address() string     { return net.JoinHostPort(n.ip, n.clientPort) }
func (n *node) peerAddress() string { return net.JoinHostPort(n.ip, n.peerPort) }
func (n *node) url() string         { return "amqp://" + n.login + n.address() }

// serveCommand has no time limit, unlike the harness's commands. Flags in more beat the usual ones.
func (n *node) serveCommand(more ...string) *exec.Cmd {
	var members []string
	for _, peer := range n.nodes {
		members = append(members, peer.name+"="+peer.peerAddress())
	}
	args := []string{"serve", "--listen", n.address(), "--data", n.data, "--node", n.name, "--peers", strings.Join(members, ","), "--cluster-secret-file", n.secret}
	if n.config != "" {
		args = append(args, "--config", n.config)
	}
	if n.network != nil {
		args = append(args, "--cluster-listen", n.network.behind(n))
	}
	cmd := exec.Command(harness.Binary(), append(args, more...)...)
	cmd.Env, cmd.SysProcAttr = peers.Environment(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (n *node) start(more ...string) {
	n.t.Helper()
	b := harness.Start(n.t, n.serveCommand(more...))
	n.Broker = b
	n.t.Cleanup(func() { // a clean stop would wait for handovers to nodes that are about to stop too
		if b.Cmd.ProcessState == nil {
			b.Kill(n.t)
		}
	})
}

func (n *node) stop() { n.Stop(n.t, syscall.SIGTERM) }
func (n *node) kill() { n.Kill(n.t) }
func (n *node) wipe() { check(n.t, os.RemoveAll(n.data)) }

func (n *node) signal(signal os.Signal) { check(n.t, n.Cmd.Process.Signal(signal)) }

// awaitFailure waits until the node has ended by itself, with some text in its log.
func (n *node) awaitFailure(text string) {
	n.t.Helper()
	defer time.AfterFunc(harness.Patience, func() { _ = n.Cmd.Process.Kill() }).Stop()
	if _ = n.Cmd.Wait(); n.Cmd.ProcessState.ExitCode() != 1 || !strings.Contains(n.Log.String(), text) {
		n.t.Fatalf("node %s ended with %v, and should have failed with %q", n.name, n.Cmd.ProcessState, text)
	}
}

// run runs a command of busbar's against n, which must succeed.
func (n *node) run(args ...string) string {
	n.t.Helper()
	return harness.Output(n.t, n.command(args...))
}

// insist repeats a command until it succeeds, for times when the leader may be changing.
func (n *node) insist(args ...string) (output []byte) {
	n.t.Helper()
	eventually(n.t, func(context.Context) (err error) {
		if output, err = n.command(args...).CombinedOutput(); err != nil {
			err = fmt.Errorf("%v: %w: %s", args, err, output)
		}
		return err
	})
	return output
}

func (n *node) command(args ...string) *exec.Cmd {
	return harness.Command(n.t, append(args, "--url", n.url())...)
}

// expectExit runs a command that must end with a status, having printed some text.
func expectExit(t *testing.T, cmd *exec.Cmd, status int, text string) {
	t.Helper()
	if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != status || !strings.Contains(string(output), text) {
		t.Fatalf("%v: %v, want status %d and %q in:\n%s", cmd.Args[1:], cmd.ProcessState, status, text, output)
	}
}

// fill sends numbered messages of 1 KiB through n.
func (n *node) fill(queue string, count int) {
	n.t.Helper()
	n.run("perf", queue, "--consumers=0", "--timeout=1m", "--count", strconv.Itoa(count))
}

// drain makes n the leader, so that its own folder must have what was filled: each message once, and in order.
func (n *node) drain(queue string, count int) {
	n.t.Helper()
	n.run("cluster", "handover", n.name)
	n.run("perf", queue, "--producers=0", "--timeout=1m", "--count", strconv.Itoa(count))
	if rest := n.run("peek", queue); rest != "" {
		n.t.Fatalf("%s holds more than was sent:\n%s", queue, rest)
	}
}
