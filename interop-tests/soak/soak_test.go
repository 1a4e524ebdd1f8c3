//go:build linux

package main

import (
	"testing"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/interop-tests/soak/load"
)

func TestMain(m *testing.M) { harness.Main(m) }

func testBroker(t *testing.T) *broker {
	t.Parallel()
	b, err := newBroker(harness.Binary(), t.TempDir())
	harness.Check(t, err)
	t.Cleanup(b.Kill)
	return b
}

func TestAShortMixedSoak(t *testing.T) {
	plan := mixed{load: load.Options{Pause: 50 * time.Millisecond, Timeout: 3 * time.Second},
		before: 2 * time.Second, calm: time.Second / 2, meanLife: 400 * time.Millisecond, seed: 1}
	harness.Check(t, plan.run(harness.Patient(t), testBroker(t)))
}

func TestALittleTrafficPastAnOldMessage(t *testing.T) {
	harness.Check(t, pinned(harness.Patient(t), testBroker(t), 20e6))
}

func TestAGaugeThatKeepsGrowingIsNotFlat(t *testing.T) {
	g := gauge{unit: 1, slack: 2}
	if _, err := g.judge([]int64{0, 5, 10, 10, 11, 30, 10, 11}); err != nil {
		t.Errorf("a warm-up and a spike: %v", err)
	}
	if _, err := g.judge([]int64{0, 1, 2, 3, 4, 5, 6, 7}); err == nil {
		t.Error("steady growth passes")
	}
}
