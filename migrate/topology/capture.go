package topology

import (
	"math"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/jms"
)

// Capture returns the entities of a running broker that would outlast their clients, however they were made.
// The defaults are those that the broker gives to entities that are made on use.
func Capture(broker *core.Broker, defaults func(core.Spec) core.Properties) *Topology {
	t := new(Topology)
	for _, queue := range broker.List(core.KindQueue) {
		t.Queues = append(t.Queues, capture(queue))
	}
	for _, live := range broker.List(core.KindTopic) {
		topic := capture(live)
		topic.SubscriptionDefaults = defaults(core.Spec{Kind: core.KindSubscription, Topic: topic.Name})
		for _, subscription := range live.Subscriptions() {
			topic.Subscriptions = append(topic.Subscriptions, capture(subscription))
		}
		t.Topics = append(t.Topics, topic)
	}
	return t
}

func capture(live *core.Entity) *Entity {
	spec := live.Spec()
	e := &Entity{Kind: spec.Kind, Name: spec.Name, Properties: live.Properties(), Place: Place{Entity: live.Path()}}
	if spec.Kind != core.KindSubscription {
		return e
	}
	if durable, ok := jms.DurableOf(spec); ok {
		e.Durable = &durable
	}
	e.Rules = live.Rules(0, math.MaxInt)
	for i := range e.Rules {
		e.Rules[i].Created = 0
	}
	if len(e.Rules) == 1 && e.Rules[0].Name == rule.DefaultName && e.Rules[0].Filter.Kind == rule.True && e.Rules[0].Action.Expression == "" {
		e.Rules = nil
	}
	return e
}
