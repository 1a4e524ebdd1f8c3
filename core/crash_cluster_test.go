package core

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/busbar-mq/busbar/wal/replicated/simnet"
	"github.com/busbar-mq/busbar/wal/simdisk"
)

var clusterSeeds = flag.Uint64("cluster-seeds", 10, "how many seeds TestClusterCrashes runs, from -crash-from on")

const troublesPerSeed = 3

// TestClusterCrashes runs the workload of TestCrashes on one leader after another, while the nodes and their network fail.
func TestClusterCrashes(t *testing.T) {
	takeTurns(t)
	tally := map[string]int{}
	for seed := *crashFrom; seed < *crashFrom+*clusterSeeds && !t.Failed(); seed++ {
		runtime.GC()
		cryptotest.SetGlobalRandom(t, seed) // for Raft's timeouts, and the nodes' IDs
		synctest.Test(t, func(t *testing.T) {
			defer func() {
				if t.Failed() {
					t.Logf("to replay: go test ./core -run TestClusterCrashes -cluster-seeds 1 -crash-from %d", seed)
				}
			}()
			simulateCluster(t, seed, tally)
		})
	}
	logTally(t, tally)
}

// storm is what goes wrong with a cluster. Its goroutine alone touches the nodes while the workload runs.
type storm struct {
	*testCluster
	seed   uint64
	random *rand.Rand
	leader *testNode // when the present trouble began
	story  []string

	tallying sync.Mutex
	tally    map[string]int
}

func simulateCluster(t *testing.T, seed uint64, tally map[string]int) {
	w := newWorkload(t, seed)
	c := newTestCluster(t, seed, Options{Now: w.clock.now, sizes: crashSizes}, "a", "b", "c")
	s := &storm{testCluster: c, seed: seed, random: rand.New(rand.NewPCG(seed, 2)), tally: tally}
	var troubling sync.WaitGroup
	defer func() {
		troubling.Wait()
		for _, n := range c.all() {
			s.powerOff(n)
		}
		time.Sleep(10 * time.Second) // for the messages that are still under way
		if t.Failed() {
			t.Log("the troubles: ", strings.Join(s.story, ", "))
		}
	}()
	s.changeWeather()
	s.revive()
	var last *served
	for range troublesPerSeed {
		last = s.nextLeader(last)
		troubling.Go(s.trouble)
		s.work(w, last, 5+w.random.IntN(40))
		if troubling.Wait(); t.Failed() {
			return
		}
	}
	// Whichever node comes to lead a calm cluster must have everything.
	c.network.SetWeather(simnet.Weather{})
	for finished := false; !finished; {
		last = s.nextLeader(last)
		finished = s.work(w, last, 0)
	}
	c.awaitLevel(3)
}

func (s *storm) work(w *workload, on *served, actions int) (finished bool) {
	defer on.hold()()
	if finished = w.serve(on.Broker, actions, func() bool { return on.ctx.Err() != nil || on.disk.Off() }); !finished {
		s.count("leaders lost in the middle of the work")
	}
	return finished
}

// nextLeader returns a broker that has taken over from the last, which it ends if need be.
func (s *storm) nextLeader(last *served) (next *served) {
	s.await("another leader", func() bool {
		if next = s.newest(); next != nil && next == last {
			_, _ = last.node.HandOver(s.Context(), pickOne(s.random, s.others(last.node)...).name) // it is asked again
		}
		return next != nil && next != last && (last == nil || next.number > last.number)
	})
	s.leader = next.node
	return next
}

func (s *storm) count(what string) {
	s.tallying.Lock()
	defer s.tallying.Unlock()
	s.tally[what]++
}

func (s *storm) wait(longest time.Duration) {
	time.Sleep(time.Duration(s.random.Int64N(int64(longest))))
}

func (s *storm) changeWeather() {
	s.network.SetWeather(pickOne(s.random,
		simnet.Weather{Late: 1, MaxDelay: time.Millisecond},
		simnet.Weather{Lost: 0.02, Doubled: 0.05, Late: 0.9, MaxDelay: 10 * time.Millisecond},
		simnet.Weather{Lost: 0.15, Doubled: 0.1, Late: 0.05, MaxDelay: 3 * time.Second},
	))
}

