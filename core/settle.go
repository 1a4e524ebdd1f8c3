package core

import (
	"math"
	"strings"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

// Delivery is a message that a consumer holds. It must be settled exactly once, unless its lock is timed.
type Delivery struct {
	spot          // none if the lock is timed
	holder uint64 // the consumer's ID, or the Lock
}

// Outcome is what a consumer does with a message.
type Outcome uint8

// The outcomes.
const (
	// Complete removes the message.
	Complete Outcome = iota
	// Release returns it as if it had never been delivered.
	Release
	// Redeliver returns it marked as redelivered, without counting a failure.
	Redeliver
	// Abandon counts a failure. The message returns, or becomes a dead letter after too many.
	Abandon
	// Reject makes it a dead letter.
	Reject
	// Defer keeps it for ReceiveDeferred.
	Defer
)

// The application properties that say why a message is a dead letter.
const (
	PropertyDeadLetterReason      = "DeadLetterReason"
	PropertyDeadLetterDescription = "DeadLetterErrorDescription"
)

// Cause says why a message becomes a dead letter. An empty field is left out.
type Cause struct{ Reason, Description string }

// The broker's own reasons are those of Service Bus, which applications look for.
var (
	causeTooManyFailures = Cause{"MaxDeliveryCountExceeded", "delivery failed too many times"}.amendment()
	causeExpired         = Cause{"TTLExpiredException", "the message's time to live ran out"}.amendment()
)

const (
	maxCauseLength = 4096
	// maxChanges bounds what settlements can add to one message, in bytes.
	maxChanges = 128 << 10
)

func (c Cause) amendment() (a message.Amendment) {
	if c.Reason != "" {
		a = a.WithProperty(PropertyDeadLetterReason, encoding.String(clip(c.Reason)))
	}
	if c.Description != "" {
		a = a.WithProperty(PropertyDeadLetterDescription, encoding.String(clip(c.Description)))
	}
	return a
}

func clip(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxCauseLength)], "") }

// Settlement ends a delivery.
type Settlement struct {
	Delivery Delivery
	Outcome  Outcome
	// NotHere keeps a returned message from the consumer that had it.
	NotHere bool
	// Details may be nil.
	Details *Details
	// Err is set if a timed lock could not be settled.
	Err error
}

// Details are what a settlement says about a message that it does not complete.
type Details struct {
	// Cause goes with Reject.
	Cause   Cause
	Changes message.Amendment
}

func (s *Settlement) amendment() message.Amendment {
	switch {
	case s.Details == nil:
		return ""
	case s.Outcome == Reject:
		return s.Details.Changes.Then(s.Details.Cause.amendment())
	}
	return s.Details.Changes
}

// Settle ends deliveries. If the client is to be told, it must wait for the ticket;
// if not, the settlements ride the next flush.
func (c *Client) Settle(settlements []Settlement, tell bool) Ticket {
	c.account().NoteActivity()
	c.broker.lock()
	defer c.broker.mu.Unlock()
	ticket := c.settleAll(settlements)
	if tell {
		c.await(ticket)
	}
	return ticket
}

func (c *Client) settleAll(settlements []Settlement) Ticket {
	c.broker.scheduleAudit()
	ticket := c.broker.settleAll(settlements)
	c.note(ticket)
	return ticket
}

func (b *Broker) settleAll(settlements []Settlement) (ticket Ticket) {
	for i := range settlements {
		ticket = max(ticket, b.settle(&settlements[i]))
	}
	return ticket
}

func (b *Broker) settle(s *Settlement) Ticket {
	at := s.Delivery.spot
	if s.Delivery.isTimed() {
		if at, s.Err = b.checkSettlement(s); s.Err != nil {
			return 0
		}
		b.locks.remove(s.Delivery.Lock())
	}
	return b.settleHeld(at, s)
}

func (b *Broker) settleHeld(at spot, s *Settlement) Ticket {
	q, timed := at.queue(), s.Delivery.isTimed()
	if q.entity.ended != nil {
		return b.entities.lastDeletion
	}
	if s.Outcome == Complete {
		return b.discard(at)
	}
	r := at.ref()
	// A dead letter has nowhere further to go, so one that is rejected stays, for someone else.
	if !timed && (s.NotHere || s.Outcome == Reject && q.part == DeadLetters) {
		q.bar(r.seq, uint32(s.Delivery.holder))
	}
	if s.Outcome == Release {
		at.rest()
		return 0
	}
	back := comeback{deliveries: increment(r.deliveries), failures: r.failures, flags: r.flags, amendment: s.amendment()}
	if timed && (s.Outcome == Reject || q.part == DeadLetters) { // Service Bus counts neither
		back.deliveries = r.deliveries
	}
	switch properties := &q.entity.properties; {
	case s.Outcome == Defer:
		back.flags |= flagDeferred
	case s.Outcome == Redeliver || q.part == DeadLetters:
	case s.Outcome == Reject:
		return b.deadLetter(at, back.deliveries, back.amendment)
	case int(increment(r.failures)) >= properties.maxFailures():
		return b.deadLetter(at, back.deliveries, back.amendment.Then(causeTooManyFailures))
	default:
		back.failures++
		if delay := properties.delay(back.failures); delay > 0 {
			back.due = b.now + 1 + delay // now was rounded down
		}
	}
	return b.giveBack(at, back)
}

func increment(count uint16) uint16 { return min(count, math.MaxUint16-1) + 1 }
