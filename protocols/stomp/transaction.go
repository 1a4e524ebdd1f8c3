package stomp

import (
	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

// transaction is what a BEGIN starts.
type transaction struct {
	core        *core.Tx
	settlements []core.Settlement
	// consumed holds the messages of those settlements. They do not count towards
	// the prefetch, or a transaction could never be larger than that.
	consumed map[*subscription][]held
	bytes    int // that it adds to its connection's heldBytes
}

func (t *transaction) consume(s *subscription, h held, settlement core.Settlement) {
	if t.consumed == nil {
		t.consumed = map[*subscription][]held{}
	}
	t.settlements, t.consumed[s] = append(t.settlements, settlement), append(t.consumed[s], h)
	t.bytes, s.conn.heldBytes = t.bytes+consumedBytes, s.conn.heldBytes+consumedBytes
}

func (c *conn) begin(f *frame.Frame) error {
	name := string(f.Get("transaction"))
	switch {
	case name == "":
		return errorf("BEGIN needs a transaction header")
	case c.transactions[name] != nil:
		return errorf("the transaction %.300q has already begun", name)
	case len(c.transactions) >= c.limits.Transactions:
		return errorf("the connection has reached the limit of %d open transactions (limits.sessions)", c.limits.Transactions)
	}
	if err := checkName("transaction", name); err != nil {
		return err
	}
	if c.transactions == nil {
		c.transactions = map[string]*transaction{}
	}
	t := &transaction{core: c.client.Begin(), bytes: partBytes + nameFactor*len(name)}
	c.transactions[name], c.heldBytes = t, c.heldBytes+t.bytes
	return nil
}

// transactionOf returns the transaction that a frame names, or nil if it names none.
func (c *conn) transactionOf(f *frame.Frame) (*transaction, error) {
	name := f.Get("transaction")
	t := c.transactions[string(name)]
	if t == nil && len(name) > 0 {
		return nil, errorf("the connection has no open transaction %.300q", name)
	}
	return t, nil
}

// end returns the transaction that a COMMIT or ABORT names, and frees its name.
func (c *conn) end(f *frame.Frame) (*transaction, error) {
	t, err := c.transactionOf(f)
	if t == nil && err == nil {
		err = errorf("%s needs a transaction header", f.Command)
	}
	if t != nil {
		delete(c.transactions, string(f.Get("transaction")))
		c.heldBytes -= t.bytes
	}
	return t, err
}

func (c *conn) commit(f *frame.Frame) error {
	t, err := c.end(f)
	if err != nil {
		return err
	}
	if c.watch != nil {
		c.watch.Committing(t.core)
	}
	if _, err := t.core.Commit(t.settlements); err != nil {
		c.undo(t)
		return errorf("the transaction was rolled back: %v", err)
	}
	c.watchDischarge(t, true)
	return nil
}

func (c *conn) abort(f *frame.Frame) error {
	t, err := c.end(f)
	if err == nil {
		c.undo(t)
	}
	return err
}

// undo discards a transaction's sends. Its messages await acknowledgement again and are not
// sent anew, as on ActiveMQ and RabbitMQ, unless their subscription has closed.
func (c *conn) undo(t *transaction) {
	t.core.Rollback(nil)
	c.watchDischarge(t, false)
	var orphans []core.Settlement
	for s, taken := range t.consumed {
		if !s.closed {
			s.unacked.restore(taken)
			s.callAttention()
			continue
		}
		for _, h := range taken {
			orphans = append(orphans, core.Settlement{Delivery: h.delivery})
		}
	}
	c.giveBack(orphans)
}

// lose rolls back for a client that has vanished. What it was working on counts as failed.
func (t *transaction) lose() {
	for s := range t.consumed {
		s.blamed = true
	}
	t.core.Rollback(t.settlements)
}
