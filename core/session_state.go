package core

import (
	"maps"
	"slices"

	"github.com/busbar-mq/busbar/wal"
)

// maxSessionState is in bytes. A state is one record, which stays on disk like a body.
const maxSessionState = ChunkSize

// SetState stores the session's state, or clears it if that is nil. tx may be nil.
func (s Session) SetState(state []byte, tx *Tx) error {
	if len(state) > maxSessionState {
		return Errorf(TooLarge, "a session's state has %d bytes, which is over the limit of %d", len(state), maxSessionState)
	}
	b, state := s.Entity.broker, slices.Clone(state)
	return b.change(func() (Ticket, error) {
		if err := b.admitSend(maxPendingBytes); err != nil && state != nil {
			return 0, err
		}
		if q := s.Entity.queue; state != nil && q != nil {
			if err := q.sessions.admit(); err != nil {
				return 0, err
			}
		}
		return tx.perform(1+len(state)/bytesPerUnit, txStep{
			check:  func() error { _, err := s.hold(); return err },
			commit: func() Ticket { return s.emitState(state) },
		})
	})
}

func (s Session) emitState(state []byte) Ticket {
	b, present := s.Entity.broker, 0
	if state != nil {
		b.emit(recordBody, state)
		present = 1
	}
	b.record = putUint(putUint(putBytes(putUint(b.record[:0], s.Entity.queue.id()), s.ID), b.now), present)
	s.Entity.queue.lastTicket = b.emit(recordSessionState, b.record)
	return s.Entity.queue.lastTicket
}

func (b *Broker) applySessionState(d *decoder) {
	q, name, now, present := b.readQueue(d), string(d.bytes()), int64(d.uint()), d.below(2) == 1
	if d.err != nil || q.sessions == nil || present && b.commits.lastBody.Kind != recordBody {
		d.fail()
		return
	}
	s := q.sessions.named(name)
	if s.hasState() {
		b.release(s.state.Location)
	}
	if s.state, s.updated = (blob{}), now; present {
		s.state.Location = b.commits.lastBody.Location
		if b.hold(s.state.Location); !b.recovering {
			s.state.cached = b.bodies.cache.put(b.commits.lastBody.Data)
		}
	}
	q.sessions.review(s)
}

func (all *sessions) eachState(visit func(wal.Location)) {
	for _, s := range all.byName {
		if s.hasState() {
			visit(s.state.Location)
		}
	}
}

// State returns the session's state, or nil if it has none.
func (s Session) State() ([]byte, error) {
	b := s.Entity.broker
	b.lock()
	defer b.mu.Unlock()
	for {
		hold, err := s.hold()
		if err != nil || !hold.session.hasState() {
			return nil, err
		}
		stored := hold.session.state
		state, err := b.fetchBlobs([]byte{}, []blob{stored})
		switch {
		case err == nil:
			return state, nil
		case hold.session.state == stored && s.Entity.ended == nil: // else its file may be gone by now
			return nil, b.unreadable(s.Entity.queue, err)
		}
	}
}

// Sessions returns a page of the IDs of the sessions that have messages or a state, in order.
// With since set, in epoch milliseconds, it takes only those whose state was set after that.
func (s Source) Sessions(since int64, skip, top int) ([]string, error) {
	b := s.Entity.broker
	b.lock()
	defer b.mu.Unlock()
	q, err := s.forReceiving()
	if err != nil {
		return nil, err
	}
	all := q.sessions
	if all == nil {
		return nil, s.errNoSessions()
	}
	var page []string
	for _, name := range all.sortedNames() {
		if len(page) >= top {
			break
		}
		if found := all.byName[name]; found != nil && found.hasContent() && (since == 0 || found.updated > since) {
			if skip--; skip < 0 {
				page = append(page, name)
			}
		}
	}
	return page, nil
}

// sortedNames lets go of the lock while it sorts, so some of the sessions may have gone since.
func (all *sessions) sortedNames() []string {
	if all.sorted != nil {
		return all.sorted
	}
	b, names, changes := all.queue.broker, slices.Collect(maps.Keys(all.byName)), all.changes
	b.mu.Unlock()
	slices.Sort(names)
	b.lock()
	if changes == all.changes {
		all.sorted = names
	}
	return names
}
