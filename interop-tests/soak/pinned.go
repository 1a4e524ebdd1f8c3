//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/peers"
)

const (
	pinnedBodySize = 256 << 10
	// pinnedBound does not depend on the traffic. It allows for the consumer's lag, the log between two checkpoints, and spare files.
	pinnedBound = 1024 * mebibyte
	oldMessage  = "the old message"
)

// pinned sends traffic through one queue while one old message waits in another.
func pinned(ctx context.Context, b *broker, traffic int64) error {
	if err := b.start(ctx); err != nil {
		return err
	}
	if _, err := b.command(ctx, "send", "old", oldMessage); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() {
		_, err := b.command(ctx, "perf", "busy", "--window=32", "--timeout=1m",
			fmt.Sprint("--size=", pinnedBodySize), fmt.Sprint("--count=", traffic/pinnedBodySize+1))
		done <- err
	}()
	var use []int64
	for len(done) == 0 || len(use) < 4 {
		use = append(use, peers.DiskUse(b.store))
		time.Sleep(50 * time.Millisecond)
	}
	if err := <-done; err != nil {
		return err
	}
	row, _ := gauge{name: "Disk, MiB", unit: mebibyte}.judge(use) // held to a bound, as the consumer's lag varies
	fmt.Printf("| Median (highest) in each quarter of %.4g GB | 1 | 2 | 3 | 4 |\n|---|--:|--:|--:|--:|\n%s\n", float64(traffic)/1e9, row)
	if peak := slices.Max(use); peak > pinnedBound {
		return fmt.Errorf("the data folder grew to %d MiB", peak/mebibyte)
	}

	if err := b.kill(ctx); err != nil {
		return err
	}
	if err := b.start(ctx); err != nil {
		return err
	}
	received, err := b.command(ctx, "receive", "old")
	if err == nil && !strings.Contains(received, oldMessage) {
		err = fmt.Errorf("received %q in place of the old message", received)
	}
	return err
}
