package rule_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/sqlfilter"
)

const (
	noon     = 1_900_000_000_000
	uuidText = "ab010203-0405-0607-0809-0a0b0c0d0e0f"
)

var (
	uuid = encoding.AppendUUID(nil, [16]byte{0xab, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
	str  = encoding.String
	null = encoding.Value(encoding.AppendNull(nil))

	parameters = []rule.Parameter{
		{Name: "@s", Value: str("teal")}, {Name: "@n", Value: encoding.AppendInt(nil, 7)}, {Name: "@d", Value: double(7.5)},
		{Name: "@yes", Value: encoding.Bool(true)}, {Name: "@noon", Value: instant(noon)}, {Name: "@minute", Value: seconds(60)},
		{Name: "@id", Value: uuid}, {Name: "@nan", Value: double(math.NaN())},
	}
)

func long(n int64) encoding.Value     { return encoding.AppendLong(nil, n) }
func double(f float64) encoding.Value { return encoding.AppendDouble(nil, f) }
func instant(ms int64) encoding.Value { return encoding.AppendTimestamp(nil, ms) }
func seconds(n int64) encoding.Value  { return encoding.AppendTimeSpan(nil, n*10_000_000) }

func dotNet(name string, v encoding.Value) encoding.Value {
	return append(encoding.AppendSymbol([]byte{encoding.CodeDescribed}, "com.microsoft:"+name), v...)
}

type failer interface{ Fatalf(string, ...any) }

func parseRaw(t failer, raw []byte) *message.Message {
	m := new(message.Message)
	if err := m.Parse(raw); err != nil {
		t.Fatalf("%v", err)
	}
	return m
}

func sample(t failer) *message.Message {
	d := message.Draft{
		Header:      &message.Header{TTL: 60_000},
		Annotations: []message.Entry{{Key: "x-opt-partition-key", Value: str("part")}},
		Fields: message.Fields{
			message.MessageID: uuid, message.CorrelationID: encoding.AppendUlong(nil, 12), message.Subject: str("sale"),
			message.ReplyTo: str("desk"), message.GroupID: str("s1"), message.ReplyToGroupID: str("s2"),
			message.ContentType: encoding.Symbol("text/plain"),
		},
	}
	for _, p := range []struct {
		name  string
		value encoding.Value
	}{
		{"hue", str("teal")}, {"Quantity", str("20")}, {"n", encoding.AppendInt(nil, 7)}, {"zero", long(0)}, {"max", long(math.MaxInt64)},
		{"d", double(7.5)}, {"f", encoding.AppendFloat(nil, 1<<24)}, {"yes", encoding.Bool(true)}, {"nothing", null},
		{"twin", long(1)}, {"TWIN", long(2)}, {"été", long(1)}, {"a]b", long(1)}, {"in", long(1)}, {"set", long(1)}, {"which", str("HUE")},
		{"start", instant(noon)}, {"end", dotNet("datetime-offset", long(encoding.Ticks(noon+60_000)))}, {"span", seconds(60)},
		{"id", uuid}, {"link", dotNet("uri", str("urn:a"))}, {"letter", encoding.AppendChar(nil, 'é')}, {"blob", encoding.AppendBinary(nil, "b")},
	} {
		d.Properties = append(d.Properties, message.Entry{Key: p.name, Value: p.value})
	}
	m := parseRaw(t, d.Append(nil))
	m.Enqueued = noon
	return m
}

func TestSQLFilters(t *testing.T) {
	m := sample(t)
	for want, texts := range map[string][]string{
		"true": {
			"twin = 1 AND TWIN = 2 AND Twin = 1", "ÉTÉ = 1", `[a]]b] = "a]b"`, "USER.in = 1", "set = 1", "user.[hue] = 'teal'", "n--1 = 8",
			"property(which) = 'teal'", "P('HUE') = 'teal'", "EXISTS(p('n'))", "p('sys.Label') IS NULL", "newid() <> NEWID()",
			"hue = @s AND n = @N AND d = @d AND yes = @yes AND id = @id", "n <> @nan", "n = 007", "d = 07.5", "d = .75e1", "-max - 1 = -9223372036854775808",
			"start = @noon", "end > start", "end - start = @minute", "start + span = end", "span + start = end", "end - @minute <= @noon",
			"-span < span", "span + span = span * 2", "link = 'urn:a'", "letter = 'é'",
			"id = '" + strings.ToUpper(uuidText) + "'", "id IN ('other', '" + uuidText + "')", "'' + id = '" + uuidText + "'", "hue + d + n = 'teal7.57'",
			"sys.MessageId = '" + uuidText + "' AND SYS.correlationID = '12'", "sys.Subject = sys.[Label]", "sys.ReplyTo = 'desk'",
			"sys.SessionId + sys.ReplyToSessionId = 's1s2'", "sys.ContentType LIKE 'text/%'", "sys.PartitionKey = 'part'",
			"sys.TimeToLive = @minute", "sys.EnqueuedTimeUtc = @noon", "sys.ExpiresAtUtc = end", "sys.SequenceNumber IS NULL",
			"sys.To IS NULL", "sys.To <> 'x'", "sys.To NOT IN ('x', 'y')", "sys.To NOT LIKE 'x'", "nothing = NULL", "hue <> NULL", "hue NOT IN ('x', NULL)",
			"n + 1 IN (d, 8)", "hue IN (1, 'teal')", "hue LIKE @s", "'5%' LIKE '5' + letter + '%' ESCAPE letter", "hue > 1 OR n = 7", "blob IS NOT NULL",
		},
		"false":   {"hue > 1 AND n = 8", "nothing = 'x'", "nothing LIKE hue", "n = @nan", "EXISTS(p(nothing))", "n + 1 IN (1, 2)", "f = 1"},
		"unknown": {"absent = NULL", "nothing > 1", "nothing + 1 = 1", "hue LIKE absent", "hue LIKE 'a' ESCAPE absent", "n IN (1, absent)", "p(absent) = 1"},
	} {
		for _, text := range texts {
			if got := sqlVerdict(text, m, parameters...); got != want {
				t.Errorf("%s: %s, want %s", text, got, want)
			}
		}
	}
	if matched, err := mustCompile(t, sql("hue > 1 AND absent = 1")).Filter.Evaluate(m); matched || err != nil {
		t.Errorf("a failure AND unknown gave %v, %v", matched, err)
	}
}

func TestFailuresExplainThemselves(t *testing.T) {
	m := sample(t)
	for text, want := range map[string]string{
		"Quantity > 10":             "Quantity is the string '20', not a number",
		"10 < Quantity":             "Quantity is the string '20', not a number",
		"Quantity NOT IN (1, 2)":    "Quantity is the string '20', not a number",
		"Quantity * 2 = 1 OR n = 1": "Quantity is the string '20', not a number",
		"n = 7 AND n LIKE '7'":      "n is the number 7, not a string",
		"sys.Label = TRUE":          "sys.Label is the string 'sale', not a boolean",
		"start > 1":                 "start is the date-time 2030-03-17T17:46:40Z, not a number",
		"hue < 'z'":                 "hue is the string 'teal', which only = and <> can compare",
		"blob = 'b'":                "blob is of a type that rules cannot examine, not a string",
		"blob = blob":               "blob is of a type that rules cannot examine",
		"n % zero = 1":              "division by zero: zero is 0",
		"max + 1 > 0":               "9223372036854775807 + 1 is outside the range of a long",
		"-2 - max > 0":              "-2 - 9223372036854775807 is outside the range of a long",
		"max * 2 > 0":               "9223372036854775807 * 2 is outside the range of a long",
		"span - yes = 1":            "span is a duration and yes is the boolean true, which - cannot combine",
		"p(n) = 1":                  "n is the number 7, not a string",
		"hue LIKE 'a' ESCAPE hue":   "the ESCAPE is the string 'teal', not one character",
		"sys.Hue IS NULL":           `there is no system property "Hue"`,
		"'\n' = 1":                  "a constant is the number 1, not a string",
	} {
		if matched, err := mustCompile(t, sql(text)).Filter.Evaluate(m); matched || fmt.Sprint(err) != want {
			t.Errorf("%s:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestCommonFiltersDoNotAllocate(t *testing.T) {
	m := sample(t)
	for _, r := range []rule.Rule{
		sql("HUE = 'teal' AND n * 2 > 10 AND sys.Label LIKE 's%' AND EXISTS(yes) AND absent IS NULL AND p(which) NOT IN ('a', 'b')"),
		sql("end - start <= @minute AND id = @id AND sys.CorrelationId = '12' AND n + 1 IN (d, 8)", parameters...),
		correlation(rule.WantedValues{MessageID: uuidText, Properties: []rule.Parameter{{Name: "N", Value: double(7)}}}),
	} {
		f := mustCompile(t, r).Filter
		if n := testing.AllocsPerRun(10, func() { f.Matches(m) }); n != 0 || !f.Matches(m) {
			t.Errorf("%+v does not match, or allocates %v times", r.Filter, n)
		}
	}
}

func TestCorrelationAndBooleanFilters(t *testing.T) {
	m := sample(t)
	property := func(name string, v encoding.Value) rule.Rule {
		return correlation(rule.WantedValues{Properties: []rule.Parameter{{Name: name, Value: v}}})
	}
	for want, rules := range map[bool][]rule.Rule{
		true: {
			{}, correlation(rule.WantedValues{}),
			correlation(rule.WantedValues{
				MessageID: uuidText, CorrelationID: "12", ReplyTo: "desk", Label: "sale", SessionID: "s1", ReplyToSessionID: "s2", ContentType: "text/plain",
			}),
			property("HUE", str("teal")), property("n", double(7)), property("f", long(1<<24)), property("id", uuid), property("end", instant(noon+60_000)),
		},
		false: {
			{Filter: rule.Filter{Kind: rule.False}}, correlation(rule.WantedValues{Label: "SALE"}), correlation(rule.WantedValues{To: "desk"}),
			correlation(rule.WantedValues{Label: "sale", Properties: []rule.Parameter{{Name: "absent", Value: str("a")}}}),
			correlation(rule.WantedValues{MessageID: strings.ToUpper(uuidText)}),
			property("Quantity", long(20)), property("f", long(1<<24+1)), property("max", double(1<<63)), property("blob", double(math.NaN())),
		},
	} {
		for _, r := range rules {
			if got, err := mustCompile(t, r).Filter.Evaluate(m); got != want || err != nil {
				t.Errorf("%+v: %v, %v", r.Filter, got, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	check := func(r rule.Rule, want string) {
		t.Helper()
		if _, err := rule.Compile(r); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%.60q%.60q:\n got %v\nwant %s", r.Filter.Expression, r.Action.Expression, err, want)
		}
	}
	for text, want := range map[string]string{
		" ":                      "invalid SQL filter: it is empty; 1=1 takes every message",
		"a = 1 AND\n b ==":       `invalid SQL filter at line 2, column 5: expected a name, a value or "(", found "="`,
		"a BETWEEN 1 AND 2":      `column 3: expected an operator or the end, found "BETWEEN"`,
		"a NOT NULL":             `column 7: expected IN or LIKE, found "NULL"`,
		"a IS 1":                 `column 6: expected NULL or NOT NULL, found "1"`,
		"a IN 1":                 `column 6: expected "(" and a list of values, found "1"`,
		"a IN (1 2)":             `column 9: expected "," or ")", found "2"`,
		"a IN (1,":               `column 9: expected a name, a value or "(", found the end`,
		"(a = 1":                 `column 7: expected AND, OR or ")", found the end`,
		"EXISTS a":               `column 8: expected "(" and a property name, found "a"`,
		"EXISTS(1)":              `column 8: expected a property name, found a value`,
		"a + 1 IS NULL":          `column 1: expected a property name, found a value`,
		"sys. = 1":               `column 6: expected a property name, found "="`,
		"a":                      `column 1: expected a condition, found a value`,
		"(a = 1) = TRUE":         `column 2: expected a value, found a condition`,
		"order.id = 1":           `column 1: expected sys or user before the dot, found "order"; a name with a dot needs [brackets]`,
		"upper(a) = 'A'":         `column 1: expected newid(), property(name) or p(name), found another call of "upper"`,
		"a = @b":                 `column 5: the rule has no parameter "@b"`,
		"[a = 1":                 `column 1: this name has no closing ]`,
		"$a = 1":                 `column 1: the character '$' may appear here only in a 'string' or a [bracketed name]`,
		"a LIKE 'b' ESCAPE 'cd'": `column 19: the ESCAPE is the string 'cd', not one character`,
		"a = 1e999":              `column 5: the number "1e999" is outside the range of a double`,

		strings.Repeat("p(", 1001):   "over the filter-nesting limit of 1000 levels (parentheses, NOTs and signs)",
		strings.Repeat("a", 1<<20+1): "over the filter-length limit of 1048576",
	} {
		check(sql(text), want)
	}
	for text, want := range map[string]string{
		"a = 1":                      `invalid SQL action at line 1, column 1: expected SET or REMOVE, found "a"`,
		"SET a = 1,":                 `column 11: expected SET or REMOVE, found the end`,
		"SET a = 1, b = 2":           `column 12: expected SET or REMOVE, found "b"`,
		"SET = 1":                    `column 5: expected a property name, found "="`,
		"SET a 1":                    `column 7: expected "=", found "1"`,
		"SET a = ;":                  `column 9: expected a name, a value or "(", found ";"`,
		"SET a = (1":                 `column 11: expected an operator or ")", found the end`,
		"REMOVE a b":                 `column 10: expected ";", SET, REMOVE or the end, found "b"`,
		"SET a = (b = 1)":            `column 10: expected a value, found a condition`,
		"REMOVE sys.Label":           `column 8: only user properties can be removed; SET a system property to NULL to clear it`,
		"SET sys.SequenceNumber = 1": `column 5: only the broker sets sys.SequenceNumber`,
	} {
		check(rule.Rule{Action: rule.Action{Expression: text}}, want)
	}
	named := func(v encoding.Value) rule.Parameter { return rule.Parameter{Name: "@a", Value: v} }
	check(sql("1=1", named(encoding.AppendBinary(nil, "b"))), `the parameter "@a" is of the AMQP type binary, which rules cannot examine`)
	check(sql("1=1", named(uuid[:5])), `the parameter "@a" is malformed: an AMQP value is cut short`)
	check(sql("1=1", named(null), named(null)), `the parameter "@a" is given twice`)
	check(sql("a LIKE @a OR b LIKE @a", named(str(strings.Repeat("%", 1<<19)))), "with the text of its parameters it is over the filter-length limit")
	check(correlation(rule.WantedValues{Properties: []rule.Parameter{named(null)}}), `the property "@a" is null, which equals nothing`)
	check(rule.Rule{Filter: rule.Filter{Kind: rule.Selector}}, "is not a Service Bus filter")
}

func checkFitToShow(t *testing.T, err error) {
	t.Helper()
	if err != nil && (!utf8.ValidString(err.Error()) || strings.ContainsAny(err.Error(), "\r\n")) {
		t.Fatalf("unfit error %q", err)
	}
}

func FuzzSQLFilter(f *testing.F) {
	for _, seed := range []string{
		"n = @n AND (user.hue IN ('teal', 1, NULL) OR NOT EXISTS([a]]b]))", "p(which) + 1 NOT LIKE hue + '%' ESCAPE letter",
		"end - start * -2 <= @minute % .5e1", `sys."To" IS NOT NULL AND newid() != id`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := rule.Compile(sql(text, parameters...))
		if checkFitToShow(t, err); err != nil {
			return
		}
		m := sample(t)
		matched, err := c.Filter.Evaluate(m)
		checkFitToShow(t, err)
		var index sqlfilter.Index[*message.Message, int]
		index.Add(1, c.Filter)
		routed := len(index.AppendMatches(nil, m)) == 1
		if !strings.Contains(strings.ToLower(text), "newid") && (routed != matched || (len(index.Failures()) == 1) != (err != nil)) {
			t.Fatalf("the index gave %v and %v, the filter %v and %v", routed, index.Failures(), matched, err)
		}
	})
}
