//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/protocols/amqp/perf"
)

const (
	// Java needs longer to reach its speed: a broker most when it first runs a transport, and a client in each run.
	javaBrokerWarmups   = 8
	javaWorkloadWarmups = 2
	javaClientWarmups   = 6
	// loadOverrun is how long past its time a load may take to drain and check.
	loadOverrun = 2 * time.Minute
)

var errNoMessages = errors.New("no message arrived in the measured time")

// compare runs every shared workload on one broker. A failure costs only that
// workload: the next gets a fresh server.
func (b *bench) compare(ctx context.Context, br *broker) {
	var s *server
	stop := func() {
		if s == nil {
			return
		}
		if br.caveat != nil {
			b.report.addCaveat(br.caveat(s.Log()))
		}
		s.Remove()
		s = nil
	}
	defer stop()
	var startErr error
	for _, w := range b.workloads {
		if !w.isFor(br) || ctx.Err() != nil {
			continue
		}
		m := &measurement{Workload: w.name, Broker: br.name, Cannot: br.cannot[w.name]}
		if queues := br.queuesFor(w); queues < w.queues {
			m.Note = "with " + thousands(float64(queues)) + " queues"
		}
		b.report.add(m)
		if m.Cannot != "" {
			continue
		}
		if s == nil && startErr == nil {
			s, startErr = b.startWarm(ctx, br)
		}
		err, started := startErr, time.Now()
		if err == nil {
			err = b.measure(ctx, s, w, m)
		}
		if err != nil {
			m.Failure = err.Error()
			log.Printf("%s on %s failed: %v", w.name, br.name, err)
			if s != nil {
				log.Printf("its log ends: %s", peers.Tail(s.Log()))
			}
			stop()
		} else {
			log.Printf("%s on %s: %.0f messages/s (%.0f s)", w.name, br.name, m.Rate, time.Since(started).Seconds())
		}
	}
}

func (b *bench) startWarm(ctx context.Context, br *broker) (*server, error) {
	s, err := b.newServer(br)
	if err != nil {
		return nil, err
	}
	if err = br.launch(ctx, b, s); err == nil {
		err = s.Await(ctx, s.SpeaksAMQP)
	}
	if err == nil && br.needsWarmup && b.warmup > 0 {
		_, err = runLoad(ctx, b.perfCommand(s, "warmup", "--warmup=0s", "--duration", (javaBrokerWarmups*b.warmup).String()))
	}
	if err != nil {
		s.Remove()
		return nil, err
	}
	return s, nil
}

// warmupFor returns how long to run a workload before measuring it, and takes it that this is then done.
func (b *bench) warmupFor(s *server, w *workload) time.Duration {
	switch {
	case !s.broker.needsWarmup:
		return b.warmup
	case s.warmTo[w.transport]:
		return javaWorkloadWarmups * b.warmup
	}
	s.warmTo[w.transport] = true
	return javaBrokerWarmups * b.warmup
}

func (b *bench) measure(ctx context.Context, s *server, w *workload, m *measurement) (err error) {
	limit := max(javaBrokerWarmups, javaClientWarmups)*b.warmup + b.duration + loadOverrun
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not finish within %v", limit))
	defer cancel()
	if s.broker.declare != nil {
		if err := s.broker.declare(ctx, s, w); err != nil {
			return err
		}
	}
	record := s.sampleDuring(func() {
		if w.load != nil {
			m.Result, err = w.load(ctx, b, s, w)
		} else {
			m.Result, err = runLoad(ctx, b.loadCommand(s, w))
		}
	})
	if err != nil {
		return err
	}
	if m.Messages == 0 {
		return errNoMessages
	}
	before, after := record.at(m.Started), record.at(ended(m.Result))
	m.Cores = (after.cpu - before.cpu).Seconds() / m.Seconds
	m.OtherCores = max(0, float64(runtime.NumCPU())-(after.unused-before.unused).Seconds()/m.Seconds-m.Cores)
	m.Resident = record.peakResident()
	return nil
}

// ended returns when the measured part of a load did.
func ended(r perf.Result) time.Time {
	return r.Started.Add(time.Duration(r.Seconds * float64(time.Second)))
}

func (b *bench) loadCommand(s *server, w *workload) []string {
	to, from := s.addresses(w)
	if w.jms {
		return append(jmsProgram.Command(), "amqp://"+s.Address, s.broker.user, s.broker.password, w.name, to,
			fmt.Sprint(javaClientWarmups*b.warmup.Milliseconds()), fmt.Sprint(b.duration.Milliseconds()))
	}
	command := b.perfCommand(s, to, "--warmup", b.warmupFor(s, w).String(), "--duration", b.duration.String(),
		"--rate", fmt.Sprint(w.rate), "--spread", fmt.Sprint(s.broker.queuesFor(w)))
	for _, address := range from {
		command = append(command, "--from", address)
	}
	if w.tls { // of two URLs, the last counts
		url := strings.NewReplacer("amqp:", "amqps:", s.Address, s.TLSAddress).Replace(s.URL())
		command = append(command, "--url", url, "--ca", filepath.Join(s.Dir, authorityFile))
	}
	return append(command, strings.Fields(w.perfArgs)...)
}

func (b *bench) perfCommand(s *server, destination string, args ...string) []string {
	return slices.Concat([]string{b.busbar, "perf", destination, "--json", "--timeout=30s", "--url", s.URL()}, args)
}

// runLoad runs a load generator, which fails if its check of the messages does.
func runLoad(ctx context.Context, command []string) (result perf.Result, err error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stderr = peers.Environment(), &stderr
	output, err := cmd.Output()
	if err != nil {
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		return result, cmp.Or(context.Cause(ctx), fmt.Errorf("%s (%w)", peers.Tail(lines[len(lines)-1]), err))
	}
	err = json.Unmarshal(output, &result)
	return result, err
}
