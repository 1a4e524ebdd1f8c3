//go:build linux

package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"
)

// keepsUp is the share of a fixed rate that a broker must reach for its figures to compare.
const keepsUp = 0.95

type report struct {
	measurements []*measurement
	alone        []aloneResult
	caveats      []string
}

type aloneResult struct {
	workload *workload
	figures  []figure
	err      error
}

// metric is one column of the comparison.
type metric struct {
	heading      string
	value        func(*measurement) float64
	format       func(float64) string
	moreIsBetter bool
}

var metrics = []metric{
	{"Messages/s", func(m *measurement) float64 { return m.Rate }, thousands, true},
	{"p50 ms", func(m *measurement) float64 { return float64(m.Latency.P50) / 1000 }, threeDigits, false},
	{"p99 ms", func(m *measurement) float64 { return float64(m.Latency.P99) / 1000 }, threeDigits, false},
	{"p99.9 ms", func(m *measurement) float64 { return float64(m.Latency.P999) / 1000 }, threeDigits, false},
	{"CPU µs/message", func(m *measurement) float64 { return m.cpuMicros }, threeDigits, false},
	{"Resident MB", func(m *measurement) float64 { return float64(m.resident) / 1e6 }, thousands, false},
}

func (r *report) addCaveat(text string) {
	if text != "" && !slices.Contains(r.caveats, text) {
		r.caveats = append(r.caveats, text)
	}
}

func (r *report) busbarFailures() (err error) {
	for _, m := range r.measurements {
		if m.broker.ours && m.err != nil {
			err = errors.Join(err, fmt.Errorf("%s on %s: %w", m.workload.name, m.broker.name, m.err))
		}
	}
	for _, a := range r.alone {
		if a.err != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", a.workload.name, a.err))
		}
	}
	return err
}

func (b *bench) markdown() string {
	var out strings.Builder
	if len(b.report.measurements) > 0 {
		fmt.Fprintf(&out, "\nMeasured for %v each, on %d cores that the broker shares with the load. "+
			"Messages are 1 KiB and persistent unless the workload says otherwise. "+
			"A ratio above 1 means that Busbar beats the best peer in that column.\n", b.duration, runtime.NumCPU())
		out.WriteString(b.table(false))
		if clusters := b.table(true); clusters != "" {
			out.WriteString("\nThree nodes, all on this machine and its one disk. CPU and memory are those of all three. " +
				"Clients connect to the leader unless the row says otherwise, and the ratio is the leader's.\n" + clusters)
		}
		for _, caveat := range b.report.caveats {
			out.WriteString("\n" + caveat + "\n")
		}
	}
	for _, a := range b.report.alone {
		out.WriteString("\n" + row("`"+a.workload.name+"`", busbar.title) + row("---", "--:"))
		for _, f := range a.figures {
			out.WriteString(row(f.name, f.value))
		}
		if a.err != nil {
			out.WriteString(row("Failed", a.err.Error()))
		}
	}
	return out.String()
}

// table compares the single nodes or the clusters. It is empty if none of them ran.
func (b *bench) table(clustered bool) string {
	var rows strings.Builder
	for _, w := range b.workloads {
		rows.WriteString(b.report.comparison(w, clustered))
	}
	if rows.Len() == 0 {
		return ""
	}
	headings, rule := []string{"Workload", "Broker"}, []string{"---", "---"}
	for _, column := range metrics {
		headings, rule = append(headings, column.heading), append(rule, "--:")
	}
	return "\n" + row(headings...) + row(rule...) + rows.String()
}

// comparison returns the rows for one workload.
func (r *report) comparison(w *workload, clustered bool) string {
	var rows strings.Builder
	var ours *measurement
	var peers []*measurement
	label := "`" + w.name + "`: " + w.about
	for _, m := range r.measurements {
		if m.workload != w || m.broker.clustered != clustered {
			continue
		}
		cells := make([]string, len(metrics))
		switch {
		case m.cannot != "":
			cells[0] = "cannot run: " + m.cannot
		case m.err != nil:
			cells[0] = "failed: " + m.err.Error()
		case m.Rate < keepsUp*float64(w.rate):
			cells[0] = "cannot keep up: " + thousands(m.Rate)
		default:
			for i, column := range metrics {
				cells[i] = column.format(column.value(m))
			}
			if !m.broker.ours {
				peers = append(peers, m)
			} else if m.broker != busbarFollower {
				ours = m
			}
		}
		rows.WriteString(row(append([]string{label, m.broker.title}, cells...)...))
		label = ""
	}
	if ours != nil && len(peers) > 0 {
		cells := []string{"", "**Ratio**"}
		for _, column := range metrics {
			cells = append(cells, column.ratio(ours, peers))
		}
		rows.WriteString(row(cells...))
	}
	return rows.String()
}

// ratio says how many times better ours is than the best of the peers.
func (c metric) ratio(ours *measurement, peers []*measurement) string {
	var values []float64
	for _, peer := range peers {
		values = append(values, c.value(peer))
	}
	above, below := slices.Min(values), c.value(ours)
	if c.moreIsBetter {
		above, below = c.value(ours), slices.Max(values)
	}
	if below == 0 {
		return "" // too small to measure in so short a run
	}
	return "**" + threeDigits(above/below) + "×**"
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
