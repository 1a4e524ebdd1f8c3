//go:build linux

package peers

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// PeakMemory returns the most memory that a process has ever had resident.
func PeakMemory(pid int) (int64, error) { return procValue(pid, "status", "VmHWM:", 1<<10) }

// Memory returns the memory that a process has resident.
func Memory(pid int) (int64, error) { return procValue(pid, "status", "VmRSS:", 1<<10) }

// DiskReads returns the bytes that a process has had to fetch from storage.
func DiskReads(pid int) (int64, error) { return procValue(pid, "io", "read_bytes:", 1) }

func procValue(pid int, file, label string, unit int64) (int64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(text), label)
	var n int64
	_, err = fmt.Sscan(value, &n)
	return n * unit, err
}

// DiskUse returns the space that the files under dir take up.
func DiskUse(dir string) (bytes int64) {
	// Files come and go during the walk, so one that cannot be read counts as gone.
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil {
			bytes += stat.Blocks * 512
		}
		return nil
	})
	return bytes
}
