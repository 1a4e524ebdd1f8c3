package core

import (
	"cmp"
	"maps"
	"slices"

	"github.com/busbar-mq/busbar/wal"
)

// salvager is recovery that goes on past damage, and notes what that costs. It builds its state in a broker
// that never starts. In doubt it keeps a message that was settled, rather than lose one that was not.
type salvager struct {
	*findings
	b      *Broker
	log    *wal.Inspection
	reader *wal.Reader
	err    error // a failure of the disk that is not damage

	// lenient is set once records may name what the state lacks, or the other way round.
	lenient bool
	// gap is the last damage that took records out of the log.
	gap *Damage
	// fromScratch is the damage that left no checkpoint. The log then has gaps where files were freed.
	fromScratch *Damage
	// wanted, if set, limits a replay to some messages: see rebuildPages.
	wanted func(q *queue, lane uint8, seq uint64) bool

	// unreadable holds the records that are known to be damaged, among them the holes that stand in for bodies.
	unreadable map[wal.Location]*Damage
	verified   map[wal.Location]struct{} // bodies read lately, which a fan-out names again
	// strays are bodies that may have lost what named them.
	strays map[wal.Location]*Damage
	// standIns are the entities made up for those whose definitions are lost.
	standIns  map[*Entity]*Damage
	lastSpare uint64 // see spareID
	// sinceGap holds the queues that have got a message since the last hole in the log.
	sinceGap  map[*queue]bool
	published []wal.Segment // the parcels of the batch being applied
}

func newSalvager(options Options, log *wal.Inspection, f *findings) *salvager {
	s := &salvager{
		findings: f, log: log, reader: log.NewReader(), lastSpare: maxEntityID,
		unreadable: map[wal.Location]*Damage{}, verified: map[wal.Location]struct{}{}, strays: map[wal.Location]*Damage{},
		standIns: map[*Entity]*Damage{}, sinceGap: map[*queue]bool{},
	}
	s.reset(options)
	return s
}

func (s *salvager) reset(options Options) {
	s.b = newBroker(options, s.log.Log)
	s.b.salvaging = true
}

func (s *salvager) run() error {
	from := s.restore()
	s.verifyHistories()
	s.rebuildPages(s.verifyPages(), from)
	s.replay(from, nil)
	if torn := s.log.Torn; torn != nil {
		s.report.Torn = DamageFrom(&wal.DamageError{Path: s.path(torn.Segment), Offset: int64(torn.Offset), Reason: "the last write is incomplete"})
	}
	s.verifyBodies()
	s.rescueStrays()
	s.settleEntities()

	s.b.closing = true // so that no alarm is set
	s.b.endRecovery()
	s.report.Entities = len(s.b.entities.byID)
	s.b.entities.eachQueue(func(q *queue) { s.report.Messages += q.live })
	s.describe()
	return s.err
}

func (s *salvager) path(segment wal.Segment) string { return s.b.options.Disk.Path(segment.String()) }

func (s *salvager) fail(err error) { s.err = cmp.Or(s.err, err) }

// restore reads the checkpoint's state, and returns where the log goes on.
func (s *salvager) restore() wal.Position {
	for _, damage := range s.log.Damage {
		s.add(damage)
	}
	if checkpoint := s.log.Checkpoint; checkpoint == nil {
		s.fromScratch = s.report.Damage[0]
	} else if err := s.b.restore(checkpoint.State); err != nil {
		s.fromScratch = s.add(s.log.CheckpointDamage(reasonOf(err)))
		s.reset(s.b.options)
	} else {
		for id := range s.b.bodies.segments { // a missing file's number must not be given out again
			if id.Kind() == wal.KindPages {
				s.b.paging.lastSheet = max(s.b.paging.lastSheet, id)
			}
		}
		return checkpoint.Position
	}
	s.effect(s.fromScratch, CheckpointLost, nil, Main)
	s.lenient, s.gap = true, s.fromScratch
	for segment := range s.log.Segments() {
		s.suspectKept(segment, s.fromScratch)
	}
	return wal.Position{Segment: wal.NewSegment(wal.KindLog, 1)}
}

// storePages writes the pages that have changed, and returns the state that names them.
func (s *salvager) storePages() ([]byte, error) {
	g := &s.b.paging
	for segment := range s.log.Segments() { // the salvager of replayPast writes sheets too
		if segment.Kind() == wal.KindPages {
			g.lastSheet = max(g.lastSheet, segment)
		}
	}
	g.lastSheet = g.lastSheet.Next()
	sheet := wal.NewSheet(g.lastSheet, 0)
	state := s.b.snapshot(sheet)
	if sheet.Len() == 0 {
		return state, nil
	}
	return state, s.log.WriteSheet(sheet)
}

// trim keeps the pages in memory within the broker's budget.
func (s *salvager) trim() {
	b := s.b
	if budget := b.options.sizes.residentRefs; b.paging.refs > budget && b.evict() > budget/4 && s.err == nil {
		_, err := s.storePages()
		s.fail(err)
		b.evict()
	}
}

// entitiesInOrder makes reports and repairs the same every time.
func (s *salvager) entitiesInOrder() []*Entity {
	return slices.SortedFunc(maps.Values(s.b.entities.byID), func(x, y *Entity) int { return cmp.Compare(x.id, y.id) })
}

// pages returns every page, each lane's in order.
func (s *salvager) pages() (all []*page) {
	for _, e := range s.entitiesInOrder() {
		e.eachQueue(func(q *queue) {
			for _, l := range q.lanes {
				all = append(all, l.pages...)
			}
		})
	}
	return all
}

// load makes a page resident that is known to be sound.
func (s *salvager) load(p *page) bool {
	if !p.resident() && s.err == nil {
		s.fail(s.b.loadPageNow(p))
	}
	return p.resident()
}

// eachMessage visits a lane's messages from one sequence number to another. It may remove them.
func (s *salvager) eachMessage(l *lane, first, last uint64, visit func(spot)) {
	for p := l.pageOf(first); p != nil && s.load(p); p = l.pageOf(first) {
		p.pins++
		for i := p.search(first); i < len(p.refs) && p.refs[i].seq <= last; i++ {
			if p.refs[i].state != gone {
				visit(spot{p, int32(i)})
			}
		}
		p.pins--
		p.tidy()
		if s.trim(); p.last >= last {
			return
		}
		first = p.last + 1
	}
}
