package azure

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/migrate/topology"
	"github.com/busbar-mq/busbar/server/config"
)

var update = flag.Bool("update", false, "write the expected results anew")

func entity(kind core.Kind, name string, p core.Properties, rules ...rule.Rule) *topology.Entity {
	return &topology.Entity{Kind: kind, Name: name, Properties: p, Rules: rules, Place: topology.Place{Entity: name}}
}

// awkward has one of each thing that Service Bus does differently.
func awkward() *topology.Topology {
	const text = "[it's ${x} \\ \"\n// é"
	subscription := func(name string, rules ...rule.Rule) *topology.Entity {
		return entity(core.KindSubscription, name, core.Properties{}, rules...)
	}
	durable := func(d jms.Durable) *topology.Entity {
		e := subscription(d.Spec("").Name, topology.SelectorRules(d.Selector)...)
		e.Durable = &d
		return e
	}
	sql := func(expression string, value encoding.Value) rule.Filter {
		return rule.Filter{Kind: rule.SQL, Expression: expression, Parameters: []rule.Parameter{{Name: "@p", Value: value}}}
	}
	wanting := func(name string, value encoding.Value) rule.Filter {
		return rule.Filter{Kind: rule.Correlation, Match: rule.WantedValues{Label: text, Properties: []rule.Parameter{{Name: name, Value: value}}}}
	}
	events := entity(core.KindTopic, "events", core.Properties{DetectDuplicates: true, DuplicateWindow: time.Second, MaxMessageSize: 2 << 20, Express: true})
	events.Subscriptions = []*topology.Entity{
		entity(core.KindSubscription, "all", core.Properties{ForwardTo: "SHOP/orders", ForwardDeadLettersTo: "topic://events"}),
		entity(core.KindSubscription, "stranded", core.Properties{ForwardTo: "has space"}),
		subscription("none", []rule.Rule{}...),
		subscription("rules",
			rule.Rule{Name: rule.DefaultName, Action: rule.Action{Expression: "SET a = 1"}},
			rule.Rule{Name: "default", Filter: sql("a = @P OR b = '@p'", encoding.String(text))},
			rule.Rule{Name: "text", Filter: wanting("a'${b}", encoding.String(text))},
			rule.Rule{Name: "number", Filter: wanting("n", encoding.AppendDouble(nil, 2))}),
		subscription("timed", rule.Rule{Name: "r", Filter: sql("a > @p", encoding.AppendTimestamp(nil, 0))}),
		subscription("long", rule.Rule{Name: "r", Filter: sql("a = @p", encoding.String(strings.Repeat("x", 1024)))}),
		subscription(strings.Repeat("s", 51)),
		durable(jms.Durable{Name: "audit", ClientID: "a", Selector: "n NOT BETWEEN 1 AND 2", NoLocal: true}),
		durable(jms.Durable{Name: "audit", ClientID: "b", Shared: true}),
	}
	return &topology.Topology{
		Queues: []*topology.Entity{
			entity(core.KindQueue, "shop/orders", core.Properties{
				LockDuration: time.Hour, MaxDeliveryCount: 20, RedeliveryDelay: time.Second, TimeToLive: 2 * time.Hour, MaxSize: 1<<30 + 1, AutoDeleteOnIdle: time.Minute,
				ForwardDeadLettersTo: "retry", ReceiveDisabled: true, Keys: []core.Key{{Name: "till", Primary: "hunter2", Rights: core.RightSend | core.RightListen}},
			}),
			entity(core.KindQueue, "retry", core.Properties{ForwardTo: "shop/orders"}),
			entity(core.KindQueue, "has space", core.Properties{}),
			entity(core.KindQueue, "Consumer.A.VirtualTopic.X", core.Properties{}),
		},
		Topics: []*topology.Entity{events, entity(core.KindTopic, "RETRY", core.Properties{}), entity(core.KindTopic, "events.>", core.Properties{})},
	}
}

func TestWriters(t *testing.T) {
	for file, write := range map[string]topology.Writer{"testdata/main.bicep": WriteBicep, "testdata/Config.json": WriteEmulator} {
		result := awkward().Write(write, new(topology.Notes))
		got := result.Text + "\n"
		for _, note := range result.Notes {
			got += fmt.Sprintf("// %v %s: %s\n", note.Places, note.Level, note.Text)
		}
		if *update {
			if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(file); err != nil || got != string(want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %v, got:\n%s", file, err, got)
		}
	}
	if _, err := config.Load("testdata/Config.json"); err != nil {
		t.Error(err)
	}
}

func TestAVirtualTopicThatIsRebuiltNeedsNoAdvice(t *testing.T) {
	const queue = "Consumer.A.VirtualTopic.X"
	topic := entity(core.KindTopic, "VirtualTopic.X", core.Properties{})
	topic.Subscriptions = []*topology.Entity{entity(core.KindSubscription, "a", core.Properties{ForwardTo: queue})}
	rebuilt := &topology.Topology{Queues: []*topology.Entity{entity(core.KindQueue, queue, core.Properties{})}, Topics: []*topology.Entity{topic}}
	for _, note := range rebuilt.Write(WriteBicep, new(topology.Notes)).Notes {
		if strings.Contains(note.Text, "virtual") {
			t.Error(note.Text)
		}
	}
}

func TestNamesOfQueuesAndTopics(t *testing.T) {
	for name, valid := range map[string]bool{
		"a": true, "a/b.c/_d-1": true, "a/b": true, strings.Repeat("a", 260): true, strings.Repeat("a", 261): false,
		"/a": false, "a/": false, "a//b": false, "_a": false, "a.": false, "é": false, "a~b": false, "a\n": false, "a/../b": false,
	} {
		if err := (target{}).checkName(&topology.Entity{Name: name}); (err == nil) != valid {
			t.Errorf("%.20q: %v", name, err)
		}
	}
}
