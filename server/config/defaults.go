package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/migrate/topology"
)

// DefaultsByName returns a lookup of the properties of entities that are made on use.
// For a subscription, name is that of its topic.
func (c *Config) DefaultsByName() func(kind core.Kind, name string) core.Properties {
	defaults := c.Defaults // the lookup outlives c, and must not keep its entities in memory
	handedDown := make(map[string]core.Properties, len(c.Topics))
	for _, topic := range c.Topics {
		handedDown[topic.Name] = topic.SubscriptionDefaults
	}
	return func(kind core.Kind, name string) core.Properties {
		if p, declared := handedDown[name]; declared && kind == core.KindSubscription {
			return p
		}
		return defaultsOf(defaults, kind, name)
	}
}

func defaultsOf(defaults []Default, kind core.Kind, name string) (p core.Properties) {
	for i := range defaults {
		if d := &defaults[i]; d.Fits(kind, name) {
			p = [...]core.Properties{core.KindQueue: d.Queue, core.KindTopic: d.Topic, core.KindSubscription: d.Subscription}[kind]
			break
		}
	}
	// A pattern can fit the entity that collects the dead letters, which would pass its own round for ever.
	if target, kinds := core.ParseTarget(p.ForwardDeadLettersTo); strings.EqualFold(target, name) && (kinds == nil || (kinds[0] == core.KindQueue) == (kind == core.KindQueue)) {
		p.ForwardDeadLettersTo = ""
	}
	return p
}

// pattern is an entry of "defaults".
type pattern struct {
	match, source string
	scope         topology.Scope
	settings      settings
}

func readPatterns(n node) ([]pattern, error) {
	matches := [...]func(node) (string, error){unique(entityName), unique(entityName), unique(entityName)} // by scope
	scope := oneOf(map[string]topology.Scope{"queues": topology.ForQueues, "topics": topology.ForTopics})
	return list(n, func(item node) (p pattern, err error) {
		p.source = item.source()
		var match node
		if err = p.settings.read(item, onPattern, "pattern", keys{"match": keep(&match), "for": into(&p.scope, scope)}, "match"); err == nil {
			p.match, err = matches[p.scope](match)
		}
		return p, err
	})
}

// layer puts each pattern on top of base, which also serves the names that fit none.
func layer(patterns []pattern, base settings) (defaults []Default) {
	if base != nil {
		patterns = append(slices.Clip(patterns), pattern{match: "*"})
	}
	for _, p := range patterns {
		all, reach := slices.Concat(base, p.settings), onSubscription
		if p.scope == topology.ForTopics { // it is read as a topic's own entry is
			reach = handedDown
		}
		defaults = append(defaults, Default{
			Match:        p.match,
			For:          p.scope,
			Queue:        all.over(core.Properties{}, onQueue),
			Topic:        all.over(core.Properties{}, onTopic),
			Subscription: all.over(core.Properties{}, reach),
		})
	}
	return defaults
}

// checkDeadLetterTargets covers what the broker cannot check at start, since the entities that will forward do not exist yet.
func (c *Config) checkDeadLetterTargets(patterns []pattern) error {
	declared := map[string]bool{"": true}
	for kind, entities := range [...][]Entity{core.KindQueue: c.Queues, core.KindTopic: c.Topics} {
		for _, e := range entities {
			declared[strings.ToLower(e.Name)] = true
			declared[strings.ToLower(topology.Target(core.Kind(kind), e.Name))] = true
		}
	}
	check := func(source string, p core.Properties) error {
		if declared[strings.ToLower(p.ForwardDeadLettersTo)] {
			return nil
		}
		return fmt.Errorf(`%s: this entry's "forward-dead-letters-to" must name a queue or topic of this file`, source)
	}
	for _, p := range patterns {
		if err := check(p.source, p.settings.over(core.Properties{}, onQueue)); err != nil {
			return err
		}
	}
	for _, topic := range c.Topics {
		if err := check(topic.Source, topic.SubscriptionDefaults); err != nil {
			return err
		}
	}
	return nil
}

// preset is another broker's defaults, with the queue that they need.
type preset struct {
	settings settings
	queue    string
}

const activeMQDeadLetters = "ActiveMQ.DLQ"

// activeMQ follows ActiveMQ Classic, which redelivers six times, a second apart, and also keeps what expires.
var activeMQ = preset{
	queue: activeMQDeadLetters,
	settings: settings{{forDelivery, func(p *core.Properties) {
		p.MaxDeliveryCount = 7
		p.RedeliveryDelay = time.Second
		p.DeadLetterExpired = true
		p.ForwardDeadLettersTo = activeMQDeadLetters
	}}},
}

func readPreset(n node) (preset, error) {
	if !n.present() {
		return preset{}, nil
	}
	return oneOf(map[string]preset{"activemq": activeMQ})(n)
}
