package wal_test

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/simdisk"
)

func TestRecycledFileCannotResurrectRecords(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
		s.addEach(t, "old 1", "old 2", "old 3", "old 4")
		must(t, s.WriteCheckpoint(wal.Checkpoint{Position: s.Tail()}))
		must(t, s.Free(firstSegment))
		texts := numbered(5, 1)
		s.addEach(t, texts...)
		recycled := s.Tail().Segment
		if !bytes.Contains(filesOf(t, disk)[recycled.String()], []byte("old 2")) {
			t.Fatal("the freed file was not reused")
		}
		open(t, disk.AfterReboot(1)).expect(t, texts...)

		stale := s.records[1].Location
		stale.Segment = recycled
		_, err := s.NewReader().Read([]wal.Location{stale})
		expectDamage(t, err, recycled.String(), stale.Offset)
	})
}

func TestFreeAndDropSparesReturnTheSpace(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
		s.addEach(t, numbered(40, 1)...)
		must(t, s.WriteCheckpoint(wal.Checkpoint{Position: s.Tail()}))
		for segment := firstSegment; segment < s.Tail().Segment; segment = segment.Next() {
			must(t, s.Free(segment))
			expectDamage(t, s.Require(segment), segment.String(), 0)
		}
		if _, err := s.NewReader().Read(locationsOf(s.records[0])); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("reading a freed record gave %v", err)
		}
		must(t, open(t, disk).DropSpares())
		if files := filesOf(t, disk); len(files) != 3 {
			t.Fatalf("%d files are left, want the checkpoint, its copy and one segment", len(files))
		}
	})
}

type shortDisk struct {
	*simdisk.Disk
	free int64
}

func (d *shortDisk) Free() (int64, error) { return d.free, nil }

func TestSparesGoAFewAtATimeUnlessSpaceIsShort(t *testing.T) {
	onSimdisk(t, func(t *testing.T, sim *simdisk.Disk, s *store) {
		s.addEach(t, numbered(80, 1)...)
		must(t, s.WriteCheckpoint(wal.Checkpoint{Position: s.Tail()}))
		freed := 0
		for segment := firstSegment; segment < s.Tail().Segment; segment, freed = segment.Next(), freed+1 {
			must(t, s.Free(segment))
		}
		disk := &shortDisk{Disk: sim}
		s = open(t, disk)
		for _, step := range []struct {
			free int64
			want int
		}{{1 << 40, freed - 2}, {1 << 40, freed - 4}, {0, 6}, {1 << 40, 6}} {
			disk.free = step.free
			must(t, s.TrimSpares())
			spares := 0
			for name := range filesOf(t, sim) {
				if strings.HasSuffix(name, ".spare") {
					spares++
				}
			}
			if spares != step.want {
				t.Fatalf("with %d bytes free, %d of %d spare files are left, want %d", step.free, spares, freed, step.want)
			}
		}
	})
}

func TestSqueezeKeepsLocations(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
		s.addEach(t, numbered(5, 100)...)
		must(t, s.WriteCheckpoint(wal.Checkpoint{Position: s.Tail()}))
		r := s.records
		must(t, s.Squeeze(firstSegment, locationsOf(r[3], r[0], r[3], r[2])))
		s.expectReadable(t, r[3], r[0], r[4], r[2], r[2])
		must(t, s.Squeeze(firstSegment, locationsOf(r[2])))

		again := open(t, disk.AfterReboot(1))
		again.expectReadable(t, r[2])
		if info := again.Segments()[firstSegment]; !info.Kept || info.Size > 200 {
			t.Fatalf("the squeezed segment is %+v", info)
		}
		_, err := again.NewReader().Read(locationsOf(r[0]))
		expectDamage(t, err, firstSegment.String()+".kept", 0)
	})
}

func TestFailedSqueezeLeavesTheSegment(t *testing.T) {
	for _, op := range []simdisk.Op{simdisk.Create, simdisk.Write, simdisk.Sync, simdisk.Rename, simdisk.SyncFolder} {
		onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
			s.addEach(t, numbered(5, 100)...)
			must(t, s.WriteCheckpoint(wal.Checkpoint{Position: s.Tail()}))
			failOn(disk, op, "")
			if err := s.Squeeze(firstSegment, locationsOf(s.records[1])); !errors.Is(err, errInjected) {
				t.Fatalf("a failed %s gave %v", op, err)
			}
			s.expectReadable(t, s.records...)
			open(t, disk.AfterKill()).expectReadable(t, s.records[1])
		})
	}
}

func TestReadNamesDamage(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
		s.addEach(t, "first", "second")
		name, at := firstSegment.String(), s.records[1].Location
		flipByte(t, disk, name, at.Offset+10)
		_, err := s.NewReader().Read(locationsOf(s.records...))
		expectDamage(t, err, name, at.Offset)
		expectDamage(t, s.Squeeze(firstSegment, []wal.Location{at}), name, at.Offset)

		putFile(t, disk, name, filesOf(t, disk)[name][:at.Offset+3])
		_, err = s.NewReader().Read([]wal.Location{at})
		expectDamage(t, err, name, at.Offset+3)
		s.expectReadable(t, s.records[0])
	})
}

func TestPagesLastAndScratchDoesNot(t *testing.T) {
	for kind, lasts := range map[wal.SegmentKind]bool{wal.KindPages: true, wal.KindScratch: false} {
		onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
			sheet := wal.NewSheet(wal.NewSegment(kind, 1), 0)
			var records []wal.Record
			for _, text := range numbered(3, 5000) {
				records = append(records, wal.Record{Data: []byte(text), Location: sheet.Add([]byte(text))})
			}
			must(t, s.WriteSheet(sheet))
			s.expectReadable(t, records...)
			again := open(t, disk.AfterReboot(1))
			if found := again.Require(sheet.Segment) == nil; found != lasts {
				t.Fatalf("%s is there after a restart: %t", sheet.Segment, found)
			}
			if slices.Reverse(records); lasts {
				again.expectReadable(t, records...)
			}
		})
	}
}
