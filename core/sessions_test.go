package core

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var sessionful = Properties{RequiresSession: true}

func (r *rig) accept(e *Entity, id string, credit uint32) *taker {
	r.Helper()
	return r.consume(e, ConsumerOptions{Timed: true, Session: &SessionRequest{ID: id, Wait: 10 * time.Second}}, credit)
}

func (k *taker) held() Session { return Session{Source{Entity: k.queue.entity}, k.client, k.session} }

func TestSessionsGoOutOldestFirstAndEachInOrder(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		const sessions, each = 40, 5
		q := r.queueWith("q", sessionful)
		for i := range sessions * each {
			r.send(q, draft{name: fmt.Sprint(i), group: fmt.Sprint("s", i%sessions), priority: uint8(i % 3)})
		}
		r.restart()
		for s := range sessions {
			var want []string
			for i := range each {
				want = append(want, fmt.Sprint(i*sessions+s))
			}
			k := r.accept(r.at("q"), "", 99)
			if k.settle(Complete, k.expect(want...)...); k.session != fmt.Sprint("s", s) {
				r.Fatalf("got session %q as number %d", k.session, s)
			}
			k.close(Orderly)
		}
		if left := len(r.at("q").queue.sessions.byName); left != 0 {
			r.Errorf("%d sessions are still remembered", left)
		}
	})
}

func TestASessionHasOneHolder(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := r.queueWith("q", sessionful)
		holder, waiter := r.accept(q, "s", 9), r.accept(q, "", 9)
		_, err := r.client.Consume(q, ConsumerOptions{Timed: true, Session: &SessionRequest{ID: "s"}}, holder)
		r.expectCode(err, SessionBusy)
		r.send(q, draft{group: "s"}.named("a", "b")...)
		got := holder.expect("a", "b")
		holder.settle(Abandon, got[0])
		holder.expect("a")
		waiter.expect()

		holder.close(Orderly)
		r.expectCounts(waiter.expect("a", "b"), 1, 0)
		r.expectCode(Session{Source{Entity: q}, holder.client, "s"}.Check(), SessionLockLost)

		late := r.accept(q, "", 9)
		r.sleep(10 * time.Second)
		late.expect()
		r.expectCode(late.ended, Timeout)
	})
}

func TestASessionsLockCoversItsMessages(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := r.queueWith("q", sessionful)
		r.send(q, draft{group: "s"}.named("a", "b", "c")...)
		k := r.accept(q, "s", 9)
		got := k.expect("a", "b", "c")
		for range 3 {
			r.sleep(50 * time.Second)
			_, err := k.held().Renew()
			r.must(err)
		}
		k.settle(Complete, got[0])
		r.sleep(time.Minute)
		k.expect()
		r.expectCode(k.ended, SessionLockLost)
		r.expectCounts(r.accept(q, "s", 9).expect("b", "c"), 1, 1)
	})
}

func TestWhatASessionEntityRefuses(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := r.queueWith("q", sessionful)
		_, err := offer(r.client, q, draft{name: "a"})
		r.expectCode(err, NotAllowed)
		_, err = r.client.Consume(q, timed, &taker{})
		r.expectCode(err, NotAllowed)
		_, err = r.client.Consume(r.queue("plain"), ConsumerOptions{Timed: true, Session: &SessionRequest{}}, &taker{})
		r.expectCode(err, NotAllowed)

		topic := r.topic("t")
		r.define(Definition{Kind: KindSubscription, Topic: "t", Name: "s", Properties: sessionful})
		r.send(topic, draft{name: "a"})
		if dead := r.holds("t/Subscriptions/s/$DeadLetterQueue", "a"); dead[0].Cause.Reason != "Session id is null." {
			r.Errorf("the cause is %+v", dead[0].Cause)
		}
	})
}

