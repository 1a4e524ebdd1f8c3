// Package armtemplate works out which resources an Azure Resource Manager template deploys, without Azure.
//
// It evaluates parameters, variables, loops, conditions, inline nested deployments and the functions that need no
// subscription. Any other value is an Unknown, which matters only if the caller needs it.
package armtemplate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/busbar-mq/busbar/migrate/topology"
)

// Work is counted in bytes made or read, and each step counts as this many.
const stepCost = 16

var errTooMuchWork = errors.New("the template expands to more than a few hundred thousand resources, or to values of such a size")

// Resource is one resource, with the full type and name that it would have at the top of a template.
type Resource struct {
	// Type is in lower case.
	Type string
	// Name has a Gap in place of each part that is unknown, and Unnamed says why the last of those is.
	Name, Unnamed string
	// Properties is an *Object, an Unknown or nil.
	Properties any
	Place      topology.Place
}

// deployment is one run over a template and those nested in it.
type deployment struct {
	notes         *topology.Notes
	visit         func(Resource)
	budget, depth int
}

// IsParameterFile reports whether a file has the values of parameters, and is no template.
func IsParameterFile(root *Object) bool {
	return root.Get("resources") == nil && root.Object("parameters") != nil
}

// Parameters are values for those of a template.
type Parameters struct {
	Files []*Object
	// Typed are as typed on a command line, and beat the files. An array or object is JSON.
	Typed map[string]string
}

// Deploy visits the resources of a template, parents first. It notes those that it cannot tell of.
// The template's size in bytes sets how much work that may take.
func Deploy(root *Object, size int, p Parameters, notes *topology.Notes, visit func(Resource)) error {
	d := &deployment{notes: notes, visit: visit, budget: 256<<20 + 64*size}
	t := d.newTemplate(root)
	for _, file := range p.Files {
		t.take(file.Object("parameters"))
	}
	for name, text := range p.Typed {
		kind, _ := root.Object("parameters").Object(name).Get("type").(string)
		if t.given[strings.ToLower(name)] = text; !strings.HasSuffix(strings.ToLower(kind), "string") {
			t.given[strings.ToLower(name)] = parseValue(text)
		}
	}
	scope{template: t}.resources(root.Get("resources"), Resource{})
	if d.budget < 0 {
		return errTooMuchWork
	}
	return nil
}

func (d *deployment) newTemplate(root *Object) *template {
	return &template{deployment: d, root: root, given: map[string]any{}, known: map[[2]string]any{}}
}

// take reads values in the form {"name": {"value": ...}}.
func (t *template) take(parameters *Object) {
	for _, m := range parameters.All() {
		holder, _ := m.Value.(*Object)
		if value, found := holder.Find("value"); found {
			t.given[strings.ToLower(m.Name)] = value.Value
		} else if unknown, is := m.Value.(Unknown); is {
			t.given[strings.ToLower(m.Name)] = unknown
		} else {
			t.given[strings.ToLower(m.Name)] = Unknown{fmt.Sprintf("the parameter %.100q comes from a key vault", m.Name), Gap}
		}
	}
}

// resources takes an array of them or, from languageVersion 2.0, an object.
func (s scope) resources(list any, parent Resource) {
	array, _ := list.([]any)
	if object, is := list.(*Object); is {
		for _, m := range object.Members {
			array = append(array, m.Value)
		}
	}
	for _, each := range array {
		r, _ := each.(*Object)
		if !s.spend(stepCost) || len(r.All()) == 0 || r.Get("existing") == true {
			continue
		}
		if loop := r.Object("copy"); loop == nil {
			s.resource(r, parent)
		} else if failure := s.repeat(loop, true, func(inner scope) { inner.resource(r, parent) }); failure != nil {
			s.notes.Add(topology.LeftOut, placeOf(r), "a resource's copies, as their count is not known: %s", failure.Why)
		}
	}
}

func placeOf(resource *Object) topology.Place {
	if m, found := resource.Find("type"); found {
		return m.Place
	}
	return resource.Members[0].Place
}

func (s scope) resource(given *Object, parent Resource) {
	const resourceCost = 32 * stepCost // so that the budget bounds what the caller keeps too
	s.spend(resourceCost)
	r := Resource{Place: placeOf(given)}
	kind, _ := s.value(given.Get("type")).(string)
	switch name := s.value(given.Get("name")).(type) {
	case string:
		r.Name = name
	case Unknown:
		if r.Name, r.Unnamed = name.Partial, name.Why; r.Name == "" {
			r.Name = Gap
		}
	}
	// A child's type and name may be spelled in full.
	r.Type = strings.ToLower(strings.TrimSpace(kind))
	if provider, _, _ := strings.Cut(r.Type, "/"); parent.Type != "" && (provider == r.Type || !strings.Contains(provider, ".")) {
		r.Type, r.Name = parent.Type+"/"+r.Type, parent.Name+"/"+r.Name
		if r.Unnamed == "" {
			r.Unnamed = parent.Unnamed
		}
	}
	s.spend(len(r.Type) + len(r.Name))

	deployed := true
	if condition, has := given.Find("condition"); has {
		value := s.value(condition.Value)
		var known bool
		if deployed, known = Boolean(value); !known {
			s.notes.Add(topology.LeftOut, condition.Place, "a resource whose condition is not known: %s", whyNot(value, "true or false").Why)
		} else if !deployed {
			s.notes.Add(topology.Ignored, condition.Place, "a resource whose condition is false")
		}
	}
	switch {
	case !deployed:
	case !strings.Contains(r.Type, "/"):
		s.notes.Add(topology.LeftOut, r.Place, "a resource whose type is not known")
	case r.Type == "microsoft.resources/deployments":
		s.nested(given.Object("properties"), r.Place)
	default:
		r.Properties = s.value(given.Get("properties"))
		s.visit(r)
	}
	s.resources(given.Get("resources"), r) // a condition does not reach the children
}

func (s scope) nested(properties *Object, at topology.Place) {
	root := properties.Object("template")
	if root == nil {
		s.notes.Add(topology.LeftOut, at, "a linked template, which is not fetched; import it by itself")
		return
	}
	if reach, _ := properties.Object("expressionEvaluationOptions").Get("scope").(string); strings.EqualFold(reach, "inner") {
		inner := s.newTemplate(root)
		given, _ := s.value(properties.Get("parameters")).(*Object)
		inner.take(given)
		s = scope{template: inner}
	}
	s.resources(root.Get("resources"), Resource{})
}
