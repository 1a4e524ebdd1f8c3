package core

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const smallCapacity = 24 << 20

// onSmallDisk has the usual dimensions, of which one log file alone is more than the disk holds.
func onSmallDisk(t *testing.T, test func(*rig, *smallDisk)) {
	disk := newSmallDisk(smallCapacity)
	withRig(t, Options{Disk: disk, sizes: Options{}.withDefaults().sizes}, func(r *rig) { test(r, disk) })
}

func (r *rig) expectFull(err error) {
	r.Helper()
	if r.expectCode(err, OverLimit); !strings.Contains(err.Error(), "store is full") {
		r.Fatalf("the refusal is %q", err)
	}
}

// fill sends as fast as the broker lets it, without a tick in between, and returns what was taken.
func (r *rig) fill(e *Entity, d draft) (names []string) {
	r.Helper()
	for {
		d.name = strconv.Itoa(len(names))
		if _, err := offer(r.client, e, d); err != nil {
			r.expectFull(err)
			r.rest()
			return names
		}
		names = append(names, d.name)
	}
}

// drainSlowly settles each message in a batch of its own, and lets time pass if the log waits for space.
func (r *rig) drainSlowly(e *Entity, names ...string) {
	r.Helper()
	k := r.consume(e, ConsumerOptions{}, 0)
	for _, name := range names {
		k.Flow(1, false)
		k.client.Pump()
		r.awaitLog()
		k.client.Settle(settlements(Complete, k.expect(name)), true)
		r.awaitLog()
	}
	k.close(Orderly)
}

func (r *rig) awaitLog() {
	r.Helper()
	r.must(r.change(func() (Ticket, error) { return r.pendingTicket(), nil }))
}

func (r *rig) expectSendsTaken() {
	r.Helper()
	r.sleep(5 * time.Second)
	r.send(r.queue("again"), draft{name: "again"})
	r.holds("again", "again")
}

func TestNoProducerOutrunsTheCheckOfTheDisk(t *testing.T) {
	for name, d := range map[string]draft{
		"small":          {size: 5000},
		"uploads":        {size: 3 << 20},
		"non-persistent": {size: 100_000, volatile: true},
		"express":        {size: 100_000},
	} {
		t.Run(name, func(t *testing.T) {
			onSmallDisk(t, func(r *rig, disk *smallDisk) {
				q := r.queueWith("q", Properties{Express: name == "express"})
				names := r.fill(q, d)
				if len(names)*d.size < smallCapacity/2 {
					r.Errorf("only %d messages fit", len(names))
				}
				r.drain(q, names...)
				if r.expectSendsTaken(); disk.refusals > 0 {
					r.Errorf("%d writes found the disk full", disk.refusals)
				}
			})
		})
	}
}

func TestWhatIsLargerThanTheDiskIsRefusedAndLeavesNothing(t *testing.T) {
	onSmallDisk(t, func(r *rig, disk *smallDisk) {
		q := r.queue("q")
		batch := make([]Send, 100)
		for i := range batch {
			batch[i].To = q
			r.must(batch[i].Message.Parse(draft{size: smallCapacity / len(batch)}.encode()))
		}
		_, err := r.client.SendAll(batch)
		r.expectFull(err)
		_, err = offer(r.client, q, draft{size: smallCapacity})
		r.expectFull(err)
		if r.expectSendsTaken(); disk.refusals > 0 || r.diskUse() > smallCapacity/4 {
			r.Errorf("%d writes found the disk full, and %d bytes are in use", disk.refusals, r.diskUse())
		}
	})
}

func TestASmallDiskRefusesNothingWhileConsumersKeepUp(t *testing.T) {
	onSmallDisk(t, func(r *rig, _ *smallDisk) {
		for range 30 {
			r.send(r.queue("old"), draft{})
			r.send(r.queue("q"), draft{size: 100_000}.named(numbers(0, 20)...)...)
			r.drain(r.queue("q"), numbers(0, 20)...)
		}
	})
}

