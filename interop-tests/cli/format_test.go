package cli

import (
	"archive/zip"
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/wal"
)

// Package core keeps a log of each format with every kind of record. These are whole folders, with the files around the log.
// A new format adds one, with: go test ./interop-tests/cli -run TestFoldersOfEveryFormat -write-folder

var writeFolder = flag.Bool("write-folder", false, "write a folder of the current format to testdata")

func folderSample(version int) string { return fmt.Sprintf("testdata/folder-%d.zip", version) }

func TestFoldersOfEveryFormatOpen(t *testing.T) {
	t.Parallel()
	if *writeFolder {
		writeFolderSample(t)
	}
	for version := 1; version <= wal.FormatVersion; version++ {
		archive, err := zip.OpenReader(folderSample(version))
		harness.Check(t, err)
		data := filepath.Join(t.TempDir(), "data")
		harness.Check(t, cmp.Or(os.CopyFS(data, archive), archive.Close()))

		s := shell{t: t}
		s.has(s.run("check --data", data), "is sound, with 3 entities and 3 messages")
		s = newShell(t, "--data", data)
		s.same(s.values("body.text", "peek orders"), "before the checkpoint", "after the checkpoint")
		s.same(s.values("body.text", "peek prices/Subscriptions/all"), "published")
		s.has(s.run("audit"), "orders", "prices")
		s.broker.Stop(t, syscall.SIGTERM)
		if log := s.broker.Log.String(); strings.Contains(log, "level=WARN") {
			t.Errorf("the broker warns of format %d:\n%s", version, log)
		}
	}
}

func writeFolderSample(t *testing.T) {
	data := filepath.Join(t.TempDir(), "data")
	s := newShell(t, "--data", data)
	s.run("queue create orders")
	s.run("send orders", "before the checkpoint")
	s.run("bridge create gone --mode pull --remote orders --local orders --selector FALSE --remote-url", s.url)
	s.run("bridge delete gone")
	s.broker.Stop(t, syscall.SIGTERM)

	s = newShell(t, "--data", data)
	s.run("topic create prices")
	s.run("subscription create prices all")
	s.run("send --topic prices published")
	s.run("send orders", "after the checkpoint")
	time.Sleep(3 * time.Second) // for the seal
	s.broker.Kill(t)
	harness.Check(t, os.RemoveAll(filepath.Join(data, "reserve")))

	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	harness.Check(t, cmp.Or(archive.AddFS(os.DirFS(data)), archive.Close()))
	harness.Check(t, os.WriteFile(folderSample(wal.FormatVersion), out.Bytes(), 0o644))
}
