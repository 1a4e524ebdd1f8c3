package core

import (
	"sync"
	"sync/atomic"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/wal"
)

// Client is one connection's handle on the broker. Its methods, and those of its
// consumers, uploads and transactions, must be called by one goroutine at a time.
// Drive, Sync and Activity may be called by any.
type Client struct {
	broker *Broker
	origin string
	wake   func()
	// ServiceBus gives the client's sends the meaning that Service Bus does. They are always
	// stored, and ignore priority, absolute expiry and JMS's delays.
	ServiceBus bool
	// LikeServiceBus gives any other client what Service Bus gives JMS. Priority, groups and legacy
	// delays are ignored, and locks are timed, though they still end with a rollback or their consumer.
	LikeServiceBus bool

	lastTargets []*queue // of the last message sent
	// What Abort must end.
	uploads      map[*Upload]struct{}
	transactions map[*Tx]struct{}
	// What the audit has found, and the selectors of its consumers.
	audited, filters budget.Tab
	// hasReady spares a client that only sends the lock in Pump.
	hasReady atomic.Bool

	// Guarded by the broker's lock.
	lastTicket   Ticket // of the last record made for this client
	woken        bool
	waitsFor     [2]Ticket // by parity, as at most two batches are pending
	ready, spare []*Consumer
	sent         uint64
	consumers    map[*Consumer]struct{}
	owned        map[*Entity]struct{}
	holder       holder // 0 until it has a consumer
	madeBytes    int64  // of the durable entities that it has made
	sinkPanic    error
}

// Connect returns a client. origin is who it is to subscriptions that exclude
// their own sender. wake is called, without the broker's lock, when a ticket that
// the client awaits is committed or Pump has something for it. It must not block.
func (b *Broker) Connect(origin string, wake func()) *Client {
	return &Client{broker: b, origin: origin, wake: wake}
}

func (c *Client) imitatesServiceBus() bool { return c.LikeServiceBus && !c.ServiceBus }

// Close deletes the client's temporary entities. Close its consumers and transactions first.
func (c *Client) Close() {
	b := c.broker
	b.lock()
	defer b.mu.Unlock()
	for entity := range c.owned {
		b.delete(entity, nil)
	}
	delete(b.memory.consuming, c.holder)
	c.audited.Set(0)
}

// Committed reports whether what a ticket stands for is stored and applied.
func (c *Client) Committed(ticket Ticket) bool { return c.broker.isCommitted(ticket) }

// Sync waits until every change made for this client is stored.
func (c *Client) Sync() error {
	c.broker.mu.Lock()
	ticket := c.lastTicket
	c.broker.mu.Unlock()
	return c.broker.sync(ticket)
}

// Barrier returns a ticket that covers every change made for this client so far, and wakes the client when it is committed.
func (c *Client) Barrier() Ticket {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	return c.barrier(0)
}

// barrier also covers deletions, on which an earlier answer may have rested.
func (c *Client) barrier(ticket Ticket) Ticket {
	ticket = max(ticket, c.lastTicket, c.broker.entities.lastDeletion)
	c.await(ticket)
	return ticket
}

// Wake asks for another call of the client's wake function, after others have had theirs.
func (c *Client) Wake() {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	c.broker.wakeLater(c)
}

// Drive does the work that earlier calls left: it hands out messages, wakes
// clients and starts a flush. If idle is set, the caller has nothing better to do
// and flushes itself, which saves a lone sender two hand-overs between goroutines.
func (c *Client) Drive(idle bool) {
	if idle {
		c.broker.drive(flushHere)
	} else {
		c.broker.drive(flushElsewhere)
	}
}

// note records that the client caused the record with this ticket.
func (c *Client) note(ticket Ticket) { c.lastTicket = max(c.lastTicket, ticket) }

// await flushes the ticket's batch as soon as possible, and wakes the client then.
func (c *Client) await(ticket Ticket) {
	b := c.broker
	if b.isCommitted(ticket) || c.waitsFor[ticket%2] == ticket {
		return
	}
	c.note(ticket)
	c.waitsFor[ticket%2] = ticket
	b.commits.waiters[ticket%2] = append(b.commits.waiters[ticket%2], c)
	b.commits.group.Await(uint64(ticket))
}

func (b *Broker) wakeLater(c *Client) {
	if !c.woken {
		c.woken = true
		b.woken = append(b.woken, c)
	}
}

type flusher bool

const (
	flushHere      flusher = true
	flushElsewhere flusher = false

	// maxRounds keeps a goroutine from serving others for so long that its own connection starves.
	maxRounds = 4
)

// wakeLists are pooled because an array on drive's stack would be moved to the heap at every call.
var wakeLists = sync.Pool{New: func() any { return new([]*Client) }}

// drive runs follow-up work until none is left. It is called without the lock.
func (b *Broker) drive(where flusher) {
	defer b.failOnPanic()
	woken := wakeLists.Get().(*[]*Client)
	defer wakeLists.Put(woken)
	for range maxRounds {
		batch, unfinished := b.takeWork(woken)
		if batch != nil && where == flushElsewhere {
			go b.flush(batch)
			batch = nil
		}
		for _, c := range *woken {
			c.wake()
		}
		clear(*woken)
		if batch != nil {
			b.store(batch)
			where = flushElsewhere
		} else if len(*woken) == 0 && !unfinished {
			return
		}
	}
	go b.drive(flushHere)
}

// takeWork hands out messages and lists whom to wake. It returns what to flush, and whether more is left to hand out.
func (b *Broker) takeWork(woken *[]*Client) (batch *wal.Batch, unfinished bool) {
	b.lock()
	defer b.mu.Unlock()
	confirmed := len(b.woken)
	b.dispatchDirty()
	// Each costs a write, so the fewer go first: those who have been dealt messages, or those who are confirmed.
	first, second := b.woken[confirmed:], b.woken[:confirmed]
	if len(first) > len(second) {
		first, second = second, first
	}
	*woken = append(append((*woken)[:0], first...), second...)
	for _, c := range *woken {
		c.woken = false
	}
	clear(b.woken)
	b.woken = b.woken[:0]
	return b.claim(), len(b.dirty) > 0
}
