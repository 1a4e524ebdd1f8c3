package armtemplate

import (
	"strings"
)

// scope is where an expression stands: a template, and the loops and lambdas around it.
type scope struct {
	*template
	bound *binding
}

// binding is the index of a loop, or the variable of a lambda.
type binding struct {
	name   string
	value  any
	isLoop bool
	// ofResource marks the loop that copyIndex() means without a name.
	ofResource bool
	outer      *binding
}

func (s scope) with(b binding) scope {
	b.outer, s.bound = s.bound, &b
	return s
}

// template is one template with the values of its parameters.
type template struct {
	*deployment
	root *Object
	// given has the parameters' values, by their names in lower case.
	given map[string]any
	// known holds the parameters and variables that have been worked out.
	known map[[2]string]any
}

// spend takes from the budget, and reports whether there was enough. Variables that double each other, and loops in loops, end here.
func (d *deployment) spend(work int) bool {
	d.budget -= work
	return d.budget >= 0
}

// value evaluates the expressions in a value of the template.
func (s scope) value(v any) any {
	if !s.spend(stepCost) {
		return unknownf("%v", errTooMuchWork)
	}
	switch v := v.(type) {
	case string:
		switch {
		case len(v) < 2 || v[0] != '[' || v[len(v)-1] != ']':
			return v
		case v[1] == '[':
			return v[1:]
		}
		s.spend(len(v))
		return s.evaluate(parseExpression(v[1 : len(v)-1]))
	case []any:
		array := make([]any, len(v))
		for i, item := range v {
			array[i] = s.value(item)
		}
		return array
	case *Object:
		object := &Object{Members: make([]Member, 0, len(v.Members))}
		for _, m := range v.Members {
			if loops, isArray := m.Value.([]any); isArray && strings.EqualFold(m.Name, "copy") {
				object.Members = append(object.Members, s.loopMembers(loops, m)...)
				continue
			}
			if name, isText := s.value(m.Name).(string); isText {
				m.Name = name
			}
			m.Value = s.value(m.Value)
			object.Members = append(object.Members, m)
		}
		return object
	}
	return v
}

func (s scope) loopMembers(loops []any, at Member) (members []Member) {
	for _, loop := range loops {
		loop, _ := loop.(*Object)
		name, _ := loop.Get("name").(string)
		members = append(members, Member{name, s.loopValue(loop), at.Place})
	}
	return members
}

// loopValue returns the array that a property's or a variable's loop makes.
func (s scope) loopValue(loop *Object) any {
	array := []any{}
	if failure := s.repeat(loop, false, func(inner scope) { array = append(array, inner.value(loop.Get("input"))) }); failure != nil {
		return *failure
	}
	return array
}

func (s scope) repeat(loop *Object, ofResource bool, body func(scope)) *Unknown {
	given := s.value(loop.Get("count"))
	count, isCount := Integer(given)
	if !isCount {
		return new(whyNot(given, "a count"))
	}
	name, _ := loop.Get("name").(string)
	for i := int64(0); i < count && s.spend(stepCost); i++ {
		body(s.with(binding{name: name, value: i, isLoop: true, ofResource: ofResource}))
	}
	return nil
}

// whyNot explains a value that is not of the wanted type.
func whyNot(v any, wanted string) Unknown {
	if unknown, is := v.(Unknown); is {
		return Unknown{Why: unknown.Why}
	}
	return unknownf("expected %s", wanted)
}

func (s scope) evaluate(node any) any {
	// Variables refer to variables, so this recursion is not bounded by that of one expression.
	const deepest = 50 * maxDepth
	s.depth++
	defer func() { s.depth-- }()
	if !s.spend(stepCost) || s.depth > deepest {
		return unknownf("%v", errTooMuchWork)
	}
	switch node := node.(type) {
	case access:
		of, key := s.evaluate(node.of), s.evaluate(node.key)
		if unknown, is := firstUnknown(of, key); is {
			return Unknown{unknown.Why, Gap}
		}
		if v, found := lookUp(of, key); found {
			return v
		}
		return unknownf("it reads a member or an item that is not there")
	case call:
		return s.call(node)
	}
	return node
}

