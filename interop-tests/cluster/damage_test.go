//go:build linux

package cluster

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

const (
	precious    = "the message that one node's disk will spoil"
	exitDamaged = 6
)

// spoil flips a bit of the precious message in n's folder, as a disk might while the node runs.
func (n *node) spoil() {
	n.t.Helper()
	for _, path := range must(filepath.Glob(filepath.Join(n.data, "*.log")))(n.t) {
		if at := bytes.Index(must(os.ReadFile(path))(n.t), []byte(precious)); at >= 0 {
			file := must(os.OpenFile(path, os.O_WRONLY, 0))(n.t)
			defer file.Close()
			must(file.WriteAt([]byte{precious[0] ^ 1}, int64(at)))(n.t)
			return
		}
	}
	n.t.Fatalf("node %s has not stored the message", n.name)
}

func (n *node) expectCheck(status int, text string) {
	n.t.Helper()
	expectExit(n.t, harness.Command(n.t, "check", "--data", n.data), status, text)
}

// expectDamaged stops n, unless its damage has.
func (n *node) expectDamaged() {
	n.t.Helper()
	_ = n.Cmd.Process.Kill()
	_ = n.Cmd.Wait()
	n.expectCheck(exitDamaged, "is damaged")
}

// expectSound stops the nodes, and checks that each has the precious message and no damage.
func expectSound(nodes ...*node) {
	for _, n := range nodes {
		n.kill()
		n.expectCheck(0, "and 1 message")
	}
}

func TestALeadersDamageReachesNoNodeThatCatchesUp(t *testing.T) {
	for name, wiped := range map[string]bool{"from a snapshot": true, "from the log": false} {
		t.Run(name, func(t *testing.T) {
			r := form(t)
			leader, behind, other := r.roles()
			if behind.kill(); wiped {
				behind.wipe()
			}
			leader.run("send", "q", precious)
			leader.fill("later", 35_000) // more than it keeps in memory for its followers, so that it must read the file
			leader.run("purge", "later", "--yes")
			leader.spoil()
			behind.start()
			other.awaitLeader(leader)
			other.insist("cluster", "handover", behind.name)
			expectExit(t, behind.command("peek", "q", "--json"), 0, precious)
			expectSound(behind, other)
			leader.expectDamaged()
		})
	}
}

func TestADamagedFollowerIsRepairedAndRejoins(t *testing.T) {
	r := form(t)
	leader, damaged, other := r.roles()
	id := damaged.member().ID
	other.kill() // so that the damaged one has all that is confirmed
	leader.run("send", "q", precious)
	leader.run("queue", "create", "later") // this vouches for the message, so that it cannot pass for a torn write
	other.start()
	damaged.spoil()

	// As the leader, it must serve the right message or make way for a node that can.
	r.awaitWhole()
	_ = leader.command("cluster", "handover", damaged.name).Run()
	if got := other.insist("peek", "q", "--json"); !bytes.Contains(got, []byte(precious)) {
		t.Errorf("got %s", got)
	}

	damaged.expectDamaged()
	expectExit(t, harness.Command(t, "repair", "--data", damaged.data), 0, "and 0 messages")
	damaged.start()
	if damaged.member().ID == id {
		t.Error("it has lost a message, and kept its ID")
	}
	damaged.run("cluster", "handover", damaged.name)
	expectExit(t, damaged.command("peek", "q", "--json"), 0, precious)
	expectSound(r.nodes...)
}
