package amqp

import (
	"sync"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
	"github.com/busbar-mq/busbar/protocols/upload"
)

// maxPartialBytes bounds what one connection's unfinished messages hold in memory, over all its links.
const maxPartialBytes = 64 << 20

// arrival is a message that comes in several frames. Up to a chunk is gathered in
// memory; past that it streams to the core, and only its first chunk is kept, to route by.
// A batch or a request has to be taken apart, so it is gathered whole.
type arrival struct {
	envelope
	size    int64
	message upload.Message
	whole   *[]byte
	charged int // against the connection's partialBytes
	buffers int // against its heldBytes
}

var wholeBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (in *incoming) continueArrival(t *frame.Transfer) {
	a, c := in.arriving, in.session.conn
	if t.Aborted {
		in.dropArrival()
		return
	}
	if t.DeliveryID.Set && t.DeliveryID.Value != a.id {
		in.fail(frame.Errorf(frame.CondInvalidField, "delivery %d began before delivery %d had ended", t.DeliveryID.Value, a.id))
		return
	}
	a.countInTransaction(-1) // any frame may name the transaction
	a.update(t)
	a.countInTransaction(1)
	if a.size += int64(len(t.Payload)); !in.withinLimit(&a.envelope, a.size) {
		return
	}
	a.take(t.Payload)
	holding, allowed := int(min(a.size, 2*core.ChunkSize)), maxPartialBytes
	if a.isGatheredWhole() {
		holding, allowed = int(a.size), max(allowed, int(a.size)) // alone, it may be as large as any message
	}
	if c.partialBytes, a.charged = c.partialBytes+holding-a.charged, holding; c.partialBytes > allowed {
		in.fail(frame.Errorf(frame.CondResourceLimitExceeded, "the connection's unfinished messages are over the limit of %d bytes", maxPartialBytes))
		return
	}
	buffers := a.message.Capacity()
	if a.whole != nil {
		buffers = cap(*a.whole)
	}
	c.heldBytes, a.buffers = c.heldBytes+buffers-a.buffers, buffers
	if c.charge(); t.More {
		return
	}
	var raw []byte
	var streamed *core.Upload
	if a.whole != nil {
		raw = *a.whole
	} else if a.err == nil {
		raw, streamed = a.message.Finish()
	}
	in.arriving = nil // so that a failure of the link cannot free the buffers while they are in use
	in.receive(&a.envelope, raw, streamed)
	c.handOver()
	a.free()
}

func (a *arrival) countInTransaction(n int) {
	if a.tx != nil {
		a.tx.arriving += n
	}
}

func (a *arrival) isGatheredWhole() bool { return a.isBatch || a.link.node != nil }

func (a *arrival) take(payload []byte) {
	switch {
	case a.err != nil: // it will be refused
	case a.isGatheredWhole():
		if a.whole == nil {
			a.whole = wholeBuffers.Get().(*[]byte)
		}
		*a.whole = append(*a.whole, payload...)
	default:
		a.err = a.message.Write(payload, a.startUpload)
	}
}

func (a *arrival) startUpload(first []byte) (*core.Upload, error) {
	if a.link.isCoordinator {
		return nil, frame.Errorf(frame.CondMessageSizeExceeded, "a transaction command cannot be this large")
	}
	var head message.Message
	to, err := a.link.parse(&head, first, false)
	if err != nil {
		return nil, err
	}
	return a.link.session.conn.client.NewUpload(to, &head), nil
}

func (in *incoming) dropArrival() {
	if in.arriving != nil {
		in.arriving.free()
		in.arriving = nil
	}
}

func (a *arrival) free() {
	if a.message.Free(); a.whole != nil && cap(*a.whole) <= 2*servicebus.MaxBatchSize {
		*a.whole = (*a.whole)[:0]
		wholeBuffers.Put(a.whole)
	}
	a.countInTransaction(-1)
	c := a.link.session.conn
	c.partialBytes, c.heldBytes = c.partialBytes-a.charged, c.heldBytes-a.buffers
}
