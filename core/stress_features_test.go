package core

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/simdisk"
)

var featureSeeds = flag.Uint64("feature-seeds", 2, "number of seeds for TestConcurrentServiceBusFeatures")

const mixRounds, mixClients, mixSteps = 3, 4, 150

const passingName = "passing"

// A seed fixes each client's dice. How the clients interleave is up to the scheduler.
func TestConcurrentServiceBusFeatures(t *testing.T) {
	for seed := range *featureSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withRig(t, Options{Disk: simdisk.New()}, func(r *rig) { runMix(r, seed) })
		})
	}
}

// mixEntities keep what expires, and actions tell a message's copies apart, so each can be followed wherever it goes.
func mixEntities() []Definition {
	all := []Definition{
		{Name: "plain"},
		{Name: "purged"},
		{Name: "relay"},
		{Name: "express", Properties: Properties{Express: true}},
		{Name: "sessions", Properties: Properties{RequiresSession: true}},
		{Name: "express sessions", Properties: Properties{RequiresSession: true, Express: true}},
		{Name: "once", Properties: Properties{DetectDuplicates: true, DuplicateWindow: 1000 * time.Hour}},
		{Kind: KindTopic, Name: "t", Properties: Properties{Express: true}},
		{Kind: KindSubscription, Topic: "t", Name: "all"},
		{Kind: KindSubscription, Topic: "t", Name: "red", Properties: Properties{RequiresSession: true},
			Rules: []rule.Rule{sqlRule("red", "colour = 'red'", "SET via = 'red'")}},
		{Kind: KindSubscription, Topic: "t", Name: "onward", Properties: Properties{ForwardTo: "express sessions"},
			Rules: []rule.Rule{sqlRule("onward", "1 = 1", "SET via = 'onward'")}},
	}
	for i := range all {
		p := &all[i].Properties
		p.LockDuration, p.MaxDeliveryCount, p.DeadLetterExpired = 500*time.Millisecond, 3, true
	}
	return all
}

func runMix(r *rig, seed uint64) {
	m := &mix{rig: r, copies: map[mixKey]*mixCopy{}, newest: map[mixStream]int{}, states: map[string]string{}}
	for round := range uint64(mixRounds) {
		r.must(r.Declare(mixEntities()))
		m.findEntities(r)
		var clients sync.WaitGroup
		for i := range uint64(mixClients) {
			clients.Go(m.connect(int(round*mixClients+i), seed).run)
		}
		clients.Wait()
		if e := m.passing.Swap(nil); e != nil {
			r.must(e.Delete())
		}
		for _, image := range m.images {
			m.checkImage(image)
		}
		m.images = nil
		r.sleep(3 * expressPeriod)
		afterKill := r.options.Disk.(*simdisk.Disk).AfterKill()
		if r.close(); (seed+round)%2 == 0 {
			r.options.Disk = afterKill
		}
		r.open()
	}
	m.findEntities(r)
	r.sleep(time.Minute)
	last := m.connect(mixRounds*mixClients, seed)
	for _, source := range m.sources {
		last.empty(source)
	}
	missing := 0
	for key, c := range m.copies {
		switch {
		case c.consumed || !c.lasts:
		case c.to == "purged":
			missing++
		default:
			r.Errorf("%v, sent to %s, is lost", key, c.to)
		}
	}
	if missing != m.purged {
		r.Errorf("%d messages were purged, and %d are missing", m.purged, missing)
	}
	for _, source := range m.sources {
		if info := source.Entity.Info(); info.Bytes != 0 {
			r.Errorf("%s is left with %+v", source, info)
		}
	}
}

// mix is the account of every message.
type mix struct {
	rig          *rig
	destinations []*Entity
	sources      []Source
	// passing is deleted from under those who use it, so its messages may come once or not at all.
	passing atomic.Pointer[Entity]

	mu     sync.Mutex
	copies map[mixKey]*mixCopy
	newest map[mixStream]int
	states map[string]string // by entity and session
	purged int
	images []mixImage
}

type mixKey struct{ name, via string }

type mixCopy struct {
	mixMessage
	confirmed, seen, consumed bool
}

type mixMessage struct {
	draft
	to             string
	sender, number int
	// lasts is false for one that a restart or a deletion may take.
	lasts bool
}

