package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/server/config"
)

var queueColumns = []column{
	textColumn("NAME", "path"), countColumn("ACTIVE", "counts.active"), countColumn("SCHEDULED", "counts.scheduled"),
	countColumn("DEAD", "counts.deadLetters"), sizeColumn("SIZE", "counts.bytes"), countColumn("CONSUMERS", "counts.consumers"),
	textColumn("STATUS", "properties.status"),
}

var queues = &resource{
	noun: "queue", collection: "queues", about: "Manage queues", isEntity: true,
	columns: queueColumns, settings: entitySettings(core.KindQueue),
	example: "  busbar queue create orders --max-delivery-count 5 --detect-duplicates",
}

var topics = &resource{
	noun: "topic", collection: "topics", about: "Manage topics", isEntity: true,
	columns: []column{
		textColumn("NAME", "path"), countColumn("SUBSCRIPTIONS", "counts.subscriptions"), countColumn("SCHEDULED", "counts.scheduled"),
		sizeColumn("SIZE", "counts.bytes"), textColumn("STATUS", "properties.status"),
	},
	settings: entitySettings(core.KindTopic),
	example:  "  busbar topic create prices --time-to-live 1h",
}

var subscriptions = &resource{
	noun: "subscription", collection: "subscriptions", about: "Manage the subscriptions of topics", isEntity: true, parent: topics,
	columns: queueColumns, settings: subscriptionSettings,
	example: `  busbar subscription create prices all
  busbar subscription create prices large --sql "amount > 1000"   # in place of the rule that takes everything`,
}

// propertyHelp describes the properties. Which kind has which, and their types, come from package config.
var propertyHelp = map[string]string{
	"lock-duration":           "a Service Bus receiver's lock lasts for this `DURATION`",
	"max-delivery-count":      "a message goes to dead letters at `N` failed deliveries",
	"redelivery-delay":        "a message waits for this `DURATION` after its first failure",
	"redelivery-multiplier":   "each further failure multiplies the wait by `N`",
	"max-redelivery-delay":    "the longest wait, as a `DURATION`; 0s is no limit",
	"dead-letter-expired":     "keep expired messages as dead letters",
	"dead-letter-rule-errors": "keep a message on which a rule fails as a dead letter; on unless =false",
	"forward-dead-letters-to": "dead letters go to the queue or topic `NAME`",
	"forward-to":              "every message goes to the queue or topic `NAME`",
	"requires-session":        "group messages by session ID",
	"detect-duplicates":       "drop a message whose ID was seen within the window",
	"duplicate-window":        "an ID is remembered for this `DURATION`",
	"max-size":                "refuse sends while it holds this `SIZE`",
	"max-message-size":        "refuse messages above this `SIZE`",
	"express":                 "confirm sends from memory; a crash can lose them",
	"time-to-live":            "messages expire after this `DURATION`",
	"auto-delete-on-idle":     "delete it, with its messages, after this `DURATION` unused",
	"status":                  "the `STATUS`: active, send-disabled, receive-disabled or disabled",
}

func entitySettings(kind core.Kind) func(*cobra.Command, bool) func(*call, object) error {
	return func(cmd *cobra.Command, creating bool) func(*call, object) error {
		flags, values := cmd.Flags(), object{}
		for name, byDefault := range (config.Spelling{}).ShowProperties(kind, core.Properties{}) {
			switch byDefault.(type) {
			case bool:
				values[name] = flags.Bool(name, false, propertyHelp[name])
			case int:
				values[name] = flags.Int(name, 0, propertyHelp[name])
			case float64:
				values[name] = flags.Float64(name, 0, propertyHelp[name])
			default:
				values[name] = flags.String(name, "", propertyHelp[name])
			}
		}
		completeFlag(cmd, "status", "active", "send-disabled", "receive-disabled", "disabled")
		if kind != core.KindSubscription {
			flags.String("keys", "", "its shared access keys, as a YAML list in `FILE`; - is standard input")
		}
		var reset []string
		if !creating {
			flags.StringSliceVar(&reset, "reset", nil, "give the property `NAME` its default again; may be repeated")
			completeFlag(cmd, "reset", slices.Sorted(maps.Keys(values))...)
		}
		return func(c *call, body object) (err error) {
			properties := object{}
			for name, value := range values {
				if c.given(name) {
					properties[name] = value
				}
			}
			if c.given("keys") {
				if properties["keys"], err = readKeys(c); err != nil {
					return err
				}
			}
			for _, name := range reset {
				if properties[name] != nil {
					return usagef("give either --%s or --reset %[1]s, not both", name)
				}
				properties[name] = nil
			}
			if len(properties) > 0 {
				body["properties"] = properties
			}
			return nil
		}
	}
}

func readKeys(c *call) (keys []object, err error) {
	text, err := c.readFile("keys")
	// The parser's own error could quote a key.
	if err == nil && (yaml.Unmarshal([]byte(text), &keys) != nil || len(keys) == 0) {
		err = usagef("--keys needs a list such as [{name: app, key: SECRET, rights: [send]}]; --reset keys removes them all")
	}
	return keys, err
}

// subscriptionSettings lets a new subscription have its filter from the start, before any message can slip in.
func subscriptionSettings(cmd *cobra.Command, creating bool) func(*call, object) error {
	readProperties := entitySettings(core.KindSubscription)(cmd, creating)
	if !creating {
		return readProperties
	}
	readRule := ruleSettings(cmd, creating)
	return func(c *call, body object) error {
		first := object{}
		if err := readRule(c, first); err != nil {
			return err
		}
		if len(first) > 0 {
			first["name"] = rule.DefaultName
			body["rules"] = []object{first}
		}
		return readProperties(c, body)
	}
}

// contents says what deleting an entity destroys.
func contents(counts gjson.Result) string {
	if n := counts.Get("subscriptions").Int(); n > 0 {
		return fmt.Sprintf("its %s and %s of messages", plural(n, "subscription"), formatBytes(counts.Get("bytes").Int()))
	}
	parts := []string{plural(counts.Get("active").Int()+counts.Get("scheduled").Int(), "message")}
	if n := counts.Get("deadLetters").Int(); n > 0 {
		parts = append(parts, plural(n, "dead letter"))
	}
	return "its " + strings.Join(parts, " and ")
}
