package core

import (
	"maps"
	"sync"
	"syscall"

	"github.com/busbar-mq/busbar/wal"
)

// smallDisk has a real capacity, which it shares with another program. A write that does not fit is cut short.
type smallDisk struct {
	wal.Disk
	capacity int64

	mu        sync.Mutex
	sizes     map[string]int64
	other     int64 // what the other program has taken
	writes    int
	takeAt    int  // the write before which it takes all that is free
	snatching bool // it does so before every write
	refusals  int
}

func newSmallDisk(capacity int64) *smallDisk {
	return &smallDisk{Disk: wal.NewMemoryDisk(capacity), capacity: capacity, sizes: map[string]int64{}}
}

func (d *smallDisk) locked(do func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	do()
}

func (d *smallDisk) free() int64 {
	free := d.capacity - d.other
	for _, size := range d.sizes {
		free -= size
	}
	return free
}

func (d *smallDisk) takeAll()  { d.locked(func() { d.other += d.free() }) }
func (d *smallDisk) giveBack() { d.locked(func() { d.other, d.snatching, d.takeAt = 0, false, 0 }) }

// extend grows a file towards a size, and returns the size that it then has.
func (d *smallDisk) extend(name string, size int64) (reached int64, err error) {
	d.locked(func() {
		if d.writes++; d.writes == d.takeAt || d.snatching {
			d.other += d.free()
		}
		reached = max(d.sizes[name], min(size, d.sizes[name]+d.free()))
		if d.sizes[name] = reached; reached < size {
			d.refusals++
			err = syscall.ENOSPC
		}
	})
	return reached, err
}

func (d *smallDisk) Capacity() (int64, error) { return d.capacity, nil }

func (d *smallDisk) Free() (free int64, _ error) {
	d.locked(func() { free = d.free() })
	return free, nil
}

func (d *smallDisk) List() (sizes map[string]int64, _ error) {
	d.locked(func() { sizes = maps.Clone(d.sizes) })
	return sizes, nil
}

func (d *smallDisk) Allocate(name string, size int64) (err error) {
	d.locked(func() {
		if size-d.sizes[name] > d.free() {
			err = syscall.ENOSPC
		} else {
			d.sizes[name] = size
		}
	})
	return err
}

func (d *smallDisk) Create(name string) (wal.File, error) {
	d.locked(func() { d.sizes[name] = 0 })
	file, err := d.Disk.Create(name)
	return smallFile{file, d, name}, err
}

func (d *smallDisk) OpenLog(name string) (wal.File, error) {
	file, err := d.Disk.OpenLog(name)
	return smallFile{file, d, name}, err
}

func (d *smallDisk) Rename(from, to string) error {
	d.locked(func() {
		d.sizes[to] = d.sizes[from]
		delete(d.sizes, from)
	})
	return d.Disk.Rename(from, to)
}

func (d *smallDisk) Remove(name string) error {
	d.locked(func() { delete(d.sizes, name) })
	return d.Disk.Remove(name)
}

type smallFile struct {
	wal.File
	disk *smallDisk
	name string
}

func (f smallFile) WriteAt(data []byte, offset int64) (int, error) {
	size, err := f.disk.extend(f.name, offset+int64(len(data)))
	n, _ := f.File.WriteAt(data[:min(max(size-offset, 0), int64(len(data)))], offset)
	return n, err
}
