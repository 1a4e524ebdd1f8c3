//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// metric is one column of the comparison.
type metric struct {
	heading string
	value   func(*measurement) float64
	format  func(float64) string
	better  direction
}

type direction int

const (
	neither direction = iota
	more
	less
)

var (
	rateMetric = metric{"Messages/s", func(m *measurement) float64 { return m.Rate }, threeDigits, more}
	p99Metric  = metric{"p99 ms", func(m *measurement) float64 { return float64(m.Latency.P99) / 1000 }, threeDigits, less}
	cpuMetric  = metric{"CPU µs/message", (*measurement).cpuMicros, threeDigits, less}
)

var metrics = []metric{
	rateMetric,
	{"p50 ms", func(m *measurement) float64 { return float64(m.Latency.P50) / 1000 }, threeDigits, less},
	p99Metric,
	{"p99.9 ms", func(m *measurement) float64 { return float64(m.Latency.P999) / 1000 }, threeDigits, less},
	cpuMetric,
	{"Resident MB", func(m *measurement) float64 { return float64(m.Resident) / 1e6 }, thousands, less},
	{"Broker's cores", func(m *measurement) float64 { return m.Cores }, threeDigits, neither},
	{"Load's cores", func(m *measurement) float64 { return m.OtherCores }, threeDigits, neither},
}

func (c metric) of(m *measurement) string { return c.format(c.value(m)) }

func (r *report) markdown() string {
	var out strings.Builder
	section := func(introduction, table string) {
		if table != "" {
			out.WriteString("\n" + introduction + "\n\n" + table)
		}
	}
	if len(r.Measurements) > 0 {
		longest := slices.MaxFunc(r.Measurements, func(a, b *measurement) int { return cmp.Compare(a.Seconds, b.Seconds) })
		fmt.Fprintf(&out, "\nMeasured for up to %.1f s each, on %d cores that the broker shares with the load. "+
			"Messages are 1 KiB and persistent unless the workload says otherwise.\n", longest.Seconds, r.Cores)
	}
	section(summaryIntroduction, summaryTable(r.standings(false)))
	section("The same for three nodes.", summaryTable(r.standings(true)))
	section("A ratio above 1 means that Busbar beats the best peer in that column. "+
		"The load's cores are all that the machine used apart from the broker.", r.table(false, false))
	section("No other broker here serves the Azure SDKs.", r.table(false, true))
	section("Three nodes, all on this machine and its one disk. CPU and memory are those of all three. "+
		"Clients connect to the leader unless the row says otherwise, and the ratio is the leader's.", r.table(true, false))
	for _, caveat := range r.Caveats {
		out.WriteString("\n" + caveat + "\n")
	}
	for _, a := range r.Alone {
		out.WriteString("\n" + row("`"+a.Workload+"`", busbar.title) + row("---", "--:"))
		for _, f := range a.Figures {
			out.WriteString(row(f.Name, f.Value))
		}
		if a.Failure != "" {
			out.WriteString(row("Failed", a.Failure))
		}
	}
	return out.String()
}

// table has the single nodes or the clusters. It is empty if none of them ran.
func (r *report) table(clustered, busbarOnly bool) string {
	var rows strings.Builder
	for _, w := range workloads {
		if w.busbarOnly == busbarOnly {
			rows.WriteString(r.comparison(w, clustered))
		}
	}
	if rows.Len() == 0 {
		return ""
	}
	headings, rule := []string{"Workload", "Broker"}, []string{"---", "---"}
	for _, column := range metrics {
		headings, rule = append(headings, column.heading), append(rule, "--:")
	}
	return row(headings...) + row(rule...) + rows.String()
}

// comparison returns the rows for one workload.
func (r *report) comparison(w *workload, clustered bool) string {
	var rows strings.Builder
	label := w.label()
	for _, m := range r.of(w, clustered) {
		cells := make([]string, len(metrics))
		if cells[0] = m.excuse(w); cells[0] == "" {
			for i, column := range metrics {
				cells[i] = column.of(m)
			}
		}
		rows.WriteString(row(append([]string{label, m.title()}, cells...)...))
		label = ""
	}
	if ours, peers := r.contenders(w, clustered); ours != nil && len(peers) > 0 {
		cells := []string{"", "**Ratio**"}
		for _, column := range metrics {
			cells = append(cells, times(column.ratio(ours, peers)))
		}
		rows.WriteString(row(cells...))
	}
	return rows.String()
}

// ratio says how many times better ours is than the best of the peers. It is 0 if that cannot be said.
func (c metric) ratio(ours *measurement, peers []*measurement) float64 {
	var values []float64
	for _, peer := range peers {
		values = append(values, c.value(peer))
	}
	var above, below float64
	switch c.better {
	case more:
		above, below = c.value(ours), slices.Max(values)
	case less:
		above, below = slices.Min(values), c.value(ours)
	}
	if below == 0 { // which can also be too little to measure in so short a run
		return 0
	}
	return above / below
}

func times(ratio float64) string {
	if ratio == 0 {
		return ""
	}
	return "**" + threeDigits(ratio) + "×**"
}

func row(cells ...string) string {
	line := "|"
	for _, cell := range cells {
		line += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
	}
	return line + "\n"
}

func thousands(n float64) string {
	digits := fmt.Sprintf("%.0f", n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func threeDigits(n float64) string {
	switch {
	case n < 10:
		return fmt.Sprintf("%.2f", n)
	case n < 100:
		return fmt.Sprintf("%.1f", n)
	}
	return thousands(n)
}

func megabytes(bytes int64) string { return thousands(float64(bytes)/1e6) + " MB" }

func milliseconds(d time.Duration) string { return thousands(d.Seconds()*1000) + " ms" }
