package stomp

import (
	"sync"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/stomp/convert"
	"github.com/busbar-mq/busbar/protocols/upload"
)

// These bound one hand-over.
const maxBatch, maxBatchBytes = 256, core.ChunkSize

// batch gathers the sends and acknowledgements of one read, to hand to the core together.
// It is borrowed until then, so that an idle connection holds none.
type batch struct {
	now         int64 // in epoch milliseconds
	encoder     convert.Encoder
	messages    []byte // that the sends point into, end to end
	sends       [maxBatch]core.Send
	places      [maxBatch]place
	count       int
	settlements []core.Settlement
}

// place is where a send came among the frames, so that what followed can be undone if it is refused.
type place struct {
	settlements  int
	receipts     int64
	wantsReceipt bool
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func (c *conn) openBatch() *batch {
	if c.batch == nil {
		c.batch = batches.Get().(*batch)
		c.batch.now = time.Now().UnixMilli()
	}
	return c.batch
}

func (b *batch) full() bool { return b.count == maxBatch || len(b.messages) >= maxBatchBytes }

// handOver passes the batch to the core. Nothing after a refused send counts: no message may
// overtake it, and a worker that sends its result and then acknowledges its input must get that again.
func (c *conn) handOver() (err error) {
	defer c.sealReceipts()
	b := c.batch
	if b == nil {
		return nil
	}
	c.batch = nil
	sends, settlements := b.sends[:b.count], b.settlements
	var taken int
	if len(sends) > 0 {
		c.working.Set(int64(batchBytes + cap(b.messages)))
		c.wire.KeepBeating(func() { taken = c.sendUntilRefused(sends) })
		c.working.Set(0)
		c.unpaced += taken
	}
	if taken < len(sends) {
		cause, at := sends[taken].Err, b.places[taken]
		r := &refusal{text: cause.Error(), placed: true, badMessage: upload.IsBadMessage(cause)}
		if header := c.receipts.cut(at.receipts); at.wantsReceipt {
			r.headers = header
		}
		c.giveBack(settlements[at.settlements:])
		err, settlements = r, settlements[:at.settlements]
	}
	for i := range sends {
		s := &sends[i]
		if i > taken && s.Upload != nil {
			s.Upload.Abort()
		}
		s.To, s.Upload, s.Tx, s.Message.Raw = nil, nil, nil, nil
	}
	if len(settlements) > 0 {
		c.client.Settle(settlements, false)
	}
	clear(b.settlements)
	b.messages, b.count, b.settlements = b.messages[:0], 0, b.settlements[:0]
	batches.Put(b)
	return err
}

// sendUntilRefused returns how many sends came before the first refusal.
func (c *conn) sendUntilRefused(sends []core.Send) int {
	for i := range sends {
		if c.client.Send(sends[i : i+1]); c.watch != nil {
			c.watch.Sent(nil, &sends[i])
		}
		if s := &sends[i]; s.Err != nil && !askerLeft(s.To.Spec().Lifetime == core.UntilOwnerEnds, s.Err) {
			return i
		}
	}
	return len(sends)
}
