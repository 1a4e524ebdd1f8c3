//go:build !linux

package wal

import "os"

func grow(file *os.File, from, to int64) error { return fillWithZeros(file, int(from), int(to)) }
