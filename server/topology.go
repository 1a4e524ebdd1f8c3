package server

import (
	"errors"
	"fmt"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/server/config"
)

// declare makes the configured entities exist. An error says where in the file its entity stands.
func declare(broker *core.Broker, c config.Config) error {
	var (
		definitions []core.Definition
		sources     []string
	)
	add := func(kind core.Kind, topic string, entities []config.Entity) {
		for _, e := range entities {
			definitions = append(definitions, core.Definition{Kind: kind, Name: e.Name, Topic: topic, Properties: e.Properties, Rules: e.Rules})
			sources = append(sources, e.Source)
		}
	}
	add(core.KindQueue, "", c.Queues)
	add(core.KindTopic, "", c.Topics)
	for _, topic := range c.Topics {
		add(core.KindSubscription, topic.Name, topic.Subscriptions)
	}

	err := broker.Declare(definitions)
	if failed, ok := errors.AsType[*core.DeclareError](err); ok && sources[failed.Index] != "" {
		return fmt.Errorf("%s: %w", sources[failed.Index], failed.Err)
	}
	if err != nil {
		return err
	}
	return declareDurables(broker, c.Topics)
}

// declareDurables makes those that are missing. One that exists is its subscriber's, who may have changed it.
func declareDurables(broker *core.Broker, topics []config.Entity) error {
	client := broker.Connect("", func() {})
	defer client.Close()
	for _, topic := range topics {
		for _, d := range topic.Durables {
			if _, err := client.Ensure(d.Spec(topic.Name)); err != nil {
				return fmt.Errorf("%s: %w", d.Source, err)
			}
		}
	}
	return client.Sync()
}

// entityDefaults gives the properties of entities that clients make by using them.
func entityDefaults(c config.Config) func(core.Spec) core.Properties {
	byName := c.DefaultsByName()
	return func(spec core.Spec) core.Properties {
		name := spec.Name
		if spec.Kind == core.KindSubscription {
			name = spec.Topic
		}
		return spec.Inherit(byName(spec.Kind, name))
	}
}
