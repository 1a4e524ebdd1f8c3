// Package simdisk is a wal.Disk for tests. It knows what has been synced, so it
// can show what a power cut or a killed process would leave behind.
//
// A step is one operation that changes the disk. Steps are counted, which lets a
// test crash at each in turn and tell what had been promised by then.
package simdisk

import (
	"errors"
	"io/fs"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/wal"
)

// Op is a kind of operation.
type Op string

// The operations. All but Read are steps.
const (
	Create     Op = "create"
	Write      Op = "write"
	Sync       Op = "sync"
	Rename     Op = "rename"
	Remove     Op = "remove"
	SyncFolder Op = "sync folder"
	Read       Op = "read"
)

// ErrPowerCut is the cause of every failure once the power is off.
var ErrPowerCut = errors.New("the power is off")

// ErrMedia is a fault that fails an operation as a bad disk does. A write stores its first half. A sync gives
// up on the unsynced data as Linux does: it can still be read, but no later sync stores it unless it is written again.
var ErrMedia = errors.New("input/output error")

const capacity = 1 << 40

// Disk is a simulated folder. It is safe for concurrent use.
type Disk struct {
	mu          sync.Mutex // guards the disk and all its files
	names       map[string]*inode
	syncedNames map[string]*inode
	unsynced    []nameChange

	steps   int
	cutAt   int
	off     bool
	fault   func(op Op, name string) error
	history []*Disk // nil unless it is kept
	latency atomic.Pointer[func(op Op, name string) time.Duration]
}

// nameChange is a creation (no from), a removal (no to) or a rename. A crash keeps or loses it whole.
type nameChange struct {
	from, to string
	node     *inode
}

func (c nameChange) apply(names map[string]*inode) {
	if c.from != "" && names[c.from] != c.node {
		return // it rests on a change that was lost
	}
	delete(names, c.from)
	if c.to != "" {
		names[c.to] = c.node
	}
}

// New returns an empty disk.
func New() *Disk {
	return &Disk{names: map[string]*inode{}, syncedNames: map[string]*inode{}}
}

// Steps returns the number of steps that have succeeded.
func (d *Disk) Steps() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.steps
}

// CutPowerAt makes the given step, counted from 1, fail, and everything after it.
func (d *Disk) CutPowerAt(step int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cutAt = step
}

// CutPower makes every operation fail from now on.
func (d *Disk) CutPower() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.off = true
}

// Off reports whether the power has been cut.
func (d *Disk) Off() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.off
}

// Delay makes each operation sleep for as long as latency says, and only then take effect.
func (d *Disk) Delay(latency func(op Op, name string) time.Duration) { d.latency.Store(&latency) }

// Fail has fault asked before each operation. If it returns an error, the
// operation fails with that and has no effect, but see ErrMedia. It must not call the disk.
func (d *Disk) Fail(fault func(op Op, name string) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = fault
}

// do runs an operation under the lock, unless it is meant to fail.
func (d *Disk) do(op Op, name string, work func() error) error {
	if latency := d.latency.Load(); latency != nil {
		time.Sleep((*latency)(op, name))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.off = d.off || op != Read && d.steps+1 == d.cutAt
	var err error
	if d.off {
		err = ErrPowerCut
	} else if d.fault != nil {
		err = d.fault(op, name)
	}
	if err == nil {
		err = work()
	}
	if err != nil {
		return &fs.PathError{Op: string(op), Path: name, Err: err}
	}
	if op != Read {
		d.steps++
		if d.history != nil {
			d.history = append(d.history, d.clone())
		}
	}
	return nil
}

func (d *Disk) change(c nameChange) error {
	if c.node == nil {
		return fs.ErrNotExist
	}
	c.apply(d.names)
	d.unsynced = append(d.unsynced, c)
	return nil
}

// Create implements wal.Disk. Like the real one, it truncates an existing file in place.
func (d *Disk) Create(name string) (wal.File, error) {
	f := &file{disk: d, name: name, mode: writing}
	err := d.do(Create, name, func() error {
		if f.node = d.names[name]; f.node != nil {
			f.node.current = contents{}
			return nil
		}
		f.node = &inode{}
		return d.change(nameChange{to: name, node: f.node})
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Open implements wal.Disk.
func (d *Disk) Open(name string) (wal.File, error) { return d.open(name, reading) }

// OpenLog implements wal.Disk. The file refuses writes that are not aligned.
func (d *Disk) OpenLog(name string) (wal.File, error) { return d.open(name, writingBlocks) }

func (d *Disk) open(name string, mode mode) (wal.File, error) {
	f := &file{disk: d, name: name, mode: mode}
	err := d.do(Read, name, func() error {
		if f.node = d.names[name]; f.node == nil {
			return fs.ErrNotExist
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Rename implements wal.Disk.
func (d *Disk) Rename(from, to string) error {
	return d.do(Rename, from, func() error { return d.change(nameChange{from, to, d.names[from]}) })
}

// Remove implements wal.Disk.
func (d *Disk) Remove(name string) error {
	return d.do(Remove, name, func() error { return d.change(nameChange{from: name, node: d.names[name]}) })
}

// SyncFolder implements wal.Disk.
func (d *Disk) SyncFolder() error {
	return d.do(SyncFolder, "", func() error {
		d.syncedNames, d.unsynced = maps.Clone(d.names), nil
		return nil
	})
}

// List implements wal.Disk.
func (d *Disk) List() (map[string]int64, error) {
	sizes := map[string]int64{}
	err := d.do(Read, "", func() error {
		for name, node := range d.names {
			sizes[name] = node.current.size
		}
		return nil
	})
	return sizes, err
}

// Free implements wal.Disk. There is always room; use Fail for a full disk.
func (d *Disk) Free() (int64, error) {
	return capacity, d.do(Read, "", func() error { return nil })
}

// Path implements wal.Disk.
func (d *Disk) Path(name string) string { return name }

// Close implements wal.Disk.
func (d *Disk) Close() error { return nil }
