// Package message is a view of an encoded AMQP message. It finds fields in
// place, without copying or allocating.
//
// A message is a run of described sections, all optional, in this order:
//
//	header, delivery-annotations, message-annotations,
//	properties, application-properties, body, footer
//
// The body is one amqp-value, or any number of data or of amqp-sequence sections.
// From the properties to the body is the bare message, which no broker may change.
package message

import (
	"iter"

	"github.com/busbar-mq/busbar/core/encoding"
)

const (
	// DefaultPriority is the priority of a message that states none.
	DefaultPriority = 4
	// MaxPriority is JMS's highest. AMQP allows more, which count as this.
	MaxPriority = 9
	// MaxBodySize leaves room for the other sections, as a message's size is 32 bits.
	MaxBodySize = 4<<30 - 1<<20
)

// The message annotations of the JMS mapping.
const (
	AnnotationJMSDestination = jmsPrefix + "dest"
	AnnotationJMSMessageType = jmsPrefix + "msg-type"
	AnnotationDeliveryTime   = "x-opt-delivery-time"

	jmsPrefix = "x-opt-jms-"
)

// The message annotations of Service Bus that mean something to every client.
const (
	AnnotationScheduledTime    = "x-opt-scheduled-enqueue-time"
	AnnotationDeadLetterSource = "x-opt-deadletter-source"
)

// Header is the header section, with defaults filled in.
type Header struct {
	Durable       bool
	Priority      uint8
	TTL           uint32 // milliseconds; 0 means none
	DeliveryCount uint32
}

// Field is a position in the properties section.
type Field uint8

// The fields of the properties section.
const (
	MessageID Field = iota
	UserID
	To
	Subject
	ReplyTo
	CorrelationID
	ContentType
	ContentEncoding
	AbsoluteExpiryTime
	CreationTime
	GroupID
	GroupSequence
	ReplyToGroupID

	fieldCount
)

var fieldNames = [fieldCount]string{
	"message-id", "user-id", "to", "subject", "reply-to", "correlation-id", "content-type", "content-encoding",
	"absolute-expiry-time", "creation-time", "group-id", "group-sequence", "reply-to-group-id",
}

// String returns the standard's name for the field.
func (f Field) String() string { return fieldNames[f] }

// Message is a parsed message. One Message can be reused for many; everything
// it returns points into Raw.
type Message struct {
	Raw    []byte
	Header Header
	// Enqueued is when the broker took the message, in epoch milliseconds. It is set for rules to read.
	Enqueued int64

	index   index
	scratch []byte
}

// index is what parsing found. It holds no pointers, so it is cheap to reset.
type index struct {
	annotations  span
	properties   span // the application properties
	body         span
	fields       [fieldCount + 1]uint32 // field f is Raw[fields[f]:fields[f+1]]
	fieldsSeen   Field
	jms          bool
	hasDest      bool
	dest         int
	deliveryTime int64
	scheduled    int64
	legacyDelay  bool // something may ask for a delay in a legacy broker's way
}

type span struct{ start, end uint32 }

func (m *Message) at(s span) encoding.Value { return m.Raw[s.start:s.end:s.end] }

// IsJMS reports whether the message has an x-opt-jms-* annotation.
func (m *Message) IsJMS() bool { return m.index.jms }

// Persistent reports whether the sender wants the message stored. Only JMS senders
// can opt out: other clients leave the flag off without meaning anything by it.
func (m *Message) Persistent() bool { return m.Header.Durable || !m.IsJMS() }

// JMSDestination returns the x-opt-jms-dest annotation: 0 for a queue, 1 for a
// topic, 2 for a temporary queue and 3 for a temporary topic.
func (m *Message) JMSDestination() (kind int, ok bool) { return m.index.dest, m.index.hasDest }

// DeliveryTime returns x-opt-delivery-time in epoch milliseconds, or 0.
func (m *Message) DeliveryTime() int64 { return m.index.deliveryTime }

// ScheduledTime returns x-opt-scheduled-enqueue-time in epoch milliseconds, or 0.
func (m *Message) ScheduledTime() int64 { return m.index.scheduled }

// AbsoluteExpiry returns absolute-expiry-time in epoch milliseconds, or 0.
func (m *Message) AbsoluteExpiry() int64 {
	ms, _ := m.Field(AbsoluteExpiryTime).Timestamp()
	return ms
}

// To returns the address the message was sent to, or nil.
func (m *Message) To() []byte {
	to, _ := m.Field(To).Text()
	return to
}

// GroupID returns the group the message belongs to, or nil.
func (m *Message) GroupID() []byte {
	id, _ := m.Field(GroupID).Text()
	return id
}

// Field returns a field of the properties section, or the zero Value if it is
// null or absent.
func (m *Message) Field(f Field) encoding.Value {
	if f >= m.index.fieldsSeen {
		return nil
	}
	if v := m.at(span{m.index.fields[f], m.index.fields[f+1]}); !v.IsNull() {
		return v
	}
	return nil
}

// Property returns an application property, or the zero Value if it is absent.
func (m *Message) Property(name string) encoding.Value { return m.Properties().Lookup(name) }

// Properties returns the map of application properties; it may be null or absent.
func (m *Message) Properties() encoding.Value { return m.at(m.index.properties) }

// Annotation returns a message annotation, or the zero Value if it is absent.
func (m *Message) Annotation(key string) encoding.Value { return m.Annotations().Lookup(key) }

// Annotations returns the map of message annotations; it may be absent.
func (m *Message) Annotations() encoding.Value { return m.at(m.index.annotations) }

// HasBody reports whether parsing reached a body section.
func (m *Message) HasBody() bool { return m.index.body.end > 0 }

// Head returns the sections before the body.
func (m *Message) Head() []byte {
	if !m.HasBody() {
		return m.Raw
	}
	return m.Raw[:m.index.body.start]
}

// Body yields the type and content of each whole body section.
func (m *Message) Body() iter.Seq2[encoding.Descriptor, encoding.Value] {
	return func(yield func(encoding.Descriptor, encoding.Value) bool) {
		for rest := []byte(m.at(m.index.body)); len(rest) > 0; {
			section, content, after, err := splitSection(rest)
			if err != nil || !isBody(section) || !yield(section, content) {
				return
			}
			rest = after
		}
	}
}

// Scratch returns a buffer for text derived from the message. Parsing empties it.
func (m *Message) Scratch() *[]byte { return &m.scratch }
