package wal

import (
	"os"

	"golang.org/x/sys/unix"
)

// stopReadAhead has the kernel read no more of an open file than it is asked for.
func stopReadAhead(file File) {
	if f, ok := file.(*os.File); ok {
		_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_RANDOM) // only advice
	}
}
