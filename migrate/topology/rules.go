package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core/filtervalue"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/sqlfilter"
)

// SelectorRules returns the rules of a subscription that has only a selector, which may be "".
func SelectorRules(selector string) []rule.Rule {
	if selector == "" {
		return nil
	}
	return []rule.Rule{{Name: rule.DefaultName, Filter: rule.Filter{Kind: rule.Selector, Expression: selector}}}
}

// ValueOf returns a rule's parameter or wanted property as filters see it.
func ValueOf(p rule.Parameter) sqlfilter.Value { return filtervalue.Of(new(message.Message), p.Value) }

// Literal spells a string, boolean or number so that JSON and YAML keep its type. They have no other.
func Literal(p rule.Parameter, quote func(string) string) (string, error) {
	value := ValueOf(p)
	switch native, _ := value.Native(); native := native.(type) {
	case string:
		return quote(native), nil
	case bool, int64:
		return fmt.Sprint(native), nil
	case float32, float64:
		if text, err := value.SQL(); err == nil {
			return strings.ToLower(text), nil
		}
	}
	return "", fmt.Errorf("%.100q is no string, boolean or finite number", p.Name)
}

// WantedField is a system property that a correlation filter compares, with its name in Azure and its key in YAML.
type WantedField struct{ Name, Key, Value string }

// WantedFields returns those that are set.
func WantedFields(w rule.WantedValues) []WantedField {
	return slices.DeleteFunc([]WantedField{
		{"CorrelationId", "correlation-id", w.CorrelationID}, {"MessageId", "message-id", w.MessageID},
		{"To", "to", w.To}, {"ReplyTo", "reply-to", w.ReplyTo}, {"Label", "label", w.Label}, {"SessionId", "session-id", w.SessionID},
		{"ReplyToSessionId", "reply-to-session-id", w.ReplyToSessionID}, {"ContentType", "content-type", w.ContentType},
	}, func(f WantedField) bool { return f.Value == "" })
}
