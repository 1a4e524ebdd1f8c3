package sqlfilter

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Translation is a selector as a Service Bus SQL filter.
type Translation struct {
	SQL string
	// Assumes says what must hold of a message for the filter to pick it exactly when the selector does.
	Assumes []string
}

// TranslateSelector returns a filter with the meaning of a selector, or says why there is none. For a name
// in the selector, header gives the system property, a string, that it stands for, or "" for a user property.
//
// The languages disagree on a property that is present but null, which is unknown to a selector and a value
// to a filter. So each NOT is pushed down to a single test, which then first asks that its names are not null.
func TranslateSelector(text string, header func(name string) (string, error)) (Translation, error) {
	tree, typing, err := selectorTree(text, Limits{})
	if err != nil {
		return Translation{}, err
	}
	if tree == nil {
		return Translation{SQL: "1=1"}, nil
	}
	t := translator{header: header, names: map[string]*typedName{}, room: Limits{}.withDefaults().Length}
	sql := t.when(tree, true).text
	if t.err != nil {
		return Translation{}, t.err
	}
	var assumes []string
	for _, name := range t.order {
		switch family := name.class().family; {
		case typing == convertingTyping && (family == kindInt || family == kindBool):
			return Translation{}, fmt.Errorf("it converts the string in %s to %s, which a filter cannot", excerpt(name.name), familyNames[family])
		case name.system:
		case family != kindNull:
			assumes = append(assumes, name.sql+" is "+familyNames[family])
		case name.like != nil:
			assumes = append(assumes, name.sql+" is of the same type as "+name.class().sql)
		}
	}
	if t.calculates {
		assumes = append(assumes, "integer arithmetic neither overflows nor divides by zero")
	}
	return Translation{sql, assumes}, nil
}

// translator carries on after an error, and keeps the first.
type translator struct {
	header     func(string) (string, error)
	names      map[string]*typedName // by folded name
	order      []*typedName
	calculates bool
	room       int // in bytes. Comparing conditions doubles the text at each level.
	err        error
}

// typedName is a name with the type that its uses imply.
type typedName struct {
	name, sql string
	system    bool
	family    kind       // kindNull while any type will do
	like      *typedName // one that it is compared with, which holds the family for both
}

func (n *typedName) class() *typedName {
	for n.like != nil {
		if n.like.like != nil {
			n.like = n.like.like
		}
		n = n.like
	}
	return n
}

func (t *translator) refuse(format string, args ...any) {
	if t.err == nil {
		t.err = fmt.Errorf(format, args...)
	}
}

func (t *translator) name(f field) *typedName {
	system, err := t.header(f.name)
	key := fold(f.name)
	if system != "" {
		key = "\x00" + system
	}
	n := t.names[key]
	switch {
	case err != nil:
		t.refuse("%w", err)
	case f.name == "":
		t.refuse("it has an empty name")
	case n != nil && n.name != f.name:
		t.refuse("it has both %s and %s, and a filter ignores letter case in names", excerpt(n.name), excerpt(f.name))
	}
	if n == nil {
		if n = (&typedName{name: f.name, sql: QuoteName(f.name)}); system != "" {
			n.sql, n.system, n.family = "sys."+system, true, kindString
		}
		t.names[key], t.order = n, append(t.order, n)
	}
	return n
}

func (t *translator) require(n *typedName, family kind) {
	if class := n.class(); class.family == kindNull {
		class.family = family
	} else if family != kindNull && family != class.family {
		t.refuse("it takes %s both as %s and as %s, and a filter fails on unlike types", excerpt(n.name), familyNames[class.family], familyNames[family])
	}
}

// clause is the text of a condition, with the operator at its top if that is AND or OR.
type clause struct{ text, operator string }

func (t *translator) join(operator string, terms ...clause) clause {
	if len(terms) == 1 {
		return terms[0]
	}
	texts := make([]string, len(terms))
	for i, term := range terms {
		// Microsoft states no precedence, so none is relied on.
		if texts[i] = term.text; term.operator != "" && term.operator != operator {
			texts[i] = "(" + term.text + ")"
		}
	}
	return clause{strings.Join(texts, " "+operator+" "), operator}
}

// when returns a condition that is true exactly if e has the wanted value, and so not if e is unknown.
func (t *translator) when(e expr, want bool) clause {
	if t.err != nil {
		return clause{}
	}
	switch e := e.(type) {
	case not:
		return t.when(e.operand, !want)
	case allOf:
		return t.whenEach(e, want, want)
	case anyOf:
		return t.whenEach(e, want, !want)
	case constant:
		if e.value == Bool(want) {
			return t.test("1=1")
		}
		return t.test("1=0")
	case field:
		return t.test(t.value(e, kindBool) + " = " + Bool(want).literal())
	case isNull:
		if _, named := e.operand.(field); !named {
			t.refuse("it has IS NULL after something other than a name")
			return clause{}
		}
		return t.test(t.value(e.operand, kindNull) + " IS " + notUnless(want) + "NULL")
	case oneOf:
		items := make([]string, len(e.values))
		for i, v := range e.values {
			items[i] = quoteString(v.text)
		}
		return t.match(e.operand, "IN ("+strings.Join(items, ", ")+")", want)
	case noneOf:
		return t.when(oneOf(e), !want)
	case like:
		return t.match(e.operand, "LIKE "+e.pattern.sql(), want != e.negated)
	case comparison:
		return t.compare(e, want)
	}
	t.refuse("it has a number where a condition belongs")
	return clause{}
}