func TestAnOrdinaryConsumerTakesSessionsAsGroups(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := r.queueWith("q", sessionful)
		holder := r.accept(q, "x", 0)
		r.send(q, draft{name: "x1", group: "x"}, draft{name: "y1", group: "y"})
		plain := r.consume(q, ConsumerOptions{}, 9)
		got := plain.expect("y1")
		_, err := r.client.Consume(q, ConsumerOptions{Timed: true, Session: &SessionRequest{ID: "y"}}, holder)
		r.expectCode(err, SessionBusy)
		holder.close(Orderly)
		plain.expect("x1")
		plain.settle(Complete, got...)
		r.accept(q, "y", 1).expect()
	})
}

func TestSessionStateOutlivesMessagesAndTraffic(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		k := r.accept(r.queueWith("q", sessionful), "s", 0)
		r.must(k.held().SetState([]byte("old"), nil))
		r.must(k.held().SetState([]byte("kept"), nil))
		tx := r.client.Begin()
		r.must(k.held().SetState([]byte("rolled back"), tx))
		tx.Rollback(nil)
		r.expectCode(k.held().SetState(make([]byte, maxSessionState+1), nil), TooLarge)
		k.close(Orderly)

		r.send(r.queue("traffic"), draft{size: 4000}.named(numbers(0, 100)...)...)
		r.client.Delete(r.queue("traffic"))
		r.sleep(time.Minute) // the state's segment is squeezed
		r.restart()
		if ids, err := (Source{Entity: r.at("q")}).Sessions(0, 0, 9); !slices.Equal(ids, []string{"s"}) {
			r.Errorf("the sessions are %q (%v)", ids, err)
		}
		k = r.accept(r.at("q"), "s", 0)
		if state, err := k.held().State(); !bytes.Equal(state, []byte("kept")) {
			r.Errorf("the state is %q (%v)", state, err)
		}
		r.must(k.held().SetState(nil, nil))
		if state, err := k.held().State(); state != nil || err != nil {
			r.Errorf("the cleared state is %q (%v)", state, err)
		}
	})
}

func TestASessionSeesOnlyItsOwnDeferredMessages(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := Source{Entity: r.queueWith("q", sessionful)}
		r.send(q.Entity, draft{name: "x1", group: "x"}, draft{name: "y1", group: "y"}, draft{name: "x2", group: "x"})
		x, y := r.accept(q.Entity, "x", 1), r.accept(q.Entity, "y", 0)
		x.settle(Defer, x.expect("x1")...)
		seen, err := q.Peek(nil, 0, 9, "x")
		if names := namesOf(r.readAll(seen)); !slices.Equal(names, []string{"x1", "x2"}) {
			r.Errorf("peeked %v (%v)", names, err)
		}
		_, err = q.ReceiveDeferred(nil, []uint64{1}, PeekLock, new(y.held()))
		r.expectCode(err, MessageNotFound)
		_, err = q.ReceiveDeferred(nil, []uint64{1}, ReceiveAndDelete, new(x.held()))
		r.must(err)
		r.holds("q", "y1", "x2")
	})
}

func TestSeqListIsASortedSet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var list seqList
	var want []uint64
	for range 20_000 {
		seq := random.Uint64N(24)
		if at, has := slices.BinarySearch(want, seq); has {
			want = slices.Delete(want, at, at+1)
			list.remove(seq)
		} else {
			want = slices.Insert(want, at, seq)
			list.insert(seq)
		}
		if !slices.Equal(list.all(), want) {
			t.Fatalf("got %v, want %v", list.all(), want)
		}
	}
}

func TestASessionIDMeansNothingToReceiversOfAPlainQueue(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := r.queue("q")
		r.client.ServiceBus = true
		r.send(q, draft{group: "s"}.named("1", "2")...)
		first := r.consume(q, ConsumerOptions{Timed: true}, 1)
		first.expect("1")
		second := r.consume(q, ConsumerOptions{Timed: true}, 5)
		r.sleep(5 * time.Minute) // the first lock expires too
		second.expect("2", "1")
	})
}
