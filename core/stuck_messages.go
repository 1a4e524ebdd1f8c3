package core

import (
	"github.com/busbar-mq/busbar/core/message"
)

// What an operator does about stuck messages. Each call takes sequence numbers, of messages
// that nobody holds, and fails if one is missing.

func isAtRest(at spot) bool {
	state := at.ref().state
	return state == ready || state == delayed || state == deferred
}

func (s Source) takeAtRest(numbers []uint64) ([]spot, error) {
	q, err := s.open()
	if err != nil {
		return nil, err
	}
	return q.broker.takeNumbered(q, numbers, "waiting", isAtRest)
}

// Remove deletes all of the messages, or none.
func (s Source) Remove(numbers []uint64) error {
	b := s.Entity.broker
	return b.change(func() (Ticket, error) {
		taken, err := s.takeAtRest(numbers)
		return decideEach(taken, b.discard), err
	})
}

// Waiting returns the sequence numbers of up to count messages that nobody holds, from one number to another.
func (s Source) Waiting(from, to uint64, count int) (numbers []uint64, err error) {
	b := s.Entity.broker
	b.lock()
	defer b.mu.Unlock()
	q, err := s.open()
	if err != nil {
		return nil, err
	}
	err = b.scan([]*queue{q}, from, "", func(at spot) bool {
		if seq := at.ref().seq; seq > to || len(numbers) == count {
			return false
		} else if isAtRest(at) {
			numbers = append(numbers, seq)
		}
		return true
	})
	return numbers, err
}

// LastSequence returns the highest sequence number that the source has given out.
func (s Source) LastSequence() uint64 {
	s.Entity.broker.mu.Lock()
	defer s.Entity.broker.mu.Unlock()
	if q := s.Entity.parts[s.Part]; q != nil {
		return q.lastSeq
	}
	if q := s.Entity.parts[scheduled]; q != nil && s.Part == Main { // a topic has no other messages
		return q.lastSeq
	}
	return 0
}

// freshStart is what a dead letter loses when it is resubmitted. Its own expiry goes, as that may be what killed it.
var freshStart = message.Amendment("").WithTTL(0).WithAnnotation(message.AnnotationDeadLetterSource, nil).
	WithProperty(PropertyDeadLetterReason, nil).WithProperty(PropertyDeadLetterDescription, nil)

// Resubmit gives dead letters back, as new messages with changes, to the queue or subscription where each died.
// No rule or duplicate history sees them again. It also takes those that were forwarded to another
// queue, for which may says whether the caller can send to the path. It returns how many it moved before any error.
func (s Source) Resubmit(numbers []uint64, changes message.Amendment, may func(path string) error) (moved int, err error) {
	for moved < len(numbers) && err == nil {
		var round int
		round, err = s.resubmitSome(numbers[moved:], freshStart.Then(changes), may)
		moved += round
	}
	return moved, err
}

// resubmitSome is one round of Resubmit, which is as much as is worth having in memory.
func (s Source) resubmitSome(numbers []uint64, changes message.Amendment, may func(string) error) (moved int, err error) {
	b := s.Entity.broker
	err = b.change(func() (ticket Ticket, err error) {
		if err := b.admitSend(maxPendingBytes); err != nil {
			return 0, err
		}
		taken, err := s.takeAtRest(numbers[:min(len(numbers), maxMoved)])
		if err != nil {
			return 0, err
		}
		defer func() { decideEach(taken[moved:], putBack) }()
		heads, err := b.fetchHeads(taken)
		if err != nil {
			return 0, err
		}
		b.mu.Unlock() // finding a path and asking about it both take the lock
		homes, err := s.homesOf(heads, may)
		if b.lock(); s.Entity.ended != nil {
			return 0, s.Entity.errGone()
		}
		for i, home := range homes {
			done, refusal := b.transfer(taken[i], heads[i].stored, changes, func(t trip) error { return b.router.takeBack(home, t) })
			if refusal != nil {
				return ticket, refusal
			}
			if ticket, moved = max(ticket, done), moved+1; s.Entity.ended != nil {
				return ticket, s.Entity.errGone()
			}
		}
		return ticket, err
	})
	return moved, err
}

// homesOf returns where each of the messages died, up to the first for which that fails.
func (s Source) homesOf(heads []fetchedHead, may func(string) error) (homes []*Entity, err error) {
	for _, head := range heads {
		home := s
		if s.Part != DeadLetters {
			path, _ := amendedHead(head.stored, head.amendment).Annotation(message.AnnotationDeadLetterSource).Text()
			if len(path) == 0 {
				return homes, Errorf(NotAllowed, "message %d of %s is not a forwarded dead letter", head.seq, s)
			}
			if err := may(string(path)); err != nil {
				return homes, err
			}
			if home, err = s.Entity.broker.ResolvePath(ParsePath(string(path)), KindQueue); err != nil {
				return homes, err
			}
		}
		homes = append(homes, home.Entity)
	}
	return homes, nil
}

// takeBack routes a message straight to a queue or subscription. No quota refuses it, as that would leave it stuck.
func (r *router) takeBack(e *Entity, t trip) error {
	switch {
	case e.ended != nil:
		return e.errGone()
	case e.properties.SendDisabled:
		return e.errDisabled("sending")
	case e.properties.RequiresSession:
		if _, err := sessionIn(e, t.message); err != nil {
			return err
		}
	}
	t.expires = 0
	r.place(e, t)
	return nil
}

type fetchedHead struct {
	seq       uint64
	stored    []byte
	amendment message.Amendment
}

// fetchHeads reads the first chunks of some of the held messages: at least one. It lets go of the lock meanwhile.
func (b *Broker) fetchHeads(held []spot) ([]fetchedHead, error) {
	var heads []fetchedHead
	var chunks []blob
	size := 0
	for _, at := range held {
		if size >= maxMovedBytes {
			break
		}
		first, _ := b.chunk(&at.ref().body, 0)
		heads = append(heads, fetchedHead{seq: at.ref().seq, amendment: at.amendment()})
		chunks, size = append(chunks, *first), size+int(first.Size)
	}
	data, err := b.fetchBlobs(make([]byte, 0, size), chunks)
	if err != nil {
		return nil, b.unreadable(held[0].queue(), err)
	}
	for i, chunk := range chunks {
		heads[i].stored, data = data[:chunk.Size], data[chunk.Size:]
	}
	return heads, nil
}
