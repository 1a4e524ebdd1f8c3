package wal

import (
	"errors"
	"io/fs"
	"math"
)

// overlay reads a disk, and keeps new files in memory.
type overlay struct {
	Disk
	added Disk
}

// Overlay returns a view of a disk through which nothing on it can be changed.
func Overlay(disk Disk) Disk { return overlay{disk, NewMemoryDisk(math.MaxInt64)} }

func (o overlay) Open(name string) (File, error) {
	if file, err := o.added.Open(name); !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	return o.Disk.Open(name)
}

func (o overlay) Create(name string) (File, error)  { return o.added.Create(name) }
func (o overlay) OpenLog(name string) (File, error) { return o.added.OpenLog(name) }
func (o overlay) Rename(from, to string) error      { return o.added.Rename(from, to) }
func (o overlay) Remove(name string) error          { return o.added.Remove(name) }
func (o overlay) SyncFolder() error                 { return nil }
