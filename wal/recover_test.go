package wal_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/simdisk"
)

func batchOffset(record wal.Record) uint32 { return record.Location.Offset &^ (wal.BlockSize - 1) }

func TestReplayStartsAtTheCheckpoint(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
		s.addEach(t, numbered(6, 1)...)
		checkpoint := wal.Checkpoint{Position: s.Tail(), State: []byte("state")}
		must(t, s.WriteCheckpoint(checkpoint))
		s.addEach(t, "after")
		again := open(t, disk.AfterReboot(1))
		again.expect(t, "after")
		if !reflect.DeepEqual(again.checkpoint, checkpoint) {
			t.Fatalf("got checkpoint %v, want %v", again.checkpoint, checkpoint)
		}
	})
}

func TestTornTailIsSavedAsideAndCut(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
		s.addEach(t, "whole", "torn"+strings.Repeat(".", 5000))
		flipByte(t, disk, firstSegment.String(), s.records[1].Location.Offset+4500)
		again := open(t, disk)
		again.expect(t, "whole")
		if !bytes.Contains(filesOf(t, disk)["torn-batch-2"], []byte("torn...")) {
			t.Fatal("the torn batch was not saved")
		}
		must(t, disk.Remove("torn-batch-2"))
		open(t, disk)
		if _, twice := filesOf(t, disk)["torn-batch-2"]; twice {
			t.Fatal("the torn batch is still in the log")
		}
		again.addEach(t, "next")
		open(t, disk.AfterReboot(1)).expect(t, "whole", "next")
	})
}

func TestDamageBelowTheLastBatchIsNamed(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
		s.addEach(t, numbered(9, 1)...)
		for _, record := range s.records[:8] {
			at, start := record.Location, batchOffset(record)
			for offset := start; offset < at.Offset+uint32(at.Span()); offset++ {
				damaged := disk.AfterKill()
				flipByte(t, damaged, at.Segment.String(), offset)
				_, err := recoverStore(damaged)
				expectDamage(t, err, at.Segment.String(), start)
			}
		}
	})
}

func TestMissingOrShortFileIsNamed(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
		s.addEach(t, numbered(10, 1)...)
		for _, name := range []string{"checkpoint", firstSegment.String(), firstSegment.Next().String(), s.Tail().Segment.String()} {
			damaged := disk.AfterKill()
			must(t, damaged.Remove(name))
			_, err := recoverStore(damaged)
			expectDamage(t, err, name, 0)
		}

		damaged := disk.AfterKill()
		putFile(t, damaged, firstSegment.String(), filesOf(t, disk)[firstSegment.String()][:wal.BlockSize])
		_, err := recoverStore(damaged)
		expectDamage(t, err, firstSegment.String(), wal.BlockSize)

		must(t, s.WriteCheckpoint(wal.Checkpoint{Position: s.Tail()}))
		putFile(t, disk, s.Tail().Segment.String(), nil)
		_, err = recoverStore(disk)
		expectDamage(t, err, s.Tail().Segment.String(), 0)
	})
}

func TestDamagedCheckpointIsNamed(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, _ *store) {
		for _, offset := range []uint32{0, 8, 12, 20, 47} {
			damaged := disk.AfterKill()
			flipByte(t, damaged, "checkpoint", offset)
			_, err := recoverStore(damaged)
			expectDamage(t, err, "checkpoint", 0)
		}
	})
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
		s.addEach(t, "kept")
		putFile(t, disk, "000000000001.scratch", []byte("erased by a start"))
		checkpoint := filesOf(t, disk)["checkpoint"]
		checkpoint[8] = 2
		body := checkpoint[:len(checkpoint)-4]
		binary.LittleEndian.PutUint32(checkpoint[len(body):], crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
		putFile(t, disk, "checkpoint", checkpoint)
		before := filesOf(t, disk)
		if _, err := recoverStore(disk); err == nil || !strings.Contains(err.Error(), "storage format 2") {
			t.Fatalf("got %v", err)
		}
		if !reflect.DeepEqual(filesOf(t, disk), before) {
			t.Fatal("the folder was changed")
		}
	})
}

func TestStartErasesLeftoversButNotOtherFiles(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, _ *store) {
		for _, name := range []string{"000000000001.scratch", "000000000002.scratch.kept", "000000000001.pages.kept.tmp", "notes.tmp", "1.log"} {
			putFile(t, disk, name, []byte("x"))
		}
		open(t, disk)
		got := slices.Sorted(maps.Keys(filesOf(t, disk)))
		if want := []string{firstSegment.String(), "1.log", "checkpoint", "checkpoint.copy", "notes.tmp"}; !slices.Equal(got, want) {
			t.Fatalf("the folder holds %q, want %q", got, want)
		}
	})
}

// FuzzRecover overwrites part of one file, and may cut it short. Recovery must
// either report that, or replay an unchanged run of the batches from the first.
func FuzzRecover(f *testing.F) {
	f.Add(uint8(0), uint16(4096), []byte{0, 0, 0, 0}, false)
	f.Add(uint8(1), uint16(60), []byte("torn"), true)
	f.Add(uint8(2), uint16(8), []byte{2}, false)
	f.Fuzz(func(t *testing.T, which uint8, offset uint16, patch []byte, cut bool) {
		onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
			texts := numbered(6, 2000)
			s.addEach(t, texts...)
			name := []string{firstSegment.String(), firstSegment.Next().String(), "checkpoint"}[which%3]
			data := filesOf(t, disk)[name]
			at := int(offset) % len(data)
			end := at + copy(data[at:], patch)
			if cut {
				data = data[:end]
			}
			putFile(t, disk, name, data)

			again, err := recoverStore(disk)
			if _, damage := errors.AsType[*wal.DamageError](err); damage {
				return
			}
			must(t, err)
			survivors := texts
			if name == s.Tail().Segment.String() { // nothing vouches for a lost end
				survivors = texts[:max(len(again.records), 4)]
			}
			again.expect(t, survivors...)
			must(t, errors.Join(again.add("next"), again.Close()))
			open(t, disk).expect(t, slices.Concat(survivors, []string{"next"})...)
		})
	})
}
