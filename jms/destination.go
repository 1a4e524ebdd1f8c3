package jms

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core"
)

// Type is what a client says a destination is.
type Type uint8

// The types of destination. Unspecified is the older of the queue and the topic of that name, or else a new queue.
const (
	Unspecified Type = iota
	Queue
	Topic
	TemporaryQueue
	TemporaryTopic
)

// annotatedTypes is indexed by the value of x-opt-jms-dest or x-opt-jms-reply-to.
var annotatedTypes = [...]Type{Queue, Topic, TemporaryQueue, TemporaryTopic}

// AnnotatedType returns the type that such an annotation gives, if the message has it.
func AnnotatedType[N int | int64](annotation N, present bool) Type {
	if !present || annotation < 0 || annotation >= N(len(annotatedTypes)) {
		return Unspecified
	}
	return annotatedTypes[annotation]
}

// Annotation is the reverse of AnnotatedType. It is -1 for Unspecified.
func (t Type) Annotation() int { return slices.Index(annotatedTypes[:], t) }

// IsTemporary reports whether the type is a temporary queue's or topic's.
func (t Type) IsTemporary() bool { return t == TemporaryQueue || t == TemporaryTopic }

func (t Type) kind() core.Kind {
	if t == Topic || t == TemporaryTopic {
		return core.KindTopic
	}
	return core.KindQueue
}

// Address is a destination as a client names it.
type Address struct {
	Name string
	Type Type
}

const temporaryPrefix = "$temp/"

var reservedName = regexp.MustCompile(`(?i)(^|/)\$|/subscriptions/`)

// IsTemporary reports whether a name is that of a temporary queue or topic.
func IsTemporary(name string) bool { return strings.HasPrefix(name, temporaryPrefix) }

// IsReserved reports whether a name is the broker's to make: it has a part that starts with $,
// or is a path to a subscription.
func IsReserved(name string) bool { return reservedName.MatchString(name) }

// Destination returns what a producer's address names, and creates it if that is allowed.
func (c *Connection) Destination(a Address) (*core.Entity, error) {
	if isPlain(a.Name) {
		return c.destination(a, core.RightSend)
	}
	parsed, err := c.parse(a)
	if err != nil {
		return nil, err
	}
	members := make([]*core.Entity, 0, len(parsed.items))
	for _, item := range parsed.items {
		if HasWildcard(item.Name) && item.Type != Queue {
			return nil, core.Errorf(core.NotAllowed, "%.300q has a wildcard, which only a topic's consumer may use", item.Name)
		}
		e, err := c.destination(item, core.RightSend)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(members, e) {
			members = append(members, e)
		}
	}
	if len(members) == 1 {
		return members[0], nil
	}
	return core.Composite(a.Name, members), nil
}

// parse reads the legacy habits in an address, unless an administrator has made an entity of just that name.
func (c *Connection) parse(a Address) (legacyAddress, error) {
	if isPlain(a.Name) || c.find(a) != nil {
		return legacyAddress{items: []Address{a}}, nil
	}
	return parseLegacy(a)
}

func (c *Connection) guard(right core.Rights, path string) error {
	switch {
	case c.Guard == nil:
		return nil
	case IsTemporary(path): // knowing a temporary name is the right to it
		return c.Guard(0, path)
	}
	return c.Guard(right, path)
}

// destination returns one queue or topic.
func (c *Connection) destination(a Address, right core.Rights) (*core.Entity, error) {
	if err := c.guard(right, a.Name); err != nil {
		return nil, err
	}
	e := c.find(a)
	if e != nil && (right != core.RightListen || !HasWildcard(a.Name)) {
		return e, nil
	}
	spec := core.Spec{Kind: a.Type.kind(), Name: a.Name, Lifetime: core.UntilIdle}
	if a.Type == Unspecified && HasWildcard(a.Name) && Feed(core.KindQueue, a.Name) == "" {
		spec.Kind = core.KindTopic
	}
	feed := Feed(spec.Kind, a.Name)
	if feed != "" { // what it really gets is those topics' messages
		if err := c.guard(core.RightListen, feed); err != nil {
			return nil, err
		}
	}
	switch kind, follows := spec.Kind, feed != ""; {
	case e != nil:
		return e, nil
	case a.Type.IsTemporary() || IsTemporary(a.Name):
		return nil, core.Errorf(core.NotFound, "temporary %s %.300q does not exist: it ends with the connection that made it", kind, a.Name)
	case core.ParsePath(a.Name).Part != core.Main:
		return nil, core.Errorf(core.NotAllowed, "%.300q holds dead letters and takes no sends", a.Name)
	case IsReserved(a.Name):
		return nil, core.Errorf(core.NotFound, "%s %.300q does not exist, and names with $ or /Subscriptions/ are never created on use", kind, a.Name)
	case HasWildcard(a.Name) && !follows:
		return nil, core.Errorf(core.NotAllowed, "queue %.300q has a wildcard, which only a topic's consumer may use", a.Name)
	case kind == core.KindTopic && follows: // it is only a way of subscribing
	case c.provider.options.NoAutoCreate:
		return nil, core.Errorf(core.NotFound, "%s %.300q does not exist, and auto-create is off", kind, a.Name)
	case follows: // it is a subscription, which must collect while its consumers are away
		spec.Lifetime = core.Forever
	}
	spec.AutoDeleteOnIdle = c.AutoDeleteOnIdle[spec.Kind]
	return c.Ensure(spec)
}

func (c *Connection) find(a Address) *core.Entity {
	broker := c.provider.broker
	// A temporary name is unique, so it needs no type, and a reply's sender often has the wrong one.
	if a.Type != Unspecified && !IsTemporary(a.Name) {
		return broker.Find(a.Type.kind(), a.Name)
	}
	// The older one wins, so that a namesake made by mistake cannot take over the traffic.
	queue, topic := broker.Find(core.KindQueue, a.Name), broker.Find(core.KindTopic, a.Name)
	if queue == nil || topic != nil && topic.OlderThan(queue) {
		return topic
	}
	return queue
}

// source returns what a consumer of an address reads: a destination, or by its
// path a durable subscription or either's dead letters.
func (c *Connection) source(a Address) (core.Source, error) {
	path := core.ParsePath(a.Name)
	if path.Subscription != "" {
		if err := c.guard(core.RightListen, a.Name); err != nil {
			return core.Source{}, err
		}
		return c.provider.broker.ResolvePath(path)
	}
	if path.Part != core.Main {
		a = Address{Name: path.Name, Type: Queue}
	}
	e, err := c.destination(a, core.RightListen)
	return core.Source{Entity: e, Part: path.Part}, err
}

// CreateTemporary makes a queue or topic that lasts until it is deleted or the connection ends.
func (c *Connection) CreateTemporary(t Type) (*core.Entity, error) {
	name := temporaryPrefix + rand.Text()
	if err := c.guard(core.RightListen, name); err != nil {
		return nil, err
	}
	return c.Ensure(core.Spec{Kind: t.kind(), Name: name, Lifetime: core.UntilOwnerEnds})
}
