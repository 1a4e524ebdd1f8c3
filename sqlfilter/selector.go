package sqlfilter

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"
)

// The prefixes with which ActiveMQ loosens a selector.
const (
	ConvertStringsPrefix = "convert_string_expressions:"
	HyphenatedPrefix     = "hyphenated_props:"
)

// CompileSelector compiles a JMS message selector (Jakarta Messaging, section 3.8.1). A blank one
// gives a nil Filter, which matches everything. A refusal is an *Error.
//
// As in ActiveMQ, the text may start with either prefix or both.
// Positions in an Error count from after them.
func CompileSelector[M any](text string, bind Binder[M], limits Limits) (*Filter[M], error) {
	tree, types, err := selectorTree(text, limits)
	if tree == nil {
		return nil, err
	}
	return selectorCompiler(types, bind).filter(tree), nil
}

func selectorCompiler[M any](types typing, bind Binder[M]) compiler[M] {
	return compiler[M]{typing: types, bind: bind, fields: map[field]func(M) Value{}}
}

// cutPrefixes returns a selector without its prefixes, and what they ask for.
func cutPrefixes(text string) (_ string, language *syntax, types typing) {
	language, types = &selectorSyntax, jmsTyping
	for {
		if rest, ok := strings.CutPrefix(text, ConvertStringsPrefix); ok {
			text, types = rest, convertingTyping
		} else if rest, ok := strings.CutPrefix(text, HyphenatedPrefix); ok {
			text, language = rest, &hyphenatedSyntax
		} else {
			return text, language, types
		}
	}
}

// selectorTree returns no tree for a selector that is blank or refused.
func selectorTree(text string, limits Limits) (expr, typing, error) {
	text, language, types := cutPrefixes(text)
	root, err := parse(selectorParser(), language, text, limits)
	if root == nil {
		return nil, types, language.refusal(err)
	}
	var b treeBuilder
	tree := b.require(aCondition, b.or(root))
	if b.err != nil {
		return nil, types, language.refusal(b.err)
	}
	return tree, types, nil
}

// SelectorHas reports whether a selector uses any of the keywords, which are given in upper case.
// It looks no further than the first thing that is not a token.
func SelectorHas(text string, keywords ...string) bool {
	text, language, _ := cutPrefixes(text)
	for s := newScanner(language, text, Limits{}.withDefaults()); ; {
		token, err := s.Next()
		if err != nil || token.EOF() {
			return false
		}
		if token.Type == tokenSymbol && slices.Contains(keywords, token.Value) {
			return true
		}
	}
}

// staticType is what the text alone tells about an expression, in the words of a refusal.
type staticType string

const (
	anyType    staticType = "a name"
	aNull      staticType = "NULL"
	aCondition staticType = "a condition"
	aNumber    staticType = "a number"
	aString    staticType = "a string"
	aValue     staticType = "a value" // in Service Bus SQL, anything but a condition
)

type typedExpr struct {
	expr expr
	is   staticType
	pos  lexer.Position
}

// treeBuilder turns a selector's parse tree into an expression tree. It carries on after an error
// and keeps the first.
type treeBuilder struct{ err *Error }

func (b *treeBuilder) refuse(pos lexer.Position, format string, args ...any) {
	if b.err == nil {
		b.err = errorAt(pos, format, args...)
	}
}

func (b *treeBuilder) require(want staticType, e typedExpr) expr {
	if e.is != want && e.is != anyType && e.is != aNull {
		b.refuse(e.pos, "expected %s, found %s", want, e.is)
	}
	return e.expr
}

func (b *treeBuilder) or(r *orRule) typedExpr {
	return junction(b, r.Terms, b.and, func(terms []expr) expr { return anyOf(terms) })
}

func (b *treeBuilder) and(r *andRule) typedExpr {
	return junction(b, r.Terms, b.negation, func(terms []expr) expr { return allOf(terms) })
}

func junction[Rule any](b *treeBuilder, rules []Rule, build func(Rule) typedExpr, join func([]expr) expr) typedExpr {
	first := build(rules[0])
	if len(rules) == 1 {
		return first
	}
	terms := []expr{b.require(aCondition, first)}
	for _, rule := range rules[1:] {
		terms = append(terms, b.require(aCondition, build(rule)))
	}
	return typedExpr{join(terms), aCondition, first.pos}
}

func (b *treeBuilder) negation(r *testRule) typedExpr {
	return b.negate(b.test(r), len(r.Nots), r.Pos)
}

func (b *treeBuilder) negate(test typedExpr, nots int, pos lexer.Position) typedExpr {
	if nots == 0 {
		return test
	}
	// A chain becomes one NOT or two. Two are not none: they make a value that is no boolean unknown.
	negated := not{b.require(aCondition, test)}
	if nots%2 == 0 {
		negated = not{negated}
	}
	return typedExpr{negated, aCondition, pos}
}

