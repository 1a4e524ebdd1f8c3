package core

import (
	"slices"
	"testing"
	"time"
)

func countsOf(got []taken) []uint32 {
	var counts []uint32
	for _, t := range got {
		counts = append(counts, t.Count)
	}
	return counts
}

func (r *rig) expectCounts(got []taken, want ...uint32) {
	r.Helper()
	if !slices.Equal(countsOf(got), want) {
		r.Errorf("delivery counts %v, want %v", countsOf(got), want)
	}
}

func withPolicy(p Properties) Options { return Options{Defaults: func(Spec) Properties { return p }} }

func TestAReturnedMessageRegainsItsPlace(t *testing.T) {
	bothModes(t, Options{}, func(r *rig, d draft) {
		q := r.queue("q")
		r.send(q, d.named("a", "b", "c", "d")...)
		k := r.consume(q, ConsumerOptions{}, 3)
		got := k.expect("a", "b", "c")
		k.client.Settle([]Settlement{
			{Delivery: got[2].Delivery, Outcome: Release}, {Delivery: got[1].Delivery, Outcome: Complete}, {Delivery: got[0].Delivery, Outcome: Abandon},
		}, false)
		k.flow(10, false)
		r.expectCounts(k.expect("a", "c", "d"), 1, 0, 0)
	})
}

func TestAPoisonMessageEndsInDeadLetters(t *testing.T) {
	bothModes(t, Options{}, func(r *rig, d draft) {
		q := r.queue("q")
		r.send(q, d.named("poison")...)
		k := r.consume(q, ConsumerOptions{}, 100)
		for count := range uint32(10) {
			got := k.expect("poison")
			r.expectCounts(got, count)
			k.settle(Abandon, got...)
		}
		if k.expect(); !d.volatile {
			r.restart()
		}
		dead := r.consume(r.queue("q"), ConsumerOptions{Part: DeadLetters}, 100)
		for range 20 { // it has nowhere further to go
			got := dead.expect("poison")
			if got[0].Cause.Reason != "MaxDeliveryCountExceeded" {
				r.Fatalf("the cause is %+v", got[0].Cause)
			}
			dead.settle(Abandon, got...)
		}
		dead.settle(Reject, dead.expect("poison")...)
		dead.expect()
		r.consume(r.queue("q"), ConsumerOptions{Part: DeadLetters}, 1).expect("poison")
	})
}

func TestDeadLettersKeepTheirCausesOnDisk(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.send(r.queue("q"), draft{ttl: time.Minute}.named(numbers(0, 200)...)...)
		k := r.consume(r.queue("q"), ConsumerOptions{}, 200)
		k.settle(Reject, k.take()...)
		r.sleep(time.Hour)
		r.restart()
		for _, got := range r.consume(r.queue("q"), ConsumerOptions{Part: DeadLetters}, 200).expect(numbers(0, 200)...) {
			if got.Cause != (Cause{"test", got.name}) {
				r.Fatalf("message %s has the cause %+v", got.name, got.Cause)
			}
		}
	})
}

func TestRedeliveryBacksOff(t *testing.T) {
	policy := Properties{RedeliveryDelay: time.Second, RedeliveryMultiplier: 3, MaxRedeliveryDelay: 5 * time.Second}
	bothModes(t, withPolicy(policy), func(r *rig, d draft) {
		q := r.queue("q")
		r.send(q, d.named("a")...)
		k := r.consume(q, ConsumerOptions{}, 100)
		for _, delay := range []time.Duration{time.Second, 3 * time.Second, 5 * time.Second, 5 * time.Second} {
			k.settle(Abandon, k.expect("a")...)
			r.sleep(delay)
			k.expect()
			r.sleep(time.Millisecond)
		}
	})
}

func TestNotHereLeavesAMessageForOthers(t *testing.T) {
	bothModes(t, Options{}, func(r *rig, d draft) {
		q := r.queue("q")
		r.send(q, d.named("a", "b")...)
		k := r.consume(q, ConsumerOptions{}, 1)
		k.client.Settle([]Settlement{{Delivery: k.expect("a")[0].Delivery, Outcome: Abandon, NotHere: true}}, false)
		k.flow(10, false)
		k.expect("b")
		r.consume(q, ConsumerOptions{}, 10).expect("a")
	})
}

func TestALongReturnKeepsItsPlaceInItsGroup(t *testing.T) {
	withRig(t, Options{sizes: Options{}.withDefaults().sizes}, func(r *rig) {
		const unsettled = maxScan + 10
		q, names := r.queue("q"), numbers(0, unsettled+10)
		r.send(q, draft{group: "g", volatile: true}.named(names...)...)
		first := r.consume(q, ConsumerOptions{}, unsettled)
		held := first.expect(names[:unsettled]...)

		// Like an adapter, the next one takes what it is given as soon as it is woken.
		next := &taker{rig: r}
		var err error
		next.Consumer, err = r.Connect("", func() { next.client.Pump() }).Consume(q, ConsumerOptions{}, next)
		r.must(err)
		next.flow(2*unsettled, false)
		first.close(Interrupted, held...)
		next.expect(names...)
	})
}

