package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/busbar-mq/busbar/wal"
)

// A checkpoint's state is the applied state, with pages by summary only:
//
//	last entity ID, last parcel
//	entities, by ID: each its storedSpec as JSON, its rules and its duplicate history's blocks
//	queues: each its ID, last sequence number, sessions and durable lanes;
//	    each lane its kind, mark, highest number in doubt and page summaries
//	parcels: each its ID and its chunks' locations
//
// Pages that changed since the last checkpoint go into one new sheet; the others stay where they are.

// checkpoint stores the applied state and then reclaims what it no longer needs.
// It is called without the lock.
func (b *Broker) checkpoint(effort reclaimEffort) error {
	b.checkpointing <- struct{}{}
	defer func() { <-b.checkpointing }()
	_, err := b.storeCheckpoint(effort)
	return err
}

func (b *Broker) storeCheckpoint(effort reclaimEffort) (wal.Checkpoint, error) {
	files := b.log.Segments()
	b.lock()
	if b.err != nil { // the state may hold half a batch
		defer b.mu.Unlock()
		return wal.Checkpoint{}, b.err
	}
	b.paging.lastSheet = b.paging.lastSheet.Next()
	sheet := wal.NewSheet(b.paging.lastSheet, 0)
	b.paging.unwritten = sheet.Segment
	checkpoint := wal.Checkpoint{Position: b.commits.position, State: b.snapshot(sheet)}
	plan := b.planReclaim(files, checkpoint.Position, effort)
	b.maintenance.logged, b.maintenance.released = 0, 0
	b.maintenance.stateSize = len(checkpoint.State)
	b.mu.Unlock()

	var err error
	if sheet.Len() > 0 {
		err = b.log.WriteSheet(sheet)
	}
	b.lock()
	b.paging.unwritten = 0
	if err != nil {
		b.unstoreSheet(sheet.Segment)
	}
	b.mu.Unlock()
	if err == nil {
		err = b.log.WriteCheckpoint(checkpoint)
	}
	if err == nil {
		err = b.reclaim(plan)
	}
	return checkpoint, err
}

// unstoreSheet marks the pages of a sheet that could not be written as changed again.
func (b *Broker) unstoreSheet(sheet wal.Segment) {
	for at := b.paging.resident.Front(); at != nil; at = at.Next() {
		if p := at.Value.(*page); p.stored != nil && p.stored.location.Segment == sheet {
			b.unstore(p)
		}
	}
	for _, e := range b.entities.byID {
		e.history.unstoreSheet(sheet)
	}
}

func (b *Broker) snapshot(sheet *wal.Sheet) []byte {
	var entities []*Entity
	var queues []*queue
	for _, id := range slices.Sorted(maps.Keys(b.entities.byID)) { // a topic comes before its subscriptions
		if e := b.entities.byID[id]; e.stored != nil {
			entities = append(entities, e)
			e.eachQueue(func(q *queue) { queues = append(queues, q) })
		}
	}
	state := make([]byte, 0, b.maintenance.stateSize*9/8)
	state = putUint(putUint(putUint(state, b.entities.lastID), b.bodies.lastParcel), len(entities))
	for _, e := range entities {
		state = e.history.snapshot(e.snapshotRules(putBytes(state, e.stored)), sheet)
	}
	state = putUint(state, len(queues))
	for _, q := range queues {
		state = b.snapshotQueue(state, q, sheet)
	}
	for id, s := range b.bodies.segments {
		if len(s.chunks) > 0 && s.chunks[0].Segment.Kind() == wal.KindLog {
			state = putUint(putUint(state, id), len(s.chunks))
			for _, chunk := range s.chunks {
				state = putLocation(state, chunk.Location)
			}
		}
	}
	return state
}

