package core

import (
	"slices"

	"github.com/busbar-mq/busbar/core/message"
)

// maxScan bounds the messages that one dispatch passes over while holding the lock.
const maxScan = 4096

// verdict is the result of looking for a consumer's next message.
type verdict uint8

const (
	nothing verdict = iota
	found
	// blocked means that something is being read or logged, after which the queue is dispatched again.
	blocked
)

func (b *Broker) dispatchDirty() {
	count := len(b.dirty) // a queue that marks itself again waits for the next round
	for i := range count {
		q := b.dirty[i]
		if q.dirty = false; q.entity.ended != nil {
			continue
		}
		if len(q.consumers) == 0 {
			q.withdrawMarks()
		}
		if q.moves {
			q.move()
		}
		q.dispatch()
		for c := range q.draining {
			c.notify()
		}
	}
	b.dirty = slices.Delete(b.dirty, 0, count)
}

// feed gives a consumer that has room its turn among the others.
func (c *Consumer) feed() {
	if !c.hasRoom() {
		return
	}
	if c.hold != nil {
		c.feedFromSession()
		return
	}
	if !c.hungry {
		c.hungry = true
		c.queue.hungry = append(c.queue.hungry, c)
	}
	c.queue.dispatch()
}

// dispatch deals ready messages out, one at a time, to the consumers that have room.
func (q *queue) dispatch() {
	if q.returning > 0 {
		return
	}
	budget := maxScan
	q.pace.roll(q.broker.now)
	if q.sessions != nil {
		q.sessions.dispatch(&budget)
	}
	// The first passed consumers have found nothing, and keep their place at the front.
	for passed := 0; q.ready > 0 && passed < len(q.hungry); {
		c := q.hungry[passed]
		if c.hasRoom() && c.takeNext(&budget) != found {
			if !c.closed {
				passed++
			}
			continue
		}
		switch c.hungry = c.hasRoom(); {
		case !c.hungry:
			q.hungry = slices.Delete(q.hungry, passed, passed+1)
		case passed+1 < len(q.hungry):
			q.hungry[passed+copy(q.hungry[passed:], q.hungry[passed+1:])] = c
		}
	}
}

// takeNext assigns the consumer its next message. One that is too large ends the consumer.
func (c *Consumer) takeNext(budget *int) verdict {
	at, result := c.find(budget)
	if result != found {
		return result
	}
	if c.maxSize != 0 {
		if size := uint64(at.ref().body.Size) + uint64(len(at.amendment())); size > c.maxSize {
			if len(c.outbox) == c.next { // it first gets what it has been assigned
				c.end(Errorf(TooLarge, "the next message has %d bytes, and the receiver takes at most %d", size, c.maxSize))
			}
			return blocked
		}
	}
	if !c.assign(at) {
		return blocked
	}
	return found
}

// isDry reports whether a drain is over: the consumer has no credit, or nothing to use it on.
func (c *Consumer) isDry() bool {
	if c.credit == 0 {
		return true
	}
	budget := maxScan
	_, result := c.find(&budget)
	return result == nothing && c.queue.returning == 0
}

// assign puts a message in the consumer's outbox, unless the log must hear of it first.
func (c *Consumer) assign(at spot) bool {
	b, q, l, r := c.client.broker, c.queue, at.page.lane, at.ref()
	if c.mode == PeekLock && at.logged() && !l.permits(r.seq, c) {
		return false
	}
	assigned := assignment{spot: at}
	at.pin()
	b.used(at.page)
	c.outboxBytes += int(r.body.Size)
	if c.mode == Browse {
		c.cursor(l).from = r.seq + 1
	} else {
		q.pace.current++
		if c.heedsGroup(r) {
			q.claimGroup(r.group, c)
		}
		if c.mode == PeekLock {
			at.setState(held)
			at.setHolder(c.client.holder)
		} else {
			assigned.after = b.discard(at)
			c.client.await(assigned.after)
		}
	}
	if c.next > 0 && len(c.outbox) == cap(c.outbox) {
		c.outbox, c.next = slices.Delete(c.outbox, 0, c.next), 0
	}
	c.outbox = append(c.outbox, assigned)
	c.notify()
	return true
}

