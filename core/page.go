package core

import (
	"cmp"
	"container/list"
	"slices"

	"github.com/busbar-mq/busbar/core/message"
)

type refState uint8

const (
	gone     refState = iota
	ready             // may be delivered
	delayed           // waits for its due time
	deferred          // can be had by its sequence number only
	held              // is with a consumer
	settling          // has a record on its way to the log
)

// refFlags are part of the storage format, but for those of express messages.
type refFlags uint8

const (
	flagDeferred refFlags = 1 << iota
	// flagAmended says that the page has an amendment for the message.
	flagAmended
	// flagStuck keeps a message from its queue's mover.
	flagStuck
	// flagExpress marks a message of a durable lane that the applied log does not have.
	flagExpress
	// flagLogging says that such a message's record has been decided.
	flagLogging

	storedFlags = flagDeferred | flagAmended | flagStuck
)

// ref is a message's place in one queue. It has no pointers, so the collector never scans a backlog.
type ref struct {
	seq  uint64
	body blob
	// Wall-clock milliseconds. An expiry of 0 means never; a due time of 0, now.
	enqueued, expires, due int64
	group                  uint32 // its session's number, or else a hash of its group's name; 0 for none
	// readers keep the body, even of a message that is gone, until they have sent or loaded it.
	readers uint32
	// deliveries is how often it may have reached an application; failures, how often that went wrong.
	deliveries, failures uint16
	flags                refFlags
	state                refState
}

func (r *ref) holdsBody() bool { return r.state != gone || r.readers > 0 }

func (r *ref) expired(now int64) bool { return r.expires != 0 && r.expires <= now }

// restingState is the state of a message that nobody holds.
func (r *ref) restingState() refState {
	switch {
	case r.flags&flagDeferred != 0:
		return deferred
	case r.due != 0:
		return delayed
	}
	return ready
}

// maxPageAmendments, in bytes, closes a page early, so that long amendments cannot make it huge.
const maxPageAmendments = 256 << 10

// page is a run of a lane's references. It is the unit that leaves memory.
type page struct {
	lane  *lane
	last  uint64 // the highest sequence number it has held
	live  int
	ready int

	// While resident. A reference keeps its index as long as the page is pinned.
	refs           []ref
	amendments     map[uint64]message.Amendment // by sequence number
	amendmentBytes int
	weight         int      // what it adds to paging.refs
	holders        []holder // by index, of the messages that are held; it may be shorter than refs
	express        int      // how many have flagExpress, and so keep the page in memory
	recency        *list.Element
	pins           int

	stored  *storedPage // nil if it changed since it was written
	loading bool
	dropped bool

	wakeAt    int64  // when a message may fall due or expire; 0 if none will
	wakeOrder uint64 // keeps a lane's pages in order when they wake together
	heapIndex int
}

func (p *page) resident() bool { return p.recency != nil }

func (p *page) broker() *Broker { return p.lane.queue.broker }

// spot is a message in a resident page.
type spot struct {
	page  *page
	index int32
}

func (s spot) ref() *ref { return &s.page.refs[s.index] }

func (s spot) queue() *queue { return s.page.lane.queue }

// logged reports whether a change to the message needs a record.
func (s spot) logged() bool {
	return s.page.lane.durable && s.ref().flags&(flagExpress|flagLogging) != flagExpress
}

func (s spot) amendment() message.Amendment {
	if r := s.ref(); r.flags&flagAmended != 0 {
		return s.page.amendments[r.seq]
	}
	return ""
}

// amend adds to the message's amendment.
func (s spot) amend(later message.Amendment) {
	if later == "" {
		return
	}
	p, r, before := s.page, s.ref(), s.amendment()
	if p.amendments == nil {
		p.amendments = map[uint64]message.Amendment{}
	}
	after := before.Then(later)
	p.amendments[r.seq], p.amendmentBytes = after, p.amendmentBytes+len(after)-len(before)
	r.flags |= flagAmended
	p.broker().reweigh(p)
}

