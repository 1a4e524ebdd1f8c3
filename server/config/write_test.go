package config

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/migrate/topology"
)

func asTopology(c Config) *topology.Topology {
	var convert func(core.Kind, []Entity) []*topology.Entity
	convert = func(kind core.Kind, entities []Entity) (all []*topology.Entity) {
		for _, e := range entities {
			converted := &topology.Entity{
				Kind: kind, Name: e.Name, Properties: e.Properties, Rules: e.Rules,
				SubscriptionDefaults: e.SubscriptionDefaults, Subscriptions: convert(core.KindSubscription, e.Subscriptions),
			}
			for _, d := range e.Durables {
				converted.Subscriptions = append(converted.Subscriptions, &topology.Entity{
					Kind: core.KindSubscription, Name: d.Spec("").Name, Durable: &d.Durable,
					Properties: e.SubscriptionDefaults, Rules: topology.SelectorRules(d.Selector),
				})
			}
			all = append(all, converted)
		}
		return all
	}
	return &topology.Topology{
		Namespace: c.Namespace, NoAutoCreate: c.NoAutoCreate, Defaults: c.Defaults,
		Queues: convert(core.KindQueue, c.Queues), Topics: convert(core.KindTopic, c.Topics),
	}
}

func mustParseYAML(t *testing.T, text string) Config {
	t.Helper()
	c, err := Parse("written.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return c
}

const everyFeature = `namespace: "007"
auto-create: false
preset: activemq
defaults:
  - {match: "a.*", for: queues, time-to-live: 1m, max-size: 1MB}
  - {match: "a.*", for: topics, time-to-live: 2m, max-delivery-count: 2}
  - {match: "b*", dead-letter-rule-errors: false, redelivery-multiplier: 1.5}
queues:
  - {name: a.1, time-to-live: none, status: send-disabled, forward-to: "topic://a.1", forward-dead-letters-to: ""}
  - {name: "no", requires-session: true, lock-duration: 1500ms, detect-duplicates: true, duplicate-window: 7d, express: true}
  - {name: "x: [y] # \"z\" \\ \u2028 é", forward-dead-letters-to: "no"}
topics:
  - name: a.1
    lock-duration: 5s
    durable-subscriptions:
      - {name: a/b$, client-id: "1", selector: "a = 'x\ny'", no-local: true}
      - {name: a/b$, shared: true}
    subscriptions:
      - {name: all, auto-delete-on-idle: 1h}
      - name: some
        forward-to: queue://a.1
        rules:
          - {name: "$Default", filter: false}
          - {name: j, selector: "n > 1", action: SET a = @a, parameters: {a: 2.0}}
          - {name: s, sql: "n > @n AND t = @t", action: SET a = @n, parameters: {n: 1, t: "1"}}
          - {name: c, correlation: {label: "true", properties: {"a b": true, big: 1.0e300, "y": "null"}}}
`

func TestAWrittenFileReadsBackTheSame(t *testing.T) {
	written := asTopology(mustParseYAML(t, everyFeature)).Write(WriteYAML, new(topology.Notes))
	if len(written.Notes) > 0 {
		t.Errorf("notes: %v", written.Notes)
	}
	if !reflect.DeepEqual(asTopology(mustParseYAML(t, written.Text)), asTopology(mustParseYAML(t, everyFeature))) {
		t.Errorf("it reads back otherwise:\n%s", written.Text)
	}
}

func TestDefaultsForOneKind(t *testing.T) {
	c := mustParseYAML(t, everyFeature)
	of := c.DefaultsByName()
	queue, topic, subscription := of(core.KindQueue, "a.2"), of(core.KindTopic, "a.2"), of(core.KindSubscription, "a.2")
	if queue.TimeToLive != time.Minute || queue.MaxDeliveryCount != 7 || topic.TimeToLive != 2*time.Minute || topic.MaxSize != 0 ||
		subscription.MaxDeliveryCount != 2 || subscription.TimeToLive != 0 {
		t.Errorf("queue %+v\ntopic %+v\nsubscription %+v", queue, topic, subscription)
	}
}

func TestFaultyDurableSubscriptions(t *testing.T) {
	for entries, want := range map[string]string{
		"{name: a}, {name: a, shared: true}":       "same name and client ID",
		"{name: a, no-local: true}":                `needs a "client-id"`,
		"{name: a, selector: 'a = '}":              "invalid selector",
		"{name: " + strings.Repeat("$", 400) + "}": "bytes together",
	} {
		if _, err := Parse("f.yaml", []byte("topics: [{name: t, durable-subscriptions: ["+entries+"]}]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", entries, err, want)
		}
	}
}

func TestWhatAFileCannotHoldIsNoted(t *testing.T) {
	timed := rule.Filter{Kind: rule.SQL, Expression: "t > @t", Parameters: []rule.Parameter{{Name: "@t", Value: encoding.AppendTimestamp(nil, 1)}}}
	written := (&topology.Topology{
		Queues: []*topology.Entity{
			{Name: "a~b"}, {Name: " a"}, {Name: "$a"},
			{Name: "q", Properties: core.Properties{ForwardTo: "a~b", ForwardDeadLettersTo: "gone", LockDuration: 2000 * time.Hour}},
		},
		Topics: []*topology.Entity{{Kind: core.KindTopic, Name: "t", Subscriptions: []*topology.Entity{
			{Kind: core.KindSubscription, Name: "timed", Rules: []rule.Rule{{Name: "r", Filter: timed}}},
			{Kind: core.KindSubscription, Name: "none", Rules: []rule.Rule{}},
		}}},
	}).Write(WriteYAML, new(topology.Notes))
	c := mustParseYAML(t, written.Text)
	if len(written.Notes) != 7 || len(c.Queues) != 1 || !reflect.DeepEqual(c.Queues[0].Properties, core.Properties{}) {
		t.Errorf("notes %v for\n%s", written.Notes, written.Text)
	}
	if left := c.Topics[0].Subscriptions; len(left) != 1 || left[0].Rules[0].Filter.Kind != rule.False {
		t.Errorf("subscriptions: %+v", left)
	}
}
