package client

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

// flushSize is how much output a sender gathers before it writes without being asked.
const flushSize = 128 << 10

// Sender sends messages without waiting for each to be confirmed. The first one
// that the broker does not accept fails the Sender, unless it is a tracking one.
type Sender struct {
	link      link
	sent      uint64
	confirmed uint64    // every message before this one was accepted, or reported by Outcomes
	outcomes  []outcome // a ring over the window, for confirmations that come out of order
	tracking  bool
}

type outcome struct {
	known   bool
	refusal error
}

// Refusal is the outcome of a message that the broker did not accept.
type Refusal struct {
	Outcome frame.StateKind
	// Reason may be nil.
	Reason *frame.Error
}

func (r *Refusal) Error() string {
	if r.Reason != nil {
		return fmt.Sprintf("the broker rejected a message: %v", r.Reason)
	}
	return fmt.Sprintf("the broker did not accept a message (outcome: %s)", r.Outcome)
}

// Unwrap returns the reason, if there is one.
func (r *Refusal) Unwrap() error {
	if r.Reason == nil {
		return nil
	}
	return r.Reason
}

// NewSender attaches a sender that keeps at most window messages unconfirmed.
func (c *Conn) NewSender(ctx context.Context, to Destination, window int) (*Sender, error) {
	return c.newSender(ctx, to, window, false)
}

// NewTrackingSender attaches a sender that goes on after a refusal. A message
// stays in its window until [Sender.Outcomes] has told what became of it.
func (c *Conn) NewTrackingSender(ctx context.Context, to Destination, window int) (*Sender, error) {
	return c.newSender(ctx, to, window, true)
}

func (c *Conn) newSender(ctx context.Context, to Destination, window int, tracking bool) (*Sender, error) {
	s := &Sender{outcomes: make([]outcome, max(window, 1)), tracking: tracking}
	s.link.sender = s
	err := s.link.attach(ctx, c, &frame.Attach{
		Role:                 frame.RoleSender,
		Source:               &frame.Source{Outcomes: []string{frame.OutcomeAccepted, frame.OutcomeRejected}},
		Target:               &frame.Target{Address: c.address(to), Capabilities: to.capabilities()},
		InitialDeliveryCount: frame.Some(0),
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Ready waits until the window and the broker's credit allow a send, and
// returns how many they allow.
func (s *Sender) Ready(ctx context.Context) (int, error) {
	s.link.conn.mu.Lock()
	defer s.link.conn.mu.Unlock()
	err := s.link.await(ctx, func() bool { return s.room() > 0 })
	return s.room(), err
}

// Room is Ready without the wait.
func (s *Sender) Room() int {
	s.link.conn.mu.Lock()
	defer s.link.conn.mu.Unlock()
	return s.room()
}

func (s *Sender) room() int {
	if s.link.err != nil || s.link.conn.err != nil {
		return 0
	}
	return int(min(uint64(s.link.credit), uint64(len(s.outcomes))-(s.sent-s.confirmed)))
}

// Send queues a copy of an encoded message, waiting for room if it must.
func (s *Sender) Send(ctx context.Context, message []byte) error {
	l, c := &s.link, s.link.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.maxMessageSize > 0 && uint64(len(message)) > l.maxMessageSize {
		return frame.Errorf(frame.CondMessageSizeExceeded, "the message has %d bytes, and the broker takes at most %d", len(message), l.maxMessageSize)
	}
	if err := l.await(ctx, func() bool { return s.room() > 0 && l.window > 0 }); err != nil {
		return err
	}
	var tag [4]byte
	binary.BigEndian.PutUint32(tag[:], uint32(s.sent))
	transfer := frame.Transfer{DeliveryID: frame.Some(uint32(s.sent)), DeliveryTag: tag[:], MessageFormat: frame.Some(0)}
	s.sent++
	l.deliveryCount++
	l.credit--
	for {
		c.out, _, message = transfer.AppendPart(c.out, l.channel, min(c.peer.MaxFrameSize, maxFrameSize), nil, message)
		l.nextOutgoingID++
		l.window--
		if len(c.out) >= flushSize {
			l.flush()
		}
		if len(message) == 0 {
			return nil
		}
		if err := l.await(ctx, func() bool { return l.window > 0 && l.failure() == nil }); err != nil {
			l.err = err // nothing can follow half a message
			return err
		}
	}
}

// Wait flushes, and waits until the broker has accepted every message sent.
func (s *Sender) Wait(ctx context.Context) error {
	s.link.conn.mu.Lock()
	defer s.link.conn.mu.Unlock()
	return s.link.await(ctx, func() bool { return s.confirmed == s.sent })
}

// Confirmed returns how many messages, from the first on, have been accepted.
func (s *Sender) Confirmed() uint64 {
	s.link.conn.mu.Lock()
	defer s.link.conn.mu.Unlock()
	return s.confirmed
}

// Outcomes flushes a tracking sender and waits for its oldest message's outcome. It appends that
// and those known after it, in the order of sending: nil if accepted, or else a [*Refusal].
func (s *Sender) Outcomes(ctx context.Context, dst []error) ([]error, error) {
	s.link.conn.mu.Lock()
	defer s.link.conn.mu.Unlock()
	s.link.flush()
	err := s.link.await(ctx, func() bool { return s.oldest().known })
	for s.oldest().known {
		dst = append(dst, s.oldest().refusal)
		s.advance()
	}
	return dst, err
}

func (s *Sender) oldest() *outcome { return &s.outcomes[s.confirmed%uint64(len(s.outcomes))] }

func (s *Sender) advance() {
	*s.oldest() = outcome{}
	s.confirmed++
}

func (s *Sender) onDisposition(body []byte) error {
	var d frame.Disposition
	if err := d.Decode(body); err != nil {
		return err
	}
	// IDs wrap, and a range may reach outside the window, so work in offsets into it.
	last := d.Last.Or(d.First)
	from := int64(int32(d.First - uint32(s.confirmed)))
	to := min(from+int64(last-d.First)+1, int64(s.sent-s.confirmed))
	from = max(from, 0)
	if d.Role != frame.RoleReceiver || from >= to || !d.Settled && d.State.Kind <= frame.StateReceived {
		return nil
	}
	if !d.Settled {
		s.link.queueDisposition(frame.RoleSender, d.First, last, frame.StateNone)
	}
	var refusal error
	if d.State.Kind != frame.StateAccepted {
		refusal = &Refusal{Outcome: d.State.Kind, Reason: d.State.Error}
	}
	if refusal != nil && !s.tracking {
		s.link.err = cmp.Or(s.link.err, refusal)
		return nil
	}
	for offset := from; offset < to; offset++ {
		if o := &s.outcomes[(s.confirmed+uint64(offset))%uint64(len(s.outcomes))]; !o.known {
			*o = outcome{true, refusal}
		}
	}
	for !s.tracking && s.oldest().known {
		s.advance()
	}
	return nil
}

// Close detaches the sender. It does not wait for confirmations.
func (s *Sender) Close(ctx context.Context) error { return s.link.close(ctx, func() {}) }
