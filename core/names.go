package core

import (
	"cmp"
	"slices"
	"strings"
)

type entityName struct {
	kind  Kind
	name  string
	scope string // the topic of a scoped subscription
}

// entities finds entities. An entity's ID is a multiple of partCount, and its parts have the numbers that follow.
type entities struct {
	byName map[entityName]*Entity // as decided
	byID   map[uint64]*Entity     // durable ones, until their deletion is applied
	paths  foldedNames            // durable queues and topics
	feeds  feeds
	lastID uint64
	peak   int // the most that byName has held
	// lastDeletion is the ticket that a reply must wait for if it may rest on an entity's absence.
	lastDeletion Ticket
	sweep        alarm
	declared     []Definition // kept only for Reset
}

func (all *entities) init() {
	all.byName, all.byID = map[entityName]*Entity{}, map[uint64]*Entity{}
}

func (all *entities) topic(name string) *Entity {
	return all.byName[entityName{kind: KindTopic, name: name}]
}

func (all *entities) list(e *Entity) {
	all.byName[e.spec.key()] = e
	all.lastID, all.peak = max(all.lastID, e.id), max(all.peak, len(all.byName))
	if e.spec.Durable() {
		all.byID[e.id] = e
	}
	if e.root != e {
		e.root.subscriptions.add(e)
	} else if e.spec.Durable() {
		all.paths.add(e)
		all.feeds.add(e)
	}
}

func (all *entities) unlist(e *Entity) {
	delete(all.byName, e.spec.key())
	if e.root != e {
		e.root.subscriptions.remove(e)
		if e.properties.ForwardTo != "" {
			all.feeds.version++
		}
	} else if e.spec.Durable() {
		all.paths.remove(e)
		all.feeds.remove(e)
	}
}

// eachQueue visits every queue that can hold messages, including those whose deletion is pending.
func (all *entities) eachQueue(visit func(*queue)) {
	for _, e := range all.byID {
		e.eachQueue(visit)
	}
	for _, e := range all.byName {
		if !e.spec.Durable() {
			e.eachQueue(visit)
		}
	}
}

// foldedNames holds entities by their names in lower case.
type foldedNames struct {
	byFold  map[string][]*Entity
	count   int
	version uint64             // counts changes
	sorted  map[Kind][]*Entity // the durable ones; nil after a change
}

func (n *foldedNames) like(name string) []*Entity { return n.byFold[strings.ToLower(name)] }

func (n *foldedNames) add(e *Entity) {
	if n.byFold == nil {
		n.byFold = map[string][]*Entity{}
	}
	n.byFold[strings.ToLower(e.spec.Name)] = append(n.like(e.spec.Name), e)
	n.count, n.version, n.sorted = n.count+1, n.version+1, nil
}

func (n *foldedNames) remove(e *Entity) {
	fold := strings.ToLower(e.spec.Name)
	if n.byFold[fold] = slices.DeleteFunc(n.byFold[fold], func(other *Entity) bool { return other == e }); len(n.byFold[fold]) == 0 {
		delete(n.byFold, fold)
	}
	if n.count, n.version, n.sorted = n.count-1, n.version+1, nil; n.count == 0 {
		n.byFold = nil
	}
}

func (n *foldedNames) all() []*Entity {
	all := make([]*Entity, 0, n.count)
	for _, alike := range n.byFold {
		all = append(all, alike...)
	}
	return all
}

// resolve finds a durable entity by its exact name, or else ignoring case. It returns nil if there is none.
func (n *foldedNames) resolve(name string, kinds []Kind) (*Entity, error) {
	var room [4]*Entity
	for _, exactly := range [...]bool{true, false} {
		candidates := room[:0]
		for _, e := range n.like(name) {
			if e.spec.Durable() && (!exactly || e.spec.Name == name) && (len(kinds) == 0 || slices.Contains(kinds, e.spec.Kind)) {
				candidates = append(candidates, e)
			}
		}
		if len(candidates) == 1 {
			return candidates[0], nil
		}
		if len(candidates) > 1 {
			names := make([]string, len(candidates))
			for i, e := range candidates {
				names[i] = e.String()
			}
			return nil, Errorf(Invalid, "%q is ambiguous: it could be %s", name, strings.Join(names, " or "))
		}
	}
	return nil, nil
}

