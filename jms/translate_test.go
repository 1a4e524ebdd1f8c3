package jms

import (
	"flag"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/core/rule"
)

// The command line can override these.
func init() {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "300") // rapid has defined both
}

func TestTranslatedSelectors(t *testing.T) {
	for _, c := range []struct{ selector, sql, assumes string }{
		{" ", "1=1", ""},
		{"color = 'red' AND n BETWEEN 010 AND 0x10", "color = 'red' AND n >= 8 AND n <= 16", "color is a string; n is a number"},
		{"n NOT BETWEEN 1 AND 2.5e30 AND urgent", "(n < 1 OR n > 2.5E30) AND urgent = TRUE", "n is a number; urgent is a boolean"},
		{"NOT (a = 'x' OR n < 7.)", "a IS NOT NULL AND a <> 'x' AND NOT (n < 7.0)", "a is a string; n is a number"},
		{`_a LIKE '5\%!%' ESCAPE '\'`, "[_a] LIKE '5#%!%' ESCAPE '#'", "[_a] is a string"},
		{`"a]b" IS NULL OR user = other`, "[a]]b] IS NULL OR ([user] IS NOT NULL AND [user] = other)", "other is of the same type as [user]"},
		{"JMSType NOT IN ('it''s')", "sys.Label IS NOT NULL AND sys.Label NOT IN ('it''s')", ""},
		{"JMSCorrelationID = 'a'", "sys.CorrelationId = 'a'", "IDs are strings to which Qpid JMS gives no ID:AMQP_ tag"},
		{"hyphenated_props:a-b - 1 > 1.5f", "[a-b] - 1 > 1.5", "[a-b] is a number; integer arithmetic neither overflows nor divides by zero"},
		{"convert_string_expressions:a = 'x'", "a = 'x'", "a is a string"},
	} {
		got, err := TranslateSelector(c.selector)
		if err != nil || got.SQL != c.sql || strings.Join(got.Assumes, "; ") != c.assumes {
			t.Errorf("%s gives %q, %v; want %q assuming %q", c.selector, got, err, c.sql, c.assumes)
		}
	}
}

func TestSelectorsWithoutATranslation(t *testing.T) {
	for selector, reason := range map[string]string{
		"JMSPriority > 4":                     "cannot read JMSPriority",
		"JMSDeliveryMode = 'PERSISTENT'":      "cannot read JMSDeliveryMode",
		"JMSMessageID = 'ID:AMQP_ULONG:1'":    "ID:AMQP_ tags",
		"JMSType = 1":                         "both as a string and as a number",
		"a = b AND b = c AND a > 1 AND c":     "both as a number and as a boolean",
		"color = 'a' OR Color = 'b'":          "letter case",
		"n * 1.1f > 2":                        "single-precision",
		"n = 16777216f":                       "single-precision",
		"a / b IS NULL":                       "IS NULL",
		"convert_string_expressions:age > 18": "converts the string",
		"a = ":                                "invalid selector",
		strings.Repeat("a = (", 60) + "a > 1" + strings.Repeat(")", 60): "both as",
		strings.Repeat("a = (", 60) + "n > 1" + strings.Repeat(")", 60): "length limit",
	} {
		if got, err := TranslateSelector(selector); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%.50s gives %.50q, %v; want %q", selector, got.SQL, err, reason)
		}
	}
}

// The names of each type, of which some need brackets in a filter.
var (
	numberNames  = []string{"n", "$m", "Sys"}
	stringNames  = []string{"s", "_t", "Label"}
	booleanNames = []string{"b", "exists"}
	headerFields = map[string]message.Field{
		"JMSType": message.Subject, "JMSXGroupID": message.GroupID, "JMSCorrelationID": message.CorrelationID, "JMSMessageID": message.MessageID,
	}
	someNumbers = []encoding.Value{
		encoding.AppendByte(nil, 0), encoding.AppendShort(nil, -1), encoding.AppendInt(nil, 2), encoding.AppendInt(nil, 7), encoding.AppendLong(nil, 8),
		encoding.AppendLong(nil, 1<<24+1), encoding.AppendLong(nil, 1<<53+1), encoding.AppendLong(nil, math.MinInt64),
		encoding.AppendFloat(nil, 1.1), encoding.AppendFloat(nil, 1<<24), encoding.AppendDouble(nil, 1.1), encoding.AppendDouble(nil, 3.5),
		encoding.AppendDouble(nil, 0), encoding.AppendDouble(nil, math.NaN()), encoding.AppendDouble(nil, math.Inf(1)),
	}
	someStrings = []string{"", "a", "A", "ab", "a%", "_", "!", "!%", "\\", "é'", "ID:a", "%!#^~|@"}
)

// selectorDrawer writes selectors that take each name as one type.
type selectorDrawer struct{ *rapid.T }

func (d selectorDrawer) one(of ...string) string { return rapid.SampledFrom(of).Draw(d.T, "choice") }

func (d selectorDrawer) literal() string {
	return "'" + strings.ReplaceAll(d.one(someStrings...), "'", "''") + "'"
}

func (d selectorDrawer) text() string {
	return d.one(append([]string{"JMSType", "JMSXGroupID", "JMSCorrelationID", "JMSMessageID"}, stringNames...)...)
}

