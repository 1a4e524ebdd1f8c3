package admin

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/rule"
)

type entityView struct {
	Kind       string         `json:"kind"`
	Name       string         `json:"name"`
	Topic      string         `json:"topic,omitempty"`
	Path       string         `json:"path"`
	Properties map[string]any `json:"properties"`
	Keys       []keyView      `json:"keys,omitempty"`
	Counts     counts         `json:"counts"`
	Created    instant        `json:"created"`
	Updated    instant        `json:"updated"`
	Accessed   instant        `json:"accessed,omitzero"`
}

type keyView struct {
	Name   string   `json:"name"`
	Rights []string `json:"rights"`
}

func (c *call) viewEntity(e *core.Entity, info core.Info) entityView {
	spec, properties := e.Spec(), e.Properties()
	view := entityView{
		Kind: spec.Kind.String(), Name: spec.Name, Topic: spec.Topic, Path: e.Path(),
		Properties: c.Spelling.ShowProperties(spec.Kind, properties), Counts: countsOf(info),
		Created: instant(info.Created), Updated: instant(info.Updated), Accessed: instant(info.Accessed),
	}
	if len(properties.Keys) > 0 && c.check(core.RightManage, view.Path) == nil {
		view.Keys = showAll(properties.Keys, viewKey)
	}
	return view
}

func viewKey(key core.Key) keyView { return keyView{key.Name, key.Rights.Names()} }

var kinds = []core.Kind{core.KindQueue, core.KindTopic, core.KindSubscription}

func (c *call) listProperties() error {
	byKind := map[string]any{}
	for _, kind := range kinds {
		byKind[kind.String()] = c.Spelling.ShowProperties(kind, core.Properties{})
	}
	return c.reply(http.StatusOK, byKind)
}

func (c *call) showEntity() error {
	e, err := c.entity(anyRight)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, c.viewEntity(e, e.Info()))
}

type newEntity struct {
	Name       string         `json:"name"`
	Properties map[string]any `json:"properties"`
	Rules      []ruleView     `json:"rules"`
}

func creates(kind core.Kind) func(*call) error {
	return func(c *call) error {
		var given newEntity
		if err := c.decode(&given, maxRequestBytes); err != nil {
			return err
		}
		spec, err := c.placeNew(kind, given.Name)
		if err != nil {
			return err
		}
		definition := core.Definition{Kind: kind, Name: spec.Name, Topic: spec.Topic}
		if definition.Properties, err = c.merge(spec, c.Defaults(spec), given.Properties); err != nil {
			return err
		}
		if definition.Rules, err = readRules(kind, given.Rules); err != nil {
			return err
		}
		e, err := c.Broker.Create(definition)
		if err != nil {
			return err
		}
		details := showAll(definition.Rules, func(r rule.Rule) string { return fmt.Sprintf("rule %s: %s.", r.Name, r) })
		c.record("create "+kind.String(), e.Path(), strings.TrimSpace(describeProperties(given.Properties)+" "+strings.Join(details, " ")))
		return c.reply(http.StatusCreated, c.viewEntity(e, e.Info()))
	}
}

// placeNew returns the spec of an entity that the caller may create.
func (c *call) placeNew(kind core.Kind, typed string) (core.Spec, error) {
	name, err := c.Spelling.ReadName(kind, typed)
	if err != nil {
		return core.Spec{}, invalid("%v", err)
	}
	if kind != core.KindSubscription {
		return core.Spec{Kind: kind, Name: name}, c.check(core.RightManage, name)
	}
	spec := core.Spec{Kind: kind, Name: name, Topic: expand(c.request.PathValue("topic")), Scoped: true}
	topic, missing := c.resolve(c.request.PathValue("topic"), core.KindTopic)
	if missing == nil {
		spec.Topic = topic.Spec().Name
	}
	if err := c.check(core.RightManage, subscriptionPath(spec.Topic, name)); err != nil {
		return spec, err
	}
	return spec, missing
}

func readRules(kind core.Kind, given []ruleView) ([]rule.Rule, error) {
	if given == nil {
		return nil, nil
	}
	if kind != core.KindSubscription {
		return nil, invalid("only a subscription has rules")
	}
	rules := make([]rule.Rule, len(given))
	for i, each := range given {
		var err error
		if rules[i], err = each.read(); err != nil {
			return nil, err
		}
	}
	return rules, nil
}

// merge returns base with the given properties, of which a null stands for the default.
func (c *call) merge(spec core.Spec, base core.Properties, given map[string]any) (core.Properties, error) {
	defaults := c.Spelling.ShowProperties(spec.Kind, c.Defaults(spec))
	given = maps.Clone(given)
	for name, value := range given {
		if value == nil {
			given[name] = defaults[name]
		}
	}
	merged, err := c.Spelling.ReadProperties(spec.Kind, base, given)
	if err != nil {
		return merged, invalid("%v", err)
	}
	if err := c.checkForward(base.ForwardTo, merged.ForwardTo); err != nil {
		return merged, err
	}
	return merged, c.checkForward(base.ForwardDeadLettersTo, merged.ForwardDeadLettersTo)
}

// checkForward requires the Send right on a target that is new.
func (c *call) checkForward(old, target string) error {
	if target == "" || target == old {
		return nil
	}
	found, err := c.Broker.ResolveTarget(target)
	if err := c.permit(core.RightSend, target, found, err); err != nil {
		if core.CodeOf(err) == core.Unauthorized {
			return core.Errorf(core.Unauthorized, "forwarding needs the Send right on its target: %v", err)
		}
		return invalid("cannot forward: %v", err)
	}
	return nil
}

// describeProperties is for the audit trail. It takes properties that have been accepted.
func describeProperties(given map[string]any) string {
	if len(given) == 0 {
		return ""
	}
	if given["keys"] != nil {
		given = maps.Clone(given)
		given["keys"] = "(not shown)"
	}
	encoded, _ := json.Marshal(given) // it came from JSON
	return string(encoded)
}

type entityUpdate struct {
	Properties map[string]any `json:"properties"`
}

func (c *call) updateEntity() error {
	e, err := c.entity(core.RightManage)
	if err != nil {
		return err
	}
	var given entityUpdate
	if err := c.decode(&given, maxRequestBytes); err != nil {
		return err
	}
	if err := c.update(e, given.Properties); err != nil {
		return err
	}
	c.record("update "+e.Spec().Kind.String(), e.Path(), describeProperties(given.Properties))
	return c.reply(http.StatusOK, c.viewEntity(e, e.Info()))
}

func (c *call) update(e *core.Entity, given map[string]any) error {
	c.api.updating.Lock()
	defer c.api.updating.Unlock()
	old := e.Properties()
	merged, err := c.merge(e.Spec(), old, given)
	switch {
	case err != nil:
		return err
	// The core would name these as Azure does.
	case merged.RequiresSession != old.RequiresSession:
		return invalid("requires-session cannot be changed once %s exists", e)
	case merged.DetectDuplicates != old.DetectDuplicates:
		return invalid("detect-duplicates cannot be changed once %s exists", e)
	}
	return e.Update(merged)
}

func (c *call) deleteEntity() error {
	e, err := c.entity(core.RightManage)
	if err == nil {
		err = e.Delete()
	}
	if err != nil {
		return err
	}
	c.record("delete "+e.Spec().Kind.String(), e.Path(), "")
	return c.noContent()
}
