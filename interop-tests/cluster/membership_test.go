//go:build linux

package cluster

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/protocols/admin"
)

func TestTheClusterCommands(t *testing.T) {
	r := form(t)
	leader, follower, other := r.roles()
	table := follower.run("cluster", "status")
	for n, role := range map[*node]string{leader: "leader", follower: "follower", other: "follower"} {
		if row := `(?m)^` + n.name + ` +` + role + ` +up +\d+ +` + n.peerAddress() + ` +` + n.address() + `$`; !regexp.MustCompile(row).MatchString(table) {
			t.Errorf("%s is not in\n%s", row, table)
		}
	}
	expectExit(t, follower.command("cluster", "status", "--json"), 0, `"leader":"`+leader.name+`"`)
	expectExit(t, follower.command("cluster", "handover", "z"), 3, `no node "z"`)
	expectExit(t, follower.command("cluster", "remove", "z"), 3, `no node "z"`)
	expectExit(t, follower.command("cluster", "remove", leader.name), 4, "hand over to another first")
	expectExit(t, follower.command("cluster", "handover", other.name), 0, "Node "+other.name+" leads.")
	expectExit(t, other.command("cluster", "handover", "--json"), 0, `{"leader":"`)
	leader, follower, other = r.roles()

	leader.kill()
	follower.awaitLeader(leader)
	// An election can be over before the old leader has been silent for long enough to count as gone.
	follower.await("the old leader's silence", func(c admin.Cluster) bool {
		return slices.ContainsFunc(c.Members, func(m admin.ClusterNode) bool { return m.Name == leader.name && m.State == "unreachable" })
	})
	expectExit(t, follower.command("cluster", "status"), 0, "unreachable")
	expectExit(t, follower.command("cluster", "handover", leader.name), 4, "not ready to lead")
	other.kill()
	follower.awaitNoLeader()
	expectExit(t, follower.command("cluster", "status"), 1, "knows of no leader")
	expectExit(t, follower.command("cluster", "status", "--json"), 1, `"members":[`)

	single := harness.Serve(t, "--memory")
	expectExit(t, harness.Command(t, "cluster", "status", "--url", single.URL()), 3, "a single node")
}

func TestANodeWithAnotherSecretIsRefused(t *testing.T) {
	r := form(t)
	leader, follower, _ := r.roles()
	leader.fill("q", 10)
	follower.stop()
	follower.wipe()
	follower.start("--cluster-secret-file", writeSecret(t))
	follower.await("a refusal", func(c admin.Cluster) bool { return strings.Contains(c.Waiting, "different cluster secret") })
	follower.stop()
	if logs := must(filepath.Glob(filepath.Join(follower.data, "*.log")))(t); len(logs) > 0 {
		t.Errorf("it was sent %v", logs)
	}
	leader.awaitLeader().drain("q", 10)
}

func TestARollingRestart(t *testing.T) {
	r := form(t)
	r.awaitWhole().fill("q", 100)
	for _, n := range r.nodes {
		id := n.member().ID
		n.run("cluster", "handover", n.name) // the hard case: it must hand over as it stops
		n.stop()
		r.but(n)[0].fill(n.name, 100)
		n.start()
		if now := n.member().ID; now != id {
			t.Errorf("node %s had the ID %d, and has %d", n.name, id, now)
		}
		n.drain(n.name, 100)
	}
	r.nodes[0].drain("q", 100)
}

func TestNodesAreAddedRemovedAndReplaced(t *testing.T) {
	r := form(t)
	leader, follower, other := r.roles()
	leader.fill("q", 1000)

	added := r.add("d")
	added.start()
	r.awaitWhole()
	added.run("cluster", "handover", added.name)
	added.run("cluster", "remove", follower.name)
	follower.awaitFailure("was removed from its cluster")
	r.forget(follower)
	r.awaitWhole()

	// A dead machine's successor has its name and another address.
	other.kill()
	other.ip, other.data = follower.ip, t.TempDir()
	other.start()
	r.awaitWhole()
	other.run("cluster", "handover", other.name)

	// None of the first three folders is left.
	leader.kill()
	other.awaitLeader(leader)
	other.drain("q", 1000)
}

func TestAWipedNodeRejoinsUnderANewID(t *testing.T) {
	r := form(t)
	leader := r.awaitWhole()
	leader.fill("q", 1000)
	id := leader.member().ID
	leader.kill()
	leader.wipe()
	leader.start()
	if leader.member().ID == id {
		t.Error("it has its old ID, and could vote twice")
	}
	leader.drain("q", 1000)
}

func TestASingleNodesFolderSeedsACluster(t *testing.T) {
	t.Parallel()
	r := plan(t, "")
	seed := r.named("b")
	seed.Broker = harness.Start(t, harness.Command(t, "serve", "--listen", seed.address(), "--data", seed.data))
	seed.fill("q", 1000)
	seed.run("topic", "create", "prices")
	seed.run("subscription", "create", "prices", "large", "--sql", "amount > 100")
	seed.Stop(t, syscall.SIGTERM)

	r.startAll()
	r.named("c").drain("q", 1000)
	expectExit(t, r.named("c").command("rule", "list", "prices", "large"), 0, "amount > 100")

	seed.stop()
	expectExit(t, harness.Command(t, "serve", "--listen", seed.address(), "--data", seed.data), 1, `the data folder of node "b"`)
}

func TestASurvivorSeedsANewClusterAfterAMajorityIsLost(t *testing.T) {
	r := form(t)
	leader, survivor, other := r.roles()
	other.kill() // so that the survivor is part of every majority
	leader.fill("q", 1000)
	leader.kill()
	survivor.awaitNoLeader()
	survivor.stop()

	leader.wipe()
	other.wipe()
	check(t, os.Remove(filepath.Join(survivor.data, "member")))
	r.startAll()
	other.drain("q", 1000)
}
