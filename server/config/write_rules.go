package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/migrate/topology"
)

func checkWritableRules(rules []rule.Rule) error {
	for _, r := range rules {
		_, err := readValue("name", r.Name, text)
		if err == nil {
			_, err = flowMapping(r.Filter.Match.Properties)
		}
		if err == nil {
			_, err = flowMapping(parametersOf(r))
		}
		if err != nil {
			return fmt.Errorf("its rule %.100q cannot be written: %w", r.Name, err)
		}
	}
	return nil
}

// parametersOf has those of the filter and of the action, which a file gives as one set.
func parametersOf(r rule.Rule) []rule.Parameter {
	return slices.Concat(r.Filter.Parameters, r.Action.Parameters)
}

// flowMapping spells values so that typedValue reads them back.
func flowMapping(values []rule.Parameter) (bare, error) {
	var pairs []string
	seen := map[string]string{}
	for _, p := range values {
		if _, err := readValue("a property or parameter", p.Name, text); err != nil {
			return "", err
		}
		spelled, err := topology.Literal(p, func(text string) string { return scalar(text) })
		if err != nil {
			return "", err
		}
		if earlier, repeated := seen[p.Name]; !repeated {
			seen[p.Name], pairs = spelled, append(pairs, scalar(p.Name)+": "+spelled)
		} else if earlier != spelled {
			return "", fmt.Errorf("%.100q has two values", p.Name)
		}
	}
	if pairs == nil {
		return "", nil
	}
	return bare("{" + strings.Join(pairs, ", ") + "}"), nil
}

// rules takes those that checkWritableRules has passed.
func (w *yamlWriter) rules(depth int, rules []rule.Rule) {
	if rules == nil {
		return
	}
	if len(rules) == 0 {
		rules = []rule.Rule{{Name: rule.DefaultName, Filter: rule.Filter{Kind: rule.False}}}
	}
	w.line(depth, false, "rules:")
	depth++
	for _, r := range rules {
		w.line(depth, true, "name: "+scalar(r.Name))
		switch f := r.Filter; {
		case f.Kind == rule.SQL:
			w.field(depth, "sql", f.Expression)
		case f.Kind == rule.Selector && strings.TrimSpace(f.Expression) != "":
			w.field(depth, "selector", f.Expression)
		case f.Kind == rule.Correlation && len(topology.WantedFields(f.Match))+len(f.Match.Properties) > 0:
			w.correlation(depth, f.Match)
		default:
			w.field(depth, "filter", f.Kind != rule.False)
		}
		hasAction := strings.TrimSpace(r.Action.Expression) != ""
		if hasAction {
			w.field(depth, "action", r.Action.Expression)
		}
		if parameters, _ := flowMapping(parametersOf(r)); parameters != "" && (hasAction || r.Filter.Kind == rule.SQL) {
			w.field(depth, "parameters", parameters)
		}
	}
}

func (w *yamlWriter) correlation(depth int, wanted rule.WantedValues) {
	w.line(depth, false, "correlation:")
	for _, field := range topology.WantedFields(wanted) {
		w.field(depth, "  "+field.Key, field.Value)
	}
	if properties, _ := flowMapping(wanted.Properties); properties != "" {
		w.field(depth, "  properties", properties)
	}
}
