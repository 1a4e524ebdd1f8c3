package amqp

import (
	"slices"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/watch"
)

// link is what both directions share. Exactly one of incoming and outgoing is set.
type link struct {
	session *session
	handle  uint32
	name    linkName
	// detached is set once the link is released. Its handle is free when the peer has detached too.
	detached bool
	// temporary is a destination that this link made, and that ends with it.
	temporary *core.Entity
	claims    []claim
	bytes     int // that it adds to its connection's heldBytes
	// heldAnswer is our attach, while the link waits for a session.
	heldAnswer *frame.Attach
	watched    *watch.Link

	deliveryCount, credit uint32

	incoming *incoming
	outgoing *outgoing
}

type linkName struct {
	name     string
	peerRole frame.Role
}

var destinationTypes = map[string]jms.Type{
	"queue": jms.Queue, "topic": jms.Topic, "temporary-queue": jms.TemporaryQueue, "temporary-topic": jms.TemporaryTopic,
}

// addressOf returns the destination that a terminus names. Only its capabilities tell a queue from a topic.
func addressOf(name string, capabilities []string) jms.Address {
	for _, capability := range capabilities {
		if t, ok := destinationTypes[capability]; ok {
			return jms.Address{Name: name, Type: t}
		}
	}
	return jms.Address{Name: name}
}

func (s *session) attach(body []byte) error {
	var attach frame.Attach
	if err := attach.Decode(body); err != nil {
		return err
	}
	c := s.conn
	if s.links[attach.Handle] != nil {
		s.fail(frame.Errorf(frame.CondHandleInUse, "the handle %d is in use", attach.Handle))
		return nil
	}
	// A refused link keeps its handle until the peer detaches, so refusing cannot go on for ever.
	if c.links >= 2*c.options.Limits.Links {
		return c.tooManyLinks()
	}
	l := &link{session: s, handle: attach.Handle, name: linkName{attach.Name, attach.Role}}
	s.links[l.handle], s.handlesSeen = l, max(s.handlesSeen, uint64(l.handle)+1)
	l.bytes = linkBytes + attachFactor*len(body)
	c.links, c.heldBytes = c.links+1, c.heldBytes+l.bytes

	answer := frame.Attach{
		Name: attach.Name, Handle: l.handle, Role: !attach.Role,
		SenderSettleMode: attach.SenderSettleMode, ReceiverSettleMode: attach.ReceiverSettleMode,
		Source: attach.Source, Target: attach.Target, Coordinator: attach.Coordinator,
	}
	var refusal error
	switch c.attaching = l; {
	case c.links > c.options.Limits.Links:
		refusal = c.tooManyLinks()
	case attach.Role == frame.RoleSender:
		l.claimName()
		refusal = l.attachIncoming(&attach, &answer)
	default:
		refusal = l.attachOutgoing(&attach, &answer)
	}
	if refusal == nil && l.watched != nil {
		l.watchAttached(&answer)
	}
	if c.attaching = nil; l.heldAnswer != nil {
		return nil
	}
	if refusal == nil && l.outgoing != nil && l.outgoing.durable != nil {
		if err := c.settleUp(); err != nil {
			return err
		}
	}
	if err := l.answer(&answer, refusal); err != nil {
		return err
	}
	if refusal != nil {
		l.fail(refusal)
	} else if l.incoming != nil {
		l.incoming.grant()
	}
	return nil
}

func (c *conn) tooManyLinks() error {
	return frame.Errorf(frame.CondResourceLimitExceeded, "the connection has reached the limit of %d links (limits.links)", c.options.Limits.Links)
}

// answer sends our attach. A refusal has a null terminus on our side.
func (l *link) answer(answer *frame.Attach, refusal error) error {
	c := l.session.conn
	if answer.Role == frame.RoleSender {
		answer.InitialDeliveryCount = frame.Some(0)
	}
	if refusal != nil && answer.Role == frame.RoleSender {
		answer.Source = nil
	} else if refusal != nil {
		answer.Target, answer.Coordinator = nil, nil
	}
	buf := c.wire.Out.Buffer()
	start := len(*buf)
	if *buf = answer.Append(*buf, l.session.channel); len(*buf)-start > int(c.maxFrameSize) {
		*buf = (*buf)[:start]
		return frame.Errorf(frame.CondFrameSizeTooSmall, "the answer to an attach does not fit the max-frame-size of %d bytes", c.maxFrameSize)
	}
	return nil
}

// claimName steals the link's name from another link of the connection, as the standard asks.
func (l *link) claimName() {
	c := l.session.conn
	if old := c.named[l.name]; old != nil {
		old.fail(frame.Errorf(frame.CondLinkStolen, "another link with the same name has attached"))
	}
	c.named[l.name] = l
}

// makeTemporary makes the destination of a dynamic terminus, and returns its name.
func (l *link) makeTemporary(capabilities []string) (string, error) {
	temporary, err := l.session.conn.client.CreateTemporary(addressOf("", capabilities).Type)
	if err != nil {
		return "", err
	}
	l.temporary = temporary
	return temporary.Spec().Name, nil
}

func (s *session) peerDetached(body []byte) error {
	var detach frame.Detach
	if err := detach.Decode(body); err != nil {
		return err
	}
	l := s.link(detach.Handle)
	if l == nil {
		return nil
	}
	s.forget(l)
	if l.detached {
		return nil
	}
	if err := l.answerHeld(errClosed); err != nil {
		return err
	}
	l.release(endingOf(detach.Error))
	var refusal error
	if o := l.outgoing; o != nil && o.durable != nil && detach.Closed && detach.Error == nil {
		refusal = s.conn.client.Unsubscribe(*o.durable)
	}
	if err := s.conn.settleUp(); err != nil {
		return err
	}
	s.write((&frame.Detach{Handle: l.handle, Closed: detach.Closed, Error: s.conn.fitting(refusal)}).Append)
	return nil
}

// fail closes the link on our initiative.
func (l *link) fail(cause error) {
	if l.detached {
		return
	}
	c := l.session.conn
	c.handOver()
	if l.incoming != nil && slices.ContainsFunc(c.replies, func(r reply) bool { return r.link == l }) {
		_ = c.settleUp() // its earlier sends are owed their answers; failed storage ends the connection anyway
	}
	if !l.detached { // handing over may have failed it already
		l.closeWith(cause)
	}
}

func (l *link) closeWith(cause error) {
	c := l.session.conn
	if err := l.answerHeld(cause); err != nil {
		c.wire.Interrupt(wireError(err))
	}
	l.release(core.Interrupted)
	l.session.write((&frame.Detach{Handle: l.handle, Closed: true, Error: c.fitting(cause)}).Append)
}

// release lets go of what the link holds in the broker.
func (l *link) release(how core.Ending) {
	if l.detached {
		return
	}
	l.detached = true
	c := l.session.conn
	if c.named[l.name] == l {
		delete(c.named, l.name)
	}
	if l.incoming != nil {
		l.incoming.close()
	}
	if o := l.outgoing; o != nil {
		o.close(l.session.unsettled.take(o), how)
	}
	if l.watched != nil {
		c.watch.Detached(l.watched)
	}
	if l.temporary != nil {
		c.client.Delete(l.temporary)
	}
}

func (l *link) writeFlow(drain bool) {
	l.session.writeFlow(frame.Flow{
		Handle: frame.Some(l.handle), DeliveryCount: frame.Some(l.deliveryCount), LinkCredit: frame.Some(l.credit), Drain: drain,
	})
}
