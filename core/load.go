package core

import "github.com/busbar-mq/busbar/wal"

const (
	// maxLoadBytes bounds one read-ahead to a small part of the cache.
	maxLoadBytes = 1 << 20
	// A flush waits for the reads before it. So for sharePeriod milliseconds after one that had new
	// messages, a read-ahead is only loadShare times the usual batch, which still outruns their senders.
	minLoadBytes, loadShare, sharePeriod = 128 << 10, 4, 250
)

// inflow describes the latest batches that had new messages.
type inflow struct {
	at        int64 // when the last was stored
	usualSize int
}

func (f *inflow) note(now int64, size int) { f.at, f.usualSize = now, f.usualSize+(size-f.usualSize)/8 }

// loadBytes returns how much to read ahead now.
func (b *Broker) loadBytes() int {
	if f := &b.commits.inflow; f.at <= b.now && b.now < f.at+sharePeriod {
		return min(max(loadShare*f.usualSize, minLoadBytes), maxLoadBytes)
	}
	return maxLoadBytes
}

// bodyLoad reads bodies from disk into the cache for one consumer.
type bodyLoad struct {
	consumer  *Consumer
	wanted    []wantedChunk
	locations []wal.Location
	bytes     int
}

type wantedChunk struct {
	spot
	chunk int
}

func (l *bodyLoad) full() bool {
	return l.consumer.loading || l.bytes >= l.consumer.client.broker.loadBytes() || len(l.wanted) >= maxOutbox
}

// add includes a chunk unless it is in memory, and reports whether it is its message's last.
func (l *bodyLoad) add(at spot, chunk int) bool {
	b := at.page.broker()
	body, last := b.chunk(&at.ref().body, chunk)
	if b.inMemory(body) == nil {
		at.pin()
		l.wanted, l.locations = append(l.wanted, wantedChunk{at, chunk}), append(l.locations, body.Location)
		l.bytes += int(body.Size)
	}
	return last
}

// start begins the read. The consumer is pumped when it is over.
func (l *bodyLoad) start() {
	if len(l.wanted) == 0 {
		return
	}
	c, wanted := l.consumer, l.wanted
	b := c.client.broker
	c.loading = true
	b.read(l.locations, func(records [][]byte, err error) {
		c.loading = false
		for i, w := range wanted {
			if err == nil && !w.page.dropped {
				body, _ := b.chunk(&w.ref().body, w.chunk)
				body.cached = b.bodies.cache.put(records[i])
			}
			w.unpin()
		}
		if err != nil && !c.closed {
			c.end(b.unreadable(c.queue, err))
		}
		c.queue.markDirty()
		c.notify()
	})
}
