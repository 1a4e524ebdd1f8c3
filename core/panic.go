package core

import (
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
)

// A panic in an adapter costs its connection, and a panic in the core costs the broker: its
// state may be half changed, so it fails as it does when storage fails, and confirms nothing more.

// stateLock is the broker's lock. It fails the broker if its holder panics.
type stateLock struct {
	sync.Mutex
	broker *Broker
}

// Unlock sees a panic only if it is deferred. So it must be, wherever a caller could recover from one.
func (l *stateLock) Unlock() {
	if value := recover(); value != nil {
		l.broker.failByPanic(value)
		l.Mutex.Unlock()
		panic(value)
	}
	l.Mutex.Unlock()
}

// unlocked lets go of the lock for some work, and has it again even after a panic.
func (b *Broker) unlocked(work func()) {
	b.mu.Unlock()
	defer b.lock()
	work()
}

// failOnPanic is deferred by work that others wait for, and that runs without the lock.
func (b *Broker) failOnPanic() {
	if value := recover(); value != nil {
		b.mu.Lock()
		b.failByPanic(value)
		b.mu.Unlock()
		panic(value)
	}
}

func (b *Broker) failByPanic(value any) {
	if b.err == nil {
		b.options.Logger.Error("stopping: the core has panicked", "panic", value, "stack", string(debug.Stack()))
		b.fail(fmt.Errorf("the core panicked: %v", value))
	}
}

// guardedSink keeps a sink's panic from unwinding through the core. The step is finished as
// if the sink had returned, the client is given nothing more, and Pump then panics in its place.
type guardedSink struct {
	sink   Sink
	client *Client
}

func (g guardedSink) contain() {
	if value := recover(); value != nil && g.client.sinkPanic == nil {
		g.client.sinkPanic = fmt.Errorf("in a sink: %v\n%s", value, debug.Stack())
	}
}

func (g guardedSink) Room() bool {
	defer g.contain()
	return g.client.sinkPanic == nil && g.sink.Room()
}

func (g guardedSink) Deliver(piece *Piece) {
	defer g.contain()
	g.sink.Deliver(piece)
}

func (g guardedSink) Drained() {
	defer g.contain()
	g.sink.Drained()
}

func (g guardedSink) Ended(why error) {
	defer g.contain()
	g.sink.Ended(why)
}

func (g guardedSink) SessionLocked(id string, until int64) {
	defer g.contain()
	g.sink.(SessionSink).SessionLocked(id, until)
}

// Abort is for an adapter that can no longer say what it holds. It closes the client's consumers, ends its
// transactions and uploads, and returns its messages as a lost connection does. Only Close may follow.
func (c *Client) Abort() {
	for u := range c.uploads {
		u.Abort()
	}
	for t := range c.transactions {
		t.Rollback(nil)
	}
	for _, consumer := range c.openConsumers() {
		consumer.Close(nil, Interrupted)
	}
	b := c.broker
	b.lock()
	defer b.mu.Unlock()
	if c.holder == 0 {
		return
	}
	c.note(b.endLocks(b.locksOf(func(h holder) bool { return h == c.holder }), Lost))
	var mine []spot
	b.eachHeld(func(at spot) {
		if at.holder() == c.holder {
			mine = append(mine, at)
		}
	})
	slices.SortStableFunc(mine, func(x, y spot) int { return int(x.ref().seq - y.ref().seq) })
	for i, at := range mine {
		c.note(b.settle(&Settlement{Delivery: Delivery{spot: at}, Outcome: Lost.outcome(i)}))
	}
}

func (c *Client) openConsumers() (open []*Consumer) {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	for consumer := range c.consumers {
		open = append(open, consumer)
	}
	return open
}
