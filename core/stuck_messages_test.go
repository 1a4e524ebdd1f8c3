package core

import (
	"math"
	"testing"
	"time"
)

func allowed(string) error { return nil }

func (r *rig) waiting(s Source) []uint64 {
	numbers, err := s.Waiting(0, math.MaxUint64, math.MaxInt)
	r.must(err)
	return numbers
}

func TestResubmitReachesOnlyTheSubscriptionWhereItDied(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.define(Definition{Kind: KindTopic, Name: "t", Properties: detecting})
		r.ruled("t", "s", Properties{DeadLetterExpired: true})
		r.ruled("t", "other", Properties{})
		names := numbers(0, 100)
		for _, name := range names {
			r.send(r.at("t"), draft{name: name, id: name, ttl: time.Minute, size: 30_000})
		}
		r.send(r.at("t"), draft{name: "large", ttl: time.Minute, size: ChunkSize + 1})
		r.sleep(time.Hour)
		r.restart()

		dead := Source{r.at("t/Subscriptions/s"), DeadLetters}
		r.expectCode(dead.Remove([]uint64{1, 999}), MessageNotFound)
		r.must(dead.Remove([]uint64{1}))
		if moved, err := dead.Resubmit(r.waiting(dead), setting("colour", "mended").Changes, allowed); moved != 100 || err != nil {
			r.Fatalf("moved %d (%v)", moved, err)
		}
		if totals := dead.Entity.Info().Totals; totals != (Totals{In: 100}) {
			r.Errorf("the totals are %+v", totals)
		}
		r.sleep(time.Hour)
		r.restart()
		for _, got := range r.holds("t/Subscriptions/s", append(names[1:], "large")...) {
			if got.Cause != (Cause{}) || got.Count != 0 || got.property("colour") != "mended" {
				r.Fatalf("%s has the count %d and the properties %s", got.name, got.Count, got.message.Properties().Describe())
			}
		}
		r.holds("t/Subscriptions/s/$DeadLetterQueue")
		r.holds("t/Subscriptions/other")
	})
}

func TestResubmitFindsWhereAForwardedDeadLetterCameFrom(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		shared := Source{Entity: r.queue("shared")}
		q := r.queueWith("q", Properties{ForwardDeadLettersTo: "shared"})
		r.send(q, draft{name: "a"})
		k := r.consume(q, ConsumerOptions{}, 1)
		k.settle(Reject, k.expect("a")...)
		r.send(shared.Entity, draft{name: "ordinary"})

		_, err := shared.Resubmit(r.waiting(shared), "", func(string) error { return Errorf(Unauthorized, "no") })
		r.expectCode(err, Unauthorized)
		moved, err := shared.Resubmit(r.waiting(shared), "", allowed)
		if r.expectCode(err, NotAllowed); moved != 1 {
			r.Errorf("moved %d", moved)
		}
		r.holds("q", "a")
		r.consume(shared.Entity, ConsumerOptions{}, 9).expect("ordinary")
	})
}
