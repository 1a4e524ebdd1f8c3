package core

import "slices"

// What can be asked of a timed lock by its name, without the consumer that took it.

// RenewLocks extends locks on the source's messages, and returns when each now ends, in epoch milliseconds.
func (s Source) RenewLocks(renewed []Lock) ([]int64, error) {
	b := s.Entity.broker
	b.lock()
	defer b.mu.Unlock()
	ends := make([]int64, len(renewed))
	for i, l := range renewed {
		lock, err := s.findLock(l)
		if err != nil {
			return nil, err
		}
		if lock.session == nil {
			lock.until = b.lockEnd(lock.queue())
			b.locks.messages[l] = lock
		}
		ends[i] = b.wallTime(lock.end())
	}
	s.Entity.touch()
	return ends, nil
}

// findLock keeps a client that may listen to one entity from the locks of another.
func (s Source) findLock(l Lock) (messageLock, error) {
	lock, err := s.Entity.broker.findLock(l)
	if err == nil && lock.queue().entity != s.Entity {
		err = ErrLockLost
	}
	return lock, err
}

// SettleLocks gives the same outcome to messages of the source, or to none if a lock is lost. tx may be nil.
func (s Source) SettleLocks(settled []Lock, outcome Outcome, details *Details, tx *Tx) error {
	b := s.Entity.broker
	if settled = slices.Compact(slices.Sorted(slices.Values(settled))); details != nil && len(settled)*len(details.Changes) > maxPendingBytes {
		return Errorf(OverLimit, "the changes to all the messages come to more than %d bytes: settle fewer at once", maxPendingBytes)
	}
	settlements := make([]Settlement, len(settled))
	for i, l := range settled {
		settlements[i] = Settlement{Delivery: l.Delivery(), Outcome: outcome, Details: details}
	}
	return b.change(func() (Ticket, error) {
		for _, l := range settled {
			if _, err := s.findLock(l); err != nil {
				return 0, err
			}
		}
		for i := 0; tx != nil && i < len(settled); i++ {
			if err := tx.claim(&settlements[i]); err != nil {
				return 0, err
			}
		}
		s.Entity.touch()
		return tx.perform(len(settled), txStep{
			check:  func() error { return b.checkSettlements(settlements) },
			commit: func() Ticket { return b.settleAll(settlements) },
		})
	})
}

// ExpireLock makes a timed lock run out now, and with it the lock on its session if it has one.
func (c *Client) ExpireLock(l Lock) {
	b := c.broker
	b.lock()
	defer b.mu.Unlock()
	switch lock, err := b.findLock(l); {
	case err != nil:
	case lock.session != nil:
		holder := lock.session.session.holder
		holder.end(holder.errSessionOver())
	default:
		c.note(b.endLocks([]Lock{l}, lapsed))
	}
}
