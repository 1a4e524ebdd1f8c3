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
	l := &Log{
		disk:        disk,
		logger:      cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		segmentSize: cmp.Or(options.SegmentSize, DefaultSegmentSize),
		segments:    map[Segment]SegmentInfo{},
	}
	// A killed process can leave names that a power cut would still take back.
	if err := disk.SyncFolder(); err != nil {
		return nil, Checkpoint{}, err
	}
	files, err := disk.List()
	if err != nil {
		return nil, Checkpoint{}, err
	}
	var checkpoint Checkpoint
	if size, ok := files[checkpointName]; ok {
		if checkpoint, err = l.readCheckpoint(size); err == nil {
			err = l.adopt(files)
		}
	} else {
		checkpoint, err = l.format(files)
	}
	if err != nil {
		return nil, Checkpoint{}, err
	}
	l.tail = checkpoint.Position
	return l, checkpoint, nil
}

// format starts a log in a folder that has none.
func (l *Log) format(files map[string]int64) (Checkpoint, error) {
	for name, size := range files {
		if _, ours := parseSegment(strings.TrimSuffix(name, keptSuffix)); ours && size > 0 {
			return Checkpoint{}, l.damage(checkpointName, 0, "it is missing, but the folder holds a log")
		}
	}
	var salt [4]byte
	_, _ = rand.Read(salt[:]) // never fails
	l.salt = le.Uint32(salt[:])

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
	for segment := Segment(0); segment != l.tail.Segment; {
		segment = l.tail.Segment
		if err := l.replaySegment(&batch, apply); err != nil {
			return err
		}
	}
	if err := l.checkTail(); err != nil {
		return err
	}
	file, err := l.disk.OpenLog(l.tail.Segment.String())
	l.file, l.allocated = file, int(l.segments[l.tail.Segment].Size)
	return err
}

// replaySegment moves the tail over the whole batches of its segment.
func (l *Log) replaySegment(batch *Batch, apply func(*Batch) error) error {
	segment := l.tail.Segment
	if err := l.Require(segment); err != nil {
		return err
	}
	// A killed process can leave a batch written but not synced. It is about to be acted on.
	if err := l.syncSegment(segment); err != nil {
		return err
	}
	file, err := l.disk.Open(segment.String())
	if err != nil {
		return err
	}
	defer file.Close()
	for l.tail.Segment == segment {
		whole, err := l.readBatch(file, l.segments[segment].Size, l.tail, batch)
		if err != nil {
			return err
		}
		if !whole {
			return nil
		}
		if err := apply(batch); err != nil {
			return fmt.Errorf("replaying %s at offset %d: %w", l.disk.Path(segment.String()), batch.offset, err)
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

// checkTail makes sure that nothing after the tail vouches for a batch that
// replay could not read, and saves that batch aside if it was merely torn.
func (l *Log) checkTail() error {
	name := l.tail.Segment.String()
	if size := l.segments[l.tail.Segment].Size; size <= int64(l.tail.Offset)-BlockSize {
		return l.damage(name, size, "the file is shorter than the checkpoint says")
	}
	torn := 0
	for segment := range l.segments {
		if segment.Kind() != KindLog || segment < l.tail.Segment {
			continue
		}
		err := l.scanHeaders(segment, func(header batchHeader) error {
			if header.synced > l.tail.Index {
				return l.damage(name, int64(l.tail.Offset), fmt.Sprintf("batch %d was stored, but cannot be read", l.tail.Index+1))
			}
			torn = batchHeaderSize + int(header.size)
			return nil
		})
		if err != nil {
			return err
		}
	}
	if torn > 0 {
		return l.cutTornBatch(torn)
	}
	return nil
}

// scanHeaders passes on each batch header that a segment holds from the tail onward.
func (l *Log) scanHeaders(segment Segment, found func(batchHeader) error) error {
	file, err := l.disk.Open(l.segments[segment].name(segment))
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
		for block := range slices.Chunk(buf[:n], BlockSize) {
			if header, ok := decodeBatchHeader(block, segment, l.salt); ok && err == nil {
				err = found(header)
			}
		}
		if err != nil || n < len(buf) {
			return err
		}
	}
}

// cutTornBatch copies the batch at the tail to a file of its own, then wipes its header.
func (l *Log) cutTornBatch(size int) error {
	name, offset := l.tail.Segment.String(), int64(l.tail.Offset)
	source, err := l.disk.Open(name)
	if err != nil {
		return err
	}
	defer source.Close()
	data := make([]byte, min(int64(size), max(l.segments[l.tail.Segment].Size-offset, 0)))
	if _, err := readUpTo(source, data, offset); err != nil {
		return err
	}
	aside := fmt.Sprintf("torn-batch-%d", l.tail.Index+1)
	if err := replaceFile(l.disk, aside, data); err != nil {
		return err
	}
	l.logger.Warn("the last write before the broker stopped is incomplete; it was saved aside and cut from the log",
		"file", l.disk.Path(name), "offset", offset, "saved", l.disk.Path(aside))
	return l.wipeHeader(l.tail)
}

// wipeHeader unmakes the batch that starts at a position.
func (l *Log) wipeHeader(at Position) error {
	file, err := l.disk.OpenLog(at.Segment.String())
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(alignedBuffer(BlockSize), int64(at.Offset)); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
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
