package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"unsafe"

	"github.com/busbar-mq/busbar/wal"
)

// sectorSize is the most that a power cut is sure to keep or lose whole.
const sectorSize = 512

type sector [sectorSize]byte

// contents is one version of a file. It never changes, so copies of a disk share it.
type contents struct {
	sectors []*sector // nil reads as zeros
	size    int64
}

func (c contents) sector(index int64) *sector {
	if index < int64(len(c.sectors)) {
		return c.sectors[index]
	}
	return nil
}

func sectorsFor(size int64) int64 { return (size + sectorSize - 1) / sectorSize }

func (c contents) with(data []byte, offset int64) contents {
	next := contents{size: max(c.size, offset+int64(len(data)))}
	next.sectors = slices.Concat(c.sectors, make([]*sector, sectorsFor(next.size)-int64(len(c.sectors))))
	written := make([]sector, sectorsFor(offset%sectorSize+int64(len(data))))
	for i := 0; len(data) > 0; i++ {
		fresh := &written[i]
		if old := c.sector(offset / sectorSize); old != nil && (i == 0 || len(data) < sectorSize) {
			*fresh = *old
		}
		next.sectors[offset/sectorSize] = fresh
		n := copy(fresh[offset%sectorSize:], data)
		data, offset = data[n:], offset+int64(n)
	}
	return next
}

func (c contents) read(into []byte, offset int64) int {
	into = into[:min(int64(len(into)), max(c.size-offset, 0))]
	var zeros sector
	for done := 0; done < len(into); {
		at := offset + int64(done)
		from := c.sector(at / sectorSize)
		if from == nil {
			from = &zeros
		}
		done += copy(into[done:], from[at%sectorSize:])
	}
	return len(into)
}

// inode is a file, whatever its name.
type inode struct {
	current, synced contents
	abandoned       contents // what it held at the last sync that failed with ErrMedia
}

func (n *inode) sync() {
	before := n.synced
	if n.synced = n.current; n.abandoned.size == 0 {
		return
	}
	n.synced.sectors = slices.Clone(n.current.sectors)
	for i := range int64(len(n.synced.sectors)) {
		if n.synced.sectors[i] == n.abandoned.sector(i) {
			n.synced.sectors[i] = before.sector(i)
		}
	}
}

type mode uint8

const (
	reading mode = iota
	writing
	writingBlocks
	closed
)

// ErrUnaligned is the cause of a failed write to a file from OpenLog whose offset, length or memory is not in whole blocks.
var ErrUnaligned = errors.New("a direct write is not aligned")

type file struct {
	disk *Disk
	name string
	node *inode
	mode mode
}

func (f *file) ReadAt(into []byte, offset int64) (n int, err error) {
	err = f.disk.do(Read, f.name, func() error {
		if f.mode != reading {
			return fs.ErrInvalid
		}
		n = f.node.current.read(into, offset)
		return nil
	})
	if err == nil && n < len(into) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(data []byte, offset int64) (n int, err error) {
	err = f.disk.do(Write, f.name, func() error {
		address := uintptr(unsafe.Pointer(unsafe.SliceData(data)))
		switch {
		case f.mode == reading || f.mode == closed:
			return fs.ErrInvalid
		case f.mode == writingBlocks && (address|uintptr(offset)|uintptr(len(data)))%wal.BlockSize != 0:
			return ErrUnaligned
		}
		f.node.current, n = f.node.current.with(data, offset), len(data)
		return nil
	})
	f.spoil(err, func(node *inode) { n = len(data) / 2; node.current = node.current.with(data[:n], offset) })
	return n, err
}

func (f *file) Sync() error {
	err := f.disk.do(Sync, f.name, func() error {
		if f.mode == closed {
			return fs.ErrClosed
		}
		f.node.sync()
		return nil
	})
	f.spoil(err, func(node *inode) { node.abandoned = node.current })
	return err
}

// spoil does the harm of an operation, if it has failed with ErrMedia.
func (f *file) spoil(err error, harm func(*inode)) {
	if errors.Is(err, ErrMedia) {
		f.disk.mu.Lock()
		defer f.disk.mu.Unlock()
		harm(f.node)
	}
}

func (f *file) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.mode == closed {
		return fs.ErrClosed
	}
	f.mode = closed
	return nil
}
