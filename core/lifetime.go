package core

import (
	"maps"
	"runtime/debug"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
)

const (
	idleLifetime    = 10 * time.Minute
	idleSweepPeriod = time.Minute
)

// Retain keeps the entity from being removed as idle, until Release.
func (e *Entity) Retain() { e.addUsers(1) }

// Release undoes one Retain.
func (e *Entity) Release() { e.addUsers(-1) }

func (e *Entity) addUsers(n int) {
	e.broker.lock()
	defer e.broker.mu.Unlock()
	e.users += n
	e.touch()
	for _, member := range e.members {
		member.users += n
		member.touch()
	}
}

// touch notes that the entity was used. Using a subscription uses its topic.
func (e *Entity) touch() {
	e.accessed, e.root.accessed = e.broker.now, e.broker.now
	e.keepAlive()
}

// keepAlive starts the entity's idle time again.
func (e *Entity) keepAlive() { e.idleFor, e.root.idleFor = 0, 0 }

// Delete deletes an entity with its messages and subscriptions, and ends its consumers.
func (c *Client) Delete(e *Entity) {
	c.broker.lock()
	defer c.broker.mu.Unlock()
	c.note(c.broker.delete(e, nil))
}

// DeleteUnused is Delete for an entity that has no consumer and no unsettled message.
func (c *Client) DeleteUnused(e *Entity) error {
	c.broker.lock()
	defer c.broker.mu.Unlock()
	consumers, held := e.subscriptions.count, 0
	e.eachQueue(func(q *queue) { consumers, held = consumers+len(q.consumers), held+q.held() })
	switch {
	case consumers > 0:
		return Errorf(InUse, "%s has an active consumer", e)
	case held > 0:
		return Errorf(InUse, "%s has messages that are unacknowledged or in a transaction", e)
	}
	c.note(c.broker.delete(e, nil))
	return nil
}

// delete decides an entity's end. Its users are told why, or just that it was deleted.
func (b *Broker) delete(e *Entity, why error) Ticket {
	if e.ended != nil {
		return b.entities.lastDeletion
	}
	for _, subscription := range e.subscriptions.all() {
		b.delete(subscription, why)
	}
	b.unlink(e, why)
	if e.spec.Durable() {
		b.record = putUint(b.record[:0], e.id)
		b.entities.lastDeletion = b.emit(recordDelete, b.record)
		return b.entities.lastDeletion
	}
	e.eachQueue((*queue).drop)
	return 0
}

// unlink takes an entity out of every decision from now on.
func (b *Broker) unlink(e *Entity, why error) {
	if e.ended = why; why == nil {
		e.ended = Errorf(Deleted, "%s was deleted", e)
	}
	e.deleted.Store(true)
	b.entities.unlist(e)
	b.charge(budget.Entities, -e.spec.bytes())
	if e.owner != nil {
		delete(e.owner.owned, e)
	}
	for key := range e.rules.byName {
		e.unbindRule(key)
	}
	e.keepAlive()
	e.eachQueue(func(q *queue) { q.endConsumers(e.ended) })
}

func (b *Broker) applyDelete(d *decoder) {
	e := b.readEntity(d)
	if e != nil && e.ended == nil && e.subscriptions.count > 0 {
		d.fail()
	} else if e != nil {
		b.dropEntity(e)
	}
}

func (b *Broker) dropEntity(e *Entity) {
	if e.ended == nil { // not decided in this run
		b.unlink(e, nil)
	}
	delete(b.entities.byID, e.id)
	b.noteReleased(int64(len(e.stored)))
	e.history.eachBlock(b.release)
	if e.history != nil {
		e.history.charge(b, 0)
	}
	e.history = nil
	e.eachQueue((*queue).drop)
}

func (b *Broker) armIdleSweep() {
	if !b.entities.sweep.armed && len(b.entities.byID) > 0 {
		b.entities.sweep.set(b, idleSweepPeriod, (*Broker).sweepIdle)
	}
}

// sweepIdle deletes the entities that have been left alone for too long, and does other slow chores.
func (b *Broker) sweepIdle() {
	all := &b.entities
	for _, e := range all.byID {
		if e.ended != nil {
			continue
		}
		if e.history.trim(); e.isActive() {
			e.keepAlive()
		}
		for _, name := range [...]string{e.properties.ForwardTo, e.properties.ForwardDeadLettersTo} {
			if name == "" {
				continue
			}
			if target, err := all.paths.target(name); err == nil {
				target.idleFor = 0
			}
		}
	}
	for _, e := range all.byID {
		if e.idleFor += idleSweepPeriod; e.hasIdledOut() {
			b.delete(e, nil)
		}
	}
	if crowd := all.peak; all.compact() && crowd > 10_000 {
		go debug.FreeOSMemory() // an idle process would take many minutes to do that by itself
	}
	b.restartMovers()
	b.armIdleSweep()
}

// isActive reports whether the entity is in use without anything happening to it.
func (e *Entity) isActive() bool {
	active := e.properties.ForwardTo != ""
	e.eachQueue(func(q *queue) { active = active || len(q.consumers) > 0 || q.part == scheduled && q.live > 0 })
	return active
}

func (e *Entity) hasIdledOut() bool {
	if limit := e.properties.AutoDeleteOnIdle; limit > 0 && e.idleFor-idleSweepPeriod >= limit {
		return true
	}
	administered := e.own != nil && e.declaredProperties == ""
	keep := e.spec.Lifetime != UntilIdle || administered || e.declared || e.users > 0 || e.subscriptions.count > 0
	e.eachQueue(func(q *queue) { keep = keep || q.live > 0 || q.sessions != nil && len(q.sessions.byName) > 0 })
	if keep {
		e.neededAt = e.broker.monotonic()
	}
	return e.idleFor-idleSweepPeriod >= idleLifetime && e.broker.monotonic()-e.neededAt >= idleLifetime.Milliseconds()
}

// compact gives back the memory that a crowd of entities has left in the maps, and reports whether there was one.
func (all *entities) compact() bool {
	if len(all.byName) >= all.peak/4 {
		return false
	}
	all.byName, all.byID, all.peak = maps.Collect(maps.All(all.byName)), maps.Collect(maps.All(all.byID)), len(all.byName)
	all.paths.byFold = maps.Collect(maps.All(all.paths.byFold))
	return true
}
