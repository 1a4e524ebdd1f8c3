package core

import (
	"testing"
	"time"
)

func (r *rig) schedule(e *Entity, tx *Tx, drafts ...draft) []uint64 {
	r.Helper()
	var messages [][]byte
	for _, d := range drafts {
		messages = append(messages, d.encode())
	}
	numbers, err := e.Schedule(messages, tx)
	r.must(err)
	return numbers
}

func TestAScheduledMessageJoinsTheTailUnderANewNumber(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		numbers := r.schedule(r.queue("q"), nil, draft{schedule: time.Hour, ttl: time.Minute}.named("kept", "cancelled")...)
		r.send(r.queue("q"), draft{name: "now"}, draft{name: "large", schedule: time.Minute, size: ChunkSize + 1})
		r.restart()
		if got := r.holds("q", "kept", "cancelled", "now", "large"); got[0].State != Scheduled || got[0].Sequence != numbers[0] {
			r.Errorf("the first has the facts %+v", got[0].Facts)
		}
		q := r.at("q")
		r.expectCode(q.CancelScheduled([]uint64{numbers[0], 3}, nil), MessageNotFound)
		r.must(q.CancelScheduled(numbers[1:], nil))
		if info := q.Info(); info.Scheduled != 2 || info.Active != 1 {
			r.Errorf("the info is %+v", info)
		}
		k := r.consume(q, ConsumerOptions{}, 9)
		r.sleep(time.Hour - time.Second)
		k.expect("now", "large")
		r.sleep(time.Second)
		if got := k.expect("kept"); got[0].Sequence != 6 || got[0].Expires != time.Now().Add(time.Minute).UnixMilli() || got[0].message.AbsoluteExpiry() != 0 {
			r.Errorf("it arrived with the facts %+v", got[0].Facts)
		}
		r.expectCode(q.CancelScheduled(numbers[:1], nil), MessageNotFound)
	})
}

func TestAScheduledMessageIsRoutedWhenDue(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		names := numbers(0, 200)
		r.send(r.topic("t"), draft{schedule: time.Minute}.named(names...)...)
		r.restart()
		r.ruled("t", "made later", Properties{})
		r.holds("t/Subscriptions/made later")
		r.sleep(time.Minute + time.Second) // timers pause for some milliseconds while too many pages are in memory
		r.holds("t/Subscriptions/made later", names...)
		r.holds("t")
	})
}

func TestSchedulingInATransaction(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := r.queue("q")
		victim := r.schedule(q, nil, draft{name: "victim", schedule: time.Hour})
		undone, done, open := r.client.Begin(), r.client.Begin(), r.client.Begin()
		r.schedule(q, undone, draft{name: "undone", schedule: time.Hour})
		r.must(q.CancelScheduled(victim, undone))
		undone.Rollback(nil)
		r.schedule(q, open, draft{name: "never committed", schedule: time.Hour})
		numbers := r.schedule(q, done, draft{name: "due already"}, draft{name: "done", schedule: time.Hour})
		r.holds("q", "victim")
		r.must(q.CancelScheduled(victim, done))
		_, err := done.Commit(nil)
		r.must(err)
		if got := r.holds("q", "done", "due already"); got[0].Sequence != numbers[1] {
			r.Errorf("it has number %d, and was promised %d", got[0].Sequence, numbers[1])
		}
		r.restart()
		if r.sleep(time.Second); r.at("q").Info().Scheduled != 1 {
			r.Error("a message of a transaction that never committed is still there")
		}
		r.sleep(time.Hour)
		r.holds("q", "due already", "done")
	})
}

func TestOverdueMessagesKeepTheirOrder(t *testing.T) {
	var clock jumpingClock
	withRig(t, Options{Now: clock.now}, func(r *rig) {
		names := numbers(0, 99)
		r.send(r.queue("q"), draft{schedule: time.Hour}.named(names...)...)
		r.send(r.queue("q"), draft{name: "wakes the last page first", schedule: time.Minute})
		r.close()
		clock.jump(oneDay)
		r.open()
		r.sleep(time.Second)
		r.holds("q", append(names, "wakes the last page first")...)
	})
}
