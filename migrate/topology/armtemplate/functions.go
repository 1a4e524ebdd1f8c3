package armtemplate

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Integer reads a whole number, which templates often have in quotes.
func Integer(v any) (int64, bool) {
	if text, isText := v.(string); isText {
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		return n, err == nil
	}
	n, is := v.(int64)
	return n, is
}

// Boolean reads true or false, in quotes or not.
func Boolean(v any) (value, ok bool) {
	if text, isText := v.(string); isText {
		return strings.EqualFold(text, "true"), strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
	}
	value, ok = v.(bool)
	return value, ok
}

// arguments reads those of a call. One of the wrong type spoils the call.
type arguments struct {
	*deployment
	all   []any
	wrong bool
}

func argument[T any](a *arguments, i int) (v T) {
	ok := i < len(a.all)
	if ok {
		v, ok = a.all[i].(T)
	}
	a.wrong = a.wrong || !ok
	return v
}

func (a *arguments) text(i int) string  { return argument[string](a, i) }
func (a *arguments) number(i int) int64 { return argument[int64](a, i) }
func (a *arguments) array(i int) []any  { return argument[[]any](a, i) }

// at is nil past the end.
func (a *arguments) at(i int) any {
	v, _ := lookUp(a.all, int64(i))
	return v
}

// spell returns an argument as it goes into a string.
func (a *arguments) spell(v any) (text string) {
	switch v := v.(type) {
	case string:
		text = v
	case Unknown:
		text = v.Partial
	case int64:
		text = strconv.FormatInt(v, 10)
	case bool:
		text = map[bool]string{true: "True", false: "False"}[v]
	case nil:
	default:
		a.wrong = true
	}
	if !a.spend(len(text)) {
		return ""
	}
	return text
}

// joiners put strings together, so that a part of the result may be known when another is not.
var joiners = map[string]bool{"concat": true, "format": true}

// holders only pass their arguments on.
var holders = map[string]bool{"createarray": true, "createobject": true, "coalesce": true}

func (d *deployment) apply(name string, values []any) any {
	function := functions[name]
	if function == nil {
		return Unknown{unknownf("it calls %.40s(), which only a deployment can work out", name).Why, Gap}
	}
	unknown, isUnknown := firstUnknown(values...)
	lacksPartial := func(v any) bool { u, is := v.(Unknown); return is && u.Partial == "" }
	if isUnknown && !holders[name] && (!joiners[name] || slices.ContainsFunc(values, lacksPartial)) {
		return Unknown{unknown.Why, Gap}
	}
	a := &arguments{deployment: d, all: values}
	if !constantTime[name] {
		for _, v := range values {
			d.spend(weight(v))
		}
	}
	if d.budget < 0 {
		return unknownf("%v", errTooMuchWork)
	}
	result := function(a)
	text, isText := result.(string)
	switch {
	case isUnknown && joiners[name] && isText && !a.wrong:
		return Unknown{unknown.Why, text}
	case isUnknown && joiners[name]:
		return Unknown{unknown.Why, Gap}
	case a.wrong:
		return unknownf("it calls %s() with arguments that do not fit", name)
	}
	return result
}

var constantTime = map[string]bool{"tryget": true, "coalesce": true, "createarray": true, "createobject": true, "empty": true}

func weight(v any) int {
	if text, isText := v.(string); isText {
		return len(text)
	}
	return stepCost * size(v)
}

func size(v any) int {
	switch v := v.(type) {
	case string:
		return len([]rune(v))
	case []any:
		return len(v)
	case *Object:
		return len(v.Members)
	}
	return 0
}

func onText(f func(string) string) func(*arguments) any {
	return func(a *arguments) any { return f(a.text(0)) }
}

func onTexts(f func(a, b string) bool) func(*arguments) any {
	return func(a *arguments) any { return f(strings.ToLower(a.text(0)), strings.ToLower(a.text(1))) }
}

func onNumbers[T any](f func(x, y int64) T) func(*arguments) any {
	return func(a *arguments) any { return f(a.number(0), a.number(1)) }
}

func dividing(f func(x, y int64) int64) func(*arguments) any {
	return func(a *arguments) any {
		if a.wrong = a.number(1) == 0; a.wrong {
			return nil
		}
		return f(a.number(0), a.number(1))
	}
}

func includes(a *arguments, wanted bool) (found bool) {
	for i := range a.all {
		found = argument[bool](a, i) == wanted || found
	}
	return found
}

