package core

import (
	"fmt"
	"math"
	"slices"

	"github.com/busbar-mq/busbar/core/rule"
)

// simTopology is what the workload keeps in being, each entity after those that it names.
var simTopology = []Definition{
	{Name: "sink"},
	{Name: "second"},
	{Name: "first", Properties: Properties{DeadLetterExpired: true}},
	{Name: "strict", Properties: Properties{MaxDeliveryCount: 1, DeadLetterExpired: true}},
	{Name: "patient", Properties: Properties{RedeliveryDelay: byTomorrow}},
	{Name: "once", Properties: Properties{DetectDuplicates: true, DuplicateWindow: inTwoDays}},
	{Name: "express", Properties: Properties{Express: true, DeadLetterExpired: true}},
	{Name: "sessions", Properties: sessionful},
	{Kind: KindTopic, Name: "news"},
	{Kind: KindSubscription, Topic: "news", Name: "relay", Rules: []rule.Rule{ruleRed}},
	{Kind: KindSubscription, Topic: "news", Name: "painter", Rules: []rule.Rule{ruleRed, rulePaint}},
	{Kind: KindSubscription, Topic: "news", Name: "grouped", Rules: []rule.Rule{ruleAll}, Properties: sessionful},
	{Kind: KindSubscription, Topic: "news", Name: temporaryName, Rules: []rule.Rule{ruleAll}},
}

const temporaryName = "temporary"

var (
	// simChain is a run of entities that each forward to the next, when that is switched on.
	simChain    = []string{"news/Subscriptions/relay", "first", "second", "sink"}
	simSessions = []string{"a", "b"}
)

// act does one thing that a client or an operator might.
func (w *workload) act() {
	for _, d := range simTopology {
		if w.expected.at(pathOf(d)) == nil {
			w.create(d)
		}
	}
	pickOne(w.random,
		w.sendSome, w.sendSome, w.sendSome, w.sendSome, w.sendBatch, w.upload, func() { w.schedule(nil) }, func() { w.cancel(nil) },
		w.receive, w.receive, w.receive, w.receive, w.receive, w.receiveAndDelete, w.receiveDeferred, w.transact, w.transact, w.transact,
		w.switchForwarding, w.administer, w.nextDay,
	)()
	w.pause()
}

// pause lets what comes next share a batch with what came before, or follow it closely or after an idle time.
func (w *workload) pause() {
	switch w.random.IntN(24) {
	case 0:
		w.sleep(2*expressPeriod + tickPeriod)
		w.rest() // a cluster's flush can take longer
		w.know((*model).storeExpress)
	case 1, 2, 3:
		w.sleep(3 * lazyPeriod)
	case 4, 5, 6, 7, 8, 9:
		w.sleep(0)
	case 10, 11, 12, 13, 14, 15:
		w.await()
	}
}

func (w *workload) nextDay() {
	w.rest()
	w.tell("a day passes")
	w.clock.jump(oneDay)
	w.know(func(m *model) { m.day++ })
	w.sleep(maxSleep)
	w.rest()
}

func (w *workload) entity(path string) *Entity {
	if e := w.expected.at(path); e.temporary {
		return w.broker.Find(e.Kind, e.Name)
	}
	source, err := w.broker.ResolvePath(ParsePath(path))
	w.check(err)
	return source.Entity
}

func (w *workload) create(d Definition) {
	w.tell("create", d.Name)
	if d.Properties.MaxDeliveryCount == 0 { // the model counts no failures, as a client cannot see them
		d.Properties.MaxDeliveryCount = math.MaxUint16
	}
	if d.Name == temporaryName {
		e, err := w.client.Ensure(Spec{Kind: d.Kind, Topic: d.Topic, Name: d.Name, Lifetime: UntilOwnerEnds})
		w.check(err)
		w.check(e.Update(d.Properties))
		w.know(func(m *model) { m.create(d, true) })
		return
	}
	w.call(func(m *model) { m.create(d, false) }, func() error { _, err := w.broker.Create(d); return err })
}

func (w *workload) reconfigure(path string, change func(*Properties)) {
	p := w.expected.at(path).Properties
	change(&p)
	w.tell(path, "forwards to", p.ForwardTo, "and its dead letters to", p.ForwardDeadLettersTo)
	w.call(func(m *model) { m.at(path).Properties = p }, func() error { return w.entity(path).Update(p) })
}

