//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/protocols/amqp/perf"
)

const (
	coldMessages = 3_000_000
	coldRate     = 5000 // of the other queue
)

// cold drains a backlog from the disk: half of it alone, and half beside a steady load on another queue.
// A drain takes all the CPU that there is, so flat-out live traffic is the control for what it does to that queue.
func cold(ctx context.Context, b *bench) ([]figure, error) {
	s, err := b.newServer(busbar)
	if err != nil {
		return nil, err
	}
	defer s.Remove()
	run := coldRun{backlogRun{bench: b, server: s, count: cmp.Or(b.count, coldMessages), size: bodySize}}
	err = run.all(ctx)
	return run.figures, err
}

type coldRun struct{ backlogRun }

func (r *coldRun) all(ctx context.Context) error {
	b, s := r.bench, r.server
	perfLoad := func(queue string, args ...string) func() (perf.Result, error) {
		return func() (perf.Result, error) { return runLoad(ctx, b.perfCommand(s, queue, args...)) }
	}
	half := (r.count + 1) / 2
	live := perfLoad("live", "--warmup", b.warmup.String(), "--duration", b.duration.String())
	drain := perfLoad(backlogQueue, "--producers=0", fmt.Sprint("--count=", half))
	nothing := func() (perf.Result, error) {
		return perf.Result{Started: time.Now().Add(b.warmup), Seconds: b.duration.Seconds()}, wait(ctx, b.warmup+b.duration)
	}

	if err := b.startHealthy(ctx, s); err != nil {
		return err
	}
	liveResult, err := live()
	if err != nil {
		return err
	}
	r.add("Live, messages a second", thousands(liveResult.Rate))
	alone, err := r.otherQueue(ctx, "alone", nothing)
	if err != nil {
		return err
	}
	besideLive, err := r.otherQueue(ctx, "beside flat-out live traffic", live)
	if err != nil {
		return err
	}

	if _, err := perfLoad(backlogQueue, "--consumers=0", fmt.Sprint("--count=", 2*half))(); err != nil {
		return fmt.Errorf("filling: %w", err)
	}
	s.Kill()
	r.add("Backlog", fmt.Sprintf("%s messages, %s", thousands(float64(2*half)), megabytes(peers.DiskUse(s.Store()))))
	if err := dropFromPageCache(s.Store()); err != nil {
		return err
	}
	if err := b.startHealthy(ctx, s); err != nil {
		return err
	}
	drained, err := drain()
	if err != nil {
		return fmt.Errorf("draining: %w", err)
	}
	r.add("Cold drain, messages a second", thousands(drained.Rate))
	r.add("**Cold drain / live**", times(drained.Rate/liveResult.Rate))
	besideDrain, err := r.otherQueue(ctx, "beside the cold drain", drain)
	if err != nil {
		return err
	}
	r.add("**Its p99 beside the drain / alone**", times(float64(besideDrain.P99)/float64(alone.P99)))
	r.add("**Its p99 beside the drain / beside live traffic**", times(float64(besideDrain.P99)/float64(besideLive.P99)))
	read, err := peers.DiskReads(s.PIDs()[0])
	r.add("Read from the disk since the restart", megabytes(read))
	return err
}

// otherQueue reports the latency of a steady load during the measured part of another.
func (r *coldRun) otherQueue(ctx context.Context, when string, other func() (perf.Result, error)) (*perf.Latency, error) {
	var result perf.Result
	timings, err := r.server.probe(ctx, "steady", coldRate, func() (err error) {
		result, err = other()
		return err
	})
	if err != nil {
		return nil, err
	}
	latency, err := latencyOf(timings, func(due time.Time) bool { return due.After(result.Started) && due.Before(ended(result)) })
	if err != nil {
		return nil, err
	}
	r.add(fmt.Sprintf("Another queue at %s a second, %s: p50, p99, p99.9 in ms", thousands(coldRate), when), describeLatency(latency))
	if result.Rate > 0 {
		r.add("That load meanwhile, messages a second", thousands(result.Rate))
	}
	return latency, nil
}

// dropFromPageCache makes Linux forget the files of a folder. The host of a virtual disk may still have them.
func dropFromPageCache(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		file, openErr := os.Open(filepath.Join(dir, entry.Name()))
		if openErr != nil {
			return openErr
		}
		// Only clean pages are dropped.
		err = errors.Join(err, file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
	}
	return err
}
