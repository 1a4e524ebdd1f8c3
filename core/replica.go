package core

import (
	"context"
	"math"

	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/replicated"
)

// Service is what serves clients from the broker of whichever node leads.
type Service interface {
	// Serve returns once ctx has ended and nothing uses the broker any more. Each leadership has a broker of its own.
	Serve(ctx context.Context, b *Broker)
	// Drop cuts off the clients of Serve, without a word and without waiting. It comes first when leadership is
	// lost: what they have in flight is in doubt, and only a lost connection tells them so. It may come before Serve.
	Drop(b *Broker)
}

// Replicate runs the broker as one node of a cluster, of which config needs only Name, Peers and Transport.
// While the node follows, its broker is one that never ends its recovery.
func Replicate(options Options, config replicated.Config, service Service) (*replicated.Node, error) {
	options = options.withDefaults()
	config.Disk, config.Options = options.Disk, options.logOptions()
	config.Open = func(log *replicated.Log, checkpoint wal.Checkpoint) (replicated.Machine, error) {
		b := newBroker(options, log)
		b.replicated = true
		if err := b.restoreCheckpoint(checkpoint); err != nil {
			return nil, err
		}
		if err := b.requireSegments(); err != nil {
			return nil, err
		}
		b.startMaintenance()
		return replica{b, service}, nil
	}
	config.Verify = func(disk wal.Disk) error {
		received := options
		received.Disk = disk
		report, err := Check(received)
		if err != nil {
			return err
		}
		return report.Err()
	}
	return replicated.Start(config)
}

// replica is a broker as a replicated.Machine.
type replica struct {
	*Broker
	service Service
}

func (r replica) Apply(batch *wal.Batch) error {
	b := r.Broker
	b.lock()
	defer b.mu.Unlock()
	for b.err == nil && b.maintenance.refusal == nil && b.overloaded(math.MaxInt) { // catching up must not outrun the checkpoints
		b.considerMaintenance()
		b.progress.Wait()
	}
	if b.err == nil {
		if err := b.applyBatch(batch); err != nil {
			b.fail(err)
		}
		b.considerMaintenance()
	}
	return b.err
}

func (r replica) Lead() error {
	r.lock()
	r.endRecovery()
	r.mu.Unlock()
	return r.begin()
}

func (r replica) Serve(ctx context.Context) {
	r.service.Serve(ctx, r.Broker)
	_ = r.finish() // it fails only if leadership is lost, which is as a crash
}

func (r replica) Snapshot(upTo wal.Position, own uint64, use func(*wal.Backup) error) error {
	r.mu.Lock()
	for r.err == nil && r.commits.position.Index < own { // it is committed, and about to be applied
		r.progress.Wait()
	}
	if r.err == nil && r.commits.position.Index < upTo.Index { // what lies between is the cluster's own
		r.commits.position = upTo
	}
	r.mu.Unlock()
	return r.backUpApplied(use)
}

func (r replica) Released() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reclaimSoon()
}

func (r replica) Depose() {
	r.service.Drop(r.Broker)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fail(replicated.ErrNotLeader)
}
