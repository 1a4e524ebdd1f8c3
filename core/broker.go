package core

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/wal"
)

// commitLog is a wal.Log, or one that a cluster replicates.
type commitLog interface {
	Append(*wal.Batch) error
	NewReader() *wal.Reader
	Segments() map[wal.Segment]wal.SegmentInfo
	Require(wal.Segment) error
	WriteSheet(*wal.Sheet) error
	WriteCheckpoint(wal.Checkpoint) error
	NewBackup(wal.Checkpoint) *wal.Backup
	Vouch(wal.Position) error
	Free(wal.Segment) error
	Squeeze(wal.Segment, []wal.Location) error
	TrimSpares() error
	DropSpares() error
	Close() error
}

// Broker is the entities of one data folder and their messages.
type Broker struct {
	options Options
	log     commitLog
	// committed is the index of the last applied batch. It is written under mu.
	committed atomic.Uint64
	failed    chan struct{}
	// background counts the goroutines that use the log, for Close to wait on.
	background sync.WaitGroup

	// checkpointing is full while one is written, and is taken before mu. Waiting for a mutex would stop a test's clock.
	checkpointing chan struct{}

	mu stateLock
	// progress is signalled when a batch is applied or maintenance has freed something.
	progress   sync.Cond
	now        int64 // wall clock in milliseconds, as of taking mu
	clock      *Clock
	uptime     int64 // see monotonic
	recovering bool  // it applies records that it did not decide
	replicated bool  // it is one node of a cluster, and stays recovering for as long as it follows
	salvaging  bool  // it is a salvager's, which reads pages and histories itself
	stopping   bool  // no new work is begun
	closing    bool
	err        error // why storage failed

	entities    entities
	commits     commits
	bodies      bodies
	paging      paging
	timers      timers
	maintenance maintenance
	space       space
	locks       locks
	express     express
	memory      memory
	totals      Totals
	stalled     map[*queue]struct{} // whose movers wait for something to change

	// Follow-up work for Drive.
	dirty []*queue
	woken []*Client

	// Reused between calls.
	record       []byte
	amended      []byte
	router       router
	publications []publication
	parsed       message.Message
	piece        Piece
	lastConsumer uint32
	fetched      uint32 // see slotFetch
}

// Open recovers a broker from its disk.
func Open(options Options) (*Broker, error) {
	options = options.withDefaults()
	log, checkpoint, err := wal.Open(options.Disk, options.logOptions())
	if err != nil {
		return nil, err
	}
	b := newBroker(options, log)
	if err := b.recover(checkpoint, log); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	b.startMaintenance()
	if err := b.begin(); err != nil {
		return nil, b.Close()
	}
	b.setPatient(true)
	return b, nil
}

// newBroker returns an empty broker that is ready to recover.
func newBroker(options Options, log commitLog) *Broker {
	b := &Broker{options: options, log: log, recovering: true, failed: make(chan struct{}), clock: newClock(options.Now)}
	b.now, b.router.broker = options.Now().UnixMilli(), b
	b.checkpointing = make(chan struct{}, 1)
	b.locks.init()
	b.mu.broker, b.progress.L = b, &b.mu
	b.entities.init()
	b.bodies.init(options.sizes)
	b.paging.init(log, options.sizes)
	return b
}

// begin sets a recovered broker to work. It is called without the lock.
func (b *Broker) begin() error {
	// Whatever was out with consumers when the last run ended is now in doubt.
	b.lock()
	var ticket Ticket
	if b.replicated || b.hasMarks() {
		ticket = b.emit(recordRestart, nil)
	}
	b.armTimer()
	b.armIdleSweep()
	b.entities.eachQueue(func(q *queue) {
		q.recoveredSeq = q.numbering.lastSeq
		q.restartMover()
	})
	b.mu.Unlock()
	b.drive(flushElsewhere)
	return b.sync(ticket)
}

// lock takes mu and reads the clock, so that all of one step sees the same time.
func (b *Broker) lock() {
	b.mu.Lock()
	b.now, b.uptime = b.clock.milliseconds(), 0
}

// monotonic returns milliseconds on the clock that locks follow. It is read at most once in a step.
func (b *Broker) monotonic() int64 {
	if b.uptime == 0 {
		b.uptime = b.clock.Uptime().Milliseconds() + 1
	}
	return b.uptime
}

// change runs one step under the lock, follows it up, and waits until it is stored. Any goroutine may call it.
func (b *Broker) change(decide func() (Ticket, error)) error {
	ticket, err := func() (Ticket, error) {
		b.lock()
		defer b.mu.Unlock()
		return decide()
	}()
	if b.isCommitted(ticket) {
		b.drive(flushElsewhere)
	} else if b.sync(ticket) != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.errFailed()
	}
	return err
}

// Failed is closed once storage has failed. Nothing is confirmed after that.
func (b *Broker) Failed() <-chan struct{} { return b.failed }

// Err says why storage failed, or is nil.
func (b *Broker) Err() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}

func (b *Broker) fail(cause error) {
	if b.err == nil {
		b.err = fmt.Errorf("storage failed, so nothing more can be confirmed: %w", cause)
		close(b.failed)
		b.progress.Broadcast()
	}
}

// Close stores what is pending, seals the log and writes a checkpoint. Close every client first.
func (b *Broker) Close() error { return b.shutDown(b.finish()) }

// finish stores all that a clean stop keeps. It is called without the lock.
func (b *Broker) finish() error {
	b.lock()
	b.stopping = true
	ticket := b.returnAllLocks()
	b.mu.Unlock()
	err := cmp.Or(b.sync(ticket), b.logAllExpress())
	b.lock()
	b.dispatchDirty()
	b.mu.Unlock()
	return cmp.Or(b.seal(), err)
}

// shutDown ends the broker's goroutines and, unless err is set, writes a checkpoint. It is called without the lock.
func (b *Broker) shutDown(err error) error {
	b.mu.Lock()
	b.closing = true
	b.progress.Broadcast()
	b.timers.alarm.stop()
	b.commits.lazy.stop()
	b.entities.sweep.stop()
	b.maintenance.tick.stop()
	b.locks.alarm.stop()
	b.express.alarm.stop()
	b.leaveBudget()
	b.mu.Unlock()
	b.maintenance.request()
	b.background.Wait()

	if err == nil {
		err = b.checkpoint(reclaimFreed)
	}
	return errors.Join(err, b.log.DropSpares(), b.log.Close())
}
