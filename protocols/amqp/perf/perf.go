// Package perf is a load generator for any AMQP 1.0 broker. It sends messages
// shaped like those of Qpid JMS, and checks that each arrives once and in order.
package perf

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

const pollInterval = 5 * time.Millisecond

type run struct {
	Options
	id           uint32
	start        time.Time
	shapes       []shape
	lead         int64          // how many messages may wait at a destination before its producers pause
	conns        []*client.Conn // the consumers', then the producers'
	latencies    []histogram    // one for each consumer connection
	destinations []*destination
	producers    []*producer
	consumers    []*consumer

	measuring, timeUp atomic.Bool
	producing         atomic.Int64 // producers that have not ended
	claimed           atomic.Int64 // messages taken by a drain
}

type destination struct {
	client.Destination
	copies int64  // deliveries due for each message
	shards int64  // distinct selectors, or 1
	ledger ledger // shared by competing consumers

	sent, received atomic.Int64
}

// waiting returns how many messages the consumers have yet to get.
func (d *destination) waiting() int64 {
	if d.copies == 0 {
		return 0
	}
	return d.sent.Load() - d.received.Load()/d.copies
}

// reading is how many messages had got through at some time after the start.
type reading struct {
	at       time.Duration
	messages int64
}

// Run applies a load. Messages that are lost, repeated or out of order are not
// an error here, but [Faults] in the result.
func Run(ctx context.Context, o Options) (*Result, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	r := newRun(o)
	defer r.abort()
	if err := r.connect(ctx); err != nil {
		return nil, err
	}
	from, to, err := r.load(ctx)
	// Even after a failure, an orderly close keeps the broker from counting it against the messages.
	closeErr := r.close(ctx)
	if err != nil {
		return nil, err
	}
	if closeErr != nil {
		return nil, closeErr
	}
	return r.result(from, to), nil
}

func newRun(o Options) *run {
	r := &run{Options: o, id: rand.Uint32N(1 << runBits), shapes: o.shapes(), lead: o.backlog(), latencies: make([]histogram, o.Consumers)}
	for n, address := range o.Destinations {
		consumers := share(int64(o.links(o.Consumers)), n, len(o.Destinations))
		d := &destination{Destination: client.Destination{Address: address, Topic: o.Topic}, copies: min(consumers, 1), shards: 1}
		d.ledger.streams = map[stream]*numberSet{}
		if o.Selectors {
			d.shards = consumers
		} else if o.Topic {
			d.copies = consumers
		}
		r.destinations = append(r.destinations, d)
	}
	return r
}

// load runs the producers and consumers, and returns the two ends of the measured part.
func (r *run) load(ctx context.Context) (from, to reading, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	var workers sync.WaitGroup
	r.producing.Store(int64(r.Producers))
	r.measuring.Store(!r.timed())
	r.start = time.Now()
	for _, c := range r.consumers {
		workers.Go(func() {
			if err := c.consume(ctx); err != nil {
				stop(err)
			}
		})
	}
	for _, p := range r.producers {
		workers.Go(func() {
			if err := p.produce(ctx); err != nil {
				stop(err)
			}
			r.producing.Add(-1)
		})
	}

	from, to, err = r.watch(ctx)
	stop(err)
	// A worker may be stuck in a write to a broker that no longer reads.
	defer time.AfterFunc(r.Timeout, r.abort).Stop()
	workers.Wait()
	return from, to, err
}

// timed reports whether the clock ends the run, and not a number of messages.
func (r *run) timed() bool { return r.Count == 0 && r.Producers > 0 }

// drainsAll reports whether the run takes messages until no more come.
func (r *run) drainsAll() bool { return r.Count == 0 && r.Producers == 0 }

// watch times the run, and returns once every message is in or no more come.
func (r *run) watch(ctx context.Context) (from, to reading, err error) {
	producing := func() bool { return r.producing.Load() > 0 }
	if r.timed() {
		if !r.await(ctx, func() bool { return r.Depth == 0 || r.received() > 0 }) { // the warm-up starts at full depth
			return from, to, r.stuck()
		}
		sleep(ctx, r.Warmup)
		r.measuring.Store(true)
		from = r.read()
		select {
		case <-ctx.Done():
		case <-r.Until:
		case <-time.After(r.Duration):
		}
		to = r.read()
		r.measuring.Store(false)
		r.timeUp.Store(true)
	}
	if !r.await(ctx, func() bool { return !producing() && !r.drainsAll() && r.outstanding() == 0 }) && producing() {
		return from, to, r.stuck()
	}
	if !r.timed() {
		to = r.read()
	}
	return from, to, context.Cause(ctx)
}

// await waits until done or the end of ctx, and returns false if progress stops first.
func (r *run) await(ctx context.Context, done func() bool) bool {
	patience := r.Timeout
	if r.Rate > 0 {
		patience += time.Second / time.Duration(r.Rate)
	}
	for last, lastAt := int64(0), time.Now(); ctx.Err() == nil && !done(); sleep(ctx, pollInterval) {
		if progress := r.confirmed() + r.received(); progress != last {
			last, lastAt = progress, time.Now()
		} else if time.Since(lastAt) > patience {
			return false
		}
	}
	return true
}

func (r *run) stuck() error {
	return fmt.Errorf("stuck: nothing was confirmed or delivered for %v, after %d sends and %d deliveries",
		r.Timeout, r.confirmed(), r.received())
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (r *run) read() reading {
	if r.Consumers == 0 {
		return reading{time.Since(r.start), r.confirmed()}
	}
	return reading{time.Since(r.start), r.received()}
}

func (r *run) confirmed() (n int64) {
	for _, p := range r.producers {
		for _, o := range p.outlets {
			n += int64(o.sender.Confirmed())
		}
	}
	return n
}

func (r *run) received() (n int64) {
	for _, d := range r.destinations {
		n += d.received.Load()
	}
	return n
}

// outstanding returns how many deliveries are still due.
func (r *run) outstanding() (n int64) {
	if r.Producers == 0 {
		return max(r.Count-r.received(), 0)
	}
	for _, d := range r.destinations {
		n += max(d.sent.Load()*d.copies-d.received.Load(), 0)
	}
	return n
}
