package stomp

import (
	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
	"github.com/busbar-mq/busbar/protocols/watch"
)

type ackMode uint8

const (
	ackAuto ackMode = iota
	ackCumulative
	ackIndividual
)

// subscription is what a SUBSCRIBE starts. It is its consumer's core.Sink.
type subscription struct {
	conn            *conn
	id, destination string // as the client wrote them
	name            string // of the address
	named           jms.Subscription
	mode            ackMode
	prefetch        int
	implied         bool   // by a reply-to header
	heading         []byte // how each of its frames starts
	consumer        jms.Consumer
	watched         *watch.Link

	// startsAfter holds back the first message until the receipts up to that place are written.
	startsAfter int64
	credit      int
	unacked     unacked
	listed      bool // is in its connection's attention
	browsed     bool // has had every message, and is yet to say so
	closed      bool
	bytes       int // that it adds to its connection's heldBytes
	// blamed says that a transaction had consumed from it when the connection was lost.
	blamed bool
}

// awaitsAcks reports whether the client must acknowledge the subscription's messages.
func (s *subscription) awaitsAcks() bool {
	return s.mode != ackAuto && s.consumer.Mode != core.Browse
}

func (s *subscription) callAttention() {
	if !s.listed {
		s.listed = true
		s.conn.attention = append(s.conn.attention, s)
	}
}

// waiting reports whether the subscription must let other output go first.
func (s *subscription) waiting() bool {
	return !s.closed && (s.conn.receipts.start < s.startsAfter || s.browsed && s.conn.large != nil)
}

// attend tops up the credit of the subscriptions that need it, and ends the browsers that are done.
func (c *conn) attend() {
	waiting := c.attention[:0]
	for _, s := range c.attention {
		switch s.listed = s.waiting(); {
		case s.listed:
			waiting = append(waiting, s)
		case s.closed:
		case s.browsed:
			c.scratch = append(append(c.scratch[:0], s.heading...), "message-id:0\nbrowser:end\n"...)
			c.write(frame.AppendBody(c.scratch, ""))
			s.close(core.Orderly)
		default:
			s.credit = s.prefetch - s.unacked.len()
			if c.large != nil && c.large.subscription == s && s.awaitsAcks() {
				s.credit--
			}
			s.credit = max(s.credit, 0)
			s.consumer.Flow(uint32(s.credit), s.consumer.Mode == core.Browse)
		}
	}
	clear(c.attention[len(waiting):])
	c.attention = waiting
}

// needsAttention reports whether another pump would do something for a subscription.
func (c *conn) needsAttention() bool {
	for _, s := range c.attention {
		if !s.waiting() {
			return true
		}
	}
	return false
}

// close ends the consumer and returns what the client has not acknowledged.
func (s *subscription) close(how core.Ending) {
	if !s.closed {
		s.closed = true
		if s.consumer.Close(s.unacked.takeAll(), how); s.watched != nil {
			s.conn.watch.Detached(s.watched)
		}
	}
}

// Room implements core.Sink.
func (s *subscription) Room() bool {
	c := s.conn
	if d := c.large; d != nil {
		return d.subscription == s && !d.complete && c.hasRoom()
	}
	return c.quiet == nil && c.hasRoom()
}

// Drained implements core.Sink. A browser that has credit left has seen every message.
func (s *subscription) Drained() {
	s.browsed = s.credit > 0
	s.callAttention()
}

// Ended implements core.Sink.
func (s *subscription) Ended(why error) {
	s.conn.wire.Interrupt(errorf("the subscription %.300q has ended: %v", s.id, why))
}
