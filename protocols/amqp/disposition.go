package amqp

import (
	"slices"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

func isOutcome(kind frame.StateKind) bool {
	return kind == frame.StateAccepted || kind == frame.StateRejected || kind == frame.StateReleased || kind == frame.StateModified
}

func (s *session) disposition(body []byte) error {
	var d frame.Disposition
	if err := d.Decode(body); err != nil {
		return err
	}
	// We keep nothing about what the peer sent once it is answered, and progress short of an outcome changes nothing.
	if d.Role == frame.RoleSender || !d.Settled && !isOutcome(d.State.Kind) {
		return nil
	}
	last := d.Last.Or(d.First)
	if last < d.First && int32(last-d.First) < 0 { // backwards, not across the wrap
		return nil
	}
	var tx *transaction
	var unknown error
	if d.State.Transactional {
		tx, unknown = s.conn.transaction(d.State.TxnID)
	}
	first := s.nextDelivery - int64(uint32(s.nextDelivery)-d.First) // the latest delivery that had this ID
	entries := s.unsettled.between(first, first+int64(last-d.First))
	if !slices.ContainsFunc(entries, func(e unsettledEntry) bool { return e.link != nil }) {
		if tx != nil && (s.requeued || s.conn.client.ServiceBus) {
			tx.core.Doom(errAlreadyReturned) // committing would have the message processed twice
		}
		if s.conn.client.ServiceBus && !d.Settled && last == d.First {
			s.answerForgotten(d.First)
		}
	}
	for i := range entries {
		switch entry := &entries[i]; {
		case entry.link == nil:
		case entry.tx != nil: // it has its outcome, so at most it is being settled
			if d.Settled {
				s.unsettled.remove(entry)
			}
		case unknown != nil:
			entry.link.fail(unknown)
		case entry.link.serviceBus:
			s.settleTimed(entry, &d, tx)
		default:
			s.settle(entry, &d, tx)
		}
	}
	return nil
}

func (s *session) settle(entry *unsettledEntry, d *frame.Disposition, tx *transaction) {
	c, o, state := s.conn, entry.link, &d.State
	if !isOutcome(state.Kind) {
		state = &o.defaultOutcome
	}
	answer := frame.State{Kind: state.Kind, DeliveryFailed: state.DeliveryFailed, UndeliverableHere: state.UndeliverableHere}
	switch {
	case o.consumer.Mode == core.Browse:
	case tx == nil:
		entry.translate(state, nil, c.batch.addSettlement())
	default:
		var settlement core.Settlement
		entry.translate(state, tx, &settlement)
		if tx.consume(entry, settlement, answer); !d.Settled && !o.settleSecond {
			entry.tx = tx // it stays with the link unless the transaction commits
			return
		}
		answer.Transactional, answer.TxnID = true, tx.id[:]
	}
	if !d.Settled {
		c.batch.borrow()
		c.batch.tell = true
		if tx == nil && o.consumer.Mode == core.PeekLock && entry.delivery.Lock() != 0 { // the answer depends on whether it is still held
			c.replies = append(c.replies, newReply(o.link, awaitsBatch, uint32(entry.id), true, &answer))
			c.replies[len(c.replies)-1].settlement = len(c.batch.settlements)
		} else {
			c.reply(o.link, awaitsBatch, uint32(entry.id), true, &answer)
		}
	}
	s.unsettled.remove(entry)
}

// translate fills in a zero settlement from an outcome, as any watcher would have it.
func (e *unsettledEntry) translate(state *frame.State, tx *transaction, s *core.Settlement) {
	s.Delivery, s.Outcome = e.delivery, core.Release
	switch state.Kind {
	case frame.StateAccepted:
		s.Outcome = core.Complete
	case frame.StateRejected:
		s.Outcome, s.Details = core.Reject, &core.Details{Cause: core.Cause{Reason: "Rejected"}}
		if state.Error != nil && state.Error.Condition != "" {
			s.Details.Cause = core.Cause{Reason: state.Error.Condition, Description: state.Error.Description}
		}
	case frame.StateModified:
		if s.NotHere = state.UndeliverableHere; state.DeliveryFailed {
			s.Outcome = core.Abandon
		}
	default:
		// Qpid JMS drains a link before it releases what was only prefetched. A
		// release without that is a listener that threw, which must count or it would spin for ever.
		if e.link.session.conn.isQpidJMS && e.drains == e.link.drains {
			s.Outcome = core.Abandon
		}
	}
	if e.link.watched != nil {
		*s = e.link.watchSettlement(*s, tx)
	}
}
