package migrate

import (
	"cmp"
	"fmt"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/watch"
)

// hold is a message that a consumer has been sent and has not settled for good.
type hold struct {
	since    time.Duration
	sequence uint64
	// others is how many more the consumer held when this one came.
	others  int
	expired bool
}

func lockDurationOf(p core.Properties) time.Duration {
	return min(cmp.Or(p.LockDuration, core.DefaultLockDuration), maxLockDuration)
}

// Delivered implements watch.Observer.
func (c *client) Delivered(watched *watch.Link, piece *core.Piece) {
	if !piece.First {
		return
	}
	c.enter()
	defer c.mu.Unlock()
	l := c.links[watched]
	if l == nil {
		return
	}
	_ = c.spend(l.place, operation{delivered: 1, credits: 1})
	if l.held != nil {
		l.held[piece.Delivery] = hold{since: c.now, sequence: piece.Sequence, others: len(l.held)}
		c.deadline(l.lockDuration)
	}
}

// Settling implements watch.Observer.
func (c *client) Settling(watched *watch.Link, tx *core.Tx, s *core.Settlement) {
	c.enter()
	defer c.mu.Unlock()
	l := c.links[watched]
	if l == nil {
		return
	}
	if l.held != nil { // it may have been changed
		l.lockDuration = lockDurationOf(c.destination(watched.Entity).properties)
	}
	if s.NotHere && !c.isSDK() {
		sequence := l.held[s.Delivery].sequence
		if _ = c.found(checkDeferral, l.place, func() string { return fmt.Sprintf("the message with sequence number %d", sequence) }); c.enforce {
			s.Outcome, s.NotHere = core.Defer, false
		}
	}
	if tx == nil {
		c.letGo(l, s.Delivery)
		return
	}
	t := c.joinTransaction(tx, l.place, l.root)
	if l.held != nil { // its lock must last until the commit
		t.consumed = append(t.consumed, consumed{l, s.Delivery})
	}
}

func (c *client) letGo(l *link, delivery core.Delivery) {
	if h, ok := l.held[delivery]; ok {
		if !h.expired && c.now >= h.since+l.lockDuration {
			c.expireLock(l, h)
		}
		c.ledger.raise(peakHold, (c.now - h.since).Milliseconds(), l.place)
		delete(l.held, delivery)
	}
}

func (c *client) expireLocks(l *link) {
	for delivery, h := range l.held {
		if !h.expired && c.passed(h.since+l.lockDuration) {
			c.expireLock(l, h)
			h.expired = true
			l.held[delivery] = h
		}
	}
}

func (c *client) expireLock(l *link, h hold) {
	c.ledger.raise(peakHold, (c.now - h.since).Milliseconds(), l.place)
	_ = c.found(checkLockExpiry, l.place, func() string {
		return fmt.Sprintf("the message with sequence number %d was held for more than %v, behind %d others", h.sequence, l.lockDuration, h.others)
	})
}
