package core

import (
	"cmp"
	"slices"
	"sort"

	"github.com/busbar-mq/busbar/wal"
)

// lostPage is a page of the checkpoint that cannot be read. Its summary is all that is known of it.
type lostPage struct {
	*page
	first  uint64 // no message of it has a lower sequence number
	damage *Damage
}

// rebuildPages replaces lost pages by what the log before the checkpoint still says of their messages.
func (s *salvager) rebuildPages(lost []*lostPage, checkpoint wal.Position) {
	if len(lost) == 0 {
		return
	}
	s.lenient = true
	past := s.replayPast(lost, checkpoint)
	for _, p := range lost {
		var found []entry
		if from := past.b.readLane(&decoder{buf: putLane(nil, p.lane)}); from != nil {
			past.eachMessage(from, p.first, p.last, func(at spot) {
				e := entry{ref: *at.ref(), lane: from.kind(), amendment: at.amendment()}
				if sessions := from.queue.sessions; sessions != nil {
					e.session = sessions.byNumber[e.group].name
				}
				// The page held nothing in other files, so such a message was settled by a record that has been freed.
				if slices.ContainsFunc(p.stored.uses, func(use segmentUse) bool { return use.segment == e.body.Segment }) {
					found = append(found, e)
				}
			})
		}
		s.notePage(p, found)
		s.replacePage(p.page, found)
		s.trim()
	}
	s.fail(past.err)
}

// replayPast replays, into a broker of its own, the records that concern the messages of lost pages.
func (s *salvager) replayPast(lost []*lostPage, checkpoint wal.Position) *salvager {
	past := newSalvager(s.b.options, s.log, newFindings())
	past.lenient, past.gap, past.b.paging.lastSheet = true, &Damage{}, s.b.paging.lastSheet
	for _, e := range s.entitiesInOrder() {
		past.fail(cmp.Or(past.b.applyEntity(e.root.stored), past.b.applyEntity(e.stored)))
	}
	for id, parcel := range s.b.bodies.segments {
		for _, chunk := range parcel.chunks {
			past.b.addChunk(id, chunk)
			past.b.holdBytes(id, 1)
		}
	}

	type laneID struct {
		queue uint64
		kind  uint8
	}
	byLane, deadLetters, from := map[laneID][]*lostPage{}, map[uint64]bool{}, checkpoint.Segment
	for _, p := range lost {
		q := p.lane.queue
		id := laneID{q.id(), p.lane.kind()}
		byLane[id] = append(byLane[id], p)
		deadLetters[q.entity.id] = deadLetters[q.entity.id] || q.part == DeadLetters
		for _, use := range p.stored.uses {
			for _, at := range s.recordsOf(nil, wal.Location{Segment: use.segment}) {
				from = min(from, at.Segment)
			}
		}
	}
	past.wanted = func(q *queue, lane uint8, seq uint64) bool {
		pages := byLane[laneID{q.id(), lane}]
		i := sort.Search(len(pages), func(i int) bool { return pages[i].last >= seq })
		return i < len(pages) && pages[i].first <= seq || q.part != DeadLetters && deadLetters[q.entity.id] // any may have become one
	}
	past.replay(wal.Position{Segment: from}, &checkpoint)
	return past
}

// notePage compares what was found of a page's messages with its summary.
func (s *salvager) notePage(p *lostPage, found []entry) {
	q, bytes := p.lane.queue, map[wal.Segment]int64{}
	for i := range found {
		bytes[found[i].body.Segment] += int64(found[i].body.Span())
	}
	exact, short := len(found) == p.live, 0
	for _, use := range p.stored.uses {
		if exact = exact && bytes[use.segment] == use.bytes; bytes[use.segment] < use.bytes {
			short++
			s.suspectKept(use.segment, p.damage)
		}
	}
	kind := IndexRebuilt
	if !exact {
		kind, p.lane.mark.inDoubt = IndexWidened, max(p.lane.mark.inDoubt, p.last)
	}
	for i := range found {
		s.effectOn(p.damage, kind, q).cover(found[i].seq, found[i].seq, 1)
	}
	if missing := max(p.live-len(found), short); missing > 0 {
		s.effectOn(p.damage, IndexLost, q).cover(p.first, p.last, uint64(missing))
	}
}

func (s *salvager) replacePage(p *page, with []entry) {
	l, stored := p.lane, p.stored
	at := l.search(p.last)
	later := slices.Clone(l.pages[at+1:])
	l.pages = l.pages[:at]
	for i := range with {
		l.queue.add(&with[i])
	}
	l.pages = append(l.pages, later...)

	p.count(ready, -stored.ready)
	l.queue.account(-stored.live, -stored.bytes)
	for _, use := range stored.uses {
		s.b.releaseBytes(use.segment, use.bytes)
	}
	s.b.forget(p)
}
