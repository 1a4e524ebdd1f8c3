package core

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/sqlfilter"
)

// Entity is a queue, a topic or a subscription.
type Entity struct {
	broker *Broker
	id     uint64
	spec   Spec
	root   *Entity // a subscription's topic, or else the entity itself
	owner  *Client
	// members is set only in what Composite returns.
	members []*Entity
	// deleted follows ended, for those who have no lock.
	deleted atomic.Bool

	// As decided.
	properties                        Properties  // those in force
	own                               *Properties // nil if it follows the defaults
	createdAt, updatedAt              int64
	declaredProperties, declaredRules string
	ticket                            Ticket // of the last change to it or its rules
	ended                             error  // set once its deletion is decided

	stored []byte // storedSpec as JSON, once it is applied

	users    int
	declared bool // the configuration file names it
	idleFor  time.Duration
	accessed int64
	totals   Totals
	neededAt int64 // when it last had a user or a message, on the monotonic clock

	queue *queue // its Main part; nil for a topic
	parts [partCount]*queue

	// Of a queue or topic.
	bytes    int64 // of its messages, and its subscriptions'
	promised int64 // of those in open transactions
	arriving [2]arrivingBytes
	history  *history

	// Of a topic.
	subscriptions foldedNames
	routes        sqlfilter.Index[*message.Message, *boundRule]
	ruleCounts    [rule.Selector + 1]int
	forwards      *forwards // nil until a queue follows it

	// Of a subscription.
	rules     rules
	lastRound uint64 // of routing, in which it took a copy
}

// Spec returns what the entity was made from.
func (e *Entity) Spec() Spec { return e.spec }

// OlderThan reports whether the entity was made before another.
func (e *Entity) OlderThan(other *Entity) bool { return e.id < other.id }

func (e *Entity) String() string { return fmt.Sprintf("%s %q", e.spec.Kind, e.spec.Name) }

// Path returns the entity's address as Service Bus spells it.
func (e *Entity) Path() string {
	if e.spec.Kind == KindSubscription {
		return e.spec.Topic + "/Subscriptions/" + e.spec.Name
	}
	return e.spec.Name
}

// Composite returns a destination whose sends reach all of the given ones, or none.
func Composite(name string, members []*Entity) *Entity {
	e := &Entity{broker: members[0].broker, spec: Spec{Name: name}, members: members}
	e.root = e
	return e
}

// Deleted reports whether the entity, or any that it is a composite of, has been deleted. Its name may be in use again.
func (e *Entity) Deleted() bool {
	return e.deleted.Load() || slices.ContainsFunc(e.members, (*Entity).Deleted)
}

func (e *Entity) errGone() error { return Errorf(NotFound, "%s no longer exists", e) }

func (e *Entity) errForwards() error {
	return Errorf(NotAllowed, "%s forwards its messages to %q, so it takes no receivers", e, e.properties.ForwardTo)
}

// Ensure returns the entity of the spec's kind and name, making it from the spec if there is none.
func (c *Client) Ensure(spec Spec) (*Entity, error) {
	b := c.broker
	rules, err := b.compileRules(spec, nil)
	if err != nil {
		return nil, err
	}
	b.lock()
	defer b.mu.Unlock()
	e := b.entities.byName[spec.key()]
	if e == nil {
		if e, err = b.create(c, storedSpec{Spec: spec}, rules); err != nil {
			return nil, err
		}
	}
	e.touch()
	if spec.Kind == KindSubscription {
		c.note(e.ticket) // a subscriber is promised messages from now on; an empty queue promises nothing
	}
	return e, nil
}

// CheckSpec returns the error that making an entity from the spec would.
func (c *Client) CheckSpec(spec Spec) error {
	b := c.broker
	if _, err := b.compileNew(spec.Selector); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.checkSpec(c, spec)
}

func (b *Broker) checkSpec(c *Client, spec Spec) error {
	if err := spec.check(); err != nil || spec.Kind != KindSubscription {
		return err
	}
	switch topic := b.entities.topic(spec.Topic); {
	case topic == nil:
		return Errorf(NotFound, "topic %q does not exist", spec.Topic)
	case spec.Durable() && !topic.spec.Durable():
		return Errorf(NotAllowed, "%s is temporary, so it cannot have a durable subscription", topic)
	default:
		return topic.checkOwner(c)
	}
}

// checkOwner refuses a client that would consume from another's temporary destination.
func (e *Entity) checkOwner(c *Client) error {
	if e.owner != nil && e.owner != c {
		return Errorf(InUse, "%s belongs to another connection", e)
	}
	return nil
}

// create decides a new entity. c is needed only for a temporary one.
func (b *Broker) create(c *Client, stored storedSpec, rules []*boundRule) (*Entity, error) {
	if err := b.checkSpec(c, stored.Spec); err != nil {
		return nil, err
	}
	if err := b.admitEntity(c, stored.Spec, rules); err != nil {
		return nil, err
	}
	stored.ID, stored.Created, stored.Updated = b.entities.lastID+uint64(partCount), b.now, b.now
	e := b.addEntity(stored)
	e.emitSpec()
	for _, r := range rules {
		e.putRule(r)
	}
	b.armIdleSweep()
	if e.spec.Lifetime == UntilOwnerEnds {
		if c.owned == nil {
			c.owned = map[*Entity]struct{}{}
		}
		e.owner, c.owned[e] = c, struct{}{}
	}
	return e, nil
}

