package core

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/rule"
)

// rules are a subscription's, by their names in lower case.
type rules struct {
	byName map[string]*boundRule // as decided
	sorted []*boundRule          // nil after a change
	stored map[string][]byte     // as applied
	// snapshot is stored as a checkpoint has it; nil after a change. Walking a large map takes ten times as long as copying this.
	snapshot []byte
}

// boundRule is a compiled rule in its topic's index.
type boundRule struct {
	compiled     rule.Compiled
	subscription *Entity
	key          string
	rule         rule.Rule
}

// compile is called without the lock, as a long selector takes a while.
func (b *Broker) compile(selector string) (*Filter, error) {
	if selector == "" {
		return nil, nil
	}
	filter, err := b.options.CompileSelector(selector)
	if err != nil {
		return nil, &Error{Code: Invalid, Text: err.Error()}
	}
	return filter, nil
}

// compileNew is compile for a selector that is not yet stored.
func (b *Broker) compileNew(selector string) (*Filter, error) {
	if err := b.options.Limits.Filter.CheckSelector(selector); err != nil {
		return nil, &Error{Code: Invalid, Text: err.Error()}
	}
	return b.compile(selector)
}

// compileRule checks and compiles a new rule. It is called without the lock.
func (b *Broker) compileRule(r rule.Rule) (*boundRule, error) {
	if r.Name == "" || len(r.Name) > MaxNameLength {
		return nil, Errorf(Invalid, "a rule needs a name of 1 to %d bytes", MaxNameLength)
	}
	// JSON would store such text changed, and the rule would mean something else after a restart.
	if encoded, _ := json.Marshal(r); bytes.Contains(encoded, []byte(`\ufffd`)) {
		return nil, Errorf(Invalid, "rule %q has text that is not valid UTF-8", r.Name)
	}
	limits := b.options.Limits.Filter
	checkFilter := limits.CheckSQL
	if r.Filter.Kind == rule.Selector {
		checkFilter = limits.CheckSelector
	}
	if err := cmp.Or(checkFilter(r.Filter.Expression), limits.CheckAction(r.Action.Expression)); err != nil {
		return nil, Errorf(Invalid, "rule %q: %v", r.Name, err)
	}
	return b.compileStored(r)
}

func (b *Broker) compileStored(r rule.Rule) (bound *boundRule, err error) {
	bound = &boundRule{key: strings.ToLower(r.Name), rule: r}
	if r.Filter.Kind == rule.Selector {
		r.Filter = rule.Filter{}
	}
	if bound.compiled, err = rule.Compile(r); err != nil {
		return nil, Errorf(Invalid, "rule %q: %v", r.Name, err)
	}
	if filter := bound.rule.Filter; filter.Kind == rule.Selector {
		bound.compiled.Filter, err = b.compile(filter.Expression)
	}
	return bound, err
}

// compileRules returns the rules that a new entity starts with. It is called without the lock.
func (b *Broker) compileRules(spec Spec, given []rule.Rule) ([]*boundRule, error) {
	if spec.Kind != KindSubscription {
		return nil, nil
	}
	if given == nil {
		only := rule.Rule{Name: rule.DefaultName}
		if spec.Selector != "" {
			only.Filter = rule.Filter{Kind: rule.Selector, Expression: spec.Selector}
		}
		if err := b.options.Limits.Filter.CheckSelector(spec.Selector); err != nil {
			return nil, &Error{Code: Invalid, Text: err.Error()}
		}
		bound, err := b.compileStored(only)
		return []*boundRule{bound}, err
	}
	compiled, seen := make([]*boundRule, len(given)), map[string]bool{}
	for i, r := range given {
		var err error
		if compiled[i], err = b.compileRule(r); err != nil {
			return nil, err
		}
		if seen[compiled[i].key] {
			return nil, Errorf(Invalid, "there are two rules named %q", r.Name)
		}
		seen[compiled[i].key] = true
	}
	return compiled, nil
}

// AddRule gives a subscription a rule, and returns it as stored. Like all changes
// to rules, it may be made by any goroutine and applies to later sends.
func (e *Entity) AddRule(r rule.Rule) (rule.Rule, error) { return e.changeRule(r, false) }

// ReplaceRule changes a rule that exists.
func (e *Entity) ReplaceRule(r rule.Rule) (rule.Rule, error) { return e.changeRule(r, true) }

func (e *Entity) changeRule(r rule.Rule, replace bool) (rule.Rule, error) {
	bound, err := e.broker.compileRule(r)
	if err != nil {
		return rule.Rule{}, err
	}
	err = e.broker.change(func() (Ticket, error) {
		if err := cmp.Or(e.checkHasRules(), e.broker.admitTopology(bound.bytes()+ruleBytes*int64(len(e.rules.byName)))); err != nil {
			return 0, err
		}
		switch old := e.rules.byName[bound.key]; {
		case old == nil && replace:
			return e.ticket, e.errNoRule(r.Name)
		case old != nil && !replace:
			return e.ticket, Errorf(Exists, "%s already has a rule %q", e, old.rule.Name)
		}
		e.putRule(bound)
		return e.ticket, nil
	})
	return bound.rule, err
}

