package wal

import (
	"errors"
	"io/fs"
	"slices"
)

// maxReadGap is how many unwanted bytes between two records are worth reading to save a call.
const maxReadGap = BlockSize

// maxBlindRead is the most memory that is set aside for a read before the file is known to be that long.
const maxBlindRead = 8 << 20

// A read shorter than longRead needs the kernel's read-ahead to be of any speed.
const longRead = 32 << 10

const reasonShort = "the file ends too early"

// Reader reads records by location, reusing its memory. It serves one goroutine at a time.
type Reader struct {
	// Gently keeps the kernel from making long reads longer, as flushes have to wait behind them.
	Gently bool

	log     *Log
	buf     []byte
	records [][]byte
	offsets []int64 // where each wanted record of one segment lies in its file
}

// NewReader returns a reader of the log's segments.
func (l *Log) NewReader() *Reader { return &Reader{log: l} }

// Read returns the verified data of each record, valid until the next call.
// Records that lie close together, in the order given, are read in one go.
func (r *Reader) Read(locations []Location) ([][]byte, error) {
	records, err := r.readFramed(locations)
	for i := range records {
		records[i] = records[i][frameSize:]
	}
	return records, err
}

func (r *Reader) readFramed(locations []Location) ([][]byte, error) {
	clear(r.records)
	r.buf, r.records = r.buf[:0], r.records[:0]
	for len(locations) > 0 {
		n := 1
		for n < len(locations) && locations[n].Segment == locations[0].Segment {
			n++
		}
		if err := r.readSegment(locations[:n]); err != nil {
			return nil, err
		}
		locations = locations[n:]
	}
	return r.records, nil
}

func (r *Reader) readSegment(locations []Location) error {
	l, segment := r.log, locations[0].Segment
	l.reading.RLock()
	defer l.reading.RUnlock()
	info, _ := l.lookUp(segment)
	name := info.name(segment)
	file, err := l.disk.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return l.damage(name, 0, reasonMissing)
	} else if err != nil {
		return err
	}
	defer file.Close()

	r.offsets = r.offsets[:0]
	for _, at := range locations {
		r.offsets = append(r.offsets, int64(at.Offset))
	}
	if info.Kept {
		if err := translateKept(file, info.Size, r.offsets); errors.Is(err, errKeptTable) {
			return l.damage(name, 0, err.Error())
		} else if err != nil {
			return err
		}
	}
	for first := 0; first < len(locations); {
		start := r.offsets[first]
		end, next := start, first
		for ; next < len(locations) && r.offsets[next] >= end && r.offsets[next]-end <= maxReadGap; next++ {
			end = r.offsets[next] + int64(locations[next].Span())
		}
		if end-start > maxBlindRead {
			if n, _ := file.ReadAt(make([]byte, 1), end-1); n == 0 {
				return l.damage(name, min(info.Size, end), reasonShort)
			}
		}
		if r.Gently && end-start >= longRead {
			stopReadAhead(file)
		}
		run := r.take(int(end - start))
		n, err := readUpTo(file, run, start)
		if err != nil {
			return err
		}
		if n < len(run) {
			return l.damage(name, start+int64(n), reasonShort)
		}
		for ; first < next; first++ {
			at := locations[first]
			record := run[r.offsets[first]-start:][:at.Span()]
			if le.Uint32(record) != recordChecksum(record, segment, at.Offset) {
				return l.damage(name, r.offsets[first], "a record's checksum is wrong")
			}
			r.records = append(r.records, record)
		}
	}
	return nil
}

// take returns size bytes of the buffer. Earlier records keep the old one if it must grow.
func (r *Reader) take(size int) []byte {
	if cap(r.buf)-len(r.buf) < size {
		r.buf = slices.Grow([]byte(nil), cap(r.buf)+size)
	}
	r.buf = r.buf[:len(r.buf)+size]
	return r.buf[len(r.buf)-size:]
}
