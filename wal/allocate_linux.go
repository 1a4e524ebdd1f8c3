package wal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// grow gives a file blocks without writing them, where the file system can. That also fills
// the holes that copying makes of blocks that were never written.
func grow(file *os.File, from, to int64) error {
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		err = unix.Fallocate(int(file.Fd()), 0, 0, to)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return fillWithZeros(file, int(from), int(to))
	}
	return err
}
