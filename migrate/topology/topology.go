// Package topology is a broker's entities and rules apart from any format: what an import reads and an export writes.
//
// Package importer reads other brokers' files into it, and Capture reads a running broker. Package azure
// writes it for Service Bus and its emulator. The YAML writer is in server/config, beside the YAML reader.
// Whatever a step cannot carry over as it is, it tells Notes.
package topology

import (
	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/auth"
)

// Topology is all the entities of one broker or namespace.
type Topology struct {
	Namespace    string
	NoAutoCreate bool
	// Premium says that the clients were held against that tier of Service Bus, so they may need it where no entity does.
	Premium bool
	// Defaults are for entities that are made on use. The first that fits applies.
	Defaults       []Default
	Queues, Topics []*Entity
}

// Entity is a queue, topic or subscription.
type Entity struct {
	Kind core.Kind
	Name string
	// Properties are complete: what the defaults give is already in them.
	Properties core.Properties
	// Place is where notes about the entity point.
	Place Place

	// These are a topic's. The defaults are for the subscriptions that clients make.
	Subscriptions        []*Entity
	SubscriptionDefaults core.Properties

	// Rules are a subscription's. Nil takes every message, and empty none.
	Rules []rule.Rule
	// Durable is set for a subscription that belongs to a JMS subscriber. Its Rules have its selector.
	Durable *jms.Durable
}

// Default holds the properties of each kind of entity whose name fits a pattern.
// A subscription goes by the name of its topic.
type Default struct {
	// Match is the pattern, in which * stands for any run of characters.
	Match                      string
	For                        Scope
	Queue, Topic, Subscription core.Properties
}

// Scope says which entities a Default is for.
type Scope uint8

// The scopes. That of topics takes in their subscriptions.
const (
	ForAll Scope = iota
	ForQueues
	ForTopics
)

// Fits reports whether the default is for the entity of that kind and name.
func (d *Default) Fits(kind core.Kind, name string) bool {
	return (d.For == ForAll || (d.For == ForQueues) == (kind == core.KindQueue)) && auth.Match(d.Match, name)
}

// SubscriptionCount returns the number of subscriptions of all topics.
func (t *Topology) SubscriptionCount() (subscriptions int) {
	for _, topic := range t.Topics {
		subscriptions += len(topic.Subscriptions)
	}
	return subscriptions
}
