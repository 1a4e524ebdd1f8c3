package admin

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/busbar-mq/busbar/core"
)

const order = `{"headers": {"subject": "order"}, "properties": {"Quantity": "20", "Region": "us", "price": 5, "limit": 7, "rush": false}}`

func TestReasons(t *testing.T) {
	r := newRig(t)
	for _, c := range [][3]string{
		{"selector", "Quantity > 10", "Quantity is the string '20', not a number"},
		{"sql", "Quantity > 10", "Quantity is the string '20', not a number"},
		{"selector", "convert_string_expressions:Quantity > 30", "Quantity is '20', not more than 30"},
		{"selector", "region = 'eu'", "region is missing; did you mean Region?"},
		{"selector", "JMSTyp = 'order'", "JMSTyp is missing; did you mean JMSType?"},
		{"sql", "region = 'eu'", "region is 'us', not 'eu'"},
		{"sql", "regoin = 'eu'", "regoin is missing; did you mean Region?"},
		{"sql", "Label = 'order'", "Label is missing; did you mean sys.Label?"},
		{"sql", "sys.To = 'x'", "sys.To is not set"},
		{"sql", "sys.Lable = 'x'", `there is no system property "Lable"`},
		{"sql", "Region IN ('eu', 'uk')", "Region is 'us', not one of 'eu', 'uk'"},
		{"selector", "Region NOT IN ('eu', 'us')", "Region is 'us', and must not be one of 'eu', 'us'"},
		{"selector", "Region <> 'us'", "Region is 'us', and must not be 'us'"},
		{"selector", "Region LIKE 'e_%'", "Region is 'us', not like 'e_%'"},
		{"selector", "price LIKE '5'", "price is the number 5, not a string"},
		{"selector", "10 <= price", "price is 5, not at least 10"},
		{"selector", "NOT price < 10", "price is 5, not at least 10"},
		{"selector", "price > limit", "price is 5, not more than limit (7)"},
		{"selector", "price > absent", "absent is missing"},
		{"selector", "price * 2 = 11", "price * 2 is 10, not 11"},
		{"selector", "price + Quantity > 1", "Quantity is the string '20', not a number"},
		{"selector", "rush", "rush is FALSE, not TRUE"},
		{"selector", "price IS NULL", "price is 5, not NULL"},
		{"sql", "NOT EXISTS(price)", "price is 5, and must not exist"},
		{"selector", "price BETWEEN 1 AND 3 AND (limit = 7 OR rush) AND absent IS NOT NULL", "price is 5, not at most 3|absent is missing"},
		{"sql", "price = 1 OR rush = TRUE", "price is 5, not 1|rush is FALSE, not TRUE"},
	} {
		r.expect(200, "POST explain", `{"rule": `+jsonOf(object{c[0]: c[1]})+`, "message": `+order+`}`).
			has("matches", "false", "reasons", jsonOf(strings.Split(c[2], "|")))
	}
	r.expect(200, "POST explain", `{"rule": {"correlation": {"label": "refund", "properties": {"Quantity": 20, "price": 5.0}}}, "message": `+order+`}`).
		has("reasons", `["sys.Label is 'order', not 'refund'","Quantity is the string '20', not a number"]`)
}

func TestActionsAreShown(t *testing.T) {
	r := newRig(t)
	r.create("queues", "q")
	r.expect(200, "POST queues/q/send", order)
	try := func(action string) reply {
		return r.expect(200, "POST explain", `{"rule": {"name": "r", "action": "`+action+`"}, "stored": {"source": "q", "sequence": 1}}`)
	}
	try("SET price = price * 2; REMOVE rush; SET sys.Label = 'big'").has("matches", "true",
		"changes.*.name", `["sys.Label","RuleName","price","rush"]`, "changes.*.value.value", `["big","r",10,null]`)
	try("SET price = Quantity * 2").has("error", `cannot set "price": Quantity is the string '20', not a number`, "changes", "null")
}

var (
	someNames    = rapid.SampledFrom([]string{"a", "A", "b", "c"})
	someValues   = rapid.SampledFrom([]any{1, 2, 2.5, "1", "x", "xy", true, nil})
	someLiterals = rapid.SampledFrom([]string{"1", "2", "2.5", "'1'", "'x'", "TRUE", "b"})
)

func condition(t *rapid.T, depth int, sql bool) string {
	name, literal := someNames.Draw(t, "name"), someLiterals.Draw(t, "literal")
	if depth > 0 && rapid.Bool().Draw(t, "compound") {
		form := rapid.SampledFrom([]string{"(%s AND %s)", "(%s OR %s)", "NOT (%s AND %s)", "NOT (%s OR %s)"}).Draw(t, "form")
		return fmt.Sprintf(form, condition(t, depth-1, sql), condition(t, depth-1, sql))
	}
	tests := []string{" = " + literal, " <> " + literal, " > 1", " + 1 <= 2", " IS NULL", " IS NOT NULL", " LIKE 'x%'", " NOT LIKE '_'", " IN ('x', '1')", " NOT IN ('x', 'y')"}
	if sql {
		tests = append(tests, " IN (1, 'x', b)", " = sys.Label", " LIKE b", " / 0 = 1")
	} else {
		tests = append(tests, "", " BETWEEN 1 AND 2", " > b", " = JMSType")
	}
	return name + rapid.SampledFrom(tests).Draw(t, "test")
}