// trouble does some harm, and then mends all that an operator or the passing of time would.
func (s *storm) trouble() {
	s.changeWeather()
	follower := pickOne(s.random, s.others(s.leader)...)
	harms := map[string]func(){
		"power cuts of the leader":      func() { s.powerOffSoon(s.leader) },
		"power cuts of a follower":      func() { s.powerOffSoon(follower) },
		"power cuts of all at once":     func() { s.powerOff(s.all()...) },
		"leaders cut off":               func() { s.network.Isolate(s.leader.name) },
		"followers cut off":             func() { s.network.Isolate(follower.name) },
		"leaders that hear nothing":     func() { s.network.Cut("", s.leader.name) },
		"links cut one way":             func() { s.network.Cut(s.leader.name, follower.name) },
		"clean stops of the leader":     func() { s.noteEnd(s.leader, s.leader.stop()) },
		"disks lost":                    func() { s.loseDisk(follower) },
		"power cuts while returning":    func() { s.powerOff(follower); s.wait(4 * time.Second); s.revive(); s.powerOffSoon(follower) },
		"power cuts while installing":   func() { s.powerOffWhileInstalling(follower) },
		"power cuts of a bare majority": func() { s.powerOffBareMajority(follower) },
	}
	for range 1 + s.random.IntN(3) {
		s.wait(pickOne(s.random, 200*time.Millisecond, time.Second, 2*time.Second))
		harm := pickOne(s.random, slices.Sorted(maps.Keys(harms))...)
		s.story = append(s.story, harm)
		s.count(harm)
		harms[harm]()
	}
	s.wait(pickOne(s.random, 100*time.Millisecond, 3*time.Second, 3*time.Second))
	s.network.Heal()
	s.revive()
}

// powerOffSoon cuts the power at one of the node's next steps on its disk, if it makes them.
func (s *storm) powerOffSoon(n *testNode) {
	n.disk.CutPowerAt(n.disk.Steps() + 1 + s.random.IntN(pickOne(s.random, 10, 80)))
	s.awaitPowerCut(n)
}

// powerOffWhileInstalling gives the node a new disk, and cuts the power as its snapshot's files get their names, or soon after.
func (s *storm) powerOffWhileInstalling(n *testNode) {
	if !s.loseDisk(n) {
		return
	}
	s.revive()
	disk, steps, latency := n.disk, 1+s.random.IntN(30), (&machine{seed: s.seed}).latency
	var installing atomic.Bool
	disk.Delay(func(op simdisk.Op, name string) time.Duration {
		if isInstallation(op, name) {
			installing.Store(true)
			disk.CutPowerAt(disk.Steps() + steps)
		} else if op == simdisk.Rename && name == "member.tmp" && installing.Load() {
			disk.CutPowerAt(disk.Steps() + 2) // the member file may say that it is over before the names are safe
		}
		return latency(op, name)
	})
	time.Sleep(2 * time.Second) // the leader first makes sure that the node's old self is gone
	s.awaitPowerCut(n)
}

func isInstallation(op simdisk.Op, name string) bool {
	return op == simdisk.Rename && name == "incoming-checkpoint"
}

// powerOffBareMajority has the leader rely on one follower, and then leaves the next term to what that one has kept.
func (s *storm) powerOffBareMajority(follower *testNode) {
	for _, n := range s.others(s.leader) {
		if n != follower {
			s.network.Isolate(n.name)
		}
	}
	s.powerOffSoon(follower)
	s.powerOff(s.leader)
	s.network.Heal()
	s.reviveOnly(s.others(s.leader))
	time.Sleep(3 * time.Second)
}

// awaitPowerCut cuts the power itself if that does not come.
func (s *storm) awaitPowerCut(n *testNode) {
	for i := 0; i < 100 && n.Node != nil && !n.disk.Off(); i++ {
		time.Sleep(20 * time.Millisecond)
	}
	s.powerOff(n)
}

func (s *storm) powerOff(nodes ...*testNode) {
	for _, n := range nodes {
		n.disk.CutPower()
		s.network.Attach(n.name, nil)
	}
	for _, n := range nodes {
		s.noteEnd(n, n.cutPower(s.random.Uint64()))
	}
}

func (s *storm) noteEnd(n *testNode, err error) {
	if err != nil && !errors.Is(err, simdisk.ErrPowerCut) {
		s.Errorf("node %s: %v", n.name, err)
	}
}

// loseDisk does so only while every node has its vote: no cluster of three survives the loss of two.
func (s *storm) loseDisk(n *testNode) bool {
	if s.revive(); !s.isLevel(3) || s.isShortOfAVoter() {
		return false
	}
	s.powerOff(n)
	n.disk = simdisk.New()
	return true
}

func (s *storm) isShortOfAVoter() bool {
	return slices.ContainsFunc(s.all(), func(n *testNode) bool {
		role := n.Status().Role
		return role == "joining" || role == "learner"
	})
}

func (s *storm) revive() { s.reviveOnly(s.all()) }

func (s *storm) reviveOnly(nodes []*testNode) {
	for _, n := range nodes {
		if n.Node != nil {
			continue
		}
		n.disk.Delay((&machine{seed: s.seed}).latency)
		n.disk.Fail(func(op simdisk.Op, name string) error {
			if isInstallation(op, name) {
				s.count("snapshots installed")
			}
			return nil
		})
		if err := n.start(); err != nil {
			s.Error(fmt.Errorf("node %s does not start: %w", n.name, err))
		}
	}
}
