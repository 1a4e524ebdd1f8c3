package amqp

import (
	"unsafe"

	"github.com/busbar-mq/busbar/core"
)

// What the parts of a connection take, in bytes, with the slack of maps and slices.
const (
	sessionBytes     = 640
	transactionBytes = 640
	// A link takes linkBytes, and attachFactor for each byte of its attach.
	linkBytes, attachFactor = 768, 3

	// The list of unsettled deliveries is copied when it grows, and when it is given back.
	unsettledBytes = 2 * int(unsafe.Sizeof(unsettledEntry{}))
	replyBytes     = int(unsafe.Sizeof(reply{}))
	consumedBytes  = int(unsafe.Sizeof(core.Settlement{})+unsafe.Sizeof(consumed{})) * 5 / 4
	batchBytes     = int64(unsafe.Sizeof(batchBuffers{}))
)

// charge tells the budget what the connection now holds, beside its buffers and what the core counts.
func (c *conn) charge() {
	c.tab.Set(int64(c.heldBytes + c.requests.bytes + c.access.Bytes() + cap(c.head) + replyBytes*cap(c.replies) +
		sessionBytes*len(c.sessions) + transactionBytes*len(c.transactions)))
}

func (s *session) setStalled(p stalledPiece) {
	p.bytes = cap(p.data)
	s.conn.heldBytes += p.bytes - s.stalled.bytes
	s.stalled = p
}

// chargeUnsettled follows the size of the list of unsettled deliveries.
func (s *session) chargeUnsettled() {
	bytes := unsettledBytes * cap(s.unsettled.entries)
	s.conn.heldBytes += bytes - s.unsettled.charged
	s.unsettled.charged = bytes
}
