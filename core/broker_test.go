package core

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/simdisk"
)

// hookedDisk calls a function before each sync of the log.
type hookedDisk struct {
	wal.Disk
	beforeSync func() error
}

type hookedFile struct {
	wal.File
	beforeSync func() error
}

func (d hookedDisk) OpenLog(name string) (wal.File, error) {
	file, err := d.Disk.OpenLog(name)
	return hookedFile{file, d.beforeSync}, err
}

func (f hookedFile) Sync() error { return errors.Join(f.beforeSync(), f.File.Sync()) }

func TestCloseDuringTheIdleSeal(t *testing.T) {
	slowly := func() error {
		time.Sleep(2 * time.Millisecond)
		return nil
	}
	for range 100 {
		withRig(t, Options{Disk: hookedDisk{wal.NewMemoryDisk(1 << 40), slowly}}, func(r *rig) {
			r.queue("q")
			time.Sleep(2*tickPeriod + time.Millisecond)
			r.must(r.Close())
			r.open()
		})
	}
}

func TestNothingIsConfirmedAfterAFailedSync(t *testing.T) {
	var failNext atomic.Bool
	errDisk := errors.New("the disk failed")
	failOnce := func() error {
		if failNext.Swap(false) {
			return errDisk
		}
		return nil
	}
	withRig(t, Options{Disk: hookedDisk{wal.NewMemoryDisk(1 << 40), failOnce}}, func(r *rig) {
		q := r.queue("q")
		r.send(q, draft{name: "a"})
		failNext.Store(true)
		ticket, err := offer(r.client, q, draft{name: "b"})
		r.must(err)
		if err := r.client.Sync(); !errors.Is(err, errDisk) || r.client.Committed(ticket) {
			r.Errorf("the sync gave %v", err)
		}
		<-r.Failed()
		if _, err := offer(r.client, q, draft{name: "c"}); err == nil {
			r.Error("a later send was taken")
		}
		if err := r.Close(); !errors.Is(err, errDisk) {
			r.Errorf("closing gave %v", err)
		}
		r.open()
		r.consume(r.queue("q"), ConsumerOptions{}, 1).expect("a")
	})
}

func TestNothingIsConfirmedAfterAFailedWrite(t *testing.T) {
	disk, errDisk := simdisk.New(), errors.New("the disk failed")
	withRig(t, Options{Disk: disk}, func(r *rig) {
		q := r.queue("q")
		r.send(q, draft{name: "a"})
		disk.Fail(func(op simdisk.Op, _ string) error {
			if op == simdisk.Write {
				return errDisk
			}
			return nil
		})
		ticket, err := offer(r.client, q, draft{name: "b"})
		r.must(err)
		if err := r.client.Sync(); !errors.Is(err, errDisk) || r.client.Committed(ticket) {
			r.Errorf("the sync gave %v", err)
		}
		if disk.Fail(nil); !errors.Is(r.Close(), errDisk) {
			r.Error("the failure is forgotten")
		}
		r.open()
		r.holds("q", "a")
	})
}

func TestATokenInTheMiddleOfAnUploadLogsNothingOfIt(t *testing.T) {
	disk := simdisk.New()
	withRig(t, Options{Disk: disk}, func(r *rig) {
		q := r.queue("q")
		raw := draft{name: "big", volatile: true, size: ChunkSize + 100}.encode()
		sends := []Send{{To: q}}
		s := &sends[0]
		r.must(s.Message.ParseHead(raw[:ChunkSize]))
		s.Upload = r.client.NewUpload(q, &s.Message)
		for chunk := range slices.Chunk(raw, ChunkSize) {
			s.Upload.Write(chunk)
		}
		r.client.ServiceBus = true
		r.client.Send(sends)
		r.must(s.Err)
		r.rest()
		if b, err := Open(Options{Disk: disk.AfterKill()}); err != nil {
			t.Error(err)
		} else {
			r.must(b.Close())
		}
		r.restart()
		r.holds("q")
	})
}

// Every read of every connection ends in a Drive.
func TestDriveMakesNoAllocation(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		wakes := 0
		client := r.Connect("", func() { wakes++ })
		r.rest()
		allocations := testing.AllocsPerRun(100, func() {
			client.Wake()
			client.Drive(true)
		})
		if allocations != 0 || wakes < 100 {
			r.Errorf("%v allocations each, and %d wakes", allocations, wakes)
		}
	})
}
