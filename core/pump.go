package core

import (
	"math"
)

// Sink is an adapter's side of a consumer. Its methods are called only from
// Client.Pump, with the broker's lock held: they must not block or call the broker.
type Sink interface {
	// Room reports whether the sink can take another piece. Pump again once it can.
	Room() bool
	// Deliver copies out a piece.
	Deliver(*Piece)
	// Drained says that a drain is over, and the consumer's credit with it.
	Drained()
	// Ended says that the broker has ended the consumer. It must still be closed.
	Ended(error)
}

// Piece is a message, or one chunk of a large one.
type Piece struct {
	Data        []byte
	First, Last bool

	// The rest are set in the first piece, which has every section before the body.

	Facts
	// Size is the whole message's.
	Size int64
	// TTL is the time left in milliseconds, or 0 for no expiry or a very distant one.
	TTL uint32
}

// Facts are what the broker knows of a message that it hands out. Times are in epoch milliseconds.
type Facts struct {
	// Delivery is what a PeekLock consumer settles.
	Delivery Delivery
	// Count is the number of earlier deliveries.
	Count uint32
	State State
	// Queue and Sequence name the message among all that the broker has held.
	Queue, Sequence uint64
	Enqueued        int64
	// Expires is 0 for never, and LockedUntil unless the lock is timed.
	Expires, LockedUntil int64
}

// State says how a message can be received. The numbers are Service Bus's.
type State uint8

// The states.
const (
	Active State = iota
	Deferred
	Scheduled
)

// describe fills in facts that are still zero, but for the delivery and its lock.
func (s spot) describe(facts *Facts) {
	r, q := s.ref(), s.queue()
	facts.Count, facts.Queue, facts.Sequence = s.deliveryCount(), q.id(), r.seq
	facts.Enqueued, facts.Expires = r.enqueued, r.expires
	if r.flags&flagDeferred != 0 {
		facts.State = Deferred
	} else if q.part == scheduled {
		facts.State = Scheduled
	}
}

// list queues the consumer for its client's next Pump.
func (c *Consumer) list() {
	if !c.listed {
		c.listed = true
		c.client.ready = append(c.client.ready, c)
		c.client.hasReady.Store(true)
	}
}

// notify lists the consumer and wakes its client. One already listed is being pumped, or waits for room.
func (c *Consumer) notify() {
	if !c.listed || c.ended != nil {
		c.list()
		c.client.broker.wakeLater(c.client)
	}
}

// Pump passes the client's sinks what is waiting for them. Call it when woken,
// after Flow, and when a sink has room again.
func (c *Client) Pump() {
	if !c.hasReady.Load() {
		return
	}
	if sinkPanic := c.pumpReady(); sinkPanic != nil {
		panic(sinkPanic)
	}
}

func (c *Client) pumpReady() (sinkPanic error) {
	c.broker.lock()
	defer c.broker.mu.Unlock()
	c.broker.scheduleAudit()
	turn := c.ready
	c.ready = c.spare[:0]
	for _, consumer := range turn {
		if consumer.listed = !consumer.pump(); consumer.listed {
			c.ready = append(c.ready, consumer)
		}
	}
	if len(c.ready) > 1 { // the first to run out of room may have used it all, so it goes last
		first := c.ready[0]
		c.ready[copy(c.ready, c.ready[1:])] = first
	}
	clear(turn)
	c.spare = turn
	c.hasReady.Store(len(c.ready) > 0)
	return c.sinkPanic
}

// pump sends what it can. It reports false if it must be tried again without being notified.
func (c *Consumer) pump() bool {
	b, q := c.client.broker, c.queue
	for {
		if c.closed {
			if c.ended != nil {
				c.sink.Ended(c.ended)
				c.ended = nil
			}
			return true
		}
		if c.hold != nil && !c.announceSession() {
			return true
		}
		if c.next == len(c.outbox) {
			if c.next > 0 { // its sink has taken all that it was given
				c.client.account().NoteActivity()
			}
			clear(c.outbox)
			c.outbox, c.next = c.outbox[:0], 0
			if c.feed(); c.closed {
				continue
			}
			if len(c.outbox) == 0 {
				break
			}
		}
		head := c.outbox[c.next]
		if c.credit == 0 && c.chunk == 0 {
			break
		}
		if !b.isCommitted(head.after) || !c.sink.Room() {
			return false
		}
		if c.chunk == 0 && c.mode != ReceiveAndDelete && head.ref().expired(b.now) { // it waited here for room
			if c.mode == PeekLock {
				b.expire(head.spot)
			}
			c.advance()
		} else if !c.sendPiece(head.spot) {
			c.loadOutbox()
			return true
		}
	}
	if _, draining := q.draining[c]; draining && c.isDry() {
		delete(q.draining, c)
		c.credit = 0
		c.sink.Drained()
	}
	return true
}

// sendPiece sends the next piece of the outbox's first message, unless it is not in memory.
func (c *Consumer) sendPiece(at spot) bool {
	b, r := c.client.broker, at.ref()
	body, last := b.chunk(&r.body, c.chunk)
	data := b.inMemory(body)
	if data == nil {
		return false
	}
	piece := &b.piece
	*piece = Piece{}
	piece.Data, piece.First, piece.Last = data, c.chunk == 0, last
	if piece.First {
		c.credit, c.delivered = c.credit-1, c.delivered+1
		at.describe(&piece.Facts)
		piece.Data = b.amend(data, at.amendment())
		piece.Size = int64(r.body.Size) + int64(len(piece.Data)-len(data))
		if piece.Delivery = (Delivery{at, uint64(c.id)}); c.timed && c.mode == PeekLock {
			piece.Delivery, piece.LockedUntil = b.lockMessage(at, c.hold)
		}
		if left := r.expires - b.now; r.expires != 0 && left < math.MaxUint32 {
			piece.TTL = uint32(max(left, 1))
		}
	}
	c.sink.Deliver(piece)
	if c.chunk++; last {
		c.advance()
	}
	return true
}

// advance is done with the outbox's first message.
func (c *Consumer) advance() {
	at := c.outbox[c.next].spot
	c.next, c.chunk, c.outboxBytes = c.next+1, 0, c.outboxBytes-int(at.ref().body.Size)
	at.unpin()
}

// loadOutbox reads ahead the bodies that the consumer is about to be sent.
func (c *Consumer) loadOutbox() {
	load := bodyLoad{consumer: c}
	for i, assigned := range c.outbox[c.next:] {
		from := 0
		if i == 0 {
			from = c.chunk
		}
		for last := false; !last && !load.full(); from++ {
			last = load.add(assigned.spot, from)
		}
	}
	load.start()
}
