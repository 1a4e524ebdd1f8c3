package core

import (
	"container/list"
	"slices"

	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/replicated"
)

const (
	maxReaders   = 4
	maxSpareRefs = 64
	// maxReadNow is the number of records in one read, which bounds a reader's buffer.
	maxReadNow = 8
)

// paging decides which pages are in memory.
type paging struct {
	pageSize int
	resident list.List // of *page, least recently used first
	refs     int       // capacity of the resident pages, with their amendments counted by size
	// limit is the number of resident references that calls for eviction. It
	// rises above the budget while consumers pin more than that.
	limit  int
	spares [][]ref // whole pages' worth, to reuse
	// unwritten is the sheet of a checkpoint in progress, whose pages cannot be read back yet.
	unwritten wal.Segment
	lastSheet wal.Segment

	readers chan *wal.Reader // bounds the reads in progress, and their memory
}

func (g *paging) init(log commitLog, s sizes) {
	g.pageSize, g.limit = s.page, s.residentRefs
	g.lastSheet = wal.NewSegment(wal.KindPages, 0)
	for segment := range log.Segments() {
		if segment.Kind() == wal.KindPages {
			g.lastSheet = max(g.lastSheet, segment)
		}
	}
	g.readers = make(chan *wal.Reader, maxReaders)
	for range maxReaders {
		g.readers <- log.NewReader()
	}
}

// newRefs returns a whole page's room for a busy lane. A quiet one grows as needed, so that idle queues stay small.
func (g *paging) newRefs(busy bool) []ref {
	if !busy {
		return nil
	}
	if last := len(g.spares) - 1; last >= 0 {
		refs := g.spares[last]
		g.spares[last], g.spares = nil, g.spares[:last]
		return refs
	}
	return make([]ref, 0, g.pageSize)
}

func (b *Broker) admit(p *page, refs []ref) {
	p.refs, p.recency = refs, b.paging.resident.PushBack(p)
	b.reweigh(p)
	b.considerMaintenance()
}

func (b *Broker) grow(p *page) {
	grown := make([]ref, len(p.refs), min(max(2*cap(p.refs), 2), b.paging.pageSize))
	copy(grown, p.refs)
	p.refs = grown
	b.reweigh(p)
}

func (b *Broker) used(p *page) { b.paging.resident.MoveToBack(p.recency) }

// changed notes that a page no longer matches its copy on disk.
func (b *Broker) changed(p *page) {
	b.used(p)
	b.unstore(p)
}

func (b *Broker) unstore(p *page) {
	if p.stored != nil {
		b.release(p.stored.location)
		p.stored = nil
	}
}

// unload takes a page's references out of memory.
func (b *Broker) unload(p *page) {
	g := &b.paging
	g.resident.Remove(p.recency)
	g.refs, p.weight, p.holders = g.refs-p.weight, 0, nil
	if cap(p.refs) == g.pageSize && len(g.spares) < maxSpareRefs {
		g.spares = append(g.spares, p.refs[:0])
	}
	p.refs, p.amendments, p.amendmentBytes, p.recency = nil, nil, 0, nil
}

// forget lets go of a page that has left its lane.
func (b *Broker) forget(p *page) {
	if p.resident() {
		b.unload(p)
	}
	b.unstore(p)
	b.setWake(p, 0)
}

// evict unloads the least recently used pages until a quarter of the budget is
// free. It returns how many references only a checkpoint can free.
func (b *Broker) evict() (unsaved int) {
	g := &b.paging
	for at := g.resident.Front(); at != nil && g.refs > b.options.sizes.residentRefs*3/4; {
		p := at.Value.(*page)
		at = at.Next()
		switch {
		case p.pins > 0 || p.express > 0:
		case p.live == 0:
			p.lane.unlist(p)
			b.forget(p)
		case p.stored == nil && !p.lane.durable:
			b.record, p.stored = p.encode(b.record[:0])
			p.stored.location = b.addScratch(b.record)
			b.hold(p.stored.location)
			b.unload(p)
		case p.stored == nil || p.stored.location.Segment == g.unwritten:
			unsaved += p.weight
		default:
			b.unload(p)
		}
	}
	return unsaved
}

