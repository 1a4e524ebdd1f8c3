package core

import (
	"maps"
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/rule"
)

// This file charges the core's memory to the budget. The sizes are in bytes, and include the slack of maps and slices.
const (
	refBytes      = int64(unsafe.Sizeof(ref{}))
	entityBytes   = 2560
	ruleBytes     = 1 << 10
	consumerBytes = 512
	lockBytes     = 96
	// These are for a group that is tied to a consumer, and for a message that is barred from one.
	tieBytes, barBytes = 48, 80
	// filterFactor is what a byte of a filter's text can become once compiled.
	filterFactor = 32

	historyBytes, idBytes          = 9 << 10, 36
	sessionBytes, sessionItemBytes = 320, 16
	// An index is weighed again after so many changes.
	reweighEvery = 256

	// A transaction's message is charged for its commit too.
	txMessageBytes, txCopyBytes = 448, 80

	auditPeriod = time.Second
)

// memory is the state of the audit, which finds out what each client's consumers keep in memory.
// Doing that now and then keeps it off the path of a message.
type memory struct {
	// consuming has the clients that have had a consumer, by the number that pages know them by.
	consuming  map[holder]*Client
	lastHolder holder
	audit      alarm
	// auditAt is the number of resident references at which the audit does not wait for its time.
	auditAt int
	// charged is what the broker has added to the budget, which can outlive it.
	charged map[budget.Kind]int64
}

func (b *Broker) charge(kind budget.Kind, bytes int64) {
	if b.options.Budget == nil || b.closing {
		return
	}
	if b.memory.charged == nil {
		b.memory.charged = map[budget.Kind]int64{}
	}
	b.memory.charged[kind] += bytes
	b.options.Budget.Add(kind, bytes)
}

// leaveBudget is for a broker that is closing.
func (b *Broker) leaveBudget() {
	b.memory.audit.stop()
	for kind, bytes := range b.memory.charged {
		b.options.Budget.Add(kind, -bytes)
	}
	clear(b.memory.charged)
}

// holder numbers a client. 0 is for a message that is held without a consumer.
type holder uint32

// ChargeTo has the account pay for what the client makes the core hold. It comes before any other use.
func (c *Client) ChargeTo(account *budget.Account) {
	c.audited.Account, c.filters.Account = account, account
}

func (c *Client) account() *budget.Account { return c.audited.Account }

func (c *Client) startConsuming() {
	if m := &c.broker.memory; c.holder == 0 {
		for m.lastHolder++; m.lastHolder == 0 || m.consuming[m.lastHolder] != nil; {
			m.lastHolder++
		}
		if m.consuming == nil {
			m.consuming = map[holder]*Client{}
		}
		c.holder, m.consuming[m.lastHolder] = m.lastHolder, c
	}
	c.broker.scheduleAudit()
}

// setHolder notes which client has a message that is held.
func (s spot) setHolder(h holder) {
	p := s.page
	if int(s.index) >= len(p.holders) {
		p.holders = append(p.holders, make([]holder, cap(p.refs)-len(p.holders))...)
	}
	p.holders[s.index] = h
}

func (s spot) holder() holder {
	if int(s.index) < len(s.page.holders) {
		return s.page.holders[s.index]
	}
	return 0
}

// eachHeld visits every message that is held. visit must not change any.
func (b *Broker) eachHeld(visit func(spot)) {
	for at := b.paging.resident.Front(); at != nil; at = at.Next() {
		p := at.Value.(*page)
		for i := 0; p.pins > 0 && i < len(p.refs); i++ {
			if p.refs[i].state == held {
				visit(spot{p, int32(i)})
			}
		}
	}
}

// scheduleAudit is called whenever something happens, so that an idle broker has no audits.
func (b *Broker) scheduleAudit() {
	if m := &b.memory; !m.audit.armed && b.options.Budget != nil {
		m.audit.set(b, auditPeriod, (*Broker).audit)
	}
}