func TestWhatAnEndingCounts(t *testing.T) {
	for _, c := range []struct {
		how    Ending
		left   []string
		counts []uint32
	}{
		{Orderly, []string{"a", "b"}, []uint32{0, 0}},
		{Interrupted, []string{"a", "b"}, []uint32{1, 1}},
		{Lost, []string{"b"}, []uint32{1}}, // one failure is enough under this policy
	} {
		withRig(t, withPolicy(Properties{MaxDeliveryCount: 1}), func(r *rig) {
			r.send(r.queue("q"), draft{}.named("a", "b")...)
			k := r.consume(r.queue("q"), ConsumerOptions{}, 10)
			k.close(c.how, k.expect("a", "b")...)
			r.restart()
			r.expectCounts(r.consume(r.queue("q"), ConsumerOptions{}, 10).expect(c.left...), c.counts...)
		})
	}
}

func TestWhatWasOutAtACrashIsMarkedButCountsNoFailure(t *testing.T) {
	withRig(t, withPolicy(Properties{MaxDeliveryCount: 1}), func(r *rig) {
		r.send(r.queue("q"), draft{}.named(numbers(0, 100)...)...)
		r.send(r.queue("unread"), draft{name: "a"})
		r.consume(r.queue("q"), ConsumerOptions{}, 1).expect("0")
		r.restart()
		r.send(r.queue("q"), draft{name: "100"})
		got := r.consume(r.queue("q"), ConsumerOptions{}, 200).expect(numbers(0, 101)...)
		r.expectCounts([]taken{got[0], got[50], got[100]}, 1, 0, 0)
		r.expectCounts(r.consume(r.queue("unread"), ConsumerOptions{}, 1).expect("a"), 0)
	})
}

func TestASettlementNobodyAwaitsIsStoredWithinTenMilliseconds(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.send(r.queue("q"), draft{name: "a"})
		k := r.consume(r.queue("q"), ConsumerOptions{}, 1)
		ticket := k.client.Settle(settlements(Complete, k.expect("a")), false)
		if r.rest(); k.client.Committed(ticket) {
			r.Error("it got a flush of its own")
		}
		if r.sleep(10 * time.Millisecond); !k.client.Committed(ticket) {
			r.Error("it was not flushed")
		}
	})
}

func TestATransactionShowsWholeAtCommit(t *testing.T) {
	bothModes(t, Options{}, func(r *rig, d draft) {
		in, out := r.queue("in"), r.queue("out")
		r.send(in, d.named("request")...)
		worker, reader := r.consume(in, ConsumerOptions{}, 1), r.consume(out, ConsumerOptions{}, 10)
		subscriber := r.consume(r.subscription("t", "s", UntilLastConsumer, ""), ConsumerOptions{}, 10)
		request := worker.expect("request")

		d.tx = r.client.Begin()
		r.send(r.topic("t"), d.named("news")...)
		r.send(out, append(d.named("a", "b"), draft{name: "large", size: 3 * ChunkSize, tx: d.tx, volatile: d.volatile})...)
		r.sleep(time.Minute)
		reader.expect()
		_, err := d.tx.Commit(settlements(Complete, request))
		r.must(err)
		reader.expect("a", "b", "large")
		subscriber.expect("news")
		if in.queue.live != 0 {
			r.Error("the request is still there")
		}
	})
}

func TestARollbackDiscardsSendsAndReturnsWhatWasConsumed(t *testing.T) {
	bothModes(t, Options{}, func(r *rig, d draft) {
		q := r.queue("q")
		r.send(q, d.named("request")...)
		k := r.consume(q, ConsumerOptions{}, 10)
		d.tx = r.client.Begin()
		r.send(q, d.named("reply")...)
		d.tx.Rollback(settlements(Complete, k.expect("request")))
		got := k.expect("request")
		r.expectCounts(got, 1)
		k.settle(Complete, got...)
		r.expectNothingHeld()
	})
}

func TestATransactionPastItsLimitCannotCommit(t *testing.T) {
	withRig(t, Options{Limits: Limits{TransactionSize: 2}}, func(r *rig) {
		q, tx := r.queue("q"), r.client.Begin()
		r.send(q, draft{tx: tx}.named("a", "b")...)
		if _, err := offer(r.client, q, draft{tx: tx}); CodeOf(err) != OverLimit {
			r.Errorf("a third send gave %v", err)
		}
		if _, err := tx.Commit(nil); CodeOf(err) != OverLimit {
			r.Errorf("the commit gave %v", err)
		}
		tx.Rollback(nil)
		r.consume(q, ConsumerOptions{}, 10).expect()
		r.expectNothingHeld()
	})
}