// find returns the message that the consumer should get next: the oldest of the highest priority that it accepts.
func (c *Consumer) find(budget *int) (spot, verdict) {
	if c.hold != nil {
		return c.findInSession(budget)
	}
	if sole := c.queue.sole; len(sole) > 0 && sole[0] != c && c.mode != Browse {
		return spot{}, nothing
	}
	var best spot
	result := nothing
	for _, l := range c.queue.lanes {
		if result == found && l.priority < best.page.lane.priority {
			break
		}
		if l.ready == 0 {
			continue
		}
		switch at, inLane := c.findIn(l, budget); {
		case inLane == blocked:
			return spot{}, blocked
		case inLane == found && (result == nothing || at.ref().seq < best.ref().seq):
			best, result = at, found
		}
	}
	return best, result
}

// findIn returns the lane's oldest message that the consumer accepts, and removes expired ones on the way.
func (c *Consumer) findIn(l *lane, budget *int) (spot, verdict) {
	b := c.client.broker
	for first := true; first || *budget > 0; first, *budget = false, *budget-1 { // another's long scan must not starve this one
		at, result := c.nextUnseen(l)
		if result != found {
			return spot{}, result
		}
		if at.ref().expired(b.now) {
			b.expire(at)
			continue
		}
		if result = c.accepts(at); result != nothing {
			return at, result
		}
		c.cursor(l).pass(at.ref().seq)
	}
	c.queue.markDirty()
	return spot{}, blocked
}

// firstReady returns the lane's first ready message at or after seq.
func (l *lane) firstReady(seq uint64) (spot, verdict) {
	fromStart := seq <= l.readyFrom
	seq = max(seq, l.readyFrom)
	for _, p := range l.pages[l.search(seq):] {
		if p.ready == 0 {
			continue
		}
		if !l.queue.broker.loadPage(p) {
			return spot{}, blocked
		}
		for i := p.search(seq); i < len(p.refs); i++ {
			if p.refs[i].state == ready {
				if fromStart {
					l.readyFrom = p.refs[i].seq
				}
				return spot{p, int32(i)}, found
			}
		}
	}
	return spot{}, nothing
}

func (c *Consumer) accepts(at spot) verdict {
	b, q, r := c.client.broker, c.queue, at.ref()
	if q.isBarred(r.seq, c) || c.heedsGroup(r) && !q.allowsGroup(r.group, c) {
		return nothing
	}
	// A removal cannot be undone, so it waits until the message has proved readable.
	if c.filter == nil && c.mode != ReceiveAndDelete {
		return found
	}
	head, _ := b.chunk(&r.body, 0)
	data := b.inMemory(head)
	if data == nil {
		c.loadHeads(at)
		return blocked
	}
	if c.filter == nil {
		return found
	}
	_ = b.parsed.ParseHead(b.amend(data, at.amendment())) // it was checked on the way in
	b.parsed.Header.DeliveryCount = at.deliveryCount()
	if c.filter.Matches(&b.parsed) {
		return found
	}
	return nothing
}

// loadHeads reads ahead the messages that the consumer is about to look at.
func (c *Consumer) loadHeads(from spot) {
	load := bodyLoad{consumer: c}
	for at := from; int(at.index) < len(at.page.refs) && !load.full(); at.index++ {
		if r := at.ref(); r.state == ready && (c.hold == nil || r.group == from.ref().group) {
			load.add(at, 0)
		}
	}
	load.start()
}

// amend returns a message's first chunk as receivers see it, valid until the next call.
func (b *Broker) amend(head []byte, amendment message.Amendment) []byte {
	if amendment == "" {
		return head
	}
	b.amended = amendment.Apply(b.amended[:0], head)
	return b.amended
}
