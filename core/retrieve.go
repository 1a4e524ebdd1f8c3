package core

import (
	"math"
	"slices"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/wal"
)

// Finding and reading messages for callers that can wait. These functions let go
// of the lock while they read, or to give others a turn.

// takeNumbered holds the messages with the given sequence numbers, or none if one is missing or unsuitable.
func (b *Broker) takeNumbered(q *queue, numbers []uint64, what string, suits func(spot) bool) (taken []spot, err error) {
	for i := 0; i < len(numbers) && err == nil; {
		switch at, cold := q.lookUp(numbers[i]); {
		case q.entity.ended != nil:
			err = q.entity.errGone()
		case cold != nil:
			err = b.fetchPage(cold)
		case at.page == nil || !suits(at):
			err = Errorf(MessageNotFound, "%s has no %s message with sequence number %d", q.entity, what, int64(numbers[i]))
		default:
			at.setState(held)
			taken, i = append(taken, at), i+1
		}
	}
	if err != nil {
		decideEach(taken, putBack)
		return nil, err
	}
	return taken, nil
}

// decideEach decides the fate of held messages, unless their entity has been deleted since.
func decideEach(held []spot, decide func(spot) Ticket) (ticket Ticket) {
	for _, at := range held {
		if at.queue().entity.ended == nil {
			ticket = max(ticket, decide(at))
		}
	}
	return ticket
}

func putBack(at spot) Ticket {
	at.rest()
	return 0
}

// scan visits the messages of one entity's queues by sequence number, until visit returns false.
func (b *Broker) scan(queues []*queue, from uint64, sessionID string, visit func(spot) bool) error {
	for steps := 1; len(queues) > 0; steps++ {
		if steps%maxScan == 0 {
			b.unlocked(func() { b.drive(flushHere) })
		}
		if e := queues[0].entity; e.ended != nil {
			return e.errGone()
		}
		at, cold := firstLive(queues, from, sessionID)
		if cold != nil {
			if err := b.fetchPage(cold); err != nil {
				return err
			}
			continue
		}
		if at.page == nil {
			break
		}
		if from = at.ref().seq + 1; !visit(at) {
			break
		}
	}
	return nil
}

// firstLive returns the first message at or after seq, or else a page that must be resident to tell, or neither.
func firstLive(queues []*queue, seq uint64, sessionID string) (first spot, cold *page) {
	if all := queues[0].sessions; all != nil && sessionID != "" {
		return all.firstLive(sessionID, seq)
	}
	for _, q := range queues {
		for _, l := range q.lanes {
			at, cold := l.firstLive(seq)
			if cold != nil {
				return spot{}, cold
			}
			if at.page != nil && (first.page == nil || at.ref().seq < first.ref().seq) {
				first = at
			}
		}
	}
	return first, nil
}

func (l *lane) firstLive(seq uint64) (first spot, cold *page) {
	for _, p := range l.pages[l.search(seq):] {
		if !p.resident() {
			return spot{}, p
		}
		for i := p.search(seq); i < len(p.refs); i++ {
			if p.refs[i].state != gone {
				return spot{p, int32(i)}, nil
			}
		}
	}
	return spot{}, nil
}

func (all *sessions) firstLive(id string, seq uint64) (first spot, cold *page) {
	next := uint64(math.MaxUint64)
	if s := all.byName[id]; s != nil {
		for _, later := range [...][]uint64{s.ready.from(seq), s.aside.from(seq)} {
			if len(later) > 0 {
				next = min(next, later[0])
			}
		}
	}
	return all.queue.lookUp(next)
}

// retrieve reads messages that are pinned or held.
func (b *Broker) retrieve(wanted []spot, tab *budget.Tab) ([]Retrieved, error) {
	got := make([]Retrieved, len(wanted))
	var chunks []blob
	var size int
	for i, at := range wanted {
		if e := at.queue().entity; e.ended != nil {
			return nil, e.errGone()
		}
		body := at.ref().body
		at.describe(&got[i].Facts)
		size += int(body.Size)
		if due := at.ref().due; due > b.now {
			got[i].Due = b.clock.toClient(due)
		}
		if body.Segment.Kind() == wal.KindVirtual {
			chunks = append(chunks, b.bodies.segments[body.Segment].chunks...)
		} else {
			chunks = append(chunks, body)
		}
	}
	if err := tab.Take(retrievalFactor*int64(size), "reading the messages"); err != nil {
		return nil, err
	}
	data, err := b.fetchBlobs(make([]byte, 0, size), chunks)
	for i, at := range wanted {
		if q := at.queue(); q.entity.ended != nil {
			return nil, q.entity.errGone()
		} else if err != nil {
			return nil, b.unreadable(q, err)
		}
		size := at.ref().body.Size
		if got[i].Data, data = data[:size:size], data[size:]; at.amendment() != "" {
			got[i].Data = at.amendment().Apply(nil, got[i].Data)
		}
	}
	return got, nil
}

// fetchBlobs appends the data of blobs, which something must keep alive.
func (b *Broker) fetchBlobs(dst []byte, blobs []blob) ([]byte, error) {
	var cold []wal.Location
	var offsets []int
	for i := range blobs {
		if data := b.inMemory(&blobs[i]); data != nil {
			dst = append(dst, data...)
		} else {
			cold, offsets = append(cold, blobs[i].Location), append(offsets, len(dst))
			dst = slices.Grow(dst, int(blobs[i].Size))[:len(dst)+int(blobs[i].Size)]
		}
	}
	if len(cold) == 0 {
		return dst, nil
	}
	b.mu.Unlock()
	defer b.lock()
	return dst, b.readNow(cold, func(data []byte) error {
		copy(dst[offsets[0]:], data)
		offsets = offsets[1:]
		return nil
	})
}
