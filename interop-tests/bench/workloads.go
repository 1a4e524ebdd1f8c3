//go:build linux

package main

import (
	"context"
	"fmt"

	"github.com/busbar-mq/busbar/protocols/amqp/perf"
)

// load runs in this process, on the queue that has the workload's name.
type load func(ctx context.Context, b *bench, s *server, w *workload) (perf.Result, error)

// workload is a load from busbar perf, one through Qpid JMS, one of our own, or a scenario for Busbar alone.
type workload struct {
	name, about string
	onRequest   bool // left out of the default run

	perfArgs string
	rate     int // the fixed rate, if any
	jms      bool
	tls      bool
	queues   int  // how many to spread the load over, if more than one
	volatile bool // no broker stores its messages
	single   bool // the clusters leave it out
	// transport names what a broker runs for it other than plain AMQP, which a JIT compiler has to warm up to.
	transport string
	load      load
	install   func(context.Context) error // what the load needs, if anything
	// busbarOnly is for what the peers do not speak, and properties are those of its queue, in YAML.
	busbarOnly bool
	properties string

	alone func(context.Context, *bench) ([]figure, error)
	needs *broker // a peer that the scenario starts
}

func (w *workload) label() string { return "`" + w.name + "`: " + w.about }

// isFor reports whether a broker has a row in the comparison.
func (w *workload) isFor(br *broker) bool {
	return w.alone == nil && (br == busbar || !w.busbarOnly) && (!br.clustered || !w.single)
}

func azure(name, about string, l azureLoad, properties string) *workload {
	return &workload{name: name, about: "Go SDK, " + about, load: l.run, busbarOnly: true, properties: properties}
}

const fanoutSubscribers = 10

var workloads = []*workload{
	{name: "pipelined", about: "1,000 sends in flight"},
	{name: "small", about: "16-byte bodies", perfArgs: "--size 16"},
	{name: "large", about: "256 KiB bodies, 32 in flight", perfArgs: "--size 262144 --window 32"},
	{name: "sync", about: "one send in flight", perfArgs: "--window 1"},
	{name: "sync32", about: "32 producers with one in flight each, 4 consumers", perfArgs: "--window 1 --producers 32 --consumers 4"},
	{name: "fanout", about: "deliveries to 10 non-durable subscribers", perfArgs: fmt.Sprint("--topic --consumers ", fanoutSubscribers)},
	{name: "volatile", about: "non-persistent messages", perfArgs: "--persistent=false", volatile: true, single: true},
	{name: "selectors", about: "100 subscribers, of which one matches", perfArgs: "--topic --selectors --consumers 100"},
	{name: "steady", about: "latency at 5,000 messages a second", rate: 5000},
	{name: "jms-sync", about: "Qpid JMS, waiting for each send", jms: true},
	{name: "jms-async", about: "Qpid JMS, 1,000 sends in flight", jms: true},
	{name: "jms-tx", about: "Qpid JMS, 10 messages a commit at both ends", jms: true},
	{name: "jms-rpc", about: "Qpid JMS, round trips with a temporary reply queue", jms: true},
	{name: "jms-durable", about: "Qpid JMS, deliveries to 5 durable subscriptions", jms: true},
	{name: "stomp", about: "STOMP, 1,000 sends in flight", load: stompLoad(1000, false), transport: "stomp"},
	{name: "stomp-sync", about: "STOMP, one send in flight", load: stompLoad(1, false), transport: "stomp"},
	{name: "stomp-ws", about: "STOMP over WebSocket, 1,000 sends in flight", load: stompLoad(1000, true), transport: "websocket", single: true},
	{name: "go-amqp", about: "go-amqp, sending from 100 goroutines", load: goAMQPLoad(100), single: true},
	{name: "go-amqp-sync", about: "go-amqp, one send in flight", load: goAMQPLoad(1), single: true},
	{name: "tls", about: "AMQP in TLS, 1,000 sends in flight", tls: true, transport: "tls", single: true},
	// These come last, because they leave a broker with much memory in use, or many queues.
	{name: "mix", about: "64 B to 64 KiB, priorities and TTLs, 10,000 deep, 4 producers, 3 consumers of which one is slow",
		perfArgs: "--mixed --depth 10000 --window 100 --producers 4 --consumers 3", single: true},
	{name: "huge", about: "10 MiB bodies, 4 in flight", perfArgs: "--size 10485760 --window 4", single: true},
	{name: "connections", about: "1,000 connections on 10 queues: half send, with 10 in flight each",
		perfArgs: "--producers 500 --consumers 500 --window 10", queues: 10, single: true},
	{name: "queues", about: "10,000 queues, each with a sender and a receiver, over 100 connections",
		perfArgs: "--producers 50 --consumers 50 --window 200", queues: 10_000, single: true},
	azure("azure", "batches of 100, peek-lock", azureLoad{batch: azureBatch}, ""),
	azure("azure-sync", "one message at a time", azureLoad{batch: 1}, ""),
	azure("azure-sessions", "batches in one session", azureLoad{batch: azureBatch, session: true}, "requires-session: true"),
	azure("azure-express", "one at a time on an express queue", azureLoad{batch: 1}, "express: true"),
	azure(dedupQueue, "batches with duplicate detection", azureLoad{batch: azureBatch}, "detect-duplicates: true, duplicate-window: 1h"),
	javaSDK.workload("azure-java", azureBatch),
	javaSDK.workload("azure-java-sync", 1),
	javaScriptSDK.workload("azure-js", azureBatch),
	javaScriptSDK.workload("azure-js-sync", 1),
	pythonSDK.workload("azure-python", azureBatch),
	pythonSDK.workload("azure-python-sync", 1),
	{name: "azure-ids", about: "duplicate detection before and after 10 million IDs", alone: manyIDs},
	{name: "bridge", about: "a backlog over bridges between two Busbars", alone: bridged(busbar)},
	{name: "bridge-artemis", about: "the same between Busbar and Artemis", alone: bridged(artemis), needs: artemis},
	{name: "empty", about: "a new Busbar with nothing to do", alone: empty},
	{name: "cold", about: "drain a backlog from the disk, beside a steady load", alone: cold},
	{name: "upkeep", about: "latency during checkpoints and reclaim", alone: upkeep},
	{name: "admin", about: "the admin APIs and the command line, with many entities", alone: administer},
	{name: "backlog", about: "fill Busbar with 1 KiB messages, kill it, drain it", alone: backlog(5_000_000, 1024)},
	{name: "backlog-small", about: "the same with 16-byte messages, and ten times as many", alone: backlog(50_000_000, 16), onRequest: true},
}

func workloadNamed(name string) *workload {
	for _, w := range workloads {
		if w.name == name {
			return w
		}
	}
	return nil
}
