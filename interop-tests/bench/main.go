//go:build linux

// Bench runs the same loads against Busbar, ActiveMQ Artemis, ActiveMQ Classic
// and RabbitMQ on loopback, as single nodes and as clusters, and prints the results as Markdown.
// It needs Linux, because it reads the brokers' CPU time and memory from /proc.
//
//	make bench BENCH="--duration 10s pipelined sync busbar artemis"
//
// A run can be split, and its results shown again without measuring:
//
//	make bench BENCH="--save ours.json busbar"
//	make bench BENCH="--save peers.json artemis classic rabbitmq"
//	make bench BENCH="--show ours.json --show peers.json --chart ratios.svg"
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

// bench is one run.
type bench struct {
	busbar           string // the binary, which is also the load generator
	python           string
	busbarConfig     string
	dataRoot         string // where the brokers' stores go
	warmup, duration time.Duration
	count            int64
	clustersOnly     bool
	saveTo, chartTo  string
	saved            []string // results to show in place of a run

	brokers   []*broker
	workloads []*workload
	report    report
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	b, err := parseArguments(os.Args[1:])
	if err == nil {
		err = b.run(ctx)
	}
	if stop(); err != nil && !errors.Is(err, pflag.ErrHelp) {
		log.Fatalln("bench:", err)
	}
}

func parseArguments(args []string) (*bench, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	b := &bench{busbarConfig: busbarConfig()}
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.StringVar(&b.busbar, "busbar", "bin/busbar", "the busbar binary")
	flags.StringVar(&b.python, "python", "python3", "a Python that has the Azure SDK")
	flags.StringVar(&b.dataRoot, "data", filepath.Join(cache, "busbar", "bench"), "a folder on the disk to measure")
	flags.DurationVar(&b.duration, "duration", 4*time.Second, "how long to measure each workload")
	flags.DurationVar(&b.warmup, "warmup", time.Second, "how long to run before measuring; Java gets 2 to 8 times as long")
	flags.Int64Var(&b.count, "count", 0, "messages in a backlog or in upkeep, or IDs to remember, in place of the workload's own number")
	flags.BoolVar(&b.clustersOnly, "cluster", false, "run only the brokers that have three nodes")
	flags.StringVar(&b.saveTo, "save", "", "write the raw results to `FILE`, as JSON")
	flags.StringArrayVar(&b.saved, "show", nil, "run nothing, and show the results saved in `FILE`; if repeated, later ones replace earlier ones")
	flags.StringVar(&b.chartTo, "chart", "", "draw the ratios in `FILE`, as SVG")
	flags.Usage = func() { log.Print(usage(), flags.FlagUsages()) }
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if b.duration <= 0 || b.warmup < 0 || b.count < 0 {
		return nil, errors.New("--duration must be above zero, and --warmup and --count cannot be negative")
	}
	if len(b.saved) > 0 && flags.NArg() > 0 {
		return nil, errors.New("--show takes one file, and no workloads or brokers")
	}
	if err := b.choose(flags.Args()); err != nil {
		return nil, err
	}
	b.dataRoot, err = filepath.Abs(b.dataRoot)
	if err == nil {
		b.busbar, err = filepath.Abs(b.busbar)
	}
	return b, err
}

func usage() string {
	var text strings.Builder
	text.WriteString("Usage: bench [flags] [WORKLOAD...] [BROKER...]\n\nBrokers:")
	for _, br := range brokers {
		text.WriteString(" " + br.name)
	}
	text.WriteString("\n\nWorkloads:\n")
	for _, w := range workloads {
		fmt.Fprintf(&text, "  %-17s %s\n", w.name, w.about)
	}
	return text.String() + "\nFlags:\n"
}

// choose picks the named brokers and workloads, or the default ones.
func (b *bench) choose(names []string) error {
	unknown := slices.Clone(names)
	named := func(name string) bool {
		unknown = slices.DeleteFunc(unknown, func(n string) bool { return n == name })
		return slices.Contains(names, name)
	}
	b.brokers = slices.DeleteFunc(slices.Clone(brokers), func(br *broker) bool { return !named(br.name) })
	b.workloads = slices.DeleteFunc(slices.Clone(workloads), func(w *workload) bool { return !named(w.name) })
	if len(unknown) > 0 {
		return fmt.Errorf("%q is neither a workload nor a broker; --help lists them", unknown[0])
	}
	if len(b.brokers) == 0 {
		b.brokers = slices.Clone(brokers)
	}
	b.brokers = slices.DeleteFunc(b.brokers, func(br *broker) bool { return b.clustersOnly && !br.clustered })
	if len(b.workloads) == 0 {
		b.workloads = slices.DeleteFunc(slices.Clone(workloads), func(w *workload) bool { return w.onRequest })
	}
	if !slices.ContainsFunc(b.brokers, b.hasWorkFor) {
		return errors.New("none of these brokers can run any of these workloads")
	}
	return nil
}

func (b *bench) hasWorkFor(br *broker) bool {
	return slices.ContainsFunc(b.workloads, func(w *workload) bool {
		return br == busbar || w.isFor(br) && br.cannot[w.name] == ""
	})
}

func (b *bench) run(ctx context.Context) error {
	for _, path := range b.saved {
		if err := b.report.load(path); err != nil {
			return err
		}
	}
	if len(b.saved) == 0 {
		if err := b.measureAll(ctx); err != nil {
			return err
		}
	}
	fmt.Print(b.report.markdown())
	return errors.Join(b.save(), b.drawChart(), cmp.Or(context.Cause(ctx), b.report.busbarFailures()))
}

func (b *bench) measureAll(ctx context.Context) error {
	if _, err := os.Stat(b.busbar); err != nil {
		return fmt.Errorf("%w: run make build first", err)
	}
	if err := b.install(ctx); err != nil {
		return err
	}
	b.report.Cores = runtime.NumCPU()
	for _, br := range b.brokers {
		// Saving as it goes finds a bad path at once, and keeps most of a run that is killed.
		if err := b.save(); err != nil {
			return err
		}
		b.compare(ctx, br)
	}
	for _, w := range b.workloads {
		if w.alone == nil || !slices.Contains(b.brokers, busbar) || ctx.Err() != nil {
			continue
		}
		if err := b.save(); err != nil {
			return err
		}
		started := time.Now()
		figures, err := w.alone(ctx, b)
		log.Printf("%s on %s (%.0f s)", w.name, busbar.name, time.Since(started).Seconds())
		result := &aloneResult{Workload: w.name, Figures: figures}
		if err != nil {
			result.Failure = err.Error()
		}
		b.report.addAlone(result)
	}
	return nil
}

func (b *bench) save() error {
	if b.saveTo == "" {
		return nil
	}
	return b.report.save(b.saveTo)
}

func (b *bench) drawChart() error {
	if b.chartTo == "" {
		return nil
	}
	standings := b.report.standings(false)
	if len(standings) == 0 {
		return errors.New("there is nothing to chart: that takes a workload on Busbar and on a peer")
	}
	return os.WriteFile(b.chartTo, []byte(chart(standings)), 0o644)
}
