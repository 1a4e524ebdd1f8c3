package topology

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core"
)

// Keep leaves out each entity that check refuses, and then each forward that has lost its target, so that
// what is left stands by itself. Check may change an entity. The topic is nil but for a subscription.
//
// A subscription goes whole, since one that lacks a rule or its forward would quietly hold the wrong messages.
func (t *Topology) Keep(notes *Notes, check func(topic, e *Entity) error) {
	leaveOut := func(all []*Entity, refusal func(*Entity) error) []*Entity {
		return slices.DeleteFunc(all, func(e *Entity) bool {
			err := refusal(e)
			if err != nil {
				notes.Add(LeftOut, e.Place, "%s %.300q: %v", e.Kind, e.Name, err)
			}
			return err != nil
		})
	}
	f := forwards{notes: notes, before: t.byFoldedName()}
	t.Queues = leaveOut(t.Queues, func(e *Entity) error { return check(nil, e) })
	t.Topics = leaveOut(t.Topics, func(e *Entity) error {
		err := check(nil, e)
		if err != nil && len(e.Subscriptions) > 0 {
			err = fmt.Errorf("%w; its subscriptions go with it", err)
		}
		return err
	})
	f.after = t.byFoldedName()

	for _, queue := range t.Queues {
		if err := f.mend(queue, &queue.Properties); err != nil {
			notes.Add(LeftOut, queue.Place, "queue %.300q keeps its messages: %v", queue.Name, err)
		}
	}
	for _, topic := range t.Topics {
		f.mendDeadLetters(nil, topic.Place, &topic.SubscriptionDefaults)
		topic.Subscriptions = leaveOut(topic.Subscriptions, func(e *Entity) error {
			if err := f.mend(e, &e.Properties); err != nil {
				return err
			}
			return check(topic, e)
		})
	}
	for i := range t.Defaults {
		d := &t.Defaults[i]
		f.mendDeadLetters(nil, Place{Entity: d.Match}, &d.Queue)
		f.mendDeadLetters(nil, Place{Entity: d.Match}, &d.Subscription)
	}
}

type foldedNames map[string][]*Entity

func (t *Topology) byFoldedName() foldedNames {
	all := make(foldedNames, len(t.Queues)+len(t.Topics))
	for _, e := range slices.Concat(t.Queues, t.Topics) {
		key := strings.ToLower(e.Name)
		all[key] = append(all[key], e)
	}
	return all
}

// find returns the entities that a forward could mean, as the broker would look for them.
func (all foldedNames) find(target string) []*Entity {
	name, kinds := core.ParseTarget(target)
	alike := slices.DeleteFunc(slices.Clone(all[strings.ToLower(name)]), func(e *Entity) bool {
		return kinds != nil && e.Kind != kinds[0]
	})
	if exact := slices.DeleteFunc(slices.Clone(alike), func(e *Entity) bool { return e.Name != name }); len(exact) > 0 {
		return exact
	}
	return alike
}

// Target returns what names the entity in a forward, whatever else has its name.
func Target(kind core.Kind, name string) string { return kind.String() + "://" + name }

// forwards knows the entities before and after some were left out.
type forwards struct {
	notes         *Notes
	before, after foldedNames
}

var errForwardsToItself = errors.New("it would forward to itself")

// respell returns the shortest spelling of a target that is still there.
func (f forwards) respell(from *Entity, target string) (string, error) {
	found := f.before.find(target)
	switch name, _ := core.ParseTarget(target); {
	case len(found) > 1:
		return "", fmt.Errorf("the target of its forward, %.300q, could be either of two entities", name)
	case len(found) == 0 || !slices.Contains(f.after[strings.ToLower(name)], found[0]):
		return "", fmt.Errorf("the target of its forward, %.300q, is not there", name)
	case found[0] == from:
		return "", errForwardsToItself
	case len(f.after.find(found[0].Name)) > 1:
		return Target(found[0].Kind, found[0].Name), nil
	}
	return found[0].Name, nil
}

// mend clears a forward of messages that cannot stay, and says why.
func (f forwards) mend(e *Entity, p *core.Properties) (err error) {
	f.mendDeadLetters(e, e.Place, p)
	switch {
	case p.ForwardTo == "":
	case p.RequiresSession:
		p.ForwardTo, err = "", errors.New("it cannot both require sessions and forward")
	default:
		p.ForwardTo, err = f.respell(e, p.ForwardTo)
	}
	return err
}

func (f forwards) mendDeadLetters(e *Entity, at Place, p *core.Properties) {
	if p.ForwardDeadLettersTo == "" {
		return
	}
	var err error
	// The queue that collects the dead letters of all keeps its own.
	if p.ForwardDeadLettersTo, err = f.respell(e, p.ForwardDeadLettersTo); err != nil && !errors.Is(err, errForwardsToItself) {
		f.notes.Add(Changed, at, "dead letters stay with their entity: %v", err)
	}
}
