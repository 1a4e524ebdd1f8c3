package wal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
)

// FormatVersion is the version of everything in a data folder, the records' contents included.
const FormatVersion = 1

// FormatError says that a folder is sound, but not for this version to touch.
type FormatError struct {
	Path    string
	Version uint32
}

func (e *FormatError) Error() string {
	return fmt.Sprintf("%s has storage format %d, and this Busbar reads format %d: use the version that wrote it", e.Path, e.Version, FormatVersion)
}

// The checkpoint file is replaced whole:
//
//	magic | format version u32 | salt u32 |
//	segment u64 | offset u32 | index u64 | term u64 | state | checksum of it all u32
//
// Every format must keep the magic, the version and the checksum where they are, as
// they tell a newer folder from a damaged one. Only a repair reads the copy.
const (
	checkpointName       = "checkpoint"
	checkpointCopyName   = "checkpoint.copy"
	checkpointMagic      = "busbar\x00\x00"
	checkpointHeaderSize = 44
)

// Checkpoint is where recovery starts: the owner's state as of a position in the log.
type Checkpoint struct {
	Position Position
	State    []byte
}

// WriteCheckpoint replaces the checkpoint. The sheets that its state names must be written first.
func (l *Log) WriteCheckpoint(c Checkpoint) error {
	data := l.encodeCheckpoint(c)
	if err := ReplaceFile(l.disk, checkpointName, data); err != nil {
		return err
	}
	err := ReplaceFile(l.disk, checkpointCopyName, data)
	if err == nil {
		return nil
	}
	// A full disk must not keep space from being freed, but then the old copy must go: it names that space.
	l.logger.Warn("going without a copy of the checkpoint until the next one", "error", err)
	if err := l.disk.Remove(checkpointCopyName); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return l.disk.SyncFolder()
}

func (l *Log) encodeCheckpoint(c Checkpoint) []byte {
	data := append(make([]byte, 0, checkpointHeaderSize+len(c.State)+4), checkpointMagic...)
	data = le.AppendUint32(data, FormatVersion)
	data = le.AppendUint32(data, l.salt)
	data = append(c.Position.append(data), c.State...)
	return le.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// readCheckpoint reads the checkpoint or its copy, and with it the folder's salt.
func readCheckpoint(disk Disk, name string, size int64) (c Checkpoint, salt uint32, err error) {
	data, err := readRange(disk, name, 0, size)
	if err != nil {
		return c, 0, err
	}
	damage := func(reason string) error { return &DamageError{Path: disk.Path(name), Reason: reason} }
	const versionEnd = len(checkpointMagic) + 4
	if len(data) < versionEnd+4 || string(data[:len(checkpointMagic)]) != checkpointMagic {
		return c, 0, damage("it is not a Busbar checkpoint")
	}
	data, sum := data[:len(data)-4], le.Uint32(data[len(data)-4:])
	switch version := le.Uint32(data[len(checkpointMagic):]); {
	case sum != crc32.Checksum(data, castagnoli):
		return c, 0, damage("its checksum is wrong")
	case version != FormatVersion:
		return c, 0, &FormatError{Path: disk.Path(name), Version: version}
	case len(data) < checkpointHeaderSize:
		return c, 0, damage("it is too short")
	}
	return Checkpoint{Position: decodePosition(data[versionEnd+4:]), State: data[checkpointHeaderSize:]}, le.Uint32(data[versionEnd:]), nil
}

const positionSize = 28

func (p Position) append(data []byte) []byte {
	data = le.AppendUint32(le.AppendUint64(data, uint64(p.Segment)), p.Offset)
	return le.AppendUint64(le.AppendUint64(data, p.Index), p.Term)
}

func decodePosition(data []byte) Position {
	return Position{Segment: Segment(le.Uint64(data)), Offset: le.Uint32(data[8:]), Index: le.Uint64(data[12:]), Term: le.Uint64(data[20:])}
}

// WriteSheet stores a sheet as its segment: for good if it holds pages, unsynced if scratch.
// Others may read the sheet's Data meanwhile.
func (l *Log) WriteSheet(sheet *Sheet) error {
	signRecords(sheet.buf, sheet.Segment, 0, nil)
	lasting := sheet.Segment.Kind() != KindScratch
	if err := writeFile(l.disk, sheet.Segment.String(), sheet.buf, lasting); err != nil {
		return err
	}
	l.register(sheet.Segment, SegmentInfo{Size: int64(len(sheet.buf))})
	if lasting {
		return l.disk.SyncFolder()
	}
	return nil
}
