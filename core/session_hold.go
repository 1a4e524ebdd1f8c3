package core

import (
	"container/list"
	"maps"
	"slices"
	"time"
)

// SessionRequest asks for one session's messages.
type SessionRequest struct {
	// ID is a SessionName. The session need not have messages yet. If it is empty, the
	// consumer takes the next free one that has, and is ended with Timeout after Wait.
	ID   string
	Wait time.Duration
}

// SessionSink is the sink of a consumer that asks for a session.
type SessionSink interface {
	Sink
	// SessionLocked comes before any message. until is in epoch milliseconds.
	SessionLocked(id string, until int64)
}

// sessionHold is a consumer's lock on a session, or its wait for one.
type sessionHold struct {
	session   *session // nil while it waits
	inWaiting *list.Element
	until     int64 // on the monotonic clock
	announced bool
	locks     map[Lock]struct{} // of the messages that it has out
}

func (c *Consumer) askForSession(request *SessionRequest) error {
	b, e, all := c.client.broker, c.queue.entity, c.queue.sessions
	switch {
	case all == nil:
		return Errorf(NotAllowed, "%s does not have sessions, so a receiver cannot accept one", Source{e, c.queue.part})
	case c.filter != nil || c.mode == Browse:
		return Errorf(NotAllowed, "a receiver of one session cannot have a selector or browse")
	}
	c.hold, c.timed = &sessionHold{locks: map[Lock]struct{}{}}, true
	if request.ID == "" {
		c.hold.inWaiting, c.hold.until = all.waiting.PushBack(c), b.monotonic()+max(request.Wait.Milliseconds(), 1)
		b.watchLocks(c.hold.until)
		include(&b.locks.sessions, c)
		c.queue.dispatch()
		return nil
	}
	if s := all.byName[request.ID]; s != nil && s.holder != nil {
		if hold := s.holder.hold; hold == nil || hold.until > b.monotonic() {
			return Errorf(SessionBusy, "session %q of %s is held by another receiver", request.ID, e)
		}
		s.holder.end(s.holder.errSessionOver())
	}
	include(&b.locks.sessions, c)
	c.takeSession(all.named(request.ID))
	return nil
}

func (c *Consumer) takeSession(s *session) {
	c.stopWaiting()
	c.hold.session, c.hold.until = s, c.client.broker.lockEnd(c.queue)
	c.queue.sessions.setHolder(s, c)
	c.notify()
}

func (c *Consumer) stopWaiting() {
	if c.hold.inWaiting != nil {
		c.queue.sessions.waiting.Remove(c.hold.inWaiting)
		c.hold.inWaiting = nil
	}
}

// announceSession tells the sink of its session, and reports whether it has one.
func (c *Consumer) announceSession() bool {
	hold := c.hold
	if hold.session != nil && !hold.announced {
		hold.announced = true
		c.sink.SessionLocked(hold.session.name, c.client.broker.wallTime(hold.until))
	}
	return hold.announced
}

func (c *Consumer) errSessionOver() error {
	if s := c.hold.session; s != nil {
		return Errorf(SessionLockLost, "the lock on session %q of %s has expired", s.name, c.queue.entity)
	}
	return Errorf(Timeout, "no session of %s became available in time", c.queue.entity)
}

// leaveSession returns the messages that are out in the same step, so that the next holder gets them first.
func (c *Consumer) leaveSession(how Ending) {
	b, q := c.client.broker, c.queue
	delete(b.locks.sessions, c)
	c.stopWaiting()
	c.client.note(b.endLocks(slices.Sorted(maps.Keys(c.hold.locks)), how))
	if s := c.hold.session; s != nil {
		if q.sessions.setHolder(s, nil); s.ready.len() > 0 {
			q.rewindCursors()
		}
	}
}

// stir has the next dispatch look for the holder's messages.
func (c *Consumer) stir() {
	if all := c.queue.sessions; !c.hungry && c.hold.announced {
		c.hungry, all.stirred = true, append(all.stirred, c)
	}
}

// feedFromSession serves one holder. Nobody else wants its messages, and trying all
// the others that are blocked each time would take the square of their number.
func (c *Consumer) feedFromSession() {
	q, budget := c.queue, maxScan
	if q.pace.roll(q.broker.now); q.returning > 0 || c.fillFromSession(&budget) {
		c.stir()
	}
}

// fillFromSession assigns the holder what it has room for, and reports whether it must be tried again.
func (c *Consumer) fillFromSession(budget *int) (again bool) {
	result := found
	for result == found && !c.closed && c.hasRoom() {
		result = c.takeNext(budget)
	}
	return result == blocked && !c.closed
}

func (c *Consumer) findInSession(budget *int) (spot, verdict) {
	b, s := c.client.broker, c.hold.session
	for first := true; s != nil && s.ready.len() > 0; first, *budget = false, *budget-1 {
		if !first && *budget <= 0 {
			c.queue.markDirty()
			return spot{}, blocked
		}
		switch at, cold := c.queue.lookUp(s.ready.all()[0]); {
		case cold != nil:
			if !b.loadPage(cold) {
				return spot{}, blocked
			}
		case at.ref().expired(b.now):
			b.expire(at)
		default:
			return at, c.accepts(at)
		}
	}
	return spot{}, nothing
}

// Session is a session as a client that holds it names it. Its methods may be called by any goroutine.
type Session struct {
	Source
	Holder *Client
	ID     string
}

func (s Session) hold() (*sessionHold, error) {
	q, err := s.forReceiving()
	if err != nil {
		return nil, err
	}
	if q.sessions == nil {
		return nil, s.errNoSessions()
	}
	if found := q.sessions.byName[s.ID]; found != nil && found.holder != nil && found.holder.client == s.Holder {
		if hold := found.holder.hold; hold != nil && hold.until > q.broker.monotonic() {
			return hold, nil
		}
	}
	return nil, Errorf(SessionLockLost, "this connection holds no lock on session %.200q of %s: it may have expired", s.ID, s.Entity)
}

// Check returns an error unless the client holds the session.
func (s Session) Check() error {
	s.Entity.broker.lock()
	defer s.Entity.broker.mu.Unlock()
	_, err := s.hold()
	return err
}

// Renew extends the lock on the session and its messages, and returns its end in epoch milliseconds.
func (s Session) Renew() (int64, error) {
	b := s.Entity.broker
	b.lock()
	defer b.mu.Unlock()
	hold, err := s.hold()
	if err != nil {
		return 0, err
	}
	hold.until = b.lockEnd(s.Entity.queue)
	return b.wallTime(hold.until), nil
}
