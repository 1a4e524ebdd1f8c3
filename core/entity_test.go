package core

import (
	"strings"
	"testing"
	"time"
)

func TestSubscriptionsGetTheirOwnCopies(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.send(r.topic("t"), draft{name: "too early"})
		r.subscription("t", "all", Forever, "")
		r.subscription("t", "red", Forever, "colour = 'red'")
		r.ensure(Spec{Kind: KindSubscription, Topic: "t", Name: "others", ExcludeOrigin: "me"})
		r.restart()
		r.send(r.topic("t"), draft{name: "a", colour: "red"}, draft{name: "b"})
		r.consume(r.Find(KindSubscription, "all"), ConsumerOptions{}, 10).expect("a", "b")
		r.consume(r.Find(KindSubscription, "red"), ConsumerOptions{}, 10).expect("a")
		r.consume(r.Find(KindSubscription, "others"), ConsumerOptions{}, 10).expect()
	})
}

func TestAnUnloggedCopyDoesNotOvertakeOneThatWaitsForAFlush(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.subscription("t", "durable", Forever, "colour = 'red'")
		k := r.consume(r.subscription("t", "plain", UntilLastConsumer, ""), ConsumerOptions{}, 10)
		r.send(r.topic("t"), draft{name: "a", colour: "red"}, draft{name: "b"}, draft{name: "c", colour: "red"})
		k.expect("a", "b", "c")
	})
}

func TestOnlyWhatReachesADurableQueueIsLogged(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		k := r.consume(r.subscription("t", "plain", UntilLastConsumer, ""), ConsumerOptions{}, 10)
		r.sleep(time.Minute)
		before := r.committed.Load()
		r.send(r.topic("t"), draft{name: "a"})
		k.settle(Complete, k.expect("a")...)
		if r.sleep(time.Minute); r.committed.Load() != before {
			r.Error("the log grew")
		}
	})
}

func TestAStalledSubscriberIsEndedWithTheReason(t *testing.T) {
	withRig(t, Options{Limits: Limits{SubscriberBacklog: 10_000}}, func(r *rig) {
		stalled := r.consume(r.subscription("t", "stalled", UntilLastConsumer, ""), ConsumerOptions{}, 0)
		healthy := r.consume(r.subscription("t", "healthy", UntilLastConsumer, ""), ConsumerOptions{}, 100)
		for _, name := range numbers(0, 20) {
			r.send(r.topic("t"), draft{name: name, size: 1000})
			healthy.settle(Complete, healthy.expect(name)...)
		}
		if stalled.take(); CodeOf(stalled.ended) != OverLimit || !strings.Contains(stalled.ended.Error(), "subscriber-backlog") {
			r.Errorf("the subscriber ended with %v", stalled.ended)
		}
		r.expectNothingHeld()
	})
}

func TestATemporaryEntityBelongsToItsClient(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		owner := r.Connect("owner", func() {})
		q, err := owner.Ensure(Spec{Kind: KindQueue, Name: "temp", Lifetime: UntilOwnerEnds})
		r.must(err)
		r.send(q, draft{name: "a"})
		if _, err := r.client.Consume(q, ConsumerOptions{}, &taker{}); CodeOf(err) != InUse {
			r.Errorf("another client's consumer gave %v", err)
		}
		_, err = owner.Ensure(Spec{Kind: KindTopic, Name: "temp", Lifetime: UntilOwnerEnds})
		r.must(err)
		shared, err := owner.Ensure(Spec{Kind: KindSubscription, Topic: "temp", Name: "shared", Lifetime: UntilLastConsumer})
		r.must(err)
		if _, err := r.client.Consume(shared, ConsumerOptions{}, &taker{}); CodeOf(err) != InUse {
			r.Errorf("another client's subscriber gave %v", err)
		}
		owner.Close()
		if _, err := offer(r.client, q, draft{}); CodeOf(err) != NotFound || r.Find(KindQueue, "temp") != nil {
			r.Errorf("a send after its end gave %v", err)
		}
		r.expectNothingHeld()
	})
}

func TestDeletingEndsConsumersAndFreesAColdBacklog(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		s := r.subscription("t", "s", Forever, "")
		r.send(r.topic("t"), draft{size: 500}.named(numbers(0, 500)...)...)
		k := r.consume(s, ConsumerOptions{}, 1)
		held := k.expect("0")
		if err := r.client.DeleteUnused(s); CodeOf(err) != InUse {
			r.Errorf("deleting a subscription in use gave %v", err)
		}
		r.client.Delete(r.topic("t"))
		if k.take(); CodeOf(k.ended) != Deleted {
			r.Errorf("the consumer ended with %v", k.ended)
		}
		k.close(Lost, held...)
		r.expectNothingHeld()
		if r.restart(); r.Find(KindSubscription, "s") != nil || r.Find(KindTopic, "t") != nil {
			r.Error("a deleted entity is back")
		}
	})
}

func TestRepliesThatRestOnADeletionWaitForIt(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		s := r.subscription("t", "s", Forever, "")
		r.send(r.topic("t"), draft{name: "a"})
		k := r.consume(s, ConsumerOptions{}, 1)
		held := k.expect("a")
		r.Connect("other", func() {}).Delete(s)
		sent, err := offer(r.client, r.topic("t"), draft{name: "b"})
		r.must(err)
		if settled := k.client.Settle(settlements(Complete, held), true); r.client.Committed(sent) || r.client.Committed(settled) {
			r.Error("confirmed while a crash could still bring the subscription back")
		}
	})
}

func TestEntitiesMadeOnUseGoWhenIdle(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		made := func(kind Kind, name string) *Entity {
			return r.ensure(Spec{Kind: kind, Name: name, Lifetime: UntilIdle})
		}
		made(KindQueue, "idle")
		made(KindQueue, "with a producer").Retain()
		r.consume(made(KindQueue, "with a consumer"), ConsumerOptions{}, 1)
		r.send(made(KindQueue, "with a message"), draft{})
		r.send(made(KindQueue, "in a transaction"), draft{tx: r.client.Begin()})
		made(KindTopic, "subscribed")
		r.subscription("subscribed", "s", Forever, "")
		r.must(r.Declare([]Definition{{Name: "declared"}}))
		r.send(made(KindQueue, "with a dead letter"), draft{})
		k := r.consume(r.Find(KindQueue, "with a dead letter"), ConsumerOptions{}, 1)
		k.settle(Reject, k.take()...)
		k.close(Orderly)

		all := len(r.entities.byName)
		if r.sleep(idleLifetime - time.Second); len(r.entities.byName) != all {
			r.Error("an entity went too early")
		}
		if r.sleep(time.Hour); len(r.entities.byName) != all-1 || r.Find(KindQueue, "idle") != nil {
			r.Errorf("%d of %d entities are left", len(r.entities.byName), all)
		}
	})
}

func TestNamesAreChecked(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		for _, name := range []string{"", "\xff", strings.Repeat("x", MaxNameLength+1)} {
			if _, err := r.client.Ensure(Spec{Kind: KindQueue, Name: name}); CodeOf(err) != Invalid {
				r.Errorf("the name %.10q gave %v", name, err)
			}
		}
		const odd = "../\"a\"\n\x00é"
		r.queue(odd)
		if r.restart(); r.Find(KindQueue, odd) == nil || r.Find(KindTopic, odd) != nil {
			r.Error("the name did not survive as a queue's alone")
		}
	})
}
