package core

import (
	"time"

	"github.com/busbar-mq/busbar/wal"
)

const tickPeriod = time.Second

// maintenance is the one goroutine that writes everything but the log: it spills
// scratch, evicts pages, writes checkpoints and frees space. Its tick runs only
// while the broker is active, so an idle broker uses no CPU.
type maintenance struct {
	requests chan struct{}
	tick     alarm
	ticked   bool
	active   bool // something happened since the last tick
	ticks    int

	// Since the last checkpoint.
	logged, released int64
	unfinished       bool // it left segments to squeeze
	stateSize        int

	backups int // under way, and reading files that must stay

	// refusal is why sends are refused: the disk is nearly full, or cannot be written.
	refusal error
}

func (m *maintenance) request() {
	select {
	case m.requests <- struct{}{}:
	default:
	}
}

func (b *Broker) noteLogged(bytes int) {
	b.maintenance.logged += int64(max(bytes, wal.BlockSize))
	b.space.spent += int64(bytes + wal.BlockSize)
	b.noteActivity()
}

func (b *Broker) noteReleased(bytes int64) {
	b.maintenance.released += bytes
	b.noteActivity()
}

func (b *Broker) noteActivity() {
	b.maintenance.active = true
	b.armTick()
}

// reclaimSoon has files freed even if no more traffic comes.
func (b *Broker) reclaimSoon() {
	b.maintenance.unfinished = true
	b.noteActivity()
}

func (b *Broker) armTick() {
	if m := &b.maintenance; !m.tick.armed {
		m.tick.set(b, tickPeriod, func(b *Broker) {
			b.maintenance.ticked = true
			b.maintenance.request()
		})
	}
}

// checkpointInterval grows with the state, which keeps checkpoints a fixed share of the writing.
func (b *Broker) checkpointInterval() int64 {
	return max(min(b.options.sizes.checkpoint, 2*b.space.stride), 16*int64(b.maintenance.stateSize))
}

func (b *Broker) considerMaintenance() {
	if b.maintenance.logged > b.checkpointInterval() || b.paging.refs > b.paging.limit || b.bodies.sheets > b.options.sizes.scratchSheets ||
		b.space.mustMeasure() {
		b.maintenance.request()
	}
}

func (b *Broker) startMaintenance() {
	m := &b.maintenance
	m.requests = make(chan struct{}, 1)
	b.checkDisk(nil)
	b.options.space.OnShortage(b.noteShortage)
	b.mu.Lock()
	b.reclaimSoon() // a crash may have left files to free
	b.considerMaintenance()
	b.mu.Unlock()
	b.background.Go(func() {
		for range m.requests {
			if !b.maintain() {
				return
			}
		}
	})
}

// maintain does what is due, and reports whether the broker goes on. It is called without the lock.
func (b *Broker) maintain() bool {
	m, sizes := &b.maintenance, b.options.sizes
	b.lock()
	if b.closing || b.err != nil {
		b.mu.Unlock()
		return false
	}
	ticked, idle, struggling := m.ticked, m.ticked && !m.active, m.refusal != nil
	if ticked && m.active {
		b.armTick()
		m.active = false
	}
	m.ticked = false
	crowded := b.paging.refs > b.paging.limit
	due := crowded && b.evict() > sizes.residentRefs/4 || m.logged > b.checkpointInterval() ||
		ticked && (m.released > sizes.checkpoint || struggling && (m.released > 0 || m.unfinished || b.commits.position.Segment != b.space.checkpointed)) ||
		idle && (m.unfinished || max(m.logged, m.released) > sizes.checkpoint/64)
	if due {
		m.unfinished, b.space.checkpointed = false, b.commits.position.Segment
	}
	b.mu.Unlock()

	var err error
	if idle && struggling {
		b.sealWithoutWaiting()
	} else if idle {
		_ = b.seal() // a failure stops the broker by itself
	}
	if ticked {
		b.vouch(idle)
	}
	if due {
		effort := reclaimSettled
		if idle || struggling {
			effort = reclaimAll
		}
		err = b.checkpoint(effort)
	}
	if err == nil {
		err = b.spill()
	}
	if err == nil && idle {
		err = b.log.DropSpares()
	} else if err == nil && ticked {
		err = b.log.TrimSpares()
	}
	b.checkDisk(err)

	b.lock()
	defer b.mu.Unlock()
	if crowded || due {
		unsaved := b.evict()
		b.paging.limit = max(sizes.residentRefs, (b.paging.refs-unsaved)*3/2)
	}
	if idle {
		b.shrink()
	}
	if idle && m.unfinished || m.refusal != nil {
		b.armTick()
	}
	if err != nil {
		m.unfinished = true
	}
	b.progress.Broadcast()
	return true
}

// vouch notes outside the log how far that reaches, when the broker idles and now and then if it never does.
// It is called without the lock.
func (b *Broker) vouch(idle bool) {
	const busyTicks = 10
	if b.maintenance.ticks++; !idle && b.maintenance.ticks%busyTicks != 0 {
		return
	}
	b.mu.Lock()
	position := b.commits.position
	b.mu.Unlock()
	if err := b.log.Vouch(position); err != nil { // as on a full disk; only the telling of damage depends on it
		b.options.Logger.Debug("cannot write the seal file", "error", err)
	}
}

// shrink gives up buffers that only traffic needs.
func (b *Broker) shrink() {
	b.commits.group.Shrink()
	b.bodies.cache.empty()
	b.bodies.spareSheets, b.paging.spares = nil, nil
	b.amended, b.publications, b.router = nil, nil, router{broker: b, round: b.router.round}
}

// spill writes the oldest scratch sheets to disk until few are left in memory. It is called without the lock.
func (b *Broker) spill() error {
	b.lock()
	defer b.mu.Unlock()
	s, current := &b.bodies, b.bodies.lastScratch
	if b.space.room < 0 { // sends are refused, so what is in memory does not grow
		return nil
	}
	if s.sheets > b.options.sizes.scratchSheets && b.express.active {
		// An express message is logged from memory, so its sheet must not go first.
		b.mu.Unlock()
		err := b.logAllExpress()
		if b.lock(); err != nil {
			return nil // failed storage stops the broker by itself
		}
	}
	for ; s.sheets > b.options.sizes.scratchSheets && s.lastSpilled.Next() < current && !b.space.mustMeasure(); s.lastSpilled = s.lastSpilled.Next() {
		id := s.lastSpilled.Next()
		segment := s.segments[id]
		if segment == nil {
			continue
		}
		segment.live++ // keeps the sheet from being reused while it is written
		b.mu.Unlock()
		err := b.log.WriteSheet(segment.sheet)
		b.lock()
		if err == nil {
			b.noteReleased(max(int64(segment.sheet.Len())-segment.live, 0)) // what died in memory now takes disk
			b.space.spent += int64(segment.sheet.Len())
			b.recycleSheet(segment)
		}
		b.releaseBytes(id, 1)
		b.progress.Broadcast()
		if err != nil {
			return err
		}
	}
	return nil
}
