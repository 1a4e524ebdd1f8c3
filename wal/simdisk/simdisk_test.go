package simdisk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"testing"

	"github.com/busbar-mq/busbar/wal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(file wal.File, letter byte, sectors int) error {
	_, err := file.WriteAt(bytes.Repeat([]byte{letter}, sectors*sectorSize), 0)
	return err
}

// expectOutcomes reboots with many seeds. An outcome is each file's name and the first byte of each of its sectors.
func expectOutcomes(t *testing.T, disk *Disk, want ...string) {
	t.Helper()
	seen := map[string]bool{}
	for seed := range uint64(500) {
		after, outcome := disk.AfterReboot(seed), ""
		sizes, err := after.List()
		must(t, err)
		for _, name := range slices.Sorted(maps.Keys(sizes)) {
			file, err := after.Open(name)
			must(t, err)
			data, err := io.ReadAll(io.NewSectionReader(file, 0, sizes[name]))
			must(t, err)
			outcome += name + ":"
			for sector := range slices.Chunk(data, sectorSize) {
				outcome += fmt.Sprintf("%c", max(sector[0], '0'))
			}
		}
		seen[outcome] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Fatalf("the outcomes are %q, want %q", got, want)
	}
}

func TestAFailedSyncGivesUpOnItsData(t *testing.T) {
	disk := New()
	file, err := disk.Create("f")
	must(t, err)
	must(t, errors.Join(write(file, 'a', 2), file.Sync(), disk.SyncFolder()))
	disk.Fail(func(Op, string) error { return ErrMedia })
	if write(file, 'b', 4) == nil || file.Sync() == nil {
		t.Fatal("the disk did not fail")
	}
	disk.Fail(nil)
	must(t, errors.Join(write(file, 'c', 1), file.Sync()))
	expectOutcomes(t, disk, "f:ca", "f:cb")
}

func TestOnlyWhatIsSyncedIsCertain(t *testing.T) {
	disk := New()
	file, err := disk.Create("f")
	must(t, err)
	must(t, errors.Join(write(file, 'a', 1), file.Sync()))
	expectOutcomes(t, disk, "", "f:a")
	must(t, errors.Join(disk.SyncFolder(), write(file, 'b', 2)))
	expectOutcomes(t, disk.AfterKill(), "f:a", "f:a0", "f:ab", "f:b", "f:b0", "f:bb")
	must(t, errors.Join(file.Sync(), disk.Rename("f", "g"), disk.Remove("g")))
	expectOutcomes(t, disk, "", "f:bb", "g:bb")
}

func TestEverythingFailsOnceThePowerIsCut(t *testing.T) {
	disk := New()
	disk.KeepHistory()
	disk.CutPowerAt(3)
	file, err := disk.Create("f")
	must(t, err)
	must(t, disk.SyncFolder())
	writeErr := write(file, 'a', 1)
	_, openErr := disk.Open("f")
	if !errors.Is(writeErr, ErrPowerCut) || !errors.Is(openErr, ErrPowerCut) || disk.Steps() != 2 {
		t.Fatalf("got %v and %v after %d steps", writeErr, openErr, disk.Steps())
	}
	expectOutcomes(t, disk, "f:")
	expectOutcomes(t, disk.History()[1], "", "f:")
}

func TestLogWritesMustBeAligned(t *testing.T) {
	disk := New()
	_, err := disk.Create("f")
	must(t, err)
	file, err := disk.OpenLog("f")
	must(t, err)
	// Exactly one start within a block's worth of memory is aligned.
	memory, accepted := make([]byte, 2*wal.BlockSize), 0
	for start := range wal.BlockSize {
		block := memory[start:][:wal.BlockSize]
		if _, err := file.WriteAt(block, 0); err != nil {
			continue
		}
		accepted++
		_, offsetErr := file.WriteAt(block, sectorSize)
		_, lengthErr := file.WriteAt(block[:sectorSize], 0)
		if !errors.Is(offsetErr, ErrUnaligned) || !errors.Is(lengthErr, ErrUnaligned) {
			t.Fatalf("an odd offset gave %v, and an odd length %v", offsetErr, lengthErr)
		}
	}
	if accepted != 1 {
		t.Fatalf("%d starts in memory were accepted", accepted)
	}
}
