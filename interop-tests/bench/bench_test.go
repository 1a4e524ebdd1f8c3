//go:build linux

package main

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/protocols/amqp/perf"
)

func TestChoose(t *testing.T) {
	var b bench
	if err := b.choose([]string{"artemis", "sync", "busbar"}); err != nil || len(b.brokers) != 2 || len(b.workloads) != 1 {
		t.Errorf("%d brokers, %d workloads, %v", len(b.brokers), len(b.workloads), err)
	}
	if err := b.choose(nil); err != nil || len(b.brokers) != len(brokers) || len(b.workloads) != len(workloads)-1 {
		t.Errorf("by default: %d brokers, %d workloads, %v", len(b.brokers), len(b.workloads), err)
	}
	for _, names := range [][]string{{"snyc"}, {"rabbitmq", "jms-tx"}, {"artemis", "backlog"}} {
		if b.choose(names) == nil {
			t.Errorf("%q was accepted", names)
		}
	}
}

func TestRatiosAreToTheBestPeerInEachColumn(t *testing.T) {
	w := &workload{name: "w"}
	measured := func(br *broker, rate, cpu float64) *measurement {
		return &measurement{workload: w, broker: br, cpuMicros: cpu, resident: 1e6, Result: perf.Result{Rate: rate, Latency: &perf.Latency{P50: 1, P99: 1, P999: 1}}}
	}
	r := report{measurements: []*measurement{
		measured(busbar, 6000, 2), measured(artemis, 2000, 10), measured(classic, 1000, 1),
		{workload: w, broker: rabbitMQ, err: errors.New("a|b")},
	}}
	got := r.comparison(w, false)
	for _, want := range []string{"| Busbar | 6,000 |", `failed: a\|b`, "| **Ratio** | **3.00×** | **1.00×** | **1.00×** | **1.00×** | **0.50×** |"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in\n%s", want, got)
		}
	}
	if err := r.busbarFailures(); err != nil {
		t.Errorf("a peer's failure failed the run: %v", err)
	}
}

func TestClustersAreComparedWithEachOther(t *testing.T) {
	b := bench{clustersOnly: true}
	if err := b.choose([]string{"sync"}); err != nil || !slices.Equal(b.brokers, []*broker{busbarCluster, busbarFollower, rabbitMQCluster}) {
		t.Fatalf("%d brokers, %v", len(b.brokers), err)
	}
	for br, rate := range map[*broker]float64{busbar: 900, rabbitMQ: 800, busbarCluster: 400, busbarFollower: 300, rabbitMQCluster: 100} {
		b.report.measurements = append(b.report.measurements, &measurement{workload: b.workloads[0], broker: br, Result: perf.Result{Rate: rate, Latency: &perf.Latency{}}})
	}
	if got := b.table(true); !strings.Contains(got, "| **Ratio** | **4.00×** |") || strings.Contains(got, "900") {
		t.Error(got)
	}
}

func TestCPUIsInterpolated(t *testing.T) {
	start := time.Unix(0, 0)
	record := samples{{at: start}, {at: start.Add(time.Second), cpu: 100}, {at: start.Add(2 * time.Second), cpu: 300}}
	if mid, end := record.cpuAt(start.Add(1500*time.Millisecond)), record.cpuAt(start.Add(time.Hour)); mid != 200 || end != 300 {
		t.Errorf("got %d and %d", mid, end)
	}
}

func TestReadsOwnMemory(t *testing.T) {
	peak, err := peers.PeakMemory(os.Getpid())
	if resident := takeSample([]int{os.Getpid()}).resident; err != nil || peak < 1<<20 || resident < 1<<20 {
		t.Errorf("peak %d, resident %d, %v", peak, resident, err)
	}
}

func TestStreamNoticesLossAndRepeats(t *testing.T) {
	s := newStream(3, true)
	first, second, third := slices.Clone(s.next()), slices.Clone(s.next()), slices.Clone(s.next())
	if err := s.check(first); err != nil {
		t.Fatal(err)
	}
	for name, body := range map[string][]byte{"a repeat": first, "a gap": third, "a cut body": second[:20]} {
		if s.check(body) == nil {
			t.Errorf("%s passed", name)
		}
	}
	s.ordered = false
	if s.check(third) != nil || s.check(third) == nil || s.check(second) != nil || s.check(third) == nil {
		t.Error("in any order, each message must pass just once")
	}
}
