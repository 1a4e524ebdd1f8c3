package bridge

import (
	"context"
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

// forgetAfter is how many whole passes may miss a message before it counts as gone.
// One that a consumer holds is missed, and may yet come back.
const forgetAfter = 30

// ledger remembers which messages of a remote queue have been copied.
type ledger struct {
	entries map[xxh3.Uint128]entry
	// passes counts the browses begun, and wholePasses those that reached the end.
	passes, wholePasses uint32
}

// entry counts messages that cannot be told apart.
type entry struct {
	copied          uint32
	seen, pass      uint32 // how many the latest pass that met any has met, and which that was
	lastSeenInWhole uint32
}

// filter begins a pass, and returns the part of it that is new.
func (l *ledger) filter(browser browser) source {
	if l.entries == nil {
		l.entries = map[xxh3.Uint128]entry{}
	}
	l.passes++
	return &news{ledger: l, browser: browser}
}

// meet reports whether a message is yet to be copied.
func (l *ledger) meet(key xxh3.Uint128) bool {
	e := l.entries[key]
	if e.pass != l.passes {
		e.pass, e.seen, e.lastSeenInWhole = l.passes, 0, l.wholePasses
	}
	e.seen++
	l.entries[key] = e
	return e.seen > e.copied
}

func (l *ledger) endPass() {
	l.wholePasses++
	for key, e := range l.entries {
		if l.wholePasses-e.lastSeenInWhole > forgetAfter {
			delete(l.entries, key)
		}
	}
}

// news is a browser without the messages that have been copied.
type news struct {
	ledger  *ledger
	browser browser
	batch   []arrival
	keys    []xxh3.Uint128
	stored  int // of batch

	message message.Message
	head    []byte
}

func (n *news) receive(ctx context.Context) ([]arrival, error) {
	clear(n.batch) // so that a large message is not kept during the wait
	n.batch, n.keys, n.stored = n.batch[:0], n.keys[:0], 0
	for len(n.batch) == 0 {
		shown, err := n.browser.receive(ctx)
		if errors.Is(err, errBrowsed) {
			n.ledger.endPass()
		}
		if err != nil {
			return nil, err
		}
		for _, a := range shown {
			if key := n.identify(a.raw); n.ledger.meet(key) {
				n.batch, n.keys = append(n.batch, a), append(n.keys, key)
			}
		}
	}
	return n.batch, nil
}

func (n *news) acknowledge(count int) {
	for _, key := range n.keys[n.stored:][:count] {
		e := n.ledger.entries[key]
		e.copied++
		n.ledger.entries[key] = e
	}
	n.stored += count
}

// identify hashes a message's ID or, if it has none, the bare message.
func (n *news) identify(raw []byte) xxh3.Uint128 {
	if n.message.Parse(raw) != nil {
		return xxh3.Hash128(raw)
	}
	if id := n.message.Field(message.MessageID); id != nil {
		return xxh3.Hash128(id)
	}
	n.head, raw = message.AppendHead(n.head[:0], raw, &message.Stamp{})
	if section, _, _ := encoding.SplitDescriptor(raw); section == encoding.DescMessageAnnotations {
		_, raw, _ = encoding.Split(raw) // checked by Parse
	}
	return xxh3.Hash128(raw)
}
