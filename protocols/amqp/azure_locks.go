package amqp

import (
	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
)

// This file settles what an Azure SDK has received, and so holds by a timed lock.

const maxBatchedChanges = 1 << 10

// settleTimed is settle for a message whose lock is timed. The peer waits to hear whether it still held it.
func (s *session) settleTimed(entry *unsettledEntry, d *frame.Disposition, tx *transaction) {
	c := s.conn
	defer s.unsettled.remove(entry)
	if !isOutcome(d.State.Kind) { // the peer has only forgotten it, and may yet settle by token
		return
	}
	settlement := entry.link.watchSettlement(servicebus.Settlement(entry.delivery, &d.State), tx)
	// An error in the outcome would be taken for a failure, so a dead letter's is not echoed.
	answer := frame.State{Kind: d.State.Kind, DeliveryFailed: d.State.DeliveryFailed, UndeliverableHere: d.State.UndeliverableHere}
	if tx != nil && settlement.Err == nil {
		settlement.Err = tx.core.Claim(settlement)
	}
	switch {
	case settlement.Err != nil:
		if answer = c.refusalOf(entry.link, settlement.Err); tx != nil {
			tx.core.Doom(settlement.Err)
		}
	case tx != nil:
		tx.consume(entry, settlement, answer)
		answer.Transactional, answer.TxnID = true, tx.id[:]
	default:
		*c.batch.addSettlement() = settlement
	}
	if settlement.Details != nil && len(settlement.Details.Changes) > maxBatchedChanges {
		defer c.handOver() // one disposition can cover thousands of messages, and the core's lock is not held for them all
	}
	if d.Settled {
		return
	}
	c.batch.borrow()
	c.batch.tell = true
	r := newReply(entry.link.link, awaitsBatch, uint32(entry.id), true, &answer)
	if tx == nil && settlement.Err == nil {
		r.settlement = len(c.batch.settlements)
	}
	c.replies = append(c.replies, r)
}

func (c *conn) refusalOf(o *outgoing, err error) frame.State {
	if o != nil && o.sessionID != "" && core.CodeOf(err) == core.LockLost {
		err = core.Errorf(core.SessionLockLost, "the lock on session %q has expired, or the message has already been settled", o.sessionID)
	}
	return frame.State{Kind: frame.StateRejected, Error: c.fitting(err)}
}

// answerForgotten tells a peer that waits for it that a delivery we no longer know of has lost its lock.
func (s *session) answerForgotten(id uint32) {
	answer := s.conn.refusalOf(nil, core.ErrLockLost)
	s.conn.reply(&link{session: s, name: linkName{peerRole: frame.RoleReceiver}}, 0, id, true, &answer)
}

// minPrune is the number of unsettled deliveries from which a session looks for those whose locks have ended.
const minPrune = 4096

// pruneUnsettled forgets deliveries that expired or were settled by token, as their peer never mentions them again.
func (s *session) pruneUnsettled() {
	u := &s.unsettled
	if len(u.entries)-u.holes < max(2*s.lastPruned, minPrune) {
		return
	}
	var locks []core.Lock
	for i := range u.entries {
		if entry := &u.entries[i]; entry.link != nil && entry.link.serviceBus {
			locks = append(locks, entry.delivery.Lock())
		}
	}
	live := s.conn.client.KeepLive(locks)
	for i := 0; i < len(u.entries); i++ {
		if entry := &u.entries[i]; entry.link == nil || !entry.link.serviceBus {
			continue
		} else if len(live) > 0 && live[0] == entry.delivery.Lock() {
			live = live[1:]
		} else {
			u.remove(entry)
		}
	}
	s.lastPruned = len(u.entries) - u.holes
}
