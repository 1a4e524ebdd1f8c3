package amqp

import (
	"encoding/binary"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
)

var coordinatorCapabilities = []string{frame.CapLocalTransactions, frame.CapMultiTxnsPerSession, frame.CapMultiSessionsPerTxn}

// transaction is a local transaction. Any session of its connection may use it.
type transaction struct {
	id          [8]byte
	coordinator *incoming
	core        *core.Tx
	ended       bool
	committed   bool
	arriving    int // its messages of which more frames are to come

	// The outcomes that the peer gave in it, and for each, its delivery.
	settlements []core.Settlement
	consumed    []consumed
	bytes       int // that those add to the connection's heldBytes
}

type consumed struct {
	link    *outgoing
	id      int64
	outcome frame.StateKind
}

func (c *conn) transaction(id []byte) (*transaction, error) {
	if len(id) == 8 {
		if t := c.transactions[binary.BigEndian.Uint64(id)]; t != nil {
			return t, nil
		}
	}
	return nil, frame.Errorf(frame.CondTransactionUnknownID, "the connection has no open transaction %.32x", id)
}

var (
	errAlreadyReturned = frame.Errorf(frame.CondIllegalState, "it consumed a message that had already gone back to its queue")
	errSendDropped     = frame.Errorf(frame.CondIllegalState, "one of its messages was lost with the link that carried it")
	errSendUnfinished  = frame.Errorf(frame.CondIllegalState, "one of its messages had not finished arriving")
)

// dropped dooms the transaction, if any, of a transfer that no link took.
func (c *conn) dropped(transfer *frame.Transfer) {
	if !transfer.State.Transactional {
		return
	}
	if t, err := c.transaction(transfer.State.TxnID); err == nil {
		t.core.Doom(errSendDropped)
	}
}

// orNil returns the core's transaction, or nil if t is.
func (t *transaction) orNil() *core.Tx {
	if t == nil {
		return nil
	}
	return t.core
}

func (t *transaction) consume(entry *unsettledEntry, settlement core.Settlement, outcome frame.State) {
	t.settlements = append(t.settlements, settlement)
	t.consumed = append(t.consumed, consumed{link: entry.link, id: entry.id, outcome: outcome.Kind})
	bytes := consumedBytes
	if d := settlement.Details; d != nil {
		bytes += len(d.Cause.Reason) + len(d.Cause.Description) + consumedBytes
	}
	t.bytes += bytes
	t.coordinator.session.conn.heldBytes += bytes
}

// stillUnsettled returns the delivery's entry if the peer gave its outcome in t without settling it.
func (t *transaction) stillUnsettled(c consumed) *unsettledEntry {
	if entries := c.link.session.unsettled.between(c.id, c.id); len(entries) == 1 && entries[0].tx == t {
		return &entries[0]
	}
	return nil
}

// command runs a declare or a discharge.
func (in *incoming) command(e *envelope, raw []byte) {
	c := in.session.conn
	if c.handOver(); in.detached {
		return
	}
	if e.settled {
		in.fail(frame.Errorf(frame.CondIllegalState, "a transaction command must not be sent settled"))
		return
	}
	var state frame.State
	err := e.err
	if err == nil {
		state, err = in.runCommand(raw)
	}
	if err != nil {
		state = frame.State{Kind: frame.StateRejected, Error: c.fitting(err)}
	}
	// A declare usually follows a discharge, and its answer can share that one's write.
	c.reply(in.link, c.discharged, e.id, true, &state)
}

func (in *incoming) runCommand(raw []byte) (frame.State, error) {
	var m message.Message
	if err := m.Parse(raw); err != nil {
		return frame.State{}, frame.Errorf(frame.CondDecodeError, "the transaction command is malformed: %v", err)
	}
	for _, value := range m.Body() {
		switch descriptor, _, _ := encoding.SplitDescriptor(value); descriptor {
		case encoding.DescDeclare:
			return in.declare(value)
		case encoding.DescDischarge:
			return frame.State{Kind: frame.StateAccepted}, in.session.conn.discharge(value)
		}
	}
	return frame.State{}, frame.Errorf(frame.CondDecodeError, "a message to the coordinator must be a declare or a discharge")
}

func (in *incoming) declare(value []byte) (frame.State, error) {
	c := in.session.conn
	var declare frame.Declare
	switch err := declare.Decode(value); {
	case err != nil:
		return frame.State{}, err
	case len(declare.GlobalID) > 0 && !declare.GlobalID.IsNull():
		return frame.State{}, frame.Errorf(frame.CondNotImplemented, "distributed transactions are not supported")
	case len(c.transactions) >= c.options.Limits.Sessions:
		return frame.State{}, frame.Errorf(frame.CondResourceLimitExceeded,
			"the connection has reached the limit of %d open transactions, one for each session (limits.sessions)", c.options.Limits.Sessions)
	}
	c.lastTxn++
	t := &transaction{coordinator: in, core: c.client.Begin()}
	binary.BigEndian.PutUint64(t.id[:], c.lastTxn)
	c.transactions[c.lastTxn] = t
	return frame.State{Kind: frame.StateDeclared, TxnID: t.id[:]}, nil
}

func (c *conn) discharge(value []byte) error {
	var discharge frame.Discharge
	if err := discharge.Decode(value); err != nil {
		return err
	}
	t, err := c.transaction(discharge.TxnID)
	if err != nil {
		return err
	}
	if discharge.Fail {
		t.end(t.undo())
		return nil
	}
	if t.arriving > 0 {
		t.core.Doom(errSendUnfinished)
	}
	if c.watch != nil {
		c.watch.Committing(t.core)
	}
	ticket, err := t.core.Commit(t.settlements)
	if t.committed = err == nil; err != nil {
		t.end(t.undo())
		condition := frame.CondTransactionRollback
		if c.isQpidJMS { // it reads the standard's condition as "in doubt", and any other as "rolled back"
			condition = wireError(err).Condition
		} else if code := core.CodeOf(err); code == core.LockLost || code == core.SessionLockLost {
			condition = servicebus.WireError(err).Condition
		}
		return frame.Errorf(condition, "the transaction was rolled back: %s", wireError(err).Description)
	}
	for _, delivery := range t.consumed {
		if entry := t.stillUnsettled(delivery); entry != nil {
			c.reply(entry.link.link, ticket, uint32(entry.id), true, &frame.State{Kind: delivery.outcome})
			entry.link.session.unsettled.remove(entry)
		}
	}
	t.end(ticket)
	return nil
}

// undo rolls back. A delivery that the peer has not settled stays with its link; the others return to their queues.
func (t *transaction) undo() core.Ticket {
	returning := t.settlements[:0]
	for i, delivery := range t.consumed {
		if entry := t.stillUnsettled(delivery); entry != nil {
			entry.tx = nil
		} else {
			returning = append(returning, t.settlements[i])
		}
	}
	return t.core.Rollback(returning)
}

// rollBack ends a transaction whose coordinator link is gone.
func (t *transaction) rollBack() {
	for _, delivery := range t.consumed {
		if t.stillUnsettled(delivery) == nil {
			delivery.link.rolledBack = true
		}
	}
	t.end(t.undo())
}

func (t *transaction) end(ticket core.Ticket) {
	c := t.coordinator.session.conn
	t.ended, c.discharged, c.heldBytes = true, max(c.discharged, ticket), c.heldBytes-t.bytes
	delete(c.transactions, binary.BigEndian.Uint64(t.id[:]))
	if c.watch != nil {
		c.watch.Discharged(t.core, t.committed)
	}
}
