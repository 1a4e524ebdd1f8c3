package wal_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/simdisk"
)

func savedAside(t *testing.T, disk wal.Disk) (saved [][]byte) {
	for name, data := range filesOf(t, disk) {
		if strings.HasPrefix(name, "torn-batch-") {
			saved = append(saved, data)
		}
	}
	return saved
}

func TestTornBatchWithoutItsHeaderIsSavedAsideOnce(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
		s.addEach(t, "whole")
		must(t, s.add("first"+strings.Repeat(".", 5000), "second"))
		name, start := firstSegment.String(), batchOffset(s.records[1])
		harms := map[string]func(data []byte){"a lost sector": func(data []byte) { clear(data[start:][:512]) }}
		for offset := range uint32(48) {
			harms["header byte "+string(rune('A'+offset))] = func(data []byte) { data[start+offset] ^= 1 }
		}
		for what, harm := range harms {
			torn, data := disk.AfterKill(), filesOf(t, disk)[name]
			harm(data)
			putFile(t, torn, name, data)
			open(t, torn).addEach(t, "next")
			open(t, torn).expect(t, "whole", "next")
			if saved := savedAside(t, torn); len(saved) != 1 || !bytes.Contains(saved[0], []byte("second")) {
				t.Fatalf("after %s, %d files were saved, or the batch's end was not", what, len(saved))
			}
		}
	})
}

func TestOldBytesOfARecycledFileAreNoTornBatch(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
		for range 6 {
			must(t, churn(s, numbered(14, 3000)))
			again := disk.AfterKill()
			if open(t, again); len(savedAside(t, again)) > 0 {
				t.Fatal("a sound log was taken for a torn one")
			}
		}
	})
}

func TestALogCutShortOfItsSealIsDamage(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
		s.addEach(t, "first", "second")
		must(t, s.Vouch(s.Tail()))
		s.addEach(t, "unsealed")
		name := firstSegment.String()
		for size, at := range map[int]uint32{0: 0, 50: 0, wal.BlockSize: wal.BlockSize, wal.BlockSize + 50: wal.BlockSize} {
			cut := disk.AfterKill()
			putFile(t, cut, name, filesOf(t, disk)[name][:size])
			_, err := recoverStore(cut)
			expectDamage(t, err, name, at)
		}
		flipByte(t, disk, "seal", 12)
		open(t, disk).expect(t, "first", "second", "unsealed")
	})
}
