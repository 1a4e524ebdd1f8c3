//go:build linux

package cluster

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/interop-tests/soak/load"
)

var (
	faultCount    = flag.Int("faults", len(faults), "how often the leader is killed, paused or cut off, in turn")
	clientTimeout = flag.Duration("client-timeout", 3*time.Second, "how long the clients of the fault test wait for an answer; above 1s")
)

// A fault strikes the leader, and returns what ends it.
var faults = []struct {
	name   string
	strike func(leader *node) (mend func())
}{
	{"killed", func(n *node) func() {
		n.kill()
		return func() { n.start() }
	}},
	{"paused", func(n *node) func() {
		n.signal(syscall.SIGSTOP)
		return func() { n.signal(syscall.SIGCONT) }
	}},
	// Its clients still reach it, so it is up to the leader to stop confirming.
	{"cut off", func(n *node) func() {
		n.network.cut(n)
		return n.network.heal
	}},
}

// stopwatch finds when each flow first has a send confirmed that it began after some moment.
type stopwatch struct {
	mu      sync.Mutex
	since   time.Time
	resumed map[string]time.Duration
}

func (s *stopwatch) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.since, s.resumed = time.Now(), map[string]time.Duration{}
}

func (s *stopwatch) confirmed(flow string, began time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, timed := s.resumed[flow]; !timed && began.After(s.since) {
		s.resumed[flow] = time.Since(s.since)
	}
}

// await returns the times of so many flows.
func (s *stopwatch) await(t *testing.T, flows int) (resumed map[string]time.Duration) {
	t.Helper()
	eventually(t, func(context.Context) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if resumed = maps.Clone(s.resumed); len(resumed) < flows {
			return fmt.Errorf("of %d flows, only these send: %v", flows, resumed)
		}
		return nil
	})
	return resumed
}

// The ledger holds the promises: nothing confirmed is lost, no confirmed settlement
// is undone, and with duplicate detection no ID is enqueued twice.
func TestTheLeaderIsKilledPausedAndCutOffUnderLoad(t *testing.T) {
	t.Parallel()
	r := plan(t, load.Entities).interpose().startAll()
	var watch stopwatch
	watch.restart()
	options := load.Options{JMS: true, Pause: 50 * time.Millisecond, Timeout: *clientTimeout, Confirmed: watch.confirmed}
	for _, n := range r.nodes {
		options.Addresses = append(options.Addresses, n.address())
	}
	l := must(load.Start(t.Context(), options))(t)
	defer l.Stop()
	flows := len(l.Totals())

	outages := map[string][]time.Duration{} // by the start of a row of the table
	for i := range *faultCount {
		watch.restart()
		watch.await(t, flows)
		time.Sleep(rand.N(time.Second))
		fault := faults[i%len(faults)]
		mend := fault.strike(r.awaitWhole())
		watch.restart()
		for flow, took := range watch.await(t, flows) { // the fault lasts until all have got past it
			client, _, _ := strings.Cut(strings.ReplaceAll(flow, ",", ""), " ")
			row := "| " + client + " | " + fault.name
			outages[row] = append(outages[row], took)
		}
		mend()
		r.awaitWhole()
		check(t, l.Err())
	}
	check(t, l.Finish(harness.Patient(t)))
	t.Logf("%d faults, with a client timeout of %v:\n%s\n%s", *faultCount, *clientTimeout, outageTable(outages), load.Table(l.Totals()))
}

func outageTable(outages map[string][]time.Duration) string {
	table := "| Client | Leader | Samples | Median s | 90% s | Longest s | Over 3 s |\n|---|---|--:|--:|--:|--:|--:|\n"
	for _, row := range slices.Sorted(maps.Keys(outages)) {
		times := slices.Sorted(slices.Values(outages[row]))
		n := len(times)
		within, _ := slices.BinarySearch(times, 3*time.Second)
		table += fmt.Sprintf("%s | %d | %.1f | %.1f | %.1f | %d |\n", row, n, times[n/2].Seconds(), times[n*9/10].Seconds(), times[n-1].Seconds(), n-within)
	}
	return table
}
