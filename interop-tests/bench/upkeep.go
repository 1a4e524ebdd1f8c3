//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	upkeepRate     = 40_000
	upkeepMessages = 800_000
	// pinnedRate leaves a few live messages in every segment, so that each has to be squeezed.
	pinnedRate = 50
	// An interval has upkeep if a file shows it then, or upkeepLead later: a checkpoint takes its snapshot before it writes.
	upkeepInterval = 100 * time.Millisecond
	upkeepLead     = 20 * time.Millisecond
)

// upkeep compares a steady load's latency while the broker checkpoints or reclaims, and while it does not.
func upkeep(ctx context.Context, b *bench) ([]figure, error) {
	s, err := b.startWarm(ctx, busbar)
	if err != nil {
		return nil, err
	}
	defer s.Remove()
	lasts := time.Duration(cmp.Or(b.count, upkeepMessages)) * time.Second / upkeepRate
	var timings []timing
	start := time.Now().Add(b.warmup)
	changes, err := watchFolder(s.Store(), func() (err error) {
		timings, err = s.probe(ctx, "steady", upkeepRate, func() error {
			_, err := runLoad(ctx, b.perfCommand(s, "pinned", "--consumers=0", fmt.Sprint("--rate=", pinnedRate),
				fmt.Sprint("--count=", 1+int((b.warmup+lasts).Seconds()*pinnedRate))))
			return err
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	u := findUpkeep(changes, start)
	figures := []figure{
		{"Load", fmt.Sprintf("%s messages a second for %v, and %d a second that stay", thousands(upkeepRate), lasts, pinnedRate)},
		{"Checkpoints, and files squeezed", fmt.Sprintf("%d, %d", u.checkpoints, u.squeezes)},
		{fmt.Sprintf("Intervals of %v with upkeep", upkeepInterval), fmt.Sprintf("%d of %d", len(u.intervals), lasts/upkeepInterval)},
	}
	if u.checkpoints == 0 || u.squeezes == 0 {
		return figures, errors.New("the run was too short for a checkpoint and a squeeze")
	}
	with, errWith := latencyOf(timings, func(due time.Time) bool { return due.After(start) && u.intervals[u.interval(due)] })
	without, errWithout := latencyOf(timings, func(due time.Time) bool { return due.After(start) && !u.intervals[u.interval(due)] })
	if err := cmp.Or(errWith, errWithout); err != nil {
		return figures, err
	}
	return append(figures,
		figure{"With upkeep: p50, p99, p99.9 in ms", describeLatency(with)},
		figure{"Without: p50, p99, p99.9 in ms", describeLatency(without)},
		figure{"**p99.9 with / without**", times(float64(with.P999) / float64(without.P999))},
	), nil
}

// upkeepRecord is the upkeep that a data folder showed after some start.
type upkeepRecord struct {
	start                 time.Time
	intervals             map[int]bool
	checkpoints, squeezes int
}

func (u *upkeepRecord) interval(t time.Time) int { return int(t.Sub(u.start) / upkeepInterval) }

// findUpkeep goes by the names in docs/storage.md. Beginning a log file is no upkeep: traffic does that itself.
func findUpkeep(changes []fileChange, start time.Time) *upkeepRecord {
	u := &upkeepRecord{start: start, intervals: map[int]bool{}}
	for _, c := range changes {
		has := func(part string) bool { return strings.Contains(c.name, part) }
		if c.at.Before(start) || !c.removed && !has("checkpoint") && !has(".pages") && !has(".kept") && !has(".spare") {
			continue
		}
		u.intervals[u.interval(c.at)], u.intervals[u.interval(c.at.Add(-upkeepLead))] = true, true
		if !c.removed && c.name == "checkpoint" {
			u.checkpoints++
		} else if !c.removed && strings.HasSuffix(c.name, ".kept") {
			u.squeezes++
		}
	}
	return u
}

// fileChange is a name that came into a folder, or was removed from it.
type fileChange struct {
	at      time.Time
	name    string
	removed bool
}

func watchFolder(dir string, meanwhile func() error) (changes []fileChange, err error) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	events := os.NewFile(uintptr(fd), "inotify")
	if _, err := unix.InotifyAddWatch(fd, dir, unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_DELETE); err != nil {
		events.Close()
		return nil, err
	}
	var watching sync.WaitGroup
	watching.Go(func() {
		for buf := make([]byte, 64<<10); ; {
			n, err := events.Read(buf)
			if err != nil {
				return // it has been closed
			}
			for rest := buf[:n]; len(rest) > 0; {
				var event unix.InotifyEvent
				size, _ := binary.Decode(rest, binary.NativeEndian, &event) // Linux hands over whole events
				name := bytes.TrimRight(rest[size:][:event.Len], "\x00")
				changes, rest = append(changes, fileChange{time.Now(), string(name), event.Mask&unix.IN_DELETE != 0}), rest[size+int(event.Len):]
			}
		}
	})
	err = meanwhile()
	events.Close()
	watching.Wait()
	return changes, err
}
