//go:build unix

package server

import (
	"math"
	"syscall"
)

// openFileLimit returns how many file descriptors the process may have. Go has raised that as far as it can.
func openFileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
