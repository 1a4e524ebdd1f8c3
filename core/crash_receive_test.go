package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

// haul is a consumer, and what it has been delivered.
type haul struct {
	*taker
	path    string
	options ConsumerOptions
	waiting awaited // what it could be delivered next
}

func (w *workload) attach(e *Entity, options ConsumerOptions) *taker {
	k := &taker{rig: w.reader}
	var err error
	k.Consumer, err = w.client.Consume(e, options, k)
	w.check(err)
	return k
}

// choose finds somewhere to receive from, the likelier the more it holds.
func (w *workload) choose(mode Mode) *haul {
	w.catchUp()
	path, sample := w.pickCopy(func(_ *modelEntity, c modelCopy) bool { return w.expected.isReady(c) })
	if path == "" {
		path = "sink"
	}
	e := w.expected.at(path)
	h := &haul{path: path, options: ConsumerOptions{Mode: mode, Part: sample.part, Timed: w.oneIn(2)}}
	inSession := e.Properties.RequiresSession && sample.part == Main
	if inSession {
		h.options.Timed, h.options.Session = true, &SessionRequest{ID: sample.group}
	}
	h.waiting = e.those(func(c modelCopy) bool {
		return c.part == sample.part && w.expected.isReady(c) && (!inSession || c.group == sample.group)
	})
	h.taker = w.attach(w.entity(path), h.options)
	return h
}

// fetch takes some messages. Each must be one that is due next, and changes the model as it arrives.
func (w *workload) fetch(h *haul, arrived func(*model, taken)) {
	credit, checked := 1+w.random.IntN(16), len(h.got)
	want := checked + min(credit, len(h.waiting))
	h.Flow(uint32(credit), false)
	w.until("a delivery from "+h.path, func() bool {
		for w.check(h.ended); checked < len(h.got); checked++ {
			t := h.got[checked]
			if t.message == nil { // its last piece is still to come
				break
			}
			w.tell("receive", label(t.name), "from", h.path, "part", h.options.Part, "mode", h.options.Mode)
			c, err := h.waiting.take(t)
			if err == nil && slices.ContainsFunc(h.waiting, func(other modelCopy) bool { return other.rank > c.rank }) {
				err = fmt.Errorf("%v is ahead of a higher priority", c)
			}
			if err != nil {
				w.violation(fmt.Errorf("%s: %w", h.path, err))
			}
			w.know(func(m *model) { arrived(m, t) })
		}
		return checked >= want
	})
	h.Flow(0, false)
}

func (w *workload) hold() *haul {
	h := w.choose(PeekLock)
	w.fetch(h, h.markOut)
	if len(h.waiting) == 0 && h.options.Part == Main && slices.Contains([]string{"sink", "strict", "patient", "express"}, h.path) {
		w.feed(h)
	}
	return h
}

func (h *haul) markOut(m *model, t taken) {
	m.update(h.path, func(c modelCopy) bool { return c.is(t) }, func(c *modelCopy) { c.out = true })
}

// feed sends a message to a consumer that is waiting. Its delivery promises as much as a confirmation.
func (w *workload) feed(h *haul) {
	d := w.newDraft(300)
	d.delay, d.schedule = 0, 0
	w.asked(w.offer(h.path, d, nil))
	send := w.operations[len(w.operations)-1]
	h.waiting = w.expected.at(h.path).those(func(c modelCopy) bool { return c.draft == d })
	w.fetch(h, func(m *model, t taken) {
		send.confirmed = true
		h.markOut(m, t)
	})
}

// receiveAndDelete can lose what it was about to be delivered.
func (w *workload) receiveAndDelete() {
	h := w.choose(ReceiveAndDelete)
	exposed := slices.Clone(h.waiting)
	isExposed := func(c modelCopy) bool {
		return slices.ContainsFunc(exposed, func(other modelCopy) bool { return other.draft == c.draft })
	}
	w.risk(func(m *model) { m.update(h.path, isExposed, mayBeLost) }, func() {
		w.fetch(h, func(m *model, t taken) { m.settle(h.path, t, Complete, "") })
	})
	h.Close(nil, Orderly)
}

// settlement picks an outcome for a message, and returns also what that changes.
func (w *workload) settlement(path string, part Part, t taken) (Settlement, func(*model)) {
	outcome := pickOne(w.random, Release, Redeliver, Abandon, Abandon, Reject, Defer)
	if !w.oneIn(3) || part == DeadLetters && outcome >= Reject {
		outcome = Complete
	}
	w.serial++
	note := fmt.Sprint(w.serial)
	w.tell("settle", label(t.name), "with outcome", outcome, "and note", note)
	details := &Details{Changes: message.Amendment("").WithProperty("note", encoding.String(note))}
	return Settlement{Delivery: t.Delivery, Outcome: outcome, Details: details}, func(m *model) { m.settle(path, t, outcome, note) }
}

func (w *workload) settleEach(path string, part Part, got []taken) {
	for _, t := range got {
		s, change := w.settlement(path, part, t)
		all, tell := []Settlement{s}, w.oneIn(4)
		ticket := w.client.Settle(all, tell)
		if w.check(all[0].Err); tell || s.Outcome != Complete {
			w.asked(ticket, change)
		} else {
			w.askedLazily(ticket, change)
		}
	}
}

