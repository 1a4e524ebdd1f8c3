package sqlfilter

import (
	"maps"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

// Schema is how Service Bus filters and actions read a message of type M.
type Schema[M any] struct {
	// System binds the name after "sys.", as it was written.
	System Binder[M]
	// Property reads the user property of that exact name, or else one that [strings.EqualFold] finds.
	Property func(m M, name string) Value
	// AppendPropertyNames lists the user properties. With it, an Index looks only at those that a message has.
	AppendPropertyNames func(dst [][]byte, m M) [][]byte
}

func (s *Schema[M]) bind(f field) func(M) Value {
	if f.scope == systemScope {
		return s.System(f.name)
	}
	name := f.name
	return func(m M) Value { return s.Property(m, name) }
}

func (s *Schema[M]) compiler() compiler[M] {
	return compiler[M]{typing: strictTyping, schema: s, fields: map[field]func(M) Value{}}
}

// Parameters are the values of the @names in Service Bus SQL. The keys include the @. No value is opaque.
type Parameters map[string]Value

// CompileSQL compiles a Service Bus SQL filter. A refusal is an *Error.
func CompileSQL[M any](text string, parameters Parameters, schema *Schema[M], limits Limits) (*Filter[M], error) {
	tree, err := sqlTree(text, parameters, limits)
	if err != nil {
		return nil, err
	}
	return schema.compiler().filter(tree), nil
}

func sqlTree(text string, parameters Parameters, limits Limits) (expr, error) {
	root, err := parse(sqlFilterParser(), &sqlFilterSyntax, text, limits)
	if root == nil {
		if err == nil {
			err = &Error{Reason: "it is empty; 1=1 takes every message"}
		}
		return nil, sqlFilterSyntax.refusal(err)
	}
	b := newSQLBuilder(text, parameters, limits)
	tree := b.require(aCondition, b.or(root))
	if b.err != nil {
		return nil, sqlFilterSyntax.refusal(b.err)
	}
	return tree, nil
}

// sqlBuilder turns a Service Bus parse tree into an expression tree. Types are left to evaluation.
type sqlBuilder struct {
	treeBuilder
	parameters Parameters
	spellings  map[string]string // of the parameters, by folded name
	room       int               // what is left of the length limit, for the parameters' text
}

func newSQLBuilder(text string, parameters Parameters, limits Limits) *sqlBuilder {
	b := &sqlBuilder{parameters: parameters, spellings: map[string]string{}, room: limits.withDefaults().Length - len(text)}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		b.spellings[fold(name)] = name
	}
	return b
}

func (b *sqlBuilder) or(r *sqlOr) typedExpr {
	return junction(&b.treeBuilder, r.Terms, b.and, func(terms []expr) expr { return anyOf(terms) })
}

func (b *sqlBuilder) and(r *sqlAnd) typedExpr {
	return junction(&b.treeBuilder, r.Terms, b.negation, func(terms []expr) expr { return allOf(terms) })
}

func (b *sqlBuilder) negation(r *sqlTest) typedExpr { return b.negate(b.test(r), len(r.Nots), r.Pos) }

func (b *sqlBuilder) test(r *sqlTest) typedExpr {
	left := b.sum(r.Left)
	var test expr
	switch {
	case r.Right != nil:
		test = foldComparison(comparison{b.require(aValue, left), comparisonOperators[r.Operator], b.value(r.Right)})
	case r.IsNot:
		test = not{isNull{b.property(left)}}
	case r.Is:
		test = isNull{b.property(left)}
	case r.Match != nil:
		test = b.match(b.require(aValue, left), r.Match)
	case r.NotMatch != nil:
		test = not{b.match(b.require(aValue, left), r.NotMatch)}
	default:
		return left
	}
	return typedExpr{test, aCondition, left.pos}
}

// foldComparison decides the likes of 1=0, which is how clients spell the false filter.
func foldComparison(e comparison) expr {
	left, _ := e.left.(constant)
	right, _ := e.right.(constant)
	if left.value.isNumber() && right.value.isNumber() {
		return constant{compare(left.value, e.operator, right.value).value()}
	}
	return e
}

func (b *sqlBuilder) match(left expr, r *sqlMatch) expr {
	if r.Pattern != nil {
		return b.like(left, r)
	}
	items := make([]expr, len(r.List))
	for i, item := range r.List {
		items[i] = b.value(item)
	}
	if _, ok := left.(field); !ok {
		return among{left, items}
	}
	for i, item := range items {
		items[i] = comparison{left, equalTo, item}
	}
	return anyOf(items)
}

