package core

import "github.com/busbar-mq/busbar/wal"

const (
	// ChunkSize is the most that is stored, read or delivered in one piece. A larger message needs an Upload.
	ChunkSize = 512 << 10
	// sheetSize is the size of a scratch sheet and of a cache block.
	sheetSize      = 2*ChunkSize + 1024
	maxSpareSheets = 4
)

// blob is a stored message or chunk. One in a virtual segment stands for a parcel.
type blob struct {
	wal.Location
	cached cachePosition
}

// segment is what the broker knows of a segment that something still needs.
type segment struct {
	id wal.Segment
	// live counts a record's bytes once for each holder; peak is its highest value.
	live, peak int64
	sparse     bool // was mostly dead at the last checkpoint

	sheet *wal.Sheet // of a scratch segment that is in memory
	// chunks make up a parcel: a body stored ahead of the record that publishes
	// it, because it is large or in a transaction.
	chunks []blob
	// unawaited says that a parcel is not worth caching: see readsSoon.
	unawaited bool
}

// bodies keeps track of where message bodies are, and of which segments they keep alive.
type bodies struct {
	segments   map[wal.Segment]*segment
	recent     *segment // the last one looked up, which is mostly the next one too
	lastParcel wal.Segment
	cache      cache

	// Bodies that are not logged go into scratch sheets, which spill to disk under pressure.
	scratch     *wal.Sheet
	lastScratch wal.Segment
	lastSpilled wal.Segment
	sheets      int // in memory and in use
	spareSheets []*wal.Sheet
}

func (s *bodies) init(sizes sizes) {
	s.segments = map[wal.Segment]*segment{}
	s.lastParcel = wal.NewSegment(wal.KindVirtual, 0)
	s.lastScratch = wal.NewSegment(wal.KindScratch, 0)
	s.lastSpilled = s.lastScratch
	s.cache.blocks = make([][]byte, sizes.cacheBlocks)
}

func (b *Broker) segment(id wal.Segment) *segment {
	s := b.bodies.find(id)
	if s == nil {
		s = &segment{id: id}
		b.bodies.segments[id] = s
	}
	return s
}

// find returns nil for a segment that nothing needs.
func (s *bodies) find(id wal.Segment) *segment {
	if s.recent == nil || s.recent.id != id {
		s.recent = s.segments[id]
	}
	return s.recent
}

// hold keeps a record on disk until release.
func (b *Broker) hold(at wal.Location) { b.holdBytes(at.Segment, int64(at.Span())) }

func (b *Broker) holdBytes(id wal.Segment, bytes int64) {
	s := b.segment(id)
	s.live += bytes
	s.peak = max(s.peak, s.live)
}

func (b *Broker) release(at wal.Location) { b.releaseBytes(at.Segment, int64(at.Span())) }

func (b *Broker) releaseBytes(id wal.Segment, bytes int64) {
	s := b.bodies.find(id)
	if s.sheet == nil {
		b.noteReleased(bytes)
	}
	if s.live -= bytes; s.live == 0 {
		b.retire(id, s)
	}
}

// retire forgets a segment that nothing holds. Its file goes at the next checkpoint.
func (b *Broker) retire(id wal.Segment, s *segment) {
	if s.sheet != nil && s.sheet == b.bodies.scratch {
		s.sheet.Reset(id) // start over, in memory that is still warm
		s.peak = 0
		return
	}
	delete(b.bodies.segments, id)
	b.bodies.recent = nil
	b.recycleSheet(s)
	for _, chunk := range s.chunks {
		b.release(chunk.Location)
	}
}

func (b *Broker) recycleSheet(s *segment) {
	if s.sheet == nil {
		return
	}
	if b.bodies.sheets--; len(b.bodies.spareSheets) < maxSpareSheets {
		b.bodies.spareSheets = append(b.bodies.spareSheets, s.sheet)
	}
	s.sheet = nil
}

// addScratch copies data to a scratch sheet. The caller must hold the result before it releases anything.
func (b *Broker) addScratch(data []byte) wal.Location {
	s := &b.bodies
	if s.scratch != nil && s.scratch.Fits(len(data)) {
		return s.scratch.Add(data)
	}
	s.lastScratch = s.lastScratch.Next()
	if last := len(s.spareSheets) - 1; last >= 0 {
		s.scratch, s.spareSheets = s.spareSheets[last], s.spareSheets[:last]
		s.scratch.Reset(s.lastScratch)
	} else {
		s.scratch = wal.NewSheet(s.lastScratch, sheetSize)
	}
	b.segment(s.lastScratch).sheet = s.scratch
	s.sheets++
	b.considerMaintenance()
	return s.scratch.Add(data)
}

// inScratch returns a record's data if it is in a sheet in memory.
func (b *Broker) inScratch(at wal.Location) []byte {
	if at.Segment.Kind() == wal.KindScratch {
		if sheet := b.bodies.find(at.Segment).sheet; sheet != nil {
			return sheet.Data(at)
		}
	}
	return nil
}

// readsSoon reports whether a body is worth caching for the queue. due is 0 unless the message is delayed.
// A backlog that nobody is consuming would only push useful bodies out of the cache.
func (q *queue) readsSoon(due int64) bool {
	return len(q.consumers) > 0 || q.moves && due == 0 && !q.broker.recovering
}

// inMemory returns a blob's data, valid while the lock is held, or nil if it must be read.
func (b *Broker) inMemory(body *blob) []byte {
	if body.cached != 0 {
		return b.bodies.cache.get(body.cached, body.Size)
	}
	return b.inScratch(body.Location)
}

// chunk returns one chunk of a body, and whether it is the last.
func (b *Broker) chunk(body *blob, index int) (*blob, bool) {
	if body.Segment.Kind() != wal.KindVirtual {
		return body, true
	}
	chunks := b.bodies.segments[body.Segment].chunks
	return &chunks[index], index == len(chunks)-1
}

// resolve returns what a reference should hold for a body: a parcel with its
// whole size, or just the chunk of one that has no other.
func (b *Broker) resolve(body blob) blob {
	if body.Segment.Kind() != wal.KindVirtual {
		return body
	}
	chunks := b.bodies.segments[body.Segment].chunks
	if len(chunks) == 1 {
		return chunks[0]
	}
	body.Size = 0
	for _, chunk := range chunks {
		body.Size += chunk.Size
	}
	return body
}
