package core

import (
	"cmp"
	"slices"
)

// Mode is how a consumer takes messages.
type Mode uint8

// The modes.
const (
	// PeekLock holds each message until it is settled.
	PeekLock Mode = iota
	// ReceiveAndDelete stores a message's removal and then sends it: at most once.
	ReceiveAndDelete
	// Browse sends a copy of each waiting message and leaves it where it is.
	Browse
)

// ConsumerOptions describe a consumer.
type ConsumerOptions struct {
	Mode     Mode
	Selector string
	Part     Part
	// Timed gives each message a lock that expires, and that outlasts the consumer.
	// On an entity that requires sessions, such a consumer must ask for one.
	Timed bool
	// Session, with Timed, takes the messages of one session. The sink must be a SessionSink.
	Session *SessionRequest
	// Sole keeps the messages from all other consumers. Of several such, the oldest gets them.
	Sole bool
	// MaxSize, unless 0, ends the consumer when its next message is larger. The message stays.
	MaxSize uint64
}

// A consumer is assigned only so much ahead of what its connection has taken, so
// that a stuck socket with ample credit keeps little from other consumers.
const (
	maxOutbox      = 1024
	maxOutboxBytes = 2 << 20
)

// Consumer takes messages from one queue.
type Consumer struct {
	client    *Client
	queue     *queue
	sink      guardedSink
	id        uint32
	mode      Mode
	filter    *Filter
	maxSize   uint64
	timed     bool
	selector  string
	delivered uint64
	hold      *sessionHold // nil unless it asked for a session

	credit uint32 // includes what is in the outbox and not begun
	hungry bool   // is in its queue's list
	listed bool   // is in its client's list
	ended  error  // to tell the sink
	closed bool

	// outbox[next:] is assigned but not yet sent in full.
	outbox      []assignment
	next        int
	outboxBytes int
	chunk       int // of outbox[next], already sent
	loading     bool

	cursors    []cursor // by lane, once it has passed over a message
	ownsGroups bool
	bars       int // messages that it must not get again
}

type assignment struct {
	spot
	after Ticket
}

// Consume adds a consumer, with no credit, to a queue or subscription.
func (c *Client) Consume(e *Entity, options ConsumerOptions, sink Sink) (*Consumer, error) {
	b := c.broker
	options.Timed = options.Timed || c.imitatesServiceBus() && options.Mode != Browse
	filter, err := b.compileNew(options.Selector)
	if err != nil {
		return nil, err
	}
	b.lock()
	defer b.mu.Unlock()
	q, err := Source{e, options.Part}.forReceiving()
	switch err = cmp.Or(err, e.root.checkOwner(c)); {
	case err != nil:
		return nil, err
	case q.part == Main && e.spec.Exclusive && len(q.consumers) > 0:
		return nil, Errorf(InUse, "%s is not shared, and already has a consumer", e)
	case q.part == Main && q.moves:
		return nil, e.errForwards()
	case q.sessions != nil && options.Timed && options.Session == nil:
		return nil, e.errNeedsSession()
	}
	b.lastConsumer++
	consumer := &Consumer{
		client: c, queue: q, sink: guardedSink{sink, c}, id: b.lastConsumer,
		mode: options.Mode, filter: filter, selector: options.Selector, maxSize: options.MaxSize, timed: options.Timed,
	}
	if options.Session != nil {
		if err := consumer.askForSession(options.Session); err != nil {
			return nil, err
		}
	}
	include(&c.consumers, consumer)
	c.startConsuming()
	c.filters.Add(filterFactor * int64(len(options.Selector)))
	if include(&q.consumers, consumer); options.Sole && options.Mode != Browse {
		q.sole = append(q.sole, consumer)
	}
	return consumer, nil
}

// Entity returns the queue or subscription that the consumer takes from.
func (c *Consumer) Entity() *Entity { return c.queue.entity }

func include[T comparable](set *map[T]struct{}, member T) {
	if *set == nil {
		*set = map[T]struct{}{}
	}
	(*set)[member] = struct{}{}
}

// Flow sets how many more messages the consumer may be sent. With drain, the
// credit is used on what is available now and the sink is then told Drained.
func (c *Consumer) Flow(credit uint32, drain bool) {
	b, q := c.client.broker, c.queue
	b.lock()
	defer b.mu.Unlock()
	if c.closed {
		return
	}
	c.credit = credit
	for c.mode == PeekLock && c.waiting() > int64(credit) {
		c.unassignLast()
	}
	if delete(q.draining, c); drain {
		include(&q.draining, c)
	}
	c.list()
}

