package wal

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
)

// Open reads a data folder's checkpoint, or sets up an empty folder. The log can
// be read from at once, and appended to after Replay.
func Open(disk Disk, options Options) (*Log, Checkpoint, error) {
	l := newLog(disk, options)
	// A killed process can leave names that a power cut would still take back.
	if err := disk.SyncFolder(); err != nil {
		return nil, Checkpoint{}, err
	}
	files, err := disk.List()
	if err != nil {
		return nil, Checkpoint{}, err
	}
	var checkpoint Checkpoint
	switch size, ok := files[checkpointName]; {
	case ok:
		if checkpoint, l.salt, err = readCheckpoint(disk, checkpointName, size); err == nil {
			err = l.adopt(files)
		}
	case holdsData(files):
		err = l.damage(checkpointName, 0, "it is missing, but the folder holds a log")
	default:
		checkpoint, err = l.format()
	}
	if err != nil {
		return nil, Checkpoint{}, err
	}
	if err := l.readSeal(files); err != nil {
		l.logger.Warn("going without the seal file until it is written again; no message depends on it", "error", err)
	}
	l.tail = checkpoint.Position
	return l, checkpoint, nil
}

func newLog(disk Disk, options Options) *Log {
	return &Log{
		disk:        disk,
		space:       options.Space,
		logger:      cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		segmentSize: cmp.Or(options.SegmentSize, DefaultSegmentSize),
		segments:    map[Segment]SegmentInfo{},
	}
}

// holdsData reports whether a folder has more than a crash during its first start can leave.
func holdsData(files map[string]int64) bool {
	for name, size := range files {
		if _, segment := parseSegment(strings.TrimSuffix(name, keptSuffix)); segment && size > 0 || hasFixedName(name) {
			return true
		}
	}
	return false
}

// hasFixedName reports whether a file is one of the log's that are no segments.
func hasFixedName(name string) bool {
	return name == checkpointName || name == checkpointCopyName || name == sealName
}

func newSalt() uint32 {
	var salt [4]byte
	_, _ = rand.Read(salt[:]) // never fails
	return le.Uint32(salt[:])
}

// format starts a log in a folder that has none.
func (l *Log) format() (Checkpoint, error) {
	l.salt = newSalt()
	first := NewSegment(KindLog, 1)
	if _, err := l.createSegment(first); err != nil {
		return Checkpoint{}, err
	}
	checkpoint := Checkpoint{Position: Position{Segment: first}}
	return checkpoint, l.WriteCheckpoint(checkpoint)
}

// adopt fills the table of files, and removes scratch and what a crash left half done.
// Files that are not ours are left alone.
func (l *Log) adopt(files map[string]int64) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		base, temporary := strings.CutSuffix(name, temporarySuffix)
		base, kept := strings.CutSuffix(base, keptSuffix)
		base, freed := strings.CutSuffix(base, spareSuffix)
		segment, ours := parseSegment(base)
		_, superseded := files[name+keptSuffix]
		switch {
		case !ours:
		case temporary || superseded || segment.Kind() == KindScratch:
			if err := l.disk.Remove(name); err != nil {
				return err
			}
		case freed:
			l.spares = append(l.spares, spare{name: name, size: files[name]})
		default:
			l.segments[segment] = SegmentInfo{Size: files[name], Kept: kept}
		}
	}
	return nil
}

// Replay passes each batch after the checkpoint to apply, cuts a torn tail, and
// readies the log for appending. The batch is valid only during the call.
func (l *Log) Replay(apply func(*Batch) error) error {
	var batch Batch
	var last Location
	applyAndNote := func(batch *Batch) error {
		last = Location{batch.segment, batch.offset, uint32(batch.Len())}
		return apply(batch)
	}
	for segment := Segment(0); segment != l.tail.Segment; {
		segment = l.tail.Segment
		if err := l.replaySegment(&batch, applyAndNote); err != nil {
			return err
		}
	}
	if err := l.checkTail(); err != nil {
		return err
	}
	if err := l.rewrite(last); err != nil {
		return err
	}
	file, err := l.disk.OpenLog(l.tail.Segment.String())
	l.file, l.allocated = file, int(l.segments[l.tail.Segment].Size)
	return err
}

func (l *Log) replaySegment(batch *Batch, apply func(*Batch) error) error {
	segment := l.tail.Segment
	if err := l.Require(segment); err != nil {
		return err
	}
	// A killed process can leave a batch written but not synced. It is about to be acted on.
	if err := l.syncSegment(segment); err != nil {
		return err
	}
	return l.readSegment(batch, func(batch *Batch) (bool, error) {
		if err := apply(batch); err != nil {
			return false, fmt.Errorf("replaying %s at offset %d: %w", l.disk.Path(segment.String()), batch.offset, err)
		}
		return true, nil
	})
}

