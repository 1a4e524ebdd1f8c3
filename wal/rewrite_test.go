package wal_test

import (
	"testing"

	"github.com/busbar-mq/busbar/wal/simdisk"
)

func TestABatchWhoseSyncFailedIsStoredByTheNextStart(t *testing.T) {
	onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
		disk.Fail(func(op simdisk.Op, _ string) error {
			if op == simdisk.Sync {
				return simdisk.ErrMedia
			}
			return nil
		})
		if s.add("in doubt") == nil {
			t.Fatal("a batch was confirmed without a sync")
		}
		disk = disk.AfterKill()
		open(t, disk).addEach(t, "confirmed")
		for seed := range uint64(20) {
			open(t, disk.AfterReboot(seed)).expect(t, "in doubt", "confirmed")
		}
	})
}
