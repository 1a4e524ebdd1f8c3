package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestEveryFlipCutOrRemovalIsFound(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "journal")
	j, _ := open(t, Options{Dir: dir})
	for i := range 3 {
		j.Append("count", i)
	}
	j.Close()
	for _, path := range []string{segments(t, dir)[0], dir + sealSuffix} {
		sound, err := os.ReadFile(path)
		check(t, err)
		expect := func(what string, offset, leastIntact int) {
			damage, intact, err := Check(dir)
			if err != nil || len(damage) == 0 || damage[0].Path != path || damage[0].Offset > int64(offset) || intact < leastIntact {
				t.Fatalf("%s %s at %d: %v, %d intact, %v", path, what, offset, damage, intact, err)
			}
		}
		for offset := range sound {
			flipped := bytes.Clone(sound)
			flipped[offset] ^= 1 << (offset % 8)
			check(t, os.WriteFile(path, flipped, 0o600))
			expect("flipped", offset, 2)
			check(t, os.WriteFile(path, sound[:offset], 0o600))
			expect("cut", offset, 3*offset/len(sound))
		}
		if check(t, os.Remove(path)); path != dir+sealSuffix {
			expect("removed", 0, 0)
		}
		check(t, os.WriteFile(path, sound, 0o600))
	}
}

func TestACrashDuringTruncationIsNoDamage(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "journal")
	j, _ := open(t, Options{Dir: dir})
	j.Append("count", 1)
	j.Append("count", 2)
	check(t, j.file.seal(j.events[1:]))
	j.closeFile()
	data, err := os.ReadFile(segments(t, dir)[0])
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "00000000000000000002"+startSuffix), data[len(data)/2:], 0o600))
	if j, log := open(t, Options{Dir: dir}); len(j.Events()) != 1 || j.Events()[0].Number != 2 || log.Len() > 0 {
		t.Errorf("%v, and %s", j.Events(), log)
	}
}