// readSegment moves the tail over the whole batches of its segment, for as long as use wants more.
func (l *Log) readSegment(batch *Batch, use func(*Batch) (more bool, err error)) error {
	segment := l.tail.Segment
	file, err := l.disk.Open(segment.String())
	if err != nil {
		return err
	}
	defer file.Close()
	for l.tail.Segment == segment {
		more, err := l.readBatch(file, l.segments[segment].Size, l.tail, batch)
		if err == nil && more {
			more, err = use(batch)
		}
		if err != nil || !more {
			return err
		}
		l.tail = batch.End
	}
	return nil
}

func (l *Log) syncSegment(segment Segment) error {
	file, err := l.disk.OpenLog(segment.String())
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// readBatch reads the batch that follows a position, and reports whether it is whole.
func (l *Log) readBatch(file File, fileSize int64, at Position, batch *Batch) (bool, error) {
	batch.reserve(BlockSize)
	n, err := readUpTo(file, batch.buf[:BlockSize], int64(at.Offset))
	batch.buf = batch.buf[:n]
	header, ok := decodeBatchHeader(batch.buf, at.Segment, l.salt)
	size := batchHeaderSize + int(header.size)
	if err != nil || !ok || header.index != at.Index+1 || int64(at.Offset)+int64(size) > fileSize {
		return false, err
	}
	batch.reserve(size)
	if size > n {
		if _, err := file.ReadAt(batch.buf[n:size], int64(at.Offset)+int64(n)); err != nil {
			return false, err
		}
	}
	batch.buf = batch.buf[:size]
	batch.Index, batch.Term, batch.End = header.index, header.term, header.end(at.Offset)
	batch.segment, batch.offset = at.Segment, at.Offset
	l.sums, ok = verifyRecords(batch.buf[batchHeaderSize:], at.Segment, at.Offset+batchHeaderSize, l.sums[:0])
	return ok && crc32.Checksum(l.sums, castagnoli) == header.checksum, nil
}

// checkTail makes sure that nothing vouches for a batch that replay could not read, and saves that batch aside if it was merely torn.
func (l *Log) checkTail() error {
	if err := l.checkTailFile(); err != nil {
		return err
	}
	stored := l.sealed.Index
	for _, segment := range l.logSegments(l.tail.Segment) {
		err := l.scanHeaders(segment, func(header batchHeader, _ uint32) bool {
			stored = max(stored, header.synced)
			return true
		})
		if err != nil {
			return err
		}
	}
	if stored > l.tail.Index {
		return l.damage(l.tail.Segment.String(), int64(l.tail.Offset), unreadable(l.tail.Index+1, l.tail.Index+1))
	}
	return l.cutTornBatch()
}

// checkTailFile returns a DamageError unless the tail's file reaches the tail.
func (l *Log) checkTailFile() error {
	name := l.tail.Segment.String()
	switch info, ok := l.segments[l.tail.Segment]; {
	case !ok || info.Kept:
		return l.damage(name, 0, reasonMissing)
	case info.Size <= int64(l.tail.Offset)-BlockSize:
		return l.damage(name, info.Size, "the file is shorter than the checkpoint says")
	}
	return nil
}

const reasonMissing = "the file is missing"

func unreadable(first, last uint64) string {
	if first == last {
		return fmt.Sprintf("batch %d was stored, but cannot be read", first)
	}
	return fmt.Sprintf("batches %d to %d were stored, but cannot be read", first, last)
}

// scanHeaders passes on each batch header that a segment holds from the tail onward, until found returns false.
func (l *Log) scanHeaders(segment Segment, found func(header batchHeader, offset uint32) bool) error {
	file, err := l.disk.Open(segment.String())
	if err != nil {
		return err
	}
	defer file.Close()
	var offset int64
	if segment == l.tail.Segment {
		offset = int64(l.tail.Offset)
	}
	for buf := make([]byte, 64*BlockSize); ; offset += int64(len(buf)) {
		n, err := readUpTo(file, buf, offset)
		for at := 0; at < n && err == nil; at += BlockSize {
			if header, ok := decodeBatchHeader(buf[at:n], segment, l.salt); ok && !found(header, uint32(offset)+uint32(at)) {
				return nil
			}
		}
		if err != nil || n < len(buf) {
			return err
		}
	}
}

// readRange returns up to size bytes of a file.
func readRange(disk Disk, name string, offset, size int64) ([]byte, error) {
	file, err := disk.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, max(size, 0))
	n, err := readUpTo(file, data, offset)
	return data[:n], err
}

// readUpTo is ReadAt for which the end of the file is no error.
func readUpTo(file File, into []byte, offset int64) (int, error) {
	n, err := file.ReadAt(into, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func (l *Log) damage(name string, offset int64, reason string) error {
	return &DamageError{Path: l.disk.Path(name), Offset: offset, Reason: reason}
}
