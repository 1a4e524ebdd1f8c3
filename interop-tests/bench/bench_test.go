//go:build linux

package main

import (
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"path/filepath"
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

func measured(workload string, br *broker, rate, cores, otherCores float64) *measurement {
	return &measurement{
		Workload: workload, Broker: br.name, Cores: cores, OtherCores: otherCores, Resident: 1e6,
		Result: perf.Result{Rate: rate, Latency: &perf.Latency{P50: 1, P99: 1, P999: 1}},
	}
}

func TestRatiosAreToTheBestPeerInEachColumn(t *testing.T) {
	r := report{Measurements: []*measurement{
		measured("sync", busbar, 6000, 0.012, 1), measured("sync", artemis, 2000, 0.02, 1), measured("sync", classic, 1000, 0.001, 1),
		{Workload: "sync", Broker: rabbitMQ.name, Failure: "a|b"},
	}}
	got := r.comparison(workloadNamed("sync"), false)
	for _, want := range []string{"| Busbar | 6,000 |", `failed: a\|b`, "| **Ratio** | **3.00×** | **1.00×** | **1.00×** | **1.00×** | **0.50×** |"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in\n%s", want, got)
		}
	}
	if err := r.busbarFailures(); err != nil {
		t.Errorf("a peer's failure failed the run: %v", err)
	}
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		ours *measurement
		want string
	}{
		{measured("sync", busbar, 10_000, 1.5, 0.5), "yes"},
		{measured("sync", busbar, 6000, 0.5, 1.5), "yes, by CPU"},
		{measured("sync", busbar, 6000, 0.5, 0.4), "**no**"},
		{measured("sync", busbar, 6000, 0.9, 1.1), "**no**"},
		{measured("steady", busbar, 5000, 0.4, 0.3), "yes, by CPU"},
	} {
		r := report{Measurements: []*measurement{c.ours, measured(c.ours.Workload, classic, 100, 1, 1), measured(c.ours.Workload, artemis, 5000, 1, 1)}}
		if s := r.standings(false)[0]; s.verdict() != c.want || s.best.Broker != artemis.name {
			t.Errorf("%+v: %s beside %s", c.ours, s.verdict(), s.best.Broker)
		}
	}
}

func TestSavedRunsAreMergedAndCharted(t *testing.T) {
	dir := t.TempDir()
	var b bench
	for i, measurements := range [][]*measurement{
		{measured("sync", artemis, 1000, 1, 1), measured("sync", busbar, 1111, 1, 1)},
		{measured("sync", busbar, 3000, 1, 1)},
	} {
		b.saved = append(b.saved, filepath.Join(dir, fmt.Sprint(i)))
		if err := (&report{Cores: 2, Measurements: measurements}).save(b.saved[i]); err != nil {
			t.Fatal(err)
		}
	}
	b.chartTo = filepath.Join(dir, "chart.svg")
	if err := b.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := b.report.markdown(); !strings.Contains(got, "| `sync`: one send in flight | 3,000 | Artemis | 1,000 | **3.00×** |") || strings.Contains(got, "1,111") {
		t.Error(got)
	}
	var svg struct {
		Texts []string `xml:"text"`
	}
	if text, _ := os.ReadFile(b.chartTo); xml.Unmarshal(text, &svg) != nil || !slices.Contains(svg.Texts, "3.00×") {
		t.Errorf("the chart is %s", text)
	}
	if b.report.load(b.chartTo) == nil {
		t.Error("a chart was taken for results")
	}
}

func TestUpkeepIsToldFromTraffic(t *testing.T) {
	start := time.Now()
	at := func(ms time.Duration) time.Time { return start.Add(ms * time.Millisecond) }
	u := findUpkeep([]fileChange{
		{at(-50), "checkpoint", false}, {at(50), "2.log", false}, {at(205), "checkpoint.tmp", false}, {at(250), "checkpoint", false},
		{at(450), "1.log.kept", false}, {at(650), "1.log", true},
	}, start)
	if got := slices.Sorted(maps.Keys(u.intervals)); !slices.Equal(got, []int{1, 2, 4, 6}) || u.checkpoints != 1 || u.squeezes != 1 {
		t.Errorf("got %+v", u)
	}
}

func TestClustersAreComparedWithEachOther(t *testing.T) {
	b := bench{clustersOnly: true}
	if err := b.choose([]string{"sync"}); err != nil || !slices.Equal(b.brokers, []*broker{busbarCluster, busbarFollower, rabbitMQCluster}) {
		t.Fatalf("%d brokers, %v", len(b.brokers), err)
	}
	for br, rate := range map[*broker]float64{busbar: 900, rabbitMQ: 800, busbarCluster: 400, busbarFollower: 300, rabbitMQCluster: 100} {
		b.report.add(measured("sync", br, rate, 1, 1))
	}
	if got := b.report.table(true, false); !strings.Contains(got, "| **Ratio** | **4.00×** |") || strings.Contains(got, "900") {
		t.Error(got)
	}
}

func TestCPUIsInterpolated(t *testing.T) {
	start := time.Unix(0, 0)
	record := samples{{at: start}, {at: start.Add(time.Second), cpu: 100}, {at: start.Add(2 * time.Second), cpu: 300}}
	if mid, end := record.at(start.Add(1500*time.Millisecond)).cpu, record.at(start.Add(time.Hour)).cpu; mid != 200 || end != 300 {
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
