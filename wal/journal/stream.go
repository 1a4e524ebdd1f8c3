package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/tidwall/wal"
)

// A stream's record is cut into pieces, since the log keeps each entry in memory several times over.
// An entry is a CRC-32 of the rest, a byte of flags, and one piece. A record's number is that of its first entry.
const (
	firstPiece = 1 << iota
	lastPiece

	pieceHeader = checksumSize + 1
	maxPiece    = 32 << 10

	// MinStreamCapacity is in bytes.
	MinStreamCapacity = 1 << 20

	maxStreamSegment = 4 << 20
	flushSize        = 256 << 10
	flushDelay       = 100 * time.Millisecond
)

// ErrMissing is returned for a record that has been dropped to make room, or is damaged.
var ErrMissing = errors.New("the record is no longer in the journal")

// Stream is a journal for many or large records, such as recorded traffic. They stay on disk, and the
// oldest make room for new ones. Appending does not wait for the disk, so a crash can cost the last few.
// It is safe for concurrent use.
type Stream struct {
	options Options

	mu          sync.Mutex
	log         *wal.Log
	first, next uint64
	size        int
	batch       wal.Batch
	unflushed   int
	entry       []byte
	flusher     *time.Timer
	// failure is final, because the log does not undo a write that has failed.
	failure error
}

// OpenStream returns the stream in a folder, which is required. It has room for at least MinStreamCapacity.
func OpenStream(o Options) (*Stream, error) {
	o.Capacity, o.Logger = max(o.Capacity, MinStreamCapacity), cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	s := &Stream{options: o}
	err := s.open()
	// A file is synced before the next is begun, so a power cut can tear only the last.
	if files, _ := s.files(); errors.Is(err, wal.ErrCorrupt) && len(files) > 0 {
		last := files[len(files)-1].path
		o.Logger.Warn("the end of a journal cannot be read, and is dropped", "file", last)
		if err = os.Truncate(last, 0); err == nil {
			err = s.open()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the journal in %s: %w", o.Dir, err)
	}
	return s, nil
}

func (s *Stream) open() (err error) {
	s.log, err = wal.Open(s.options.Dir, &wal.Options{
		SegmentSize: min(maxStreamSegment, s.options.Capacity/16), NoSync: true, NoCopy: true, AllowEmpty: true, DirPerms: 0o700, FilePerms: 0o600,
	})
	if err != nil {
		return err
	}
	last, err := s.log.LastIndex()
	if s.next = last + 1; err == nil {
		err = s.trim()
	}
	if err != nil {
		_ = s.log.Close() // the first error is the one to report
	}
	return err
}

type streamFile struct {
	path  string
	first uint64
	size  int
}

// files lists the log's files, oldest first. Each is named after its first entry.
func (s *Stream) files() (files []streamFile, _ error) {
	listed, err := os.ReadDir(s.options.Dir)
	for _, item := range listed {
		if first, notNumber := strconv.ParseUint(item.Name(), 10, 64); notNumber == nil {
			info, err := item.Info()
			if err != nil {
				return nil, err
			}
			files = append(files, streamFile{filepath.Join(s.options.Dir, item.Name()), first, int(info.Size())})
		}
	}
	return files, err
}

// trim measures the stream, and drops whole files until it is an eighth below its capacity.
func (s *Stream) trim() error {
	files, err := s.files()
	if err != nil || len(files) == 0 {
		return cmp.Or(err, os.ErrNotExist)
	}
	s.size = 0
	for _, f := range files {
		s.size += f.size
	}
	for len(files) > 1 && s.size > s.options.Capacity/8*7 {
		s.size, files = s.size-files[0].size, files[1:]
	}
	s.first = files[0].first
	return s.log.TruncateFront(s.first)
}

// Append adds the record that is head followed by body, and returns its number. It returns 0
// for a record of more than half the capacity, and if the stream has failed.
func (s *Stream) Append(head, body []byte) (number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(head)+len(body) > s.options.Capacity/2 {
		return 0
	}
	number = s.next
	for flags := byte(firstPiece); flags&lastPiece == 0 && s.failure == nil; flags &^= firstPiece {
		piece := body[:min(len(body), maxPiece)]
		if body = body[len(piece):]; len(body) == 0 {
			flags |= lastPiece
		}
		s.entry = append(append(append(s.entry[:0], 0, 0, 0, 0, flags), head...), piece...)
		s.add(sign(s.entry))
		head = nil
	}
	if s.failure != nil {
		return 0
	}
	return number
}

func (s *Stream) add(entry []byte) {
	const sizePrefix = 3 // at most, in the log's file
	if s.size+s.unflushed+len(entry)+sizePrefix > s.options.Capacity {
		if s.flush(); s.failure == nil {
			s.fail(s.trim())
		}
	}
	s.batch.Write(s.next, entry)
	s.next, s.unflushed = s.next+1, s.unflushed+len(entry)+sizePrefix
	if s.unflushed >= flushSize {
		s.flush()
	} else if s.flusher == nil {
		s.flusher = time.AfterFunc(flushDelay, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.flusher = nil
			s.flush()
		})
	}
}