func (b *sqlBuilder) like(left expr, r *sqlMatch) expr {
	e := computedLike{operand: left, pattern: b.value(r.Pattern)}
	text, known := e.pattern.(constant)
	escape := constant{String("")}
	if r.Escape != nil {
		e.escape = b.value(r.Escape)
		escape, _ = e.escape.(constant)
		if failure := checkEscape(escape.value); escape.value.kind != kindNull && failure.kind == kindFailure {
			b.refuse(r.Escape.First.First.Pos, "%s", failure.text)
			return e
		}
	}
	if known && text.value.kind == kindString && escape.value.kind == kindString {
		return like{operand: left, pattern: newPattern(text.value.text, escape.value.text)}
	}
	return e
}

func (b *sqlBuilder) property(e typedExpr) expr {
	switch e.expr.(type) {
	case field, lookup:
	default:
		b.refuse(e.pos, "expected a property name, found %s", e.is)
	}
	return e.expr
}

func (b *sqlBuilder) value(r *sqlSum) expr { return b.require(aValue, b.sum(r)) }

func (b *sqlBuilder) sum(r *sqlSum) typedExpr {
	return calculation(&b.treeBuilder, aValue, b.product(r.First), r.Operators, r.Rest, b.product)
}

func (b *sqlBuilder) product(r *sqlProduct) typedExpr {
	return calculation(&b.treeBuilder, aValue, b.signed(r.First), r.Operators, r.Rest, b.signed)
}

func (b *sqlBuilder) signed(r *sqlAtom) typedExpr {
	atom := b.atom(r)
	if len(r.Signs) == 0 {
		return atom
	}
	return typedExpr{applySigns(r.Signs, b.require(aValue, atom)), aValue, r.Pos}
}

func (b *sqlBuilder) atom(r *sqlAtom) typedExpr {
	switch {
	case r.Group != nil:
		return b.or(r.Group)
	case r.Exists != nil:
		return typedExpr{exists{b.property(b.sum(r.Exists))}, aCondition, r.Pos}
	case r.Call:
		return typedExpr{b.call(r.Name, r.Argument), aValue, r.Pos}
	case r.Name != nil:
		return typedExpr{b.field(r.Name), aValue, r.Pos}
	default:
		return typedExpr{constant{b.literal(r.Literal, r.Signs)}, aValue, r.Pos}
	}
}

func (b *sqlBuilder) literal(token lexer.Token, signs []string) Value {
	switch {
	case token.Type == tokenString:
		return String(unquote(token.Value))
	case token.Type == tokenNumber:
		number, err := parseDecimal(token.Value, endsInMinus(signs))
		if err != nil {
			b.refuse(token.Pos, "%v", err)
		}
		return number
	case token.Type == tokenParameter:
		v := b.parameters[b.parameterName(token)]
		if b.room -= len(v.text); b.room < 0 {
			b.refuse(token.Pos, "with the text of its parameters it is over the filter-length limit")
			return Value{}
		}
		return v
	case token.Value == "NULL":
		return Null()
	default:
		return Bool(token.Value == "TRUE")
	}
}

// parameterName returns the key in Parameters that a token stands for.
func (b *sqlBuilder) parameterName(token lexer.Token) string {
	if _, ok := b.parameters[token.Value]; ok {
		return token.Value
	}
	name, ok := b.spellings[fold(token.Value)]
	if !ok {
		b.refuse(token.Pos, "the rule has no parameter %s", excerpt(token.Value))
	}
	return name
}

func (b *sqlBuilder) call(name *sqlName, argument *sqlSum) expr {
	function := strings.ToLower(name.First)
	switch {
	case name.Second == "" && function == "newid" && argument == nil:
		return newID{}
	case name.Second == "" && (function == "p" || function == "property") && argument != nil:
		e := b.value(argument)
		if c, _ := e.(constant); c.value.kind == kindString {
			return field{c.value.text, userScope}
		}
		return lookup{e}
	}
	b.refuse(name.Pos, "expected newid(), property(name) or p(name), found another call of %s", excerpt(name.First))
	return constant{}
}

func (b *sqlBuilder) field(r *sqlName) field {
	switch {
	case r.Second == "":
		return field{plainName(r.First), userScope}
	case strings.EqualFold(plainName(r.First), "sys"):
		return field{plainName(r.Second), systemScope}
	case !strings.EqualFold(plainName(r.First), "user"):
		b.refuse(r.Pos, "expected sys or user before the dot, found %s; a name with a dot needs [brackets]", excerpt(r.First))
	}
	return field{plainName(r.Second), userScope}
}

func plainName(token string) string {
	if token[0] == '"' || token[0] == '[' {
		return unquote(token)
	}
	return strings.Clone(token)
}
