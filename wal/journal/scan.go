package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/busbar-mq/busbar/wal"
)

// The journal's files are read here, as the library writes when it opens them, and stops at the first damage.
// Each is named by the number of its first entry, and holds entries that each follow their length as a varint.
// A file whose name also has startSuffix was left by a crash, and replaces those before it.
const (
	nameDigits  = 20
	startSuffix = ".START"
)

// The seal lies beside the journal's folder. It names the events that must be there, or a file could go unnoticed.
const sealSuffix = ".seal"

type seal struct{ first, last uint64 }

func (s seal) text() string {
	line := fmt.Sprint(s.first, " ", s.last)
	return fmt.Sprintf("%s %08x\n", line, crc32.ChecksumIEEE([]byte(line)))
}

// contents is what a journal's folder holds.
type contents struct {
	dir    string
	events []Event // those that are intact
	damage []*wal.DamageError
	seal   seal
}

// Check returns the damage to the journal in a folder, and how many of its events are intact. It writes nothing.
func Check(dir string) (damage []*wal.DamageError, intact int, err error) {
	c, err := scan(dir)
	return c.damage, len(c.events), err
}

func scan(dir string) (*contents, error) {
	c := &contents{dir: dir}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, err
	}
	if err := c.readSeal(); err != nil {
		return c, err
	}
	if start := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.HasSuffix(e.Name(), startSuffix) }); start > 0 {
		entries = entries[start:]
	}
	next, path, size := c.seal.first, c.pathOf(c.seal.first), 0 // next is 0 if it is not known
	for _, entry := range entries {
		digits := strings.TrimSuffix(entry.Name(), startSuffix)
		first, err := strconv.ParseUint(digits, 10, 64)
		if err != nil || len(digits) != nameDigits || first == 0 {
			continue
		}
		if next != 0 && (first > next || first < next && size > 0) {
			c.noteMissing(path, size, next, first-1)
		}
		path = filepath.Join(dir, entry.Name())
		data, err := os.ReadFile(path)
		if err != nil {
			return c, err
		}
		next, size = c.readEntries(path, first, data), len(data)
	}
	if next != 0 && next <= c.seal.last {
		c.noteMissing(path, size, next, c.seal.last)
	}
	return c, nil
}

func (c *contents) pathOf(first uint64) string {
	return filepath.Join(c.dir, fmt.Sprintf("%0*d", nameDigits, first))
}

func (c *contents) note(path string, offset int, reason string) {
	c.damage = append(c.damage, &wal.DamageError{Path: path, Offset: int64(offset), Reason: reason})
}

// noteMissing is for events that should follow the end of a file.
func (c *contents) noteMissing(path string, size int, first, last uint64) {
	if size >= segmentSize { // it was full
		path, size = c.pathOf(first), 0
	}
	c.note(path, size, fmt.Sprintf("events %d to %d are missing", first, last))
}

func (c *contents) readSeal() error {
	text, err := os.ReadFile(c.dir + sealSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if _, _ = fmt.Sscan(string(text), &c.seal.first, &c.seal.last); c.seal.text() != string(text) {
		c.seal = seal{}
		c.note(c.dir+sealSuffix, 0, "its checksum is wrong")
	}
	return nil
}

// readEntries returns the number that follows the file's last entry, or 0 if damage hides it.
func (c *contents) readEntries(path string, number uint64, data []byte) uint64 {
	// The search past damage checksums at most so many bytes.
	sound, inStep, effort := true, true, 1<<30
	for at := 0; at < len(data) && effort > 0; {
		if size, n := binary.Uvarint(data[at:]); n > 0 && size <= uint64(len(data)-at-n) {
			if e, ok := decode(number, data[at+n:][:size]); ok {
				c.events, number, at, inStep = append(c.events, e), number+1, at+n+int(size), true
				continue
			}
			effort -= int(size)
		}
		if inStep {
			c.note(path, at, "an event cannot be read")
		}
		sound, inStep, at = false, false, at+1
	}
	if !sound {
		return 0
	}
	return number
}
