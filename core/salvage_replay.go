package core

import (
	"fmt"
	"math"
	"slices"

	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/wal"
)

// replay applies the log from a position to its end, or to another position.
func (s *salvager) replay(from wal.Position, until *wal.Position) {
	s.fail(s.log.Walk(from, func(stretch *wal.Stretch) bool {
		if until != nil && stretch.Start.Index >= until.Index {
			return false
		}
		s.applyStretch(stretch)
		s.trim()
		return s.err == nil
	}))
	if s.gap != nil && until == nil { // the marks that were lost may have let any message out
		s.b.eachDurableLane(func(l *lane) { l.mark.inDoubt = max(l.mark.inDoubt, l.queue.numbering.appliedSeq) })
	}
}

func (s *salvager) applyStretch(stretch *wal.Stretch) {
	b, c := s.b, &s.b.commits
	// Before the checkpoint, files are freed in the normal course of things.
	if freed := stretch.Absent && s.fromScratch != nil; stretch.Damage != nil && s.wanted == nil && !freed {
		if damage := s.add(stretch.Damage); !stretch.Whole {
			s.openGap(damage)
		}
	}
	var unclaimed wal.Location // a body that no record has named yet
	passHole := func() {
		if clear(s.sinceGap); unclaimed != (wal.Location{}) {
			s.strays[unclaimed] = s.gap
		}
	}
	for record := range stretch.Records {
		if record.Kind == 0 && !stretch.Whole { // if the hole was a body, the next record says whose
			passHole()
			s.unreadable[record.Location], record.Kind = s.gap, recordBody
		}
		if unclaimed = (wal.Location{}); record.Kind == recordBody && record.Data != nil {
			unclaimed = record.Location
		}
		if !s.lenient {
			err := b.apply(record)
			if err == nil {
				continue
			}
			s.openGap(s.malformed(record.Location, fmt.Errorf("a record of kind %d: %w", record.Kind, err)))
		}
		s.applyLeniently(record, stretch.Whole)
	}
	if !stretch.Whole {
		passHole()
	}
	c.lastBody = wal.Record{}
	for _, id := range s.published { // a long log must not pile up the parcels of its transactions
		if parcel := b.bodies.segments[id]; parcel != nil && parcel.live == 0 {
			b.retire(id, parcel)
		}
	}
	s.published = s.published[:0]
}

func (s *salvager) openGap(damage *Damage) {
	s.lenient, s.gap = true, damage
	s.effect(damage, ChangesLost, nil, Main)
}

// applyLeniently applies as much of a record as fits the state. whole says that the rest of its batch is there.
func (s *salvager) applyLeniently(record wal.Record, whole bool) {
	d := &decoder{buf: record.Data}
	switch kind := record.Kind; {
	case kind == recordEnqueue:
		s.enqueue(record)
	case kind == recordRemove:
		s.remove(d, whole)
	case s.wanted != nil && kind == recordStage && s.isLiveParcel(wal.Segment(d.uint())):
	case s.wanted != nil && !slices.Contains([]uint8{recordBody, recordStage, recordReturn, recordDeadLetter}, kind):
	case kind == recordEntity:
		s.putEntity(record.Data)
	case kind == recordDelete:
		if e := s.b.readEntity(d); e != nil {
			s.deleteEntity(e)
		}
	case kind == recordSeen && !whole: // its message may be lost, and must then be taken if it is sent again
	default:
		_ = s.b.apply(record) // it names what is lost, and has changed nothing
	}
}

func (s *salvager) isLiveParcel(id wal.Segment) bool {
	parcel := s.b.bodies.segments[id]
	return parcel != nil && parcel.live > 0
}

// remove leaves the messages where they are if the batch is not whole: it may have moved them, by a record that is lost.
func (s *salvager) remove(d *decoder, whole bool) {
	for l := s.b.readLane(d); d.more(); {
		first, count := d.uint(), d.uint()
		if count == 0 || count-1 > math.MaxUint64-first {
			return
		}
		s.eachMessage(l, first, first+count-1, func(at spot) {
			if seq := at.ref().seq; whole {
				at.remove()
			} else if s.wanted == nil {
				s.effectOn(s.gap, MessagesReturn, l.queue).cover(seq, seq, 1)
			}
		})
	}
}

func (s *salvager) enqueue(record wal.Record) {
	var e entry
	d := &decoder{buf: record.Data}
	parcel := d.entry(&e)
	if d.err != nil || parcel != 0 && parcel.Kind() != wal.KindVirtual {
		return
	}
	head := slices.Clone(record.Data[:len(record.Data)-len(d.buf)])
	if parcel != 0 {
		s.published = append(s.published, parcel)
	}
	for checked := false; d.more(); {
		id, seq := d.uint(), d.uint()
		if d.err != nil {
			return
		}
		q := s.queueOrStandIn(id)
		if q == nil || s.wanted != nil && !s.wanted(q, e.lane, seq) {
			continue
		}
		if parcel != 0 && !checked {
			s.checkParcel(parcel, record.Location)
			checked = true
		}
		s.noteSkipped(q, seq)
		if s.b.apply(wal.Record{Kind: recordEnqueue, Data: putUint(putUint(head, id), seq)}) != nil && s.gap != nil {
			s.effectOn(s.gap, MessagesMissing, q).cover(seq, seq, 1)
		}
	}
}

// noteSkipped names the messages of a gap by the numbers that a queue has passed over since.
func (s *salvager) noteSkipped(q *queue, seq uint64) {
	n := q.numbering
	if s.gap != s.fromScratch && s.wanted == nil && !s.sinceGap[n] && seq > n.appliedSeq+1 && s.standIns[q.entity] == nil {
		s.effectOn(s.gap, MessagesMissing, n).cover(n.appliedSeq+1, seq-1, seq-1-n.appliedSeq)
	}
	s.sinceGap[n] = true
}

// checkParcel gives a parcel an unreadable chunk if a gap has taken any of its own, so that it is not served in part.
func (s *salvager) checkParcel(id wal.Segment, publisher wal.Location) {
	if s.gap == nil || s.isLiveParcel(id) {
		return
	}
	var whole []byte
	for _, chunk := range s.b.segment(id).chunks {
		data, damage := s.read(chunk.Location)
		if damage != nil {
			return
		}
		whole = append(whole, data...)
	}
	if !isMessage(whole) {
		hole := wal.Location{Segment: publisher.Segment, Offset: publisher.Offset}
		s.unreadable[hole] = s.gap
		s.b.addChunk(id, blob{Location: hole})
	}
}

func isMessage(data []byte) bool { return len(data) > 0 && new(message.Message).Parse(data) == nil }
