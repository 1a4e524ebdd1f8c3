package core

import (
	"math"
	"slices"
	"sort"

	"github.com/busbar-mq/busbar/core/message"
)

// priorities is the number of JMS priorities. Higher ones count as the highest.
const priorities = 10

// Part is one of an entity's queues.
type Part uint8

// The parts. A topic has only its scheduled messages.
const (
	Main Part = iota
	DeadLetters
	scheduled
	// TransferDeadLetters stays empty, since a transfer that cannot succeed is refused. Clients may still ask for it.
	TransferDeadLetters

	partCount
)

// queue is the one kind of message holder: any part of any entity.
type queue struct {
	broker *Broker
	entity *Entity
	part   Part
	// numbering is the queue whose sequence numbers this one uses: mostly itself.
	numbering *queue
	moves     bool // its messages go on to other queues
	mover     *mover
	sessions  *sessions // nil unless it requires them

	lanes        []*lane // highest priority first
	lastTicket   Ticket  // of the last message or session state logged for it
	lastSeq      uint64  // as decided
	appliedSeq   uint64
	recoveredSeq uint64 // the last that an earlier run gave out
	promised     int    // messages that open transactions have for it
	live         int
	ready        int
	bytes        int64

	consumers map[*Consumer]struct{}
	hungry    []*Consumer // those with room, in the order they are served
	sole      []*Consumer // those that want every message; the first gets them
	picky     map[*Consumer]struct{}
	draining  map[*Consumer]struct{}
	// returning counts messages whose return is being logged. Delivery waits for
	// them, so that they regain their place.
	returning int
	dirty     bool
	groups    groups
	barred    map[uint64][]*Consumer // consumers that must not get a message again, by sequence number
	pace      pace
}

// storage says whether and when a lane's messages are logged.
type storage uint8

const (
	logAtOnce storage = iota
	logLater          // if they are still there: see express.go
	logNever

	laneKinds = 3 * priorities
)

// lane is the messages of one priority that are stored in the same way. Keeping
// them apart lets the unlogged ones overtake a pending flush.
type lane struct {
	queue    *queue
	priority uint8
	storage  storage
	durable  bool

	pages     []*page // by sequence number
	ready     int
	held      int
	readyFrom uint64 // no message before this one is ready
	mark      mark
}

// laneKind numbers a queue's lanes, for records and cursors.
func laneKind(priority uint8, s storage) uint8 { return uint8(s)*priorities + priority }

func (l *lane) kind() uint8 { return laneKind(l.priority, l.storage) }

func (q *queue) id() uint64 { return q.entity.id + uint64(q.part) }

func (q *queue) lane(kind uint8) *lane {
	priority, s := kind%priorities, storage(kind/priorities)
	at := 0
	for ; at < len(q.lanes) && q.lanes[at].priority >= priority; at++ {
		if l := q.lanes[at]; l.priority == priority && l.storage == s {
			return l
		}
	}
	l := &lane{queue: q, priority: priority, storage: s, durable: s != logNever}
	q.lanes = slices.Insert(q.lanes, at, l)
	return l
}

func (q *queue) nextSeq() uint64 {
	q.numbering.lastSeq++
	return q.numbering.lastSeq
}

func (q *queue) account(messages int, bytes int64) {
	q.live, q.bytes = q.live+messages, q.bytes+bytes
	q.entity.root.bytes += bytes
}

func (q *queue) held() int {
	held := 0
	for _, l := range q.lanes {
		held += l.held
	}
	return held
}

// entry is a message on its way into a lane.
type entry struct {
	ref
	lane      uint8
	session   string
	amendment message.Amendment
}

