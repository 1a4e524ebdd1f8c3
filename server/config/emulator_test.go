package config

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/busbar-mq/busbar/core/rule"
)

func fullJSON(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("testdata/full.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryEmulatorKey(t *testing.T) {
	const window = 20 * time.Second
	sql := rule.Rule{Name: "sql", Filter: rule.Filter{Kind: rule.SQL, Expression: "url = 'http://a/*b*/'"}, Action: rule.Action{Expression: "SET seen = 'yes'"}}
	expectEqual(t, "config", mustParse(t, "f.JSON", fullJSON(t)), Config{
		Namespace: "sbemulatorns",
		Queues: []Entity{
			{Name: "orders", Source: "f.JSON:8", Properties: props{
				LockDuration: 30 * time.Second, MaxDeliveryCount: 5, DeadLetterExpired: true, RequiresSession: true,
				ForwardDeadLettersTo: "café", DetectDuplicates: true, DuplicateWindow: 2 * time.Hour,
				MaxSize: 1 << 30, MaxMessageSize: 256 << 10, TimeToLive: 14 * day,
			}},
			{Name: "café", Source: "f.JSON:24", Properties: props{MaxDeliveryCount: 3, DuplicateWindow: window}},
		},
		Topics: []Entity{{
			Name: "prices", Source: "f.JSON:27",
			Properties:           props{Express: true, DuplicateWindow: window},
			SubscriptionDefaults: props{MaxDeliveryCount: 3},
			Subscriptions: []Entity{
				{Name: "all", Source: "f.JSON:30", Properties: props{MaxDeliveryCount: 3}},
				{
					Name: "large", Source: "f.JSON:31",
					Properties: props{MaxDeliveryCount: 3, IgnoreRuleErrors: true, ForwardTo: "café", ReceiveDisabled: true},
					Rules:      []rule.Rule{sql, correlation}, held: rule.Hold([]rule.Rule{sql}),
				},
			},
		}},
	})
}

func TestEmulatorFileAsPeopleSaveIt(t *testing.T) {
	clean := fullJSON(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark":   "\ufeff" + clean,
		"UTF-16":            utf16,
		"lower case":        regexp.MustCompile(`"\w+":|"Sql"|"Correlation"|"PT30S"`).ReplaceAllStringFunc(clean, strings.ToLower),
		"trailing commas":   strings.ReplaceAll(clean, `" }`, `", }`),
		"block comments":    strings.ReplaceAll(clean, `"Name":`, `/* "Name": 1, */ "Name":`),
		"a comment to end":  clean + "// no line end",
		"quoted numbers":    strings.NewReplacer(`Count": 5`, `Count": "5"`, `Session": true`, `Session": "True"`).Replace(clean),
		"null for an unset": strings.NewReplacer(`"ForwardTo": ""`, `"ForwardTo": null`, `"Rules": []`, `"Rules": null`).Replace(clean),
	} {
		expectEqual(t, name, mustParse(t, "f.json", text), mustParse(t, "f.json", clean))
	}
}

// inNamespace puts members on line 2.
func inNamespace(members string) string {
	return `{"UserConfig": {"Namespaces": [{` + "\n" + members + "\n}]}}"
}

// inRule puts a rule's properties on line 3.
func inRule(members string) string {
	return inNamespace(`"Topics": [{"Name": "t", "Subscriptions": [{"Name": "s", "Rules": [{"Name": "r", "Properties":` + "\n{" + members + "}}]}]}]")
}

var emulatorRefusals = []struct{ text, want string }{
	{"", "f.json:1: the file is empty"},
	{"{}", `f.json:1: this entry has no "UserConfig"`},
	{"[]", "f.json:1: expected an object"},
	{`{"UserConfig": {"Namespaces": [{}, {}]}}`, "f.json:1: Namespaces: expected exactly one namespace, not 2"},
	{inNamespace(`"Name": "a" "Queues": []`), "f.json:2: not valid JSON in column 13"},
	{inNamespace("\"Name\": \"a,\n\"Queues\": []"), "f.json:2: not valid JSON in column 9"},
	{inNamespace("\"Name\": \"caf\xe9\""), "f.json:2: this line is not UTF-8"},
	{inNamespace(`"Queues": {}`), "f.json:2: Queues: expected a list in [ ]"},
	{inNamespace(`"Queues": [], "queues": []`), `f.json:2: Namespaces: the key "Queues" is already set`},
	{inNamespace(`"Queues": [{"Name": null}]`), `f.json:2: Queues: this entry has no "Name"`},
	{inNamespace(`"Queues": [{"Name": "a"}], "Topics": [{"Name": "A"}]`), "f.json:2: Name: duplicate"},
	{inNamespace(`"Queues": [{"Name": "a", "LockDuration": "PT1M"}]`), `f.json:2: Queues: "LockDuration" belongs inside "Properties"`},
	{inNamespace(`"Queues": [{"Name": "a", "Properties": {"RequireSession": true}}]`), `unknown key "RequireSession"; the nearest valid key is "RequiresSession"`},
	{inNamespace(`"Queues": [{"Name": "a", "Properties": {"LockDuration": "00:01:00"}}]`), "f.json:2: LockDuration: expected a duration from 1ms to 1000h in ISO 8601 form"},
	{inNamespace(`"Topics": [{"Name": "a", "Properties": {"MaxDeliveryCount": 3}}]`), `f.json:2: Properties: "MaxDeliveryCount" cannot be set on a topic`},
	{inRule(``), `f.json:3: Properties: this entry has no "FilterType"`},
	{inRule(`"FilterType": "Corelation"`), `f.json:3: FilterType: unknown value "Corelation"; the nearest valid value is "Correlation"`},
	{inRule(`"FilterType": "SqlFilter"`), `unknown value "SqlFilter"; the nearest valid value is "Sql"`},
	{inRule(`"FilterType": "Sql", "SqlExpression": "1=1"`), `f.json:3: Properties: unknown key "SqlExpression"`},
	{inRule(`"FilterType": "Sql", "CorrelationFilter": {"To": "a"}`), `f.json:3: Properties: "FilterType" is Sql, but there is no "SqlFilter"`},
	{inRule(`"FilterType": "Sql", "SqlFilter": {"SqlExpression": ""}`), `there is no "SqlFilter" with an "SqlExpression"`},
	{inRule(`"FilterType": "Sql", "SqlFilter":` + "\n" + `{"SqlExpression": "a >"}`), "f.json:4: SqlExpression: "},
	{inRule(`"FilterType": "Correlation", "CorrelationFilter": null`), `there is no "CorrelationFilter"`},
	{inRule(`"FilterType": "Correlation", "CorrelationFilter": {"To": "", "Properties": {}}`), "f.json:3: CorrelationFilter: the filter has no value"},
	{inRule(`"FilterType": "Correlation", "CorrelationFilter": {"Subject": "a"}`), `unknown key "Subject"`},
	{inRule(`"FilterType": "Correlation", "CorrelationFilter": {"Properties": {"a": null}}`), "f.json:3: a: the value is missing"},
	{inRule(`"FilterType": "Correlation", "CorrelationFilter": {"Properties": {"a": [1]}}`), "f.json:3: a: expected a single value"},
}

func TestEmulatorRefusals(t *testing.T) {
	for _, c := range emulatorRefusals {
		if _, err := Parse("f.json", []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func FuzzParseJSON(f *testing.F) {
	for _, c := range emulatorRefusals {
		f.Add([]byte(c.text))
	}
	fuzzParse(f, "testdata/full.json")
}
