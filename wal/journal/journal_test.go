package journal

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, o Options) (*Journal, *bytes.Buffer) {
	var log bytes.Buffer
	o.Logger = slog.New(slog.NewTextHandler(&log, nil))
	j := Open(o)
	t.Cleanup(j.Close)
	return j, &log
}

func segments(t *testing.T, dir string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	check(t, err)
	return paths
}

func TestEventsOutliveARestartWithinTheCapacity(t *testing.T) {
	o := Options{Dir: filepath.Join(t.TempDir(), "journal"), Capacity: 1000}
	for run := range 3 {
		j, log := open(t, o)
		for i := range 30 {
			j.Append("count", run*30+i+1)
		}
		j.Append("too large", strings.Repeat("x", 300))
		if j.Close(); strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "does not fit") {
			t.Error(log)
		}
	}
	j, _ := open(t, o)
	events := j.Events()
	if len(events) < 35 || len(events) > 50 || events[len(events)-1].Number != 90 {
		t.Fatalf("%d events are kept: %v", len(events), events)
	}
	for _, e := range events {
		if e.Kind != "count" || string(e.Data) != strconv.FormatUint(e.Number, 10) || e.Time.IsZero() {
			t.Errorf("%+v", e)
		}
	}
	if content, err := os.ReadFile(segments(t, o.Dir)[0]); err != nil || len(content) > 1100 {
		t.Errorf("the file has %d bytes: %v", len(content), err)
	}
}

func TestADamagedJournalIsSetAside(t *testing.T) {
	edit := func(change func([]byte) []byte) func([]string) error {
		return func(files []string) error {
			last := files[len(files)-1]
			content, _ := os.ReadFile(last)
			return os.WriteFile(last, change(content), 0o600)
		}
	}
	for name, damage := range map[string]func([]string) error{
		"torn tail":       edit(func(b []byte) []byte { return b[:len(b)-3] }),
		"zeros":           edit(func(b []byte) []byte { return append(b, make([]byte, 4096)...) }),
		"changed byte":    edit(func(b []byte) []byte { b[len(b)/2] ^= 1; return b }),
		"first segment":   func(files []string) error { return os.Remove(files[0]) },
		"last segment":    func(files []string) error { return os.Remove(files[len(files)-1]) },
		"emptied":         edit(func([]byte) []byte { return nil }),
		"missing segment": func(files []string) error { return os.Remove(files[1]) },
	} {
		t.Run(name, func(t *testing.T) {
			o := Options{Dir: filepath.Join(t.TempDir(), "journal")}
			j, _ := open(t, o)
			for range 5 {
				j.Append("large", strings.Repeat("x", segmentSize/2))
			}
			j.Close()
			check(t, damage(segments(t, o.Dir)))
			check(t, os.MkdirAll(filepath.Join(o.Dir+damagedSuffix, "earlier"), 0o700))

			j, log := open(t, o)
			j.Append("after", 1)
			if j.Close(); !strings.Contains(log.String(), "cannot be read") || len(segments(t, o.Dir+damagedSuffix)) < 2 {
				t.Error(log)
			}
			if j, log = open(t, o); len(j.Events()) < 4 || log.Len() > 0 {
				t.Errorf("%d events, and %s", len(j.Events()), log)
			}
		})
	}
}

func TestWithoutItsDiskAJournalGoesOnInMemory(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, nil, 0o600))
	unusable, openLog := open(t, Options{Dir: filepath.Join(file, "journal")})
	failing, writeLog := open(t, Options{Dir: filepath.Join(t.TempDir(), "journal")})
	check(t, failing.file.log.Close())
	for j, log := range map[*Journal]*bytes.Buffer{unusable: openLog, failing: writeLog} {
		j.Append("a", 1)
		j.Append("a", 2)
		if len(j.Events()) != 2 || strings.Count(log.String(), "cannot be written") != 1 {
			t.Errorf("%v, and %s", j.Events(), log)
		}
	}
}

func TestReadersAndWritersTogether(t *testing.T) {
	j := Open(Options{Capacity: 1000})
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for range 200 {
				j.Append("a", 1)
				events := j.Events()
				if first, last := events[0].Number, events[len(events)-1].Number; last-first+1 != uint64(len(events)) {
					t.Errorf("%d events from %d to %d", len(events), first, last)
				}
			}
		})
	}
	all.Wait()
}

func FuzzOpen(f *testing.F) {
	entry := Event{Kind: "a", Data: []byte("1")}.encode()
	f.Add(append([]byte{byte(len(entry))}, entry...))
	f.Fuzz(func(t *testing.T, content []byte) {
		dir := filepath.Join(t.TempDir(), "journal")
		check(t, os.Mkdir(dir, 0o700))
		check(t, os.WriteFile(filepath.Join(dir, "00000000000000000001"), content, 0o600))
		j, log := open(t, Options{Dir: dir})
		if j.Append("a", 1); j.file == nil {
			t.Error(log)
		}
	})
}
