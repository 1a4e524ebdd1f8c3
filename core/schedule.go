package core

import "slices"

// Schedule stores whole messages until their scheduled times, as a Service Bus client's, and
// returns the sequence numbers that cancel them. A duplicate gets 0. tx may be nil. Any goroutine may call it.
//
// A transaction's caller needs the numbers before it commits, so its messages are stored
// at once with flagStuck, which the commit lifts. After a crash, those that still have it are discarded.
// Only the commit can tell which are duplicates, so those get numbers too.
func (e *Entity) Schedule(messages [][]byte, tx *Tx) ([]uint64, error) {
	b := e.broker
	c := b.Connect("", func() {})
	c.ServiceBus = true
	sends := make([]Send, len(messages))
	for i, raw := range messages {
		if err := sends[i].Message.Parse(raw); err != nil || len(raw) == 0 {
			return nil, Errorf(Invalid, "message %d of the request is malformed: %v", i+1, err)
		}
		sends[i].To, sends[i].Tx = e, tx
	}
	for i := range sends {
		c.uploadWhole(&sends[i])
	}
	numbers := make([]uint64, len(sends))
	err := b.change(func() (Ticket, error) {
		ticket, err := c.sendTogether(sends, true)
		for i := 0; i < len(numbers) && err == nil; i++ {
			numbers[i] = b.publications[i].seq
		}
		return ticket, err
	})
	if err != nil || tx == nil {
		return numbers, err
	}
	keys := map[uint64]historyKey{}
	for i := range sends {
		if key, ok := historyKeyOf(&sends[i].Message); ok {
			keys[numbers[i]] = key
		}
	}
	commit := func(at spot) Ticket {
		if key, ok := keys[at.ref().seq]; ok && e.properties.DetectDuplicates && e.isRepeat(key, true) {
			return b.discard(at)
		}
		return b.giveBack(at, comeback{due: at.ref().due})
	}
	return numbers, e.withScheduled(numbers, tx, commit, b.discard)
}

// isOrphan reports whether a message was scheduled by a transaction that an earlier run never committed.
func (s spot) isOrphan() bool {
	return s.ref().flags&flagStuck != 0 && s.queue().part == scheduled && s.ref().seq <= s.queue().recoveredSeq
}

// CancelScheduled removes scheduled messages, or none if one is not waiting. tx may be nil. Any goroutine may call it.
func (e *Entity) CancelScheduled(numbers []uint64, tx *Tx) error {
	numbers = slices.DeleteFunc(slices.Clone(numbers), func(seq uint64) bool { return seq == 0 })
	return e.withScheduled(numbers, tx, e.broker.discard, putBack)
}

// withScheduled holds scheduled messages until it is known which of two things to do with each.
func (e *Entity) withScheduled(numbers []uint64, tx *Tx, commit, rollBack func(spot) Ticket) error {
	b := e.broker
	return b.change(func() (Ticket, error) {
		if e.ended != nil {
			return 0, e.errGone()
		}
		taken, err := b.takeNumbered(e.part(scheduled), numbers, "scheduled", func(at spot) bool {
			return at.ref().state == delayed || at.ref().state == ready
		})
		if err != nil {
			return 0, err
		}
		return tx.perform(len(taken), txStep{
			commit:   func() Ticket { return decideEach(taken, commit) },
			rollBack: func() Ticket { return decideEach(taken, rollBack) },
		})
	})
}