// emitSpec logs the entity as it now is.
func (e *Entity) emitSpec() {
	if !e.spec.Durable() {
		return
	}
	encoded, err := json.Marshal(storedSpec{
		ID: e.id, Spec: e.spec, Properties: e.own, Created: e.createdAt, Updated: e.updatedAt,
		DeclaredProperties: e.declaredProperties, DeclaredRules: e.declaredRules,
	})
	if err != nil { // checkProperties has ruled out all that JSON cannot hold
		e.broker.fail(err)
	}
	e.ticket = e.broker.emit(recordEntity, encoded)
}

func (b *Broker) addEntity(stored storedSpec) *Entity {
	e := &Entity{broker: b, id: stored.ID, spec: stored.Spec, neededAt: b.monotonic()}
	if e.root = e; e.spec.Kind == KindSubscription {
		e.root = b.entities.topic(e.spec.Topic)
	}
	if e.spec.Kind != KindTopic {
		e.queue = e.part(Main)
	}
	e.adopt(stored)
	b.entities.list(e)
	b.charge(budget.Entities, e.spec.bytes())
	return e
}

// cannotAdopt reports whether the entity would come to require sessions while it holds messages without them.
func (e *Entity) cannotAdopt(stored storedSpec) bool {
	q := e.queue
	return q != nil && q.live > 0 && q.sessions == nil && stored.Properties != nil && stored.Properties.RequiresSession
}

// adopt takes over all of a storedSpec that can change.
func (e *Entity) adopt(stored storedSpec) {
	e.createdAt, e.updatedAt = stored.Created, stored.Updated
	e.declaredProperties, e.declaredRules = stored.DeclaredProperties, stored.DeclaredRules
	e.setProperties(stored.Properties)
}

func (e *Entity) setProperties(own *Properties) {
	forwardedTo := e.properties.ForwardTo
	if e.own = own; own != nil {
		e.properties = *own
	} else {
		e.properties = e.defaultProperties()
	}
	if e.properties.ForwardTo != forwardedTo {
		e.broker.entities.feeds.version++
	}
	if q := e.queue; q != nil && e.properties.RequiresSession != (q.sessions != nil) {
		if q.sessions = nil; e.properties.RequiresSession {
			q.sessions = newSessions(q)
		}
	}
	e.eachQueue((*queue).followProperties)
}

func (e *Entity) defaultProperties() Properties {
	p := e.broker.options.Defaults(e.spec)
	// Defaults can change between runs, and messages that are already stored have no session.
	p.RequiresSession, p.AutoDeleteOnIdle = false, cmp.Or(e.spec.AutoDeleteOnIdle, p.AutoDeleteOnIdle)
	if !e.spec.Durable() {
		p.ForwardTo, p.DetectDuplicates = "", false
	}
	return p
}

// part returns one of the entity's queues, which is made when it is first needed.
func (e *Entity) part(part Part) *queue {
	if e.parts[part] == nil {
		q := &queue{broker: e.broker, entity: e, part: part}
		if q.numbering = q; part == scheduled && e.queue != nil {
			q.numbering = e.queue
		}
		e.parts[part] = q
		q.followProperties()
	}
	return e.parts[part]
}

func (q *queue) followProperties() {
	p := &q.entity.properties
	q.moves = q.part == scheduled || q.part == Main && p.ForwardTo != "" || q.part == DeadLetters && p.ForwardDeadLettersTo != ""
	if p.ReceiveDisabled {
		q.endConsumers(q.entity.errDisabled("receiving"))
	} else if q.moves && q.part == Main {
		q.endConsumers(q.entity.errForwards())
	}
	q.restartMover()
}

func (e *Entity) errDisabled(use string) error {
	return Errorf(Disabled, "%s is disabled for %s", e, use)
}

func (b *Broker) applyEntity(encoded []byte) error {
	_, err := b.restoreEntity(encoded)
	return err
}

func (b *Broker) restoreEntity(encoded []byte) (*Entity, error) {
	var stored storedSpec
	if err := json.Unmarshal(encoded, &stored); err != nil {
		return nil, err
	}
	e := b.entities.byID[stored.ID]
	switch {
	case !stored.valid():
		return nil, errMalformed
	case e == nil: // not decided in this run
		orphan := stored.Kind == KindSubscription && b.entities.topic(stored.Topic) == nil
		if orphan || b.entities.byName[stored.key()] != nil {
			return nil, errMalformed
		}
		e = b.addEntity(stored)
	case b.recovering && (stored.key() != e.spec.key() || stored.Topic != e.spec.Topic || e.cannotAdopt(stored)):
		return nil, errMalformed
	case b.recovering:
		e.adopt(stored)
	}
	e.stored = append([]byte(nil), encoded...)
	return e, nil
}

// eachQueue visits the parts that the entity has.
func (e *Entity) eachQueue(visit func(*queue)) {
	for _, q := range e.parts {
		if q != nil {
			visit(q)
		}
	}
}
