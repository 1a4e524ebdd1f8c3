//go:build linux

package load

import (
	"context"
	"time"
)

// lockDuration is as in Entities.
const lockDuration = 10 * time.Second

// Entities is the part of a broker's configuration file that the load needs.
const Entities = `
defaults:
  - {match: "*", max-delivery-count: 65535, lock-duration: 10s}
queues:
  - name: plain
  - name: backlog
  - name: stomp
  - name: scheduled
  - name: jms-in
  - name: jms-out
  - {name: sessions, requires-session: true}
  - {name: once, detect-duplicates: true, duplicate-window: 2m}
  - {name: jms-once, detect-duplicates: true, duplicate-window: 2m}
topics:
  - name: events
    subscriptions:
      - name: all
      - name: even
        rules: [{name: even, sql: number % 2 = 0, action: SET half = number / 2}]
      - name: third
        rules: [{name: third, correlation: {properties: {third: true}}}]
`

// A flow is one producer, and a consumer for each place where its messages end up.
type flow struct {
	name    string
	to      string
	dial    func(ctx context.Context, l *Load, address string, f *flow) (producer, error)
	outlets []outlet

	jms      bool
	large    bool          // some bodies are
	atomic   bool          // a send is stored whole or not at all
	once     bool          // the entity detects duplicates, so a send is repeated until it is confirmed, and sometimes after
	sessions bool          // messages have session IDs
	delay    time.Duration // messages are scheduled up to this far ahead
	relayTo  string        // JMS transactions move the messages on to this queue
}

// An outlet is a queue or subscription, and how it is read.
type outlet struct {
	entity, subscription string
	dial                 func(ctx context.Context, l *Load, address string, o *outlet) (consumer, error)
	jms                  bool
	every                int           // it takes only the multiples of this number
	ordered              bool          // the client hands over messages in the broker's order
	rest                 time.Duration // it stays away this long between connections, so that bodies are read from disk
}

func (o *outlet) wants(number int) bool { return o.every == 0 || number%o.every == 0 }

func (o *outlet) path() string {
	if o.subscription == "" {
		return o.entity
	}
	return o.entity + "/Subscriptions/" + o.subscription
}

var flows = []*flow{
	{name: "go-amqp", to: "plain", dial: dialAMQPProducer, large: true,
		outlets: []outlet{{entity: "plain", dial: dialAMQPConsumer, ordered: true}}},
	{name: "go-amqp, read late over STOMP", to: "backlog", dial: dialAMQPProducer, large: true,
		outlets: []outlet{{entity: "backlog", dial: dialSTOMPConsumer, ordered: true, rest: 20 * time.Second}}},
	{name: "STOMP transactions", to: "stomp", dial: dialSTOMPProducer, large: true, atomic: true,
		outlets: []outlet{{entity: "stomp", dial: dialSTOMPConsumer, ordered: true}}},
	{name: "Azure batches to a topic with rules", to: "events", dial: dialAzureProducer, atomic: true, outlets: []outlet{
		{entity: "events", subscription: "all", dial: dialAMQPConsumer, ordered: true},
		{entity: "events", subscription: "even", dial: dialAzureConsumer, every: 2},
		{entity: "events", subscription: "third", dial: dialSTOMPConsumer, every: 3, ordered: true},
	}},
	{name: "Azure sessions", to: "sessions", dial: dialAzureProducer, atomic: true, sessions: true,
		outlets: []outlet{{entity: "sessions", dial: dialAzureSessionConsumer, ordered: true}}},
	{name: "Azure scheduled", to: "scheduled", dial: dialAzureProducer, delay: 2 * time.Second,
		outlets: []outlet{{entity: "scheduled", dial: dialAzureConsumer}}},
	{name: "Azure, duplicates detected", to: "once", dial: dialAzureProducer, atomic: true, once: true,
		outlets: []outlet{{entity: "once", dial: dialAzureConsumer}}},
	{name: "JMS transactions, relayed", to: "jms-in", dial: dialJMSProducer, jms: true, large: true, atomic: true, relayTo: "jms-out",
		outlets: []outlet{{entity: "jms-out", dial: dialJMSConsumer, jms: true}}},
	// Qpid JMS itself repeats a send that a failover interrupted, under the same ID.
	{name: "JMS, duplicates detected", to: "jms-once", dial: dialJMSProducer, jms: true,
		outlets: []outlet{{entity: "jms-once", dial: dialAzureConsumer}}},
}
