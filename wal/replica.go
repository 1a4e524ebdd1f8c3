package wal

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// What replication needs of a log, beyond what a single node does. All of it is for the appender.

// Bytes returns the batch's records, in the form that SetBytes takes.
func (b *Batch) Bytes() []byte { return b.buf[min(len(b.buf), batchHeaderSize):] }

// SetBytes replaces the batch's records by those of another.
func (b *Batch) SetBytes(records []byte) error {
	for rest := records; len(rest) > 0; rest = rest[recordSpan(rest):] {
		if recordSpan(rest) == 0 {
			return errors.New("a batch's records do not add up to its size")
		}
	}
	b.buf = b.buf[:0]
	b.reserve(batchHeaderSize + len(records))
	b.buf = append(b.buf[:batchHeaderSize], records...)
	return nil
}

// Place says between which positions the batch was stored.
func (b *Batch) Place(start, end Position) {
	b.Index, b.Term, b.End, b.segment, b.offset = end.Index, end.Term, end, start.Segment, start.Offset
}

// ReadBatch reads the stored batch that follows a position. Its segment must not have been freed or squeezed.
func (l *Log) ReadBatch(after Position, batch *Batch) error {
	file, err := l.disk.Open(after.Segment.String())
	if err != nil {
		return err
	}
	defer file.Close()
	whole, err := l.readBatch(file, math.MaxInt64, after, batch)
	if err == nil && !whole {
		err = l.damage(after.Segment.String(), int64(after.Offset), fmt.Sprintf("batch %d was stored, but cannot be read", after.Index+1))
	}
	return err
}

// PositionsUpTo returns an unbroken run of positions that ends with last, and reaches at most so many segments back.
func (l *Log) PositionsUpTo(last Position, segments int) []Position {
	run := []Position{last}
	for segment := last.Segment; segments >= 0; segment, segments = segment.previous(), segments-1 {
		if segment == last.Segment && last.Offset == 0 {
			continue
		}
		ends := l.walk(segment, run[0])
		if len(ends) == 0 {
			break
		}
		run = slices.Concat(ends, run[1:])
		// Where the segment starts is known, but the term of the batch before it only once that has been read.
		run = slices.Insert(run, 0, Position{Segment: segment, Index: ends[0].Index - 1, Term: math.MaxUint64})
	}
	if run[0].Term == math.MaxUint64 {
		return run[1:]
	}
	return run
}

// walk returns the position after each batch of a segment up to one, by their headers, or nil if they do not lead there.
func (l *Log) walk(segment Segment, until Position) []Position {
	if info, ok := l.lookUp(segment); !ok || info.Kept {
		return nil
	}
	file, err := l.disk.Open(segment.String())
	if err != nil {
		return nil
	}
	defer file.Close()
	var ends []Position
	buf := make([]byte, batchHeaderSize)
	for at := (Position{Segment: segment}); at.Segment == segment; {
		n, _ := readUpTo(file, buf, int64(at.Offset)) // a failure leaves too little for a header
		header, ok := decodeBatchHeader(buf[:n], segment, l.salt)
		if !ok || len(ends) > 0 && header.index != at.Index+1 {
			break
		}
		at = header.end(at.Offset)
		if ends = append(ends, at); at.Index == until.Index && at.Segment == until.Segment && at.Offset == until.Offset {
			return ends
		}
	}
	return nil
}

// Cut removes the log's last batches, given where each starts, oldest first.
func (l *Log) Cut(starts []Position) error {
	if l.failure == nil {
		l.failure = l.cut(starts)
	}
	return l.failure
}

func (l *Log) cut(starts []Position) error {
	// Last first, or a crash could leave a batch that vouches for one that is gone.
	for _, start := range slices.Backward(starts) {
		size, err := l.remains(start)
		if err == nil {
			err = l.wipe(start, int(size))
		}
		if err != nil {
			return err
		}
	}
	left := l.tail.Segment
	if l.tail = starts[0]; l.tail.Segment == left {
		return nil
	}
	if err := l.Close(); err != nil {
		return err
	}
	info, _ := l.lookUp(l.tail.Segment)
	file, err := l.disk.OpenLog(l.tail.Segment.String())
	l.file, l.allocated, l.batches = file, int(info.Size), 0
	return err
}

// HoldsLog reports whether a folder with these files has ever been opened.
func HoldsLog(files map[string]int64) bool {
	_, ok := files[checkpointName]
	return ok
}

// IsLogFile reports whether a file of that name is the log's own.
func IsLogFile(name string) bool {
	for _, suffix := range [...]string{temporarySuffix, keptSuffix, spareSuffix} {
		name = strings.TrimSuffix(name, suffix)
	}
	_, isSegment := parseSegment(name)
	return isSegment || hasFixedName(name)
}
