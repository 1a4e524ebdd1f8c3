package core

import (
	"errors"
	"time"

	"github.com/busbar-mq/busbar/wal/replicated"
)

// Producers are slowed in two ways. They wait in Send while the disk is behind,
// and their adapter holds back credit while Outrunning says so.

const (
	maxPendingBytes = 8 << 20
	// An upload keeps batches short, since everyone else's messages wait for them.
	maxPendingUpload = eagerBatchSize
	maxPendingCopies = 64 << 10
)

var (
	// ErrStorageFailed is all that clients are told of that, since the cause names files.
	ErrStorageFailed = Errorf(Internal, "the broker's storage has failed; its log says why")
	errDeposed       = Errorf(Internal, "this node no longer leads its cluster; connect again")
)

// errFailed is what clients are told once nothing more can be confirmed.
func (b *Broker) errFailed() error {
	if errors.Is(b.err, replicated.ErrNotLeader) {
		return errDeposed
	}
	return ErrStorageFailed
}

// admitSend waits until the broker has room for another message or chunk, or says why it takes none.
func (b *Broker) admitSend(maxPending int) error {
	for b.err == nil && b.maintenance.refusal == nil && b.overloaded(maxPending) {
		if batch := b.commits.group.Filling(); batch.Len() > 0 {
			b.commits.group.Await(batch.Index)
		}
		b.considerMaintenance()
		go b.drive(flushHere)
		b.progress.Wait()
	}
	if b.err != nil {
		return b.errFailed()
	}
	return b.maintenance.refusal
}

func (b *Broker) overloaded(maxPending int) bool {
	c := &b.commits
	return c.group.Filling().Len() > int(min(int64(maxPending), b.space.stride)) || c.copies[0]+c.copies[1] > maxPendingCopies ||
		b.paging.refs > 2*b.paging.limit ||
		b.bodies.sheets > 2*b.options.sizes.scratchSheets ||
		b.maintenance.logged > 4*b.checkpointInterval() || b.space.mustMeasure()
}

const (
	// A backlog shorter than this is just the slack between batches.
	paceBacklog, paceBacklogBytes = 1024, 2 << 20
	// The pauses alone allow a producer this many message copies a second, or as many KiB if that is less.
	slowestPace = 100_000
	// paceWindow is in milliseconds.
	paceWindow = 500
)

// pace counts the messages that a queue's consumers took in about the last second.
type pace struct {
	since           int64
	current, before int
}

func (p *pace) roll(now int64) {
	if age := now - p.since; age >= 2*paceWindow || age < 0 {
		*p = pace{since: now}
	} else if age >= paceWindow {
		*p = pace{since: now, before: p.current}
	}
}

func (p *pace) perSecond(now int64) int {
	p.roll(now)
	elapsed := now - p.since + 1
	if p.before > 0 {
		elapsed += paceWindow
	}
	return int(int64(p.current+p.before) * 1000 / elapsed)
}

// MaxAhead returns how many messages the client should be allowed to send ahead:
// few, if each becomes many copies.
func (c *Client) MaxAhead() int { return maxPendingCopies / max(len(c.lastTargets), 1) }

// Outrunning returns how long the client should pause, at most, for each message it
// is about to be allowed. That is 0 unless it sends faster than its messages are taken,
// by consumers that would catch up within a second. Pausing then keeps the backlog in
// memory, which is faster for everyone. Slow or stalled consumers never cause a pause.
func (c *Client) Outrunning() time.Duration {
	b := c.broker
	b.lock()
	defer b.mu.Unlock()
	var pause time.Duration
	for _, q := range c.lastTargets {
		size := q.bytes / int64(max(q.live, 1))
		behind := q.ready > min(paceBacklog, c.MaxAhead()) || int64(q.ready)*size > paceBacklogBytes
		if behind && q.ready < q.pace.perSecond(b.now) {
			pause += time.Second / slowestPace * time.Duration(max(size>>10, 1))
		}
	}
	return pause
}
