package core

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var sabotage = flag.Bool("sabotage", false, "have TestSabotageIsCaught build and simulate each broken broker")

// sabotages each take a safeguard out of the log.
var sabotages = []struct{ name, file, sound, broken string }{
	{"the sync of a batch", "log.go", "err = l.file.Sync()", "err = nil"},
	{"the sync of a checkpoint or its pages", "disk.go", "err = file.Sync()", "err = nil"},
	{"the directory sync for a new segment", "log.go", "int(info.Size), l.disk.SyncFolder()", "int(info.Size), nil"},
	{"the directory sync after a rename", "disk.go", "return disk.SyncFolder()", "return nil"},
	{"the checksum test of a batch", "recover.go", "ok && crc32.Checksum(l.sums, castagnoli) == header.checksum", "ok || crc32.Size > 0"},
	{"the test whether a sync failed", "log.go", "err = l.file.Sync()", "_ = l.file.Sync()"},
	{"the rewrite after a failed sync", "rewrite.go", "batch.Segment == 0", "true"},

	{"the wait for a majority", "replicated/ready.go", "if err := l.storage.append(entry, batch); err != nil {",
		"err = l.storage.append(entry, batch); if p := l.leadership.proposalOf(entry); p != nil && err == nil { l.leadership.pending = nil; close(p.committed) }; if err != nil {"},
	{"a follower's sync before its answer", "replicated/ready.go", "if leads { // its followers write while it does",
		"if !leads { l.send(ready.Messages); ready.Messages = nil } else {"},
	{"the sync of a snapshot's names", "replicated/install.go", "return disk.SyncFolder()", "return nil"},
}

var violationReport = regexp.MustCompile(`(?s)--- FAIL: Test\w*Crashes [^\n]*\n([^\n]*).*((?:after \d+ crashes; )?to replay[^\n]*)`)

// TestSabotageIsCaught shows that the simulation can fail. Without its flag, it only checks that each sabotage still fits the code.
func TestSabotageIsCaught(t *testing.T) {
	for _, s := range sabotages {
		t.Run("without "+s.name, func(t *testing.T) {
			r := rig{T: t}
			original, err := filepath.Abs(filepath.Join("..", "wal", s.file))
			r.must(err)
			source, err := os.ReadFile(original)
			r.must(err)
			if found := strings.Count(string(source), s.sound); found != 1 {
				t.Fatalf("%s has %q %d times, want once", original, s.sound, found)
			}
			if !*sabotage {
				return
			}
			broken, overlay := filepath.Join(t.TempDir(), filepath.Base(s.file)), filepath.Join(t.TempDir(), "overlay.json")
			r.must(os.WriteFile(broken, []byte(strings.Replace(string(source), s.sound, s.broken, 1)), 0o600))
			replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{original: broken}})
			r.must(err)
			r.must(os.WriteFile(overlay, replacements, 0o600))

			simulation := "^TestCrashes$"
			if strings.HasPrefix(s.file, "replicated/") {
				simulation = "^TestClusterCrashes$"
			}
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet", "off", "-run", simulation, "-crash-seeds", "400", "-cluster-seeds", "2000").CombinedOutput()
			report := violationReport.FindSubmatch(output)
			if report == nil {
				t.Fatalf("the simulation reported no violation:\n%s", output)
			}
			t.Logf("%.200s\n%s", report[1], report[2])
		})
	}
}
