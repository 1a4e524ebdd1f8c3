package wal

import "io"

// Disk is one flat folder. Tests replace it to cut power or fail a write.
// A file's contents last once it is synced; its name, once the folder is.
type Disk interface {
	// Create makes an empty file, replacing any of that name.
	Create(name string) (File, error)
	// Open opens a file for reading.
	Open(name string) (File, error)
	// OpenLog opens an existing file for writes whose offset, length and memory
	// are aligned to blocks, which lets them bypass the page cache.
	OpenLog(name string) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	// List returns the size of each file by name.
	List() (map[string]int64, error)
	SyncFolder() error
	// Free returns how many more bytes fit.
	Free() (int64, error)
	// Path names a file in messages for the operator.
	Path(name string) string
	Close() error
}

// File is an open file on a Disk.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Sync() error
}

const temporarySuffix = ".tmp"

// writeFile creates a file with the given contents, synced if it is to last.
func writeFile(disk Disk, name string, data []byte, lasting bool) error {
	file, err := disk.Create(name)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(data, 0); err == nil && lasting {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		_ = disk.Remove(name) // frees the space early; a leftover is unreferenced and reclaimed anyway
	}
	return err
}

// ReplaceFile gives name the new contents for good. A crash leaves the old or the new.
func ReplaceFile(disk Disk, name string, data []byte) error {
	if err := writeFile(disk, name+temporarySuffix, data, true); err != nil {
		return err
	}
	if err := disk.Rename(name+temporarySuffix, name); err != nil {
		return err
	}
	return disk.SyncFolder()
}
