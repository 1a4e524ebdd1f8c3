package core

import (
	"sync/atomic"
	"testing"
	"time"
)

// jumpingClock is a wall clock that can be set, while the monotonic one runs on.
type jumpingClock struct{ ahead atomic.Int64 }

func (c *jumpingClock) skew() time.Duration   { return time.Duration(c.ahead.Load()) }
func (c *jumpingClock) now() time.Time        { return time.Now().Add(c.skew()) }
func (c *jumpingClock) jump(by time.Duration) { c.ahead.Add(int64(by)) }

// withJumps runs a test twice. Its jump sets the wall clock a year forward, or a year back.
func withJumps(t *testing.T, test func(r *rig, jump func())) {
	for name, by := range map[string]time.Duration{"forward": 365 * oneDay, "back": -365 * oneDay} {
		t.Run(name, func(t *testing.T) {
			var clock jumpingClock
			withRig(t, Options{Now: clock.now}, func(r *rig) {
				test(r, func() { r.rest(); clock.jump(by) })
			})
		})
	}
}

func TestAJumpOfTheWallClockMovesExpiryAndSchedules(t *testing.T) {
	var clock jumpingClock
	withRig(t, Options{Now: clock.now}, func(r *rig) {
		q := r.queueWith("q", Properties{DeadLetterExpired: true})
		r.send(q, draft{name: "scheduled", schedule: time.Minute}, draft{name: "delayed", delay: time.Minute}, draft{name: "expiring", ttl: time.Minute})
		clock.jump(-time.Hour)
		r.sleep(30 * time.Minute)
		if info := q.Info(); info.Scheduled != 1 || info.Ready != 1 || info.DeadLetters != 0 {
			r.Fatalf("after a jump back: %+v", info)
		}
		clock.jump(time.Hour)
		r.sleep(maxSleep)
		r.consume(q, ConsumerOptions{}, 9).expect("delayed", "scheduled")
		r.holds("q/$DeadLetterQueue", "expiring")
	})
}

func TestAJumpOfTheWallClockMovesNoLock(t *testing.T) {
	withJumps(t, func(r *rig, jump func()) {
		q, sessions := r.queue("q"), r.queueWith("sessions", sessionful)
		r.send(q, draft{}.named("settled", "left")...)
		k, holder, waiter := r.consume(q, timed, 9), r.accept(sessions, "s", 9), r.accept(sessions, "", 9)
		got := k.expect("settled", "left")
		jump()

		r.sleep(9 * time.Second)
		waiter.expect()
		r.must(waiter.ended)
		r.sleep(DefaultLockDuration - 10*time.Second)
		waiter.expect()
		r.expectCode(waiter.ended, Timeout)
		r.must(holder.held().Check())
		r.must(Source{Entity: q}.SettleLocks([]Lock{got[0].Delivery.Lock()}, Complete, nil, nil))
		k.expect()

		r.sleep(2 * time.Second)
		k.expect("left")
		r.expectCode(holder.held().Check(), SessionLockLost)
	})
}

func TestAJumpOfTheWallClockMovesNoDuplicateWindow(t *testing.T) {
	withJumps(t, func(r *rig, jump func()) {
		q := r.queueWith("q", detecting)
		r.send(q, identified("before")...)
		jump()
		r.sleep(59 * time.Minute)
		r.send(q, identified("before", "after")...)
		r.holds("q", "before", "after")
		r.sleep(2 * time.Minute)
		r.send(q, identified("before", "after")...)
		r.restart()
		r.send(r.at("q"), identified("before", "after")...)
		r.holds("q", "before", "after", "before")
	})
}

func TestAJumpOfTheWallClockMovesNoIdleLimit(t *testing.T) {
	withJumps(t, func(r *rig, jump func()) {
		limited := r.queueWith("limited", Properties{AutoDeleteOnIdle: idleLifetime})
		made := r.ensure(Spec{Name: "made on use", Lifetime: UntilIdle})
		jump()
		if r.sleep(idleLifetime - time.Second); limited.Deleted() || made.Deleted() {
			r.Error("an entity was deleted early")
		}
		if r.sleep(3 * idleSweepPeriod); !limited.Deleted() || !made.Deleted() {
			r.Error("an entity was kept too long")
		}
	})
}

func TestAJumpOfTheWallClockStallsNothing(t *testing.T) {
	withJumps(t, func(r *rig, jump func()) {
		q, express := r.queue("q"), r.queueWith("express", quick)
		r.send(q, draft{name: "far off", schedule: 1000 * oneDay}, draft{name: "settled"}) // keeps the timers' alarm set
		r.send(express, draft{name: "express"})
		k := r.consume(q, ConsumerOptions{}, 9)
		lazily := r.client.Settle(settlements(Complete, k.expect("settled")), false)
		jump()

		r.send(q, draft{name: "next"}, draft{name: "soon", delay: time.Second, skew: time.Until(r.Clock().Now())})
		k.expect("next")
		r.sleep(2*expressPeriod + tickPeriod)
		k.expect("soon")
		if !r.isCommitted(lazily) || r.express.active || r.client.Outrunning() != 0 {
			r.Error("a settlement or an express message is not stored, or the sender is held back")
		}
	})
}
