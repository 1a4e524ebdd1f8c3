package importer

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/migrate/topology"
	"github.com/busbar-mq/busbar/migrate/topology/armtemplate"
)

const namespaceType = "microsoft.servicebus/namespaces"

// arm maps the resources of a Service Bus namespace.
type arm struct {
	*builder
	namespace string
	// byPath has the entities by their names in lower case, as Service Bus finds them.
	byPath map[[2]string]*topology.Entity
	// spoiled are the subscriptions of which a rule did not map.
	spoiled map[*topology.Entity]bool
}

func importARM(b *builder, files []File) error {
	parameters, templates, unused := armtemplate.Parameters{Typed: b.values}, map[int]*armtemplate.Object{}, maps.Clone(b.values)
	for i, f := range files {
		if strings.EqualFold(filepath.Ext(f.Name), ".bicep") {
			return fmt.Errorf(`%s: compile it first, with "bicep build", and import the JSON`, f.Name)
		}
		switch root, err := armtemplate.Parse(f.Name, f.Text); {
		case err != nil:
			return err
		case armtemplate.IsParameterFile(root):
			parameters.Files = append(parameters.Files, root)
		case root.Get("resources") == nil:
			return f.at(1).Errorf(`this is no template: it has no "resources"`)
		default:
			templates[i] = root
			maps.DeleteFunc(unused, func(name, _ string) bool { return root.Object("parameters").Get(name) != nil })
		}
	}
	if len(templates) == 0 {
		return files[0].at(1).Errorf("this has only parameters; name their template too")
	}
	if len(unused) > 0 {
		return fmt.Errorf("the template has no parameter %.100q", slices.Min(slices.Collect(maps.Keys(unused))))
	}
	// A template lists resources in any order, so those nearer the namespace are mapped first.
	var byDepth [5][]armtemplate.Resource
	for _, i := range slices.Sorted(maps.Keys(templates)) {
		err := armtemplate.Deploy(templates[i], len(files[i].Text), parameters, b.Notes, func(r armtemplate.Resource) {
			if below, ours := strings.CutPrefix(r.Type+"/", namespaceType+"/"); ours {
				depth := min(strings.Count(below, "/"), len(byDepth)-1)
				byDepth[depth] = append(byDepth[depth], r)
			} else {
				b.Add(ignored, r.Place, "a resource of the type %.100q", r.Type)
			}
		})
		if err != nil {
			return fmt.Errorf("%s: %w", files[i].Name, err)
		}
		delete(templates, i)
	}
	a := arm{builder: b, byPath: map[[2]string]*topology.Entity{}, spoiled: map[*topology.Entity]bool{}}
	for _, resources := range byDepth {
		for _, r := range resources {
			a.mapResource(r)
		}
	}
	for _, t := range b.topology.Topics {
		a.settleSubscriptions(t)
	}
	return nil
}

func (a *arm) mapResource(r armtemplate.Resource) {
	kind, names := strings.TrimPrefix(r.Type, namespaceType), strings.Split(r.Name, "/")
	what := fmt.Sprintf("%.60s", r.Type[strings.LastIndexByte(r.Type, '/')+1:])
	switch {
	case strings.HasSuffix(kind, "/authorizationrules"):
		a.Add(leftOut, r.Place, `an authorization rule: a template has no key's value, so add it under "keys"`)
		return
	case strings.HasPrefix(kind, "/topics/subscriptions/") && kind != "/topics/subscriptions/rules":
		a.Add(leftOut, r.Place, "a subscription has no %s", what)
		a.spoilParent("/rules", names) // a rule may have been meant
		return
	case !slices.Contains([]string{"", "/queues", "/topics", "/topics/subscriptions", "/topics/subscriptions/rules"}, kind):
		a.Add(leftOut, r.Place, "the namespace's %s", what)
		return
	case strings.Contains(strings.Join(names[1:], ""), armtemplate.Gap), r.Unnamed != "" && len(names) <= strings.Count(kind, "/"):
		a.Add(leftOut, r.Place, "one of the %s, whose name is not known: %s", what, r.Unnamed)
		a.spoilParent(kind, names)
		return
	case len(names) != strings.Count(kind, "/")+1:
		a.Add(leftOut, r.Place, "%.300q: the name of one of the %s has %d parts, with ~ for a slash within one", r.Name, what, strings.Count(kind, "/")+1)
		a.spoilParent(kind, names)
		return
	}
	if a.namespace = cmp.Or(a.namespace, names[0]); !strings.EqualFold(names[0], a.namespace) {
		a.Add(leftOut, r.Place, "what belongs to a second namespace")
		return
	}
	if !strings.Contains(a.namespace, armtemplate.Gap) {
		a.topology.Namespace = a.namespace
	}
	if kind == "" {
		a.noteNamespace(r)
		return
	}
	name := strings.ReplaceAll(names[1], "~", "/")
	if kind == "/queues" {
		a.readProperties(a.root(queue(name), r.Place), r)
		return
	}
	t := a.root(topic(name), r.Place)
	if kind == "/topics" {
		a.readProperties(t, r)
		return
	}
	path := subscriptionPath(names)
	if a.byPath[path] == nil {
		a.byPath[path] = a.subscribe(t.Name, names[2], "", r.Place)
	}
	if e := a.byPath[path]; kind == "/topics/subscriptions" {
		a.readProperties(e, r)
	} else if read, err := a.readRule(names[3], r); err != nil {
		a.spoiled[e] = true
		a.Add(leftOut, r.Place, "subscription %.100q, because of its rule %.100q: %v", e.Name, names[3], err)
	} else {
		e.Rules = append(e.Rules, read)
	}
}

