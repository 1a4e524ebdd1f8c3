// Package traffic takes messages out of a broker and puts them back: it dumps entities and records
// live traffic to message files, replays such a file, and compares two.
//
// A message file is JSON Lines, one message a line; docs/message-files.md has the format. Everything
// here streams, so its memory follows the largest message and not their number.
package traffic

import (
	"iter"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
)

// Entry is a message, with where and when it was found.
type Entry struct {
	Place Place
	State State
	// Time is when the broker took the message, in epoch milliseconds, or 0 if that is not known.
	Time           int64
	SequenceNumber uint64
	DeliveryCount  uint32
	// Message is its AMQP encoding.
	Message []byte
}

// Place is a queue, a topic, or one of a topic's subscriptions.
type Place struct {
	Name         string
	Topic        bool
	Subscription string
}

func placeOf(e *core.Entity) Place {
	spec := e.Spec()
	if spec.Kind == core.KindSubscription {
		return Place{Name: spec.Topic, Topic: true, Subscription: spec.Name}
	}
	return Place{Name: spec.Name, Topic: spec.Kind == core.KindTopic}
}

// String spells the place as the command line takes it.
func (p Place) String() string {
	switch {
	case p.Subscription != "":
		return p.Name + "/Subscriptions/" + p.Subscription
	case p.Topic:
		return "topic://" + p.Name
	}
	return p.Name
}

// State says how a message was waiting.
type State string

// The states.
const (
	Active     State = ""
	Scheduled  State = "scheduled"
	Deferred   State = "deferred"
	DeadLetter State = "dead-letter"
)

// A field is a position in the header or the properties. Its usual type needs no naming in a file.
type field struct {
	name  string
	usual encoding.Kind
}

// A headSection is one of those before the body: a list of fields, or else a map with keys of a usual type.
type headSection struct {
	descriptor encoding.Descriptor
	name       string
	fields     []field
	keys       encoding.Kind
}

// headSections are in the order of their descriptors, which count up from the header's.
var headSections = [...]headSection{
	{descriptor: encoding.DescHeader, name: "header", fields: []field{
		{"durable", encoding.KindBool}, {"priority", encoding.KindUbyte}, {"ttl", encoding.KindUint},
		{"first-acquirer", encoding.KindBool}, {"delivery-count", encoding.KindUint},
	}},
	{descriptor: encoding.DescDeliveryAnnotations, name: "deliveryAnnotations", keys: encoding.KindSymbol},
	{descriptor: encoding.DescMessageAnnotations, name: "annotations", keys: encoding.KindSymbol},
	{descriptor: encoding.DescProperties, name: "properties", fields: []field{
		{"message-id", encoding.KindString}, {"user-id", encoding.KindBinary}, {"to", encoding.KindString},
		{"subject", encoding.KindString}, {"reply-to", encoding.KindString}, {"correlation-id", encoding.KindString},
		{"content-type", encoding.KindSymbol}, {"content-encoding", encoding.KindSymbol},
		{"absolute-expiry-time", encoding.KindTimestamp}, {"creation-time", encoding.KindTimestamp},
		{"group-id", encoding.KindString}, {"group-sequence", encoding.KindUint}, {"reply-to-group-id", encoding.KindString},
	}},
	{descriptor: encoding.DescApplicationProperties, name: "applicationProperties", keys: encoding.KindString},
}

// headSectionOf returns nil for the body and the footer.
func headSectionOf(descriptor encoding.Descriptor) *headSection {
	if i := descriptor - encoding.DescHeader; i < encoding.Descriptor(len(headSections)) {
		return &headSections[i]
	}
	return nil
}

// sections yields the sections of a message that has been parsed, but for those that are null in place of empty.
func sections(raw []byte) iter.Seq2[encoding.Descriptor, encoding.Value] {
	return func(yield func(encoding.Descriptor, encoding.Value) bool) {
		for rest := raw; len(rest) > 0; {
			descriptor, after, _ := encoding.SplitDescriptor(rest)
			var content encoding.Value
			content, rest, _ = encoding.Split(after)
			if (!content.IsNull() || descriptor == encoding.DescValue) && !yield(descriptor, content) {
				return
			}
		}
	}
}

// brokerAnnotations say how a broker held a message or where it has been, and not what it is.
// A replay leaves them behind, and a comparison passes over them.
var brokerAnnotations = []string{
	"x-opt-busbar-via", "x-opt-sequence-number", "x-opt-enqueue-sequence-number", "x-opt-enqueued-time",
	"x-opt-locked-until", "x-opt-lock-token", "x-opt-message-state", "x-opt-ingress-time",
}
