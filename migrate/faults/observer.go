package faults

import (
	"errors"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
	"github.com/busbar-mq/busbar/protocols/watch"
)

var (
	errCut      = errors.New("a provoked fault has cut the connection")
	errBusy     = frame.Errorf(servicebus.CondServerBusy, "the server is busy (a provoked fault): wait, and try again")
	errLockLost = core.Errorf(core.LockLost, "the lock on one of its messages was lost (a provoked fault)")
)

// Watch implements watch.Watcher. Sends through the JSON API are spared, so that a test can always set itself up.
func (s *Set) Watch(c *watch.Connection) (watch.Observer, error) {
	if c.Protocol == "http" {
		return nil, nil
	}
	return &observer{faults: s, connection: c}, nil
}

// observer brings the faults down on one connection.
type observer struct {
	watch.Indifferent
	faults     *Set
	connection *watch.Connection
	// isCut says that the network has gone. Frames that had been read by then count for nothing, as if still on their way.
	isCut bool
	// inDoubt holds the transactions whose commit is to go unconfirmed.
	inDoubt map[*core.Tx]struct{}
}

func (o *observer) strikes(kind, moment string, e *core.Entity) bool {
	if o.isCut {
		return false
	}
	struck, delay := o.faults.strike(kind, moment, e)
	if delay > 0 {
		o.connection.Delay(delay)
	}
	return struck
}

func (o *observer) cut() {
	o.isCut = true
	o.connection.Cut(errCut)
}

// loseConfirmation cuts the connection once the change is sure to be made: now, or when its transaction commits.
func (o *observer) loseConfirmation(tx *core.Tx) {
	if tx == nil {
		o.cut()
		return
	}
	if o.inDoubt == nil {
		o.inDoubt = map[*core.Tx]struct{}{}
	}
	o.inDoubt[tx] = struct{}{}
}

func (o *observer) Sending(_ *watch.Link, s *core.Send) error {
	o.strikes(Latency, OnSend, s.To)
	if o.isCut || o.strikes(DropConnection, OnSend, s.To) {
		o.cut()
		return errCut
	}
	if o.strikes(ServerBusy, OnSend, s.To) {
		return errBusy
	}
	mayDouble := false
	if o.faults.each(Duplicate, OnSend, s.To, func(*fault, string) { mayDouble = true }); mayDouble {
		s.KeepWhole()
	}
	return nil
}

func (o *observer) Sent(_ *watch.Link, s *core.Send) {
	if s.Err != nil {
		return
	}
	if whole := s.Whole(); whole != nil && o.strikes(Duplicate, OnSend, s.To) {
		again := []core.Send{{To: s.To, Tx: s.Tx}}
		if again[0].Message.Parse(whole) == nil {
			o.connection.Client.Send(again) // a refusal is one that the sender's own retry would have met
			s.Ticket = max(s.Ticket, again[0].Ticket)
		}
	}
	if o.strikes(LostConfirmation, OnSend, s.To) {
		o.loseConfirmation(s.Tx)
	}
}

func (o *observer) Settling(l *watch.Link, tx *core.Tx, s *core.Settlement) {
	if s.Outcome == core.Release || s.Err != nil { // the application never had the message, or the settlement fails anyway
		return
	}
	o.strikes(Latency, OnSettle, l.Entity)
	switch {
	case o.isCut || o.strikes(DropConnection, OnSettle, l.Entity):
		if o.cut(); o.connection.Client.ServiceBus && s.Delivery.Lock() != 0 {
			s.Err = errCut // its lock outlasts the connection
		} else {
			*s = core.Settlement{Delivery: s.Delivery, Outcome: core.Redeliver}
		}
		return
	case o.strikes(LostLock, OnSettle, l.Entity):
		o.loseLock(tx, s)
		return
	case s.Outcome == core.Complete && o.strikes(Duplicate, OnSettle, l.Entity):
		s.Outcome = core.Redeliver
	}
	if o.strikes(LostConfirmation, OnSettle, l.Entity) {
		o.loseConfirmation(tx)
	}
}

// loseLock lets a timed lock run out just before its settlement. A message that is held without one meets the same end.
func (o *observer) loseLock(tx *core.Tx, s *core.Settlement) {
	if lock := s.Delivery.Lock(); lock != 0 {
		o.connection.Client.ExpireLock(lock)
		return
	}
	if *s = (core.Settlement{Delivery: s.Delivery, Outcome: core.Abandon}); tx != nil {
		tx.Doom(errLockLost)
	}
}

func (o *observer) Committing(*core.Tx) error {
	if o.isCut {
		return errCut
	}
	return nil
}

func (o *observer) Discharged(tx *core.Tx, committed bool) {
	if _, inDoubt := o.inDoubt[tx]; inDoubt && committed {
		o.cut()
	}
	delete(o.inDoubt, tx)
}
