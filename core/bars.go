package core

import "slices"

// A bar keeps a message from a consumer that has turned it down. It lasts as long as both, and that consumer pays for it.

func (q *queue) bar(seq uint64, consumer uint32) {
	for c := range q.consumers {
		if c.id != consumer {
			continue
		}
		if q.barred == nil {
			q.barred = map[uint64][]*Consumer{}
		}
		q.barred[seq] = append(q.barred[seq], c)
		c.bars++
		return
	}
}

func (q *queue) isBarred(seq uint64, c *Consumer) bool {
	return c.bars > 0 && slices.Contains(q.barred[seq], c)
}

// liftBarsOn is for a message that leaves the queue.
func (q *queue) liftBarsOn(seq uint64) {
	for _, c := range q.barred[seq] {
		c.bars--
	}
	if delete(q.barred, seq); len(q.barred) == 0 {
		q.barred = nil
	}
}

// liftBarsOf is for a consumer that leaves it. The others' go into a new map, since one never shrinks.
func (q *queue) liftBarsOf(c *Consumer) {
	if c.bars == 0 {
		return
	}
	left := map[uint64][]*Consumer{}
	for seq, consumers := range q.barred {
		if consumers = without(consumers, c); len(consumers) > 0 {
			left[seq] = consumers
		}
	}
	q.barred, c.bars = left, 0
}
