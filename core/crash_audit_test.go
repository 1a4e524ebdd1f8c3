package core

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core/rule"
)

// sighting is all that a client can see of an entity.
type sighting struct {
	properties Properties
	rules      []rule.Rule
	info       Info
	messages   [partCount][]taken
	states     map[string]string
}

// audit finds which of the operations in doubt have happened, and fails unless the broker holds exactly
// what those and the confirmed ones add up to. What a broker has once shown counts as confirmed.
func (w *workload) audit() {
	w.rest()
	seen := w.look()
	var differences []error
	// One client's operations take effect in order, so those that happened are the first few.
	for happened := range countFunc(w.operations, func(o *operation) bool { return !o.confirmed }) + 1 {
		m, left := w.certain.clone(), happened
		for _, o := range w.operations {
			if !o.confirmed {
				left--
			}
			if o.confirmed || left >= 0 {
				o.applyTo(m)
			}
		}
		m.restart()
		err := m.match(seen)
		if err == nil {
			w.certain, w.expected, w.operations, w.story = m, m.clone(), nil, nil
			w.check(checkBooks(w.broker))
			return
		}
		differences = append(differences, fmt.Errorf("with %d of the operations in doubt: %w", happened, err))
	}
	w.violation(errors.Join(differences...))
}

func (w *workload) look() map[string]*sighting {
	seen := map[string]*sighting{}
	entities := slices.Clone(w.broker.List(KindQueue))
	for _, topic := range w.broker.List(KindTopic) {
		entities = append(append(entities, topic), topic.Subscriptions()...)
	}
	for _, e := range entities {
		s := &sighting{properties: e.Properties(), rules: e.Rules(0, 9), info: e.Info(), states: map[string]string{}}
		seen[e.Path()] = s
		for _, t := range w.peek(Source{e, Main}) {
			part := Main
			if t.State == Scheduled {
				part = scheduled
			}
			s.messages[part] = append(s.messages[part], t)
		}
		if e.spec.Kind != KindTopic {
			s.messages[DeadLetters] = w.peek(Source{e, DeadLetters})
		}
		for i := 0; i < len(simSessions) && s.properties.RequiresSession; i++ {
			k := w.attach(e, ConsumerOptions{Timed: true, Session: &SessionRequest{ID: simSessions[i]}})
			state, err := Session{Source{Entity: e}, w.client, simSessions[i]}.State()
			if w.check(err); state != nil {
				s.states[simSessions[i]] = string(state)
			}
			k.Close(nil, Orderly)
		}
	}
	w.checkAlive() // or it may have stopped halfway through what it does unasked
	return seen
}

func (w *workload) peek(source Source) (all []taken) {
	for from := uint64(0); ; from = all[len(all)-1].Sequence + 1 {
		got, err := source.Peek(nil, from, 50, "")
		if w.check(err); len(got) == 0 {
			return all
		}
		all = append(all, w.reader.readAll(got)...)
	}
}

// match says how what was seen differs from the model, which learns from it what it could not know.
func (m *model) match(seen map[string]*sighting) error {
	for path := range seen {
		if m.at(path) == nil {
			return fmt.Errorf("%s should not exist", path)
		}
	}
	for _, e := range m.entities {
		if seen[e.path] == nil {
			return fmt.Errorf("%s is lost", e.path)
		}
		if err := m.matchEntity(e, seen[e.path]); err != nil {
			return fmt.Errorf("%s: %w", e.path, err)
		}
	}
	m.storeExpress()
	return nil
}

func (m *model) matchEntity(e *modelEntity, s *sighting) error {
	m.remove(e.path, func(c modelCopy) bool { return c.mayBeLost && !slices.ContainsFunc(s.messages[c.part], c.is) })
	for part, messages := range s.messages {
		waiting := e.those(func(c modelCopy) bool { return c.part == Part(part) })
		for _, t := range messages {
			if _, err := waiting.take(t); err != nil {
				return err
			}
		}
		if len(waiting) > 0 {
			return fmt.Errorf("%v are lost", waiting)
		}
	}
	ready := len(e.those(func(c modelCopy) bool { return c.part == Main && m.isReady(c) }))
	switch {
	case !reflect.DeepEqual(s.properties, e.Properties):
		return fmt.Errorf("its properties are %+v, want %+v", s.properties, e.Properties)
	case len(s.rules) != len(e.Rules) || countFunc(s.rules, e.has) != len(e.Rules):
		return fmt.Errorf("its rules are %v, want %v", s.rules, e.Rules)
	case !maps.Equal(s.states, e.states):
		return fmt.Errorf("its sessions' states are %.20q, want %.20q", s.states, e.states)
	case s.info.Ready != ready || s.info.Scheduled != len(s.messages[scheduled]):
		return fmt.Errorf("it counts %+v, want %d ready and %d scheduled", s.info, ready, len(s.messages[scheduled]))
	}
	for _, t := range s.messages[scheduled] {
		m.update(e.path, func(c modelCopy) bool { return c.is(t) }, func(c *modelCopy) { c.sequence = t.Sequence })
	}
	return nil
}

// awaited is the copies that a broker has yet to show, in the model's order.
type awaited []modelCopy

func (e *modelEntity) those(suits func(modelCopy) bool) (some awaited) {
	for _, c := range e.copies {
		if suits(c) {
			some = append(some, c)
		}
	}
	return some
}

// take strikes off a message, and says if it should not have come, or not now or in that shape.
func (a *awaited) take(t taken) (modelCopy, error) {
	i := slices.IndexFunc(*a, func(c modelCopy) bool { return c.is(t) })
	if i < 0 {
		return modelCopy{}, fmt.Errorf("%s, %s, should not be there, or is doubled or mangled", label(t.name), t.property("colour"))
	}
	c := (*a)[i]
	switch first := slices.IndexFunc(*a, func(other modelCopy) bool { return other.line == c.line }); {
	case first < i:
		return c, fmt.Errorf("%v is ahead of %v", c, (*a)[first])
	case t.property("note") != c.note || (t.State == Deferred) != c.deferred:
		return c, fmt.Errorf("%v has the note %q and state %d, want %q and deferred: %t", c, t.property("note"), t.State, c.note, c.deferred)
	case t.Count < c.deliveries || c.out && t.Count == c.deliveries:
		return c, fmt.Errorf("%v counts %d deliveries, after %d that were settled and one that was not: %t", c, t.Count, c.deliveries, c.out)
	}
	*a = slices.Delete(*a, i, i+1)
	return c, nil
}

// labelledBody repeats a number, so that no part of one message can pass for another's.
func labelledBody(number, size int) string {
	label := fmt.Sprintf("%d.", number)
	return strings.Repeat(label, size/len(label)+1)
}

func label(body string) string {
	short, _, _ := strings.Cut(body, ".")
	return short
}
