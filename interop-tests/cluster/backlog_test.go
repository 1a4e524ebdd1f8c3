//go:build linux

package cluster

import (
	"context"
	"flag"
	"strconv"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/interop-tests/peers"
)

var backlog = flag.Int("backlog", 20_000, "messages of 1 KiB that a node catches up on from a snapshot")

// memoryBound is a quarter of the default memory budget, and far below the backlog of make soak-cluster.
const memoryBound = 256 << 20

func TestANodeCatchesUpOnALargeBacklogInBoundedMemory(t *testing.T) {
	r := form(t)
	leader, follower, _ := r.roles()
	follower.kill()
	follower.wipe()
	const portion = 200_000 // a command has a time limit
	queues := map[string]int{}
	for left := *backlog; left > 0; left -= portion {
		queue := "q" + strconv.Itoa(left)
		queues[queue] = min(left, portion)
		leader.fill(queue, queues[queue])
	}

	began := time.Now()
	follower.start()
	leader.fill("meanwhile", 1000)
	within(t, harness.Patience+time.Duration(*backlog)*time.Millisecond, func(ctx context.Context) error {
		_, err := Whole(ctx, follower.url(), len(r.nodes)) // the leader may still count the node that it was
		return err
	})
	t.Logf("%d messages took %v", *backlog, time.Since(began).Round(time.Second/10))
	for role, n := range map[string]*node{"sender": leader, "receiver": follower} {
		peak := must(peers.PeakMemory(n.Cmd.Process.Pid))(t)
		if t.Logf("the %s's memory peaked at %d MB", role, peak/1e6); peak > memoryBound {
			t.Errorf("that is over %d MB", memoryBound/int(1e6))
		}
	}
	follower.drain("meanwhile", 1000)
	for queue, count := range queues {
		follower.drain(queue, count)
	}
}
