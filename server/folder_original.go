package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/busbar-mq/busbar/wal"
)

const originalPrefix = "before-repair-"

// keepOriginal copies the folder. Links would not do, as a broker overwrites its log files in place.
// The copy gets its name only when it is whole.
func (f Folder) keepOriginal(ctx context.Context, keep string) (string, error) {
	exists := func(path string) bool { _, err := os.Lstat(path); return err == nil }
	if keep != "" && exists(keep) {
		return "", fmt.Errorf("%s exists already", keep)
	}
	for n := 1; keep == "" || exists(keep); n++ {
		keep = filepath.Join(f.Dir, fmt.Sprint(originalPrefix, n))
	}
	keep = filepath.Clean(keep)
	draft, err := os.MkdirTemp(filepath.Dir(keep), originalPrefix+"unfinished-")
	if err != nil {
		return "", err
	}
	if err = copyFolder(f.Dir, draft, watcher{ctx, f.Progress}); err == nil {
		err = os.Rename(draft, keep)
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(draft))
	}
	return keep, wal.SyncFolderAt(filepath.Dir(keep))
}

func copyFolder(from, to string, w watcher) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		source, target := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		info, err := os.Stat(source)
		switch {
		case strings.HasPrefix(entry.Name(), originalPrefix) || entry.Name() == "lost+found" || errors.Is(err, fs.ErrNotExist):
			continue // an earlier copy, the file system's own folder, or a link to nothing
		case err != nil:
		case info.IsDir():
			if err = os.Mkdir(target, 0o700); err == nil {
				err = copyFolder(source, target, w)
			}
		case info.Mode().IsRegular():
			err = cmp.Or(copyFile(source, target), w.saw(int(info.Size())))
		}
		if err != nil {
			return err
		}
	}
	return wal.SyncFolderAt(to)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Sync(), target.Close())
}
