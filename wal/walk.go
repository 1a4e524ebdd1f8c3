package wal

import (
	"fmt"
	"hash/crc32"
	"iter"
	"math"
	"slices"
)

// Stretch is a piece of the log: a sound batch, or what one file has left of batches that cannot be read.
type Stretch struct {
	// Start is the position before it. Past the first file of a run of damage, its index is only a lower bound.
	Start Position
	// Records yields those that are intact. One of kind 0 stands for the damaged bytes before the next.
	Records iter.Seq[Record]
	// Damage is nil for a sound batch.
	Damage *DamageError
	// Whole says that no record is lost, which also holds if only a header is damaged.
	Whole bool
	// Absent says that the file is missing or squeezed, which is no fault before the checkpoint.
	Absent bool
}

// Walk is Replay that goes on past damage and changes nothing. It ends early if visit returns false.
func (i *Inspection) Walk(from Position, visit func(*Stretch) bool) error {
	i.tail, i.Torn = from, nil
	var batch Batch
	for {
		if more, err := i.walkSegment(&batch, visit); err != nil || !more {
			return err
		}
		end, found, err := i.nextBatch()
		if err != nil {
			return err
		}
		if !found && i.sealed.Index <= i.tail.Index {
			return i.walkEnd(visit)
		}
		if !found {
			end = i.sealed
		}
		if end.Index > i.tail.Index { // or else a repair left a file unfinished
			if more, err := i.walkDamage(end, visit); err != nil || !more {
				return err
			}
		}
		if i.tail = end; !found {
			return nil
		}
	}
}

// walkSegment moves the tail over sound batches, from file to file.
func (i *Inspection) walkSegment(batch *Batch, visit func(*Stretch) bool) (more bool, err error) {
	for segment := Segment(0); segment != i.tail.Segment; {
		segment = i.tail.Segment
		if info, ok := i.segments[segment]; !ok || info.Kept {
			break
		}
		more = true
		err = i.readSegment(batch, func(batch *Batch) (bool, error) {
			more = visit(&Stretch{Start: i.tail, Records: batch.Records(), Whole: true})
			return more, nil
		})
		if err != nil || !more {
			return false, err
		}
	}
	return true, nil
}

// nextBatch returns the position before the first batch whose header can be read, other than the one at the tail.
func (i *Inspection) nextBatch() (start Position, found bool, err error) {
	for _, segment := range i.logSegments(i.tail.Segment) {
		err = i.scanHeaders(segment, func(header batchHeader, offset uint32) bool {
			start = Position{Segment: segment, Offset: offset, Index: header.index - 1, Term: header.term}
			found = start.Index > i.tail.Index || start.Index == i.tail.Index && segment != i.tail.Segment
			return !found
		})
		if err != nil || found {
			break
		}
	}
	return start, found, err
}

// walkEnd looks at what follows the last sound batch, when nothing vouches for more.
func (i *Inspection) walkEnd(visit func(*Stretch) bool) error {
	if err := i.checkTailFile(); err != nil {
		damage, _ := err.(*DamageError) //nolint:errorlint // it returns nothing else
		visit(&Stretch{Start: i.tail, Records: slices.Values([]Record{}), Damage: damage, Absent: damage.Reason == reasonMissing})
		return nil
	}
	size, err := i.remains(i.tail)
	if size > 0 {
		i.Torn = new(i.tail)
	}
	return err
}

// walkDamage visits what lies between the tail and a later position.
func (i *Inspection) walkDamage(end Position, visit func(*Stretch) bool) (more bool, err error) {
	reason := unreadable(i.tail.Index+1, end.Index)
	for at := i.tail; at.Segment < end.Segment || at.Segment == end.Segment && (at.Offset < end.Offset || at == i.tail); {
		name, next := at.Segment.String(), at.Segment.Next()
		s := &Stretch{Start: at, Damage: &DamageError{Path: i.disk.Path(name), Offset: int64(at.Offset), Reason: reason}}
		var data []byte
		if info, ok := i.segments[at.Segment]; ok && !info.Kept {
			if at.Segment == end.Segment {
				info.Size = min(info.Size, int64(end.Offset))
			}
			if data, err = readRange(i.disk, name, int64(at.Offset), info.Size-int64(at.Offset)); err != nil {
				return false, err
			}
		} else {
			if next = max(next, append(i.logSegments(next), end.Segment)[0]); next > at.Segment.Next() {
				s.Damage.Reason = fmt.Sprintf("the file is missing, as are those after it before %s; %s", next, reason)
			} else {
				s.Damage.Reason = reasonMissing + "; " + reason
			}
			s.Absent, s.Damage.Offset = true, 0
		}
		records := slices.Collect(intactRecords(data, at.Segment, at.Offset, math.MaxInt64))
		s.Whole = end.Index == i.tail.Index+1 && at == i.tail && matchesHeader(data, records, at)
		if s.Records = withHoles(records, at); !visit(s) {
			return false, nil
		}
		at.Segment, at.Offset = next, 0
	}
	return true, nil
}

// matchesHeader reports whether records are all of the batch at the start of data, by what is left of its header.
func matchesHeader(data []byte, records []Record, after Position) bool {
	size, sums := 0, []byte{}
	for _, record := range records {
		if record.Location.Offset != after.Offset+uint32(batchHeaderSize+size) {
			return false
		}
		sums = append(sums, data[batchHeaderSize+size:][:4]...)
		size += record.Location.Span()
	}
	if !claims(data, after) {
		return false
	}
	sized, summed := int(le.Uint32(data[40:])) == size, le.Uint32(data[44:]) == crc32.Checksum(sums, castagnoli)
	return sized && summed || size > 0 && (sized || summed)
}

// withHoles puts a record of kind 0 in each gap before or between records.
func withHoles(records []Record, after Position) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		expected := after.Offset + batchHeaderSize
		for _, record := range records {
			at := record.Location
			if at.Offset != expected && !yield(Record{Location: Location{Segment: at.Segment, Offset: expected}}) || !yield(record) {
				return
			}
			expected = at.Offset + uint32(at.Span())
		}
	}
}
