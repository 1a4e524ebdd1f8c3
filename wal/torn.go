package wal

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math"
)

const (
	// maxStrayRecord is the largest record that is looked for where no other leads to it. Bodies come in smaller chunks.
	maxStrayRecord = 1 << 20
	// tornSearchEffort bounds, in bytes checksummed, what a start spends on the old contents of a recycled file.
	tornSearchEffort = 32 << 20
)

var zeroBlock [BlockSize]byte

// intactRecords yields the records that were written where they lie in data, which was read from an offset
// of a segment. The rest of data may be anything. It gives up once it has checksummed effort bytes in vain.
func intactRecords(data []byte, segment Segment, offset uint32, effort int64) iter.Seq[Record] {
	intactSpan := func(at, limit int) int {
		span := recordSpan(data[at:])
		if span == 0 || span > limit || data[at+frameSize-1] == 0 { // no record of a log has kind 0
			return 0
		}
		if le.Uint32(data[at:]) != recordChecksum(data[at:at+span], segment, offset+uint32(at)) {
			effort -= int64(span)
			return 0
		}
		return span
	}
	return func(yield func(Record) bool) {
		for at, inStep := batchHeaderSize, true; at < len(data) && effort > 0; {
			span := 0
			if !inStep {
				span = intactSpan(at, maxStrayRecord)
			} else if span = intactSpan(at, math.MaxInt); span == 0 {
				// Most often only the data is harmed. Stepping over it keeps a body from being searched for records.
				next := at + recordSpan(data[at:])
				if span = intactSpan(next, math.MaxInt); span > 0 {
					at = next
				}
			}
			switch inStep = span > 0; {
			case inStep:
				location := Location{Segment: segment, Offset: offset + uint32(at), Size: uint32(span - frameSize)}
				if !yield(Record{Kind: data[at+frameSize-1], Data: data[at+frameSize : at+span], Location: location}) {
					return
				}
				at += span
			case at%64 == 0 && bytes.HasPrefix(data[at:], zeroBlock[:64+frameSize]):
				at += 64
			default:
				at++
			}
		}
	}
}

// claims reports whether what is left of a header, whatever its checksum says, belongs to the batch after a position.
func claims(header []byte, after Position) bool {
	return len(header) >= batchHeaderSize && (Segment(le.Uint64(header[8:])) == after.Segment ||
		le.Uint64(header[16:]) == after.Index+1 && le.Uint64(header[32:]) == after.Index && after.Index > 0)
}

// remains returns how many bytes are left of a batch that was begun after a position, or 0 if there is
// no sign of one. What a recycled file held before names another segment, and so is no sign.
func (l *Log) remains(after Position) (int64, error) {
	name, start := after.Segment.String(), int64(after.Offset)
	head, err := readRange(l.disk, name, start, BlockSize)
	if err != nil || len(head) == 0 {
		return 0, err
	}
	if header, ok := decodeBatchHeader(head, after.Segment, l.salt); ok {
		return batchHeaderSize + int64(header.size), nil
	}
	var size int64
	if claims(head, after) || len(head) < batchHeaderSize && !bytes.HasPrefix(zeroBlock[:], head) {
		size = int64(len(head))
	}
	info, _ := l.lookUp(after.Segment)
	for from := int64(0); ; from = size - batchHeaderSize {
		data, err := readRange(l.disk, name, start+from, min(2*maxStrayRecord, info.Size-start-from))
		before := size
		for record := range intactRecords(data, after.Segment, uint32(start+from), tornSearchEffort) {
			size = max(size, int64(record.Location.Offset)+int64(record.Location.Span())-start)
		}
		if err != nil || size == before {
			return size, err
		}
	}
}

// cutTornBatch copies what is left of a batch at the tail, if anything, to a file of its own, and then wipes it.
func (l *Log) cutTornBatch() error {
	size, err := l.remains(l.tail)
	if err != nil || size == 0 {
		return err
	}
	name, offset := l.tail.Segment.String(), int64(l.tail.Offset)
	data, err := readRange(l.disk, name, offset, min(int64(wholeBlocks(int(size))), l.segments[l.tail.Segment].Size-offset))
	if err != nil {
		return err
	}
	files, err := l.disk.List()
	if err != nil {
		return err
	}
	aside := fmt.Sprintf("torn-batch-%d", l.tail.Index+1)
	for n := 2; files[aside] > 0; n++ { // the batch that takes a torn one's number can be torn too
		aside = fmt.Sprintf("torn-batch-%d-%d", l.tail.Index+1, n)
	}
	if err := ReplaceFile(l.disk, aside, data); err != nil {
		return err
	}
	l.logger.Warn("the last write before the broker stopped is incomplete; it was saved aside and cut from the log",
		"file", l.disk.Path(name), "offset", offset, "saved", l.disk.Path(aside))
	return l.wipe(l.tail, len(data))
}

// wipe unmakes the batch that follows a position. All of it goes, or its records would later pass for a torn one's.
func (l *Log) wipe(after Position, size int) error {
	file, err := l.disk.OpenLog(after.Segment.String())
	if err != nil {
		return err
	}
	return errors.Join(fillWithZeros(file, int(after.Offset), int(after.Offset)+size), file.Close())
}
