package core

import (
	"strings"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

var timed = ConsumerOptions{Timed: true}

func locksOf(got ...taken) []Lock {
	all := make([]Lock, len(got))
	for i := range got {
		all[i] = got[i].Delivery.Lock()
	}
	return all
}

func setting(name, value string) *Details {
	return &Details{Changes: message.Amendment("").WithProperty(name, encoding.String(value))}
}

func TestALockExpiresAndCountsAFailure(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := r.queueWith("q", Properties{LockDuration: 5 * time.Second, MaxDeliveryCount: 2})
		r.send(q, draft{name: "a"})
		k := r.consume(q, timed, 9)
		first := k.expect("a")
		if first[0].LockedUntil != time.Now().Add(5*time.Second).UnixMilli() {
			r.Errorf("locked until %d", first[0].LockedUntil)
		}
		r.sleep(4 * time.Second)
		k.expect()
		r.sleep(time.Second)
		r.expectCounts(k.expect("a"), 1)

		late := settlements(Complete, first)
		k.client.Settle(late, true)
		r.expectCode(late[0].Err, LockLost)
		r.sleep(5 * time.Second)
		if dead := r.holds("q/$DeadLetterQueue", "a"); dead[0].Cause.Reason != "MaxDeliveryCountExceeded" {
			r.Errorf("the cause is %+v", dead[0].Cause)
		}
	})
}

func TestALockBelongsToItsEntity(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q, other := Source{Entity: r.queue("q")}, Source{Entity: r.queue("other")}
		r.send(q.Entity, draft{name: "a"})
		k := r.consume(q.Entity, timed, 9)
		got := k.expect("a")
		k.close(Lost, got...)
		next := r.consume(q.Entity, timed, 9)
		for range 3 {
			r.sleep(50 * time.Second)
			_, err := q.RenewLocks(locksOf(got...))
			r.must(err)
		}
		next.expect()
		r.expectCode(other.SettleLocks(locksOf(got...), Complete, nil, nil), LockLost)
		r.must(q.SettleLocks(locksOf(got...), Complete, nil, nil))
		r.expectCode(q.SettleLocks(locksOf(got...), Complete, nil, nil), LockLost)
		r.holds("q")
	})
}

func TestLocksIgnoreTheWallClock(t *testing.T) {
	var jump time.Duration
	withRig(t, Options{Now: func() time.Time { return time.Now().Add(jump) }}, func(r *rig) {
		r.send(r.queue("q"), draft{name: "a"})
		got := r.consume(r.queue("q"), timed, 1).expect("a")
		jump = 24 * time.Hour
		r.must(Source{Entity: r.queue("q")}.SettleLocks(locksOf(got...), Complete, nil, nil))
	})
}

func TestAStopEndsLocksAndLeavesNothingElseInDoubt(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.send(r.queue("q"), draft{}.named("a", "b")...)
		k := r.consume(r.queue("q"), timed, 1)
		got := k.expect("a")
		k.close(Orderly)
		r.restart()
		r.expectCode(Source{Entity: r.at("q")}.SettleLocks(locksOf(got...), Complete, nil, nil), LockLost)
		r.expectCounts(r.holds("q", "a", "b"), 1, 0)
	})
}

func TestChangedPropertiesStayWithTheMessage(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := Source{Entity: r.queue("q")}
		r.send(q.Entity, draft{name: "a", colour: "red"}, draft{name: "large", size: ChunkSize + 1})
		k := r.consume(q.Entity, timed, 2)
		got := k.expect("a", "large")
		r.expectCode(q.SettleLocks(locksOf(got...), Abandon, setting("x", strings.Repeat("x", maxChanges)), nil), TooLarge)
		r.must(q.SettleLocks(locksOf(got...), Abandon, setting("colour", "blue"), nil))
		r.restart()

		q = Source{Entity: r.at("q")}
		got = r.consume(q.Entity, ConsumerOptions{Timed: true, Selector: "colour = 'blue'"}, 2).expect("a", "large")
		if got[1].size != ChunkSize+1 || got[1].Size != int64(len(got[1].message.Raw)) {
			r.Errorf("the large message has %d bytes, and is said to have %d", len(got[1].message.Raw), got[1].Size)
		}
		r.must(q.SettleLocks(locksOf(got...), Reject, &Details{Cause: Cause{"why", "because"}}, nil))
		r.restart()
		for _, dead := range r.holds("q/$DeadLetterQueue", "a", "large") {
			if dead.property("colour") != "blue" || dead.Cause != (Cause{"why", "because"}) {
				r.Errorf("%s has the properties %s", dead.name, dead.message.Properties().Describe())
			}
		}
	})
}

