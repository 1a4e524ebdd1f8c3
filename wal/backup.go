package wal

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// A backup is a tar archive of a folder as of one checkpoint, with the log cut there. The checkpoint
// comes first. The last entry has each file's checksum, so an archive that is cut short is noticed.
const checksumsName = "checksums.json"

// Backup is the files that one checkpoint needs. Nothing may be freed or squeezed while it is in use.
type Backup struct {
	log        *Log
	position   Position
	checkpoint []byte
	sizes      map[string]int64
}

// NewBackup returns the backup of the checkpoint that was written last. It is for the goroutine that writes them.
func (l *Log) NewBackup(c Checkpoint) *Backup {
	b := &Backup{log: l, position: c.Position, checkpoint: l.encodeCheckpoint(c), sizes: map[string]int64{}}
	for segment, info := range l.Segments() {
		if segment.Kind() == KindPages || segment.Kind() == KindLog && segment < c.Position.Segment {
			b.sizes[info.name(segment)] = info.Size
		}
	}
	b.sizes[c.Position.Segment.String()] = int64(c.Position.Offset)
	return b
}

// Position returns where the backup's log ends.
func (b *Backup) Position() Position { return b.position }

// Size returns about how many bytes Write writes.
func (b *Backup) Size() int64 {
	size := int64(len(b.checkpoint))
	for _, fileSize := range b.sizes {
		size += fileSize
	}
	return size
}

// Write writes the archive, with further files of the caller's.
func (b *Backup) Write(w io.Writer, further map[string][]byte) error {
	archive, sums := tar.NewWriter(w), map[string]uint32{}
	add := func(name string, size int64, content io.Reader) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: time.Now()}); err != nil {
			return err
		}
		sum := crc32.New(castagnoli)
		_, err := io.CopyBuffer(io.MultiWriter(archive, sum), content, make([]byte, min(size+1, 1<<20)))
		sums[name] = sum.Sum32()
		return err
	}
	addBytes := func(name string, data []byte) error { return add(name, int64(len(data)), bytes.NewReader(data)) }

	if err := addBytes(checkpointName, b.checkpoint); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(b.sizes)) {
		file, err := b.log.disk.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(add(name, b.sizes[name], io.NewSectionReader(file, 0, b.sizes[name])), file.Close()); err != nil {
			return err
		}
	}
	for name, data := range further {
		if err := addBytes(name, data); err != nil {
			return err
		}
	}
	listed, err := json.Marshal(sums)
	if err == nil {
		err = addBytes(checksumsName, listed)
	}
	return errors.Join(err, archive.Close())
}

// Restore unpacks a backup into a folder that holds no log. The checkpoint gets its name last, so
// a folder that a crash has left half restored does not open. After any other failure it is left as it was.
func Restore(disk Disk, backup io.Reader) error {
	existing, err := disk.List()
	if err != nil {
		return err
	}
	for name := range existing {
		if _, ours := parseSegment(strings.TrimSuffix(name, keptSuffix)); ours || hasFixedName(name) {
			return fmt.Errorf("%s already holds a broker's data: restore into an empty folder", disk.Path(""))
		}
	}
	r := restoration{disk: disk, existing: existing, sums: map[string]uint32{}}
	if err = r.unpack(tar.NewReader(backup)); err == nil {
		err = disk.SyncFolder()
	}
	if err == nil {
		err = errors.Join(disk.Rename(checkpointName+temporarySuffix, checkpointName), disk.SyncFolder())
	}
	if err != nil {
		for _, name := range r.created {
			_ = disk.Remove(name) // the first error is the one to report
		}
	}
	return err
}

type restoration struct {
	disk     Disk
	existing map[string]int64
	sums     map[string]uint32
	created  []string
}

func (r *restoration) unpack(archive *tar.Reader) error {
	for {
		header, err := archive.Next()
		switch {
		case len(r.sums) == 0 && (err != nil || header.Name != checkpointName):
			return errors.New("this is not a Busbar backup")
		case errors.Is(err, io.EOF):
			return errors.New("the backup is cut short")
		case err != nil:
			return fmt.Errorf("the backup is cut short or damaged: %w", err)
		case header.Name == checksumsName:
			return r.verify(archive)
		}
		if err := r.unpackFile(header.Name, archive); err != nil {
			return fmt.Errorf("restoring %q: %w", header.Name, err)
		}
	}
}

func (r *restoration) unpackFile(name string, content io.Reader) error {
	const plain = "abcdefghijklmnopqrstuvwxyz0123456789.-"
	if _, exists := r.existing[name]; exists || name == "" || name[0] == '.' || strings.Trim(name, plain) != "" {
		return errors.New("the name is taken, or is not one that a backup has")
	}
	storedAs := name
	if name == checkpointName {
		storedAs += temporarySuffix
	}
	file, err := r.disk.Create(storedAs)
	if err != nil {
		return err
	}
	r.created = append(r.created, storedAs)
	sum := crc32.New(castagnoli)
	_, err = io.CopyBuffer(io.MultiWriter(io.NewOffsetWriter(file, 0), sum), content, make([]byte, 1<<20))
	r.sums[name] = sum.Sum32()
	return errors.Join(err, file.Sync(), file.Close())
}

func (r *restoration) verify(listed io.Reader) error {
	var want map[string]uint32
	if err := json.NewDecoder(listed).Decode(&want); err != nil {
		return fmt.Errorf("the backup's list of checksums is cut short or damaged: %w", err)
	}
	for name, sum := range want {
		if got, ok := r.sums[name]; !ok || got != sum {
			return fmt.Errorf("the backup is damaged: %q is missing or has the wrong checksum", name)
		}
	}
	if len(want) != len(r.sums) {
		return errors.New("the backup is damaged: it has files that its list of checksums lacks")
	}
	return nil
}