// reweigh counts a resident page's size, in references, towards those in memory.
func (b *Broker) reweigh(p *page) {
	weight := cap(p.refs) + p.amendmentBytes/int(refBytes)
	b.paging.refs, p.weight = b.paging.refs+weight-p.weight, weight
	if m := &b.memory; b.paging.refs > m.auditAt && b.options.Budget != nil {
		m.auditAt = b.paging.refs + b.options.sizes.residentRefs
		m.audit.set(b, 0, (*Broker).audit)
	}
}

// audit charges each client for its consumers. A page is shared out among all that pin it.
func (b *Broker) audit() {
	share := func(p *page) int64 {
		return (int64(p.weight)*refBytes + int64(4*cap(p.holders))) / int64(max(p.pins, 1))
	}
	bills := map[holder]int64{}
	var current holder // messages mostly come in runs of one holder's
	var run int64
	b.eachHeld(func(at spot) {
		if h := at.holder(); h != current {
			bills[current], current, run = bills[current]+run, h, 0
		}
		run += share(at.page)
	})
	bills[current] += run
	for _, lock := range b.locks.messages {
		bills[lock.holder()] += lockBytes
	}
	for h, c := range b.memory.consuming {
		bill := bills[h]
		for k := range c.consumers {
			bill += k.ownBytes()
			for i := k.next; k.mode != PeekLock && i < len(k.outbox); i++ {
				bill += share(k.outbox[i].page)
			}
		}
		c.audited.Set(bill)
		delete(bills, h)
	}
	b.limitOrphans(bills)
	b.memory.auditAt = max(b.paging.refs, b.options.sizes.residentRefs) + b.options.sizes.residentRefs/2
}

func (c *Consumer) ownBytes() int64 {
	q := c.queue
	bytes := consumerBytes + cap(c.outbox)*int(unsafe.Sizeof(assignment{})) + len(c.cursors)*int(unsafe.Sizeof(cursor{})) +
		tieBytes*len(q.groups.owners)/len(q.consumers) + barBytes*c.bars
	for i := range c.cursors {
		bytes += 8 * cap(c.cursors[i].behind)
	}
	return int64(bytes)
}

// limitOrphans bounds the timed locks that no open connection pays for, by ending those of the heaviest holders early.
func (b *Broker) limitOrphans(bills map[holder]int64) {
	excess := -b.options.Budget.Room() / 8
	for _, bill := range bills {
		excess += bill
	}
	if excess <= 0 {
		return
	}
	doomed := map[holder]bool{}
	for _, h := range slices.SortedFunc(maps.Keys(bills), func(x, y holder) int { return int(bills[y] - bills[x]) }) {
		if excess > 0 {
			doomed[h], excess = true, excess-bills[h]
		}
	}
	if locks := b.locksOf(func(h holder) bool { return doomed[h] }); len(locks) > 0 {
		b.options.Logger.Warn("ended the locks that closed connections had left, to stay within limits.memory", "locks", len(locks))
		b.endLocks(locks, Interrupted)
	}
}

// locksOf returns the timed locks of some holders, oldest first.
func (b *Broker) locksOf(wanted func(holder) bool) (locks []Lock) {
	for l, lock := range b.locks.messages {
		if wanted(lock.holder()) {
			locks = append(locks, l)
		}
	}
	slices.Sort(locks)
	return locks
}

func (s Spec) bytes() int64 { return int64(entityBytes + 4*(len(s.Name)+len(s.Topic)+len(s.Selector))) }

func (r *boundRule) bytes() int64 {
	f, a, m := &r.rule.Filter, &r.rule.Action, &r.rule.Filter.Match
	text := len(r.key) + len(m.CorrelationID) + len(m.MessageID) + len(m.To) + len(m.ReplyTo) + len(m.Label) +
		len(m.SessionID) + len(m.ReplyToSessionID) + len(m.ContentType)
	for _, parameters := range [...][]rule.Parameter{f.Parameters, a.Parameters, m.Properties} {
		for _, p := range parameters {
			text += filterFactor + len(p.Name) + len(p.Value)
		}
	}
	return int64(ruleBytes + 4*text + filterFactor*(len(f.Expression)+len(a.Expression)))
}