func TestDeferredMessagesAreHadByNumberOnly(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		names := numbers(0, 200)
		r.send(r.queueWith("q", Properties{DeadLetterExpired: true}), draft{ttl: time.Hour}.named(names...)...)
		k := r.consume(r.at("q"), timed, 999)
		k.settle(Defer, k.expect(names...)...)
		k.expect()
		r.restart()
		q := Source{Entity: r.at("q")}
		r.consume(q.Entity, timed, 999).expect()

		got, err := q.ReceiveDeferred(nil, []uint64{150, 3}, PeekLock, nil)
		r.must(err)
		if all := r.readAll(got); all[0].name != "149" || all[1].name != "2" || all[0].State != Deferred {
			r.Fatalf("got %v in state %d", namesOf(all), all[0].State)
		}
		_, err = q.ReceiveDeferred(nil, []uint64{4, 3}, PeekLock, nil)
		r.expectCode(err, MessageNotFound)
		r.sleep(2 * time.Minute) // their locks expire
		_, err = q.ReceiveDeferred(nil, []uint64{4, 3}, ReceiveAndDelete, nil)
		r.must(err)

		r.sleep(time.Hour)
		if left := q.Entity.Info().Active; left != 198 {
			r.Errorf("%d are left, though none was asked for", left)
		}
		_, err = q.ReceiveDeferred(nil, []uint64{1}, PeekLock, nil)
		r.expectCode(err, MessageNotFound)
		r.holds("q/$DeadLetterQueue", "0")
	})
}

func TestATransactionLeavesTimedLocksAsTheyWere(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := Source{Entity: r.queue("q")}
		r.send(q.Entity, draft{}.named("a", "b")...)
		got := r.consume(q.Entity, timed, 2).expect("a", "b")
		tx := r.client.Begin()
		r.must(q.SettleLocks(locksOf(got[1]), Complete, nil, tx))
		tx.Rollback(settlements(Complete, got[:1]))
		r.must(q.SettleLocks(locksOf(got[0]), Complete, nil, nil))

		tx = r.client.Begin()
		r.must(q.SettleLocks(locksOf(got[1]), Complete, nil, tx))
		r.expectCode(q.SettleLocks(locksOf(got[1]), Abandon, nil, tx), LockLost) // it has its outcome
		r.send(q.Entity, draft{name: "c", tx: tx})
		r.sleep(time.Minute)
		_, err := tx.Commit(nil)
		r.expectCode(err, LockLost)
		tx.Rollback(nil)
		r.holds("q", "b")
	})
}

func TestPurgeSparesWhatIsLockedOrNewer(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := Source{Entity: r.queue("q")}
		r.send(q.Entity, draft{}.named(numbers(0, 300)...)...)
		r.consume(q.Entity, timed, 1).expect("0")
		by := time.Now().UnixMilli()
		r.sleep(time.Second)
		r.send(q.Entity, draft{name: "new"})
		_, err := q.Purge(200, by, "a session, though it has none")
		r.expectCode(err, NotAllowed)
		for _, want := range []int{200, 99, 0} {
			if removed, err := q.Purge(200, by, ""); removed != want || err != nil {
				r.Fatalf("removed %d (%v), want %d", removed, err, want)
			}
		}
		r.holds("q", "0", "new")
	})
}
