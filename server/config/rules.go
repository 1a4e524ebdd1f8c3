package config

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/rule"
)

func readRules(n node) ([]rule.Rule, error) {
	name := uniqueBy(strings.ToLower, text)
	return filledList(n, func(item node) (rule.Rule, error) { return readRule(item, name) },
		`remove the key to take every message, or add a rule with "filter: false" to take none`)
}

func readRule(n node, name func(node) (string, error)) (r rule.Rule, err error) {
	var (
		sql, correlation, constant, selects, action node
		parameters                                  []rule.Parameter
	)
	err = n.mapping(keys{
		"name":        into(&r.Name, name),
		"sql":         keep(&sql),
		"correlation": keep(&correlation),
		"filter":      keep(&constant),
		"selector":    keep(&selects),
		"action":      keep(&action),
		"parameters":  into(&parameters, readParameters),
	}, "name")
	switch {
	case err != nil:
	case len(slices.DeleteFunc([]node{sql, correlation, constant, selects}, func(n node) bool { return !n.present() })) > 1:
		err = n.errorf(`a rule has only one of "sql", "correlation", "filter" and "selector"`)
	case parameters != nil && !sql.present() && !action.present():
		err = n.errorf(`"parameters" are for a rule with "sql" or "action"`)
	case sql.present():
		r.Filter, err = sqlFilter(sql, parameters)
	case correlation.present():
		r.Filter, err = correlationFilter(correlation)
	case constant.present():
		r.Filter, err = constantFilter(constant)
	case selects.present():
		r.Filter.Kind = rule.Selector
		r.Filter.Expression, err = selector(selects)
	case !action.present():
		err = n.errorf(`a rule needs "sql", "correlation", "filter", "selector" or "action"`)
	}
	if err == nil && action.present() {
		r.Action, err = sqlAction(action, parameters)
	}
	return r, err
}

func constantFilter(n node) (rule.Filter, error) {
	switch all, err := boolean(n); {
	case err != nil:
		return rule.Filter{}, n.errorf(`expected true or false; an expression goes under "sql"`)
	case all:
		return rule.Filter{Kind: rule.True}, nil
	}
	return rule.Filter{Kind: rule.False}, nil
}

func sqlFilter(n node, parameters []rule.Parameter) (rule.Filter, error) {
	expression, err := filledText(n)
	if err != nil {
		return rule.Filter{}, err
	}
	filter := rule.Filter{Kind: rule.SQL, Expression: expression, Parameters: parameters}
	return filter, compiles(n, rule.Rule{Filter: filter})
}

func sqlAction(n node, parameters []rule.Parameter) (rule.Action, error) {
	expression, err := filledText(n)
	if err != nil {
		return rule.Action{}, err
	}
	action := rule.Action{Expression: expression, Parameters: parameters}
	return action, compiles(n, rule.Rule{Action: action})
}

// compiles finds a mistake while its line is known, and before the broker has stored anything.
func compiles(n node, r rule.Rule) error {
	if _, err := rule.Compile(r); err != nil {
		return n.errorf("%w", err)
	}
	return nil
}

func correlationFilter(n node) (rule.Filter, error) {
	var want rule.WantedValues
	err := n.mapping(keys{
		n.pick("correlation-id", "CorrelationId"):         into(&want.CorrelationID, anyText),
		n.pick("message-id", "MessageId"):                 into(&want.MessageID, anyText),
		n.pick("to", "To"):                                into(&want.To, anyText),
		n.pick("reply-to", "ReplyTo"):                     into(&want.ReplyTo, anyText),
		n.pick("label", "Label"):                          into(&want.Label, anyText),
		n.pick("session-id", "SessionId"):                 into(&want.SessionID, anyText),
		n.pick("reply-to-session-id", "ReplyToSessionId"): into(&want.ReplyToSessionID, anyText),
		n.pick("content-type", "ContentType"):             into(&want.ContentType, anyText),
		n.pick("properties", "Properties"):                into(&want.Properties, readProperties),
	})
	if err != nil {
		return rule.Filter{}, err
	}
	if reflect.ValueOf(want).IsZero() {
		return rule.Filter{}, n.errorf("the filter has no value to compare")
	}
	filter := rule.Filter{Kind: rule.Correlation, Match: want}
	return filter, compiles(n, rule.Rule{Filter: filter})
}

func readProperties(n node) ([]rule.Parameter, error) {
	return namedValues(n, text)
}

// readParameters supplies the @ of a name, with which YAML would need quotes.
func readParameters(n node) ([]rule.Parameter, error) {
	return namedValues(n, func(key node) (string, error) {
		name, err := text(key)
		return "@" + strings.TrimPrefix(name, "@"), err
	})
}

func namedValues(n node, name func(node) (string, error)) (all []rule.Parameter, err error) {
	if err := n.checkMapping(); err != nil {
		return nil, err
	}
	name = unique(name)
	for key, value := range n.pairs() {
		var p rule.Parameter
		if p.Name, err = name(key); err != nil {
			return nil, err
		}
		if p.Value, err = typedValue(value); err != nil {
			return nil, err
		}
		all = append(all, p)
	}
	return all, nil
}

// typedValue keeps the type that a value was written with: text, a boolean, a long or a double.
func typedValue(n node) (encoding.Value, error) {
	typed, err := anyText(n)
	if err != nil {
		return nil, err
	}
	switch n.ShortTag() {
	case "!!bool":
		b, err := boolean(n)
		return encoding.Bool(b), err
	case "!!int", "!!float":
		return number(n)
	}
	return encoding.String(typed), nil
}

// number refuses YAML's further forms, such as 007 and 0x1F, which are as likely to be meant as text.
func number(n node) (encoding.Value, error) {
	if json.Valid([]byte(n.Value)) {
		if whole, err := strconv.ParseInt(n.Value, 10, 64); err == nil {
			return encoding.AppendLong(nil, whole), nil
		}
		if f, err := strconv.ParseFloat(n.Value, 64); err == nil && strings.ContainsAny(n.Value, ".eE") {
			return encoding.AppendDouble(nil, f), nil
		}
	}
	return nil, n.errorf("expected a plain number that fits in 64 bits, such as 7 or 1.5; put it in quotes if it is text")
}
