package sqlfilter

import (
	"fmt"
	"strings"
	"time"
)

// This file writes parts of a filter back as text, for explanations. What is long is cut short.

const mostSpelled = 5

// spell names an operand.
func spell(e expr) string {
	switch e := e.(type) {
	case constant:
		return e.value.literal()
	case lookup:
		return "property(" + spell(e.name) + ")"
	case arithmetic:
		if len(e.steps) > mostSpelled {
			return resultLabel
		}
		text := spellOperand(e.first)
		for _, s := range e.steps {
			text += " " + string(s.operator) + " " + spellOperand(s.operand)
		}
		return text
	}
	return labelOf(e)
}

func spellOperand(e expr) string {
	chain, ok := e.(arithmetic)
	if !ok {
		return spell(e)
	}
	if _, nested := chain.first.(arithmetic); nested || len(chain.steps) > 1 {
		return "(...)"
	}
	return "(" + spell(e) + ")"
}

func (v Value) literal() string {
	switch native, _ := v.Native(); native := native.(type) {
	case nil:
		return "NULL"
	case string:
		return "'" + printable(native) + "'"
	case bool:
		return strings.ToUpper(fmt.Sprint(native))
	case time.Time:
		return native.Format(time.RFC3339Nano)
	case Ticks:
		return fmt.Sprintf("%d ms", native/TicksPerMillisecond)
	case [16]byte:
		return string(AppendUUID(nil, native))
	default:
		return fmt.Sprint(native)
	}
}

func literals(values []Value) string {
	var shown []string
	for _, v := range values[:min(len(values), mostSpelled)] {
		shown = append(shown, v.literal())
	}
	if len(values) > mostSpelled {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(values)-mostSpelled)
	}
	return strings.Join(shown, ", ")
}

// String has a backslash before each % and _ that stands for itself.
func (p pattern) String() string { return p.spell(strings.NewReplacer("%", `\%`, "_", `\_`)) }

func (p pattern) spell(escaper *strings.Replacer) string {
	var text strings.Builder
	for i, s := range p {
		if i > 0 {
			text.WriteByte('%')
		}
		for _, piece := range s.pieces {
			text.WriteString(strings.Repeat("_", piece.skip) + escaper.Replace(piece.literal))
		}
	}
	return text.String()
}
