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
func PeakMemory(pid int) (int64, error) { return statusBytes(pid, "VmHWM:") }

// Memory returns the memory that a process has resident.
func Memory(pid int) (int64, error) { return statusBytes(pid, "VmRSS:") }

func statusBytes(pid int, label string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(status), label)
	var kibibytes int64
	_, err = fmt.Sscan(value, &kibibytes)
	return kibibytes << 10, err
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
