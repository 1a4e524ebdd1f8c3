//go:build linux

// Soak runs long tests against the busbar binary on loopback. docs/durability.md describes them.
//
//	soak [flags] mixed    real clients, with random kills
//	soak [flags] pinned   much traffic past one old message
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
	pflag.Parse()
	if pflag.NArg() != 1 || pflag.Arg(0) != "mixed" && pflag.Arg(0) != "pinned" {
		return errors.New("name one test: mixed or pinned")
	}
	path, err := filepath.Abs(*binary)
	if err != nil {
		return err
	}
	b, err := startBroker(ctx, path, *parent)
	if err != nil {
		return err
	}
	if pflag.Arg(0) == "mixed" {
		err = longMixed(*duration, *seed).run(ctx, b)
	} else {
		err = pinned(ctx, b, *gigabytes*1e9)
	}
	if err != nil {
		b.Kill()
		log.Println("the broker's data and log are in", b.Dir)
		return err
	}
	b.Remove()
	return nil
}
