package azure

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/migrate/topology"
)

// What the schema of the emulator's Config.json allows.
const (
	emulatorNamespace   = "sbemulatorns"
	emulatorMaxEntities = 50 // queues and topics, or subscriptions of a topic
)

var emulatorBounds = bounds{
	lock:       [2]time.Duration{5 * time.Second, 5 * time.Minute},
	window:     [2]time.Duration{5 * time.Second, 5 * time.Minute},
	timeToLive: [2]time.Duration{5 * time.Minute, time.Hour},
	deliveries: 10,
}

type emulatorEntity struct {
	Name          string
	Properties    map[string]any
	Subscriptions []emulatorEntity `json:",omitzero"`
	Rules         []emulatorEntity `json:",omitzero"`
}

// WriteEmulator is the topology.Writer of the Config.json of Microsoft's Service Bus emulator.
func WriteEmulator(t *topology.Topology, notes *topology.Notes) string {
	to := target{notes: notes, name: "the emulator", typed: true}
	to.fit(t)
	if len(t.Queues)+len(t.Topics) > emulatorMaxEntities {
		notes.Add(topology.Changed, topology.Place{Entity: emulatorNamespace}, "the emulator takes at most %d queues and topics; Busbar reads this file whole", emulatorMaxEntities)
	}
	var text strings.Builder
	text.WriteString(emulatorHead)
	to.writeEmulatorList(&text, t.Queues)
	text.WriteString(",\n" + listIndent + `"Topics": `)
	to.writeEmulatorList(&text, t.Topics)
	text.WriteString(emulatorTail)
	return text.String()
}

const (
	emulatorHead = `{
  "UserConfig": {
    "Logging": {
      "Type": "File"
    },
    "Namespaces": [
      {
        "Name": "` + emulatorNamespace + `",
        "Queues": `
	listIndent   = "        "
	emulatorTail = "\n      }\n    ]\n  }\n}\n"
)

// writeEmulatorList encodes one queue or topic at a time, as the tree of them all would be many times the size of its text.
func (to target) writeEmulatorList(text *strings.Builder, entities []*topology.Entity) {
	if len(entities) == 0 {
		text.WriteString("[]")
		return
	}
	var one bytes.Buffer
	encoder := json.NewEncoder(&one)
	encoder.SetEscapeHTML(false) // rules are full of < and >
	encoder.SetIndent(listIndent+"  ", "  ")
	before := "["
	for i := range entities {
		one.Reset()
		_ = encoder.Encode(to.emulatorEntities(entities[i : i+1])[0]) // it holds nothing that JSON lacks
		text.WriteString(before + "\n" + listIndent + "  ")
		text.Write(bytes.TrimSpace(one.Bytes()))
		before = ","
	}
	text.WriteString("\n" + listIndent + "]")
}

func (to target) emulatorEntities(entities []*topology.Entity) []emulatorEntity {
	all := make([]emulatorEntity, len(entities))
	for i, e := range entities {
		all[i] = emulatorEntity{Name: e.Name, Properties: map[string]any{}}
		b := emulatorBounds
		if e.Kind == core.KindSubscription {
			b.lock[0] = time.Minute
		}
		for _, s := range to.settings(e, b) {
			all[i].Properties[s.name] = s.value
		}
		to.noteWhatTheEmulatorLacks(e)
		if e.Kind == core.KindTopic {
			all[i].Subscriptions = to.emulatorEntities(e.Subscriptions)
		}
		for _, r := range e.Rules {
			all[i].Rules = append(all[i].Rules, emulatorEntity{Name: r.Name, Properties: emulatorRule(r)})
		}
	}
	return all
}

func (to target) noteWhatTheEmulatorLacks(e *topology.Entity) {
	p, root := &e.Properties, e.Kind != core.KindSubscription
	for _, each := range []struct {
		key string
		set bool
	}{
		{"max-size", root && p.MaxSize > 0}, {"max-message-size", root && p.MaxMessageSize > 0}, {"express", root && p.Express},
		{"keys", len(p.Keys) > 0}, {"auto-delete-on-idle", p.AutoDeleteOnIdle > 0}, {"status", p.SendDisabled || p.ReceiveDisabled},
	} {
		if each.set {
			to.notes.Add(topology.LeftOut, e.Place, "%s: the emulator has no such property", each.key)
		}
	}
	if !root && p.IgnoreRuleErrors && e.Rules != nil {
		to.notes.Add(topology.Changed, e.Place, "a message on which a rule fails may become a dead letter: the emulator has no switch for that")
	}
	if p.TimeToLive == 0 {
		to.notes.Add(topology.Changed, topology.Place{Entity: emulatorNamespace}, "the emulator keeps no message for more than an hour")
	}
	if n := len(e.Subscriptions); e.Kind == core.KindTopic && (n == 0 || n > emulatorMaxEntities) {
		to.notes.Add(topology.Changed, e.Place, "the emulator's schema wants 1 to %d subscriptions on a topic; Busbar reads any number", emulatorMaxEntities)
	}
}

func emulatorRule(r rule.Rule) map[string]any {
	properties := map[string]any{"FilterType": "Sql", "SqlFilter": map[string]string{"SqlExpression": r.Filter.Expression}}
	if r.Filter.Kind == rule.Correlation {
		filter, wanted := map[string]any{}, map[string]json.RawMessage{}
		for _, field := range topology.WantedFields(r.Filter.Match) {
			filter[field.Name] = field.Value
		}
		for _, p := range r.Filter.Match.Properties {
			literal, _ := topology.Literal(p, quoteJSON) // fit has checked it
			wanted[p.Name], filter["Properties"] = json.RawMessage(literal), wanted
		}
		properties = map[string]any{"FilterType": "Correlation", "CorrelationFilter": filter}
	}
	if r.Action.Expression != "" {
		properties["Action"] = map[string]string{"SqlExpression": r.Action.Expression}
	}
	return properties
}

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text) // any string can be
	return string(quoted)
}