// switchForwarding mostly switches several links on at once, so that their backlogs move together.
func (w *workload) switchForwarding() {
	w.catchUp()
	on := w.oneIn(2)
	for _, i := range w.random.Perm(len(simChain) - 1)[w.random.IntN(2):] {
		w.reconfigure(simChain[i], func(p *Properties) {
			if p.ForwardTo = ""; on {
				p.ForwardTo = simChain[i+1]
			}
		})
	}
}

func (w *workload) administer() {
	w.catchUp()
	switch w.random.IntN(5) {
	case 0:
		path := pickOne(w.random, "strict", "once", "express", "sessions", "news", "news/Subscriptions/painter", "news/Subscriptions/grouped")
		w.tell("delete", path)
		w.call(func(m *model) { m.delete(path) }, w.entity(path).Delete)
	case 1:
		w.reconfigure("strict", func(p *Properties) { p.ForwardDeadLettersTo = pickOne(w.random, "", "first", "sink") })
	case 2:
		w.purge()
	default:
		w.switchRule(pickOne(w.random, simChain[0], "news/Subscriptions/painter"), pickOne(w.random, ruleAll, ruleRed, rulePaint))
	}
}

func (w *workload) switchRule(path string, r rule.Rule) {
	w.tell("switch rule", r.Name, "of", path)
	e, before := w.entity(path), w.expected.at(path).Rules
	after := slices.DeleteFunc(slices.Clone(before), func(own rule.Rule) bool { return own.Name == r.Name })
	call := func() error { return e.RemoveRule(r.Name) }
	if len(after) == len(before) {
		after, call = append(after, r), func() error { _, err := e.AddRule(r); return err }
	}
	w.call(func(m *model) { m.at(path).Rules = after }, call)
}

// purge is not promised to be whole.
func (w *workload) purge() {
	path, part := pickOne(w.random, "sink", "first", "express", "sessions"), pickOne(w.random, Main, DeadLetters)
	w.tell("purge", path, part)
	waits := func(c modelCopy) bool { return c.part == part && !c.deferred }
	w.risk(func(m *model) { m.update(path, waits, mayBeLost) }, func() {
		_, err := Source{w.entity(path), part}.Purge(math.MaxInt, math.MaxInt64, "")
		w.check(err)
	})
	w.know(func(m *model) { m.remove(path, waits) })
}

func mayBeLost(c *modelCopy) { c.mayBeLost = true }

func (w *workload) destination() string {
	return pickOne(w.random, "news", "news", "first", "first", "second", "strict", "patient", "once", "express", "sessions")
}

func (w *workload) newDraft(size int) *draft {
	w.serial++
	d := &draft{
		name: labelledBody(w.serial, size), skew: w.clock.skew(), volatile: w.oneIn(8), priority: pickOne[uint8](w.random, 0, 0, 0, 3),
		colour: pickOne(w.random, "red", "blue"), group: pickOne(w.random, simSessions...), ttl: pickOne(w.random, 0, 0, 0, byTomorrow, inTwoDays),
	}
	if !d.volatile {
		d.id = fmt.Sprint(w.expected.day, w.random.IntN(8))
	}
	switch wait := pickOne(w.random, byTomorrow, inTwoDays); {
	case w.oneIn(10):
		d.schedule = wait
	case w.oneIn(10) && !w.moving: // else it might wait at either end of a forward
		d.delay = wait
	}
	return d
}

// offer sends a message, and returns what that changes.
func (w *workload) offer(path string, d *draft, tx *Tx) (Ticket, func(*model)) {
	d.tx = tx
	ticket, err := offer(w.client, w.entity(path), *d)
	w.tell("send", label(d.name), "to", path, "ticket", ticket, "in a transaction:", tx != nil)
	w.check(err)
	return ticket, func(m *model) { m.send(path, d, tx == nil && len(d.name) < ChunkSize, 0) }
}

