package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/protocols/auth"
)

const hash = "$2a$10$dBL8j5tJlx1CE.2gfRGT3e6uVvkt9i7lI3J.IUJyWi7ynhw2Rf8mC"

// correlation is the correlation rule of both files in testdata.
var correlation = rule.Rule{Name: "correlation", Filter: rule.Filter{Kind: rule.Correlation, Match: rule.WantedValues{
	CorrelationID: "a", MessageID: "b", To: "c", ReplyTo: "d", Label: "e", SessionID: "f", ReplyToSessionID: "g", ContentType: "h",
	Properties: []rule.Parameter{
		{Name: "text", Value: encoding.String("1")},
		{Name: "whole", Value: encoding.AppendLong(nil, 1)},
		{Name: "fraction", Value: encoding.AppendDouble(nil, 1)},
		{Name: "flag", Value: encoding.Bool(true)},
		{Name: "day", Value: encoding.String("2024-01-31")},
	},
}}}

const day = 24 * time.Hour

func TestEveryKey(t *testing.T) {
	got, err := Load("testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	limit := []rule.Parameter{{Name: "@limit", Value: encoding.AppendLong(nil, 100)}}
	retry := core.Properties{RedeliveryDelay: 500 * time.Millisecond}
	want := Config{
		Users:        []auth.User{{Name: "app", PasswordHash: hash}},
		Keys:         []core.Key{{Name: "root", Primary: "first", Secondary: "second", Rights: core.RightManage | core.RightSend | core.RightListen}},
		Namespace:    "shop",
		TLS:          TLS{Certificate: filepath.FromSlash("testdata/tls/broker.pem"), Key: filepath.FromSlash("testdata/tls/broker.key")},
		NoAutoCreate: true,
		Queues: []Entity{
			{Name: "orders", Source: "testdata/full.yaml:11", Properties: core.Properties{
				LockDuration: 30 * time.Second, MaxDeliveryCount: 5,
				RedeliveryDelay: time.Second, RedeliveryMultiplier: 1.5, MaxRedeliveryDelay: time.Minute,
				DeadLetterExpired: true, RequiresSession: true, ForwardDeadLettersTo: "café",
				DetectDuplicates: true, DuplicateWindow: 2 * time.Hour, MaxSize: 1 << 30, MaxMessageSize: 256 << 10,
				TimeToLive: 14 * day, AutoDeleteOnIdle: 90 * day,
				Keys: []core.Key{{Name: "till", Primary: "third", Rights: core.RightSend | core.RightListen}},
			}},
			{Name: "café", Source: "testdata/full.yaml:28", Properties: core.Properties{Express: true}},
		},
		Topics: []Entity{{Name: "prices", Source: "testdata/full.yaml:31", Subscriptions: []Entity{{
			Name: "large", Source: "testdata/full.yaml:33",
			Properties: core.Properties{IgnoreRuleErrors: true, ForwardTo: "café", SendDisabled: true, ReceiveDisabled: true},
			Rules: []rule.Rule{
				{
					Name:   "sql",
					Filter: rule.Filter{Kind: rule.SQL, Expression: "amount > @limit", Parameters: limit},
					Action: rule.Action{Expression: "SET checked = @limit", Parameters: limit},
				},
				correlation,
				{Name: "all"},
				{Name: "nothing", Filter: rule.Filter{Kind: rule.False}},
				{Name: "action", Action: rule.Action{Expression: "REMOVE secret"}},
			},
		}}}},
		Defaults: []Default{{Match: "retry.*", Queue: retry, Subscription: retry}},
		Limits: Limits{
			Connections: 2000, Sessions: 16, Links: 64, TransactionSize: 50000,
			MessageSize: 10 << 20, SubscriberBacklog: 2 << 30, MinFreeDisk: 500e6,
			LoginTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
			Memory: 2 << 30, FrameSize: 64 << 10, HeaderSize: 32 << 10, FilterLength: 4 << 10, FilterNesting: 20, ValueNesting: 16,
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestSpellings(t *testing.T) {
	for text, want := range map[string]Config{
		"{}":                                  {},
		"queues:\nlimits:\n":                  {},
		"\ufeffauto-create: No\r\n":           {NoAutoCreate: true},
		"---\nauto-create: false\n---\n":      {NoAutoCreate: true},
		"limits: {links: 010}":                {Limits: Limits{Links: 10}},
		"limits: {links: 1_000}":              {Limits: Limits{Links: 1000}},
		"limits: {message-size: 1.5 kib}":     {Limits: Limits{MessageSize: 1536}},
		"limits: {message-size: 4096}":        {Limits: Limits{MessageSize: 4096}},
		"limits: {links: &n 5, sessions: *n}": {Limits: Limits{Links: 5, Sessions: 5}},
		"queues: [{name: 007}]":               {Queues: []Entity{{Name: "007", Source: "f:1"}}},
		"topics: [{name: eu~prices}]":         {Topics: []Entity{{Name: "eu/prices", Source: "f:1"}}},
	} {
		if got, err := Parse("f", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v; want %+v", text, got, err, want)
		}
	}
}

// withRule puts a rule's keys from line 7 on.
func withRule(lines ...string) string {
	const start = "topics:\n- name: t\n  subscriptions:\n  - name: s\n    rules:\n    - name: r"
	return strings.Join(append([]string{start}, lines...), "\n      ")
}

// In these files the password is hunter2.
var refusals = []struct{ text, want string }{
	{"keys: []\n", "f:1: keys: the list is empty"},
	{"keys:\n  - {name: a, key: hunter2}\n", `f:2: keys: this entry has no "rights"`},
	{"keys:\n  - {name: a, key: b, rights: [hunter2]}\n", "f:2: rights: expected one of: listen, manage, send"},
	{"keys:\n  - {name: a, key: b, rights: []}\n", "f:2: rights: the list is empty"},
	{"queues:\n  - name: a\n    keys: [{name: a, key: hunter2, rights: [send]}]\n", "f:2: this entity's keys guard nothing"},
	{"tls: {certificate: a.pem}\n", `f:1: tls: this entry has no "key"`},
	{"preset: hunter2\n", "f:1: preset: expected one of: activemq"},
	{"topics:\n  - name: a\n    requires-session: true\n", `f:3: topics: "requires-session" cannot be set on a topic; it is for a queue or a subscription`},
	{"topics:\n  - name: a\n    subscriptions: [{name: s, express: true}]\n", `f:3: subscriptions: "express" cannot be set on a subscription`},
	{"queues:\n  - name: a\n    dead-letter-rule-errors: true\n", `cannot be set on a queue; it is for a subscription`},
	{"queues:\n  - name: a\n    subscriptions: []\n", "f:3: queues: unknown key"},
	{"defaults:\n  - match: a\n    forward-to: b\n", `f:3: defaults: "forward-to" cannot be set on a pattern`},
	{"defaults:\n  - match: a\n    forward-dead-letters-to: b\n", `f:2: this entry's "forward-dead-letters-to" must name`},
	{"topics:\n  - name: a\n    forward-dead-letters-to: b\n", `f:2: this entry's "forward-dead-letters-to" must name`},
	{"queues:\n  - name: a\n    time-to-live: 0s\n", "f:3: time-to-live: expected a duration of at least 1ms"},
	{"topics:\n  - name: a\n    subscriptions:\n    - name: s\n    - name: S\n", "f:5: name: duplicate of the entry on line 4"},
	{"topics:\n  - name: a\n    subscriptions: [{name: b/c}]\n", "f:3: name: the name of a subscription cannot have /"},
	{"topics:\n  - name: a\n    subscriptions: [{name: s, rules: []}]\n", "f:3: rules: the list is empty"},
	{withRule(), "f:6: rules: a rule needs"},
	{withRule("sql:"), "f:7: sql: the value is missing"},
	{withRule("sql: a >"), "f:7: sql: "},
	{withRule("sql: a > @b"), "f:7: sql: "},
	{withRule("sql: a > 1", "action: SET"), "f:8: action: "},
	{withRule("sql: a > 1", "filter: true"), "f:6: rules: a rule has only one of"},
	{withRule("filter: a > 1"), `f:7: filter: expected true or false; an expression goes under "sql"`},
	{withRule("filter: true", "parameters: {a: 1}"), `f:6: rules: "parameters" are for`},
	{withRule("sql: a = @a", `parameters: {a: 1, "@a": 2}`), "f:8: parameters: duplicate"},
	{withRule("correlation:"), "f:7: correlation: the filter has no value to compare"},
	{withRule("correlation: {properties: {agent: 007}}"), "f:7: agent: expected a plain number"},
	{withRule("correlation: {properties: {id: 9223372036854775808}}"), "f:7: id: expected a plain number"},
	{"", "f:1: the file has no settings"},
	{"# users:\n", "f:1: the file has no settings"},
	{"hunter2", `f:1: expected lines of "key: value"`},
	{"users:\n", "f:1: users: the list is empty"},
	{"users: []\n", "f:1: users: the list is empty"},
	{"users: hunter2\n", "f:1: users: expected a list"},
	{"users:\n  app: hunter2\n", "f:2: users: expected a list"},
	{"users:\n  -\n", `f:2: users: this entry has no "name"`},
	{"users:\n  - name: app\n", `f:2: users: this entry has no "password-hash"`},
	{"user:\n  - name: app\n", `f:1: unknown key "user"; the nearest valid key is "users"`},
	{"Users: []\n", `the nearest valid key is "users"`},
	{"limits:\n  users: []\n", "f:2: limits: unknown key"},
	{"auto-create: true\n---\nusers: []\n", "f:3: a second YAML document"},
	{"users:\n  - name: app\n    password: hunter2\n", `f:3: users: unknown key "password"; the nearest valid key is "password-hash"`},
	{"users:\n  - name: app\n    password-hash: hunter2\n", "f:3: password-hash: expected a bcrypt hash"},
	{"users:\n  - name: app\n    password-hash:\n", "f:3: password-hash: the value is missing"},
	{"users:\n  - name: app\n    password-hash: *hunter2\n", "f:3: not valid YAML: a value that starts with *"},
	{"users:\n  - name: app\n    password-hash: !hunter2\n", "f:3: password-hash: the value is missing"},
	{"users:\n  - {name: app, password-hash:hunter2}\n", "f:2: users: unknown key in column 17"},
	{"users:\n  - {name: app, hunter2}\n", "f:2: users: unknown key in column 17"},
	{"users:\n  - {name: app, password-hash: " + hash + "}\n  - name: app\n", "f:3: name: duplicate of the entry on line 2"},
	{"queues:\n  - name: a/b\n  - name: a~b\n", "f:3: name: duplicate of the entry on line 2"},
	{"defaults:\n  - match: a\n  - match: a\n", "f:3: match: duplicate of the entry on line 2"},
	{"queues:\n  - name: a~$DeadLetterQueue\n", "f:2: name: names with"},
	{"topics:\n  - name: a/Subscriptions/b\n", "f:2: name: names with"},
	{"queues: []\nqueues: []\n", `f:2: the key "queues" is already set on line 1`},
	{"queues:\n  - orders\n", `f:2: queues: expected lines of "key: value"`},
	{"queues:\n  - name: |\n      a\n      users:\n", "f:2: name: the value has a line break"},
	{"queues:\n  - name: a\n    maxDeliveryCount: 3\n", `f:3: queues: unknown key "maxDeliveryCount"; the nearest valid key is "max-delivery-count"`},
	{"queues:\n  - &a {name: a}\n  - <<: *a\n", "f:3: queues: merge keys"},
	{"queues:\n  - name: a\n    max-delivery-count: 0\n", "f:3: max-delivery-count: expected a whole number from 1"},
	{"queues:\n  - name: a\n    redelivery-delay: 5\n", "f:3: redelivery-delay: expected a duration"},
	{"queues:\n  - name: a\n    redelivery-delay: -1s\n", "f:3: redelivery-delay: expected a duration"},
	{"queues:\n  - name: a\n    redelivery-multiplier: NaN\n", "f:3: redelivery-multiplier: expected a number"},
	{"auto-create: hunter2\n", "f:1: auto-create: expected true or false"},
	{"limits:\n  sessions: 65537\n", "f:2: sessions: expected a whole number from 1 to 65536"},
	{"limits:\n  idle-timeout: 0s\n", "f:2: idle-timeout: expected a duration from 1ms"},
	{"limits:\n  message-size: 100M\n", "f:2: message-size: expected a size"},
	{"limits:\n  message-size: 1,5GB\n", "f:2: message-size: expected a size"},
	{"limits:\n  message-size: 1.024\n", "f:2: message-size: expected a size"},
	{"limits:\n  message-size: 4GiB\n", "f:2: message-size: expected at most 4095MiB"},
	{"limits:\n  min-free-disk: 99999999999TiB\n", "f:2: min-free-disk: expected a size"},
	{"```yaml\nusers:\n", "f:1: not valid YAML"},
	{"queues:\n\t- name: a\n", "f:2: not valid YAML: found character that cannot start any token (indent with spaces"},
	{"queues:\n  - name:\u00a0a\n    redelivery-delay: 1s\n", "no-break space"},
	{"queues:\n  - name: a\n  - name: b\n - name: c\n  - name: d\n", "f:4: not valid YAML"},
	{"queues:\n  - name: a\n  - name: caf\xe9s\n  - name: b\n", "f:3: not valid YAML: invalid trailing UTF-8"},
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		_, err := Parse("f", []byte(c.text))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		} else if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: the error shows the password: %v", c.text, err)
		}
	}
}

func readPage(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join("../../docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestDocumentedExamplesAreValid(t *testing.T) {
	for _, name := range []string{"configuration.md", "entities.md", "bridges.md"} {
		examples := regexp.MustCompile("(?s)```(yaml|json)\n(.*?)```").FindAllStringSubmatch(readPage(t, name), -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", name)
		}
		for _, example := range examples {
			if _, err := Parse(name+"."+example[1], []byte(example[2])); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestEveryPropertyIsDocumented(t *testing.T) {
	page := readPage(t, "entities.md")
	for _, p := range properties {
		for _, name := range []string{p.yaml, p.json} {
			if name != "" && !strings.Contains(page, "`"+name+"`") {
				t.Errorf("entities.md lacks %s", name)
			}
		}
	}
}

func FuzzParseYAML(f *testing.F) {
	for _, c := range refusals {
		f.Add([]byte(c.text))
	}
	fuzzParse(f, "testdata/full.yaml")
}

// fuzzParse starts from a sample, and reads every input under its name.
func fuzzParse(f *testing.F, sample string) {
	text, err := os.ReadFile(sample)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	oneLineWithPlace := regexp.MustCompile(`^` + regexp.QuoteMeta(sample) + `:\d+: .+$`)
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := Parse(sample, text); err != nil && !oneLineWithPlace.MatchString(err.Error()) {
			t.Errorf("not one line with a place: %q", err)
		}
	})
}