// subscriptionPath takes the parts of a resource's name.
func subscriptionPath(names []string) [2]string {
	return [2]string{topic(strings.ToLower(strings.ReplaceAll(names[1], "~", "/"))).target(), strings.ToLower(names[2])}
}

// spoilParent keeps a subscription from taking every message because its rule has no name.
func (a *arm) spoilParent(kind string, names []string) {
	if strings.HasSuffix(kind, "/rules") && len(names) > 2 {
		if e := a.byPath[subscriptionPath(names)]; e != nil {
			a.spoiled[e] = true
			a.Add(leftOut, e.Place, "subscription %.100q, as one of its rules is left out", e.Name)
		}
	}
}

func (a *arm) root(d destination, at place) *topology.Entity {
	path := [2]string{strings.ToLower(d.target())}
	if a.byPath[path] == nil {
		a.byPath[path] = a.declare(d, at)
	}
	return a.byPath[path]
}

func (a *arm) noteNamespace(r armtemplate.Resource) {
	a.Add(ignored, r.Place, "the namespace's tier, location and tags")
	properties, _ := r.Properties.(*armtemplate.Object)
	for _, m := range properties.All() {
		if m.Value != nil {
			a.Add(ignored, cmp.Or(m.Place, r.Place), "the namespace's %.60s", m.Name)
		}
	}
}

// settleSubscriptions comes when all the rules are known.
func (a *arm) settleSubscriptions(t *topology.Entity) {
	t.Subscriptions = slices.DeleteFunc(t.Subscriptions, func(e *topology.Entity) bool { return a.spoiled[e] })
	// A subscriber joins a declared subscription of its name, even if it has a durable one of its own.
	declared := map[string]bool{}
	for _, e := range t.Subscriptions {
		// Of two rules with one name, the later is deployed over the earlier.
		seen := map[string]bool{}
		slices.Reverse(e.Rules)
		e.Rules = slices.DeleteFunc(e.Rules, func(r rule.Rule) bool {
			again := seen[strings.ToLower(r.Name)]
			seen[strings.ToLower(r.Name)] = true
			return again
		})
		slices.Reverse(e.Rules)
		if len(e.Rules) == 1 && e.Rules[0].Name == rule.DefaultName && e.Rules[0].Filter.Expression == "1=1" && e.Rules[0].Action.Expression == "" {
			e.Rules = nil
		}
		parts := strings.Split(e.Name, "$")
		switch {
		case e.Durable == nil:
		case e.Rules == nil:
			e.Durable.Name = parts[0]
			e.Name = e.Durable.Spec(t.Name).Name
		default: // only a declared subscription can have SQL rules
			e.Name, e.Durable = parts[0], nil
			a.Add(changed, e.Place, "a JMS subscription with rules is declared as %.100q, which a durable subscriber of that name joins, whatever its client ID", e.Name)
		}
		if e.Durable == nil {
			declared[strings.ToLower(e.Name)] = true
		}
	}
	t.Subscriptions = slices.DeleteFunc(t.Subscriptions, func(e *topology.Entity) bool {
		hidden := e.Durable != nil && declared[strings.ToLower(e.Durable.Name)]
		if hidden {
			a.Add(leftOut, e.Place, "subscription %.100q: its subscriber will join the declared one of that name", e.Name)
		}
		return hidden
	})
}
