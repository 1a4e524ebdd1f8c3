package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"time"

	tidwall "github.com/tidwall/wal"

	"github.com/busbar-mq/busbar/wal"
)

// An entry of the log is a CRC-32 of the rest, the time in epoch milliseconds, the kind, a
// zero byte and the data. Numbers are little-endian. The log has no checksums of its own.
const (
	checksumSize = 4
	headerSize   = checksumSize + 8

	segmentSize   = 1 << 20
	damagedSuffix = ".damaged"
)

func (e Event) size() int { return headerSize + len(e.Kind) + 1 + len(e.Data) }

func (e Event) encode() []byte {
	entry := binary.LittleEndian.AppendUint64(make([]byte, checksumSize, e.size()), uint64(e.Time.UnixMilli()))
	entry = append(append(append(entry, e.Kind...), 0), e.Data...)
	return sign(entry)
}

// sign fills in the checksum that an entry starts with.
func sign(entry []byte) []byte {
	binary.LittleEndian.PutUint32(entry, crc32.ChecksumIEEE(entry[checksumSize:]))
	return entry
}

func isIntact(entry []byte, leastSize int) bool {
	return len(entry) >= leastSize && binary.LittleEndian.Uint32(entry) == crc32.ChecksumIEEE(entry[checksumSize:])
}

func decode(number uint64, entry []byte) (Event, bool) {
	if !isIntact(entry, headerSize) {
		return Event{}, false
	}
	kind, data, _ := bytes.Cut(entry[headerSize:], []byte{0})
	return Event{number, time.UnixMilli(int64(binary.LittleEndian.Uint64(entry[checksumSize:]))), string(kind), data}, true
}

// file is the journal on disk. An event's number is its index in the log.
type file struct {
	dir    string
	log    *tidwall.Log
	sealed seal
}

// openFile returns the journal in a folder with its events. If it is damaged, it is set aside
// for a new one with those that are intact, and the damage is returned too.
func openFile(dir string) (f *file, events []Event, damage, err error) {
	c, err := scan(dir)
	if err != nil {
		return nil, nil, nil, err
	}
	f = &file{dir: dir, sealed: c.seal}
	if len(c.damage) > 0 {
		damage = c.damage[0]
	} else if damage = f.openLog(); damage == nil {
		return f, c.events, nil, nil
	}
	if err := setAside(dir); err != nil {
		return nil, nil, damage, err
	}
	if err := f.openLog(); err != nil {
		return nil, nil, damage, err
	}
	var batch tidwall.Batch
	for i := range c.events {
		c.events[i].Number = uint64(i + 1) // the log cannot have gaps
		batch.Write(c.events[i].Number, c.events[i].encode())
	}
	if f.sealed = (seal{}); len(c.events) > 0 {
		err = f.log.WriteBatch(&batch)
	}
	if err != nil {
		return nil, nil, damage, errors.Join(err, f.log.Close())
	}
	return f, c.events, damage, nil
}

func (f *file) openLog() (err error) {
	defer func() {
		if cause := recover(); cause != nil { // the library panics on some damage
			err = fmt.Errorf("the log is damaged: %v", cause)
		}
	}()
	f.log, err = tidwall.Open(f.dir, &tidwall.Options{SegmentSize: segmentSize, DirPerms: 0o700, FilePerms: 0o600})
	return err
}

func (f *file) append(e Event) error { return f.log.Write(e.Number, e.encode()) }

// keepOnly drops the events before these.
func (f *file) keepOnly(events []Event) error {
	if err := f.seal(events); err != nil { // first, or a crash could leave it naming what is gone
		return err
	}
	return f.log.TruncateFront(events[0].Number)
}

// seal notes that these events are stored.
func (f *file) seal(events []Event) error {
	if len(events) == 0 {
		return nil
	}
	now := seal{events[0].Number, events[len(events)-1].Number}
	if now == f.sealed {
		return nil
	}
	f.sealed = now
	return wal.ReplaceFileAt(f.dir+sealSuffix, []byte(now.text()))
}

// setAside keeps only the latest damaged journal, so that these too are bounded.
func setAside(dir string) error {
	err := errors.Join(os.RemoveAll(dir+sealSuffix), os.RemoveAll(dir+damagedSuffix))
	if err == nil {
		err = os.Rename(dir, dir+damagedSuffix)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Repair does to the journal in a folder what opening it would.
func Repair(dir string) error {
	f, events, _, err := openFile(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.seal(events), f.log.Close())
}
