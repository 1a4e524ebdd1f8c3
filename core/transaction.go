package core

import (
	"cmp"
	"slices"

	"github.com/busbar-mq/busbar/core/budget"
)

// Tx gathers sends that become visible together, with the settlements given to
// Commit. Bodies are stored as they arrive, so its memory does not grow with their size.
// The calls of Source and Entity that take one may be made by other goroutines.
type Tx struct {
	client *Client

	// Guarded by the broker's lock.
	sends   []publication
	targets []target // of the latest sends, end to end
	steps   []txStep
	claimed map[Lock]bool
	size    int // towards Limits.TransactionSize
	logged  bool
	doom    error
	ended   bool

	// bytes is its memory, paid what the tab has for that, and starved why it can have no more.
	tab         budget.Tab
	bytes, paid int64
	starved     error
}

// bytesPerUnit is how much data in memory counts as one towards a transaction's size: about what a staged message takes.
const bytesPerUnit = 128

// txStep is a further change that a transaction makes. Any of its functions may be nil.
type txStep struct {
	check            func() error
	commit, rollBack func() Ticket
}

// Begin starts a transaction, which must end with Commit or Rollback.
func (c *Client) Begin() *Tx {
	t := &Tx{client: c, tab: budget.Tab{Account: c.account()}}
	include(&c.transactions, t)
	return t
}

// Doom makes Commit fail: one of the transaction's sends was refused, and a
// client that sends without waiting may never have looked.
func (t *Tx) Doom(cause error) {
	t.client.broker.mu.Lock()
	defer t.client.broker.mu.Unlock()
	t.doomLocked(cause)
}

func (t *Tx) doomLocked(cause error) { t.doom = cmp.Or(t.doom, cause) }

// grow counts more towards the transaction's size and its memory, if it can take that.
func (t *Tx) grow(more, bytes int) error {
	if t.ended {
		return Errorf(NotAllowed, "the transaction has already ended")
	}
	if limit := t.client.broker.options.Limits.TransactionSize; t.size+more > limit {
		return Errorf(OverLimit, "the transaction is over the transaction-size limit of %d message copies and settlements", limit)
	}
	t.size += more
	return t.reserve(bytes)
}

// add keeps routed messages for Commit.
func (t *Tx) add(publications []publication) error {
	b, size, bytes := t.client.broker, 0, txMessageBytes*len(publications)
	for i := range publications {
		size += len(publications[i].targets) + len(publications[i].gates)
		for _, to := range publications[i].targets {
			bytes += len(to.session) + len(to.amendment)
		}
	}
	if err := t.grow(size, bytes+txCopyBytes*size); err != nil {
		return err
	}
	for _, p := range publications {
		if len(p.targets)+len(p.gates) == 0 {
			b.publish(&p, 0)
			continue
		}
		if p.parcel.id == 0 {
			p.parcel = b.newParcel(slices.ContainsFunc(p.targets, func(to target) bool { return p.isLoggedFor(to.queue) }))
			b.stage(&p.parcel, p.body)
			p.body = nil
		}
		for _, to := range p.targets {
			to.queue.promise(1, p.size)
		}
		t.logged = t.logged || p.parcel.logged
		if cap(t.targets)-len(t.targets) < len(p.targets) { // growing it would leave earlier sends holding every old array
			t.targets = make([]target, 0, max(len(p.targets), min(2*cap(t.targets), maxScan)))
		}
		t.targets = append(t.targets, p.targets...)
		p.targets, p.gates = t.targets[len(t.targets)-len(p.targets):], slices.Clone(p.gates)
		t.sends = append(t.sends, p)
	}
	return nil
}

// perform makes a change at once if there is no transaction, and otherwise keeps it for Commit.
func (t *Tx) perform(size int, step txStep) (Ticket, error) {
	var err error
	if step.check != nil {
		err = step.check()
	}
	if err == nil && t == nil {
		return step.commit(), nil
	}
	if err == nil {
		err = t.grow(max(size, 1), max(size, 1)*bytesPerUnit)
	}
	if err == nil {
		t.steps = append(t.steps, step)
	} else if step.rollBack != nil {
		return step.rollBack(), err
	}
	return 0, err
}

// Commit applies the sends and the settlements as one change, which holds once
// the ticket is committed. After an error nothing has changed, and Rollback is still due.
func (t *Tx) Commit(settlements []Settlement) (Ticket, error) {
	c, b := t.client, t.client.broker
	b.lock()
	defer b.mu.Unlock()
	if err := t.check(settlements); err != nil {
		return 0, err
	}
	t.letGo()
	ticket := c.settleAll(settlements)
	for _, step := range t.steps {
		ticket = max(ticket, step.commit())
	}
	if t.logged {
		ticket = b.fillingTicket()
	}
	after := ticket
	for i := range t.sends {
		ticket = max(ticket, b.publish(&t.sends[i], after))
	}
	return t.end(ticket), nil
}

func (t *Tx) check(settlements []Settlement) error {
	if t.client.broker.err != nil {
		return t.client.broker.errFailed()
	}
	err := cmp.Or(t.doom, t.grow(len(settlements), 0), t.client.broker.checkSettlements(settlements))
	for _, step := range t.steps {
		if err == nil && step.check != nil {
			err = step.check()
		}
	}
	return err
}

// Rollback discards the sends. What the transaction had consumed counts as failed
// and returns, except that a timed lock stays as it was.
func (t *Tx) Rollback(consumed []Settlement) Ticket {
	b := t.client.broker
	b.lock()
	defer b.mu.Unlock()
	t.letGo()
	for i := range t.sends {
		b.closeParcel(&t.sends[i].parcel, 0)
	}
	var ticket Ticket
	for _, s := range consumed {
		if !s.Delivery.isTimed() || t.client.imitatesServiceBus() {
			ticket = max(ticket, b.settle(&Settlement{Delivery: s.Delivery, Outcome: Abandon}))
		}
	}
	for _, step := range t.steps {
		if step.rollBack != nil {
			ticket = max(ticket, step.rollBack())
		}
	}
	return t.end(ticket)
}

// letGo takes back what the sends have promised their queues.
func (t *Tx) letGo() {
	for i := range t.sends {
		for _, to := range t.sends[i].targets {
			to.queue.promise(-1, -t.sends[i].size)
			to.queue.entity.touch()
		}
	}
}

// end also covers the client's earlier settlements, which had no reply of their own to wait for.
func (t *Tx) end(ticket Ticket) Ticket {
	t.sends, t.targets, t.steps, t.ended = nil, nil, nil, true
	t.tab.Set(0)
	delete(t.client.transactions, t)
	return t.client.barrier(ticket)
}