func (w *workload) receive() {
	h := w.hold()
	w.pause()
	w.setState(h, nil)
	settled := len(h.got)
	if w.oneIn(4) {
		settled = w.random.IntN(settled + 1)
	}
	w.settleEach(h.path, h.options.Part, h.got[:settled])
	w.leave(h, h.got[settled:])
}

// leave closes a consumer in one way or another, with some messages unsettled.
func (w *workload) leave(h *haul, unsettled []taken) {
	how, deliveries := pickOne(w.random, Orderly, Interrupted, Lost), []Delivery(nil)
	for _, t := range unsettled {
		deliveries = append(deliveries, t.Delivery)
	}
	if h.Close(deliveries, how); len(unsettled) == 0 {
		return
	}
	if !h.options.Timed || h.options.Session != nil {
		w.tell("close with", len(unsettled), "unsettled, ending", how)
		w.asked(w.client.Barrier(), func(m *model) {
			for i, t := range unsettled {
				m.settle(h.path, t, how.outcome(i), "")
			}
		})
		return
	}
	// Timed locks outlast their consumer. The last is left to run out.
	last := len(unsettled) - 1
	w.settleEach(h.path, h.options.Part, unsettled[:last])
	w.tell("let the lock of", label(unsettled[last].name), "run out")
	w.call(func(m *model) { m.settle(h.path, unsettled[last], Abandon, "") }, func() error {
		w.sleep(DefaultLockDuration + time.Second)
		return nil
	})
}

func (w *workload) setState(h *haul, t *simTx) {
	if h.options.Session == nil {
		return
	}
	w.serial++
	id, state := h.options.Session.ID, []byte(labelledBody(w.serial, pickOne(w.random, 1, 2000)))
	if w.oneIn(5) {
		state = nil
	}
	w.tell("set the state of session", id, "to", label(string(state)), "in a transaction:", t != nil)
	w.callIn(t, func(m *model) {
		if delete(m.at(h.path).states, id); state != nil {
			m.at(h.path).states[id] = string(state)
		}
	}, func(tx *Tx) error { return Session{Source{Entity: w.entity(h.path)}, w.client, id}.SetState(state, tx) })
}

func (w *workload) receiveDeferred() {
	w.catchUp()
	path, c := w.pickCopy(func(_ *modelEntity, c modelCopy) bool { return c.deferred && !w.expected.hasExpired(c) })
	if path == "" {
		return
	}
	w.tell("receive the deferred", c, "from", path)
	source := Source{Entity: w.entity(path)}
	var in *Session
	if w.expected.at(path).Properties.RequiresSession {
		in = &Session{source, w.client, c.group}
		defer w.attach(source.Entity, ConsumerOptions{Timed: true, Session: &SessionRequest{ID: c.group}}).Close(nil, Orderly)
	}
	retrieved, err := source.ReceiveDeferred(nil, []uint64{c.sequence}, PeekLock, in)
	w.check(err)
	got := w.reader.readAll(retrieved)
	if _, err := (&awaited{c}).take(got[0]); err != nil {
		w.violation(err)
	}
	w.settleEach(path, Main, got)
}

func (w *workload) transact() {
	h, t := w.hold(), &simTx{tx: w.client.Begin()}
	w.setState(h, t)
	if w.oneIn(4) {
		w.cancel(t)
	}
	if w.oneIn(4) {
		w.schedule(t)
	}
	if w.oneIn(4) && h.path != "second" { // so that a backlog moves while the transaction is open
		w.reconfigure("second", func(p *Properties) { p.ForwardTo = "sink" })
	}
	moving := w.moving
	for path := w.destination(); !w.oneIn(3); path = pickOne(w.random, path, w.destination()) {
		_, change := w.offer(path, w.newDraft(pickOne(w.random, 40, 3000)), t.tx)
		t.changes = append(t.changes, change)
		w.pause()
		w.moving = moving // what it has sent behind a backlog is one itself, however long the pause
	}
	if w.oneIn(3) {
		w.rollBack(h, t)
		return
	}
	var all []Settlement
	for _, got := range h.got {
		s, change := w.settlement(h.path, h.options.Part, got)
		all, t.changes = append(all, s), append(t.changes, change)
	}
	ticket, err := t.tx.Commit(all)
	w.tell("commit, ticket", ticket)
	w.check(err)
	w.asked(ticket, func(m *model) {
		for _, change := range t.changes {
			change(m)
		}
	})
	w.leave(h, nil)
}

// rollBack counts a failure for what was consumed, unless its lock is timed.
func (w *workload) rollBack(h *haul, t *simTx) {
	ticket := t.tx.Rollback(settlements(Complete, h.got))
	if w.tell("roll back, ticket", ticket); h.options.Timed {
		w.settleEach(h.path, h.options.Part, h.got)
	} else {
		w.asked(ticket, func(m *model) {
			for _, got := range h.got {
				m.settle(h.path, got, Abandon, "")
			}
		})
	}
	w.leave(h, nil)
}
