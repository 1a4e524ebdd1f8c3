package core

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// Lock names a timed lock. Numbers start at random, so one from an earlier run settles nothing.
type Lock uint64

// Lock returns the delivery's timed lock, or 0 if it has none.
func (d Delivery) Lock() Lock {
	if !d.isTimed() {
		return 0
	}
	return Lock(d.holder)
}

// Delivery returns what settles the lock.
func (l Lock) Delivery() Delivery { return Delivery{holder: uint64(l)} }

func (d Delivery) isTimed() bool { return d.page == nil }

// lockGrain, in milliseconds, is the least time between two passes over the locks. A lock
// is refused from the moment that it expires; only its message's return can be this late.
const lockGrain = 100

// locks holds the timed locks of messages and sessions. Most are settled long before
// they expire, so they are not kept in order: the alarm passes over all of them.
type locks struct {
	messages map[Lock]messageLock
	sessions map[*Consumer]struct{} // that hold one, or wait for one
	last     Lock
	alarm    alarm
	at       int64 // when it rings
}

// messageLock lasts until a time on the monotonic clock, or as long as a session's lock.
type messageLock struct {
	spot
	until   int64
	session *sessionHold
}

func (m messageLock) end() int64 {
	if m.session != nil {
		return m.session.until
	}
	return m.until
}

func (all *locks) init() {
	all.messages, all.last = map[Lock]messageLock{}, Lock(rand.Uint64()>>1)
}

func (all *locks) remove(l Lock) {
	if session := all.messages[l].session; session != nil {
		delete(session.locks, l)
	}
	delete(all.messages, l)
}

// lockMessage gives a held message a timed lock, and returns when that ends by the wall clock.
func (b *Broker) lockMessage(at spot, session *sessionHold) (Delivery, int64) {
	b.locks.last++
	lock := messageLock{spot: at, session: session}
	if session != nil {
		session.locks[b.locks.last] = struct{}{}
	} else {
		lock.until = b.lockEnd(at.queue())
	}
	b.locks.messages[b.locks.last] = lock
	return b.locks.last.Delivery(), b.wallTime(lock.end())
}

// lockEnd returns when a lock that is taken now ends, and makes sure that this is noticed.
func (b *Broker) lockEnd(q *queue) int64 {
	until := b.monotonic() + q.entity.properties.lockDuration()
	b.watchLocks(until)
	return until
}

// wallTime is for a client, which renews its locks by its own clock.
func (b *Broker) wallTime(monotonic int64) int64 {
	return b.clock.toClient(b.now) + monotonic - b.monotonic()
}

func (b *Broker) watchLocks(at int64) {
	if all := &b.locks; !all.alarm.armed || at < all.at {
		all.at = at
		all.alarm.set(b, time.Duration(at-b.monotonic())*time.Millisecond, (*Broker).expireLocks)
	}
}

func (b *Broker) expireLocks() {
	all, now, next := &b.locks, b.monotonic(), int64(0)
	for c := range all.sessions {
		if c.hold.until <= now {
			c.end(c.errSessionOver())
		} else {
			next = earlier(next, c.hold.until)
		}
	}
	var expired []Lock
	for l, lock := range all.messages {
		if lock.end() <= now {
			expired = append(expired, l)
		} else {
			next = earlier(next, lock.end())
		}
	}
	slices.Sort(expired)
	b.endLocks(expired, lapsed)
	if next != 0 {
		b.watchLocks(max(next, now+lockGrain))
	} else {
		all.messages = map[Lock]messageLock{} // gives back what a burst has left
	}
}

// endLocks returns the messages of locks that nobody has settled, oldest first.
func (b *Broker) endLocks(ended []Lock, how Ending) (ticket Ticket) {
	for i, l := range ended {
		ticket = max(ticket, b.settleHeld(b.locks.messages[l].spot, &Settlement{Delivery: l.Delivery(), Outcome: how.outcome(i)}))
		b.locks.remove(l)
	}
	return ticket
}

// returnAllLocks leaves nothing in doubt at a clean stop.
func (b *Broker) returnAllLocks() Ticket {
	return b.endLocks(slices.Sorted(maps.Keys(b.locks.messages)), Interrupted)
}

// ErrLockLost refuses a settlement of a timed lock that is over.
var ErrLockLost = Errorf(LockLost, "the message's lock has expired, or the message has already been settled")

func (b *Broker) findLock(l Lock) (messageLock, error) {
	lock, ok := b.locks.messages[l]
	if !ok || lock.end() <= b.monotonic() || lock.queue().entity.ended != nil {
		return lock, ErrLockLost
	}
	return lock, nil
}

// checkSettlement returns the message of a settlement whose lock is timed, if it can be carried out.
func (b *Broker) checkSettlement(s *Settlement) (spot, error) {
	lock, err := b.findLock(s.Delivery.Lock())
	switch {
	case err != nil:
	case s.Outcome == Reject && lock.queue().part != Main:
		err = Errorf(NotAllowed, "a dead letter cannot be dead-lettered again")
	case s.Details != nil && s.Details.Changes != "" && len(lock.amendment().Then(s.Details.Changes)) > maxChanges:
		err = Errorf(TooLarge, "the changes to the message's properties are over the limit of %d bytes", maxChanges)
	}
	return lock.spot, err
}

func (b *Broker) checkSettlements(settlements []Settlement) error {
	for i := range settlements {
		if s := &settlements[i]; s.Delivery.isTimed() {
			if _, err := b.checkSettlement(s); err != nil {
				return err
			}
		}
	}
	return nil
}

// Claim is for a settlement of a timed lock that will be given to Commit. It returns the error
// that it would meet now, or if the transaction already has an outcome for that message.
func (t *Tx) Claim(s Settlement) error {
	t.client.broker.lock()
	defer t.client.broker.mu.Unlock()
	return t.claim(&s)
}

func (t *Tx) claim(s *Settlement) error {
	l := s.Delivery.Lock()
	if _, err := t.client.broker.checkSettlement(s); err != nil || t.claimed[l] {
		return cmp.Or(err, ErrLockLost)
	}
	if s.Details != nil {
		if err := t.grow(len(s.Details.Changes)/bytesPerUnit, len(s.Details.Changes)); err != nil {
			return err
		}
	}
	if t.claimed == nil {
		t.claimed = map[Lock]bool{}
	}
	t.claimed[l] = true
	return nil
}

// KeepLive is slices.DeleteFunc for the locks that have ended.
func (c *Client) KeepLive(all []Lock) []Lock {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	return slices.DeleteFunc(all, func(l Lock) bool { return c.broker.locks.messages[l].page == nil })
}
