package armtemplate

import (
	"strconv"
	"strings"
	"unicode"
)

// The nodes of an expression, beside strings and int64s.
type (
	call struct {
		name      string // in lower case
		arguments []any
	}
	// access is of.key or of[key].
	access struct{ of, key any }
)

// parseExpression reads what is between a string's [ and ]. It gives an Unknown for a mistake.
func parseExpression(text string) any {
	p := expressionParser{rest: text}
	node := p.expression(0)
	if p.failed || strings.TrimSpace(p.rest) != "" {
		return unknownf("its expression is not valid")
	}
	return node
}

type expressionParser struct {
	rest   string
	failed bool
}

func (p *expressionParser) take(mark string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeftFunc(p.rest, unicode.IsSpace), mark)
	return found && !p.failed
}

func (p *expressionParser) need(mark string) {
	if !p.take(mark) {
		p.failed = true
	}
}

func (p *expressionParser) word(further string) string {
	text := strings.TrimLeftFunc(p.rest, unicode.IsSpace)
	p.rest = strings.TrimLeftFunc(text, func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(further, r)
	})
	p.failed = p.failed || len(p.rest) == len(text)
	return text[:len(text)-len(p.rest)]
}

func (p *expressionParser) expression(depth int) any {
	if p.failed = p.failed || depth > maxDepth; p.failed {
		return nil
	}
	node := p.operand(depth)
	for ; ; depth++ {
		switch p.failed = p.failed || depth > maxDepth; {
		case p.take("."):
			node = access{node, p.word("_$")}
		case p.take("["):
			node = access{node, p.expression(depth + 1)}
			p.need("]")
		default:
			return node
		}
	}
}

func (p *expressionParser) operand(depth int) any {
	if p.take("'") {
		var text strings.Builder
		for {
			part, after, closed := strings.Cut(p.rest, "'")
			text.WriteString(part)
			p.failed = p.failed || !closed
			var doubled bool
			if p.rest, doubled = strings.CutPrefix(after, "'"); !doubled {
				return text.String()
			}
			text.WriteByte('\'')
		}
	}
	name := p.word("_-.") // a template's own functions have a dot
	if number, err := strconv.ParseInt(name, 10, 64); err == nil {
		return number
	}
	c := call{name: strings.ToLower(name)}
	if p.need("("); p.take(")") {
		return c
	}
	for more := true; more; more = p.take(",") {
		c.arguments = append(c.arguments, p.expression(depth+1))
	}
	p.need(")")
	return c
}
