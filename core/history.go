package core

import (
	"encoding/binary"
	"slices"

	"github.com/busbar-mq/busbar/wal"
)

// history is the message IDs that an entity has seen within its window. Tables hold
// them as decided. As applied they are a run of blocks, which a checkpoint writes
// once and then names until they are too old, so its cost does not grow with the window.
type history struct {
	entity *Entity
	shards [256]idTable
	newest uint32 // in the tables
	ticket Ticket // of the last record
	// trimmed counts the tables that trim has been through.
	trimmed   uint8
	trimmedAt int64 // the second in which a refused send last did that
	index

	blocks []*historyBlock
}

// An entry is a key's shard and three words, and the second in which it was seen.
const seenSize = 1 + 4*4

// maxHistoryBlock, in bytes, is more than any that is written.
const maxHistoryBlock = 256 << 10

type historyBlock struct {
	entries []byte       // nil once the block is full and safely stored
	stored  wal.Location // zero if it has changed since it was written
	newest  uint32
}

func (e *Entity) ensureHistory() *history {
	if e.history == nil {
		e.history = &history{entity: e}
	}
	return e.history
}

func appendSeen(buf []byte, key historyKey, seen uint32) []byte {
	buf = append(buf, key.shard)
	for _, word := range [...]uint32{key.rest[0], key.rest[1], key.rest[2], seen} {
		buf = binary.LittleEndian.AppendUint32(buf, word)
	}
	return buf
}

func readSeen(entry []byte) (key historyKey, seen uint32) {
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(entry[1+4*i:]) }
	return historyKey{[3]uint32{word(0), word(1), word(2)}, entry[0]}, word(3)
}

func (b *Broker) applySeen(d *decoder) {
	e := b.readEntity(d)
	if len(d.buf) != seenSize || e == nil {
		d.fail()
		return
	}
	h := e.ensureHistory()
	if len(h.blocks) == 0 || h.isFull(h.blocks[len(h.blocks)-1]) {
		h.blocks = append(h.blocks, &historyBlock{})
	}
	block := h.blocks[len(h.blocks)-1]
	_, seen := readSeen(d.buf)
	block.entries, block.newest = append(block.entries, d.buf...), max(block.newest, seen)
	if h.unstore(block); b.recovering && !b.salvaging {
		h.load(d.buf)
	}
	if b.recovering && h.due() {
		h.reweigh()
	}
}

func (h *history) isFull(block *historyBlock) bool {
	return max(len(block.entries), int(block.stored.Size)) >= 4*h.entity.broker.options.sizes.page*seenSize
}

// load puts stored entries in the tables.
func (h *history) load(entries []byte) {
	b := h.entity.broker
	horizon, drift := h.horizon(), (b.steady()-b.now)/1000
	var fetch slotFetch
	for some := range slices.Chunk(entries, fetchedTogether*seenSize) {
		for entry := range slices.Chunk(some, seenSize) {
			key, _ := readSeen(entry)
			fetch.add(h, key)
		}
		fetch.run(b)
		for entry := range slices.Chunk(some, seenSize) {
			key, stored := readSeen(entry)
			if seen := uint32(max(int64(stored)+drift, 0)); seen > horizon {
				// Any earlier sighting is replaced: its window had ended, or there would not be this one.
				slot := h.shards[key.shard].claim(key.rest, horizon)
				slot.seen, h.newest = max(slot.seen, seen), max(h.newest, seen)
			}
		}
	}
}

func (h *history) unstore(block *historyBlock) {
	if block.stored != (wal.Location{}) {
		h.entity.broker.release(block.stored)
		block.stored = wal.Location{}
	}
}

// The methods below accept a nil history.

func (h *history) eachBlock(visit func(wal.Location)) {
	if h == nil {
		return
	}
	for _, block := range h.blocks {
		if block.stored != (wal.Location{}) {
			visit(block.stored)
		}
	}
}

func (h *history) unstoreSheet(sheet wal.Segment) {
	if h == nil {
		return
	}
	for _, block := range h.blocks {
		if block.stored.Segment == sheet {
			h.unstore(block)
		}
	}
}

// trim frees some of what forgotten IDs take, for when too few new ones come to push them out.
func (h *history) trim() {
	if h == nil {
		return
	}
	defer h.reweigh()
	horizon := h.horizon()
	if h.dropOldBlocks(); h.newest <= horizon {
		clear(h.shards[:])
		return
	}
	for range 16 {
		if h.trimmed++; h.shards[h.trimmed].used > 0 {
			h.shards[h.trimmed].rebuild(horizon)
		}
	}
}

func (h *history) dropOldBlocks() {
	for len(h.blocks) > 0 && h.blocks[0].newest <= h.storedHorizon() {
		h.unstore(h.blocks[0])
		h.blocks[0], h.blocks = nil, h.blocks[1:]
	}
}

func (h *history) snapshot(state []byte, sheet *wal.Sheet) []byte {
	if h == nil {
		return putUint(state, 0)
	}
	h.dropOldBlocks()
	state = putUint(state, len(h.blocks))
	for _, block := range h.blocks {
		if block.stored == (wal.Location{}) {
			block.stored = sheet.Add(block.entries)
			h.entity.broker.hold(block.stored)
		} else if h.isFull(block) {
			block.entries = nil
		}
		state = putUint(putLocation(state, block.stored), block.newest)
	}
	return state
}

func (e *Entity) restoreHistory(d *decoder) {
	b, ids := e.broker, 0
	for range d.count() {
		h, block := e.ensureHistory(), &historyBlock{stored: d.location(), newest: uint32(d.uint())}
		if block.stored.Size%seenSize != 0 || block.stored.Size > maxHistoryBlock || block.stored.Segment.Kind() != wal.KindPages {
			d.fail()
		}
		if d.err == nil && block.newest > h.storedHorizon() {
			h.blocks, ids = append(h.blocks, block), ids+int(block.stored.Size)/seenSize
			b.hold(block.stored)
		}
	}
	h := e.history
	if h == nil || b.salvaging || d.err != nil {
		return
	}
	defer h.reweigh()
	for i := range h.shards {
		h.shards[i].slots = make([]idSlot, ids/len(h.shards)*7/4)
	}
	for _, block := range h.blocks {
		d.abort(b.readNow([]wal.Location{block.stored}, func(entries []byte) error {
			if h.load(entries); !h.isFull(block) {
				block.entries = slices.Clone(entries)
			}
			return nil
		}))
	}
}