func (d selectorDrawer) number(depth int) string {
	switch form := d.one("name", "name", "literal", "sum", "sign"); {
	case form == "name":
		return d.one(numberNames...)
	case form == "literal" || depth == 0:
		return d.one("0", "2", "010", "0x7", "7L", "-1", "1.1", "3.5", "7.", "-0.0", "1e-7", "1e300", "16777217", "9007199254740992.0", "-9223372036854775808")
	case form == "sign":
		return "-(" + d.number(depth-1) + ")"
	}
	sum := d.number(depth-1) + d.one(" + ", " - ", " * ", " / ", " % ") + d.number(depth-1)
	return d.one(sum, "("+sum+")")
}

func (d selectorDrawer) condition(depth int) string {
	not, equal := d.one(" ", " NOT "), d.one(" = ", " <> ")
	forms := []string{"order", "float", "between", "text", "in", "like", "null", "boolean"}
	if depth > 0 {
		forms = append([]string{"join", "join", "not", "not", "conditions"}, forms...)
	}
	switch d.one(forms...) {
	case "order":
		return d.number(2) + d.one(equal, " < ", " <= ", " > ", " >= ") + d.number(1)
	case "float":
		return d.one(numberNames...) + d.one(equal, " < ") + d.one("1.1f", "16777215f")
	case "between":
		return d.number(1) + not + "BETWEEN " + d.number(1) + " AND " + d.number(0)
	case "text":
		return d.text() + equal + d.one(d.literal(), d.text())
	case "in":
		return d.text() + not + "IN (" + d.literal() + ", " + d.literal() + ")"
	case "like":
		pattern := rapid.SliceOfN(rapid.SampledFrom([]string{"%", "_", "a", "!", "!%", "!_", "\\", "é''", "!!#^~|@"}), 0, 3).Draw(d.T, "pattern")
		return d.text() + not + "LIKE '" + strings.Join(pattern, "") + "'" + d.one("", " ESCAPE '!'", ` ESCAPE '\'`, " ESCAPE '%'")
	case "null":
		return d.one(d.text(), "n", "b") + " IS" + not + "NULL"
	case "boolean":
		return d.one("b", "exists", "TRUE", "FALSE", "b"+equal+"exists", "b"+equal+"TRUE", "FALSE"+equal+"b")
	case "not":
		return d.one("NOT ", "NOT NOT ") + "(" + d.condition(depth-1) + ")"
	case "conditions":
		return "(" + d.condition(depth-1) + ")" + equal + "(" + d.condition(depth-1) + ")"
	}
	return d.condition(depth-1) + d.one(" AND ", " OR ") + d.condition(depth-1)
}

// message has each property absent, null, or of the type that its name stands for.
func (d selectorDrawer) message() (draft message.Draft) {
	for _, name := range slices.Concat(numberNames, stringNames, booleanNames) {
		var value encoding.Value
		switch state := d.one("set", "set", "set", "null", "absent"); {
		case state == "absent":
			continue
		case state == "null":
			value = encoding.AppendNull(nil)
		case slices.Contains(numberNames, name):
			value = rapid.SampledFrom(someNumbers).Draw(d.T, name)
		case slices.Contains(stringNames, name):
			value = encoding.String(d.one(someStrings...))
		default:
			value = encoding.Bool(rapid.Bool().Draw(d.T, name))
		}
		draft.Properties = append(draft.Properties, message.Entry{Key: name, Value: value})
	}
	for _, name := range []string{"JMSType", "JMSXGroupID", "JMSCorrelationID", "JMSMessageID"} {
		if text := d.one(someStrings...); rapid.Bool().Draw(d.T, name) {
			if name == "JMSMessageID" {
				text = "ID:" + text
			}
			draft.Fields[headerFields[name]] = encoding.String(text)
		}
	}
	return draft
}

func TestATranslatedSelectorPicksTheSameMessages(t *testing.T) {
	outcomes := map[bool]int{}
	rapid.Check(t, func(rt *rapid.T) {
		d := selectorDrawer{rt}
		selector := d.condition(3)
		original := mustCompileSelector(t, selector)
		translation, err := TranslateSelector(selector)
		if err != nil {
			rt.Fatalf("%s: %v", selector, err)
		}
		translated, err := rule.Compile(rule.Rule{Filter: rule.Filter{Kind: rule.SQL, Expression: translation.SQL}})
		if err != nil {
			rt.Fatalf("%s became %s: %v", selector, translation.SQL, err)
		}
		for range 8 {
			m := parseDraft(t, d.message())
			got, err := translated.Filter.Evaluate(m)
			if err != nil && (strings.Contains(err.Error(), "division by zero") || strings.Contains(err.Error(), "range of a long")) &&
				slices.Contains(translation.Assumes, "integer arithmetic neither overflows nor divides by zero") {
				continue
			}
			if want := original.Matches(m); got != want || err != nil {
				rt.Fatalf("%s gives %v, but %s gives %v, %v", selector, want, translation.SQL, got, err)
			}
			outcomes[got]++
		}
	})
	if 5*min(outcomes[true], outcomes[false]) < outcomes[true]+outcomes[false] {
		t.Errorf("the cases are too one-sided to show much: %v", outcomes)
	}
}

func FuzzTranslateSelector(f *testing.F) {
	f.Add(`NOT (a = b OR "c d" NOT LIKE 'x!%' ESCAPE '!') AND -n / 2 BETWEEN 1e9 AND 0x10 AND (a IS NULL) <> f`)
	f.Fuzz(func(t *testing.T, selector string) {
		translation, err := TranslateSelector(selector)
		if err != nil || len(translation.SQL) > 2000 {
			return
		}
		if _, err := rule.Compile(rule.Rule{Filter: rule.Filter{Kind: rule.SQL, Expression: translation.SQL}}); err != nil {
			t.Errorf("%q became %q: %v", selector, translation.SQL, err)
		}
	})
}
