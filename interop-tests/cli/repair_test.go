package cli

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

const (
	damaged  = 6
	firstLog = "000000000001.log"
)

// contentsOf returns each file below a folder by its relative path, and each folder as an empty one.
func contentsOf(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	harness.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && !entry.IsDir() {
			data, err = os.ReadFile(filepath.Join(dir, name))
		}
		files[name] = string(data)
		return err
	}))
	return files
}

func (s shell) unchanged(dir string, want map[string]string) {
	s.t.Helper()
	if !maps.Equal(contentsOf(s.t, dir), want) {
		s.t.Fatalf("%s is not as it was", dir)
	}
}

func edit(t *testing.T, path string, change func(data []byte) []byte) {
	data, err := os.ReadFile(path)
	harness.Check(t, err)
	harness.Check(t, os.WriteFile(path, change(data), 0o600))
}

func spoil(t *testing.T, path, text string) {
	edit(t, path, func(data []byte) []byte { data[bytes.Index(data, []byte(text))] ^= 1; return data })
}

// filledFolder returns the folder of a running broker that holds three messages.
func filledFolder(t *testing.T) (s shell, data string) {
	data = filepath.Join(t.TempDir(), "data")
	s = newShell(t, "--data", data)
	for _, body := range []string{"the first", "the second", "the third"} {
		s.run("send orders", body)
	}
	return s, data
}

func (s shell) refusesToServe(data string, phrases ...string) {
	s.t.Helper()
	_, stderr := s.exit(failed, "serve --listen 127.0.0.1:0 --data", data)
	s.has(stderr, phrases...)
}

func TestCheckAndRepairAfterACrash(t *testing.T) {
	t.Parallel()
	s, data := filledFolder(t)
	s.fails(failed, "in use", "check --data", data)
	s.fails(failed, "in use", "repair --data", data)
	s.broker.Kill(t)
	sound := contentsOf(t, data)
	s.has(s.run("check --data", data), "is sound, with 1 entity and 3 messages")
	s.has(s.run("repair --data", data), "nothing was changed")
	s.unchanged(data, sound)

	log := filepath.Join(data, firstLog)
	spoil(t, log, "the second")
	harness.Check(t, os.Remove(filepath.Join(data, "checkpoint")))
	original := contentsOf(t, data)
	s.refusesToServe(data, "checkpoint is damaged at offset 0", `"busbar repair"`)
	listed, stderr := s.exit(damaged, "check --data", data)
	s.has(listed, "checkpoint, offset 0: the file is missing nothing is lost", log+", offset ", `queue "orders": messages lost: 1 (sequence 2)`)
	s.has(stderr, "damaged in 2 places")
	asJSON, _ := s.exit(damaged, "check --json --data", data)
	s.has(gjson.Get(asJSON, `[messages,damage.1.file,damage.1.effects.#(kind=="messages-lost").[entity,sequences]]`).Raw, `[2,"`+log+`",["orders",[[2,2]]]]`)
	s.unchanged(data, original)

	kept := filepath.Join(data, "before-repair-1")
	s.has(s.run("repair --data", data), "messages lost: 1 (sequence 2)", "the original is in "+kept)
	s.same(s.values("[damage,messages]", "check", "--data", data), "[[],2]")
	repaired := newShell(t, "--data", data)
	repaired.run("send orders", "the fourth")
	s.same(repaired.values("body.text", "peek orders"), "the first", "the third", "the fourth")
	s.unchanged(kept, original)
}

func TestRepairOfTheOtherFiles(t *testing.T) {
	t.Parallel()
	s, data := filledFolder(t)
	s.run("queue create audited")
	s.run("queue create second")
	s.run("bridge create loop --mode pull --remote from --local to --remote-url", s.url)
	s.run("cert --data", data)
	s.broker.Stop(t, syscall.SIGTERM)
	spoil(t, filepath.Join(data, "bridges.json"), "loop")
	s.refusesToServe(data, "bridges.json is damaged", `"busbar repair"`)
	spoil(t, filepath.Join(data, "journal", "00000000000000000001"), "audited")
	edit(t, filepath.Join(data, "tls", "issuer.pem"), func(text []byte) []byte { return text[:len(text)/2] })
	original := contentsOf(t, data)

	kept := filepath.Join(t.TempDir(), "kept")
	s.fails(failed, "exists already", "repair --data", data, "--keep", filepath.Dir(kept))
	s.unchanged(data, original)
	s.same(s.values("[original,damage.#.effects.0.kind]", "repair", "--data", data, "--keep", kept), `["`+kept+`",["events-lost","authority-lost"]]`)
	s.unchanged(kept, original)
	s.run("check --data", data)
	repaired := newShell(t, "--data", data)
	s.same(repaired.values("name", "bridge list"), "loop")
	if trail := repaired.run("audit"); !strings.Contains(trail, "second") || strings.Contains(trail, "udited") {
		t.Errorf("the audit trail is\n%s", trail)
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	s, data := filledFolder(t)
	s.broker.Stop(t, syscall.SIGTERM)
	checkpoint := filepath.Join(data, "checkpoint")
	edit(t, checkpoint, func(data []byte) []byte { data[8]++; return data })
	s.refusesToServe(data, "checkpoint is damaged")

	edit(t, checkpoint, func(data []byte) []byte {
		body := data[:len(data)-4]
		return binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
	})
	harness.Check(t, os.Remove(filepath.Join(data, "lock")))
	harness.Check(t, os.RemoveAll(filepath.Join(data, "journal")))
	harness.Check(t, os.WriteFile(filepath.Join(data, "000000000001.scratch"), []byte("a start erases this"), 0o600))
	newer := contentsOf(t, data)
	for _, command := range []string{"serve --listen 127.0.0.1:0", "check", "repair"} {
		s.fails(failed, "storage format 2", command+" --data", data)
		s.unchanged(data, newer)
	}
}

func TestCheckAndRepairMakeNoFolder(t *testing.T) {
	t.Parallel()
	s, empty := shell{t: t}, t.TempDir()
	before := contentsOf(t, empty)
	for _, command := range []string{"check", "repair"} {
		s.fails(failed, "holds no data", command+" --data", empty)
		s.fails(failed, "no such file", command+" --data", filepath.Join(empty, "absent"))
	}
	s.unchanged(empty, before)
}
