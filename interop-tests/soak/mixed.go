//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/soak/load"
)

const (
	drainTimeout = 3 * time.Minute
	// shortestCalm lets the duplicate windows fill and the log go round before the figures that count are taken.
	shortestCalm = 6 * time.Minute
)

// mixed is a plan: kills, then a calm stretch in which a leak can add up, then kills of the broker that has aged.
type mixed struct {
	load                load.Options
	before, calm, after time.Duration
	meanLife            time.Duration // between kills
	seed                uint64
}

func longMixed(duration time.Duration, seed uint64) mixed {
	return mixed{load: load.Options{JMS: true}, before: duration * 3 / 10, calm: duration * 6 / 10, after: duration / 10, meanLife: 5 * time.Second, seed: seed}
}

func (m mixed) run(ctx context.Context, b *broker) error {
	if err := b.start(ctx); err != nil {
		return err
	}
	m.load.Addresses = []string{b.Address}
	l, err := load.Start(ctx, m.load)
	if err != nil {
		return err
	}
	defer l.Stop()
	log.Println("killing at random, with --seed", m.seed)
	k := killer{broker: b, load: l, meanLife: m.meanLife, random: rand.New(rand.NewPCG(m.seed, 0))}
	if err := k.killFor(ctx, m.before); err != nil {
		return err
	}
	if m.calm >= shortestCalm {
		log.Println("leaving the broker in peace after", k.kills, "kills")
		err = watch(ctx, b, l, m.calm)
	} else {
		log.Println("too short a run to judge flatness")
		err = sleep(ctx, m.calm)
	}
	if err != nil {
		return err
	}
	if err := k.killFor(ctx, m.after); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	err = l.Finish(ctx)
	log.Println(k.kills, "kills in all")
	printTotals(l)
	return err
}

func printTotals(l *load.Load) {
	fmt.Print("\n", load.Table(l.Totals()))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// killer is the disturbance.
type killer struct {
	broker   *broker
	load     *load.Load
	meanLife time.Duration
	random   *rand.Rand
	kills    int
}

func (k *killer) killFor(ctx context.Context, duration time.Duration) error {
	for end := time.Now().Add(duration); time.Now().Before(end); {
		if err := sleep(ctx, time.Duration(k.random.Int64N(int64(2*k.meanLife)))); err != nil {
			return err
		}
		if err := k.broker.kill(ctx); err != nil {
			return err
		}
		// One start in four is killed too, at about the time of its recovery.
		for k.kills++; k.random.IntN(4) == 0; k.kills++ {
			if err := k.broker.spawn(); err != nil {
				return err
			}
			time.Sleep(time.Duration(k.random.Int64N(int64(100 * time.Millisecond))))
			k.broker.Kill()
		}
		if err := k.broker.start(ctx); err != nil {
			return err
		}
		if err := k.load.Err(); err != nil {
			return err
		}
	}
	return nil
}
