package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

// sessionWindow is wide open, because link credit is what bounds the traffic.
const sessionWindow = 1 << 30

// manyLinks is how many make it worth a wait for the output of the others.
const manyLinks = 8

// Destination is a queue or a topic.
type Destination struct {
	Address string
	Topic   bool
	// Untyped leaves it to the broker what the address is, as clients other than JMS do.
	Untyped bool
}

// capabilities tells a JMS broker which kind of destination is meant.
func (d Destination) capabilities() []string {
	if d.Untyped {
		return nil
	}
	return []string{d.kind()}
}

func (d Destination) kind() string {
	if d.Topic {
		return "topic"
	}
	return "queue"
}

// address returns a destination's address with the prefix, if any, that the broker
// announced for its kind. ActiveMQ Classic goes by that alone.
func (c *Conn) address(d Destination) string {
	if d.Untyped || strings.Contains(d.Address, "://") {
		return d.Address
	}
	return c.peer.Properties.Text(d.kind()+"-prefix") + d.Address
}

// link is what senders and receivers share. Each has a session to itself, so
// its handle is always 0 and its delivery IDs run without gaps.
type link struct {
	conn     *Conn
	channel  uint16
	wake     chan struct{}
	stirred  bool    // it is in conn.stirred
	sender   *Sender // one of these two is set
	receiver *Receiver

	nextIncomingID, nextOutgoingID uint32
	window                         uint32 // frames that the broker has room for
	deliveryCount, credit          uint32
	maxMessageSize                 uint64

	attached             bool
	detachSent, detached bool
	endSent, ended       bool
	err                  error
}

// attach begins the session, attaches the link and waits for the answer.
func (l *link) attach(ctx context.Context, c *Conn, attach *frame.Attach) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.links) > int(c.peer.ChannelMax) {
		return fmt.Errorf("the broker allows only %d sessions on a connection", len(c.links))
	}
	for c.links[l.channel] != nil {
		l.channel++
	}
	l.conn, l.wake = c, make(chan struct{}, 1)
	c.links[l.channel] = l
	c.readsAhead = c.readsAhead || l.receiver != nil && l.receiver.readAhead > 0
	attach.Name = cmp.Or(attach.Name, "busbar-"+rand.Text())
	c.out = (&frame.Begin{IncomingWindow: sessionWindow, OutgoingWindow: sessionWindow}).Append(c.out, l.channel)
	c.out = attach.Append(c.out, l.channel)
	err := l.await(ctx, func() bool { return l.attached })
	if err != nil {
		l.queueEnd()
		signal(c.replies)
	}
	return err
}

func (l *link) failure() error { return cmp.Or(l.err, l.conn.err) }

// await waits until ready, unless the link fails first. Like flush, it is
// called with conn.mu held and releases it meanwhile.
func (l *link) await(ctx context.Context, ready func() bool) error {
	for !ready() {
		if err := l.failure(); err != nil {
			return err
		}
		if err := l.sleep(ctx); err != nil {
			return err
		}
	}
	return nil
}

