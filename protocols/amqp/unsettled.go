package amqp

import (
	"cmp"
	"slices"

	"github.com/busbar-mq/busbar/core"
)

// unsettled is the deliveries that a session has sent and its peer has not settled,
// in order. Settling leaves a hole, and holes are closed up once they are the greater part.
type unsettled struct {
	entries []unsettledEntry
	holes   int
	charged int // bytes
}

// keptUnsettled is the most entries that an empty list keeps room for.
const keptUnsettled = 16 << 10

type unsettledEntry struct {
	id       int64
	link     *outgoing // nil for a hole
	delivery core.Delivery
	drains   uint32       // the link's, when it was sent
	tx       *transaction // in which it has an outcome, though it is not settled
}

func (u *unsettled) add(id int64, o *outgoing, delivery core.Delivery) {
	if len(u.entries) == cap(u.entries) && 2*u.holes >= len(u.entries) {
		u.entries, u.holes = slices.DeleteFunc(u.entries, func(e unsettledEntry) bool { return e.link == nil }), 0
	}
	grows := len(u.entries) == cap(u.entries)
	if u.entries = append(u.entries, unsettledEntry{}); grows {
		o.session.chargeUnsettled()
	}
	entry := &u.entries[len(u.entries)-1]
	entry.id, entry.link, entry.delivery, entry.drains = id, o, delivery, o.drains
	o.unsettled++
}

func (u *unsettled) remove(entry *unsettledEntry) {
	s := entry.link.session
	entry.link.unsettled--
	*entry = unsettledEntry{id: entry.id}
	if u.holes++; u.holes == len(u.entries) {
		u.entries, u.holes = u.entries[:0], 0
		if cap(u.entries) > keptUnsettled {
			u.entries = nil
			s.chargeUnsettled()
		}
	}
}

// between returns the entries, holes included, with IDs from first to last.
func (u *unsettled) between(first, last int64) []unsettledEntry {
	return u.entries[u.search(first):u.search(last+1)]
}

func (u *unsettled) search(id int64) int {
	n := len(u.entries)
	if n == 0 || id > u.entries[n-1].id {
		return n
	}
	// Recent entries have had no holes closed up between them.
	if guess := int64(n-1) - (u.entries[n-1].id - id); guess >= 0 && u.entries[guess].id == id {
		return int(guess)
	}
	i, _ := slices.BinarySearchFunc(u.entries, id, func(e unsettledEntry, id int64) int { return cmp.Compare(e.id, id) })
	return i
}

// isHeld reports whether the entry's link must return it to the core if nothing else happens.
func (e *unsettledEntry) isHeld() bool { return e.tx == nil && e.link.consumer.Mode == core.PeekLock }

// take removes a link's entries, and returns the deliveries that it holds, oldest first.
func (u *unsettled) take(o *outgoing) []core.Delivery {
	var held []core.Delivery
	for i := 0; o.unsettled > 0; i++ {
		if entry := &u.entries[i]; entry.link == o {
			if entry.isHeld() {
				held = append(held, entry.delivery)
			}
			u.remove(entry)
		}
	}
	return held
}

// takeAll is take for every link at once.
func (u *unsettled) takeAll() map[*outgoing][]core.Delivery {
	held := map[*outgoing][]core.Delivery{}
	for i := range u.entries {
		if entry := &u.entries[i]; entry.link != nil {
			if entry.link.unsettled--; entry.isHeld() {
				held[entry.link] = append(held[entry.link], entry.delivery)
			}
		}
	}
	u.entries, u.holes = nil, 0
	return held
}
