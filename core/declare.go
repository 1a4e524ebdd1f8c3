package core

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// DeclareError says which definition Declare refused.
type DeclareError struct {
	Index int
	Err   error
}

func (e *DeclareError) Error() string { return e.Err.Error() }
func (e *DeclareError) Unwrap() error { return e.Err }

// Declare brings entities into line with a configuration file, and may be called again. It applies a
// definition's properties, or its rules, only if they differ from what was last declared, so changes
// made at run time survive a restart with the same file. A topic must precede its subscriptions.
// Entities that were made on use take up Options.Defaults afresh. Nothing is deleted.
func (b *Broker) Declare(definitions []Definition) error {
	rules, err := b.compileDefinitions(definitions)
	if err != nil {
		return err
	}
	return b.change(func() (Ticket, error) {
		if err := b.checkDeclared(definitions); err != nil { // a faulty file changes nothing
			return 0, err
		}
		for _, e := range b.entities.byName {
			if e.declared = false; e.own == nil {
				e.setProperties(nil)
			}
		}
		if b.options.Resettable {
			b.entities.declared = definitions
		}
		return b.declareAll(definitions, rules)
	})
}

func (b *Broker) compileDefinitions(definitions []Definition) (rules [][]*boundRule, err error) {
	rules = make([][]*boundRule, len(definitions))
	for i, d := range definitions {
		if rules[i], err = b.compileRules(d.spec(), d.Rules); err != nil {
			return nil, &DeclareError{i, err}
		}
	}
	return rules, nil
}

func (b *Broker) declareAll(definitions []Definition, rules [][]*boundRule) (ticket Ticket, _ error) {
	for i := range definitions {
		e, err := b.declare(definitions[i], rules[i])
		if err != nil {
			return ticket, &DeclareError{i, err}
		}
		e.declared, ticket = true, max(ticket, e.ticket)
	}
	b.restartMovers()
	return ticket, nil
}

func (b *Broker) checkDeclared(definitions []Definition) error {
	var planned foldedNames
	for _, e := range b.entities.paths.all() {
		planned.add(e)
	}
	for _, d := range definitions {
		if d.Kind != KindSubscription && b.entities.byName[d.spec().key()] == nil {
			planned.add(&Entity{spec: d.spec()})
		}
	}
	for i, d := range definitions {
		err := planned.checkProperties(d.spec(), &d.Properties)
		if e := b.entities.byName[d.spec().key()]; err == nil && e != nil && e.properties.RequiresSession != d.Properties.RequiresSession {
			if q := e.queue; q != nil && (q.live+len(q.consumers)+e.users > 0 || !b.isCommitted(q.lastTicket) || q.sessions != nil && len(q.sessions.byName) > 0) {
				err = Errorf(Invalid, "whether %s requires sessions cannot change while it holds messages or session state, or is in use", e)
			}
		}
		if err == nil {
			err = d.spec().check()
		}
		if err != nil {
			return &DeclareError{i, err}
		}
	}
	return nil
}

func (b *Broker) declare(d Definition, rules []*boundRule) (*Entity, error) {
	stored := storedSpec{Spec: d.spec(), Properties: &d.Properties, DeclaredProperties: digest(d.Properties), DeclaredRules: digest(d.Rules)}
	e := b.entities.byName[stored.key()]
	if e == nil {
		if d.Kind != KindSubscription && b.options.Feed(d.Kind, d.Name) == "" {
			stored.Lifetime = UntilIdle // once the file no longer names it
		}
		return b.create(nil, stored, rules)
	}
	if e.declaredRules != stored.DeclaredRules {
		e.declaredRules = stored.DeclaredRules
		for _, r := range e.sortedRules() {
			e.dropRule(r.key)
		}
		for _, r := range rules {
			e.putRule(r)
		}
		e.emitSpec()
	}
	if e.declaredProperties != stored.DeclaredProperties {
		e.declaredProperties = stored.DeclaredProperties
		e.update(stored.Properties)
	}
	return e, nil
}

func digest(declared any) string {
	encoded, _ := json.Marshal(declared) // it has been checked
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}