// Find returns the entity of that kind and name, or nil. Finding it counts as use.
func (b *Broker) Find(kind Kind, name string) *Entity {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.entities.byName[entityName{kind: kind, name: name}]
	if e != nil {
		e.idleFor = 0
	}
	return e
}

// Resolve finds a durable queue or topic as Service Bus does: by its exact name, or
// else ignoring case. With kinds given, it looks among those only.
func (b *Broker) Resolve(name string, kinds ...Kind) (*Entity, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.entities.paths.destination(name, kinds...)
}

// Namesakes returns the durable queues and topics that have the name, in any letter case.
func (b *Broker) Namesakes(name string) []*Entity {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.entities.paths.like(name))
}

// Count returns the number of durable queues and topics.
func (b *Broker) Count() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.entities.paths.count
}

// destination is resolve for a queue or topic that must exist.
func (n *foldedNames) destination(name string, kinds ...Kind) (*Entity, error) {
	e, err := n.resolve(name, kinds)
	if e != nil || err != nil {
		return e, err
	}
	what := "queue or topic"
	if len(kinds) == 1 {
		what = kinds[0].String()
	}
	return nil, Errorf(NotFound, "there is no %s %.300q", what, name)
}

// ParseTarget reads where a forward goes. With queue:// or topic:// in front, it is only that kind of entity.
func ParseTarget(target string) (name string, kinds []Kind) {
	if name, ok := strings.CutPrefix(target, "queue://"); ok {
		return name, onlyQueues
	}
	if name, ok := strings.CutPrefix(target, "topic://"); ok {
		return name, onlyTopics
	}
	return target, nil
}

var onlyQueues, onlyTopics = []Kind{KindQueue}, []Kind{KindTopic}

// target is destination for a forward.
func (n *foldedNames) target(target string) (*Entity, error) {
	name, kinds := ParseTarget(target)
	return n.destination(name, kinds...)
}

// ResolveTarget finds the entity that a forward names.
func (b *Broker) ResolveTarget(target string) (*Entity, error) {
	name, kinds := ParseTarget(target)
	return b.Resolve(name, kinds...)
}

// Subscription is Resolve for a topic's durable subscriptions.
func (e *Entity) Subscription(name string) (*Entity, error) {
	e.broker.mu.Lock()
	defer e.broker.mu.Unlock()
	subscription, err := e.subscriptions.resolve(name, nil)
	if subscription == nil && err == nil {
		err = Errorf(NotFound, "%s has no durable subscription %.300q", e, name)
	}
	return subscription, err
}

// List returns the durable queues or topics, by name. The caller must not change the slice.
func (b *Broker) List(kind Kind) []*Entity { return b.sorted(&b.entities.paths, kind) }

// Subscriptions is List for a topic's subscriptions.
func (e *Entity) Subscriptions() []*Entity {
	return e.broker.sorted(&e.subscriptions, KindSubscription)
}

// sorted lets go of the lock while it sorts, which would hold up all traffic for a millisecond for each thousand names.
func (b *Broker) sorted(names *foldedNames, kind Kind) []*Entity {
	b.mu.Lock()
	defer b.mu.Unlock()
	if names.sorted != nil {
		return names.sorted[kind]
	}
	all, version := names.all(), names.version
	b.mu.Unlock()
	byKind := map[Kind][]*Entity{}
	for _, e := range all {
		if e.spec.Durable() {
			byKind[e.spec.Kind] = append(byKind[e.spec.Kind], e)
		}
	}
	for _, alike := range byKind {
		slices.SortFunc(alike, func(x, y *Entity) int { return cmp.Compare(x.spec.Name, y.spec.Name) })
	}
	if b.mu.Lock(); names.version == version {
		names.sorted = byKind
	}
	return byKind[kind]
}
