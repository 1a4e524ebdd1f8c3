package migrate

import (
	"cmp"
	"fmt"
	"time"

	"github.com/busbar-mq/busbar/core"
)

// transaction is one that has had an operation.
type transaction struct {
	began time.Duration
	// place and root are of its first operation.
	place, root string
	sends       int64
	consumed    []consumed
	spans       bool // more than one entity
	timedOut    bool
	// refusal is what each further send and the commit get.
	refusal error
}

type consumed struct {
	link     *link
	delivery core.Delivery
}

func (c *client) joinTransaction(tx *core.Tx, place, root string) *transaction {
	t := c.transactions[tx]
	if t == nil {
		t = &transaction{began: c.now, place: place, root: root}
		c.transactions[tx] = t
		c.deadline(transactionTimeout)
	}
	if root != t.root && !t.spans && !c.isSDK() {
		t.spans = true
		_ = c.found(checkCrossEntity, t.place, func() string { return fmt.Sprintf("a transaction on %q and %q", t.place, place) })
	}
	return t
}

func (c *client) sendInTransaction(d *destination, s *core.Send) error {
	t := c.joinTransaction(s.Tx, d.place, d.place)
	t.sends++
	if c.ledger.raise(peakTransactionSize, t.sends, d.place); t.sends == maxTransactionMessages+1 {
		t.refusal = cmp.Or(t.refusal, c.found(checkTransactionSize, d.place, func() string {
			return fmt.Sprintf("%s is number %d of its transaction", describe(&s.Message), t.sends)
		}))
	}
	return t.refusal
}

func (c *client) expireTransaction(t *transaction) {
	if t.timedOut || !c.passed(t.began+transactionTimeout) {
		return
	}
	t.timedOut = true
	t.refusal = cmp.Or(t.refusal, c.found(checkTransactionTime, t.place, func() string {
		return fmt.Sprintf("a transaction was still open after %v", (c.now - t.began).Round(time.Second))
	}))
}

// Committing implements watch.Observer.
func (c *client) Committing(tx *core.Tx) error {
	c.enter()
	defer c.mu.Unlock()
	t := c.transactions[tx]
	if t == nil {
		return nil
	}
	c.expireTransaction(t)
	return t.refusal
}

// Discharged implements watch.Observer.
func (c *client) Discharged(tx *core.Tx, _ bool) {
	c.enter()
	defer c.mu.Unlock()
	t := c.transactions[tx]
	if t == nil {
		return
	}
	c.ledger.raise(peakTransactionTime, (c.now - t.began).Milliseconds(), t.place)
	for _, taken := range t.consumed {
		c.letGo(taken.link, taken.delivery)
	}
	delete(c.transactions, tx)
}
