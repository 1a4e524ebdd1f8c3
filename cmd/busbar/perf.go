package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/protocols/amqp/perf"
	"github.com/busbar-mq/busbar/server/config"
)

func newPerfCommand() *cobra.Command {
	var o perf.Options
	var broker brokerFlags
	var asJSON bool
	var spread int
	cmd := &cobra.Command{
		Use:   "perf [DESTINATION...]",
		Short: "Measure the throughput and latency of any AMQP 1.0 broker",
		Long: `Put a load on any AMQP 1.0 broker, and report throughput and latency.

It fails unless every message arrives exactly once and in order. The destination
is the queue "perf" unless you name others; nothing else should be using it.`,
		Example: `  busbar perf
  busbar perf --topic --consumers 10
  busbar perf --consumers 0 --count 1000000   # fill a backlog
  busbar perf --producers 0                   # drain it`,
		Args: noDetachedPersistence,
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, name := range args {
				o.Destinations = append(o.Destinations, config.ExpandName(name))
			}
			for i, name := range o.Sources {
				o.Sources[i] = config.ExpandName(name)
			}
			if len(args) == 0 {
				o.Destinations = []string{"perf"}
			}
			if spread < 0 || spread > perf.MaxDestinations {
				return usagef("--spread must be from 0 to %d", perf.MaxDestinations)
			} else if spread > 0 {
				o.Destinations, o.Sources = numbered(o.Destinations, spread), numbered(o.Sources, spread)
			}
			if err := o.Validate(); err != nil {
				return asUsage(err)
			}
			dialer, err := broker.dialer()
			if err != nil {
				return err
			}
			o.URL, o.Dialer = broker.url, dialer
			result, err := perf.Run(cmd.Context(), o)
			if err != nil {
				return advise(err)
			}
			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(result)
			} else {
				err = printPerfResult(cmd.OutOrStdout(), result)
			}
			return cmp.Or(result.Err(), err)
		},
	}
	broker.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.Topic, "topic", false, "the destinations are topics, and each consumer is a subscriber")
	flags.StringArrayVar(&o.Sources, "from", nil, "the `ADDRESS` that consumers read, if it is not the destination; may be repeated")
	flags.IntVar(&o.Size, "size", 1024, "bytes in a body")
	flags.BoolVar(&o.Persistent, "persistent", true, "send persistent messages")
	flags.IntVar(&o.Window, "window", 1000, "unconfirmed sends for each producer")
	flags.IntVar(&o.Producers, "producers", 1, "producer connections; 0 drains a backlog")
	flags.IntVar(&o.Consumers, "consumers", 1, "consumer connections; 0 fills a backlog of --count messages")
	flags.IntVar(&o.Rate, "rate", 0, "messages a second from all producers together (default no limit)")
	flags.BoolVar(&o.Selectors, "selectors", false, "give each consumer a selector, so that each message matches one")
	flags.IntVar(&spread, "spread", 0, "use `N` destinations, NAME-1 to NAME-N, in place of each")
	flags.BoolVar(&o.Mixed, "mixed", false, "vary the size, priority and time to live, and make the second consumer slow")
	flags.Int64Var(&o.Depth, "depth", 0, "messages that consumers leave waiting at each destination until the producers end")
	flags.Int64VarP(&o.Count, "count", "n", 0, "messages to send, or to drain, in place of --warmup and --duration")
	flags.DurationVar(&o.Warmup, "warmup", 2*time.Second, "how long to run before measuring")
	flags.DurationVar(&o.Duration, "duration", 10*time.Second, "how long to measure")
	flags.DurationVar(&o.Timeout, "timeout", 10*time.Second, "how long to wait without progress")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func numbered(names []string, count int) (all []string) {
	for _, name := range names {
		for n := range count {
			all = append(all, fmt.Sprint(name, "-", n+1))
		}
	}
	return all
}

func printPerfResult(out io.Writer, r *perf.Result) error {
	text := fmt.Sprintf("throughput  %.0f messages/s (%d in %.2f s)\n", r.Rate, r.Messages, r.Seconds)
	if l := r.Latency; l != nil {
		text += fmt.Sprintf("latency     p50 %.3f ms, p99 %.3f ms, p99.9 %.3f ms\n", float64(l.P50)/1000, float64(l.P99)/1000, float64(l.P999)/1000)
	}
	text += fmt.Sprintf("in all      %d sent, %d received", r.Sent, r.Received)
	if r.Received > 0 && r.Err() == nil {
		text += ", each once and in order"
	}
	_, err := fmt.Fprintln(out, text)
	return err
}
