package core

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/wal"
)

const (
	// maxVerifyRead is the number of bytes read at once.
	maxVerifyRead = 4 << 20
	// maxVerified is about the number of small messages in a log file.
	maxVerified = 400_000
)

// read returns a record's data, valid until the next read, or else what is wrong with it.
func (s *salvager) read(at wal.Location) ([]byte, *Damage) {
	if damage := s.unreadable[at]; damage != nil {
		return nil, damage
	}
	records, err := s.reader.Read([]wal.Location{at})
	if err == nil {
		return records[0], nil
	}
	found, ok := errors.AsType[*wal.DamageError](err)
	if !ok {
		s.fail(err)
		return nil, &Damage{}
	}
	s.unreadable[at] = s.addRecord(found, at)
	return nil, s.unreadable[at]
}

// malformed notes a record whose checksum is right, but whose contents are not.
func (s *salvager) malformed(at wal.Location, why error) *Damage {
	return s.addRecord(&wal.DamageError{Path: s.path(at.Segment), Offset: int64(at.Offset), Reason: reasonOf(why)}, at)
}

func reasonOf(err error) string {
	return strings.Replace(err.Error(), errMalformed.Error(), reasonMalformed, 1)
}

// verify reads records, and enters the damaged ones in unreadable.
func (s *salvager) verify(locations []wal.Location) {
	size := 0
	for _, at := range locations {
		size += at.Span()
	}
	if len(locations) == 1 {
		s.read(locations[0])
		return
	}
	if size <= maxVerifyRead {
		if _, err := s.reader.Read(locations); err == nil {
			return
		}
	}
	s.verify(locations[:len(locations)/2])
	s.verify(locations[len(locations)/2:])
}

func (s *salvager) verifyHistories() {
	for _, e := range s.entitiesInOrder() {
		if h := e.history; h != nil {
			h.blocks = slices.DeleteFunc(h.blocks, func(block *historyBlock) bool {
				entries, damage := s.read(block.stored)
				if damage != nil {
					s.effect(damage, HistoryLost, e, Main).Count += uint64(block.stored.Size / seenSize)
					h.unstore(block)
				} else if !h.isFull(block) {
					block.entries = slices.Clone(entries)
				}
				return damage != nil
			})
		}
	}
}

// verifyPages reads each page of the checkpoint, and returns those that are damaged.
func (s *salvager) verifyPages() (lost []*lostPage) {
	var before *page
	for _, p := range s.pages() {
		data, damage := s.read(p.stored.location)
		if damage == nil {
			err := s.b.install(p, data)
			if sessions := p.lane.queue.sessions; err == nil {
				if sessions != nil {
					err = sessions.indexResident(p)
				}
				s.b.unload(p)
			}
			if err != nil {
				damage = s.malformed(p.stored.location, err)
			}
		}
		if damage != nil {
			first := uint64(1)
			if before != nil && before.lane == p.lane {
				first = before.last + 1
			}
			lost = append(lost, &lostPage{page: p, first: first, damage: damage})
		}
		before = p
	}
	return lost
}

// recordsOf returns the records that make up a body.
func (s *salvager) recordsOf(records []wal.Location, body wal.Location) []wal.Location {
	if body.Segment.Kind() != wal.KindVirtual {
		return append(records, body)
	}
	for _, chunk := range s.b.bodies.segments[body.Segment].chunks {
		records = append(records, chunk.Location)
	}
	return records
}

// verifyBodies reads every message and session state, and removes those that are damaged.
func (s *salvager) verifyBodies() {
	// In the order of the files, so that the copies of a fan-out come together.
	pages := slices.DeleteFunc(s.pages(), func(p *page) bool { return p.live == 0 })
	firstFile := func(p *page) wal.Segment {
		if p.resident() {
			return p.refs[0].body.Segment
		}
		return p.stored.uses[0].segment
	}
	slices.SortStableFunc(pages, func(x, y *page) int { return cmp.Compare(firstFile(x), firstFile(y)) })
	var records []wal.Location
	for _, p := range pages {
		if p.live == 0 || !s.load(p) {
			continue
		}
		if records = records[:0]; len(s.verified) > maxVerified {
			clear(s.verified)
		}
		for i := range p.refs {
			if r := &p.refs[i]; r.state != gone {
				records = s.recordsOf(records, r.body.Location)
			}
		}
		s.verify(slices.DeleteFunc(records, func(at wal.Location) bool {
			known := len(s.verified)
			delete(s.strays, at)
			s.verified[at] = struct{}{}
			return len(s.verified) == known || s.unreadable[at] != nil
		}))
		if len(s.unreadable) > 0 {
			s.eachMessage(p.lane, p.refs[0].seq, p.last, s.removeIfDamaged)
		}
		s.trim()
	}
	for _, e := range s.entitiesInOrder() {
		if e.queue != nil && e.queue.sessions != nil {
			s.verifyStates(e.queue.sessions)
		}
	}
}

func (s *salvager) removeIfDamaged(at spot) {
	r := at.ref()
	for _, record := range s.recordsOf(nil, r.body.Location) {
		if damage := s.unreadable[record]; damage != nil {
			s.effectOn(damage, MessagesLost, at.queue()).cover(r.seq, r.seq, 1)
			at.remove()
			return
		}
	}
}

func (s *salvager) verifyStates(all *sessions) {
	for _, name := range slices.Sorted(maps.Keys(all.byName)) {
		if session := all.byName[name]; session.hasState() {
			delete(s.strays, session.state.Location)
			if _, damage := s.read(session.state.Location); damage != nil {
				s.effectOn(damage, SessionStateLost, all.queue).Session = SessionID(name)
				s.b.release(session.state.Location)
				session.state = blob{}
			}
		}
	}
}
