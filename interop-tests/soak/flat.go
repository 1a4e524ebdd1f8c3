//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/interop-tests/soak/load"
)

const (
	samplePeriod = 5 * time.Second
	mebibyte     = 1 << 20
	// recovery is how long clients may still stumble over the last kill.
	recovery = time.Minute
)

// A gauge is something that a leak would raise.
type gauge struct {
	name string
	unit int64
	// slack is how much higher its median may be in the last quarter of the calm stretch than in the second.
	slack int64
	read  func(ctx context.Context, b *broker) (int64, error)
}

var gauges = []gauge{
	{"Live heap, MiB", mebibyte, 4, liveHeap},
	{"Resident memory, MiB", mebibyte, 24, func(_ context.Context, b *broker) (int64, error) { return peers.Memory(b.PIDs()[0]) }},
	{"Goroutines", 1, 8, func(ctx context.Context, b *broker) (int64, error) {
		return load.SumMetrics(ctx, b.Address, "busbar_goroutines")
	}},
	{"Open files", 1, 8, func(_ context.Context, b *broker) (int64, error) {
		files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", b.PIDs()[0]))
		return int64(len(files)), err
	}},
	{"Disk, MiB", mebibyte, 64, func(_ context.Context, b *broker) (int64, error) { return peers.DiskUse(b.store), nil }},
}

// liveHeap is taken just after a garbage collection.
func liveHeap(ctx context.Context, b *broker) (bytes int64, err error) {
	profile, err := load.Get(ctx, b.Address, "/debug/pprof/heap?gc=1&debug=1")
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(profile, "# HeapAlloc = ")
	_, err = fmt.Sscan(value, &bytes)
	return bytes, err
}

// watch samples the gauges of an undisturbed broker. None may grow, and no client may fail.
func watch(ctx context.Context, b *broker, l *load.Load, duration time.Duration) error {
	series := make([][]int64, len(gauges))
	start := time.Now()
	for time.Since(start) < duration {
		if err := errors.Join(sleep(ctx, samplePeriod), l.Err()); err != nil {
			return err
		}
		for i, g := range gauges {
			value, err := g.read(ctx, b)
			if err != nil {
				return fmt.Errorf("%s: %w", g.name, err)
			}
			series[i] = append(series[i], value)
		}
	}
	var faults []error
	fmt.Printf("\n| Median (highest) in each quarter of %v without kills | 1 | 2 | 3 | 4 |\n|---|--:|--:|--:|--:|\n", duration)
	for i, g := range gauges {
		row, err := g.judge(series[i])
		fmt.Println(row)
		faults = append(faults, err)
	}
	for _, failure := range l.Failures() {
		if failure.At.Sub(start) > recovery {
			return errors.Join(append(faults, fmt.Errorf("with no kill to blame, %s: %w", failure.Client, failure.Err))...)
		}
	}
	return errors.Join(faults...)
}

// judge leaves out the first quarter, in which caches fill.
func (g gauge) judge(samples []int64) (row string, err error) {
	var medians [4]int64
	row = "| " + g.name + " |"
	for i := range medians {
		quarter := slices.Sorted(slices.Values(samples[i*len(samples)/4 : (i+1)*len(samples)/4]))
		medians[i] = quarter[len(quarter)/2]
		row += fmt.Sprintf(" %.4g (%.4g) |", float64(medians[i])/float64(g.unit), float64(slices.Max(quarter))/float64(g.unit))
	}
	if medians[3]-medians[1] > g.slack*g.unit {
		err = fmt.Errorf("not flat: %s", row)
	}
	return row, err
}
