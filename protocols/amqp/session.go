package amqp

import (
	"math"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

// incomingWindow is in frames. It is reopened when half is used: credit, not the window, slows producers.
const incomingWindow = 1 << 16

// session is one AMQP session. Our channel and handles mirror the peer's.
type session struct {
	conn    *conn
	channel uint16
	links   map[uint32]*link
	recent  *link // the last one looked up
	// handlesSeen is one more than the highest handle ever attached.
	handlesSeen uint64
	// ended is set once we have sent an end. Input is then discarded until the peer's.
	ended bool

	nextIncoming uint32
	windowUsed   uint32 // frames received since we last stated our window

	nextOutgoing uint32
	peerWindow   uint32
	nextDelivery int64 // the delivery ID, before it wraps
	unsettled    unsettled
	stalled      stalledPiece
	lastPruned   int  // how many were unsettled after the last pruneUnsettled
	requeued     bool // a link has closed with deliveries unsettled
}

func (c *conn) begin(f frame.Frame) error {
	var begin frame.Begin
	switch err := begin.Decode(f.Body); {
	case err != nil:
		return err
	case int(f.Channel) >= c.options.Limits.Sessions:
		return frame.Errorf(frame.CondFramingError, "channel %d is past the limit of %d sessions on a connection (limits.sessions)", f.Channel, c.options.Limits.Sessions)
	case c.sessions[f.Channel] != nil:
		return frame.Errorf(frame.CondIllegalState, "channel %d already has a session", f.Channel)
	case begin.RemoteChannel.Set:
		return frame.Errorf(frame.CondIllegalState, "the begin answers one that the broker never sent")
	}
	s := &session{conn: c, channel: f.Channel, links: map[uint32]*link{}, nextIncoming: begin.NextOutgoingID, peerWindow: begin.IncomingWindow}
	c.sessions[f.Channel] = s
	s.write((&frame.Begin{
		RemoteChannel: frame.Some(uint32(f.Channel)), IncomingWindow: incomingWindow,
		OutgoingWindow: math.MaxInt32, HandleMax: math.MaxInt32,
	}).Append)
	return nil
}

func (s *session) write(appendFrame func([]byte, uint16) []byte) {
	buf := s.conn.wire.Out.Buffer()
	*buf = appendFrame(*buf, s.channel)
}

func (s *session) handle(performative encoding.Descriptor, body []byte) error {
	switch {
	case performative == encoding.DescEnd:
		return s.peerEnded(body)
	case s.ended:
		return nil
	case performative == encoding.DescTransfer:
		return s.transfer(body)
	case performative == encoding.DescDisposition:
		return s.disposition(body)
	case performative == encoding.DescFlow:
		return s.flow(body)
	case performative == encoding.DescAttach:
		return s.attach(body)
	}
	return s.peerDetached(body)
}

// lookUp returns the link with that handle, or nil.
func (s *session) lookUp(handle uint32) *link {
	if s.recent == nil || s.recent.handle != handle {
		s.recent = s.links[handle]
	}
	return s.recent
}

// link is lookUp that ends the session if there is no such link.
func (s *session) link(handle uint32) *link {
	l := s.lookUp(handle)
	if l == nil {
		s.fail(frame.Errorf(frame.CondUnattachedHandle, "no link has the handle %d", handle))
	}
	return l
}

func (s *session) transfer(body []byte) error {
	var transfer frame.Transfer
	if err := transfer.Decode(body); err != nil {
		return err
	}
	s.nextIncoming++
	if s.windowUsed++; s.windowUsed >= incomingWindow/2 {
		s.writeFlow(frame.Flow{})
	}
	switch l := s.link(transfer.Handle); {
	case l == nil || l.detached:
	case l.incoming == nil:
		s.fail(frame.Errorf(frame.CondErrantLink, "a transfer came on link %.100q, where the broker is the sender", l.name.name))
	default:
		if l.incoming.transfer(&transfer); !l.detached {
			return nil
		}
	}
	s.conn.dropped(&transfer)
	return nil
}

func (s *session) flow(body []byte) error {
	var flow frame.Flow
	if err := flow.Decode(body); err != nil {
		return err
	}
	s.peerWindow = remaining(flow.NextIncomingID.Or(0), flow.IncomingWindow, s.nextOutgoing)
	s.resumeStalled()
	if !flow.Handle.Set {
		if flow.Echo {
			s.writeFlow(frame.Flow{})
		}
		return nil
	}
	// go-amqp can send a flow just after its own detach, which must not cost it the session.
	if handle := flow.Handle.Value; uint64(handle) < s.handlesSeen && s.lookUp(handle) == nil {
		return nil
	}
	switch l := s.link(flow.Handle.Value); {
	case l == nil || l.detached:
	case l.outgoing != nil:
		if l.outgoing.flow(&flow); l.outgoing.serviceBus {
			s.pruneUnsettled()
		}
	default:
		l.incoming.flow(&flow)
	}
	return nil
}

// writeFlow sends a flow with the session's fields filled in.
func (s *session) writeFlow(flow frame.Flow) {
	flow.NextIncomingID, flow.IncomingWindow = frame.Some(s.nextIncoming), incomingWindow
	flow.NextOutgoingID, flow.OutgoingWindow = s.nextOutgoing, math.MaxInt32
	s.windowUsed = 0
	buf := s.conn.wire.Out.Buffer()
	*buf = flow.Append(*buf, s.channel)
}

func (s *session) peerEnded(body []byte) error {
	var end frame.End
	if err := end.Decode(body); err != nil {
		return err
	}
	if !s.ended {
		s.rollBack()
		s.release(endingOf(end.Error))
		if err := s.conn.settleUp(); err != nil {
			return err
		}
		s.end(nil)
	}
	delete(s.conn.sessions, s.channel)
	s.conn.recent = nil
	return nil
}

// fail ends the session for a fault of the peer's.
func (s *session) fail(cause *frame.Error) {
	s.conn.log("ended a session", "error", cause)
	s.conn.handOver()
	s.rollBack()
	s.release(core.Lost)
	s.end(cause)
}

func (s *session) end(cause error) {
	s.write((&frame.End{Error: s.conn.fitting(cause)}).Append)
	s.ended = true
}

// rollBack ends the transactions that the session's coordinators began.
func (s *session) rollBack() {
	for _, t := range s.conn.transactions {
		if t.coordinator.session == s {
			t.rollBack()
		}
	}
}

// release lets go of all the session's links, which an end detaches without a frame.
func (s *session) release(how core.Ending) {
	held := s.unsettled.takeAll()
	s.chargeUnsettled()
	for _, l := range s.links {
		if l.outgoing != nil && !l.detached {
			l.outgoing.close(held[l.outgoing], how)
		}
		l.release(how)
		s.forget(l)
	}
}

func (s *session) forget(l *link) {
	delete(s.links, l.handle)
	s.recent = nil
	s.conn.links, s.conn.heldBytes = s.conn.links-1, s.conn.heldBytes-l.bytes
}