func TestADiskFullOfScheduledMessagesCanBeDrained(t *testing.T) {
	onSmallDisk(t, func(r *rig, _ *smallDisk) {
		left := len(r.fill(r.queue("q"), draft{size: 100_000, schedule: time.Minute}))
		k := r.consume(r.queue("q"), ConsumerOptions{}, uint32(left))
		for range 200 {
			r.sleep(time.Second)
			got := k.take()
			k.settle(Complete, got...)
			left -= len(got)
		}
		if left > 0 {
			r.Fatalf("%d messages never came", left)
		}
		r.expectSendsTaken()
	})
}

// The settlements alone write more than the reserve holds.
func TestConsumersGoOnWhileAnotherProgramKeepsTakingWhatIsFree(t *testing.T) {
	onSmallDisk(t, func(r *rig, disk *smallDisk) {
		names := numbers(0, 1500)
		r.send(r.queue("q"), draft{}.named(names...)...)
		for ; len(names) > 0; names = names[100:] {
			disk.takeAll()
			r.drainSlowly(r.queue("q"), names[:100]...)
		}
		_, err := offer(r.client, r.queue("q"), draft{})
		r.expectFull(err)
		disk.giveBack()
		r.expectSendsTaken()
	})
}

func TestAnotherProgramTakesTheLastByteBeforeAnyWrite(t *testing.T) {
	for write, reached := 1, true; reached && !t.Failed(); write++ {
		t.Run(fmt.Sprint(write), func(t *testing.T) {
			disk := newSmallDisk(smallCapacity)
			withRig(t, Options{Disk: disk}, func(r *rig) {
				q, unlogged := r.queue("q"), r.queue("unlogged")
				disk.locked(func() { disk.takeAt = disk.writes + write })
				var taken []string
				for i, name := range numbers(0, 10) {
					d, to := draft{name: name, size: 20_000}, q
					if i == 3 {
						d.size = ChunkSize + 1
					} else if i > 6 {
						d.size, d.volatile, to = ChunkSize, true, unlogged
					}
					if _, err := offer(r.client, to, d); err != nil {
						r.expectFull(err)
					} else if to == q {
						taken = append(taken, name)
					}
					r.awaitLog()
					r.rest()
				}
				half := len(taken) / 2
				r.drainSlowly(q, taken[:half]...)
				r.sleep(3 * time.Second)
				r.restart()
				r.drainSlowly(r.queue("q"), taken[half:]...)
				disk.locked(func() { reached = disk.writes >= disk.takeAt })
				disk.giveBack()
				r.expectSendsTaken()
				r.holds("q")
			})
		})
	}
}

// stallLog sends a message while every byte that is freed is taken at once.
func (r *rig) stallLog(disk *smallDisk) Ticket {
	q := r.queue("q")
	r.send(q, draft{name: "before"})
	disk.locked(func() { disk.snatching = true })
	ticket, err := offer(r.client, q, draft{name: "waits", size: ChunkSize / 2})
	r.must(err)
	go r.client.Drive(true)
	if time.Sleep(time.Minute); r.isCommitted(ticket) || r.Err() != nil {
		r.Fatalf("a message that is not stored is confirmed, or the broker has failed: %v", r.Err())
	}
	return ticket
}

func TestWithNoSpaceToBeHadTheLogWaitsAndConfirmsNothing(t *testing.T) {
	onSmallDisk(t, func(r *rig, disk *smallDisk) {
		ticket := r.stallLog(disk)
		_, err := offer(r.client, r.queue("q"), draft{})
		r.expectFull(err)
		disk.giveBack()
		r.must(r.sync(ticket))
		r.expectSendsTaken()
		r.restart()
		r.holds("q", "before", "waits")
	})
}

func TestABrokerThatWaitsForSpaceCanBeStopped(t *testing.T) {
	onSmallDisk(t, func(r *rig, disk *smallDisk) {
		r.stallLog(disk)
		if err := r.Close(); !errors.Is(r.Err(), syscall.ENOSPC) || err == nil {
			r.Errorf("closing gave %v, after %v", err, r.Err())
		}
		disk.giveBack()
		r.open()
		r.holds("q", "before")
	})
}

func TestAFileSystemThatIsTooSmallSaysSo(t *testing.T) {
	withRig(t, Options{Disk: newSmallDisk(5 << 20)}, func(r *rig) {
		_, err := offer(r.client, r.queue("q"), draft{})
		if r.expectFull(err); !strings.Contains(err.Error(), "even when empty") {
			r.Errorf("the refusal is %q", err)
		}
	})
}
