package localca

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/busbar-mq/busbar/wal"
)

func TestADamagedAuthorityIsNeverUsed(t *testing.T) {
	dir := t.TempDir()
	_, _, err := Ensure(dir, nil)
	check(t, err)
	path := filepath.Join(dir, fileName)
	sound, err := os.ReadFile(path)
	check(t, err)
	for offset := 0; offset < len(sound); offset += 23 {
		flipped := bytes.Clone(sound)
		flipped[offset] ^= 1
		check(t, os.WriteFile(path, flipped, 0o600))
		a, err := load(dir)
		if damage, ok := errors.AsType[*wal.DamageError](err); ok && damage.Path == path {
			continue
		}
		check(t, err)
		if again, err := a.encode(); err != nil || !bytes.Equal(again, sound) {
			t.Fatalf("a change at offset %d went unnoticed (%v)", offset, err)
		}
	}
}
