package wal

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sort"
)

const (
	keptSuffix  = ".kept"
	spareSuffix = ".spare"
	// usualSpares are what a busy log goes round in. TrimSpares removes trimStep of any more.
	usualSpares, trimStep = 6, 2
)

// SegmentInfo describes a segment's file.
type SegmentInfo struct {
	// Size is the file's length, unless the log has yet to close it.
	Size int64
	// Kept says that the segment has been squeezed.
	Kept bool
}

func (i SegmentInfo) name(segment Segment) string {
	if i.Kept {
		return segment.String() + keptSuffix
	}
	return segment.String()
}

// Segments returns the segments that have files.
func (l *Log) Segments() map[Segment]SegmentInfo {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.segments)
}

// Require returns a DamageError if the segment has no file.
func (l *Log) Require(segment Segment) error {
	if _, ok := l.lookUp(segment); !ok {
		return l.damage(segment.String(), 0, reasonMissing)
	}
	return nil
}

func (l *Log) lookUp(segment Segment) (SegmentInfo, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	info, ok := l.segments[segment]
	return info, ok
}

// register enters a segment's file in the table, and returns the one that it replaces.
func (l *Log) register(segment Segment, info SegmentInfo) SegmentInfo {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.segments[segment]
	l.segments[segment] = info
	return old
}

// Free gives up a segment that neither the checkpoint nor its replay needs.
func (l *Log) Free(segment Segment) error {
	l.mu.Lock()
	info := l.segments[segment]
	delete(l.segments, segment)
	l.mu.Unlock()
	return l.discard(segment, info)
}

// discard removes a file, or keeps it as a spare: overwriting is faster than appending.
func (l *Log) discard(segment Segment, info SegmentInfo) error {
	l.reading.Lock()   // waits for the reads that found the file in the table
	l.reading.Unlock() //nolint:staticcheck // later reads do not find it

	if segment.Kind() != KindLog || info.Kept {
		return l.disk.Remove(info.name(segment))
	}
	freed := spare{name: segment.String() + spareSuffix, size: info.Size}
	if err := l.disk.Rename(segment.String(), freed.name); err != nil {
		return err
	}
	l.mu.Lock()
	l.spares = append(l.spares, freed)
	l.mu.Unlock()
	return nil
}

// DropSpares returns the spare files' space to the file system.
func (l *Log) DropSpares() error { return l.dropSpares(func(int) int { return 0 }) }

// TrimSpares returns a little of the space that the log has no use for: removing a file holds up
// flushes, on some disks for milliseconds. What it leaves is at most a quarter of what is free.
func (l *Log) TrimSpares() error {
	free, _ := l.disk.Free() // unknown counts as none
	affordable := int(free / 4 / int64(l.segmentSize))
	return l.dropSpares(func(spares int) int { return max(min(spares-trimStep, affordable), usualSpares) })
}

// dropSpares removes all but so many of the spare files as keep says.
func (l *Log) dropSpares(keep func(spares int) int) error {
	l.mu.Lock()
	kept := min(keep(len(l.spares)), len(l.spares))
	spares := slices.Clone(l.spares[kept:])
	l.spares = l.spares[:kept]
	l.mu.Unlock()
	var err error
	for _, freed := range spares {
		err = errors.Join(err, l.disk.Remove(freed.name))
	}
	return err
}

// A squeezed segment is a table and then the records that were kept, unchanged:
//
//	count u32 | count × (offset as first written u32, offset in this file u32) | records
//
// The table needs no checksum of its own: a record's covers its location.
const keptEntrySize = 8

// Squeeze rewrites a segment to hold only the given records, so that a few old
// messages cannot pin a whole file. Their locations stay valid.
func (l *Log) Squeeze(segment Segment, live []Location) error {
	slices.SortFunc(live, func(a, b Location) int { return cmp.Compare(a.Offset, b.Offset) })
	live = slices.Compact(live)
	records, err := l.NewReader().readFramed(live)
	if err != nil {
		return err
	}
	data := le.AppendUint32(nil, uint32(len(live)))
	offset := 4 + keptEntrySize*len(live)
	for _, at := range live {
		data = le.AppendUint32(le.AppendUint32(data, at.Offset), uint32(offset))
		offset += at.Span()
	}
	data = slices.Grow(data, offset-len(data))
	for _, record := range records {
		data = append(data, record...)
	}
	kept := SegmentInfo{Size: int64(len(data)), Kept: true}
	if err := ReplaceFile(l.disk, kept.name(segment), data); err != nil {
		return err
	}
	if old := l.register(segment, kept); !old.Kept {
		return l.discard(segment, old)
	}
	return nil
}

var errKeptTable = errors.New("its table of records is wrong")

// keptTable is the entries at the start of a squeezed file.
type keptTable []byte

func (t keptTable) len() int              { return len(t) / keptEntrySize }
func (t keptTable) first(entry int) int64 { return int64(le.Uint32(t[entry*keptEntrySize:])) }
func (t keptTable) here(entry int) int64  { return int64(le.Uint32(t[entry*keptEntrySize+4:])) }

// readKeptTable reads as far as the count says, or as where the first record starts: either may be damaged.
func readKeptTable(file File, size int64) (keptTable, error) {
	var head [4 + keptEntrySize]byte
	if _, err := readUpTo(file, head[:], 0); err != nil {
		return nil, err
	}
	var length int64
	for _, claimed := range [...]int64{int64(le.Uint32(head[:])) * keptEntrySize, keptTable(head[4:]).here(0) - 4} {
		if claimed < size {
			length = max(length, claimed)
		}
	}
	table := make(keptTable, length)
	n, err := readUpTo(file, table, 4)
	return table[:n], err
}

// translateKept turns offsets as first written into offsets in a squeezed file.
func translateKept(file File, size int64, offsets []int64) error {
	table, err := readKeptTable(file, size)
	if err != nil {
		return err
	}
	var unsorted map[int64]int
	for i, wanted := range offsets {
		entry, found := sort.Find(table.len(), func(entry int) int { return cmp.Compare(wanted, table.first(entry)) })
		if !found && unsorted == nil { // one damaged entry must not hide the others
			unsorted = make(map[int64]int, table.len())
			for entry := table.len() - 1; entry >= 0; entry-- {
				unsorted[table.first(entry)] = entry
			}
		}
		if !found {
			if entry, found = unsorted[wanted]; !found {
				return errKeptTable
			}
		}
		offsets[i] = table.here(entry)
	}
	return nil
}