func lookUp(of, key any) (any, bool) {
	switch of := of.(type) {
	case *Object:
		name, _ := key.(string)
		m, found := of.Find(name)
		return m.Value, found
	case []any:
		if i, isIndex := key.(int64); isIndex && i >= 0 && i < int64(len(of)) {
			return of[i], true
		}
	}
	return nil, false
}

func firstUnknown(values ...any) (Unknown, bool) {
	for _, v := range values {
		if unknown, is := v.(Unknown); is {
			return unknown, true
		}
	}
	return Unknown{}, false
}

// call has the functions that need the scope, or that do not evaluate all their arguments.
func (s scope) call(c call) any {
	switch n := len(c.arguments); {
	case c.name == "if" && n == 3:
		condition := s.evaluate(c.arguments[0])
		if holds, isBool := condition.(bool); !isBool {
			return Unknown{whyNot(condition, "a condition").Why, Gap}
		} else if holds {
			return s.evaluate(c.arguments[1])
		}
		return s.evaluate(c.arguments[2])
	case (c.name == "map" || c.name == "filter") && n == 2:
		return s.applyLambda(c)
	}
	arguments := make([]any, len(c.arguments))
	for i, node := range c.arguments {
		arguments[i] = s.evaluate(node)
	}
	switch name, _ := append(arguments, nil)[0].(string); c.name {
	case "parameters", "variables":
		if unknown, is := firstUnknown(arguments...); is {
			return unknown
		}
		return s.named(c.name, name)
	case "copyindex", "lambdavariables":
		for b := s.bound; b != nil; b = b.outer {
			if b.isLoop != (c.name == "copyindex") || name == "" && !b.ofResource || name != "" && !strings.EqualFold(b.name, name) {
				continue
			}
			if index, isIndex := b.value.(int64); isIndex && b.isLoop && len(arguments) > 0 {
				offset, _ := arguments[len(arguments)-1].(int64)
				return index + offset
			}
			return b.value
		}
		return unknownf("%s() stands outside its loop", c.name)
	}
	return s.apply(c.name, arguments)
}

func (s scope) applyLambda(c call) any {
	given := s.evaluate(c.arguments[0])
	items, isArray := given.([]any)
	lambda, _ := c.arguments[1].(call)
	last := len(lambda.arguments) - 1
	if !isArray || lambda.name != "lambda" || last < 1 || last > 2 {
		return whyNot(given, "an array and a lambda")
	}
	results := []any{}
	for i, item := range items {
		inner := s
		for j, value := range []any{item, int64(i)}[:last] {
			name, _ := lambda.arguments[j].(string)
			inner = inner.with(binding{name: name, value: value})
		}
		result := inner.evaluate(lambda.arguments[last])
		if keep, isBool := result.(bool); c.name == "map" {
			results = append(results, result)
		} else if !isBool || s.budget < 0 {
			return whyNot(result, "a condition")
		} else if keep {
			results = append(results, item)
		}
	}
	return results
}

// named returns a parameter or a variable, which is worked out once.
func (t *template) named(section, name string) any {
	key := [2]string{section, strings.ToLower(name)}
	if v, done := t.known[key]; done {
		return v
	}
	t.known[key] = unknownf("%.100q is defined by way of itself", name)
	if section == "parameters" {
		t.known[key] = t.parameter(name)
	} else {
		t.known[key] = t.variable(name)
	}
	return t.known[key]
}

func (t *template) parameter(name string) any {
	declared := t.root.Object("parameters").Object(name)
	if v, given := t.given[strings.ToLower(name)]; given && declared != nil && v != nil {
		return v
	}
	if fallback, has := declared.Find("defaultValue"); has || declared.Get("nullable") == true {
		return scope{template: t}.value(fallback.Value)
	}
	if declared == nil {
		return unknownf("there is no parameter %.100q", name)
	}
	return Unknown{unknownf("the parameter %.100q has no value; give it one with --set or a parameter file", name).Why, Gap}
}

func (t *template) variable(name string) any {
	variables, top := t.root.Object("variables"), scope{template: t}
	if m, found := variables.Find(name); found {
		return top.value(m.Value)
	}
	loops, _ := variables.Get("copy").([]any)
	t.spend(len(loops))
	for _, loop := range loops {
		loop, _ := loop.(*Object)
		if text, _ := loop.Get("name").(string); strings.EqualFold(text, name) {
			return top.loopValue(loop)
		}
	}
	return unknownf("there is no variable %.100q", name)
}
