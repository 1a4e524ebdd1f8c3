package core

import (
	"cmp"

	"github.com/busbar-mq/busbar/core/rule"
)

// The calls in this file may be made by any goroutine, and return once their change is stored.

// Definition is an entity as an administrator describes it.
type Definition struct {
	Kind Kind
	Name string
	// Topic is the exact name of a subscription's topic.
	Topic      string
	Properties Properties
	// Rules are a subscription's. Nil gives the one rule that takes everything; empty gives none.
	Rules []rule.Rule
}

func (d *Definition) spec() Spec {
	return Spec{Kind: d.Kind, Name: d.Name, Topic: d.Topic, Scoped: d.Kind == KindSubscription}
}

// Create makes an entity, unless its name is taken in any letter case.
func (b *Broker) Create(d Definition) (e *Entity, err error) {
	rules, err := b.compileRules(d.spec(), d.Rules)
	if err != nil {
		return nil, err
	}
	err = b.change(func() (Ticket, error) {
		taken := b.entities.paths.like(d.Name)
		if d.Kind == KindSubscription {
			if err := b.checkSpec(nil, d.spec()); err != nil {
				return 0, err
			}
			taken = b.entities.topic(d.Topic).subscriptions.like(d.Name)
		}
		if len(taken) > 0 {
			return taken[0].ticket, Errorf(Exists, "%s already exists", taken[0])
		}
		if err := b.entities.paths.checkProperties(d.spec(), &d.Properties); err != nil {
			return 0, err
		}
		if e, err = b.create(nil, storedSpec{Spec: d.spec(), Properties: &d.Properties}, rules); err != nil {
			return 0, err
		}
		return e.ticket, nil
	})
	return e, err
}

// checkProperties also looks for the forwarding targets among these names.
func (n *foldedNames) checkProperties(of Spec, p *Properties) error {
	for _, name := range [...]string{p.ForwardTo, p.ForwardDeadLettersTo} {
		if name == "" {
			continue
		}
		target, err := n.target(name)
		if err != nil {
			return Errorf(CodeOf(err), "%s %q cannot forward: %v", of.Kind, of.Name, err)
		}
		if target.spec.key() == of.key() {
			return Errorf(Invalid, "%s cannot forward to itself", target)
		}
	}
	return p.check()
}

// Properties returns those in force. The caller must not change their keys or labels.
func (e *Entity) Properties() Properties {
	e.broker.mu.Lock()
	defer e.broker.mu.Unlock()
	return e.properties
}

// MadeOnUse reports whether a client made the entity by using it, and nobody has declared or changed it since.
func (e *Entity) MadeOnUse() bool {
	e.broker.mu.Lock()
	defer e.broker.mu.Unlock()
	return e.own == nil
}

// Update replaces the entity's properties. Messages already stored keep their expiry.
func (e *Entity) Update(p Properties) error {
	return e.broker.change(func() (Ticket, error) {
		switch {
		case e.ended != nil:
			return 0, e.errGone()
		case p.RequiresSession != e.properties.RequiresSession:
			return 0, Errorf(Invalid, "RequiresSession cannot be changed once %s exists", e)
		case p.DetectDuplicates != e.properties.DetectDuplicates:
			return 0, Errorf(Invalid, "RequiresDuplicateDetection cannot be changed once %s exists", e)
		}
		// A target that has been deleted since must not keep other properties from changing.
		changed := p
		if p.ForwardTo == e.properties.ForwardTo && p.ForwardDeadLettersTo == e.properties.ForwardDeadLettersTo {
			changed.ForwardTo, changed.ForwardDeadLettersTo = "", ""
		}
		if err := cmp.Or(p.check(), e.broker.entities.paths.checkProperties(e.spec, &changed)); err != nil {
			return 0, err
		}
		e.update(&p)
		e.broker.restartMovers() // it may take what it refused before
		return e.ticket, nil
	})
}

func (e *Entity) update(p *Properties) {
	e.updatedAt = e.broker.now
	e.setProperties(p)
	e.keepAlive()
	e.emitSpec()
}

// Delete deletes the entity with its messages and subscriptions.
func (e *Entity) Delete() error {
	return e.broker.change(func() (Ticket, error) {
		if e.ended != nil {
			return e.broker.entities.lastDeletion, e.errGone()
		}
		return e.broker.delete(e, nil), nil
	})
}