func (t *translator) whenEach(terms []expr, want, all bool) clause {
	clauses := make([]clause, len(terms))
	for i, term := range terms {
		clauses[i] = t.when(term, want)
	}
	if all {
		return t.join("AND", clauses...)
	}
	return t.join("OR", clauses...)
}

func notUnless(want bool) string {
	if want {
		return ""
	}
	return "NOT "
}

var errTooLong = errors.New("the filter would be over the length limit")

// test returns a single test, behind one that each name among the guarded operands is not null.
func (t *translator) test(text string, guarded ...expr) clause {
	var terms []clause
	for _, operand := range guarded {
		if f, named := operand.(field); named {
			terms = append(terms, t.when(isNull{f}, false))
		}
	}
	if t.room -= len(text); t.room < 0 {
		t.refuse("%w", errTooLong)
	}
	return t.join("AND", append(terms, clause{text: text})...)
}

func (t *translator) match(operand expr, rest string, want bool) clause {
	text := t.value(operand, kindString) + " " + notUnless(want) + rest
	if want {
		return t.test(text)
	}
	return t.test(text, operand)
}

var operatorTexts = map[relation]string{equalTo: "=", notEqualTo: "<>", less: "<", lessOrEqual: "<=", greater: ">", greaterOrEqual: ">="}

func (t *translator) compare(e comparison, want bool) clause {
	if e.operator != equalTo && e.operator != notEqualTo {
		text := t.value(e.left, kindInt) + " " + operatorTexts[e.operator] + " " + t.value(e.right, kindInt)
		if !want { // the opposite operator would be wrong for NaN
			text = "NOT (" + text + ")"
		}
		return t.test(text)
	}
	equal, family := want == (e.operator == equalTo), max(familyOf(e.left), familyOf(e.right))
	if family == kindBool {
		if c, fixed := e.right.(constant); fixed {
			return t.when(e.left, equal == (c.value == Bool(true)))
		}
		return t.join("OR",
			t.join("AND", t.when(e.left, true), t.when(e.right, equal)),
			t.join("AND", t.when(e.left, false), t.when(e.right, !equal)))
	}
	left, right := t.value(e.left, family), t.value(e.right, family)
	switch {
	case family == kindNull:
		t.unite(t.name(e.left.(field)), t.name(e.right.(field)))
	case equal:
		return t.test(left + " = " + right)
	}
	if equal {
		return t.test(left+" = "+right, e.left)
	}
	return t.test(left+" <> "+right, e.left, e.right)
}

func (t *translator) unite(a, b *typedName) {
	if t.require(a, b.class().family); a.class() != b.class() {
		b.class().like = a.class()
	}
}

// familyOf is kindNull for a name, which may be of any type.
func familyOf(e expr) kind {
	switch e := e.(type) {
	case field:
		return kindNull
	case constant:
		return e.value.family()
	case arithmetic:
		return kindInt
	}
	return kindBool
}

// value returns the text of an operand, which its place requires to be of the family.
func (t *translator) value(e expr, family kind) string {
	switch e := e.(type) {
	case field:
		n := t.name(e)
		t.require(n, family)
		return n.sql
	case constant:
		// Below this size, an integer compares with a float as it does with the same number as a double.
		if e.value.kind == kindFloat && math.Abs(e.value.promote(kindDouble)) >= 1<<24 {
			t.refuse("it has a large single-precision number, and a filter has only doubles")
		}
		text, err := e.value.SQL()
		if err != nil || e.value.kind == kindNull {
			t.refuse("it has NULL as an operand")
		}
		return text
	case arithmetic:
		t.calculates = true
		var text strings.Builder
		text.WriteString(t.term(e.first))
		for _, s := range e.steps {
			text.WriteString(" " + string(s.operator) + " " + t.term(s.operand))
		}
		return text.String()
	}
	t.refuse("it has a condition where a value belongs")
	return ""
}

func (t *translator) term(e expr) string {
	if c, fixed := e.(constant); fixed && c.value.kind == kindFloat {
		t.refuse("it calculates with a single-precision number, and a filter has only doubles")
	}
	if _, nested := e.(arithmetic); nested {
		return "(" + t.value(e, kindInt) + ")"
	}
	return t.value(e, kindInt)
}

// sql returns the pattern in quotes, and its ESCAPE if it needs one.
func (p pattern) sql() string {
	var literals strings.Builder
	for _, s := range p {
		for _, piece := range s.pieces {
			literals.WriteString(piece.literal)
		}
	}
	if !strings.ContainsAny(literals.String(), "%_") {
		return quoteString(p.spell(strings.NewReplacer()))
	}
	// Microsoft does not say that an escape character can escape itself, so one that the pattern lacks is best.
	candidates := strings.Split("!#^~|@", "")
	escape := candidates[max(0, slices.IndexFunc(candidates, func(c string) bool { return !strings.Contains(literals.String(), c) }))]
	return quoteString(p.spell(strings.NewReplacer("%", escape+"%", "_", escape+"_", escape, escape+escape))) + " ESCAPE " + quoteString(escape)
}