func (b *treeBuilder) test(r *testRule) typedExpr {
	left := b.sum(r.Left)
	var test expr
	switch {
	case r.Right != nil:
		test = b.compare(left, comparisonOperators[r.Operator], b.sum(r.Right))
	case r.IsNot:
		test = not{isNull{left.expr}}
	case r.Is:
		test = isNull{left.expr}
	case r.Match != nil:
		test = b.match(left, r.Match, false)
	case r.NotMatch != nil:
		test = b.match(left, r.NotMatch, true)
	default:
		return left
	}
	return typedExpr{test, aCondition, left.pos}
}

var comparisonOperators = map[string]relation{
	"=": equalTo, "<>": notEqualTo, "!=": notEqualTo, "<": less, "<=": lessOrEqual, ">": greater, ">=": greaterOrEqual,
}

func (b *treeBuilder) compare(left typedExpr, operator relation, right typedExpr) expr {
	ordered := operator != equalTo && operator != notEqualTo
	for _, side := range []typedExpr{left, right} {
		switch {
		case side.is == aNull:
			b.refuse(side.pos, "nothing compares with NULL; use IS NULL or IS NOT NULL")
		case ordered && side.is != aNumber && side.is != anyType:
			b.refuse(side.pos, "expected a number, found %s, which only = and <> can compare", side.is)
		}
	}
	if left.is != anyType {
		b.require(left.is, right)
	}
	return comparison{left.expr, operator, right.expr}
}

func (b *treeBuilder) match(left typedExpr, r *matchRule, negated bool) expr {
	switch {
	case r.Low != nil && negated:
		return anyOf{b.compare(left, less, b.sum(r.Low)), b.compare(left, greater, b.sum(r.High))}
	case r.Low != nil:
		return allOf{b.compare(left, greaterOrEqual, b.sum(r.Low)), b.compare(left, lessOrEqual, b.sum(r.High))}
	case r.List != nil:
		in := oneOf{b.require(aString, left), make([]Value, len(r.List))}
		for i, item := range r.List {
			in.values[i] = String(unquote(item))
		}
		if negated {
			return noneOf(in)
		}
		return in
	default:
		return like{b.require(aString, left), newPattern(unquote(r.Pattern), b.escape(r.Escape)), negated}
	}
}

func (b *treeBuilder) escape(token *lexer.Token) string {
	if token == nil {
		return ""
	}
	escape := unquote(token.Value)
	if utf8.RuneCountInString(escape) != 1 {
		b.refuse(token.Pos, "expected one character after ESCAPE, found %s", excerpt(escape))
		return ""
	}
	return escape
}

func (b *treeBuilder) sum(r *sumRule) typedExpr {
	return calculation(b, aNumber, b.product(r.First), r.Operators, r.Rest, b.product)
}

func (b *treeBuilder) product(r *productRule) typedExpr {
	return calculation(b, aNumber, b.signed(r.First), r.Operators, r.Rest, b.signed)
}

func calculation[Rule any](b *treeBuilder, is staticType, first typedExpr, operators []string, rest []Rule, build func(Rule) typedExpr) typedExpr {
	if len(rest) == 0 {
		return first
	}
	chain := arithmetic{b.require(is, first), make([]step, len(rest))}
	for i, rule := range rest {
		chain.steps[i] = step{operators[i][0], b.require(is, build(rule))}
	}
	return typedExpr{chain, is, first.pos}
}

func (b *treeBuilder) signed(r *atomRule) typedExpr {
	atom := b.atom(r)
	if len(r.Signs) == 0 {
		return atom
	}
	return typedExpr{applySigns(r.Signs, b.require(aNumber, atom)), aNumber, r.Pos}
}

// applySigns treats signs as a multiplication by 1 or -1, which is exact for every kind of number.
func applySigns(signs []string, operand expr) expr {
	factor := int64(1)
	for _, sign := range signs {
		if sign == "-" {
			factor = -factor
		}
	}
	if c, ok := operand.(constant); ok && c.value.isNumber() {
		return constant{calculate(c.value, '*', Int(factor))}
	}
	return arithmetic{operand, []step{{'*', constant{Int(factor)}}}}
}

func (b *treeBuilder) atom(r *atomRule) typedExpr {
	if r.Group != nil {
		return b.or(r.Group)
	}
	text, pos := r.Token.Value, r.Token.Pos
	switch {
	case r.Token.Type == tokenName && text[0] == '"':
		return typedExpr{field{name: unquote(text)}, anyType, pos}
	case r.Token.Type == tokenName:
		return typedExpr{field{name: strings.Clone(text)}, anyType, pos}
	case r.Token.Type == tokenString:
		return typedExpr{constant{String(unquote(text))}, aString, pos}
	case r.Token.Type == tokenNumber:
		number, err := parseNumber(text, endsInMinus(r.Signs))
		if err != nil {
			b.refuse(pos, "%v", err)
		}
		return typedExpr{constant{number}, aNumber, pos}
	case text == "NULL":
		return typedExpr{constant{}, aNull, pos}
	default:
		return typedExpr{constant{Bool(text == "TRUE")}, aCondition, pos}
	}
}

func endsInMinus(signs []string) bool { return len(signs) > 0 && signs[len(signs)-1] == "-" }
