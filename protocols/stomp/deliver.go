package stomp

import (
	"strconv"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

// largeDelivery is a message that comes from the core in several pieces. Nothing else can be
// written while it lasts, since STOMP cannot interleave frames.
type largeDelivery struct {
	subscription *subscription
	facts        core.Facts
	held         held
	// gathered holds a message whose body must be converted whole. If it is nil, the pieces pass straight through.
	gathered []byte
	// complete says that the last piece has come.
	complete bool
}

// midFrame reports whether the output so far ends inside a frame.
func (c *conn) midFrame() bool { return c.large != nil && c.large.gathered == nil }

// Deliver implements core.Sink.
func (s *subscription) Deliver(piece *core.Piece) {
	c := s.conn
	if s.watched != nil {
		c.watch.Delivered(s.watched, piece)
	}
	if !piece.First {
		c.continueLarge(piece)
		return
	}
	// Where no acknowledgement will free credit, the socket's room is what holds the messages back.
	if s.credit--; s.credit == 0 && !s.awaitsAcks() {
		s.callAttention()
	}
	if s.implied {
		c.weighReply(piece.Size)
	}
	ready := c.renderer.Load(piece.Data, piece.Size)
	if piece.Last {
		s.endFrame(s.beginFrame(&piece.Facts))
		return
	}
	c.large = &largeDelivery{subscription: s, facts: piece.Facts, held: held{delivery: piece.Delivery}}
	if ready || !c.affordConverting(convertedFactor*piece.Size) {
		c.large.held = s.beginFrame(&piece.Facts)
	} else {
		c.large.gathered = append(make([]byte, 0, piece.Size), piece.Data...)
	}
}

// affordConverting takes memory for converting the loaded message, or else has it sent as it is stored.
// Being evicted for it instead would only pass the message to the next consumer, with the same end.
func (c *conn) affordConverting(bytes int64) bool {
	err := c.converting.Take(bytes, "converting the body")
	if err != nil {
		c.renderer.LeaveEncoded(err)
	}
	return err == nil
}

func (c *conn) continueLarge(piece *core.Piece) {
	d := c.large
	if d.complete = piece.Last; d.gathered != nil {
		d.gathered = append(d.gathered, piece.Data...)
		return
	}
	buf := c.wire.Out.Buffer()
	*buf = append(*buf, piece.Data...)
}

// advanceLarge ends a large message that is complete, and reports whether it did. That is left
// until the core's lock is free, and until receipts can have their turn before the next message.
func (c *conn) advanceLarge() bool {
	d := c.large
	if d == nil || !d.complete {
		return false
	}
	if c.large = nil; d.gathered != nil {
		size := int64(len(d.gathered))
		c.renderer.Load(d.gathered, size)
		if growth := c.renderer.BodySize() - size; growth > 0 {
			c.affordConverting(growthFactor * growth)
		}
		d.held = d.subscription.beginFrame(&d.facts)
		c.converting.Set(0) // the output is charged for in its turn
	}
	d.subscription.endFrame(d.held)
	return true
}

// beginFrame writes as much of the MESSAGE frame as the renderer has loaded.
func (s *subscription) beginFrame(facts *core.Facts) held {
	c, r := s.conn, &s.conn.renderer
	c.delivered++
	h := held{serial: c.delivered, delivery: facts.Delivery}

	id := r.ID()
	if len(id) == 0 { // make one that is the same at each delivery
		c.scratch = strconv.AppendInt(append(c.scratch[:0], "ID:busbar-"...), facts.Enqueued, 10)
		c.scratch = strconv.AppendUint(append(c.scratch, '-'), facts.Sequence, 10)
		id = c.scratch
	}
	buf := c.wire.Out.Buffer()
	out := frame.AppendHeader(append(*buf, s.heading...), c.version, "message-id", id)
	if s.awaitsAcks() {
		if h.id = c.hashID(id); c.version == frame.V12 {
			c.scratch = appendAckID(c.scratch[:0], h.serial, s.id)
			out = frame.AppendHeader(out, c.version, "ack", c.scratch)
		}
	}
	if facts.Count > 0 {
		out = frame.AppendNumber(append(out, "redelivered:true\n"...), "JMSXDeliveryCount", int64(facts.Count)+1)
	}
	*buf = r.AppendContent(r.AppendOriginalDestination(out, s.name), facts.Expires)
	return h
}

func (s *subscription) endFrame(h held) {
	c := s.conn
	c.write([]byte(frame.End))
	if s.awaitsAcks() || s.implied && !c.replies.over {
		grows := len(s.unacked.entries) == cap(s.unacked.entries)
		if s.unacked.add(h); grows {
			s.charge()
		}
	} else if s.consumer.Mode != core.Browse {
		c.unwritten = append(c.unwritten, core.Settlement{Delivery: h.delivery})
	}
}

// settleWritten removes the ack:auto messages that the socket has taken.
func (c *conn) settleWritten() {
	if len(c.unwritten) > 0 && c.wire.Written() {
		c.client.Settle(c.unwritten, false)
		clear(c.unwritten)
		c.unwritten = c.unwritten[:0]
	}
}
