package wal

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// reserveName is a file without contents of use. It holds space that no other program can take.
	reserveName = "reserve"
	// The reserve is an eighth of the file system, within these bounds.
	minReserve, maxReserve = 4 << 20, 64 << 20
	// It is given up in so many parts, so that little lies free for others.
	reserveParts = 32
	// spacePoll is how often a write that waits for space is tried again.
	spacePoll = 20 * time.Millisecond
)

// SharedDisk is a Disk that other programs can fill too.
type SharedDisk interface {
	Disk
	// Capacity returns the size of the file system.
	Capacity() (int64, error)
	// Allocate grows or shrinks a file, which it creates if need be, so that it takes up size bytes.
	Allocate(name string, size int64) error
}

// Space is a Disk that keeps a reserve. A write that finds the disk full takes
// from that and is repeated, which is safe where a repeated sync would not be.
//
// The log gets only half of the reserve and then waits. The rest is for the
// checkpoint that frees space again, and for starting and stopping.
type Space struct {
	Disk
	shared       SharedDisk // nil if there is no reserve
	capacity     int64
	target       int64 // the size of a whole reserve
	segmentLimit atomic.Int64
	onShortage   atomic.Pointer[func() bool]

	mu   sync.Mutex
	held int64
	// renewed says that this run has allocated the reserve. That of a copied folder may be all holes.
	renewed bool
}

// NewSpace takes over the reserve that the disk has, if any. It changes nothing.
func NewSpace(disk Disk) *Space {
	s := &Space{Disk: disk, capacity: math.MaxInt64}
	s.segmentLimit.Store(math.MaxInt64)
	if shared, ok := disk.(SharedDisk); ok {
		if capacity, err := shared.Capacity(); err == nil && capacity > 0 { // some network file systems do not say
			s.capacity = capacity
		}
		files, _ := disk.List() // opening the log reports a failure
		s.shared, s.target, s.held = shared, min(max(s.capacity/8, minReserve), maxReserve), files[reserveName]
	}
	return s
}

// Usable returns the size of the file system less the reserve, or a huge number if that is unknown.
func (s *Space) Usable() int64 { return s.capacity - s.target }

// OnShortage has notice called whenever a write finds the disk full. Its result says whether the log may wait for space.
func (s *Space) OnShortage(notice func() (wait bool)) { s.onShortage.Store(&notice) }

// LimitSegments makes the log move to a new file at about this size, if that is less than usual.
// Space comes back only by whole files, and never from the one being written.
func (s *Space) LimitSegments(size int64) { s.segmentLimit.Store(size) }

// Replenish tops up the reserve, and returns what is free beyond a whole one. That can be negative.
func (s *Space) Replenish() (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	free, err := s.Free()
	if err != nil {
		return 0, err
	}
	beyond := free + s.held - s.target
	// A little stays free, for the folder's small files.
	if size := min(s.target, s.held+max(free-s.target/8, 0)); size > s.held || size > 0 && !s.renewed {
		s.renewed = true
		switch err := s.shared.Allocate(reserveName, size); {
		case isFull(err): // as under a quota, which Free does not know of
			return min(beyond, 0), nil
		case err == nil:
			s.held = size
		}
	}
	return beyond, nil
}

// persist repeats an operation for as long as it lacks space and the reserve has some for it.
func (s *Space) persist(forLog bool, operation func() error) error {
	for {
		err := operation()
		if !isFull(err) {
			return err
		}
		var keep int64
		if s.mayWait() && forLog {
			keep = s.target / 2
		}
		if !s.release(keep) {
			return err
		}
	}
}

func (s *Space) mayWait() bool {
	notice := s.onShortage.Load()
	return notice != nil && (*notice)()
}

// release frees a part of the reserve, unless it is down to keep.
func (s *Space) release(keep int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := max(s.held-s.target/reserveParts, keep)
	if size >= s.held || s.shared == nil || s.shared.Allocate(reserveName, size) != nil {
		return false
	}
	s.held = size
	return true
}

// Create implements Disk.
func (s *Space) Create(name string) (file File, err error) {
	if err := s.persist(false, func() error { file, err = s.Disk.Create(name); return err }); err != nil {
		return nil, err
	}
	return &spaceFile{File: file, space: s}, nil
}

// OpenLog implements Disk.
func (s *Space) OpenLog(name string) (File, error) {
	file, err := s.Disk.OpenLog(name)
	if err != nil {
		return nil, err
	}
	return &spaceFile{File: file, space: s, isLog: true}, nil
}

// Rename implements Disk.
func (s *Space) Rename(from, to string) error {
	return s.persist(false, func() error { return s.Disk.Rename(from, to) })
}

type spaceFile struct {
	File
	space *Space
	isLog bool
}

func (f *spaceFile) WriteAt(data []byte, offset int64) (n int, err error) {
	err = f.space.persist(f.isLog, func() error { n, err = f.File.WriteAt(data, offset); return err })
	return n, err
}

// writeBatch waits for space, if its owner allows that.
func (l *Log) writeBatch(blocks []byte, offset int64) error {
	for waiting := false; ; waiting = true {
		_, err := l.file.WriteAt(blocks, offset)
		if !isFull(err) || l.space == nil || !l.space.mayWait() {
			return err
		}
		if !waiting {
			l.logger.Warn("the disk is full, and the log waits for space", "error", err)
		}
		time.Sleep(spacePoll)
	}
}

// segmentLimit returns the size around which the log moves to a new file.
func (l *Log) segmentLimit() int {
	if l.space == nil {
		return l.segmentSize
	}
	return int(min(l.space.segmentLimit.Load(), int64(l.segmentSize)))
}
