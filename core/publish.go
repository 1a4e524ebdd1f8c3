package core

import (
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/wal"
)

// publication is a routed message.
type publication struct {
	persistent    bool
	express       bool // it is confirmed from memory
	priority      uint8
	enqueued, due int64
	size          int64
	targets       []target
	gates         []gate
	// The body is one of these.
	body   []byte
	parcel parcel

	// seq is the sequence number that publishing gave its last logged copy.
	seq uint64
}

func (p *publication) isLoggedFor(q *queue) bool {
	return p.persistent && !p.express && q.entity.spec.Durable()
}

// describe fills in a new entry for a target's copy, but for its body and sequence number.
func (p *publication) describe(e *entry, t *target, s storage) {
	e.enqueued, e.expires, e.due, e.group, e.flags = p.enqueued, t.expires, p.due, t.group, t.flags
	e.lane, e.session, e.amendment = laneKind(p.priority, s), t.session, t.amendment
	if t.session != "" { // priority would break a session's order
		e.lane = laneKind(message.DefaultPriority, s)
	}
	if t.queue.part == DeadLetters {
		e.due = 0
	}
}

// publish adds a message to its queues: by a record to those that keep it through
// a restart, and directly to the rest. None shows it before after is committed.
func (b *Broker) publish(p *publication, after Ticket) Ticket {
	var duplicateOf Ticket
	if len(p.gates) > 0 {
		duplicateOf = b.dropDuplicates(p)
	}
	ticket, unlogged := b.logEnqueue(p)
	ticket = max(ticket, after, p.parcel.ticket)
	if unlogged {
		ticket = b.publishUnlogged(p, ticket)
	}
	if p.parcel.id != 0 {
		b.closeParcel(&p.parcel, ticket)
	}
	if p.persistent { // a crash could bring back a subscription that routing took for deleted
		ticket = max(ticket, b.entities.lastDeletion)
	}
	return max(ticket, duplicateOf)
}

// logEnqueue makes one record for each run of targets whose copies are alike, and reports whether any were left out.
func (b *Broker) logEnqueue(p *publication) (ticket Ticket, unlogged bool) {
	var run *target
	for i := range p.targets {
		t := &p.targets[i]
		q := t.queue
		if q == nil || q.entity.ended != nil {
			continue
		}
		if !p.isLoggedFor(q) {
			unlogged = true
			continue
		}
		if run == nil || run.variant != t.variant || run.queue.part != q.part {
			if run != nil {
				b.emit(recordEnqueue, b.record)
			} else if ticket = b.fillingTicket(); p.parcel.id == 0 {
				b.emit(recordBody, p.body)
			}
			var added entry
			p.describe(&added, t, logAtOnce)
			run, b.record = t, putEntry(b.record[:0], &added, p.parcel.id)
		}
		p.seq, q.lastTicket = q.nextSeq(), ticket
		b.record = putUint(putUint(b.record, q.id()), p.seq)
		b.commits.copies[ticket%2]++
		if root := q.entity.root; root.properties.MaxSize > 0 {
			root.noteArriving(ticket, p.size)
		}
	}
	if run != nil {
		b.emit(recordEnqueue, b.record)
	}
	return ticket, unlogged
}

// putEntry starts a recordEnqueue. Most messages have none of its later fields.
func putEntry(buf []byte, e *entry, parcel wal.Segment) []byte {
	buf = putUint(putUint(putUint(buf, e.lane), e.enqueued), parcel)
	if e.expires|e.due == 0 && e.group == 0 && e.deliveries == 0 && e.flags&storedFlags == 0 && e.session == "" && e.amendment == "" {
		return append(buf, 0)
	}
	buf = putUint(putUint(putUint(append(buf, 1), e.expires), e.due), e.group)
	buf = putUint(putUint(putUint(buf, e.deliveries), e.failures), e.flags&storedFlags)
	return putBytes(putBytes(buf, e.session), e.amendment)
}

func (d *decoder) entry(e *entry) (parcel wal.Segment) {
	e.lane, e.enqueued, parcel = d.laneKind(), int64(d.uint()), wal.Segment(d.uint())
	if d.uint() != 0 {
		e.expires, e.due, e.group = int64(d.uint()), int64(d.uint()), uint32(d.uint())
		e.deliveries, e.failures, e.flags = uint16(d.uint()), uint16(d.uint()), d.flags()
		e.session, e.amendment = string(d.bytes()), message.Amendment(d.bytes())
	}
	return parcel
}

func (b *Broker) applyEnqueue(d *decoder) {
	var e entry
	c, parcel := &b.commits, d.entry(&e)
	if parcel == 0 && c.lastBody.Kind == recordBody {
		e.body = blob{c.lastBody.Location, c.lastCached}
	} else if s := b.bodies.segments[parcel]; s != nil && len(s.chunks) > 0 {
		e.body.Segment = parcel
	} else {
		d.fail()
	}
	for d.more() {
		q := b.readQueue(d)
		if e.seq = d.uint(); d.err != nil || b.recovering && !q.lane(e.lane).canAppend(e.seq) {
			d.fail()
			return
		}
		if parcel == 0 && e.body.cached == 0 && q.readsSoon(e.due) {
			c.lastCached = b.bodies.cache.put(c.lastBody.Data)
			e.body.cached = c.lastCached
		}
		if storage(e.lane/priorities) == logAtOnce || !q.applyExpress(&e) {
			q.add(&e)
		}
	}
}

func (b *Broker) publishUnlogged(p *publication, after Ticket) Ticket {
	body := p.parcel.blob()
	if p.parcel.id == 0 {
		body.Location = b.addScratch(p.body)
	}
	if p.persistent {
		after = max(after, b.lastEffectTicket()) // or it could overtake one that waits for a flush
	}
	b.hold(body.Location)
	for i := range p.targets {
		t := &p.targets[i]
		q := t.queue
		if q == nil || p.isLoggedFor(q) {
			continue
		}
		var e entry
		if p.express && q.entity.spec.Durable() {
			p.describe(&e, t, logLater)
			e.seq, e.flags, after, b.express.active = q.nextSeq(), e.flags|flagExpress, max(after, q.lastTicket), true
		} else {
			p.describe(&e, t, logNever)
		}
		if e.body = body; b.isCommitted(after) {
			q.addUnlogged(&e)
		} else {
			b.later(effect{after: after, queue: q, entry: e})
			b.commits.copies[after%2]++
		}
	}
	b.release(body.Location)
	return after
}
