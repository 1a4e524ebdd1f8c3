package perf

import (
	"fmt"
	"time"
)

// Result is what a run measured.
type Result struct {
	// Started, Seconds and Messages describe the measured part. Messages counts
	// deliveries, or confirmed sends if there are no consumers.
	Started  time.Time `json:"started"`
	Seconds  float64   `json:"seconds"`
	Messages int64     `json:"messages"`
	Rate     float64   `json:"rate"`
	Latency  *Latency  `json:"latency_us,omitempty"` // nil without both producers and consumers

	// The rest covers the whole run.
	Sent     int64 `json:"sent"`
	Received int64 `json:"received"` // not counting duplicated or misrouted ones
	Faults
}

// Latency is the time from send to receipt, in microseconds.
type Latency struct {
	P50  int64 `json:"p50"`
	P99  int64 `json:"p99"`
	P999 int64 `json:"p999"`
}

// Faults counts the deliveries that broke a promise.
type Faults struct {
	Missing    int64 `json:"missing"`
	Duplicated int64 `json:"duplicated"`
	OutOfOrder int64 `json:"out_of_order"` // behind a later one from the same producer
	Misrouted  int64 `json:"misrouted"`    // to a consumer whose selector does not match
}

// Err returns nil if there are no faults.
func (f Faults) Err() error {
	if f == (Faults{}) {
		return nil
	}
	return fmt.Errorf("the check failed: %d missing, %d duplicated, %d out of order, %d misrouted",
		f.Missing, f.Duplicated, f.OutOfOrder, f.Misrouted)
}

// result is called once the producers and consumers have stopped.
func (r *run) result(from, to reading) *Result {
	result := &Result{Sent: r.confirmed(), Received: r.received(), Faults: Faults{Missing: r.outstanding()}}
	var latency histogram
	for n := range r.latencies {
		latency.merge(&r.latencies[n])
	}
	var lastAt time.Duration
	for _, c := range r.consumers {
		lastAt = max(lastAt, c.lastAt)
		result.Duplicated += c.faults.Duplicated
		result.OutOfOrder += c.faults.OutOfOrder
		result.Misrouted += c.faults.Misrouted
	}
	if !r.timed() && r.Consumers > 0 {
		to = reading{lastAt, result.Received}
	}
	result.Started, result.Seconds, result.Messages = r.start.Add(from.at), (to.at - from.at).Seconds(), to.messages-from.messages
	if result.Messages > 0 {
		result.Rate = float64(result.Messages) / result.Seconds
	}
	if r.drainsAll() {
		result.Missing = r.gaps()
	} else if r.Producers > 0 && r.Consumers > 0 {
		result.Latency = &Latency{latency.quantile(0.5), latency.quantile(0.99), latency.quantile(0.999)}
	}
	return result
}

// gaps counts what a whole drain is known to have missed. One that stops at a
// count has gaps by right, where its consumers gave messages back.
func (r *run) gaps() (n int64) {
	for _, d := range r.destinations {
		for _, seen := range d.ledger.streams {
			n += seen.gaps()
		}
	}
	return n
}
