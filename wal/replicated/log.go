package replicated

import (
	"errors"
	"maps"
	"sync/atomic"

	"github.com/busbar-mq/busbar/wal"
)

// ErrNotLeader says that the node does not lead, or no longer. A batch that met it may still be committed by the next leader.
var ErrNotLeader = errors.New("this node is not the cluster's leader")

// Log is a wal.Log whose batches are replicated. It serves the Machine of one life.
type Log struct {
	*wal.Log
	life    *life
	ended   chan struct{}
	damaged atomic.Bool
	// keepFrom is the first log segment with entries that Raft may read.
	keepFrom atomic.Uint64
}

type proposal struct {
	batch     *wal.Batch
	index     uint64
	committed chan struct{}
}

// Append stores a batch, and returns once this node and a majority have synced it.
// The batch keeps its Index, which is the caller's own count; its End has the log's.
func (l *Log) Append(batch *wal.Batch) error {
	p := &proposal{batch: batch, committed: make(chan struct{})}
	defer func(own uint64) { batch.Index = own }(batch.Index)
	l.life.later(func() { l.life.propose(p) })
	select {
	case <-p.committed:
		return nil
	case <-l.ended:
		return ErrNotLeader
	}
}

// Segments returns those that the caller may free or squeeze.
func (l *Log) Segments() map[wal.Segment]wal.SegmentInfo {
	segments, keepFrom := l.Log.Segments(), wal.Segment(l.keepFrom.Load())
	maps.DeleteFunc(segments, func(segment wal.Segment, _ wal.SegmentInfo) bool {
		return segment.Kind() == wal.KindLog && segment >= keepFrom
	})
	return segments
}

// ReportDamage says that this node cannot read something that it has stored. It does not block.
func (l *Log) ReportDamage() { l.damaged.Store(true) }

// Close does nothing: the files are the node's to close.
func (l *Log) Close() error { return nil }
