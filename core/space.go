package core

import (
	"cmp"
	"math"

	"github.com/busbar-mq/busbar/wal"
)

// Three things keep a broker working on a disk that fills up.
//
// Sends are refused below min-free-disk. So that no producer outruns that check, only half of the
// room that was last measured may be used before the next measurement. And as the room shrinks, so
// do batches, log files and the time between checkpoints, so that what is dead soon comes back.
// If another program takes the rest, wal.Space has a reserve.

const (
	// By default, min-free-disk is an eighth of the file system, within these bounds.
	leastMinFree, mostMinFree = 2 << 20, 256 << 20
	// A stride is this share of the room.
	stridesInRoom = 32
	// With no room, a stride is a thousandth of the file system, within these bounds.
	leastShortStride, mostShortStride = 32 << 10, 1 << 20
	// expressRoom is several times the express messages that may wait to be logged.
	expressRoom = 128 << 20
)

// space is what the broker knows of its disk.
type space struct {
	room   int64 // free above min-free-disk when last measured; negative if below
	spent  int64 // written since
	stride int64 // bounds a batch, a log file, and half the log between checkpoints

	broken     bool // maintenance cannot write, for another reason than space
	moversWait bool
	// patient lets the log wait for space. It is not while the broker starts or stops, when nobody could make any.
	patient bool
	// checkpointed is the log file in which the last checkpoint was tried.
	checkpointed wal.Segment
}

// withSpace puts the disk behind its reserve.
func (o Options) withSpace() Options {
	if o.space == nil {
		o.space = wal.NewSpace(o.Disk)
		o.Disk = o.space
	}
	o.Limits.MinFreeDisk = cmp.Or(o.Limits.MinFreeDisk, min(max(o.space.Usable()/8, leastMinFree), mostMinFree))
	return o
}

// mustMeasure reports whether producers have to wait for the next measurement.
func (s *space) mustMeasure() bool { return s.spent > max(s.room/2, s.stride) }

// hasMarginFor reports whether so many more bytes leave at least half of min-free-disk.
func (b *Broker) hasMarginFor(bytes int64) bool {
	s := &b.space
	return !s.broken && s.spent+int64(b.commits.group.Filling().Len())+bytes <= s.room+b.options.Limits.MinFreeDisk/2
}

// admitTogether refuses messages that must share a batch if that might not fit. It would hold up the settlements behind it.
func (b *Broker) admitTogether(sends []Send) error {
	var bytes int64
	for i := range sends {
		if sends[i].Upload == nil {
			bytes += sends[i].Size()
		}
	}
	if !b.hasMarginFor(bytes) {
		return b.errFull()
	}
	return nil
}

// mayMove lets stored messages move on while sends are refused, as consumers cannot drain what never reaches them.
func (b *Broker) mayMove() bool {
	may := b.hasMarginFor(0)
	if !may {
		b.retryMoversSoon()
	}
	return may
}

// retryMoversSoon has the stalled movers restarted when the disk is next measured.
func (b *Broker) retryMoversSoon() {
	b.space.moversWait = true
	b.armTick()
}

func (b *Broker) errFull() error {
	limit, usable := b.options.Limits.MinFreeDisk, b.options.space.Usable()
	if limit >= usable {
		return Errorf(OverLimit, "the broker's store is full even when empty: its file system has %d bytes for it, and the min-free-disk limit is %d bytes",
			max(usable, 0), limit)
	}
	return Errorf(OverLimit,
		"the broker's store is full (under the min-free-disk limit of %d bytes): it takes sends again once messages are consumed or space is freed", limit)
}

// StopWaitingForSpace makes a write to a full disk fail the broker, where it would wait. Call it before closing clients, who may be waiting too.
func (b *Broker) StopWaitingForSpace() { b.setPatient(false) }

func (b *Broker) setPatient(patient bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.space.patient = patient
}

// noteShortage refuses sends at once when a write finds the disk full. It is called without the lock.
func (b *Broker) noteShortage() (wait bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.maintenance.refusal == nil {
		b.noteFree(0, nil)
	}
	b.armTick()
	b.maintenance.request()
	return b.space.patient && !b.stopping && b.err == nil
}

// checkDisk measures the disk, and starts or stops refusing sends. It is called without the lock.
func (b *Broker) checkDisk(failure error) {
	b.mu.Lock()
	counted := b.space.spent
	b.mu.Unlock()
	free, err := b.options.space.Replenish()
	if err == nil && b.strideFor(free) < int64(b.options.sizes.segment)/4 || failure != nil {
		failure = cmp.Or(failure, b.log.DropSpares())
		free, err = b.options.space.Replenish()
	}
	if err != nil { // a write that fails is then the only sign
		free = math.MaxInt64 / 2
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.space.spent -= counted
	wasRefusing := b.maintenance.refusal != nil
	b.noteFree(free, failure)
	if s := &b.space; wasRefusing && b.maintenance.refusal == nil || s.moversWait && b.mayMove() {
		s.moversWait = false
		b.restartMovers()
		go b.drive(flushElsewhere)
	}
}

func (b *Broker) strideFor(free int64) int64 {
	short := min(max(b.options.space.Usable()>>10, leastShortStride), mostShortStride)
	return max((free-b.options.Limits.MinFreeDisk)/stridesInRoom, short)
}

func (b *Broker) noteFree(free int64, failure error) {
	s := &b.space
	s.room, s.stride = free-b.options.Limits.MinFreeDisk, b.strideFor(free)
	s.broken = failure != nil && s.room >= 0
	b.options.space.LimitSegments(s.stride)
	var refusal error
	if s.room < 0 {
		refusal = b.errFull()
	} else if s.broken {
		refusal = Errorf(Internal, "the broker cannot write to its disk; its log says why")
	}
	switch before := b.maintenance.refusal; {
	case failure != nil && before == nil:
		b.options.Logger.Error("refusing sends: cannot write to the data folder", "error", failure)
	case refusal != nil && before == nil:
		b.options.Logger.Warn("refusing sends: the store is nearly full", "free", max(free, 0), "reason", refusal)
	case refusal == nil && before != nil:
		b.options.Logger.Info("accepting sends again", "free", free)
	}
	b.maintenance.refusal = refusal
	b.progress.Broadcast()
}

// sealWithoutWaiting is for maintenance on a full disk. The log may be waiting for the space that only maintenance can free.
// It is called without the lock.
func (b *Broker) sealWithoutWaiting() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.commits.group.Flushing() {
		b.background.Go(func() { _ = b.seal() })
	}
}
