package wal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"sync"
)

// DefaultSegmentSize is the size around which the log moves to a new file.
const DefaultSegmentSize = 32 << 20

const (
	// A segment whose successor is slow to get ready grows this many times over before appends wait.
	maxOvershoot = 4
	// Below this mean batch size, syncing a growing file costs more than writing it twice.
	smallBatch = 64 << 10
	// A file that has grown by this many small batches is closed early, for one that is filled beforehand.
	maxSmallGrowths = 256
	// A file is filled beforehand this much at a time.
	fillStep = 8 << 20
)

// Options tune a Log. The zero value is right for a broker.
type Options struct {
	SegmentSize int
	Logger      *slog.Logger
	// Space, unless nil, is the disk that the log is opened on. It lets the log go on when that is full.
	Space *Space
}

// Log is an open data folder. One goroutine at a time may append, and one at a
// time may write checkpoints and reclaim space; any number may read.
type Log struct {
	disk        Disk
	space       *Space // or nil
	logger      *slog.Logger
	segmentSize int
	salt        uint32
	sealed      Position // what the seal file says; owned by the writer of checkpoints

	// Owned by the appender.
	tail      Position
	file      File
	allocated int              // how long file was when the log came to it
	batches   int              // appended to file
	successor chan preparation // non-nil once the next segment has been asked for
	sums      []byte
	failure   error

	// reading is shared by reads in progress, so that no file is freed under one.
	reading sync.RWMutex
	// mu guards the table of files, and is never held across I/O.
	mu       sync.Mutex
	segments map[Segment]SegmentInfo
	spares   []spare
}

// spare is a freed log file, to be overwritten.
type spare struct {
	name string
	size int64
}

// preparation is a log segment that is ready for its first batch, or why it is not.
type preparation struct {
	file File
	size int
	err  error
}

// Tail returns the position after the last batch. Only the appender may call it.
func (l *Log) Tail() Position { return l.tail }

// Append stores a batch and returns once it is safe. After a failure, whatever
// the disk holds is unknown, so every later call fails too.
func (l *Log) Append(batch *Batch) error {
	if l.failure == nil {
		l.failure = l.append(batch)
	}
	return l.failure
}

func (l *Log) append(batch *Batch) error {
	if batch.Index != l.tail.Index+1 {
		return fmt.Errorf("batch %d cannot follow batch %d", batch.Index, l.tail.Index)
	}
	blocks := batch.padded()
	next := l.successorIfDue(len(blocks))
	if next.err != nil {
		return next.err
	}
	batch.segment, batch.offset = l.tail.Segment, l.tail.Offset
	l.sums = signRecords(blocks[batchHeaderSize:][:batch.Len()], batch.segment, batch.offset+batchHeaderSize, l.sums[:0])
	header := batchHeader{
		segment: batch.segment, index: batch.Index, term: batch.Term, synced: l.tail.Index,
		size: uint32(batch.Len()), checksum: crc32.Checksum(l.sums, castagnoli),
	}
	if next.file != nil {
		header.flags = flagLast
	}
	header.encode(blocks, l.salt)

	err := l.writeBatch(blocks, int64(batch.offset))
	if err == nil {
		err = l.file.Sync()
	}
	l.batches++
	if next.file != nil {
		err = errors.Join(err, l.file.Close())
		l.register(batch.segment, SegmentInfo{Size: int64(max(l.allocated, int(batch.offset)+len(blocks)))})
		l.file, l.allocated, l.batches = next.file, next.size, 0
	}
	batch.End = header.end(batch.offset)
	l.tail = batch.End
	return err
}

// successorIfDue returns the next segment if a batch of this size should close the current one.
func (l *Log) successorIfDue(size int) preparation {
	end, limit := int(l.tail.Offset)+size, l.segmentLimit()
	small := end/(l.batches+1) < smallBatch
	crawling := small && end > l.allocated && l.batches >= maxSmallGrowths
	if l.successor == nil && (end > limit/2 || crawling) {
		l.successor = make(chan preparation, 1)
		go func(result chan<- preparation, segment Segment) {
			result <- l.prepare(segment, small)
		}(l.successor, l.tail.Segment.Next())
	}
	due, overdue := end+size > limit || crawling, end > maxOvershoot*limit
	if !overdue && (!due || len(l.successor) == 0) {
		return preparation{}
	}
	ready := <-l.successor
	l.successor = nil
	if ready.err != nil && end <= maxOvershoot*l.segmentSize {
		return preparation{} // the next batch tries again
	}
	return ready
}

// prepare readies a log segment under its final name, and if asked, fills it to its full size.
func (l *Log) prepare(segment Segment, fill bool) preparation {
	size, err := l.createSegment(segment)
	if err != nil {
		return preparation{err: err}
	}
	file, err := l.disk.OpenLog(segment.String())
	// In steps, as the limit falls at once if the disk turns out to be full.
	for limit := l.segmentLimit(); err == nil && fill && size < limit; limit = l.segmentLimit() {
		filled := wholeBlocks(min(size+fillStep, limit))
		if err = fillWithZeros(file, wholeBlocks(size), filled); err != nil {
			return preparation{err: errors.Join(err, file.Close())}
		}
		size = filled
	}
	return preparation{file: file, size: size, err: err}
}

// createSegment gives a log segment a file, a spare one if there is any, and returns its size.
func (l *Log) createSegment(segment Segment) (int, error) {
	l.mu.Lock()
	info, exists := l.segments[segment]
	var reused spare
	if last := len(l.spares) - 1; last >= 0 && !exists {
		reused, l.spares = l.spares[last], l.spares[:last]
	}
	l.mu.Unlock()

	var err error
	switch {
	case reused.name != "":
		info.Size, err = reused.size, l.disk.Rename(reused.name, segment.String())
	case !exists:
		err = writeFile(l.disk, segment.String(), nil, true)
	}
	if err != nil {
		return 0, err
	}
	l.register(segment, info)
	return int(info.Size), l.disk.SyncFolder()
}

// fillWithZeros allocates a file's blocks, so that later syncs have no metadata to write.
func fillWithZeros(file File, from, to int) error {
	zeros := alignedBuffer(min(256<<10, wholeBlocks(max(to-from, 1))))
	for at := from; at < to; at += len(zeros) {
		if _, err := file.WriteAt(zeros[:min(len(zeros), wholeBlocks(to-at))], int64(at)); err != nil {
			return err
		}
	}
	return file.Sync()
}

// Close closes the log's files. The disk stays open.
func (l *Log) Close() error {
	var err error
	if l.successor != nil {
		if ready := <-l.successor; ready.err == nil {
			err = ready.file.Close()
		}
		l.successor = nil
	}
	if l.file != nil {
		err = errors.Join(err, l.file.Close())
		l.file = nil
	}
	return err
}