func (b *Broker) install(p *page, data []byte) error {
	refs, amendments, err := decodePage(data, b.paging.newRefs(p.live > b.paging.pageSize/2))
	if err != nil {
		return err
	}
	if !p.stored.summarises(refs) {
		return errMalformed
	}
	p.amendments = amendments
	for _, amendment := range amendments {
		p.amendmentBytes += len(amendment)
	}
	b.admit(p, refs)
	return nil
}

// readNow reads records and passes each to use. It waits for the disk, so only recovery may hold the lock.
func (b *Broker) readNow(locations []wal.Location, use func(data []byte) error) error {
	reader := <-b.paging.readers
	reader.Gently = false // someone is waiting for just these
	defer func() { b.paging.readers <- reader }()
	for at := range slices.Chunk(locations, maxReadNow) {
		records, err := reader.Read(at)
		for i := 0; i < len(records) && err == nil; i++ {
			err = use(records[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// loadPageNow reads a page while holding the lock, which only recovery may do.
func (b *Broker) loadPageNow(p *page) error {
	return b.readNow([]wal.Location{p.stored.location}, func(data []byte) error { return b.install(p, data) })
}

// awaits reports whether a page still needs what was read from stored. Another reader may have been quicker.
func (p *page) awaits(stored *storedPage) bool { return p.stored == stored && !p.resident() }

// fetchPage reads a page that is not resident. It lets go of the lock meanwhile, so its caller must then look again.
func (b *Broker) fetchPage(p *page) error {
	stored := p.stored
	data := b.inScratch(stored.location)
	var err error
	if data == nil {
		b.mu.Unlock()
		err = b.readNow([]wal.Location{stored.location}, func(read []byte) error {
			data = slices.Clone(read)
			return nil
		})
		b.lock()
	}
	if !p.awaits(stored) {
		return nil
	}
	if err == nil {
		err = b.install(p, data)
	}
	if err != nil {
		return b.unreadable(p.lane.queue, err)
	}
	return nil
}

// loadPage reports whether a page is resident. If not, it is read in the
// background, and its queue and timers are then attended to.
func (b *Broker) loadPage(p *page) bool {
	if p.resident() || p.loading {
		return p.resident()
	}
	stored := p.stored
	if data := b.inScratch(stored.location); data != nil {
		if err := b.install(p, data); err != nil {
			b.fail(err)
		}
		return p.resident()
	}
	p.loading = true
	b.read([]wal.Location{stored.location}, func(records [][]byte, err error) {
		p.lane.queue.markDirty()
		if p.loading = false; !p.awaits(stored) {
			return
		}
		if err == nil {
			err = b.install(p, records[0])
		}
		if err != nil {
			q, why := p.lane.queue, b.unreadable(p.lane.queue, err)
			if q.endConsumers(why); q.mover != nil { // or it would ask for the page again at once
				q.mover.finder.end(why)
			}
			b.setWake(p, b.now+retryUnreadable.Milliseconds())
			return
		}
		if b.inTurn(p) == p {
			b.sweep(p)
		}
	})
	return false
}

// read reads records in the background, and calls done under the lock. What done
// makes deliverable is handed out before the lock is let go, so it cannot be evicted unused.
func (b *Broker) read(locations []wal.Location, done func(records [][]byte, err error)) {
	if b.closing {
		return
	}
	gently := b.loadBytes() < maxLoadBytes
	b.background.Go(func() {
		reader := <-b.paging.readers
		reader.Gently = gently
		records, err := reader.Read(locations)
		b.lock()
		done(records, err)
		b.dispatchDirty()
		b.armTimer()
		b.mu.Unlock()
		b.paging.readers <- reader
		b.drive(flushElsewhere)
	})
}

// unreadable logs a failed read, and returns what consumers are told: they get no paths.
func (b *Broker) unreadable(q *queue, err error) error {
	b.options.Logger.Error("cannot read stored messages", "entity", q.entity.String(), "error", err)
	if log, ok := b.log.(*replicated.Log); ok {
		log.ReportDamage()
	}
	return Errorf(Internal, "the broker cannot read stored messages of %s; its log says why", q.entity)
}
