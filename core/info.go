package core

import (
	"cmp"
	"slices"

	"github.com/busbar-mq/busbar/core/rule"
)

// Any goroutine may ask for what is in this file.

// Info is an entity's runtime state. Times are in epoch milliseconds.
type Info struct {
	// Accessed is the last use by a sender or receiver since the broker started, or 0.
	Created, Updated, Accessed int64
	// Active includes the messages that are locked, deferred or waiting out a delay.
	Active, Scheduled, DeadLetters int
	// Ready and Locked are those of the active ones that can be delivered now, and that are out.
	Ready, Locked int
	// Bytes counts each copy of a message. A topic's includes its subscriptions'.
	Bytes                                                              int64
	Consumers, Subscriptions, Sessions, SQLFilters, CorrelationFilters int
	Totals
}

// Totals count messages since the broker started.
type Totals struct {
	// In is the copies that a queue or subscription took, or the messages that a topic routed, even
	// if they turned out to be duplicates or were rolled back. Out is those
	// that left it in any way, of which DeadLettered and Expired are two.
	In, Out, DeadLettered, Expired uint64
	// Duplicates were dropped.
	Duplicates uint64
}

// Info returns the entity's runtime state.
func (e *Entity) Info() Info {
	e.broker.mu.Lock()
	defer e.broker.mu.Unlock()
	info := Info{
		Created: e.createdAt, Updated: e.updatedAt, Accessed: e.accessed, Subscriptions: e.subscriptions.count,
		CorrelationFilters: e.ruleCounts[rule.Correlation], Totals: e.totals,
	}
	for kind, count := range e.ruleCounts {
		if rule.Kind(kind) != rule.Correlation {
			info.SQLFilters += count
		}
	}
	var live [partCount]int
	e.eachQueue(func(q *queue) {
		live[q.part], info.Bytes, info.Consumers = q.live, info.Bytes+q.bytes, info.Consumers+len(q.consumers)
	})
	info.Active, info.Scheduled, info.DeadLetters = live[Main], live[scheduled], live[DeadLetters]
	info.Bytes = max(info.Bytes, e.bytes)
	if q := e.queue; q != nil {
		if info.Ready, info.Locked = q.ready, q.held(); q.sessions != nil {
			info.Sessions = len(q.sessions.byName)
		}
	}
	return info
}

// count follows a message into or out of a queue.
func (q *queue) count(in bool) {
	switch totals := &q.entity.totals; {
	case q.broker.recovering:
	case q.part == Main && in:
		totals.In++
		q.broker.totals.In++
	case q.part == Main:
		totals.Out++
		q.broker.totals.Out++
	case q.part == DeadLetters && in:
		totals.DeadLettered++
		q.broker.totals.DeadLettered++
	}
}

// Status is the broker's runtime state.
type Status struct {
	// Totals are over all queues and subscriptions, those that are temporary or gone included.
	Totals
	// Flushes and LoggedBytes count what has been written to the log since the broker started.
	Flushes, LoggedBytes uint64
	// Refusal says why sends are refused, or is nil.
	Refusal error
}

// Status returns the broker's runtime state.
func (b *Broker) Status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	status := Status{Totals: b.totals, Flushes: b.commits.flushes, LoggedBytes: b.commits.loggedBytes, Refusal: b.maintenance.refusal}
	if b.err != nil {
		status.Refusal = b.errFailed()
	}
	return status
}

// ConsumerInfo describes a consumer.
type ConsumerInfo struct {
	Source    Source
	Mode      Mode
	Selector  string
	SessionID string
	Credit    uint32
	Delivered uint64
	id        uint32
}

// Activity returns how many messages the client has sent, and its consumers, oldest first.
func (c *Client) Activity() (sent uint64, consumers []ConsumerInfo) {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	for k := range c.consumers {
		info := ConsumerInfo{
			Source: Source{k.queue.entity, k.queue.part}, Mode: k.mode, Credit: k.credit, Delivered: k.delivered, id: k.id,
			Selector: cmp.Or(k.selector, k.queue.entity.spec.Selector),
		}
		if k.hold != nil && k.hold.session != nil {
			info.SessionID = SessionID(k.hold.session.name)
		}
		consumers = append(consumers, info)
	}
	slices.SortFunc(consumers, func(a, b ConsumerInfo) int { return cmp.Compare(a.id, b.id) })
	return c.sent, consumers
}