func someRule(t *rapid.T, name string) object {
	r := object{"name": name}
	switch rapid.IntRange(0, 5).Draw(t, "kind") {
	case 0, 1:
		r["sql"] = condition(t, 2, true)
	case 2, 3:
		r["selector"] = rapid.SampledFrom([]string{"", "convert_string_expressions:"}).Draw(t, "prefix") + condition(t, 2, false)
	case 4:
		r["correlation"] = object{"properties": object{someNames.Draw(t, "name"): someValues.Filter(func(v any) bool { return v != nil }).Draw(t, "value")}}
	default:
		r["filter"] = rapid.Bool().Draw(t, "all")
	}
	r["action"] = rapid.SampledFrom([]string{"", "", "", "SET n = a * 2", "REMOVE b", "SET sys.SessionId = 'g'"}).Draw(t, "action")
	return r
}

func TestExplainAgreesWithRouting(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		check(t, seed.Value.Set("1"))
	}
	var copies, deadLetters, refusals int
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t)
		seldom := func(label string) bool { return rapid.IntRange(0, 5).Draw(t, label) == 3 }
		r.create("topics", jsonOf(object{"name": "VirtualTopic.X", "properties": object{"max-message-size": "1KB"}}), "VirtualTopic.>")
		r.create("queues", jsonOf(object{"name": "Consumer.A.VirtualTopic.X", "properties": object{"requires-session": seldom("queue has sessions")}}))
		for i := range 4 {
			rules := []object{}
			for j := range rapid.IntRange(0, 4).Draw(t, "rules") {
				rules = append(rules, someRule(t, strconv.Itoa(j)))
			}
			properties := object{"requires-session": seldom("sessions"), "dead-letter-rule-errors": !seldom("ignores errors")}
			if seldom("disabled") {
				properties["status"] = "send-disabled"
			}
			topic := rapid.SampledFrom([]string{"VirtualTopic.X", "VirtualTopic.>"}).Draw(t, "topic")
			r.create("topics/"+segment(topic)+"/subscriptions", jsonOf(object{"name": strconv.Itoa(i), "properties": properties, "rules": rules}))
		}
		topic, err := r.Broker.Resolve("VirtualTopic.X")
		check(t, err)
		for range 5 {
			m := jsonOf(object{
				"headers":    object{"subject": "x", "sessionId": rapid.SampledFrom([]string{"", "g", "g", "g", strings.Repeat("g", 512), strings.Repeat("g", 513), strings.Repeat("g", 1000)}).Draw(t, "session")},
				"properties": rapid.MapOf(someNames, someValues).Draw(t, "properties"),
			})
			explained := r.expect(200, "POST topics/VirtualTopic.X/explain", `{"message": `+m+`}`).lines()[0].(object)
			before := map[string]core.Info{}
			for _, e := range topic.Audience() {
				before[e.Path()] = e.Info()
			}
			sent := r.do(r.request("POST topics/VirtualTopic.X/send", m))
			if (sent.Code != 200) != (explained["refusal"] != nil) {
				t.Fatalf("the refusal is %v, but the send got %s", explained["refusal"], sent.Body)
			}
			refusals += countTrue(sent.Code != 200)
			predicted := map[string]string{}
			for _, item := range explained["items"].([]any) {
				o := item.(object)
				predicted[o["path"].(string)] = fmt.Sprintf("%v and %v dead", o["copies"], o["deadLetters"])
				for _, v := range o["rules"].([]any) {
					if v := v.(object); v["matches"] != (v["reasons"] == nil) {
						t.Fatalf("a rule has reasons if and only if it does not match, but got %v", v)
					}
				}
			}
			for _, e := range topic.Audience() {
				took, died := e.Info().Active-before[e.Path()].Active, e.Info().DeadLetters-before[e.Path()].DeadLetters
				if got := fmt.Sprintf("%d and %d dead", took, died); got != predicted[e.Path()] {
					t.Fatalf("%s got %s, not %s", e, got, predicted[e.Path()])
				}
				copies, deadLetters = copies+took, deadLetters+died
			}
		}
	})
	if min(copies, deadLetters, refusals) == 0 {
		t.Errorf("the cases had %d copies, %d dead letters and %d refusals", copies, deadLetters, refusals)
	}
}

func TestExplainFollowsForwards(t *testing.T) {
	r := newRig(t)
	r.create("topics", "t")
	r.create("queues", "end", `{"name": "relay", "properties": {"forward-to": "end"}}`, `{"name": "sessions", "properties": {"requires-session": true}}`)
	r.create("topics/t/subscriptions", `{"name": "onward", "properties": {"forward-to": "relay"}}`, `{"name": "stopped", "properties": {"forward-to": "sessions"}}`)
	var got []string
	for _, item := range r.expect(200, "POST topics/t/explain", `{"message": {}}`).lines()[0].(object)["items"].([]any) {
		o := item.(object)
		got = append(got, fmt.Sprint(o["copies"], " ", o["deadLetters"], " ", o["notes"]))
	}
	want := []string{
		`1 0 [it forwards what it takes to "relay" a copy ends in "end"]`,
		`0 1 [a copy becomes a dead letter: queue "sessions" requires sessions, and no session ID (JMSXGroupID) was given]`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