// search returns the index of the first reference at or after seq.
func (p *page) search(seq uint64) int {
	if len(p.refs) == 0 || seq <= p.refs[0].seq {
		return 0
	}
	if guess := seq - p.refs[0].seq; guess < uint64(len(p.refs)) && p.refs[guess].seq == seq {
		return int(guess)
	}
	i, _ := slices.BinarySearchFunc(p.refs, seq, func(r ref, seq uint64) int { return cmp.Compare(r.seq, seq) })
	return i
}

func (p *page) find(seq uint64) (spot, bool) {
	i := p.search(seq)
	return spot{p, int32(i)}, i < len(p.refs) && p.refs[i].seq == seq
}

// append writes the new reference without reading it back: its memory is seldom in the processor's cache.
func (p *page) append(added *entry) {
	b, q := p.broker(), p.lane.queue
	body, state := b.resolve(added.body), added.restingState()
	b.hold(body.Location)
	if len(p.refs) == cap(p.refs) {
		b.grow(p)
	}
	p.refs, p.last = p.refs[:len(p.refs)+1], added.seq
	at := spot{p, int32(len(p.refs) - 1)}
	r := at.ref()
	*r = added.ref
	r.body, r.state, r.readers, r.flags = body, state, 0, added.flags&^flagAmended
	if p.live++; added.flags&flagExpress != 0 {
		p.express++
	}
	p.count(state, 1)
	q.account(1, int64(body.Size))
	q.count(true)
	b.changed(p)
	at.amend(added.amendment)
	if q.sessions != nil {
		r.group = q.sessions.named(added.session).number
		q.sessions.move(r, gone, state)
	}
	if added.due != 0 || added.expires != 0 {
		b.wakeFor(p, r)
	}
}

// setState moves a message between states, and keeps the counts that follow from them.
func (s spot) setState(to refState) {
	r := s.ref()
	if r.state == held && s.holder() != 0 {
		s.setHolder(0)
	}
	s.page.count(r.state, -1)
	s.page.count(to, 1)
	if sessions := s.queue().sessions; sessions != nil {
		sessions.move(r, r.state, to)
	}
	r.state = to
}

func (p *page) count(state refState, n int) {
	switch state {
	case ready:
		p.ready += n
		p.lane.ready += n
		p.lane.queue.ready += n
	case held:
		p.pins += n
		p.lane.held += n
	case settling:
		p.pins += n
	}
}

// rest puts a message back in its place.
func (s spot) rest() {
	r, l := s.ref(), s.page.lane
	s.setState(r.restingState())
	s.page.broker().wakeFor(s.page, r)
	if r.state == ready {
		l.offerAgain(r.seq)
	}
	l.queue.markDirty()
}

// remove takes a message out of its queue for good.
func (s spot) remove() {
	p, r := s.page, s.ref()
	b, q := p.broker(), p.lane.queue
	s.setState(gone)
	if p.live--; r.flags&flagExpress != 0 {
		p.express--
	}
	q.account(-1, -int64(r.body.Size))
	q.count(false)
	if len(q.barred) > 0 {
		q.liftBarsOn(r.seq)
	}
	if r.readers == 0 {
		b.release(r.body.Location)
	}
	if len(q.consumers) == 0 {
		q.markDirty() // its marks may now be withdrawn
	}
	b.changed(p)
	p.tidy()
}

// pin keeps a message's body and index until unpin, even if it is removed meanwhile.
func (s spot) pin() {
	s.ref().readers++
	s.page.pins++
}

func (s spot) unpin() {
	p := s.page
	if p.dropped {
		return
	}
	r := s.ref()
	if r.readers--; !r.holdsBody() {
		p.broker().release(r.body.Location)
	}
	p.pins--
	p.tidy()
}

// tidy drops a page that nothing needs. A lane's last page is emptied instead, for the next message.
func (p *page) tidy() {
	if p.live > 0 || p.pins > 0 {
		return
	}
	if l := p.lane; l.pages[len(l.pages)-1] == p {
		p.refs, p.amendments, p.amendmentBytes = p.refs[:0], nil, 0
		p.broker().reweigh(p)
		return
	}
	p.lane.unlist(p)
	p.broker().forget(p)
}