func (s *Stream) flush() {
	if s.failure == nil && s.unflushed > 0 {
		s.fail(s.log.WriteBatch(&s.batch))
		s.size, s.unflushed = s.size+s.unflushed, 0
	}
}

func (s *Stream) fail(cause error) {
	if cause != nil {
		s.options.Logger.Error("a journal cannot be written, so it takes nothing more until a restart", "folder", s.options.Dir, "error", cause)
		s.failure = fmt.Errorf("the journal cannot be written: %w", cause)
	}
}

// Span returns the numbers that can be read, from first up to next, or why the stream has failed.
func (s *Stream) Span() (first, next uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flush()
	return s.first, s.next, s.failure
}

// Read appends to dst the first record that begins at or after a number, and returns the number to read
// next, also with ErrMissing. If none begins before end, which Span has given, it returns io.EOF.
func (s *Stream) Read(dst []byte, number, end uint64) (record []byte, next uint64, err error) {
	start, begun := len(dst), false
	for number < end {
		var flags byte
		before := len(dst)
		if dst, flags, number, err = s.readPiece(dst, number); err != nil {
			return dst[:start], number, err
		}
		switch {
		case flags&firstPiece != 0: // what came before it, if anything, was cut short by a crash
			dst, begun = append(dst[:start], dst[before:]...), true
		case !begun:
			dst = dst[:start]
		}
		if begun && flags&lastPiece != 0 {
			return dst, number, nil
		}
	}
	return dst[:start], end, io.EOF
}

func (s *Stream) readPiece(dst []byte, number uint64) (out []byte, flags byte, next uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if number < s.first {
		return dst, 0, s.first, ErrMissing
	}
	defer func() {
		if recover() != nil { // the library panics on a file that has lost entries
			out, next, err = dst, s.fileAfter(number), ErrMissing
		}
	}()
	switch entry, err := s.log.Read(number); {
	case errors.Is(err, wal.ErrCorrupt):
		return dst, 0, s.fileAfter(number), ErrMissing
	case err != nil:
		return dst, 0, number, err
	case !isIntact(entry, pieceHeader):
		return dst, 0, number + 1, ErrMissing
	default:
		return append(dst, entry[pieceHeader:]...), entry[checksumSize], number + 1, nil
	}
}

// fileAfter returns where to go on when the file that holds an entry cannot be read.
func (s *Stream) fileAfter(number uint64) uint64 {
	files, _ := s.files() // without them there is nothing to go on with
	for _, f := range files {
		if f.first > number {
			return f.first
		}
	}
	return s.next
}

// Close stores what is left.
func (s *Stream) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.flush(); s.flusher != nil {
		s.flusher.Stop()
	}
	if err := s.log.Close(); s.failure == nil {
		s.fail(err)
	}
	s.failure = wal.ErrClosed
}