// addUnlogged adds a message that the log does not have. An express one has its sequence number already.
func (q *queue) addUnlogged(added *entry) {
	e := q.entity
	if e.ended != nil {
		return
	}
	if added.flags&flagExpress == 0 {
		added.seq = q.nextSeq()
	}
	if l := q.add(added); l.durable {
		q.broker.noteExpress(l, added.seq)
	}
	if e.spec.Lifetime != UntilLastConsumer {
		return
	}
	backlog, limit := q.bytes, q.broker.options.Limits.SubscriberBacklog
	if dead := e.parts[DeadLetters]; dead != nil && dead != q {
		backlog += dead.bytes
	}
	// One message on its own is no backlog, however large.
	if backlog > limit && backlog > int64(added.body.Size) && q.live > 1 {
		q.broker.options.Logger.Warn("ended a subscriber that fell too far behind", "topic", e.spec.Topic, "limit", limit)
		q.broker.delete(e, Errorf(OverLimit,
			"the subscription to topic %q fell more than the subscriber-backlog limit of %d bytes behind", e.spec.Topic, limit))
	}
}

// add appends a message, whose sequence number is higher than any in its lane.
func (q *queue) add(added *entry) *lane {
	l, n := q.lane(added.lane), q.numbering
	n.lastSeq, n.appliedSeq = max(n.lastSeq, added.seq), max(n.appliedSeq, added.seq)
	l.tail().append(added)
	q.markDirty()
	return l
}

// canAppend reports whether a sequence number is higher than any that the lane has held.
func (l *lane) canAppend(seq uint64) bool {
	return seq > 0 && seq < math.MaxInt64 && (len(l.pages) == 0 || l.pages[len(l.pages)-1].last < seq)
}

// tail returns the page that takes the next message.
func (l *lane) tail() *page {
	b, busy := l.queue.broker, false
	if len(l.pages) > 0 {
		p := l.pages[len(l.pages)-1]
		busy = len(p.refs) >= b.options.sizes.page
		if p.resident() && !busy && p.amendmentBytes < maxPageAmendments {
			return p
		}
	}
	p := &page{lane: l}
	b.admit(p, b.paging.newRefs(busy))
	l.pages = append(l.pages, p)
	return p
}

// search returns the index of the first page that reaches seq.
func (l *lane) search(seq uint64) int {
	if len(l.pages) == 0 || l.pages[0].last >= seq {
		return 0
	}
	return sort.Search(len(l.pages), func(i int) bool { return l.pages[i].last >= seq })
}

// pageOf returns the only page that can hold seq, or nil.
func (l *lane) pageOf(seq uint64) *page {
	if i := l.search(seq); i < len(l.pages) {
		return l.pages[i]
	}
	return nil
}

// lookUp returns the message with a sequence number, or else a page that must be resident to tell, or neither.
func (q *queue) lookUp(seq uint64) (at spot, cold *page) {
	for _, l := range q.lanes {
		switch p := l.pageOf(seq); {
		case p == nil:
		case !p.resident():
			cold = p
		default:
			if at, ok := p.find(seq); ok && at.ref().state != gone {
				return at, nil
			}
		}
	}
	return spot{}, cold
}

func (l *lane) unlist(p *page) {
	if i := l.search(p.last); i == 0 {
		l.pages[0], l.pages = nil, l.pages[1:]
	} else {
		l.pages = slices.Delete(l.pages, i, i+1)
	}
}

// drop lets go of all the messages of a deleted queue, without reading a page.
func (q *queue) drop() {
	b := q.broker
	for _, l := range q.lanes {
		for _, p := range l.pages {
			if p.resident() {
				for i := range p.refs {
					if r := &p.refs[i]; r.holdsBody() {
						b.release(r.body.Location)
					}
				}
			} else {
				for _, use := range p.stored.uses {
					b.releaseBytes(use.segment, use.bytes)
				}
			}
			p.dropped = true
			b.forget(p)
		}
	}
	if q.sessions != nil {
		q.sessions.eachState(b.release)
		q.sessions.memory.charge(b, 0)
	}
	q.account(-q.live, -q.bytes)
	q.lanes, q.ready, q.sessions = nil, 0, nil
}

func (q *queue) markDirty() {
	if !q.dirty && !q.broker.recovering {
		q.dirty = true
		q.broker.dirty = append(q.broker.dirty, q)
	}
}
