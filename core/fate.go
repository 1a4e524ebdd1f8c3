package core

import "github.com/busbar-mq/busbar/core/message"

// A message leaves a consumer or its queue in one of three ways: for good, back
// to its place, or to the dead letters. Each is decided here, and then applied.

// discard decides a message's removal.
func (b *Broker) discard(at spot) Ticket {
	if !at.logged() {
		at.remove()
		return 0
	}
	at.setState(settling)
	return b.emitRemoval(at.page.lane, at.ref().seq)
}

// expire decides the fate of a message whose time has run out.
func (b *Broker) expire(at spot) Ticket {
	e := at.queue().entity
	e.totals.Expired++
	b.totals.Expired++
	if e.properties.DeadLetterExpired {
		return b.deadLetter(at, at.ref().deliveries, causeExpired)
	}
	return b.discard(at)
}

// comeback is what changes when a message returns to its place.
type comeback struct {
	deliveries, failures uint16
	due                  int64
	flags                refFlags
	amendment            message.Amendment // on top of any that it has
}

// giveBack decides a message's return.
func (b *Broker) giveBack(at spot, back comeback) Ticket {
	if !at.logged() {
		at.restWith(back)
		return 0
	}
	at.queue().returning++
	r := putUint(putUint(putUint(putLane(b.record[:0], at.page.lane), at.ref().seq), back.deliveries), back.failures)
	b.record = putBytes(putUint(putUint(r, back.due), back.flags&storedFlags), back.amendment)
	return b.emitMove(at, recordReturn)
}

// emitMove logs b.record, and flushes it at once: some consumer is waiting for the message.
func (b *Broker) emitMove(at spot, kind uint8) Ticket {
	at.setState(settling)
	ticket := b.emit(kind, b.record)
	b.commits.group.Await(uint64(ticket))
	return ticket
}

func (b *Broker) applyReturn(d *decoder) {
	l, seq := b.readLane(d), d.uint()
	back := comeback{
		deliveries: uint16(d.uint()), failures: uint16(d.uint()), due: int64(d.uint()),
		flags: d.flags(), amendment: message.Amendment(d.bytes()),
	}
	if at, ok := b.locate(d, l, seq); ok {
		if at.ref().state == settling {
			l.queue.returning--
		}
		at.restWith(back)
	}
}

func (s spot) restWith(back comeback) {
	const changing = flagDeferred | flagStuck
	r := s.ref()
	r.deliveries, r.failures, r.due, r.flags = back.deliveries, back.failures, back.due, r.flags&^changing|back.flags&changing
	s.amend(back.amendment)
	s.page.broker().changed(s.page)
	s.rest()
}

// noExpiry goes on a message whose sender's expiry no longer holds, or Qpid JMS would throw it away unseen.
var noExpiry = message.Amendment("").WithField(message.AbsoluteExpiryTime, nil)

// deadLetter decides a message's move to its entity's dead letters.
func (b *Broker) deadLetter(at spot, deliveries uint16, amendment message.Amendment) Ticket {
	l := at.page.lane
	seq := l.queue.entity.part(DeadLetters).nextSeq()
	if at.ref().expires != 0 {
		amendment = amendment.Then(noExpiry)
	}
	if !l.durable {
		at.deadLetter(deliveries, seq, amendment)
		return 0
	}
	for !at.logged() { // dead letters stay, so an express message is now worth logging
		b.logExpress(1)
	}
	b.record = putBytes(putUint(putUint(putUint(putLane(b.record[:0], l), at.ref().seq), deliveries), seq), amendment)
	return b.emitMove(at, recordDeadLetter)
}

func (b *Broker) applyDeadLetter(d *decoder) {
	l, seq := b.readLane(d), d.uint()
	deliveries, deadSeq, amendment := uint16(d.uint()), d.uint(), message.Amendment(d.bytes())
	at, ok := b.locate(d, l, seq)
	if ok && b.recovering && !l.canDeadLetter(deadSeq) {
		d.fail()
	} else if ok {
		at.deadLetter(deliveries, deadSeq, amendment)
	}
}

func (l *lane) canDeadLetter(seq uint64) bool {
	e := l.queue.entity
	return e.queue != nil && e.part(DeadLetters).lane(laneKind(l.priority, logAtOnce)).canAppend(seq)
}

// deadLetter moves the reference and leaves the body where it is. A dead letter never expires.
func (s spot) deadLetter(deliveries uint16, seq uint64, amendment message.Amendment) {
	l, r := s.page.lane, s.ref()
	moved := entry{
		ref:  ref{seq: seq, body: r.body, enqueued: r.enqueued, deliveries: deliveries},
		lane: l.kind(), amendment: s.amendment().Then(amendment),
	}
	if l.storage == logLater {
		moved.lane = laneKind(l.priority, logAtOnce)
	}
	l.queue.entity.part(DeadLetters).add(&moved)
	s.remove()
}
