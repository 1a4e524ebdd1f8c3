package core

import (
	"cmp"
	"context"
	"slices"
	"time"
)

const (
	// maxSkipped keeps the clock far from the end of a time.Duration, and of the seconds in a duplicate history.
	maxSkipped = 50 * 365 * 24 * time.Hour
	// moverPoll is how often Advance looks at movers that wait for the disk.
	moverPoll = 200 * time.Microsecond
)

// Advance moves the clock forward in one jump, as if the broker had been paused for that long. When it
// returns, all that fell due has happened and is stored. What that begins in turn, such as the lock
// on a message that is delivered again, counts from the end of the jump. Any goroutine may call it.
func (b *Broker) Advance(ctx context.Context, by time.Duration) error {
	err := b.change(func() (Ticket, error) {
		step := by.Milliseconds()
		if step <= 0 {
			return 0, Errorf(Invalid, "the clock moves only forward, by a millisecond or more")
		}
		if b.clock.skipped.Load()+step > maxSkipped.Milliseconds() {
			return 0, Errorf(OverLimit, "the clock can be moved by at most 50 years in all while the broker runs")
		}
		b.clock.ahead.Add(step)
		b.clock.skipped.Add(step)
		b.now, b.uptime = b.now+step, 0
		b.locks.alarm.armed, b.timers.alarm.armed = false, false // so that they are set again, by the new time
		b.ageEntities(by)
		b.expireLocks()
		return b.pendingTicket(), nil
	})
	if err != nil {
		return err
	}
	b.clock.fireDue()
	// What one round moves may be due in its new queue, as when it has expired on the way.
	for again := true; again && err == nil; {
		if err = b.sweepAllDue(ctx); err == nil {
			again, err = b.awaitMovers(ctx)
		}
	}
	return err
}

// pendingTicket covers all that has been decided so far.
func (b *Broker) pendingTicket() Ticket {
	b.endRemovals()
	filling := b.commits.group.Filling()
	if filling.Len() == 0 {
		return Ticket(filling.Index - 1)
	}
	return Ticket(filling.Index)
}

// ageEntities is a sweep for idle entities that stands for a longer time than the usual one.
func (b *Broker) ageEntities(by time.Duration) {
	for _, e := range b.entities.byID {
		// The first period that was counted may have been only a moment.
		e.idleFor = max(e.idleFor-idleSweepPeriod, 0) + by
	}
	b.entities.sweep.armed = false // so that the next sweep is a whole period away
	b.sweepIdle()
}

// sweepAllDue is sweepDue without its pauses and its grain. It is called without the lock.
func (b *Broker) sweepAllDue(ctx context.Context) error {
	b.lock()
	due := slices.DeleteFunc(slices.Clone(b.timers.pages), func(p *page) bool { return p.wakeAt > b.now+expiryGrain })
	slices.SortFunc(due, func(x, y *page) int { return cmp.Compare(x.wakeOrder, y.wakeOrder) }) // see inTurn
	b.armTimer()
	b.mu.Unlock()
	for pages := range slices.Chunk(due, maxSweeps) {
		err := b.change(func() (Ticket, error) {
			for _, p := range pages {
				for p.wakeAt != 0 && !p.resident() {
					if err := b.fetchPage(p); err != nil {
						return 0, err
					}
				}
				if p.wakeAt != 0 { // else the alarm was quicker, or the page is gone
					b.sweep(p)
				}
			}
			return b.pendingTicket(), ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitMovers returns once the movers have moved all that they can, and reports whether
// they had anything to do. It is called without the lock.
func (b *Broker) awaitMovers(ctx context.Context) (moved bool, err error) {
	for {
		busy := false
		err := b.change(func() (Ticket, error) {
			b.entities.eachQueue(func(q *queue) { busy = busy || q.isMoving() })
			return b.pendingTicket(), ctx.Err()
		})
		if err != nil || !busy {
			return moved, err
		}
		moved = true
		time.Sleep(moverPoll)
	}
}

func (q *queue) isMoving() bool {
	b, m, budget := q.broker, q.mover, maxScan
	if !q.moves || q.ready == 0 || q.entity.ended != nil || b.stopping || b.err != nil || b.maintenance.refusal != nil {
		return false
	}
	if m != nil && m.finder.closed {
		return false
	}
	if m != nil {
		if _, result := m.finder.find(&budget); result == nothing {
			return false
		}
	}
	q.markDirty()
	return true
}
