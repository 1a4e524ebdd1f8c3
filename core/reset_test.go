package core

import (
	"errors"
	"testing"
	"time"
)

func TestResetLeavesOnlyWhatWasDeclared(t *testing.T) {
	withRig(t, Options{Resettable: true}, func(r *rig) {
		declared := []Definition{
			{Name: "q", Properties: Properties{DetectDuplicates: true, DuplicateWindow: time.Hour}},
			{Name: "sessions", Properties: Properties{RequiresSession: true}},
			{Kind: KindTopic, Name: "t"}, {Kind: KindSubscription, Topic: "t", Name: "s"},
		}
		r.must(r.Declare(declared))
		q, made := r.at("q"), r.queue("made")
		temporary := r.ensure(Spec{Name: "temporary", Lifetime: UntilOwnerEnds})
		r.send(q, draft{name: "locked", id: "1"}, draft{name: "dead"}, draft{name: "scheduled", schedule: time.Hour})
		for range 200 { // more than stay in memory
			r.send(r.at("t"), draft{name: "backlog"})
		}
		r.send(made, draft{name: "held"})
		r.send(r.at("sessions"), draft{name: "in session", group: "a"})
		timed, holder := r.consume(q, ConsumerOptions{Timed: true}, 2), r.consume(made, ConsumerOptions{}, 1)
		got, held := timed.expect("locked", "dead"), holder.expect("held")
		timed.settle(Reject, got[1])
		session := r.consume(r.at("sessions"), ConsumerOptions{Timed: true, Session: &SessionRequest{ID: "a"}}, 1)
		session.expect("in session")
		r.must(Session{Source{Entity: r.at("sessions")}, session.client, "a"}.SetState([]byte("state"), nil))
		tx := r.client.Begin()
		r.send(q, draft{name: "uncommitted", tx: tx})
		r.advance(time.Second)

		why := errors.New("reset")
		r.must(r.Reset(why))
		for _, k := range []*taker{timed, holder, session} {
			if k.expect(); !errors.Is(k.ended, why) {
				t.Errorf("a consumer ended with %v", k.ended)
			}
		}
		// What clients still hold of the time before must do no harm.
		timed.settle(Abandon, got[0])
		holder.close(Lost, held...)
		_, err := tx.Commit(nil)
		r.must(err)
		if r.Clock().Ahead() != 0 || r.Status().In != 0 || !temporary.Deleted() {
			t.Errorf("the clock is %v ahead, with %+v", r.Clock().Ahead(), r.Status())
		}
		r.send(r.at("q"), draft{name: "no duplicate", id: "1"})
		for range 2 {
			r.holds("q", "no duplicate")
			r.holds("q/$DeadLetterQueue")
			r.holds("t/Subscriptions/s")
			sessions, err := Source{Entity: r.at("sessions")}.Sessions(0, 0, 10)
			if r.must(err); len(sessions) > 0 || r.Find(KindQueue, "made") != nil {
				t.Errorf("an entity or the sessions %q are left", sessions)
			}
			r.restart()
		}
	})
}
