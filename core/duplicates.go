package core

import (
	"cmp"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

// historyKey is 104 bits of a message ID's hash. With ten million in the window,
// a new ID is mistaken for one of them less than once in 10^24 sends.
type historyKey struct {
	rest  [3]uint32
	shard uint8
}

func historyKeyOf(m *message.Message) (historyKey, bool) {
	id := m.Field(message.MessageID)
	kind := id.Kind()
	var number [8]byte
	// The same ID has more than one encoding.
	if text, ok := id.Text(); ok {
		id, kind = text, encoding.KindString
	} else if data, ok := id.Binary(); ok {
		id = data
	} else if n, ok := id.Uint(); ok {
		id = binary.BigEndian.AppendUint64(number[:0], n)
	}
	hash := xxh3.Hash128Seed(id, uint64(kind))
	return historyKey{[3]uint32{uint32(hash.Lo), uint32(hash.Lo >> 32), uint32(hash.Hi)}, uint8(hash.Hi >> 56)}, len(id) > 0
}

// dropDuplicates takes a publication through its gates, and remembers its ID at those that it passes.
// It returns the ticket that makes the earlier message safe, for which a duplicate's sender must wait too.
func (b *Broker) dropDuplicates(p *publication) (ticket Ticket) {
	for i := 0; i < len(p.gates); i++ {
		g := &p.gates[i]
		if g.entity.ended != nil {
			continue
		}
		if g.entity.isRepeat(g.key, p.persistent) {
			clear(p.targets[g.first:g.end])
			i += g.inner
		}
		ticket = max(ticket, g.entity.history.ticket)
	}
	return ticket
}

// isRepeat reports whether the entity has seen a message ID within its window, and otherwise remembers it.
func (e *Entity) isRepeat(key historyKey, persistent bool) bool {
	if !persistent { // a crash can lose it, so it must not stand in for one that is to be stored
		key.rest[2]++
	}
	b := e.broker
	h, now := e.ensureHistory(), uint32((b.steady()+999)/1000)
	isNew := h.shards[key.shard].remember(key.rest, now, h.horizon())
	if h.due() {
		h.reweigh()
	}
	if !isNew {
		e.totals.Duplicates++
		b.totals.Duplicates++
		return true
	}
	if h.newest = max(h.newest, now); persistent { // an ID must not outlive a message that a crash loses
		b.record = appendSeen(putUint(b.record[:0], e.id), key, uint32((b.now+999)/1000))
		h.ticket = b.emit(recordSeen, b.record)
	}
	return false
}

// fetchSlots is slotFetch for the histories that some sends are about to meet.
func (b *Broker) fetchSlots(sends []Send) {
	if len(sends) < 2 || sends[0].To.history == nil {
		return
	}
	var fetch slotFetch
	for i := range sends {
		if h := sends[i].To.history; h != nil {
			key, _ := historyKeyOf(&sends[i].Message)
			fetch.add(h, key)
		}
		if (i+1)%fetchedTogether == 0 || i+1 == len(sends) {
			fetch.run(b)
		}
	}
}

// steady returns what the wall clock would say had nobody set it since the broker started. The tables
// follow this, so that a jump neither opens nor stretches a window. What is stored has only the wall clock to go by.
func (b *Broker) steady() int64 { return b.clock.epoch + b.monotonic() - 1 }

// horizon returns the last second whose IDs the tables have forgotten.
func (h *history) horizon() uint32 { return h.horizonAt(h.entity.broker.steady()) }

// storedHorizon is horizon for the blocks.
func (h *history) storedHorizon() uint32 { return h.horizonAt(h.entity.broker.now) }

func (h *history) horizonAt(now int64) uint32 {
	window := cmp.Or(h.entity.properties.DuplicateWindow, DefaultDuplicateWindow)
	return uint32(max(now-window.Milliseconds(), 0) / 1000)
}
