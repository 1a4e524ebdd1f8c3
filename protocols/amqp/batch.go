package amqp

import (
	"sync"

	"github.com/busbar-mq/busbar/core"
)

// maxBatch bounds one hand-over, and so how long it holds the core's lock.
const maxBatch = 256

// batch gathers the sends and settlements of one read, to hand to the core together.
// Its memory is borrowed until then, so that an idle connection holds none.
type batch struct{ *batchBuffers }

type batchBuffers struct {
	sends       [maxBatch]core.Send
	envelopes   [maxBatch]envelope
	sendCount   int
	batched     []core.Send // the messages of one Service Bus batch
	settlements []core.Settlement
	tell        bool // some settlement has a reply waiting for its ticket
}

var batchPool = sync.Pool{New: func() any { return new(batchBuffers) }}

func (b *batch) borrow() {
	if b.batchBuffers == nil {
		b.batchBuffers = batchPool.Get().(*batchBuffers)
	}
}

// nextSend returns the slot that addSend will add.
func (b *batch) nextSend() *core.Send {
	b.borrow()
	return &b.sends[b.sendCount]
}

func (c *conn) addSend(e *envelope) {
	b := c.batch
	b.envelopes[b.sendCount] = *e
	if b.sendCount++; b.sendCount == maxBatch {
		c.handOver()
	}
}

// addSettlement adds a zero settlement, for the caller to fill in.
func (b *batch) addSettlement() *core.Settlement {
	b.borrow()
	b.settlements = append(b.settlements, core.Settlement{})
	return &b.settlements[len(b.settlements)-1]
}

// handOver passes the batch to the core, and queues the answers.
func (c *conn) handOver() {
	b := c.batch.batchBuffers
	if b == nil {
		return
	}
	c.batch.batchBuffers = nil
	if len(b.settlements) > 0 || b.tell {
		c.completeReplies(c.client.Settle(b.settlements, b.tell), b.settlements)
	}
	sends, envelopes := b.sends[:b.sendCount], b.envelopes[:b.sendCount]
	if len(sends) > 0 {
		c.working.Set(batchBytes)
		c.wire.KeepBeating(func() { c.client.Send(sends) })
		c.working.Set(0)
	}
	for i := 0; c.watch != nil && i < len(sends); i++ {
		c.watch.Sent(envelopes[i].link.watched, &sends[i])
	}
	// A refusal can end a link, so those that were accepted get their answers queued first.
	for _, refused := range [...]bool{false, true} {
		for i := range sends {
			if s := &sends[i]; (s.Err != nil) == refused {
				c.answerSend(&envelopes[i], s.Ticket, s.Err)
				s.To, s.Upload, s.Tx, s.Message.Raw = nil, nil, nil, nil
			}
		}
	}
	clear(envelopes)
	clear(b.settlements)
	b.sendCount, b.settlements, b.tell = 0, b.settlements[:0], false
	batchPool.Put(b)
}
