//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	_ "embed" // for the Java load
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/protocols/amqp/perf"
)

// sdk is a program that applies the load of [azureLoad] through the Azure SDK of another language. Its arguments are
//
//	CONNECTION_STRING QUEUE BATCH LEAD MILLISECONDS
//
// It prints "ready", sends the bodies of a [stream] that starts in 1970 for so long, prints each body that it
// receives as a line, and once it has them all prints "sent N". So the checking and timing are done here, once.
type sdk struct {
	title   string
	warmups time.Duration // as a multiple of the usual time
	install func(context.Context) error
	command func(*bench) []string
}

//go:embed files/AzureBench.java
var azureJavaSource string

var azureJavaProgram = peers.JavaProgram{
	Class: "AzureBench", Source: azureJavaSource, Version: "7.17.19", Artifacts: []string{"com.azure:azure-messaging-servicebus"},
}

// JavaScript and Python use the packages of the interop tests, which the Makefile installs.
var (
	javaSDK = &sdk{"Java", javaClientWarmups, azureJavaProgram.Install, func(*bench) []string { return azureJavaProgram.Command() }}

	javaScriptSDK = &sdk{"JavaScript", 2, makeTarget("interop-tests/javascript/node_modules/.package-lock.json"),
		func(*bench) []string { return []string{"node", "interop-tests/javascript/bench.js"} }}

	pythonSDK = &sdk{"Python", 1, makeTarget("venv"), func(b *bench) []string { return []string{b.python, "interop-tests/python/bench.py"} }}
)

func makeTarget(name string) func(context.Context) error {
	return func(ctx context.Context) error { return peers.RunTool(ctx, ".", "make", name) }
}

func (k *sdk) workload(name string, batch int) *workload {
	about := "one message at a time"
	if batch > 1 {
		about = fmt.Sprintf("batches of %d, peek-lock", batch)
	}
	return &workload{name: name, about: k.title + " SDK, " + about, busbarOnly: true, install: k.install,
		load: func(ctx context.Context, b *bench, s *server, w *workload) (perf.Result, error) {
			return k.run(ctx, b, s.connectionString(), w.name, batch)
		}}
}

func (k *sdk) run(ctx context.Context, b *bench, connectionString, queue string, batch int) (result perf.Result, err error) {
	s := newStream(azureLoad{batch: batch}.lead(), false)
	s.start = time.Unix(0, 0)
	warmup := k.warmups * b.warmup
	command := append(k.command(b), connectionString, queue, fmt.Sprint(batch), fmt.Sprint(s.lead), fmt.Sprint((warmup + b.duration).Milliseconds()))
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return result, err
	}
	if lines := bufio.NewScanner(stdout); !lines.Scan() || lines.Text() != "ready" {
		err = errors.New("the load did not start")
	} else {
		result, err = b.runStream(ctx, s, warmup,
			func(_ context.Context, s *stream) error { return readBodies(lines, s) },
			func(ctx context.Context, _ *stream) error { <-ctx.Done(); return nil })
	}
	_ = cmd.Process.Kill() // some SDKs take seconds to close
	_ = cmd.Wait()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, peers.Tail(stderr.String()))
	}
	return result, err
}

func readBodies(lines *bufio.Scanner, s *stream) error {
	for lines.Scan() {
		if count, ended := bytes.CutPrefix(lines.Bytes(), []byte("sent ")); ended {
			sent, err := strconv.ParseInt(string(count), 10, 64)
			s.sent.Store(sent)
			return err
		}
		if err := s.check(lines.Bytes()); err != nil {
			return err
		}
	}
	return cmp.Or(lines.Err(), errors.New("the load ended early"))
}