// functions are by their names in lower case.
var functions = map[string]func(*arguments) any{
	"true":  func(*arguments) any { return true },
	"false": func(*arguments) any { return false },
	"null":  func(*arguments) any { return nil },
	"not":   func(a *arguments) any { return !argument[bool](a, 0) },
	"and":   func(a *arguments) any { return !includes(a, false) },
	"or":    func(a *arguments) any { return includes(a, true) },

	"equals":          func(a *arguments) any { return a.equal(a.at(0), a.at(1)) },
	"less":            onNumbers(func(x, y int64) bool { return x < y }),
	"lessorequals":    onNumbers(func(x, y int64) bool { return x <= y }),
	"greater":         onNumbers(func(x, y int64) bool { return x > y }),
	"greaterorequals": onNumbers(func(x, y int64) bool { return x >= y }),
	"add":             onNumbers(func(x, y int64) int64 { return x + y }),
	"sub":             onNumbers(func(x, y int64) int64 { return x - y }),
	"mul":             onNumbers(func(x, y int64) int64 { return x * y }),
	"div":             dividing(func(x, y int64) int64 { return x / y }),
	"mod":             dividing(func(x, y int64) int64 { return x % y }),

	"int": func(a *arguments) any { n, ok := Integer(a.at(0)); a.wrong = !ok; return n },
	"bool": func(a *arguments) any {
		if n, isNumber := a.at(0).(int64); isNumber {
			return n != 0
		}
		b, ok := Boolean(a.at(0))
		a.wrong = !ok
		return b
	},
	"string": func(a *arguments) any { return a.spell(a.at(0)) },
	"json":   func(a *arguments) any { a.spend(stepCost * len(a.text(0))); return parseValue(a.text(0)) },

	"concat": concat, "format": format, "replace": replace, "split": split, "join": join, "padleft": padLeft,
	"tolower": onText(strings.ToLower), "toupper": onText(strings.ToUpper), "trim": onText(strings.TrimSpace),
	"startswith": onTexts(strings.HasPrefix), "endswith": onTexts(strings.HasSuffix),
	"substring": func(a *arguments) any {
		if len(a.all) < 3 {
			return part(a, a.number(1), int64(size(a.at(0))))
		}
		return part(a, a.number(1), a.number(1)+a.number(2))
	},

	"length": func(a *arguments) any { return int64(size(a.at(0))) },
	"empty": func(a *arguments) any {
		if text, isText := a.at(0).(string); isText {
			return text == ""
		}
		return size(a.at(0)) == 0
	},
	"take":  func(a *arguments) any { return part(a, 0, a.number(1)) },
	"skip":  func(a *arguments) any { return part(a, a.number(1), int64(size(a.at(0)))) },
	"first": func(a *arguments) any { return item(a, 0) },
	"last":  func(a *arguments) any { return item(a, int64(size(a.at(0))-1)) },
	"array": func(a *arguments) any {
		if array, is := a.at(0).([]any); is {
			return array
		}
		return []any{a.at(0)}
	},
	"createarray": func(a *arguments) any { return a.all },
	"coalesce":    func(a *arguments) any { return a.at(slices.IndexFunc(a.all, func(v any) bool { return v != nil })) },
	"tryget": func(a *arguments) any {
		v := a.at(0)
		for i := 1; i < len(a.all); i++ {
			if _, is := v.(Unknown); !is {
				v, _ = lookUp(v, a.all[i])
			}
		}
		return v
	},
	"createobject": createObject, "contains": contains, "union": union, "items": items, "range": numberRange,
}

// equal is false, and spoils the call, if it meets an unknown.
func (a *arguments) equal(x, y any) bool {
	if _, isUnknown := firstUnknown(x, y); isUnknown || !a.spend(stepCost) {
		a.wrong = true
		return false
	}
	switch x := x.(type) {
	case []any:
		y, isArray := y.([]any)
		return isArray && slices.EqualFunc(x, y, a.equal)
	case *Object:
		y, isObject := y.(*Object)
		return isObject && len(x.Members) == len(y.Members) && !slices.ContainsFunc(x.Members, func(m Member) bool { return !a.equal(m.Value, y.Get(m.Name)) })
	}
	return x == y
}

func concat(a *arguments) any {
	if _, isArray := a.at(0).([]any); isArray {
		all := []any{}
		for i := range a.all {
			all = append(all, a.array(i)...)
		}
		return all
	}
	var text strings.Builder
	for _, v := range a.all {
		text.WriteString(a.spell(v))
	}
	return text.String()
}

