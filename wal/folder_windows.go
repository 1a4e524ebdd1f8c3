package wal

import (
	"errors"
	"syscall"

	"golang.org/x/sys/windows"
)

// Windows cannot sync a folder; NTFS journals its names.
func syncFolder(string) error { return nil }

// measure returns the free and the total bytes of a file system.
func measure(path string) (free, capacity int64, err error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return 0, 0, err
	}
	var available, total uint64
	err = windows.GetDiskFreeSpaceEx(name, &available, &total, nil)
	return int64(available), int64(total), err
}

func isFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) || errors.Is(err, syscall.ENOSPC)
}
