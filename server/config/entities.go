package config

import (
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/rule"
)

// entityReader reads the queues, topics and subscriptions of either format.
type entityReader struct {
	defaults  []Default
	readRules func(node) ([]rule.Rule, error)
	durables  durableReader
}

// entities reads a list of queues or of topics.
func (r entityReader) entities(n node, kind core.Kind, name func(node) (string, error)) ([]Entity, error) {
	return list(n, func(item node) (Entity, error) {
		var subscriptions node
		var e Entity
		known := keys{}
		if kind == core.KindTopic {
			known[n.pick("subscriptions", "Subscriptions")] = keep(&subscriptions)
		}
		if kind == core.KindTopic && !n.json {
			known["durable-subscriptions"] = into(&e.Durables, r.durables.read)
		}
		own, err := e.read(item, kind, name, known)
		if err != nil {
			return e, err
		}
		e.Properties = own.over(defaultsOf(r.defaults, kind, e.Name), placeOf(kind))
		if kind == core.KindTopic {
			e.SubscriptionDefaults = own.over(defaultsOf(r.defaults, core.KindSubscription, e.Name), handedDown)
			e.Subscriptions, err = r.subscriptions(subscriptions, e.SubscriptionDefaults)
		}
		return e, err
	})
}

func (r entityReader) subscriptions(n node, defaults core.Properties) ([]Entity, error) {
	name := uniqueBy(strings.ToLower, subscriptionName)
	return list(n, func(item node) (Entity, error) {
		var e Entity
		own, err := e.read(item, core.KindSubscription, name, keys{n.pick("rules", "Rules"): into(&e.Rules, r.readRules)})
		if err != nil {
			return e, err
		}
		e.Properties, e.held = own.over(defaults, onSubscription), rule.Hold(e.Rules)
		return e, nil
	})
}

// read takes an entity's name and the keys in known, and returns its own settings. YAML has
// them beside the name, and the emulator in an object of their own.
func (e *Entity) read(n node, kind core.Kind, name func(node) (string, error), known keys) (own settings, err error) {
	nameKey, place := n.pick("name", "Name"), placeOf(kind)
	known[nameKey] = func(value node) error {
		e.Source = value.source()
		return into(&e.Name, name)(value)
	}
	if n.json {
		for _, p := range properties {
			if key, found := n.keyNamed(p.json); found && p.json != "" {
				return nil, key.errorf(`%q belongs inside "Properties"`, p.json)
			}
		}
		known["Properties"] = func(value node) error { return own.read(value, place, kind.String(), keys{}) }
		err = n.mapping(known, nameKey)
		return own, err
	}
	if kind == core.KindTopic {
		place |= handedDown
	}
	err = own.read(n, place, kind.String(), known, nameKey)
	return own, err
}
