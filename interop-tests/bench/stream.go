//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/protocols/amqp/perf"
)

const bodySize = 1024

// stream is the numbered messages from one producer to one consumer, for loads that run in this process.
// A body is text, and starts with its number and the time it was sent, in hexadecimal.
type stream struct {
	// lead is how far the producer may run ahead, so that the rate is one that the broker sustains.
	lead    int64
	ordered bool

	start             time.Time
	sent, received    atomic.Int64
	measuring, timeUp atomic.Bool

	body []byte // the producer's
	// The rest is the consumer's. All messages up to complete have come, and so have the early ones.
	complete  int64
	early     map[int64]bool
	latencies []time.Duration
}

func newStream(lead int64, ordered bool) *stream {
	return &stream{lead: lead, ordered: ordered, early: map[int64]bool{}, start: time.Now(), body: newBody()}
}

func newBody() (body []byte) {
	for len(body) < bodySize {
		body = append(body, rand.Text()...)
	}
	return body[:bodySize]
}

// goesOn waits until the consumer is near enough, and reports whether to send more.
func (s *stream) goesOn() bool {
	for s.sent.Load()-s.received.Load() > s.lead && !s.timeUp.Load() {
		time.Sleep(time.Millisecond)
	}
	return !s.timeUp.Load()
}

// next returns the next body, which is valid until the next call.
func (s *stream) next() []byte {
	s.stamp(s.body)
	return s.body
}

// stamp makes a body the next one. It may be called side by side.
func (s *stream) stamp(body []byte) {
	var stamp [16]byte
	binary.BigEndian.PutUint64(stamp[:], uint64(s.sent.Add(1)))
	binary.BigEndian.PutUint64(stamp[8:], uint64(time.Since(s.start)))
	hex.Encode(body, stamp[:])
}

// check fails for a message that is harmed, has come before, or is out of turn.
func (s *stream) check(body []byte) error {
	if len(body) != bodySize {
		return fmt.Errorf("a body came with %d bytes of %d", len(body), bodySize)
	}
	var stamp [16]byte
	if _, err := hex.Decode(stamp[:], body[:2*len(stamp)]); err != nil {
		return fmt.Errorf("a body came without its number: %w", err)
	}
	return s.arrived(int64(binary.BigEndian.Uint64(stamp[:])), time.Since(s.start)-time.Duration(binary.BigEndian.Uint64(stamp[8:])))
}

func (s *stream) arrived(got int64, latency time.Duration) error {
	switch {
	case got <= s.complete || s.early[got]:
		return fmt.Errorf("message %d came twice", got)
	case got == s.complete+1:
		for s.complete++; s.early[s.complete+1]; s.complete++ {
			delete(s.early, s.complete+1)
		}
	case s.ordered:
		return fmt.Errorf("message %d came in place of %d", got, s.complete+1)
	default:
		s.early[got] = true
	}
	if s.measuring.Load() {
		s.latencies = append(s.latencies, latency)
	}
	s.received.Add(1)
	return nil
}

// runStream measures a stream. produce returns once the time is up and all is confirmed; consume runs until its context ends.
func (b *bench) runStream(ctx context.Context, s *stream, warmup time.Duration, produce, consume func(context.Context, *stream) error) (result perf.Result, err error) {
	finished := errors.New("finished")
	ctx, stop := context.WithCancelCause(ctx)
	var producing, consuming sync.WaitGroup
	consuming.Go(func() { stop(consume(ctx, s)) })
	producing.Go(func() {
		if err := produce(ctx, s); err != nil {
			stop(err)
		}
	})
	_ = wait(ctx, warmup) // why ctx ended is looked at below
	result.Started = time.Now()
	s.measuring.Store(true)
	_ = wait(ctx, b.duration)
	s.measuring.Store(false)
	result.Seconds = time.Since(result.Started).Seconds()
	s.timeUp.Store(true)
	producing.Wait()
	for ctx.Err() == nil && s.received.Load() < s.sent.Load() {
		time.Sleep(time.Millisecond)
	}
	stop(finished)
	consuming.Wait()

	result.Sent, result.Received, result.Messages = s.sent.Load(), s.received.Load(), int64(len(s.latencies))
	if err := context.Cause(ctx); !errors.Is(err, finished) {
		return result, fmt.Errorf("%w, with %d of %d messages received", err, result.Received, result.Sent)
	}
	if result.Messages == 0 {
		return result, errNoMessages
	}
	result.Rate, result.Latency = float64(result.Messages)/result.Seconds, quantiles(s.latencies)
	return result, nil
}

// quantiles sorts latencies, of which there must be some.
func quantiles(latencies []time.Duration) *perf.Latency {
	slices.Sort(latencies)
	at := func(q float64) int64 { return latencies[int(q*float64(len(latencies)))].Microseconds() }
	return &perf.Latency{P50: at(0.5), P99: at(0.99), P999: at(0.999)}
}
