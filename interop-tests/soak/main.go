//go:build linux

// Soak runs long tests against the busbar binary on loopback. docs/durability.md describes them.
//
//	soak [flags] mixed    real clients, with random kills
//	soak [flags] pinned   much traffic past one old message
//	soak [flags] full     a small file system that fills up
package main

import (
	"context"
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatalln("soak:", err)
	}
}

func run(ctx context.Context) error {
	binary := pflag.String("busbar", "bin/busbar", "the busbar binary")
	parent := pflag.String("data", os.TempDir(), "where to make the data folder, which is kept after a failure")
	duration := pflag.Duration("duration", 20*time.Minute, "mixed: how long to run; 10m or more is needed to judge flatness")
	seed := pflag.Uint64("seed", rand.Uint64(), "mixed: chooses the times of the kills")
	gigabytes := pflag.Int64("gigabytes", 20, "pinned: how much traffic to send")
	small := pflag.String("small", "", "full: a folder on a file system of 48 MiB to 1 GiB that may be filled; without it, mount some, as only root may")
	pflag.Parse()
	test := map[string]func(*broker) error{
		"mixed":  func(b *broker) error { return longMixed(*duration, *seed).run(ctx, b) },
		"pinned": func(b *broker) error { return pinned(ctx, b, *gigabytes*1e9) },
		"full": func(b *broker) error {
			if *small == "" {
				return fullOnMounts(ctx, b)
			}
			return full(ctx, b, *small)
		},
	}[pflag.Arg(0)]
	if test == nil || pflag.NArg() != 1 {
		return errors.New("name one test: mixed, pinned or full")
	}
	path, err := filepath.Abs(*binary)
	if err != nil {
		return err
	}
	b, err := newBroker(path, *parent)
	if err != nil {
		return err
	}
	err = test(b)
	if err != nil {
		b.Kill()
		log.Println("the broker's data and log are in", b.Dir)
		return err
	}
	b.Remove()
	return nil
}