var formatItem = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}`)

func format(a *arguments) any {
	return formatItem.ReplaceAllStringFunc(a.text(0), func(item string) string {
		if item == "{{" || item == "}}" {
			return item[:1]
		}
		i, err := strconv.Atoi(item[1 : len(item)-1]) // .NET's further formats are not taken
		a.wrong = a.wrong || err != nil || i < 0 || i >= len(a.all)-1
		return a.spell(a.at(i + 1))
	})
}

func replace(a *arguments) any {
	text, old, replacement := a.text(0), a.text(1), a.text(2)
	if a.wrong = a.wrong || old == "" || !a.spend(strings.Count(text, old)*len(replacement)); a.wrong {
		return nil
	}
	return strings.ReplaceAll(text, old, replacement)
}

func split(a *arguments) any {
	text, separator, all := a.text(0), a.text(1), []any{}
	if a.spend(stepCost * strings.Count(text, separator)) {
		for part := range strings.SplitSeq(text, separator) {
			all = append(all, part)
		}
	}
	return all
}

func join(a *arguments) any {
	var text strings.Builder
	for i, v := range a.array(0) {
		if _, isUnknown := v.(Unknown); isUnknown {
			return v
		}
		if i > 0 {
			text.WriteString(a.spell(a.text(1)))
		}
		text.WriteString(a.spell(v))
	}
	return text.String()
}

func padLeft(a *arguments) any {
	text, padding := a.spell(a.at(0)), " "
	if len(a.all) > 2 {
		padding = a.text(2)
	}
	const widest = 1024
	if a.wrong = a.wrong || size(padding) != 1 || a.number(1) < 0 || a.number(1) > widest || !a.spend(widest); a.wrong {
		return nil
	}
	return strings.Repeat(padding, max(int(a.number(1))-size(text), 0)) + text
}

// part returns a range of a string or an array, cut to what there is.
func part(a *arguments, from, to int64) any {
	to = min(max(to, 0), int64(size(a.at(0))))
	from = min(max(from, 0), to)
	if text, isText := a.at(0).(string); isText {
		return string([]rune(text)[from:to])
	}
	if array := a.array(0); !a.wrong {
		return array[from:to]
	}
	return nil
}

func item(a *arguments, i int64) any {
	if _, isText := a.at(0).(string); isText {
		return part(a, i, i+1)
	}
	v, _ := lookUp(a.array(0), i)
	return v
}

func createObject(a *arguments) any {
	object := new(Object)
	for i := 0; i < len(a.all); i += 2 {
		object.Members = append(object.Members, Member{Name: a.text(i), Value: a.at(i + 1)})
	}
	return object
}

func contains(a *arguments) any {
	switch holder := a.at(0).(type) {
	case string:
		return strings.Contains(holder, a.spell(a.at(1)))
	case *Object:
		_, found := holder.Find(a.text(1))
		return found
	}
	return slices.ContainsFunc(a.array(0), func(v any) bool { return a.equal(v, a.at(1)) })
}

func union(a *arguments) any {
	if _, isArray := a.at(0).([]any); isArray {
		all := []any{}
		for _, v := range concat(a).([]any) {
			if !a.wrong && !slices.ContainsFunc(all, func(have any) bool { return a.equal(have, v) }) {
				all = append(all, v)
			}
		}
		return all
	}
	merged := new(Object)
	for i := range a.all {
		merged = a.merge(merged, argument[*Object](a, i))
	}
	return merged
}

// merge lets the later value win, but merges two objects.
func (a *arguments) merge(earlier, later *Object) *Object {
	merged := new(Object)
	if !a.spend(stepCost * (1 + len(earlier.All()) + len(later.All()))) {
		return merged
	}
	for _, m := range earlier.All() {
		if _, replaced := later.Find(m.Name); !replaced {
			merged.Members = append(merged.Members, m)
		}
	}
	for _, m := range later.All() {
		if inner, isObject := m.Value.(*Object); isObject && earlier.Object(m.Name) != nil {
			m.Value = a.merge(earlier.Object(m.Name), inner)
		}
		merged.Members = append(merged.Members, m)
	}
	return merged
}

func items(a *arguments) any {
	all := []any{}
	for _, m := range slices.SortedStableFunc(slices.Values(argument[*Object](a, 0).All()), func(x, y Member) int {
		return strings.Compare(strings.ToLower(x.Name), strings.ToLower(y.Name))
	}) {
		all = append(all, &Object{Members: []Member{{"key", m.Name, m.Place}, {"value", m.Value, m.Place}}})
	}
	return all
}

func numberRange(a *arguments) any {
	all := []any{}
	for i := int64(0); i < a.number(1) && a.spend(stepCost); i++ {
		all = append(all, a.number(0)+i)
	}
	return all
}
