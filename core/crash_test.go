package core

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/busbar-mq/busbar/wal/simdisk"
)

var (
	crashSeeds = flag.Uint64("crash-seeds", 12, "how many seeds TestCrashes runs")
	crashFrom  = flag.Uint64("crash-from", 0, "the first of them")
	crashTwice = flag.Bool("crash-twice", false, "run each seed twice, and count those that did exactly the same to the disk")
)

const crashesPerSeed = 25

// crashSizes make a few dozen messages roll segments, write checkpoints and evict pages.
var crashSizes = sizes{segment: 32 << 10, checkpoint: 48 << 10, page: 4, residentRefs: 64, cacheBlocks: 3, scratchSheets: 1}

// TestCrashes runs the workload on one broker after another, each on the disk that the last one's crash has left.
func TestCrashes(t *testing.T) {
	takeTurns(t)
	tally := map[string]int{}
	for seed := *crashFrom; seed < *crashFrom+*crashSeeds; seed++ {
		digest := simulate(t, seed, tally)
		if *crashTwice && simulate(t, seed, map[string]int{}) == digest {
			tally["seeds that ran the same twice"]++
		}
	}
	logTally(t, tally)
	// A rename of a log file frees it, and of a spare one reuses it. Only a squeeze makes a kept file.
	for _, want := range []string{"rename .log", "rename .spare", "read .kept", "read .pages", "remove .pages", "crashes in recovery"} {
		if tally[want] == 0 && *crashSeeds >= 10 {
			t.Errorf("the workload is too tame: it made no %q", want)
		}
	}
}

// takeTurns leaves goroutines one processor, and no collector to interrupt them, so that they take the same turns each time.
func takeTurns(t *testing.T) {
	processors, percent, limit := runtime.GOMAXPROCS(1), debug.SetGCPercent(-1), debug.SetMemoryLimit(1<<30)
	t.Cleanup(func() {
		runtime.GOMAXPROCS(processors)
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	})
}

func logTally(t *testing.T, tally map[string]int) {
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%9d %s", tally[what], what)
	}
}

// simulate runs one seed, and returns a digest of every step that it made on the disk, and when.
func simulate(t *testing.T, seed uint64, tally map[string]int) uint64 {
	runtime.GC()
	m := &machine{seed: seed, random: rand.New(rand.NewPCG(seed, 1)), disk: simdisk.New(), tally: tally}
	synctest.Test(t, func(t *testing.T) {
		defer func() {
			if t.Failed() {
				t.Logf("after %d crashes; to replay: go test ./core -run TestCrashes -crash-seeds 1 -crash-from %d", m.crashes, seed)
			}
		}()
		w := newWorkload(t, seed)
		for m.crashes < crashesPerSeed {
			m.live(w)
		}
		m.faultIn = 0
		b, err := m.open(w)
		if err != nil {
			w.violation(err)
		}
		defer b.Close()
		if !w.serve(b, 0, m.disk.Off) {
			w.violation(fmt.Errorf("the last broker failed on a sound disk: %w", b.Err()))
		}
	})
	return m.digest
}

// machine is a computer with one disk, on which things go wrong.
type machine struct {
	seed    uint64
	random  *rand.Rand
	disk    *simdisk.Disk
	crashes int

	mu      sync.Mutex // guards the rest, which the disk's users change
	tally   map[string]int
	digest  uint64
	faultIn int // steps until one fails; 0 for never
	faulted bool
}

func (m *machine) open(w *workload) (*Broker, error) {
	m.disk.Delay(m.latency)
	m.disk.Fail(m.observe)
	return Open(Options{Disk: m.disk, Now: w.clock.now, sizes: crashSizes})
}

// live runs one broker until it crashes or is stopped.
func (m *machine) live(w *workload) {
	cutAt := 1 + m.random.IntN(pickOne(m.random, 8, 60, 150, 150, 150))
	m.disk.CutPowerAt(cutAt)
	if m.faultIn, m.faulted = 0, false; m.random.IntN(4) == 0 {
		m.faultIn = 1 + m.random.IntN(cutAt)
	}
	actions, stop, kill := m.random.IntN(60), m.random.IntN(2) == 0, m.random.IntN(3) == 0

	b, err := m.open(w)
	if err == nil {
		err = m.work(w, b, actions, stop)
	} else {
		m.tally["crashes in recovery"]++
	}
	if err != nil && !errors.Is(err, simdisk.ErrPowerCut) && !errors.Is(err, simdisk.ErrMedia) {
		w.violation(err)
	}
	if m.faulted {
		m.tally["failed disk operations"]++
	}
	ending := "crashes by power cut"
	if kill {
		ending, m.disk = "crashes by kill", m.disk.AfterKill()
	} else {
		m.disk = m.disk.AfterReboot(m.random.Uint64())
	}
	if err == nil {
		ending = "clean stops"
		w.stoppedCleanly()
	} else {
		m.crashes++
	}
	m.tally[ending]++
	w.tell("one of the", ending, "after", err)
}

// work returns nil if it ended in a clean stop.
func (m *machine) work(w *workload, b *Broker, actions int, stop bool) (err error) {
	defer func() { // also after a violation, as a bubble must not leave goroutines behind
		if !stop {
			m.disk.CutPower()
		}
		if err = b.Close(); !stop && err == nil {
			err = simdisk.ErrPowerCut
		}
	}()
	finished := w.serve(b, actions, m.disk.Off)
	stop = stop && finished
	return nil
}

// latency gives each step a time of its own, which decides how goroutines interleave. Reads take
// none: they hold a mutex, and a bubble's clock stands still while anything waits for one.
func (m *machine) latency(op simdisk.Op, name string) time.Duration {
	if op == simdisk.Read {
		return 0
	}
	hash := xxh3.HashStringSeed(name, m.seed<<32^uint64(time.Now().UnixNano()))
	longest := [...]time.Duration{50 * time.Microsecond, 500 * time.Microsecond, 5 * time.Millisecond}[hash%3]
	return 1 + time.Duration(hash>>8)%longest
}

func (m *machine) observe(op simdisk.Op, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tally[string(op)+" "+path.Ext(name)]++; op == simdisk.Read {
		return nil
	}
	m.digest = xxh3.HashStringSeed(string(op)+name, m.digest^uint64(time.Now().UnixNano()))
	if m.faultIn--; m.faultIn != 0 {
		return nil
	}
	m.faulted = true
	return simdisk.ErrMedia
}
