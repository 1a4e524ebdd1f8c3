package stomp

import (
	"unsafe"

	"github.com/busbar-mq/busbar/core"
)

// What the parts of a connection take, in bytes, with the slack of maps and slices.
const (
	// A subscription, a transaction or a temporary destination takes partBytes, and nameFactor for each byte of its names.
	partBytes, nameFactor = 512, 3
	// convertedFactor is for a message that is gathered whole, and then turned into JSON.
	// Each byte by which that is longer is in the renderer and in the output.
	convertedFactor, growthFactor = 4, 2

	unackedBytes    = int(unsafe.Sizeof(held{}))
	settlementBytes = int(unsafe.Sizeof(core.Settlement{}))
	consumedBytes   = (unackedBytes + settlementBytes) * 5 / 4
	batchBytes      = int(unsafe.Sizeof(batch{}))
)

// charge tells the budget what the connection now holds, beside its buffers and what the core counts.
func (c *conn) charge() {
	bytes := c.heldBytes + c.arrival.message.Capacity() + int(c.arrival.held*5/4) + c.decoder.Bytes() +
		cap(c.receipts.frames) + cap(c.scratch) + settlementBytes*cap(c.unwritten) + c.destinations.knownBytes
	c.tab.Set(int64(bytes))
}

// charge follows the size of the subscription, until it is closed and forgotten.
func (s *subscription) charge() {
	bytes := 0
	if s.conn.subscriptions[s.id] == s {
		bytes = partBytes + nameFactor*(len(s.id)+len(s.destination)+len(s.named.Name)) + unackedBytes*cap(s.unacked.entries)
	}
	s.conn.heldBytes, s.bytes = s.conn.heldBytes+bytes-s.bytes, bytes
}
