package core

import (
	"time"

	"github.com/busbar-mq/busbar/wal"
)

// Ticket names the batch that holds a change. The zero ticket is always committed.
type Ticket uint64

const (
	// A record that nobody awaits is flushed within two of these.
	lazyPeriod = 5 * time.Millisecond
	// A batch this large is flushed whether or not anyone waits.
	eagerBatchSize = 1 << 20
)

// commits is the state of the log's pending end.
type commits struct {
	group    *wal.Group
	position wal.Position // after the last applied batch
	sealed   bool         // the last batch is an empty one
	waiters  [2][]*Client // by the parity of their ticket
	movers   [2][]*queue  // that wait for a batch, likewise
	copies   [2]int       // references that each pending batch will add
	removals removalRun
	// effects wait for their tickets, which never fall along the list.
	effects []effect

	flushes, loggedBytes uint64
	inflow               inflow

	lazy      alarm
	lazyIndex uint64 // the filling batch when lazy was set

	lastBody   wal.Record // of the batch being applied
	lastCached cachePosition
}

// effect is an unlogged change that must not show before a logged one:
// a message for a queue that is not durable, or, without a queue, only letting go of a body.
type effect struct {
	after Ticket
	queue *queue
	entry
}

func (b *Broker) isCommitted(ticket Ticket) bool { return uint64(ticket) <= b.committed.Load() }

// fillingTicket returns the ticket of records decided now, and makes sure that they get flushed.
func (b *Broker) fillingTicket() Ticket {
	c := &b.commits
	index := c.group.Filling().Index
	if !c.lazy.armed {
		c.lazyIndex = index
		c.lazy.set(b, lazyPeriod, (*Broker).flushLazily)
	}
	return Ticket(index)
}

// emit appends a record to the filling batch.
func (b *Broker) emit(kind uint8, data []byte) Ticket {
	b.endRemovals()
	batch := b.commits.group.Filling()
	batch.Add(kind, data)
	if batch.Len() >= eagerBatchSize {
		b.commits.group.Await(batch.Index)
	}
	return b.fillingTicket()
}

// flushLazily flushes a batch only if it has sat for a whole period, so that a
// synchronous sender never queues behind a flush that nobody needed.
func (b *Broker) flushLazily() {
	b.endRemovals()
	switch batch := b.commits.group.Filling(); {
	case batch.Len() == 0:
	case batch.Index == b.commits.lazyIndex:
		b.commits.group.Await(batch.Index)
	default:
		b.fillingTicket()
	}
}

// claim returns the batch to flush, if one is due. The caller must store it.
func (b *Broker) claim() *wal.Batch {
	if b.err != nil || b.closing || !b.commits.group.Due() {
		return nil
	}
	b.endRemovals()
	b.background.Add(1)
	return b.commits.group.Claim()
}

// flush stores a batch and follows it up. It is called without the lock.
func (b *Broker) flush(batch *wal.Batch) {
	b.store(batch)
	b.drive(flushElsewhere)
}

// store writes a claimed batch and applies it. It is called without the lock.
func (b *Broker) store(batch *wal.Batch) {
	defer b.background.Done()
	err := b.log.Append(batch)
	b.lock()
	defer b.mu.Unlock()
	if err == nil {
		err = b.applyBatch(batch)
	}
	if err != nil {
		b.fail(err)
		return
	}
	c, parity := &b.commits, batch.Index%2
	c.flushes, c.loggedBytes = c.flushes+1, c.loggedBytes+uint64(batch.Len())
	c.group.Done(batch)
	if c.copies[parity] > 0 {
		c.inflow.note(b.now, batch.Len())
	}
	c.copies[parity] = 0
	b.applyEffects()
	for _, client := range c.waiters[parity] {
		b.wakeLater(client)
	}
	for _, q := range c.movers[parity] {
		q.markDirty()
	}
	c.movers[parity] = nil
	clear(c.waiters[parity])
	c.waiters[parity] = c.waiters[parity][:0]
	b.progress.Broadcast()
	b.considerMaintenance()
}

// later holds an effect's body and applies the effect once its ticket is committed.
func (b *Broker) later(e effect) {
	e.after = max(e.after, b.lastEffectTicket())
	b.hold(e.body.Location)
	b.commits.effects = append(b.commits.effects, e)
}

func (b *Broker) lastEffectTicket() Ticket {
	if n := len(b.commits.effects); n > 0 {
		return b.commits.effects[n-1].after
	}
	return 0
}

func (b *Broker) applyEffects() {
	effects, done := b.commits.effects, 0
	for ; done < len(effects) && b.isCommitted(effects[done].after); done++ {
		e := &effects[done]
		if e.queue != nil {
			e.queue.addUnlogged(&e.entry)
		}
		b.release(e.body.Location)
	}
	rest := copy(effects, effects[done:])
	clear(effects[rest:])
	b.commits.effects = effects[:rest]
}

var errClosing = Errorf(Internal, "the broker is stopping")

// sync waits for a ticket. It is called without the lock.
func (b *Broker) sync(ticket Ticket) error {
	if b.isCommitted(ticket) {
		return nil
	}
	b.mu.Lock()
	b.commits.group.Await(uint64(ticket))
	b.mu.Unlock()
	b.drive(flushHere)

	b.mu.Lock()
	defer b.mu.Unlock()
	for !b.isCommitted(ticket) && b.err == nil {
		if b.closing { // nothing more is flushed
			return errClosing
		}
		b.progress.Wait()
	}
	return b.err
}

// seal stores what is pending and then an empty batch, which vouches for the one
// before it: damage there can no longer pass for a torn write. It is called without the lock.
func (b *Broker) seal() error {
	for range 2 {
		b.mu.Lock()
		b.endRemovals()
		group, err := b.commits.group, b.err
		done := b.recovering || b.commits.sealed && group.Filling().Len() == 0 && !group.Flushing()
		ticket := Ticket(group.Filling().Index)
		b.mu.Unlock()
		if err == nil && !done {
			err = b.sync(ticket)
		}
		if err != nil || done {
			return err
		}
	}
	return nil
}