// RemoveRule takes a rule from a subscription.
func (e *Entity) RemoveRule(name string) error {
	return e.broker.change(func() (Ticket, error) {
		r, err := e.findRule(name)
		if err == nil {
			e.dropRule(r.key)
		}
		return e.ticket, err
	})
}

// Rule returns a subscription's rule. Rule names ignore case.
func (e *Entity) Rule(name string) (rule.Rule, error) {
	e.broker.mu.Lock()
	defer e.broker.mu.Unlock()
	r, err := e.findRule(name)
	if err != nil {
		return rule.Rule{}, err
	}
	return r.rule, nil
}

// Rules returns a page of a subscription's rules, by name.
func (e *Entity) Rules(skip, top int) []rule.Rule {
	e.broker.mu.Lock()
	defer e.broker.mu.Unlock()
	sorted := e.sortedRules()
	sorted = sorted[min(max(skip, 0), len(sorted)):]
	page := make([]rule.Rule, min(max(top, 0), len(sorted)))
	for i := range page {
		page[i] = sorted[i].rule
	}
	return page
}

func (e *Entity) sortedRules() []*boundRule {
	if e.rules.sorted == nil {
		e.rules.sorted = slices.SortedFunc(maps.Values(e.rules.byName), func(x, y *boundRule) int { return cmp.Compare(x.key, y.key) })
	}
	return e.rules.sorted
}

func (e *Entity) checkHasRules() error {
	switch {
	case e.ended != nil:
		return e.errGone()
	case e.spec.Kind != KindSubscription:
		return Errorf(NotAllowed, "%s has no rules: only a subscription does", e)
	}
	return nil
}

func (e *Entity) errNoRule(name string) error {
	return Errorf(NotFound, "%s has no rule %.300q", e, name)
}

func (e *Entity) findRule(name string) (*boundRule, error) {
	if r := e.rules.byName[strings.ToLower(name)]; r != nil {
		return r, nil
	}
	return nil, cmp.Or(e.checkHasRules(), e.errNoRule(name))
}

// putRule decides a rule, in place of any of the same name.
func (e *Entity) putRule(r *boundRule) {
	r.rule.Created = e.broker.now
	e.bindRule(r)
	if e.spec.Durable() {
		encoded, _ := json.Marshal(r.rule) // it holds only text and bytes
		e.emitRule(r.key, encoded)
	}
}

// dropRule decides a rule's removal.
func (e *Entity) dropRule(key string) {
	if e.unbindRule(key); e.spec.Durable() {
		e.emitRule(key, nil)
	}
}

func (e *Entity) emitRule(key string, encoded []byte) {
	b := e.broker
	b.record = putBytes(putBytes(putUint(b.record[:0], e.id), key), encoded)
	e.ticket = b.emit(recordRule, b.record)
	e.keepAlive()
}

func (e *Entity) bindRule(r *boundRule) {
	if e.unbindRule(r.key); e.rules.byName == nil {
		e.rules.byName = map[string]*boundRule{}
	}
	r.subscription, e.rules.byName[r.key] = e, r
	e.root.routes.Add(r, r.compiled.Filter)
	e.root.ruleCounts[r.rule.Filter.Kind]++
	e.broker.charge(budget.Entities, r.bytes())
}

func (e *Entity) unbindRule(key string) {
	e.rules.sorted = nil
	if r := e.rules.byName[key]; r != nil {
		delete(e.rules.byName, key)
		e.root.routes.Remove(r)
		e.root.ruleCounts[r.rule.Filter.Kind]--
		e.broker.charge(budget.Entities, -r.bytes())
	}
}

func (b *Broker) applyRule(d *decoder) {
	if e := b.readEntity(d); e != nil {
		e.restoreRule(d)
	}
}

// restoreRule applies a rule's key and JSON, from a record or a checkpoint.
func (e *Entity) restoreRule(d *decoder) {
	key, encoded := string(d.bytes()), d.bytes()
	if e.spec.Kind != KindSubscription {
		d.fail()
	}
	if d.err != nil {
		return
	}
	e.rules.snapshot = nil
	if delete(e.rules.stored, key); len(encoded) > 0 {
		if e.rules.stored == nil {
			e.rules.stored = map[string][]byte{}
		}
		e.rules.stored[key] = slices.Clone(encoded)
	}
	if !e.broker.recovering { // its decision has bound it
		return
	}
	if e.unbindRule(key); len(encoded) == 0 {
		return
	}
	var r rule.Rule
	d.abort(json.Unmarshal(encoded, &r))
	bound, err := e.broker.compileStored(r)
	if d.abort(err); d.err == nil {
		e.bindRule(bound)
	} else {
		delete(e.rules.stored, key) // or a repair would store it again
	}
}

func (e *Entity) snapshotRules(state []byte) []byte {
	r := &e.rules
	if r.snapshot == nil {
		r.snapshot = putUint(r.snapshot, len(r.stored))
		for key, encoded := range r.stored {
			r.snapshot = putBytes(putBytes(r.snapshot, key), encoded)
		}
	}
	return append(state, r.snapshot...)
}
