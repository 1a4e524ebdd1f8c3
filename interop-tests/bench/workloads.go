//go:build linux

package main

import (
	"context"
	"fmt"

	"github.com/busbar-mq/busbar/protocols/amqp/perf"
)

// load runs in this process, on the queue of the given name.
type load func(ctx context.Context, b *bench, s *server, queue string) (perf.Result, error)

// workload is a load from busbar perf, one through Qpid JMS, one of our own, or a scenario for Busbar alone.
type workload struct {
	name, about string
	onRequest   bool // left out of the default run

	perfArgs string
	rate     int // the fixed rate, if any
	jms      bool
	volatile bool // no broker stores or replicates its messages
	load     load
	// busbarOnly is for what the peers do not speak, and properties are those of its queue, in YAML.
	busbarOnly bool
	properties string

	alone func(context.Context, *bench) ([]figure, error)
	needs *broker // a peer that the scenario starts
}

// isFor reports whether a broker has a row in the comparison.
func (w *workload) isFor(br *broker) bool {
	return w.alone == nil && (br == busbar || !w.busbarOnly) && (!br.clustered || !w.volatile)
}

func azure(name, about string, l azureLoad, properties string) *workload {
	return &workload{name: name, about: "Azure SDK, " + about, load: l.run, busbarOnly: true, properties: properties}
}

const fanoutSubscribers = 10

var workloads = []*workload{
	{name: "pipelined", about: "1,000 sends in flight"},
	{name: "small", about: "16-byte bodies", perfArgs: "--size 16"},
	{name: "large", about: "256 KiB bodies, 32 in flight", perfArgs: "--size 262144 --window 32"},
	{name: "sync", about: "one send in flight", perfArgs: "--window 1"},
	{name: "sync32", about: "32 producers with one in flight each, 4 consumers", perfArgs: "--window 1 --producers 32 --consumers 4"},
	{name: "fanout", about: "deliveries to 10 subscribers", perfArgs: fmt.Sprint("--topic --consumers ", fanoutSubscribers)},
	{name: "volatile", about: "non-persistent messages", perfArgs: "--persistent=false", volatile: true},
	{name: "selectors", about: "100 subscribers, of which one matches", perfArgs: "--topic --selectors --consumers 100"},
	{name: "steady", about: "latency at 5,000 messages a second", rate: 5000},
	{name: "jms-sync", about: "Qpid JMS, waiting for each send", jms: true},
	{name: "jms-async", about: "Qpid JMS, 1,000 sends in flight", jms: true},
	{name: "jms-tx", about: "Qpid JMS, 10 messages a commit at both ends", jms: true},
	{name: "jms-rpc", about: "Qpid JMS, round trips with a temporary reply queue", jms: true},
	{name: "jms-durable", about: "Qpid JMS, deliveries to 5 durable subscriptions", jms: true},
	{name: "stomp", about: "STOMP, 1,000 sends in flight", load: stompLoad(1000)},
	{name: "stomp-sync", about: "STOMP, one send in flight", load: stompLoad(1)},
	azure("azure", "batches of 100, peek-lock", azureLoad{batch: azureBatch}, ""),
	azure("azure-sync", "one message at a time", azureLoad{batch: 1}, ""),
	azure("azure-sessions", "batches in one session", azureLoad{batch: azureBatch, session: true}, "requires-session: true"),
	azure("azure-express", "one at a time on an express queue", azureLoad{batch: 1}, "express: true"),
	azure(dedupQueue, "batches with duplicate detection", azureLoad{batch: azureBatch}, "detect-duplicates: true, duplicate-window: 1h"),
	{name: "azure-ids", about: "the same before and after 10 million IDs", alone: manyIDs},
	{name: "bridge", about: "a backlog over bridges between two Busbars", alone: bridged(busbar)},
	{name: "bridge-artemis", about: "the same between Busbar and Artemis", alone: bridged(artemis), needs: artemis},
	{name: "empty", about: "a new Busbar with nothing to do", alone: empty},
	{name: "backlog", about: "fill Busbar with 1 KiB messages, kill it, drain it", alone: backlog(5_000_000, 1024)},
	{name: "backlog-small", about: "the same with 16-byte messages, and ten times as many", alone: backlog(50_000_000, 16), onRequest: true},
}
