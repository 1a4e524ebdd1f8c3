package core

import (
	"time"
	"unicode/utf8"
)

// Kind is a sort of entity. Each has its own set of names.
type Kind uint8

// The kinds of entity. A subscription is a queue that a topic feeds.
const (
	KindQueue Kind = iota
	KindTopic
	KindSubscription
)

func (k Kind) String() string { return [...]string{"queue", "topic", "subscription"}[k] }

// Lifetime says what ends an entity, other than deleting it.
type Lifetime uint8

// The lifetimes. The first two survive a restart.
const (
	// Forever is never ended.
	Forever Lifetime = iota
	// UntilIdle ends after ten minutes with no user, message or subscription.
	UntilIdle
	// UntilLastConsumer ends when its last consumer closes.
	UntilLastConsumer
	// UntilOwnerEnds ends with the client that made it. Only that client may consume from it.
	UntilOwnerEnds
)

// Spec describes an entity. It is stored as JSON, so its tags are part of the storage format.
type Spec struct {
	Kind     Kind     `json:"kind"`
	Name     string   `json:"name"`
	Lifetime Lifetime `json:"lifetime"`
	// Exclusive allows one consumer at a time.
	Exclusive bool `json:"exclusive,omitempty"`

	// AutoDeleteOnIdle, if set, takes the place of the default property.
	AutoDeleteOnIdle time.Duration `json:"autoDeleteOnIdle,omitempty"`

	// The rest describe a subscription.
	Topic    string `json:"topic,omitempty"`
	Selector string `json:"selector,omitempty"`
	// Scoped makes the name unique only within the topic, as a Service Bus subscription's is.
	// Find finds only the others, whose names are unique across topics, as JMS needs.
	Scoped bool `json:"scoped,omitempty"`
	// ExcludeOrigin, if set, keeps out the messages of clients with that origin.
	ExcludeOrigin string `json:"excludeOrigin,omitempty"`
}

// Durable reports whether the entity survives a restart.
func (s Spec) Durable() bool { return s.Lifetime <= UntilIdle }

// MaxNameLength is in bytes. It leaves room for a subscription's name to include a client ID.
const MaxNameLength = 1024

func (s Spec) check() error {
	switch {
	case s.Name == "":
		return Errorf(Invalid, "a %s needs a name", s.Kind)
	case len(s.Name) > MaxNameLength:
		return Errorf(Invalid, "the name of a %s may have at most %d bytes, not %d", s.Kind, MaxNameLength, len(s.Name))
	case !utf8.ValidString(s.Name) || !utf8.ValidString(s.Selector) || !utf8.ValidString(s.ExcludeOrigin):
		return Errorf(Invalid, "the name or selector of %s %q is not valid UTF-8", s.Kind, s.Name)
	}
	return nil
}

func (s Spec) key() entityName {
	if s.Scoped {
		return entityName{s.Kind, s.Name, s.Topic}
	}
	return entityName{kind: s.Kind, name: s.Name}
}

// storedSpec is all that the log holds of an entity, apart from its rules.
type storedSpec struct {
	ID uint64 `json:"id"`
	Spec
	// Properties is nil for an entity that was made on use, which follows Options.Defaults.
	Properties *Properties `json:"properties,omitempty"`
	Created    int64       `json:"created"`
	Updated    int64       `json:"updated"`
	// These are digests of what a configuration file last said.
	DeclaredProperties string `json:"declaredProperties,omitempty"`
	DeclaredRules      string `json:"declaredRules,omitempty"`
}

func (s storedSpec) valid() bool {
	return validEntityID(s.ID) && s.Kind <= KindSubscription && s.Durable()
}

func validEntityID(id uint64) bool { return id > 0 && id < maxEntityID && id%uint64(partCount) == 0 }

// Inherit returns the part of some defaults that suits the entity. If it ends with its client, late replies and
// stale broadcasts must not pile up in a shared queue, and nothing else may delete it while the client is there.
func (s Spec) Inherit(defaults Properties) Properties {
	if !s.Durable() {
		defaults.ForwardDeadLettersTo, defaults.DeadLetterExpired, defaults.AutoDeleteOnIdle = "", false, 0
	}
	return defaults
}