// waiting returns the number of messages in the outbox that still need credit.
func (c *Consumer) waiting() int64 { return int64(len(c.outbox) - c.next - min(c.chunk, 1)) }

func (c *Consumer) hasRoom() bool {
	return c.waiting() < int64(min(c.credit, maxOutbox)) && c.outboxBytes < maxOutboxBytes
}

// unassignLast takes back the last message in the outbox.
func (c *Consumer) unassignLast() {
	last := len(c.outbox) - 1
	at, begun := c.outbox[last].spot, last == c.next && c.chunk > 0
	c.outbox[last], c.outbox = assignment{}, c.outbox[:last]
	c.outboxBytes -= int(at.ref().body.Size)
	if c.mode == PeekLock && !begun { // one that is begun is the adapter's to settle
		at.rest()
	}
	at.unpin()
}

// Ending says how a consumer came to close.
type Ending uint8

// The endings.
const (
	// Orderly counts nothing: what is unsettled was only prefetched.
	Orderly Ending = iota
	// Interrupted marks what is unsettled as redelivered.
	Interrupted
	// Lost is Interrupted with a failure for the oldest message, which may have crashed the client.
	Lost
	// lapsed counts a failure for every message: a session's lock has run out.
	lapsed
)

// outcome returns what becomes of the nth oldest unsettled message.
func (how Ending) outcome(n int) Outcome {
	switch {
	case how == Orderly:
		return Release
	case how == lapsed || how == Lost && n == 0:
		return Abandon
	}
	return Redeliver
}

// Close ends the consumer and returns the given deliveries, oldest first, to its queue.
// Deliveries left out can still be settled, or passed to a later Close. Timed
// locks stay until they expire, but those of a session all end with it.
func (c *Consumer) Close(unsettled []Delivery, how Ending) {
	b, q := c.client.broker, c.queue
	b.lock()
	defer b.mu.Unlock()
	c.detach(how)
	c.ended = nil
	if e := q.entity; e.spec.Lifetime == UntilLastConsumer && len(e.queue.consumers) == 0 {
		b.delete(e, nil)
	}
	q.returning++ // or a group's next consumer would get later messages between the turns
	defer func() {
		q.returning--
		q.markDirty()
	}()
	for i, delivery := range unsettled {
		if (i+1)%maxScan == 0 { // others get a turn, and the records are stored as they pile up
			b.unlocked(func() { b.drive(flushElsewhere) })
		}
		if !c.timed || c.client.imitatesServiceBus() {
			c.client.note(b.settle(&Settlement{Delivery: delivery, Outcome: how.outcome(i)}))
		}
	}
}

// detach takes the consumer off its queue.
func (c *Consumer) detach(how Ending) {
	if c.closed {
		return
	}
	q := c.queue
	c.closed, c.credit = true, 0
	delete(q.consumers, c)
	delete(c.client.consumers, c)
	c.client.filters.Add(-filterFactor * int64(len(c.selector)))
	delete(q.picky, c)
	delete(q.draining, c)
	for len(c.outbox) > c.next {
		c.unassignLast()
	}
	if q.sole = without(q.sole, c); c.hold != nil {
		c.leaveSession(how)
	} else if c.hungry {
		q.hungry = without(q.hungry, c)
	}
	if c.ownsGroups {
		q.freeGroups(c)
	}
	q.liftBarsOf(c)
	c.chunk, c.cursors = 0, nil
	q.entity.touch()
	q.markDirty()
	q.broker.scheduleAudit()
}

func without(consumers []*Consumer, c *Consumer) []*Consumer {
	if at := slices.Index(consumers, c); at >= 0 {
		return slices.Delete(consumers, at, at+1)
	}
	return consumers
}

// end detaches the consumer on the broker's initiative.
func (c *Consumer) end(why error) {
	if !c.closed {
		how := Interrupted
		if CodeOf(why) == SessionLockLost {
			how = lapsed
		}
		c.detach(how)
		c.ended = why
		c.notify()
	}
}

func (q *queue) endConsumers(why error) {
	for c := range q.consumers {
		c.end(why)
	}
}