// admitEntity says whether there is room for an entity. c is nil for an administrator.
func (b *Broker) admitEntity(c *Client, spec Spec, rules []*boundRule) error {
	bytes := spec.bytes()
	for _, r := range rules {
		bytes += r.bytes()
	}
	if c != nil {
		if bytes += c.madeBytes; spec.Durable() {
			c.madeBytes = bytes
		}
		bytes += entityBytes * int64(len(c.owned)+len(c.consumers))
	}
	return b.admitTopology(bytes)
}

func (b *Broker) admitTopology(own int64) error {
	if all := b.options.Budget; !all.Admits(budget.Entities, own) {
		return all.Refuse("entities and rules take %d MiB, so no more can be made until some are deleted", all.Usage().Entities>>20)
	}
	return nil
}

// index is the charge for a duplicate history, or for a queue's sessions.
type index struct {
	charged int64
	changes uint8
}

// due counts a change, and reports whether it is time to weigh the index again.
func (x *index) due() bool {
	x.changes = uint8((int(x.changes) + 1) % reweighEvery)
	return x.changes == 1
}

func (x *index) charge(b *Broker, bytes int64) {
	b.charge(budget.Indexes, bytes-x.charged)
	x.charged = bytes
}

func (h *history) reweigh() {
	bytes := historyBytes
	for i := range h.shards {
		bytes += idBytes * h.shards[i].used
	}
	for _, block := range h.blocks[max(len(h.blocks)-2, 0):] { // older ones have left memory
		bytes += cap(block.entries)
	}
	h.charge(h.entity.broker, int64(bytes))
}

func (all *sessions) reweigh() {
	all.memory.charge(all.queue.broker, int64(sessionBytes*len(all.byName)+all.nameBytes+sessionItemBytes*all.queue.live*min(len(all.byName), 1)))
}

// admitIndexes refuses a message that would add to an index which has outgrown its share.
func (b *Broker) admitIndexes(p *publication) error {
	all := b.options.Budget
	if all.Admits(budget.Indexes, math.MaxInt64) {
		return nil
	}
	for _, g := range p.gates {
		h := g.entity.ensureHistory()
		if !all.Admits(budget.Indexes, h.charged) && b.now/1000 != h.trimmedAt {
			h.trimmedAt = b.now / 1000
			h.trim() // no new IDs come to push out the forgotten ones
		}
		if !all.Admits(budget.Indexes, h.charged) {
			return all.Refuse("the duplicate history of %s takes %d MiB, so it takes sends again once IDs have left its window", g.entity, h.charged>>20)
		}
	}
	for _, t := range p.targets {
		if err := t.queue.sessions.admit(); err != nil {
			return err
		}
	}
	return nil
}

// admit accepts a nil receiver.
func (all *sessions) admit() error {
	if all == nil {
		return nil
	}
	q, charged := all.queue, all.memory.charged
	if shared := q.broker.options.Budget; !shared.Admits(budget.Indexes, charged) {
		return shared.Refuse("the sessions of %s take %d MiB, so it takes more once messages are consumed or states cleared", q.entity, charged>>20)
	}
	return nil
}

// reserve pays for more of the transaction. It takes a little extra, so that it seldom has to.
func (t *Tx) reserve(bytes int) error {
	if t.bytes += int64(bytes); bytes == 0 || t.bytes <= t.paid {
		return nil
	}
	if t.starved == nil {
		more := t.bytes - t.paid + t.paid/16
		if t.starved = t.tab.Take(more, "the transaction"); t.starved == nil {
			t.paid += more
		}
	}
	return t.starved
}

// retrievalFactor covers the copies that are made of a retrieved message on its way to the client.
const retrievalFactor = 4

// scaledTo shrinks the caches for a budget that is too small for them.
func (s sizes) scaledTo(all *budget.Budget) sizes {
	const ample = 512 << 20
	if all == nil || all.Limit() >= ample {
		return s
	}
	scale := func(n int) int { return int(int64(n) * all.Limit() / ample) }
	s.residentRefs, s.cacheBlocks, s.scratchSheets = scale(s.residentRefs), max(scale(s.cacheBlocks), s.cacheBlocks/2), scale(s.scratchSheets)
	return s
}
