package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
)

func openStream(t *testing.T, dir string) *Stream {
	t.Helper()
	s, err := OpenStream(Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// appendNumbered adds records that say their number and their size, some of them in several pieces.
func appendNumbered(s *Stream, from, to int) {
	for n := from; n < to; n++ {
		size := n % 4 * 25_000
		s.Append(fmt.Appendf(nil, "%d %d ", n, size), bytes.Repeat([]byte{'x'}, size))
	}
}

// readNumbered returns the numbers of the records, which must be whole.
func readNumbered(t *testing.T, s *Stream) (numbers []int, missing int) {
	t.Helper()
	at, end, err := s.Span()
	for err == nil {
		var record []byte
		var n, size int
		if record, at, err = s.Read(nil, at, end); errors.Is(err, ErrMissing) {
			missing, err = missing+1, nil
		} else if err == nil {
			if _, _ = fmt.Sscan(string(record[:min(len(record), 20)]), &n, &size); bytes.Count(record, []byte("x")) != size {
				t.Fatalf("record %d is not whole", n)
			}
			numbers = append(numbers, n)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return numbers, missing
}

func TestAStreamKeepsItsLatestRecordsWithinItsCapacity(t *testing.T) {
	dir := t.TempDir()
	for end := 20; end <= 100; end += 20 {
		s := openStream(t, dir)
		appendNumbered(s, end-20, end)
		numbers, missing := readNumbered(t, s)
		if len(numbers) < 18 || missing > 0 || numbers[0] != end-len(numbers) || !slices.IsSorted(numbers) {
			t.Fatalf("after %d records it has %v, and misses %d", end, numbers, missing)
		}
		files, err := s.files()
		size := 0
		for _, f := range files {
			size += f.size
		}
		if err != nil || size > MinStreamCapacity {
			t.Fatalf("it takes %d bytes: %v", size, err)
		}
		if _, _, err := s.Read(nil, 1, 2); errors.Is(err, ErrMissing) != (end > 20) {
			t.Fatalf("after %d records, reading the first: %v", end, err)
		}
		if s.Append(nil, make([]byte, MinStreamCapacity/2+1)) != 0 {
			t.Fatal("it took a record of over half its capacity")
		}
		s.Close()
	}
}

func TestDamageCostsAStreamOnlyWhatItTouches(t *testing.T) {
	for name, c := range map[string]struct {
		file   int // from the end
		damage func([]byte) []byte
	}{
		"a torn end":      {1, func(b []byte) []byte { return append(b, 200) }},
		"a flipped bit":   {3, func(b []byte) []byte { b[len(b)-1]++; return b }},
		"a shorter file":  {3, func(b []byte) []byte { return b[:len(b)-1] }},
		"an emptied file": {3, func([]byte) []byte { return nil }},
	} {
		dir := t.TempDir()
		s := openStream(t, dir)
		appendNumbered(s, 0, 15)
		s.Close()
		files, _ := s.files()
		path := files[len(files)-c.file].path
		content, err := os.ReadFile(path)
		if err = errors.Join(err, os.WriteFile(path, c.damage(content), 0o600)); err != nil {
			t.Fatal(err)
		}
		s = openStream(t, dir)
		appendNumbered(s, 15, 16)
		numbers, missing := readNumbered(t, s)
		if len(numbers) < 12 || numbers[0] != 0 || numbers[len(numbers)-1] != 15 || (missing > 0) != (c.file > 1) {
			t.Errorf("after %s it has %v, and misses %d", name, numbers, missing)
		}
	}
}
