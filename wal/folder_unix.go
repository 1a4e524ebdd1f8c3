//go:build unix

package wal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func syncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// measure returns the free and the total bytes of a file system.
func measure(path string) (free, capacity int64, err error) {
	var stat unix.Statfs_t
	err = unix.Statfs(path, &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), int64(stat.Blocks) * int64(stat.Bsize), err //nolint:unconvert // the field types differ between systems
}

func isFull(err error) bool {
	return err != nil && (errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT))
}
