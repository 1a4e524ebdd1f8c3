package core

import (
	"github.com/busbar-mq/busbar/core/budget"
)

// Source is a queue that can be received from. Its methods may be called by any
// goroutine. They wait for the disk, and return once their change is stored.
type Source struct {
	Entity *Entity
	Part   Part
}

func (s Source) String() string {
	if s.Part == Main {
		return s.Entity.String()
	}
	return "the dead-letter queue of " + s.Entity.String()
}

func (s Source) errNoSessions() error { return Errorf(NotAllowed, "%s does not have sessions", s) }

func (e *Entity) errNeedsSession() error {
	return Errorf(NotAllowed, "%s requires sessions, so a receiver must accept one", e)
}

// open returns the queue, for an operator, who may see to it while receivers are kept out.
func (s Source) open() (*queue, error) {
	switch e := s.Entity; {
	case e.ended != nil:
		return nil, e.errGone()
	case e.queue == nil:
		return nil, Errorf(NotAllowed, "%s holds no messages: receive from one of its subscriptions", e)
	}
	return s.Entity.part(s.Part), nil
}

func (s Source) forReceiving() (*queue, error) {
	q, err := s.open()
	if err != nil {
		return nil, err
	}
	if s.Entity.properties.ReceiveDisabled {
		return nil, s.Entity.errDisabled("receiving")
	}
	s.Entity.touch()
	return q, nil
}

// Retrieved is a whole message, as amended, that was had without a consumer.
type Retrieved struct {
	Data []byte
	Facts
	// Due is when a message that is held back will be delivered, by the clients' clock, or 0.
	Due int64
}

const (
	// A peek stops early once it has this many bytes.
	maxPeekBytes = 4 << 20
	// maxRetrievedBytes bounds a request for several deferred messages.
	maxRetrievedBytes = 64 << 20
)

// Peek returns up to count messages from a sequence number on, and changes nothing.
// It shows locked, deferred and scheduled ones too. With a session ID, it shows only that session's.
// The tab, unless nil, is charged for the messages before they are read.
func (s Source) Peek(tab *budget.Tab, from uint64, count int, sessionID string) ([]Retrieved, error) {
	b := s.Entity.broker
	b.lock()
	defer b.mu.Unlock()
	var queues []*queue
	if e := s.Entity; e.queue != nil || e.ended != nil {
		q, err := s.open()
		if err != nil {
			return nil, err
		}
		e.touch()
		queues = append(queues, q)
	}
	if s.Part == Main && sessionID == "" {
		queues = append(queues, s.Entity.part(scheduled))
	}
	var seen []spot
	defer func() { unpinAll(seen) }()
	bytes := 0
	err := b.scan(queues, from, sessionID, func(at spot) bool {
		r := at.ref()
		uncommitted := at.queue().part == scheduled && r.flags&flagStuck != 0
		if len(seen) < count && !uncommitted && (r.state != ready || !r.expired(b.now)) {
			at.pin()
			seen, bytes = append(seen, at), bytes+int(r.body.Size)
		}
		return len(seen) < count && bytes < maxPeekBytes
	})
	if err != nil {
		return nil, err
	}
	return b.retrieve(seen, tab)
}

func unpinAll(pinned []spot) {
	for _, at := range pinned {
		at.unpin()
	}
}

// ReceiveDeferred takes deferred messages by their sequence numbers, or none if one
// cannot be had. An entity with sessions needs the one that they belong to; others take nil. See Peek for the tab.
func (s Source) ReceiveDeferred(tab *budget.Tab, numbers []uint64, mode Mode, in *Session) (got []Retrieved, err error) {
	b := s.Entity.broker
	err = b.change(func() (ticket Ticket, err error) {
		q, hold, err := s.forSession(in)
		if err != nil {
			return 0, err
		}
		taken, err := b.takeNumbered(q, numbers, "deferred", func(at spot) bool {
			r := at.ref()
			if r.state == deferred && r.expired(b.now) {
				ticket = b.expire(at)
				return false
			}
			return r.state == deferred && (hold == nil || r.group == hold.session.number)
		})
		if err != nil {
			return ticket, err
		}
		if err = checkRetrievable(taken); err == nil {
			got, err = b.retrieve(taken, tab)
		}
		if err == nil {
			_, hold, err = s.forSession(in) // the lock was let go meanwhile
		}
		switch {
		case err != nil:
			return decideEach(taken, putBack), err
		case mode == ReceiveAndDelete:
			return decideEach(taken, b.discard), nil
		}
		for i, at := range taken {
			got[i].Delivery, got[i].LockedUntil = b.lockMessage(at, hold)
		}
		return 0, nil
	})
	return got, err
}

func checkRetrievable(held []spot) error {
	size := 0
	for _, at := range held {
		size += int(at.ref().body.Size)
	}
	if size > maxRetrievedBytes && len(held) > 1 {
		return Errorf(OverLimit, "the messages have more than %d bytes together: ask for fewer at once", maxRetrievedBytes)
	}
	return nil
}

func (s Source) forSession(in *Session) (*queue, *sessionHold, error) {
	q, err := s.forReceiving()
	switch {
	case err != nil || q.sessions == nil:
		return q, nil, err
	case in == nil:
		return nil, nil, s.Entity.errNeedsSession()
	}
	hold, err := in.hold()
	return q, hold, err
}

// Purge removes up to limit waiting messages that were enqueued by a time, in epoch
// milliseconds, and returns how many. With a session ID, it removes only that session's.
func (s Source) Purge(limit int, by int64, sessionID string) (removed int, err error) {
	b := s.Entity.broker
	err = b.change(func() (ticket Ticket, err error) {
		q, err := s.open()
		if err != nil {
			return 0, err
		}
		if sessionID != "" && q.sessions == nil {
			return 0, s.errNoSessions()
		}
		last, by := q.lastSeq, b.clock.fromClient(by)
		err = b.scan([]*queue{q}, 0, sessionID, func(at spot) bool {
			r := at.ref()
			more := r.seq < last
			if removed < limit && (r.state == ready || r.state == delayed) && r.enqueued <= by {
				ticket, removed = max(ticket, b.discard(at)), removed+1
			}
			return more && removed < limit
		})
		return ticket, err
	})
	return removed, err
}
