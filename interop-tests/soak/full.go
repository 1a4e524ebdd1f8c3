//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/interop-tests/soak/load"
)

const (
	storeFull   = "store is full"
	fullTimeout = 5 * time.Minute
	// largestSmall keeps a slip of the hand from filling a disk that matters.
	largestSmall = 1024 * mebibyte
)

// mount makes a small file system of a kind, tmpfs or ext4, inside dir.
func mount(ctx context.Context, dir, kind string) (path string, unmount func() error, err error) {
	path = filepath.Join(dir, kind)
	if err := os.Mkdir(path, 0o700); err != nil {
		return "", nil, err
	}
	if kind == "tmpfs" {
		err = peers.RunTool(ctx, dir, "mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", path)
	} else if err = peers.RunTool(ctx, dir, "mkfs.ext4", "-q", "-b", "4096", "-m", "0", "image", "128m"); err == nil {
		err = peers.RunTool(ctx, dir, "mount", "-o", "loop", "image", path)
	}
	if err != nil {
		return "", nil, fmt.Errorf("cannot mount a small %s (run as root, or give --small a folder on a file system that may be filled): %w", kind, err)
	}
	return path, func() error { return peers.RunTool(context.Background(), dir, "umount", path) }, nil
}

// fullOnMounts runs the test on file systems of its own.
func fullOnMounts(ctx context.Context, b *broker) error {
	for _, kind := range []string{"tmpfs", "ext4"} {
		path, unmount, err := mount(ctx, b.Dir, kind)
		if err != nil {
			return err
		}
		log.Println("on", kind)
		if err := errors.Join(full(ctx, b, path), unmount()); err != nil {
			return err
		}
	}
	return nil
}

// full fills a small file system under the mixed load, first with messages and then as another program would.
func full(ctx context.Context, b *broker, small string) error {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(small, &stat); err != nil {
		return fmt.Errorf("%s: %w", small, err)
	} else if stat.Blocks > largestSmall/uint64(stat.Bsize) {
		return fmt.Errorf("%s is on a file system of more than %d MiB, which this test would fill", small, largestSmall/mebibyte)
	}
	dir, err := os.MkdirTemp(small, "busbar-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, fullTimeout)
	defer cancel()
	if b.store, err = filepath.Abs(filepath.Join(dir, "store")); err != nil {
		return err
	}
	defer b.Kill()
	if err := b.start(ctx); err != nil {
		return err
	}
	if _, err := load.Call(ctx, http.MethodPost, b.Address, "/api/queues", `{"name": "http", "properties": {"time-to-live": "1s"}}`); err != nil {
		return err
	}
	l, err := load.Start(ctx, load.Options{Addresses: []string{b.Address}, JMS: true})
	if err != nil {
		return err
	}
	defer l.Stop()

	f := filling{b, l, filepath.Join(dir, "other-program")}
	for _, step := range []func(context.Context) error{f.withMessages, f.awaitReady, f.byAnotherProgram, f.awaitReady, l.Finish} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	printTotals(l)
	return nil
}

type filling struct {
	*broker
	load      *load.Load
	otherFile string
}

func (f filling) withMessages(ctx context.Context) error {
	err := f.awaitRefusals(ctx, func() error {
		if _, err := f.command(ctx, "perf", "filler", "--consumers=0", "--count=1000000", "--size=20000"); err == nil || !strings.Contains(err.Error(), storeFull) {
			return fmt.Errorf("a fast producer was not refused for a full store: %w", err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return f.drain(ctx)
}

func (f filling) byAnotherProgram(ctx context.Context) error {
	if _, err := f.command(ctx, "perf", "filler", "--consumers=0", "--count=5000", "--size=100"); err != nil {
		return err
	}
	if err := f.awaitRefusals(ctx, f.takeLastByte); err != nil {
		return err
	}
	if err := f.kill(ctx); err != nil {
		return err
	}
	log.Println("starting again with no byte free")
	for _, step := range []func(context.Context) error{f.start, f.drain} {
		if err := f.takeLastByte(); err != nil {
			return err
		}
		if err := step(ctx); err != nil {
			return err
		}
	}
	return os.Remove(f.otherFile)
}

func (f filling) takeLastByte() error {
	file, err := os.OpenFile(f.otherFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	for size := mebibyte; size > 0; {
		if _, err := file.Write(make([]byte, size)); errors.Is(err, syscall.ENOSPC) {
			size /= 2
		} else if err != nil {
			return err
		}
	}
	return nil
}

// awaitRefusals keeps the disk full until every client has been told so.
func (f filling) awaitRefusals(ctx context.Context, fill func() error) error {
	seen, waiting := len(f.load.Failures()), append(f.load.Producers(), "HTTP")
	for len(waiting) > 0 {
		if err := errors.Join(fill(), f.load.Err()); err != nil {
			return err
		}
		failures := append(slices.Clone(f.load.Failures()[seen:]), load.Failure{Client: "HTTP", Err: f.sendOverHTTP(ctx)})
		for _, failure := range failures {
			if at := slices.Index(waiting, failure.Client); at >= 0 && failure.Err != nil && strings.Contains(failure.Err.Error(), storeFull) {
				log.Printf("%s: %v", failure.Client, failure.Err)
				waiting = slices.Delete(waiting, at, at+1)
			}
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("no clear refusal came to %q: %w", waiting, err)
		}
	}
	return nil
}

func (f filling) sendOverHTTP(ctx context.Context) error {
	_, err := load.Call(ctx, http.MethodPost, f.Address, "/api/queues/http/send", `{"text": "nobody reads this"}`)
	return err
}

func (f filling) drain(ctx context.Context) error {
	held, err := load.SumMetrics(ctx, f.Address, `busbar_entity_messages_active{kind="queue",name="filler"}`)
	if err != nil {
		return err
	}
	log.Printf("draining %d messages from %d MiB of files", held, peers.DiskUse(f.store)/mebibyte)
	_, err = f.command(ctx, "perf", "filler", "--producers=0", "--timeout=1m", fmt.Sprint("--count=", held))
	return err
}

// awaitReady waits until the broker takes sends again, by itself, from every client.
func (f filling) awaitReady(ctx context.Context) error {
	start := time.Now()
	for {
		_, err := load.Get(ctx, f.Address, "/ready")
		if err == nil {
			break
		}
		if sleep(ctx, 100*time.Millisecond) != nil {
			return fmt.Errorf("the broker did not recover: %w", err)
		}
	}
	log.Println("ready again after", time.Since(start).Round(100*time.Millisecond))
	return errors.Join(f.sendOverHTTP(ctx), f.load.AwaitProgress(ctx))
}
