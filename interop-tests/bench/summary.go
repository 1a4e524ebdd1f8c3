//go:build linux

package main

import (
	"cmp"
	"slices"
	"strings"
)

// goal is how many times the best peer's rate Busbar is to reach, or how many times less CPU it is to use.
const goal = 2

const summaryIntroduction = "The goal is twice the rate of the best peer. Where the client is the limit, it is half the CPU a message " +
	"of the most frugal peer: that is at a fixed rate, and where the load uses more CPU than Busbar."

// standing is Busbar beside the best single peer on one workload.
type standing struct {
	workload            *workload
	ours, best          *measurement
	rateRatio, cpuRatio float64
}

func (r *report) standings(clustered bool) (all []standing) {
	for _, w := range workloads {
		ours, peers := r.contenders(w, clustered)
		if ours == nil || len(peers) == 0 {
			continue
		}
		best := slices.MaxFunc(peers, func(a, b *measurement) int {
			if w.rate > 0 { // then all have the same
				return cmp.Compare(b.Latency.P99, a.Latency.P99)
			}
			return cmp.Compare(a.Rate, b.Rate)
		})
		all = append(all, standing{w, ours, best, rateMetric.ratio(ours, peers), cpuMetric.ratio(ours, peers)})
	}
	return all
}

func (s standing) verdict() string {
	switch clientIsLimit := s.workload.rate > 0 || s.ours.OtherCores > s.ours.Cores; {
	case s.rateRatio >= goal:
		return "yes"
	case clientIsLimit && s.cpuRatio >= goal:
		return "yes, by CPU"
	}
	return "**no**"
}

func summaryTable(standings []standing) string {
	if len(standings) == 0 {
		return ""
	}
	table := row("Workload", "Busbar, messages/s", "Best peer", "Its messages/s", "Ratio", "CPU ratio", "Busbar's p99 ms", "Its p99 ms", "Goal met") +
		row("---", "--:", "---", "--:", "--:", "--:", "--:", "--:", "---")
	for _, s := range standings {
		product, _, _ := strings.Cut(s.best.broker().title, " ")
		table += row(s.workload.label(), rateMetric.of(s.ours), strings.TrimSpace(product+" "+s.best.Note), rateMetric.of(s.best),
			times(s.rateRatio), threeDigits(s.cpuRatio)+"×", p99Metric.of(s.ours), p99Metric.of(s.best), s.verdict())
	}
	return table
}
