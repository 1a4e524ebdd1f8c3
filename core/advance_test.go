package core

import (
	"slices"
	"testing"
	"time"
)

// advance fails the test if the broker needed real time to catch up.
func (r *rig) advance(by time.Duration) {
	r.Helper()
	r.rest()
	began := time.Now()
	r.must(r.Advance(r.Context(), by))
	if took := time.Since(began); took > 100*time.Millisecond {
		r.Fatalf("moving the clock waited for %v", took)
	}
}

func TestAdvanceFiresDelaysAndExpiryBeforeItReturns(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := r.queueWith("q", Properties{DeadLetterExpired: true})
		const each = 300 // more than stay in memory
		for range each {
			r.send(q, draft{name: "scheduled", schedule: time.Hour}, draft{name: "delayed", delay: time.Hour}, draft{name: "expiring", ttl: time.Hour})
		}
		r.advance(time.Hour - time.Second)
		if info := q.Info(); info.Scheduled != each || info.Ready != each || info.DeadLetters != 0 {
			t.Fatalf("a second early: %+v", info)
		}
		r.advance(time.Second)
		if info := q.Info(); info.Scheduled != 0 || info.Ready != 2*each || info.DeadLetters != each {
			t.Fatalf("on time: %+v", info)
		}
	})
}

func TestWhatAnAdvanceBringsNearHappensOnTime(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		const left = 300 * time.Millisecond
		q := r.queueWith("q", Properties{LockDuration: time.Minute})
		r.send(q, draft{name: "locked"}, draft{name: "delayed", delay: time.Minute})
		k := r.consume(q, ConsumerOptions{Timed: true}, 10)
		k.expect("locked")
		r.advance(time.Minute - left)
		k.expect()
		r.sleep(left + 10*time.Millisecond)
		if got := slices.Sorted(slices.Values(namesOf(k.take()))); !slices.Equal(got, []string{"delayed", "locked"}) {
			t.Errorf("got %q", got)
		}
	})
}

func TestClientsKeepTheirOwnClocksAfterAdvance(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := r.queueWith("q", Properties{LockDuration: time.Minute})
		r.advance(24 * time.Hour)
		r.send(q, draft{name: "scheduled", schedule: time.Hour}, draft{name: "delayed", delay: time.Hour}, draft{name: "expiring", ttl: time.Hour})
		k := r.consume(q, ConsumerOptions{Timed: true}, 10)
		got := k.expect("expiring")
		if left := time.Until(time.UnixMilli(got[0].LockedUntil)); left != time.Minute {
			t.Errorf("by the client's clock, the lock lasts %v", left)
		}
		r.advance(time.Minute)
		if again := k.expect("expiring"); again[0].Count != 1 {
			t.Errorf("after one lost lock, the count is %d", again[0].Count)
		}
		r.advance(time.Hour)
		k.expect("delayed", "scheduled")
	})
}

func TestAdvanceEndsIdleEntities(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		idle, used := r.queueWith("idle", Properties{AutoDeleteOnIdle: time.Hour}), r.queueWith("used", Properties{AutoDeleteOnIdle: time.Hour})
		made := r.ensure(Spec{Name: "made on use", Lifetime: UntilIdle})
		r.consume(used, ConsumerOptions{}, 1)
		for step := 1; step <= 120; step++ {
			r.advance(30 * time.Second)
			if idle.Deleted() != (step == 120) || used.Deleted() || made.Deleted() != (step >= 20) {
				t.Fatalf("after %d half minutes, deleted: %v, %v, %v", step, idle.Deleted(), used.Deleted(), made.Deleted())
			}
		}
	})
}

func TestTimersFollowTheClock(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		fired := make(chan string, 10)
		after := func(wait time.Duration, name string) *Timer {
			return r.Clock().AfterFunc(wait, func() { fired <- name })
		}
		expect := func(want ...string) {
			t.Helper()
			var got []string
			for len(fired) > 0 {
				got = append(got, <-fired)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("fired: %q, want %q", got, want)
			}
		}
		after(10*time.Minute, "second")
		after(5*time.Minute, "first")
		after(time.Minute, "stopped").Stop()
		after(time.Minute, "moved").Reset(11 * time.Minute)
		r.advance(10 * time.Minute)
		expect("first", "second")
		r.sleep(time.Minute)
		expect("moved")
		r.sleep(time.Hour)
		expect()
		r.expectCode(r.Advance(t.Context(), -time.Second), Invalid)
		r.expectCode(r.Advance(t.Context(), maxSkipped), OverLimit)
	})
}
