package azure

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/migrate/topology"
	"github.com/busbar-mq/busbar/protocols/servicebus"
	"github.com/busbar-mq/busbar/sqlfilter"
)

const maxExpressionLength = 1024 // in .NET's characters

// fitRules leaves a subscription with only SQL and correlation filters that have no parameters, or says why it cannot.
func (to target) fitRules(e *topology.Entity) error {
	if e.Kind != core.KindSubscription || e.Rules == nil {
		return nil
	}
	if len(e.Rules) == 0 {
		e.Rules = []rule.Rule{{Name: rule.DefaultName, Filter: rule.Filter{Kind: rule.False}}}
	}
	// A selector passes over a message with a property of the wrong type, where a filter would make it a dead letter.
	if !slices.ContainsFunc(e.Rules, func(r rule.Rule) bool { return r.Filter.Kind != rule.Selector || r.Action.Expression != "" }) {
		e.Properties.IgnoreRuleErrors = true
	}
	for i := range e.Rules {
		r := &e.Rules[i]
		name := r.Name
		if err := to.fitRule(e, r); err != nil {
			return fmt.Errorf("its rule %.100q cannot be carried over: %w", name, err)
		}
	}
	return nil
}

func (to target) fitRule(e *topology.Entity, r *rule.Rule) (err error) {
	// The emulator refuses this name, and the cloud removes the rule that has it when a template adds another.
	if strings.EqualFold(r.Name, rule.DefaultName) {
		name := "Default"
		for slices.ContainsFunc(e.Rules, func(other rule.Rule) bool { return strings.EqualFold(other.Name, name) }) {
			name += "0"
		}
		if r.Name = name; r.Action.Expression != "" {
			to.notes.Add(topology.Changed, e.Place, "the rule $Default is named %s, which receivers see in RuleName", name)
		}
	}
	if err := servicebus.CheckName(r.Name); err != nil {
		return err
	}
	if r.Filter, err = to.fitFilter(e, r.Filter); err != nil {
		return err
	}
	if r.Action.Expression, err = inline(r.Action.Expression, r.Action.Parameters); err != nil {
		return err
	}
	for _, text := range []string{r.Filter.Expression, r.Action.Expression} {
		if length := len(utf16.Encode([]rune(text))); length > maxExpressionLength {
			return fmt.Errorf("it has %d characters of SQL, and Service Bus takes %d", length, maxExpressionLength)
		}
	}
	return nil
}

func (to target) fitFilter(e *topology.Entity, f rule.Filter) (_ rule.Filter, err error) {
	sql := "1=1"
	switch f.Kind {
	case rule.False:
		sql = "1=0"
	case rule.SQL:
		sql, err = inline(f.Expression, f.Parameters)
	case rule.Selector:
		sql, err = to.translate(e, f.Expression)
	case rule.Correlation:
		if len(topology.WantedFields(f.Match))+len(f.Match.Properties) > 0 {
			return to.fitCorrelation(e, f)
		}
	}
	return rule.Filter{Kind: rule.SQL, Expression: sql}, err
}

// assumption holds for every selector that is translated.
const assumption = "a rule made from a selector picks the same messages if their properties have the types that the selector implies, " +
	"and their names the letter case that it uses"

func (to target) translate(e *topology.Entity, selector string) (string, error) {
	translation, err := jms.TranslateSelector(selector)
	if err != nil {
		return "", fmt.Errorf("no filter means the same as the selector %.200q: %w", selector, err)
	}
	to.notes.Add(topology.Assumed, e.Place, assumption)
	if len(translation.Assumes) > 0 {
		to.notes.Add(topology.Assumed, e.Place, "%s", strings.Join(translation.Assumes, "; "))
	}
	return translation.SQL, nil
}

// inline is needed because only the admin API carries parameters.
func inline(text string, parameters []rule.Parameter) (string, error) {
	values := sqlfilter.Parameters{}
	for _, p := range parameters {
		values[p.Name] = topology.ValueOf(p)
	}
	return sqlfilter.InlineParameters(text, values)
}

// fitCorrelation turns to SQL if the target would make a string of a wanted value.
func (to target) fitCorrelation(e *topology.Entity, f rule.Filter) (rule.Filter, error) {
	var terms []string
	for _, field := range topology.WantedFields(f.Match) {
		text, _ := sqlfilter.String(field.Value).SQL()
		terms = append(terms, "sys."+field.Name+" = "+text)
	}
	onlyStrings := true
	for _, p := range f.Match.Properties {
		text, err := topology.ValueOf(p).SQL()
		if err != nil {
			return f, fmt.Errorf("the property %.100q: %w", p.Name, err)
		}
		terms = append(terms, sqlfilter.QuoteName(p.Name)+" = "+text)
		onlyStrings = onlyStrings && p.Value.Kind() == encoding.KindString
	}
	if to.typed || onlyStrings {
		return f, nil
	}
	to.notes.Add(topology.Changed, e.Place, "a template's correlation filter compares only strings, so this one is in SQL, which fails on a property of another type")
	return rule.Filter{Kind: rule.SQL, Expression: strings.Join(terms, " AND ")}, nil
}