func (m mixMessage) keys() []mixKey {
	keys := []mixKey{{m.name, ""}}
	if m.to == "t" {
		if keys = append(keys, mixKey{m.name, "onward"}, mixKey{m.name, passingName}); m.colour == "red" {
			keys = append(keys, mixKey{m.name, "red"})
		}
	}
	return keys
}

// mixStream is the messages of a session that must keep their order.
type mixStream struct {
	to, via, session string
	sender           int
	volatile         bool
}

// mixImage is a data folder as a backup or a kill left it, and the copies that were safe by then.
type mixImage struct {
	disk wal.Disk
	safe []mixKey
}

func (m *mix) findEntities(r *rig) {
	m.destinations, m.sources = nil, nil
	for _, d := range mixEntities() {
		e := r.at((&Entity{spec: d.spec()}).Path())
		if d.Kind != KindSubscription {
			m.destinations = append(m.destinations, e)
		}
		if d.Kind != KindTopic {
			m.sources = append(m.sources, Source{e, Main}, Source{e, DeadLetters})
		}
	}
}

func (m *mix) locked(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// promise enters messages just before they can become visible, and returns what to call with the result.
func (m *mix) promise(messages ...mixMessage) (done func(confirmed bool)) {
	var keys []mixKey
	m.locked(func() {
		for _, sent := range messages {
			for _, key := range sent.keys() {
				keys, m.copies[key] = append(keys, key), &mixCopy{mixMessage: sent}
				m.copies[key].lasts = sent.lasts && key.via != passingName
			}
		}
	})
	return func(confirmed bool) {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, key := range keys {
			if m.copies[key].confirmed = confirmed; !confirmed {
				if m.copies[key].seen {
					m.rig.Errorf("%v was refused, and delivered", key)
				}
				delete(m.copies, key)
			}
		}
	}
}

func (m *mix) identify(data []byte) mixKey {
	var parsed message.Message
	if err := parsed.Parse(data); err != nil {
		m.rig.Errorf("a message is malformed: %v", err)
	}
	var got taken
	got.read(&parsed)
	return mixKey{got.name, got.property("via")}
}

// arrive checks a delivery against the account.
func (m *mix) arrive(key mixKey, inSession bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.copies[key]
	switch {
	case c == nil:
		m.rig.Errorf("%v was never committed", key)
		return
	case c.consumed:
		m.rig.Errorf("%v, sent to %s, came again", key, c.to)
	case inSession && !c.seen && c.to != "relay" && c.tx == nil && c.schedule == 0 && c.ttl == 0:
		stream := mixStream{c.to, key.via, c.group, c.sender, c.volatile}
		if c.number < m.newest[stream] {
			m.rig.Errorf("%v, sent to %s, came after number %d", key, c.to, m.newest[stream])
		}
		m.newest[stream] = c.number
	}
	c.seen = true
}

func (m *mix) consume(keys ...mixKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range keys {
		if c := m.copies[key]; c == nil || c.consumed {
			m.rig.Errorf("%v was consumed twice, or never committed", key)
		} else {
			c.consumed = true
		}
	}
}

// checkImage expects each safe copy that nobody has consumed since, and no copy twice.
func (m *mix) checkImage(image mixImage) {
	r := &rig{T: m.rig.T, options: m.rig.options}
	r.options.Disk = image.disk
	r.open()
	defer r.close()
	r.sleep(10 * time.Second) // past every schedule
	var restored mix
	restored.findEntities(r)
	found := map[mixKey]bool{}
	for _, source := range restored.sources {
		path := source.Entity.Path()
		if source.Part == DeadLetters {
			path += "/$DeadLetterQueue"
		}
		for _, got := range r.peek(path) {
			key := mixKey{got.name, got.property("via")}
			if found[key] || m.copies[key] == nil {
				r.Errorf("a restored %s has %v, which is doubled or was never committed", source, key)
			}
			found[key] = true
		}
	}
	for _, key := range image.safe {
		if c := m.copies[key]; !found[key] && !c.consumed && c.to != "purged" {
			r.Errorf("a restored broker lacks %v, sent to %s", key, c.to)
		}
	}
}

// mixClient is one connection, with an operator's powers.
type mixClient struct {
	*mix
	*adapter
	sinks     []*mixSink
	locks     []mixLock // which outlast their sinks
	deferred  []mixLock
	scheduled []mixScheduled
	repeats   []mixMessage
}

type mixLock struct {
	Facts
	key     mixKey
	source  Source
	session *Session
}

type mixScheduled struct {
	mixMessage
	at  *Entity
	seq uint64
}

func (m *mix) connect(id int, seed uint64) *mixClient {
	c := &mixClient{mix: m, adapter: m.rig.newAdapter(id, seed, "")}
	c.client.ServiceBus = id%2 == 0
	return c
}

// ok reports whether a call worked, and fails the test unless it was refused in one of the given ways.
func (c *mixClient) ok(err error, expected ...Code) bool {
	c.rig.Helper()
	deleted := (CodeOf(err) == NotFound || CodeOf(err) == Deleted) && strings.Contains(err.Error(), passingName)
	if err != nil && !deleted && !slices.Contains(expected, CodeOf(err)) {
		c.rig.Errorf("client %d: %v", c.id, err)
	}
	return err == nil
}

func (c *mixClient) run() {
	c.work(mixSteps,
		c.send, c.send, c.send, c.send, c.repeat, c.schedule, c.cancel, c.transact, c.transact, c.pause, c.attach, c.attach, c.attach,
		c.settle, c.settle, c.settle, c.renew, c.receiveDeferred, c.peek, c.purge, c.resubmit, c.update, c.churn, c.takeImage,
		c.onSink(c.flow), c.onSink(c.drain), c.onSink(c.useState), c.onSink(c.detach), c.onSink(c.detach),
	)
	for len(c.sinks) > 0 {
		c.detach(c.sinks[0])
	}
	c.client.Drive(true)
}

func (c *mixClient) pause() {
	time.Sleep(pickOne(c.random, time.Millisecond, 10*time.Millisecond, 200*time.Millisecond, expressPeriod))
}

func (c *mixClient) compose(to *Entity, tx *Tx) mixMessage {
	c.number++
	m := mixMessage{to: to.spec.Name, sender: c.id, number: c.number, draft: draft{
		name: fmt.Sprintf("%d.%d", c.id, c.number), tx: tx, size: pickOne(c.random, 0, 0, 300, 3000), volatile: c.oneIn(8),
		priority: pickOne[uint8](c.random, 0, 0, 0, 3), colour: pickOne(c.random, "red", "blue"), group: pickOne(c.random, "a", "b", "c"),
	}}
	m.id, m.lasts = m.name, slices.Contains(c.destinations, to) && !m.volatile
	if m.to == "purged" { // a count is all that a purge tells
		m.volatile, m.lasts = false, true
	}
	if c.oneIn(300) {
		m.size = ChunkSize + 1
	}
	if c.oneIn(8) {
		m.ttl = pickOne(c.random, time.Millisecond, 50*time.Millisecond, 2*time.Second)
	}
	if c.oneIn(8) {
		m.schedule = pickOne(c.random, time.Millisecond, 50*time.Millisecond, 2*time.Second)
	}
	return m
}

func (c *mixClient) destination() *Entity {
	if e := c.passing.Load(); e != nil && e.root == e && c.oneIn(4) {
		return e
	}
	return pickOne(c.random, c.destinations...)
}

func (c *mixClient) source() Source {
	source := pickOne(c.random, c.sources...)
	if e := c.passing.Load(); e != nil && c.oneIn(4) {
		source.Entity = e
	}
	return source
}

func (c *mixClient) send() {
	to := c.destination()
	var messages []mixMessage
	var sends []Send
	for range 1 + c.random.IntN(6) {
		m := c.compose(to, nil)
		messages, sends = append(messages, m), append(sends, c.rig.sendsOf(to, m.draft)...)
		if m.to == "once" && m.lasts {
			c.repeats = append(c.repeats, m)
		}
	}
	done := c.promise(messages...)
	ticket, err := c.client.SendAll(sends)
	c.await(ticket)
	done(c.ok(err))
}

// repeat sends a duplicate, which would show as a doubled message.
func (c *mixClient) repeat() {
	if len(c.repeats) > 0 {
		_, err := offer(c.client, c.rig.at("once"), pickOne(c.random, c.repeats...).draft)
		c.ok(err)
		c.client.Outrunning()
	}
}

func (c *mixClient) composeScheduled(tx *Tx) mixScheduled {
	to := c.destination()
	s := mixScheduled{mixMessage: c.compose(to, tx), at: to}
	s.schedule = pickOne(c.random, time.Millisecond, 300*time.Millisecond, 5*time.Second)
	return s
}

func (c *mixClient) store(s mixScheduled) bool {
	numbers, err := s.at.Schedule([][]byte{s.encode()}, s.tx)
	if err == nil {
		s.seq = numbers[0]
		c.scheduled = append(c.scheduled, s)
	}
	return c.ok(err)
}

func (c *mixClient) schedule() {
	s := c.composeScheduled(nil)
	done := c.promise(s.mixMessage)
	done(c.store(s))
}

func (c *mixClient) cancel() { c.consume(c.cancelIn(nil)...) }

// cancelIn returns the copies that will not be made.
func (c *mixClient) cancelIn(tx *Tx) []mixKey {
	if len(c.scheduled) == 0 {
		return nil
	}
	s := c.scheduled[len(c.scheduled)-1]
	c.scheduled = c.scheduled[:len(c.scheduled)-1]
	if !c.ok(s.at.CancelScheduled([]uint64{s.seq}, tx), MessageNotFound) {
		return nil
	}
	return s.keys()
}

func (c *mixClient) transact() {
	tx := c.client.Begin()
	consumed := c.cancelIn(tx)
	var staged []mixMessage
	for range c.random.IntN(4) {
		to := c.destination()
		m := c.compose(to, tx)
		_, err := offer(c.client, to, m.draft)
		c.ok(err)
		staged = append(staged, m)
	}
	if s := c.composeScheduled(tx); c.oneIn(2) && c.store(s) {
		staged = append(staged, s.mixMessage)
	}
	var settlements []Settlement
	for _, l := range c.someLocks(2) {
		if c.oneIn(2) {
			settlements = append(settlements, Settlement{Delivery: l.Delivery})
		} else if !c.ok(l.source.SettleLocks([]Lock{l.Delivery.Lock()}, Complete, nil, tx), LockLost) {
			continue
		}
		consumed = append(consumed, l.key)
	}
	stateStored := func() {}
	c.onSink(func(k *mixSink) { stateStored = c.setState(k, tx) })()
	pickOne(c.random, c.pause, c.churn, c.update, c.peek, c.takeImage, c.onSink(c.detach))()
	if c.oneIn(4) {
		c.await(tx.Rollback(settlements))
		return
	}
	done := c.promise(staged...)
	ticket, err := tx.Commit(settlements)
	if c.ok(err, LockLost, SessionLockLost) {
		stateStored()
		c.consume(consumed...)
	} else {
		ticket = tx.Rollback(settlements)
	}
	c.await(ticket)
	done(err == nil)
}

// someLocks takes the newest, as the older ones are mostly left to expire.
func (c *mixClient) someLocks(most int) []mixLock {
	keep := max(len(c.locks)-c.random.IntN(most+1), 0)
	some := slices.Clone(c.locks[keep:])
	c.locks = c.locks[:keep]
	return some
}

func (c *mixClient) settle() {
	for _, l := range c.someLocks(12) {
		s := []Settlement{{Delivery: l.Delivery, Outcome: pickOne(c.random, Complete, Complete, Release, Abandon, Abandon, Reject, Defer)}}
		if c.oneIn(2) {
			s[0].Details = &Details{Changes: message.Amendment("").WithProperty("by", encoding.String(fmt.Sprint(c.id)))}
		}
		if c.oneIn(3) {
			s[0].Err = l.source.SettleLocks([]Lock{l.Delivery.Lock()}, s[0].Outcome, s[0].Details, nil)
		} else {
			c.client.Settle(s, c.oneIn(2))
		}
		switch {
		case !c.ok(s[0].Err, LockLost, NotAllowed):
		case s[0].Outcome == Complete:
			c.consume(l.key)
		case s[0].Outcome == Defer:
			c.deferred = append(c.deferred, l)
		}
	}
	c.ok(c.client.Sync())
}

func (c *mixClient) renew() {
	if len(c.locks) > 0 {
		l := c.locks[len(c.locks)-1]
		_, err := l.source.RenewLocks([]Lock{l.Delivery.Lock()})
		if c.ok(err, LockLost) && l.session != nil {
			_, err = l.session.Renew()
			c.ok(err, SessionLockLost)
		}
	}
}

func (c *mixClient) receiveDeferred() {
	if len(c.deferred) == 0 {
		return
	}
	l, mode := pickOne(c.random, c.deferred...), pickOne(c.random, PeekLock, PeekLock, ReceiveAndDelete)
	got, err := l.source.ReceiveDeferred(nil, []uint64{l.Sequence}, mode, l.session)
	if !c.ok(err, MessageNotFound, SessionLockLost) {
		return
	}
	if key := c.identify(got[0].Data); key != l.key {
		c.rig.Errorf("the number of %v gave %v", l.key, key)
	}
	if l.Facts = got[0].Facts; mode == PeekLock {
		c.locks = append(c.locks, l)
	} else {
		c.consume(l.key)
	}
}

func (c *mixClient) peek() {
	source := c.source()
	got, err := source.Peek(nil, uint64(c.random.IntN(50)), 20, pickOne(c.random, "", "", "a"))
	c.ok(err)
	for i := range got {
		if c.identify(got[i].Data); i > 0 && got[i].Sequence <= got[i-1].Sequence {
			c.rig.Errorf("a peek at %s is out of order", source)
		}
	}
}

func (c *mixClient) purge() {
	removed, err := Source{c.rig.at("purged"), pickOne(c.random, Main, DeadLetters)}.Purge(3, math.MaxInt64, "")
	c.ok(err)
	c.locked(func() { c.purged += removed })
}

func (c *mixClient) resubmit() {
	source := Source{c.source().Entity, DeadLetters}
	numbers, err := source.Waiting(0, math.MaxUint64, 5)
	c.ok(err)
	_, err = source.Resubmit(numbers, "", nil)
	c.ok(err, MessageNotFound)
}

func (c *mixClient) update() {
	e := c.rig.at(pickOne(c.random, "relay", "relay", "t", "express", "sessions"))
	p := e.Properties()
	if e.spec.Name == "relay" {
		p.ForwardTo = pickOne(c.random, "", "", "plain", "express", "sessions")
	}
	p.Express = !c.oneIn(3)
	p.ForwardDeadLettersTo, p.RedeliveryDelay = pickOne(c.random, "", "", "plain"), pickOne(c.random, 0, 20*time.Millisecond)
	c.ok(e.Update(p))
}

// churn makes an entity, or deletes it with all that is under way there.
func (c *mixClient) churn() {
	if e := c.passing.Load(); e != nil {
		if c.oneIn(3) && c.ok(e.Delete()) {
			c.passing.CompareAndSwap(e, nil)
		}
		return
	}
	d := Definition{Name: passingName, Properties: Properties{
		RequiresSession: c.oneIn(2), Express: c.oneIn(2), DetectDuplicates: c.oneIn(3), DeadLetterExpired: true, LockDuration: time.Second,
	}}
	if c.oneIn(2) {
		d.Kind, d.Topic, d.Rules = KindSubscription, "t", []rule.Rule{sqlRule("all", "1 = 1", "SET via = 'passing'")}
	}
	if e, err := c.rig.Create(d); c.ok(err, Exists) && !c.passing.CompareAndSwap(nil, e) {
		c.ok(e.Delete())
	}
}

func (c *mixClient) takeImage() {
	if !c.oneIn(8) {
		return
	}
	var image mixImage
	backup := c.oneIn(2)
	c.locked(func() {
		for key, copied := range c.copies {
			mayBeExpress := copied.to != "plain" && copied.to != "once" && copied.tx == nil
			if copied.confirmed && copied.lasts && (backup || !mayBeExpress) {
				image.safe = append(image.safe, key)
			}
		}
	})
	if image.disk = c.rig.options.Disk.(*simdisk.Disk).AfterReboot(c.random.Uint64()); backup {
		var archive bytes.Buffer
		c.ok(c.rig.Backup(func(b *wal.Backup) error {
			c.pause()
			return b.Write(&archive, nil)
		}))
		image.disk = wal.NewMemoryDisk(1 << 40)
		c.ok(wal.Restore(image.disk, &archive))
	}
	c.locked(func() { c.images = append(c.images, image) })
}

func (c *mixClient) onSink(act func(*mixSink)) func() {
	return func() {
		if len(c.sinks) > 0 {
			act(pickOne(c.random, c.sinks...))
		}
	}
}

func (c *mixClient) attach() {
	source := c.source()
	if c.oneIn(2) {
		source.Part = Main
	}
	options := ConsumerOptions{Timed: true}
	switch {
	case source.Part == Main && source.Entity.Properties().RequiresSession:
		options.Session = &SessionRequest{ID: pickOne(c.random, "", "", "a", "b"), Wait: time.Second}
	case c.oneIn(4) && source.Entity.spec.Name != "relay": // an update would end it, and lose what is on its way
		options.Mode = ReceiveAndDelete
	}
	if k := c.receive(source, options); k != nil {
		c.flow(k)
	}
}

func (c *mixClient) receive(source Source, options ConsumerOptions) *mixSink {
	options.Part = source.Part
	k := &mixSink{link: link{adapter: c.adapter}, owner: c, source: source}
	var err error
	if k.Consumer, err = c.client.Consume(source.Entity, options, k); !c.ok(err, SessionBusy, NotAllowed) {
		return nil
	}
	c.sinks = append(c.sinks, k)
	return k
}

func (c *mixClient) flow(k *mixSink) { k.flow(pickOne[uint32](c.random, 1, 5, 10), false) }

// drain covers all that flow can have put in the outbox.
func (c *mixClient) drain(k *mixSink) { k.flow(10, true) }

func (c *mixClient) detach(k *mixSink) {
	if k.mode == ReceiveAndDelete { // or it would lose what is on its way
		c.drain(k)
	}
	k.Close(nil, pickOne(c.random, Orderly, Interrupted, Lost))
	c.sinks = slices.DeleteFunc(c.sinks, func(other *mixSink) bool { return other == k })
}

func (k *mixSink) stateKey() string { return fmt.Sprint(k.source.Entity.id, k.session.ID) }

// setState returns what to call once the change holds.
func (c *mixClient) setState(k *mixSink, tx *Tx) (stored func()) {
	var state []byte
	if c.number++; !c.oneIn(4) {
		state = fmt.Append(nil, c.id, c.number)
	}
	if k.session == nil || !c.ok(k.session.SetState(state, tx), SessionLockLost) {
		return func() {}
	}
	return func() { c.locked(func() { c.states[k.stateKey()] = string(state) }) }
}

func (c *mixClient) useState(k *mixSink) {
	if k.session == nil {
		return
	}
	if state, err := k.session.State(); c.ok(err, SessionLockLost) {
		c.locked(func() {
			if want := c.states[k.stateKey()]; string(state) != want {
				c.rig.Errorf("session %s of %s has the state %q, want %q", k.session.ID, k.source, state, want)
			}
		})
	}
	c.setState(k, nil)()
}

// empty receives all that a source has. Only deferred messages may need an operator.
func (c *mixClient) empty(source Source) {
	options := ConsumerOptions{Mode: ReceiveAndDelete}
	if k := c.receive(source, options); k != nil {
		for before := -1; before != k.count; c.drain(k) {
			before = k.count
		}
		c.detach(k)
	}
	for {
		c.rig.rest()
		got, err := source.Peek(nil, 0, 1, "")
		if c.rig.must(err); len(got) == 0 {
			return
		}
		key := c.identify(got[0].Data)
		if got[0].State != Deferred {
			c.rig.Errorf("%v is stuck in %s", key, source)
		}
		c.rig.must(source.Remove([]uint64{got[0].Sequence}))
		c.consume(key)
	}
}

type mixSink struct {
	link
	owner   *mixClient
	source  Source
	session *Session
	facts   Facts
	partial []byte
	count   int
}

func (k *mixSink) Ended(why error) {
	k.over = true
	k.owner.ok(why, SessionLockLost, Timeout, NotAllowed)
}

func (k *mixSink) SessionLocked(id string, _ int64) {
	k.session = &Session{k.source, k.owner.client, id}
}

func (k *mixSink) Deliver(piece *Piece) {
	c := k.owner
	if c.room--; piece.First {
		k.facts, k.partial = piece.Facts, k.partial[:0]
	}
	if k.partial = append(k.partial, piece.Data...); !piece.Last {
		return
	}
	key := c.identify(k.partial)
	c.arrive(key, k.session != nil)
	if k.count++; k.mode == ReceiveAndDelete {
		c.consume(key)
	} else {
		c.locks = append(c.locks, mixLock{k.facts, key, k.source, k.session})
	}
}
