package wal

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
)

// Inspection is a data folder opened in spite of damage, to be checked or repaired. Nothing is appended to it.
type Inspection struct {
	*Log
	// Checkpoint is nil if neither it nor its copy can be read.
	Checkpoint *Checkpoint
	// Damage is what is wrong with the checkpoint, its copy and the seal.
	Damage []*DamageError
	// Torn is where the last walk met a torn write, or nil.
	Torn *Position
}

// Inspect is Open for a folder that may be damaged. It too erases leftovers, unless the disk is an Overlay.
func Inspect(disk Disk, options Options) (*Inspection, error) {
	i := &Inspection{Log: newLog(disk, options)}
	files, err := disk.List()
	if err != nil {
		return nil, err
	}
	if !holdsData(files) {
		return nil, fmt.Errorf("%s holds no data of a broker", disk.Path(""))
	}
	for _, name := range [...]string{checkpointName, checkpointCopyName} {
		size, exists := files[name]
		if !exists {
			if name == checkpointName { // a folder has no copy until its first checkpoint
				i.Damage = append(i.Damage, &DamageError{Path: disk.Path(name), Reason: reasonMissing})
			}
			continue
		}
		checkpoint, salt, err := readCheckpoint(disk, name, size)
		if err == nil && i.Checkpoint == nil {
			i.Checkpoint, i.salt = &checkpoint, salt
		}
		if err := i.note(err); err != nil {
			return nil, err
		}
	}
	if err := i.adopt(files); err != nil {
		return nil, err
	}
	if i.Checkpoint == nil {
		if err := i.recoverSalt(); err != nil {
			return nil, err
		}
	}
	return i, i.note(i.readSeal(files))
}

// note keeps damage, and returns any other error.
func (i *Inspection) note(err error) error {
	if damage, ok := errors.AsType[*DamageError](err); ok {
		i.Damage = append(i.Damage, damage)
		return nil
	}
	return err
}

// recoverSalt works the salt out from the header at the start of each log file, where no body can lie.
func (i *Inspection) recoverSalt() error {
	i.salt = newSalt()
	votes := map[uint32]int{}
	for _, segment := range i.logSegments(0) {
		header, err := readRange(i.disk, segment.String(), 0, batchHeaderSize)
		if err != nil {
			return err
		}
		if len(header) == batchHeaderSize && Segment(le.Uint64(header[8:])) == segment {
			salt := seedOf(le.Uint32(header), header[4:])
			if votes[salt]++; votes[salt] > votes[i.salt] {
				i.salt = salt
			}
		}
	}
	return nil
}

// seedOf runs a checksum backwards, a bit at a time, to the seed that gave it for data.
func seedOf(sum uint32, data []byte) uint32 {
	register := ^sum
	for _, b := range slices.Backward(data) {
		for range 8 {
			if register>>31 == 1 {
				register = (register^crc32.Castagnoli)<<1 | 1
			} else {
				register <<= 1
			}
		}
		register ^= uint32(b)
	}
	return ^register
}

// logSegments returns, in order, the log segments from one onward that still have their batches.
func (l *Log) logSegments(from Segment) []Segment {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.segments)), func(s Segment) bool {
		return s.Kind() != KindLog || s < from || l.segments[s].Kept
	})
}

// CheckpointDamage is for a checkpoint whose checksum is right, but whose state its owner cannot read.
func (i *Inspection) CheckpointDamage(reason string) *DamageError {
	return &DamageError{Path: i.disk.Path(checkpointName), Offset: checkpointHeaderSize, Reason: reason}
}

// KeptRecords returns the locations of the records that a segment's table lists, if it has been squeezed.
func (i *Inspection) KeptRecords(segment Segment) ([]Location, error) {
	info := i.segments[segment]
	if !info.Kept {
		return nil, nil
	}
	file, err := i.disk.Open(info.name(segment))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	table, err := readKeptTable(file, info.Size)
	var locations []Location
	for entry := table.len() - 1; entry >= 0; entry-- {
		end := info.Size
		if entry+1 < table.len() {
			end = table.here(entry + 1)
		}
		if size := end - table.here(entry) - frameSize; size >= 0 && end <= info.Size {
			locations = append(locations, Location{Segment: segment, Offset: uint32(table.first(entry)), Size: uint32(size)})
		}
	}
	return locations, err
}

// Restart makes state the checkpoint of an empty log, which follows the end of the last walk in a new
// file. So the damage before it is never replayed. Until the checkpoint is replaced, nothing has been lost.
func (i *Inspection) Restart(state []byte) error {
	if i.Torn != nil {
		if err := i.cutTornBatch(); err != nil {
			return err
		}
	}
	last := max(i.tail.Segment, i.sealed.Segment)
	for segment := range i.segments {
		if segment.Kind() == KindLog {
			last = max(last, segment)
		}
	}
	start := Position{Segment: last.Next(), Index: max(i.tail.Index, i.sealed.Index), Term: cmp.Or(i.tail.Term, i.sealed.Term)}
	// With the files after it gone, a spare one could come back under its old number, and its batches with it.
	if err := i.DropSpares(); err != nil {
		return err
	}
	if _, err := i.createSegment(start.Segment); err != nil {
		return err
	}
	if err := i.WriteCheckpoint(Checkpoint{Position: start, State: state}); err != nil {
		return err
	}
	return i.writeSeal(start)
}
