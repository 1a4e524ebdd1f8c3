//go:build linux

package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/protocols/amqp/perf"
)

const (
	// probeLimit ends a probe that nothing else does.
	probeLimit = time.Hour
	// usualProbeSeconds is how much of a probe there is room for from the start.
	usualProbeSeconds = 30
)

// timing is one message of a probe. It has no pointer, and room for many is made
// beforehand, so that the probe does not measure its own garbage collector.
type timing struct {
	due     int64 // in nanoseconds since 1970
	latency time.Duration
}

// probe keeps up a steady load on a queue while something else goes on, and returns each message's timing.
func (s *server) probe(ctx context.Context, queue string, rate int, meanwhile func() error) (timings []timing, err error) {
	timings = make([]timing, 0, rate*usualProbeSeconds)
	var probing sync.WaitGroup
	var probeErr error
	done := make(chan struct{})
	probing.Go(func() {
		var result *perf.Result
		result, probeErr = perf.Run(ctx, perf.Options{
			URL: s.URL(), Destinations: []string{queue}, Size: bodySize, Persistent: true, Window: 1000, Producers: 1, Consumers: 1,
			Rate: rate, Duration: probeLimit, Timeout: loadOverrun, Until: done,
			Observe: func(due time.Time, latency time.Duration) { timings = append(timings, timing{due.UnixNano(), latency}) },
		})
		if probeErr == nil {
			probeErr = result.Err()
		}
	})
	err = meanwhile()
	close(done)
	if probing.Wait(); err == nil && probeErr != nil {
		err = fmt.Errorf("the steady load: %w", probeErr)
	}
	return timings, err
}

// latencyOf describes the messages that were due at the times that count.
func latencyOf(timings []timing, counts func(due time.Time) bool) (*perf.Latency, error) {
	var latencies []time.Duration
	for _, t := range timings {
		if counts(time.Unix(0, t.due)) {
			latencies = append(latencies, t.latency)
		}
	}
	if len(latencies) == 0 {
		return nil, errNoMessages
	}
	return quantiles(latencies), nil
}

func describeLatency(l *perf.Latency) string {
	return fmt.Sprintf("%s, %s, %s", threeDigits(float64(l.P50)/1000), threeDigits(float64(l.P99)/1000), threeDigits(float64(l.P999)/1000))
}

func wait(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
