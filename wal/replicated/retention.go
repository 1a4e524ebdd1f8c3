package replicated

import (
	"math"
	"sort"
	"time"

	"github.com/busbar-mq/busbar/wal"
)

const (
	// keptSegments is how many closed log files every node keeps whole, so that a
	// short absence of another needs no snapshot.
	keptSegments = 2
	// A leader keeps more for a follower that is behind but answers: up to so many, while so much disk is free.
	maxKeptSegments = 256
	minFreeToKeep   = 1 << 30
)

// releaseSegments gives up the entries that nobody is likely to need, and then their files.
func (l *life) releaseSegments() {
	s := l.storage
	// startOf returns the last entry that ends before the file so many back from the applied entry's.
	startOf := func(back int) uint64 {
		tail := s.end(s.applied).Segment
		i := sort.Search(len(s.ends), func(i int) bool { return tail.After(s.ends[i].Segment) <= back })
		return s.ends[i].Index
	}
	upTo := startOf(keptSegments)
	if needed := l.oldestNeeded(); needed < upTo && l.hasRoomToKeep() {
		upTo = max(needed, startOf(maxKeptSegments))
	}
	s.forgetUpTo(upTo)
	if keepFrom := uint64(s.ends[0].Segment); l.log.keepFrom.Swap(keepFrom) != keepFrom {
		l.helpers.Go(l.machine.Released) // heartbeats must not wait for a busy machine
	}
}

// hasRoomToKeep asks the disk once for each log file that is begun, and once between two rounds of chores.
func (l *life) hasRoomToKeep() bool {
	if now := (roomCheck{l.log.Tail().Segment, l.ticks / choreTicks}); now != l.roomChecked {
		free, err := l.disk.Free()
		l.roomChecked, l.hasRoom = now, err == nil && free >= minFreeToKeep
	}
	return l.hasRoom
}

// roomCheck is when the disk was asked for its free space.
type roomCheck struct {
	segment wal.Segment
	round   int
}

// oldestNeeded returns the entry after which the log should be kept for followers that are behind.
func (l *life) oldestNeeded() uint64 {
	needed := uint64(math.MaxUint64)
	if l.leadership == nil {
		return needed
	}
	for id, progress := range l.progress() {
		has, patience := progress.Match, maxSilence
		if t := l.transfers[id]; t != nil && !t.caughtUp {
			has, patience = max(has, t.from), maxInstall
		}
		if has >= l.storage.base() && time.Since(l.heard[id].at) < patience {
			needed = min(needed, has)
		}
	}
	return needed
}
