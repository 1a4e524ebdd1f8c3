package amqp

import (
	"encoding/binary"
	"slices"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
)

// outgoing is a link on which the broker sends. It is its consumer's core.Sink.
type outgoing struct {
	*link
	consumer       jms.Consumer
	deferred       *jms.Request      // the consumer to start at the first credit
	durable        *jms.Subscription // deleted if the peer closes the link, not if it only detaches
	presettled     bool
	settleSecond   bool
	defaultOutcome frame.State
	replies        *replyLink // set if its source is a node, and it has no consumer
	serviceBus     bool
	sessionID      string

	deliveryID uint32 // of the message being sent
	tag        [16]byte
	unsettled  int
	drains     uint32 // how many the peer has asked for
	// rolledBack says that a transaction that had consumed from this link was cut off, and nothing was sent since.
	rolledBack bool
	// madeWay says that a namesake has taken over, and the link stays only to settle what it holds.
	madeWay bool
	endedBy error
}

func (o *outgoing) flow(flow *frame.Flow) {
	if flow.LinkCredit.Set {
		o.credit = remaining(flow.DeliveryCount.Or(0), flow.LinkCredit.Value, o.deliveryCount)
	}
	if flow.Drain {
		o.drains++
	}
	if flow.Drain || o.credit < ampleCredit {
		o.session.conn.gatherer.awaited = true
	}
	if request := o.deferred; request != nil && (o.credit > 0 || flow.Drain) {
		o.deferred = nil
		if err := o.consume(*request); err != nil {
			o.fail(err)
			return
		} else if o.watched != nil {
			o.watchAttached(nil)
		}
	}
	switch {
	case (o.madeWay || o.replies != nil) && flow.Drain:
		o.Drained()
	case o.consumer.Consumer != nil:
		o.consumer.Flow(o.credit, flow.Drain)
	}
	if flow.Echo && o.heldAnswer == nil {
		o.writeFlow(false)
	}
}

// close ends the consumer and returns what it holds. A second call does no harm.
func (o *outgoing) close(held []core.Delivery, how core.Ending) {
	if s := o.session; s.stalled.link == o {
		s.setStalled(stalledPiece{})
	}
	if o.replies != nil {
		o.session.conn.requests.closeReplyLink(o)
	}
	if o.consumer.Consumer == nil {
		return
	}
	if how == core.Lost && o.rolledBack { // the transaction's messages have taken the blame
		how = core.Interrupted
	}
	o.session.requeued = o.session.requeued || len(held) > 0
	o.consumer.Close(held, how)
}

// Room implements core.Sink.
func (o *outgoing) Room() bool { return o.session.peerWindow > 0 && o.session.conn.wire.Out.Room() }

// Deliver implements core.Sink.
func (o *outgoing) Deliver(piece *core.Piece) {
	c := o.session.conn
	if o.watched != nil {
		c.watch.Delivered(o.watched, piece)
	}
	if !piece.First {
		o.writePayload(nil, piece.Data, !piece.Last)
		return
	}
	o.beginDelivery(piece.Delivery)
	var rest []byte
	if o.serviceBus {
		c.head, rest = c.stamper.AppendHead(c.head[:0], piece.Data, &piece.Facts)
	} else {
		c.head, rest = message.AppendHead(c.head[:0], piece.Data, &message.Stamp{DeliveryCount: piece.Count, TTL: piece.TTL})
	}
	o.writePayload(c.head, rest, !piece.Last)
}

func (o *outgoing) beginDelivery(delivery core.Delivery) {
	s := o.session
	o.credit, o.deliveryCount, o.deliveryID = o.credit-1, o.deliveryCount+1, uint32(s.nextDelivery)
	if !o.presettled {
		s.unsettled.add(s.nextDelivery, o, delivery)
	}
	if o.serviceBus && !o.presettled {
		o.tag = servicebus.LockToken(delivery.Lock())
	} else {
		binary.BigEndian.PutUint32(o.tag[:], o.deliveryID)
	}
	s.nextDelivery++
	o.rolledBack = false
}

// writePayload sends what the session's window takes, and keeps the remainder for when it opens.
func (o *outgoing) writePayload(head, rest []byte, more bool) {
	if head, rest = o.writeFrames(head, rest, more); len(head)+len(rest) > 0 {
		o.session.setStalled(stalledPiece{link: o, data: slices.Concat(head, rest), more: more})
	}
}

// writeFrames sends a payload as far as the session's window goes, and returns the remainder.
func (o *outgoing) writeFrames(head, rest []byte, more bool) (headLeft, restLeft []byte) {
	s := o.session
	tag := o.tag[:4]
	if o.serviceBus { // SDKs read any tag as a GUID
		tag = o.tag[:]
	}
	var transfer frame.Transfer // a literal would be built aside and copied, which shows in a profile
	transfer.Handle, transfer.DeliveryID, transfer.DeliveryTag = o.handle, frame.Some(o.deliveryID), tag
	transfer.MessageFormat, transfer.Settled, transfer.More = frame.Some(0), o.presettled, more
	buf := s.conn.wire.Out.Buffer()
	for s.peerWindow > 0 && len(head)+len(rest) > 0 {
		*buf, head, rest = transfer.AppendPart(*buf, s.channel, s.conn.maxFrameSize, head, rest)
		s.peerWindow, s.nextOutgoing = s.peerWindow-1, s.nextOutgoing+1
	}
	return head, rest
}

// stalledPiece is the part of a piece that the peer's window had no room for.
// A session has at most one, since no link has room until it is gone.
type stalledPiece struct {
	link    *outgoing
	data    []byte
	bytes   int // that it took at first
	more    bool
	drained bool // the link's answer to a drain must follow it
}

func (s *session) resumeStalled() {
	p := &s.stalled
	if p.link == nil {
		return
	}
	if _, p.data = p.link.writeFrames(nil, p.data, p.more); len(p.data) == 0 {
		if p.drained {
			p.link.writeFlow(true)
		}
		s.setStalled(stalledPiece{})
	}
}

// Drained implements core.Sink.
func (o *outgoing) Drained() {
	o.deliveryCount, o.credit = o.deliveryCount+o.credit, 0
	if stalled := &o.session.stalled; stalled.link == o {
		stalled.drained = true
	} else {
		o.writeFlow(true)
	}
}

// Ended implements core.Sink.
func (o *outgoing) Ended(why error) {
	o.endedBy = why
	o.session.conn.ended = append(o.session.conn.ended, o)
}
