package wal

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// Segment identifies a file of records by kind and number.
type Segment uint64

// SegmentKind says what a segment is for.
type SegmentKind uint8

// The kinds of segment.
const (
	// KindLog is a stretch of the commit log.
	KindLog SegmentKind = iota
	// KindPages holds the index pages that one checkpoint wrote.
	KindPages
	// KindScratch holds what was spilled from memory. It is erased at start.
	KindScratch
	// KindVirtual has no file. It lets the log's user name things of its own by Location.
	KindVirtual
)

const kindBits = 2

var kindNames = [...]string{KindLog: "log", KindPages: "pages", KindScratch: "scratch", KindVirtual: "virtual"}

// NewSegment returns the segment of that kind and number. Numbers start at 1.
func NewSegment(kind SegmentKind, number uint64) Segment {
	return Segment(number<<kindBits | uint64(kind))
}

// Kind says what the segment is for.
func (s Segment) Kind() SegmentKind { return SegmentKind(s & (1<<kindBits - 1)) }

// Next returns the following segment of the same kind.
func (s Segment) Next() Segment { return s + 1<<kindBits }

func (s Segment) previous() Segment { return s - 1<<kindBits }

// After returns how many segments of the same kind lie between an earlier one and this, which counts too.
func (s Segment) After(earlier Segment) int { return int(int64(s-earlier) >> kindBits) }

// String returns the segment's file name.
func (s Segment) String() string {
	return fmt.Sprintf("%012d.%s", uint64(s)>>kindBits, kindNames[s.Kind()])
}

func parseSegment(name string) (Segment, bool) {
	digits, _, _ := strings.Cut(name, ".")
	number, err := strconv.ParseUint(digits, 10, 64-kindBits)
	for kind := KindLog; err == nil && kind < KindVirtual; kind++ {
		if segment := NewSegment(kind, number); segment.String() == name {
			return segment, true
		}
	}
	return 0, false
}

// Location names one record. The zero Location names none.
type Location struct {
	Segment Segment
	Offset  uint32 // of the record's frame, as first written
	Size    uint32 // of its data
}

// Span is the number of bytes that the record takes in its file.
func (l Location) Span() int { return frameSize + int(l.Size) }

// RepairAdvice ends every error about damage.
const RepairAdvice = `with the broker stopped, "busbar check" lists all damage, and "busbar repair" saves the rest`

// DamageError says that stored data is not what was written.
type DamageError struct {
	Path   string
	Offset int64
	Reason string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s; %s", e.Path, e.Offset, e.Reason, RepairAdvice)
}

// Is lets a missing file count as fs.ErrNotExist.
func (e *DamageError) Is(target error) bool {
	return target == fs.ErrNotExist && e.Reason == reasonMissing
}