// sleep flushes, and waits for news from the broker.
func (l *link) sleep(ctx context.Context) error {
	l.flush()
	l.conn.mu.Unlock()
	defer l.conn.mu.Lock()
	select {
	case <-l.wake:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *link) flush() {
	if len(l.conn.out) > 0 && len(l.conn.links) >= manyLinks {
		// One read wakes many links. Letting them run first makes one write of all their answers.
		l.conn.mu.Unlock()
		runtime.Gosched()
		l.conn.mu.Lock()
	}
	if len(l.conn.out) > 0 {
		l.conn.mu.Unlock()
		_ = l.conn.Flush() // its error is conn.err, which callers check
		l.conn.mu.Lock()
	}
}

// close detaches the link and ends its session. between runs after the broker's
// detach, when no more messages can come.
func (l *link) close(ctx context.Context, between func()) error {
	l.conn.mu.Lock()
	defer l.conn.mu.Unlock()
	l.queueDetach(true)
	err := l.awaitAnswer(ctx, &l.detached)
	between()
	l.queueEnd()
	if err == nil {
		err = l.awaitAnswer(ctx, &l.ended)
	}
	if err = cmp.Or(err, l.err); errors.Is(err, ErrClosed) {
		return nil
	}
	return err
}

func (l *link) awaitAnswer(ctx context.Context, answered *bool) error {
	for !*answered {
		if err := l.conn.err; err != nil {
			return err
		}
		if err := l.sleep(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (l *link) queueDetach(closed bool) {
	if !l.detachSent {
		l.detachSent = true
		signal(l.conn.resume)
		l.conn.out = (&frame.Detach{Closed: closed}).Append(l.conn.out, l.channel)
	}
}

func (l *link) queueEnd() {
	if !l.endSent {
		l.detachSent, l.endSent = true, true
		l.conn.out = (&frame.End{}).Append(l.conn.out, l.channel)
	}
}

func (l *link) queueFlow(drain bool) {
	if l.detachSent {
		return
	}
	flow := frame.Flow{
		NextIncomingID: frame.Some(l.nextIncomingID), IncomingWindow: sessionWindow,
		NextOutgoingID: l.nextOutgoingID, OutgoingWindow: sessionWindow,
		Handle: frame.Some(0), DeliveryCount: frame.Some(l.deliveryCount), LinkCredit: frame.Some(l.credit),
		Drain: drain,
	}
	l.conn.out = flow.Append(l.conn.out, l.channel)
}

func (l *link) queueDisposition(role frame.Role, first, last uint32, outcome frame.StateKind) {
	if !l.endSent {
		d := frame.Disposition{Role: role, First: first, Last: frame.Some(last), Settled: true, State: frame.State{Kind: outcome}}
		l.conn.out = d.Append(l.conn.out, l.channel)
	}
}

func (l *link) handle(performative encoding.Descriptor, f frame.Frame) error {
	switch {
	case performative == encoding.DescTransfer && l.receiver != nil:
		return l.receiver.onTransfer(f.Body)
	case performative == encoding.DescDisposition && l.sender != nil:
		return l.sender.onDisposition(f.Body)
	case performative == encoding.DescDisposition:
		return nil // a receiver settles first, so the sender's view changes nothing
	case performative == encoding.DescFlow:
		return l.onFlow(f.Body)
	case performative == encoding.DescAttach:
		return l.onAttach(f.Body)
	case performative == encoding.DescDetach:
		return l.onDetach(f.Body)
	case performative == encoding.DescEnd:
		return l.onEnd(f)
	}
	return fmt.Errorf("the broker sent an unexpected frame, with descriptor %#x", performative)
}

func (l *link) onAttach(body []byte) error {
	var attach frame.Attach
	if err := attach.Decode(body); err != nil {
		return err
	}
	// Without the broker's terminus this is a refusal, and the reason follows in a detach.
	if l.sender != nil {
		l.attached, l.maxMessageSize = attach.Target != nil, attach.MaxMessageSize
	} else if attach.Source != nil {
		l.attached, l.deliveryCount = true, attach.InitialDeliveryCount.Value
		l.receiver.filtered = len(attach.Source.Filters) > 0
		l.receiver.copies = attach.Source.DistributionMode == frame.DistributionCopy
	}
	return nil
}

func (l *link) onFlow(body []byte) error {
	var flow frame.Flow
	if err := flow.Decode(body); err != nil {
		return err
	}
	l.window = remaining(flow.IncomingWindow, l.nextOutgoingID-flow.NextIncomingID.Value)
	if !flow.Handle.Set {
		return nil
	}
	if l.receiver != nil && flow.DeliveryCount.Set {
		l.receiver.onDeliveryCount(flow.DeliveryCount.Value)
	}
	drain := flow.Drain && l.sender != nil
	if l.sender != nil && flow.LinkCredit.Set {
		l.credit = remaining(flow.LinkCredit.Value, l.deliveryCount-flow.DeliveryCount.Value)
	}
	if drain {
		l.deliveryCount, l.credit = l.deliveryCount+l.credit, 0
	}
	if drain || flow.Echo {
		l.queueFlow(drain)
	}
	return nil
}

// remaining returns what is left of a grant that the broker made before it saw
// what is in flight.
func remaining(granted, inFlight uint32) uint32 { return granted - min(granted, inFlight) }

func (l *link) onDetach(body []byte) error {
	var detach frame.Detach
	if err := detach.Decode(body); err != nil {
		return err
	}
	what := "closed the link"
	if !l.attached {
		what = "refused the link"
	}
	l.detached, l.err = true, cmp.Or(l.err, endedBy(what, detach.Error, l.detachSent))
	l.queueDetach(detach.Closed)
	return nil
}

func (l *link) onEnd(f frame.Frame) error {
	var end frame.End
	if err := end.Decode(f.Body); err != nil {
		return err
	}
	if l.err == nil || errors.Is(l.err, ErrClosed) {
		l.err = endedBy("ended the session", end.Error, l.endSent)
	}
	l.detached, l.ended = true, true
	l.queueEnd()
	delete(l.conn.links, l.channel)
	delete(l.conn.answered, f.Channel)
	return nil
}