func (w *workload) sendSome() {
	path := w.destination()
	for range 1 + w.random.IntN(6) {
		w.asked(w.offer(path, w.newDraft(pickOne(w.random, 1, 40, 40, 300, 300, 5000)), nil))
	}
	switch w.random.IntN(150) { // these cost as much as many crashes
	case 0:
		d := w.newDraft(ChunkSize)
		d.ttl = byTomorrow
		w.asked(w.offer(path, d, nil))
	case 1: // more unlogged bytes than memory may hold
		for range 3 {
			d := w.newDraft(ChunkSize - 1024)
			d.volatile, d.id = true, ""
			w.asked(w.offer(path, d, nil))
		}
	}
}

func (w *workload) sendBatch() {
	path, drafts, sends := w.destination(), make([]*draft, 3), make([]Send, 3)
	for i := range sends {
		drafts[i], sends[i].To = w.newDraft(pickOne(w.random, 40, 3000)), w.entity(path)
		w.check(sends[i].Message.Parse(drafts[i].encode()))
	}
	ticket, err := w.client.SendAll(sends)
	w.tell("send a batch from", label(drafts[0].name), "to", path, "ticket", ticket)
	w.check(err)
	w.asked(ticket, func(m *model) {
		for _, d := range drafts {
			m.send(path, d, true, 0)
		}
	})
}

// upload stores a message in chunks that are spread over batches, and may give up.
func (w *workload) upload() {
	const chunkSize = 2000
	path, d := w.destination(), w.newDraft(2*chunkSize)
	raw, sends := d.encode(), []Send{{To: w.entity(path)}}
	s := &sends[0]
	w.check(s.Message.ParseHead(raw[:chunkSize]))
	s.Upload = w.client.NewUpload(s.To, &s.Message)
	for chunk := range slices.Chunk(raw, chunkSize) {
		s.Upload.Write(chunk)
		w.check(w.broker.Status().Refusal) // Send would tell, when the reason may have passed
		w.pause()
	}
	if w.oneIn(4) {
		s.Upload.Abort()
		return
	}
	w.client.Send(sends)
	w.tell("upload", label(d.name), "to", path, "ticket", s.Ticket)
	w.check(s.Err)
	w.asked(s.Ticket, func(m *model) { m.send(path, d, false, 0) })
}

// simTx is a transaction, and what its commit will change. A nil one makes each change at once.
type simTx struct {
	tx      *Tx
	changes []func(*model)
}

func (w *workload) callIn(t *simTx, change func(*model), call func(*Tx) error) {
	if t == nil {
		w.call(change, func() error { return call(nil) })
		return
	}
	w.check(call(t.tx))
	t.changes = append(t.changes, change)
}

func (w *workload) schedule(t *simTx) {
	path, drafts := w.destination(), []*draft{w.newDraft(40), w.newDraft(300)}
	var messages [][]byte
	for _, d := range drafts {
		d.volatile, d.delay, d.schedule = false, 0, pickOne(w.random, byTomorrow, inTwoDays)
		messages = append(messages, d.encode())
		w.tell("schedule", label(d.name), "at", path, "in a transaction:", t != nil)
	}
	numbers := make([]uint64, len(drafts))
	w.callIn(t, func(m *model) {
		for i, d := range drafts {
			m.send(path, d, false, numbers[i])
		}
	}, func(tx *Tx) error {
		given, err := w.entity(path).Schedule(messages, tx)
		copy(numbers, given)
		return err
	})
}

// pickCopy returns one of all the copies that suit, and where it is. The path is empty if there is none.
func (w *workload) pickCopy(suits func(*modelEntity, modelCopy) bool) (path string, picked modelCopy) {
	count := 0
	for _, e := range w.expected.entities {
		for _, c := range e.copies {
			if !suits(e, c) {
				continue
			}
			if count++; w.oneIn(count) {
				path, picked = e.path, c
			}
		}
	}
	return path, picked
}

func (w *workload) cancel(t *simTx) {
	w.await() // the commit that scheduled it
	path, victim := w.pickCopy(func(_ *modelEntity, c modelCopy) bool { return c.part == scheduled && c.sequence != 0 })
	if path == "" {
		return
	}
	w.tell("cancel", victim, "in a transaction:", t != nil)
	w.callIn(t, func(m *model) { m.remove(path, func(c modelCopy) bool { return c.draft == victim.draft }) },
		func(tx *Tx) error { return w.entity(path).CancelScheduled([]uint64{victim.sequence}, tx) })
}
