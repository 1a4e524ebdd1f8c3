package core

import (
	"cmp"
	"math"
	"time"
)

// What the zero fields of Properties stand for.
const (
	DefaultLockDuration     = time.Minute
	DefaultMaxDeliveryCount = 10
	DefaultDuplicateWindow  = 10 * time.Minute
)

// Properties say how an entity behaves. The zero value is the default behaviour.
// They are stored as JSON, so their tags are part of the storage format.
type Properties struct {
	// These apply to queues and subscriptions.

	// LockDuration is how long a timed lock lasts. The default is a minute.
	LockDuration time.Duration `json:"lockDuration,omitempty"`
	// MaxDeliveryCount is the number of failures that makes a dead letter. The default is 10.
	MaxDeliveryCount int `json:"maxDeliveryCount,omitempty"`
	// RedeliveryDelay holds a message back after its first failure.
	RedeliveryDelay time.Duration `json:"redeliveryDelay,omitempty"`
	// RedeliveryMultiplier lengthens the delay at each further failure.
	RedeliveryMultiplier float64 `json:"redeliveryMultiplier,omitempty"`
	// MaxRedeliveryDelay caps the delay, unless it is 0.
	MaxRedeliveryDelay time.Duration `json:"maxRedeliveryDelay,omitempty"`
	// DeadLetterExpired keeps expired messages as dead letters.
	DeadLetterExpired bool `json:"deadLetterExpired,omitempty"`
	// IgnoreRuleErrors takes a rule that fails as not matching, instead of making a dead letter.
	IgnoreRuleErrors bool `json:"ignoreRuleErrors,omitempty"`
	RequiresSession  bool `json:"requiresSession,omitempty"`
	// ForwardTo and ForwardDeadLettersTo name a queue or topic.
	ForwardTo            string `json:"forwardTo,omitempty"`
	ForwardDeadLettersTo string `json:"forwardDeadLettersTo,omitempty"`

	// These apply to queues and topics.

	DetectDuplicates bool `json:"detectDuplicates,omitempty"`
	// DuplicateWindow is how long a message ID is remembered. The default is ten minutes.
	DuplicateWindow time.Duration `json:"duplicateWindow,omitempty"`
	// MaxSize and MaxMessageSize are in bytes. 0 means no limit of the entity's own.
	MaxSize        int64 `json:"maxSize,omitempty"`
	MaxMessageSize int64 `json:"maxMessageSize,omitempty"`
	// Express confirms a send from memory, and stores the message only if it stays.
	Express bool `json:"express,omitempty"`
	// Keys give access to this entity alone.
	Keys []Key `json:"keys,omitempty"`

	// These apply to every kind.

	// TimeToLive caps each message's own. 0 means no cap.
	TimeToLive time.Duration `json:"timeToLive,omitempty"`
	// AutoDeleteOnIdle deletes the entity, with its messages, after so long unused. 0 means never.
	AutoDeleteOnIdle time.Duration `json:"autoDeleteOnIdle,omitempty"`
	SendDisabled     bool          `json:"sendDisabled,omitempty"`
	ReceiveDisabled  bool          `json:"receiveDisabled,omitempty"`
	// Labels are kept for adapters, and mean nothing to the broker.
	Labels map[string]string `json:"labels,omitempty"`
}

// check refuses properties that make no sense whatever else exists.
func (p *Properties) check() error {
	switch {
	case p.RequiresSession && p.ForwardTo != "":
		return Errorf(Invalid, "an entity cannot both require sessions and forward its messages")
	case min(p.LockDuration, p.RedeliveryDelay, p.MaxRedeliveryDelay, p.DuplicateWindow, p.TimeToLive, p.AutoDeleteOnIdle) < 0:
		return Errorf(Invalid, "a duration cannot be negative")
	case min(int64(p.MaxDeliveryCount), p.MaxSize, p.MaxMessageSize) < 0:
		return Errorf(Invalid, "a count or a size cannot be negative")
	case math.IsNaN(p.RedeliveryMultiplier) || math.IsInf(p.RedeliveryMultiplier, 0):
		return Errorf(Invalid, "the redelivery multiplier must be a number")
	}
	return nil
}

func (p *Properties) lockDuration() int64 {
	return cmp.Or(p.LockDuration, DefaultLockDuration).Milliseconds()
}

func (p *Properties) maxFailures() int {
	return min(cmp.Or(p.MaxDeliveryCount, DefaultMaxDeliveryCount), math.MaxUint16)
}

// delay returns the wait in milliseconds after that many failures. A session has
// none, since its later messages would overtake the one that waits.
func (p *Properties) delay(failures uint16) int64 {
	if p.RedeliveryDelay <= 0 || p.RequiresSession {
		return 0
	}
	const century = 100 * 365 * 24 * time.Hour
	delay := float64(p.RedeliveryDelay) * math.Pow(max(p.RedeliveryMultiplier, 1), float64(failures-1))
	return int64(math.Ceil(min(delay, float64(cmp.Or(p.MaxRedeliveryDelay, century))) / float64(time.Millisecond)))
}

// expiry returns the earlier of a message's own expiry and the entity's, for one that becomes available at from.
func (p *Properties) expiry(own, from int64) int64 {
	if p.TimeToLive <= 0 {
		return own
	}
	return earlier(own, from+min(p.TimeToLive.Milliseconds(), math.MaxInt64-from))
}
