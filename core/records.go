package core

import (
	"fmt"

	"github.com/busbar-mq/busbar/wal"
)

// The kinds of log record. Each holds an outcome, so applying one runs no filter
// and reads no clock. Records decided under one hold of the lock share a batch,
// which makes a fan-out or a transaction atomic. A message is named by its queue,
// lane and sequence number.
const (
	// An entity's storedSpec as JSON, which makes or changes it.
	recordEntity uint8 = iota + 1
	// entity
	recordDelete
	// A message as it arrived, or a chunk of one. The next record says what it is for.
	recordBody
	// parcel: the body before it is that parcel's next chunk.
	recordStage
	// lane, time, parcel (0 for the last body before it), 1 if these follow or else 0: expiry, due time,
	// group, deliveries, failures, flags, session, amendment; then (queue, sequence number) pairs
	recordEnqueue
	// queue, lane, then runs of (first sequence number, count)
	recordRemove
	// queue, lane, sequence number, deliveries, failures, due time, flags, further amendment
	recordReturn
	// queue, lane, sequence number, deliveries, sequence number among dead letters, further amendment
	recordDeadLetter
	// queue, lane, the highest sequence number that may be delivered
	recordMark
	// Empty: the broker started, and all that its marks allowed may have been delivered.
	recordRestart
	// subscription, the rule's name in lower case, the rule as JSON or nothing to remove it
	recordRule
	// entity, then an entry of its duplicate history
	recordSeen
	// queue, session, time, 1 if the body before it is the state or 0 to clear it
	recordSessionState
	// parcel: nothing more will be published from it. Only a cluster logs this.
	recordParcelClosed
)

func (b *Broker) applyBatch(batch *wal.Batch) error {
	for record := range batch.Records() {
		if err := b.apply(record); err != nil {
			return fmt.Errorf("a record of kind %d: %w", record.Kind, err)
		}
	}
	b.commits.lastBody, b.commits.lastCached = wal.Record{}, 0
	b.commits.position, b.commits.sealed = batch.End, batch.Len() == 0
	b.committed.Store(batch.Index)
	if batch.Len() > 0 {
		b.noteLogged(batch.Len())
	}
	return nil
}

// apply makes the change that a record describes, live or in recovery.
func (b *Broker) apply(record wal.Record) error {
	d := decoder{buf: record.Data}
	switch record.Kind {
	case recordEntity:
		return b.applyEntity(record.Data)
	case recordDelete:
		b.applyDelete(&d)
	case recordBody:
		b.commits.lastBody, b.commits.lastCached = record, 0
	case recordStage:
		b.applyStage(&d)
	case recordEnqueue:
		b.applyEnqueue(&d)
	case recordRemove:
		b.applyRemove(&d)
	case recordReturn:
		b.applyReturn(&d)
	case recordDeadLetter:
		b.applyDeadLetter(&d)
	case recordMark:
		b.applyMark(&d)
	case recordRestart:
		b.applyRestart()
	case recordRule:
		b.applyRule(&d)
	case recordSeen:
		b.applySeen(&d)
	case recordSessionState:
		b.applySessionState(&d)
	case recordParcelClosed:
		b.applyParcelClosed(&d)
	case wal.KindReserved:
	default:
		d.fail()
	}
	return d.err
}

func (b *Broker) readEntity(d *decoder) *Entity {
	e := b.entities.byID[d.uint()]
	if e == nil {
		d.fail()
	}
	return e
}

func (b *Broker) readQueue(d *decoder) *queue {
	id := d.uint()
	part := Part(id % uint64(partCount))
	e := b.entities.byID[id-uint64(part)]
	if e == nil || e.queue == nil && part != scheduled {
		d.fail()
		return nil
	}
	return e.part(part)
}

func putLane(buf []byte, l *lane) []byte { return putUint(putUint(buf, l.queue.id()), l.kind()) }

// laneKind reads the kind of a durable lane.
func (d *decoder) laneKind() uint8 { return d.below(laneKind(0, logNever)) }

func (b *Broker) readLane(d *decoder) *lane {
	q, kind := b.readQueue(d), d.laneKind()
	if d.err != nil {
		return nil
	}
	return q.lane(kind)
}

// locate finds a message that a record names. Live, its page is pinned by the
// decision; in recovery, with nobody to delay, it may have to be read.
func (b *Broker) locate(d *decoder, l *lane, seq uint64) (spot, bool) {
	if d.err != nil {
		return spot{}, false
	}
	if p := l.pageOf(seq); p != nil {
		if !p.resident() && b.recovering {
			d.abort(b.loadPageNow(p))
		}
		if at, ok := p.find(seq); ok && at.ref().state != gone {
			return at, true
		}
	}
	d.fail()
	return spot{}, false
}

// removalRun gathers removals from one lane into a single record.
type removalRun struct {
	lane         *lane
	record       []byte
	first, count uint64
}

func (b *Broker) emitRemoval(l *lane, seq uint64) Ticket {
	run := &b.commits.removals
	if run.lane != l {
		b.endRemovals()
		run.lane, run.record = l, putLane(run.record[:0], l)
		run.first, run.count = seq, 0
	}
	if seq != run.first+run.count {
		run.record = putUint(putUint(run.record, run.first), run.count)
		run.first, run.count = seq, 0
	}
	run.count++
	return b.fillingTicket()
}

func (b *Broker) endRemovals() {
	if run := &b.commits.removals; run.lane != nil {
		run.lane, run.record = nil, putUint(putUint(run.record, run.first), run.count)
		b.commits.group.Filling().Add(recordRemove, run.record)
	}
}

func (b *Broker) applyRemove(d *decoder) {
	for l := b.readLane(d); d.more(); {
		for seq, count := d.uint(), d.uint(); count > 0; seq, count = seq+1, count-1 {
			at, ok := b.locate(d, l, seq)
			if !ok {
				return
			}
			at.remove()
		}
	}
}
