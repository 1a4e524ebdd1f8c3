package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const lockName = "lock"

// folder is the Disk of the operating system.
type folder struct {
	path string
	lock *flock.Flock
}

// OpenFolder creates the folder if need be, and locks it against other brokers.
func OpenFolder(path string) (Disk, error) {
	if err := makeFolder(filepath.Clean(path)); err != nil {
		return nil, fmt.Errorf("cannot create the data folder %s: %w", path, err)
	}
	if err := (&folder{path: path}).refuseOtherFormat(); err != nil { // before even the lock file is made
		return nil, err
	}
	lock := flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot write to the data folder %s: %w", path, err)
	case !locked:
		return nil, errInUse(path)
	}
	return &folder{path: path, lock: lock}, nil
}

// ReadFolder opens a folder that no broker is using, and keeps brokers out meanwhile.
// The folder may be read-only: what is written to the Disk stays in memory.
func ReadFolder(path string) (Disk, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("cannot read the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_RDONLY))
	switch locked, err := lock.TryRLock(); {
	case errors.Is(err, fs.ErrNotExist): // a running broker would have made it
	case err != nil:
		return nil, fmt.Errorf("cannot read the data folder: %w", err)
	case !locked:
		return nil, errInUse(path)
	}
	return Overlay(&folder{path: path, lock: lock}), nil
}

// ReplaceFileAt is ReplaceFile for a path. Only the file's owner can read it.
func ReplaceFileAt(path string, data []byte) error {
	return ReplaceFile(&folder{path: filepath.Dir(path)}, filepath.Base(path), data)
}

// SyncFolderAt makes the names in a folder last.
func SyncFolderAt(path string) error { return syncFolder(path) }

func errInUse(path string) error {
	return fmt.Errorf("the data folder %s is in use by another broker", path)
}

// refuseOtherFormat leaves all else that may be wrong to Open.
func (f *folder) refuseOtherFormat() error {
	head, _ := readRange(f, checkpointName, int64(len(checkpointMagic)), 4)
	info, err := os.Stat(f.Path(checkpointName))
	if err == nil && len(head) == 4 && le.Uint32(head) != FormatVersion {
		_, _, err = readCheckpoint(f, checkpointName, info.Size())
	}
	if refusal, ok := errors.AsType[*FormatError](err); ok {
		return refusal
	}
	return nil
}

// makeFolder is os.MkdirAll with each new name synced, or a power cut could
// take the whole folder away.
func makeFolder(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func (f *folder) Path(name string) string { return filepath.Join(f.path, name) }

func (f *folder) open(name string, flags int) (File, error) {
	file, err := os.OpenFile(f.Path(name), flags, 0o600)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (f *folder) Create(name string) (File, error) {
	return f.open(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
}

func (f *folder) Open(name string) (File, error) { return f.open(name, os.O_RDONLY) }

func (f *folder) OpenLog(name string) (File, error) { return openLog(f.Path(name)) }

func (f *folder) Rename(from, to string) error { return os.Rename(f.Path(from), f.Path(to)) }
func (f *folder) Remove(name string) error     { return os.Remove(f.Path(name)) }
func (f *folder) SyncFolder() error            { return syncFolder(f.path) }
func (f *folder) Close() error                 { return f.lock.Unlock() }

func (f *folder) Free() (int64, error) {
	free, _, err := measure(f.path)
	return free, err
}

func (f *folder) Capacity() (int64, error) {
	_, capacity, err := measure(f.path)
	return capacity, err
}

func (f *folder) Allocate(name string, size int64) error {
	file, err := os.OpenFile(f.Path(name), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if size < info.Size() {
		return file.Truncate(size)
	}
	if err = grow(file, info.Size(), size); err != nil {
		_ = file.Truncate(info.Size()) // gives back what was got
	}
	return err
}

func (f *folder) List() (map[string]int64, error) {
	entries, err := os.ReadDir(f.path)
	if err != nil {
		return nil, err
	}
	sizes := make(map[string]int64, len(entries))
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		sizes[entry.Name()] = info.Size()
	}
	return sizes, nil
}
