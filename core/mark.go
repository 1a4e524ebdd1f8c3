package core

// mark lets a crash flag what may have been delivered, without a record for each
// delivery. A durable lane delivers only up to a sequence number that is already
// in the log, and moves that number on well before reaching it.
type mark struct {
	stored uint64 // as applied
	asked  uint64 // as decided
	ticket Ticket // of the record with asked
	// withdrawn is the ticket of the last record that set the mark back. Until then, stored is about to be untrue.
	withdrawn Ticket
	// inDoubt is the highest sequence number that may have been delivered before a crash.
	inDoubt uint64
}

// The mark runs ahead by a few times the consumers' credit, within these bounds.
const minMarkLead, maxMarkLead = 8, 16 << 10

// ahead returns about the sequence number that the consumer will be at, so many messages after seq.
// A session's messages can lie far apart among those of others.
func (c *Consumer) ahead(seq, messages uint64) uint64 {
	if c.hold != nil {
		next := c.hold.session.ready.all()
		return max(seq+messages, next[min(int(messages), len(next)-1)])
	}
	return seq + messages
}

// permits reports whether a message may be delivered now. If not, the queue is dispatched again when it may.
func (l *lane) permits(seq uint64, c *Consumer) bool {
	b, m := l.queue.broker, &l.mark
	credit := uint64(c.credit)
	if c.hold == nil { // the others take from the same lane, and are likely to have as much
		credit *= uint64(len(l.queue.consumers))
	}
	lead := min(max(4*credit, minMarkLead), maxMarkLead)
	if c.ahead(seq, lead/2) > m.asked {
		l.askMark(c.ahead(seq, lead))
	}
	if seq <= m.stored && b.isCommitted(m.withdrawn) {
		return true
	}
	b.commits.group.Await(uint64(m.ticket))
	return false
}

func (l *lane) askMark(seq uint64) {
	b := l.queue.broker
	b.record = putUint(putLane(b.record[:0], l), seq)
	l.mark.asked, l.mark.ticket = seq, b.emit(recordMark, b.record)
}

// withdrawMarks is for a queue with no consumer. Once nothing is held, every
// delivery's outcome is in the log, and a crash leaves nothing in doubt.
func (q *queue) withdrawMarks() {
	for _, l := range q.lanes {
		if l.mark.asked != 0 && l.held == 0 {
			l.askMark(0)
			l.mark.withdrawn = l.mark.ticket
		}
	}
}

func (b *Broker) applyMark(d *decoder) {
	if l, seq := b.readLane(d), d.uint(); d.err == nil {
		l.mark.stored = seq
		l.queue.markDirty()
	}
}

func (b *Broker) eachDurableLane(visit func(*lane)) {
	for _, e := range b.entities.byID {
		e.eachQueue(func(q *queue) {
			for _, l := range q.lanes {
				if l.durable {
					visit(l)
				}
			}
		})
	}
}

func (b *Broker) hasMarks() bool {
	found := false
	b.eachDurableLane(func(l *lane) { found = found || l.mark.stored != 0 })
	return found
}

func (b *Broker) applyRestart() {
	if b.recovering {
		b.dropUnpublishedParcels()
	}
	b.eachDurableLane(func(l *lane) {
		l.mark = mark{inDoubt: max(l.mark.inDoubt, min(l.mark.stored, l.queue.appliedSeq))}
	})
}

// deliveryCount returns how often a message may have reached an application before.
func (s spot) deliveryCount() uint32 {
	r := s.ref()
	if r.seq <= s.page.lane.mark.inDoubt {
		return uint32(r.deliveries) + 1
	}
	return uint32(r.deliveries)
}
