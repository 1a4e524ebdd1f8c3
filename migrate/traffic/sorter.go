package traffic

import (
	"bufio"
	"container/heap"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
)

// A row is what a comparison keeps of a message. Rows are ordered by their words, first to last.
type row [6]uint64

const (
	rowSize = len(row{}) * 8
	// defaultRunLength is the number of rows that a sorter holds in memory: 6 MiB of them.
	defaultRunLength = 128 << 10
	// mergeBuffers is the memory in bytes that the runs share while they are merged.
	mergeBuffers = 4 << 20
)

func compareRows(a, b row) int { return slices.Compare(a[:], b[:]) }

// sorter sorts any number of rows: it spills sorted runs to a temporary file, and then merges them.
// Add them all, call start, and then take each from head until done. An error is kept in err, and ends the rows.
type sorter struct {
	runLength int
	rows      []row
	file      *os.File
	spilled   int // runs, all of runLength

	runs runHeap
	head row
	done bool
	err  error
}

func (s *sorter) add(r row) {
	if s.rows = append(s.rows, r); len(s.rows) < s.runLength {
		return
	}
	if s.err == nil {
		if err := s.spill(); err != nil {
			s.err = fmt.Errorf("cannot write to the folder for temporary files: %w", err)
		}
	}
	s.rows = s.rows[:0]
}

func (s *sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "busbar-compare-*"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // so that even a kill leaves nothing; where an open file cannot go, close removes it
	}
	slices.SortFunc(s.rows, compareRows)
	out := bufio.NewWriterSize(s.file, bufferSize)
	var encoded [rowSize]byte
	for _, r := range s.rows {
		for i, word := range r {
			binary.LittleEndian.PutUint64(encoded[8*i:], word)
		}
		_, _ = out.Write(encoded[:]) // Flush reports it
	}
	s.spilled++
	return out.Flush()
}

// A run is sorted rows: the last in memory, and the others in the file.
type run struct {
	head    row
	rows    []row
	file    *bufio.Reader
	left    int // in the file
	encoded [rowSize]byte
}

func (r *run) advance() (more bool, err error) {
	if len(r.rows) > 0 {
		r.head, r.rows = r.rows[0], r.rows[1:]
		return true, nil
	}
	if r.left == 0 {
		return false, nil
	}
	r.left--
	_, err = io.ReadFull(r.file, r.encoded[:])
	for i := range r.head {
		r.head[i] = binary.LittleEndian.Uint64(r.encoded[8*i:])
	}
	return err == nil, err
}

func (s *sorter) start() {
	slices.SortFunc(s.rows, compareRows)
	runs, size := []*run{{rows: s.rows}}, int64(s.runLength*rowSize)
	for i := range s.spilled {
		section := io.NewSectionReader(s.file, int64(i)*size, size)
		runs = append(runs, &run{file: bufio.NewReaderSize(section, max(mergeBuffers/s.spilled, 8*rowSize)), left: s.runLength})
	}
	s.runs = slices.DeleteFunc(runs, func(r *run) bool { return !s.advance(r) })
	heap.Init(&s.runs)
	s.next()
}

func (s *sorter) advance(r *run) (more bool) {
	if s.err == nil {
		more, s.err = r.advance()
	}
	return more
}

// next moves head to the next row.
func (s *sorter) next() {
	if s.done = len(s.runs) == 0 || s.err != nil; s.done {
		s.rows = nil
		return
	}
	if s.head = s.runs[0].head; s.advance(s.runs[0]) {
		heap.Fix(&s.runs, 0)
	} else {
		heap.Pop(&s.runs)
	}
}

func (s *sorter) close() {
	if s.file != nil {
		s.file.Close()
		os.Remove(s.file.Name())
	}
}

type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return compareRows(h[i].head, h[j].head) < 0 }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(item any)     { *h = append(*h, item.(*run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