func countFunc[T any](items []T, counts func(T) bool) int {
	n := 0
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

func (b *Broker) snapshotQueue(state []byte, q *queue, sheet *wal.Sheet) []byte {
	state = q.sessions.snapshot(putUint(putUint(state, q.id()), q.appliedSeq))
	state = putUint(state, countFunc(q.lanes, func(l *lane) bool { return l.durable }))
	for _, l := range q.lanes {
		if !l.durable {
			continue
		}
		state = putUint(putUint(putUint(state, l.kind()), l.mark.stored), l.mark.inDoubt)
		state = putUint(state, countFunc(l.pages, func(p *page) bool { return p.storable() > 0 }))
		for _, p := range l.pages {
			if p.storable() == 0 {
				continue
			}
			if p.stored == nil {
				b.record, p.stored = p.encode(b.record[:0])
				p.stored.location = sheet.Add(b.record)
				b.hold(p.stored.location)
			}
			state = p.stored.appendSummary(state)
		}
	}
	return state
}

// recover rebuilds the applied state from the checkpoint and the log after it.
func (b *Broker) recover(checkpoint wal.Checkpoint, log *wal.Log) error {
	if err := b.restoreCheckpoint(checkpoint); err != nil {
		return err
	}
	if err := log.Replay(b.applyBatch); err != nil {
		return err
	}
	b.endRecovery()
	return b.requireSegments()
}

func (b *Broker) restoreCheckpoint(checkpoint wal.Checkpoint) error {
	if err := b.restore(checkpoint.State); err != nil {
		return fmt.Errorf("reading the checkpoint in %s: %w", b.options.Disk.Path(""), err)
	}
	b.commits.position, b.commits.sealed = checkpoint.Position, true
	b.committed.Store(checkpoint.Position.Index)
	b.commits.group = wal.NewGroup(checkpoint.Position)
	return nil
}

// endRecovery readies the applied state for decisions of the broker's own.
func (b *Broker) endRecovery() {
	b.commits.group = wal.NewGroup(b.commits.position)
	b.dropUnpublishedParcels()
	b.entities.eachQueue(func(q *queue) {
		if q.sessions != nil {
			q.sessions.forgetEmpty()
		}
	})
	b.recovering = false
}

func (b *Broker) requireSegments() error {
	for _, id := range slices.Sorted(maps.Keys(b.bodies.segments)) {
		if id.Kind() == wal.KindVirtual {
			continue
		}
		if err := b.log.Require(id); err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) restore(state []byte) error {
	if len(state) == 0 { // a new folder
		return nil
	}
	d := &decoder{buf: state}
	b.entities.lastID, b.bodies.lastParcel = d.uint(), wal.Segment(d.uint())
	if !validEntityID(b.entities.lastID+uint64(partCount)) || b.bodies.lastParcel.Kind() != wal.KindVirtual {
		return errMalformed
	}
	for range d.count() {
		e, err := b.restoreEntity(d.bytes())
		if err != nil {
			return cmp.Or(d.err, err)
		}
		for range d.count() {
			e.restoreRule(d)
		}
		e.restoreHistory(d)
	}
	for range d.count() {
		if q := b.readQueue(d); q != nil {
			b.restoreQueue(d, q)
		}
	}
	for d.more() {
		id := wal.Segment(d.uint())
		for range d.count() {
			chunk := d.location()
			if id.Kind() != wal.KindVirtual || chunk.Segment.Kind() != wal.KindLog {
				return errMalformed
			}
			b.addChunk(id, blob{Location: chunk})
		}
	}
	for id, s := range b.bodies.segments {
		if id.Kind() == wal.KindVirtual && len(s.chunks) == 0 {
			d.fail()
		}
	}
	b.maintenance.stateSize = len(state)
	return d.err
}

func (b *Broker) restoreQueue(d *decoder, q *queue) {
	q.appliedSeq = d.uint()
	q.lastSeq = q.appliedSeq
	q.restoreSessions(d)
	for range d.count() {
		l := q.lane(d.laneKind())
		l.mark = mark{stored: d.uint(), inDoubt: d.uint()}
		for range d.count() {
			stored := readSummary(d)
			if d.err != nil || !l.canAppend(stored.last) {
				d.fail()
				return
			}
			p := &page{lane: l, last: stored.last, live: stored.live, stored: stored}
			l.pages = append(l.pages, p)
			p.count(ready, stored.ready)
			q.account(stored.live, stored.bytes)
			b.hold(stored.location)
			for _, use := range stored.uses {
				b.holdBytes(use.segment, use.bytes)
			}
			b.setWake(p, stored.wakeAt)
			if q.sessions != nil && d.err == nil && !b.salvaging {
				d.abort(q.sessions.index(p))
			}
		}
	}
}
