package core

import (
	"errors"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/wal"
)

// A round of moving is at most this much, and the next waits until it is stored.
const maxMoved, maxMovedBytes = 1024, 2 << 20

// mover routes a queue's stored messages on to other queues: scheduled ones that are due,
// dead letters that are forwarded, and what an entity held before it began to forward.
// Each leaves its queue in the batch that adds it to the others.
type mover struct {
	// finder is a consumer that is never assigned anything. It finds the next message, and has it read.
	finder *Consumer
	ticket Ticket
	// changes go on each message.
	changes message.Amendment
}

func newMover(q *queue) *mover {
	m := &mover{finder: &Consumer{client: q.broker.Connect("", func() {}), queue: q, mode: ReceiveAndDelete}}
	if q.part == DeadLetters {
		m.changes = m.changes.WithAnnotation(message.AnnotationDeadLetterSource, encoding.String(q.entity.Path()))
	}
	return m
}

// restartMover has the queue's mover look again at the messages that it passed over.
func (q *queue) restartMover() {
	if q.mover != nil {
		delete(q.picky, q.mover.finder)
		q.mover = nil
	}
	if q.moves && q.ready > 0 {
		q.markDirty()
	}
}

func (b *Broker) restartMovers() {
	for q := range b.stalled {
		q.restartMover()
	}
	clear(b.stalled)
}

// stall notes that the queue has messages that could not be moved, but may be later.
func (q *queue) stall() {
	if q.broker.stalled == nil {
		q.broker.stalled = map[*queue]struct{}{}
	}
	q.broker.stalled[q] = struct{}{}
}

func (q *queue) move() {
	b := q.broker
	if q.ready == 0 || b.stopping || b.err != nil {
		return
	}
	if q.mover == nil {
		q.mover = newMover(q)
	}
	m, scans, bytes := q.mover, maxScan, 0
	if !b.mayMove() || m.finder.closed { // the disk is full, or could not be read
		q.stall()
		return
	}
	if !b.isCommitted(m.ticket) {
		return
	}
	maxBytes := int(min(maxMovedBytes, b.space.stride))
	for moved := 0; moved < maxMoved && bytes < maxBytes; moved++ {
		at, result := m.finder.find(&scans)
		if result != found {
			break
		}
		bytes += int(at.ref().body.Size)
		ticket, how := b.moveOn(at, m.changes)
		if m.ticket = max(m.ticket, ticket); how == stayed {
			m.finder.cursor(at.page.lane).pass(at.ref().seq)
		} else if how == waits {
			break
		}
		if q.entity.ended != nil {
			return
		}
		if moved+1 == maxMoved || bytes >= maxBytes {
			q.markDirty()
		}
	}
	if !b.isCommitted(m.ticket) {
		b.commits.group.Await(uint64(m.ticket))
		b.commits.movers[m.ticket%2] = append(b.commits.movers[m.ticket%2], q)
	}
}

// move is what came of trying to move a message.
type move uint8

const (
	left move = iota
	stayed
	// waits holds up the messages behind it too, so that they keep their order.
	waits
)

// moveOn moves a message whose first chunk is in memory.
func (b *Broker) moveOn(at spot, changes message.Amendment) (Ticket, move) {
	q, r := at.queue(), at.ref()
	if r.flags&flagStuck != 0 {
		if at.isOrphan() {
			return b.discard(at), left
		}
		return 0, stayed
	}
	first, _ := b.chunk(&r.body, 0)
	ticket, err := b.transfer(at, b.inMemory(first), changes, func(t trip) error { return b.router.moveFrom(q, t) })
	switch _, noMemory := errors.AsType[*budget.Error](err); {
	case err == nil:
		return ticket, left
	case noMemory:
		q.stall()
		b.retryMoversSoon()
		return 0, waits
	case q.part == Main:
		return b.deadLetter(at, r.deliveries, Cause{reasonForwardFailed, err.Error()}.amendment()), left
	}
	q.stall()
	return 0, stayed
}

// transfer routes a stored message, of which head is the first chunk, and removes it in the same batch.
func (b *Broker) transfer(at spot, head []byte, changes message.Amendment, way func(trip) error) (Ticket, error) {
	q, l, r := at.queue(), at.page.lane, at.ref()
	p := publication{persistent: l.durable, priority: l.priority, enqueued: b.now, size: int64(r.body.Size), body: head}
	t := trip{message: &b.parsed, variant: variant{expires: r.expires, amendment: at.amendment().Then(changes)}}
	_ = b.parsed.ParseHead(b.amend(head, t.amendment)) // it was checked on the way in
	t.group = groupOf(&b.parsed)

	b.router.reset()
	b.router.origin, b.router.moving = "", true
	if err := b.router.route(&p, p.size, func() error { return way(t) }); err != nil {
		return 0, err
	}
	if err := b.admitIndexes(&p); err != nil {
		return 0, err
	}
	if q.part == DeadLetters {
		for i := range p.targets { // a dead letter that at once becomes another would go round for ever
			if p.targets[i].queue.part == DeadLetters {
				p.targets[i].flags |= flagStuck
			}
		}
	}
	if r.body.Segment.Kind() == wal.KindVirtual {
		p.body, p.parcel = nil, parcel{id: r.body.Segment}
		b.hold(p.parcel.blob().Location)
	}
	ticket := b.publish(&p, 0)
	if l.storage == logLater { // its removal may need no record, and its copies still do
		b.express.ticket = max(b.express.ticket, ticket)
	}
	if q.entity.ended != nil { // publishing can end a subscriber that is too far behind
		return ticket, nil
	}
	return max(ticket, b.discard(at)), nil
}

// moveFrom routes a message that leaves a queue by itself.
func (r *router) moveFrom(q *queue, t trip) error {
	e := q.entity
	switch q.part {
	case scheduled:
		if t.expires = expiryAfter(t.message.Header.TTL, r.available); t.message.AbsoluteExpiry() != 0 {
			t.amendment = t.amendment.Then(noExpiry) // its sender counted from the send
		}
		return r.spread(e, t)
	case DeadLetters:
		t.hops = 1
		return r.tryEnter(e.properties.ForwardDeadLettersTo, t)
	}
	r.forward(e, t)
	return nil
}
