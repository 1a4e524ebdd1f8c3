package jms

import (
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/filtervalue"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/sqlfilter"
)

// CompileSelector compiles a message selector within the default limits. A blank selector gives a
// nil filter, which matches everything. The text may start with ActiveMQ's convert_string_expressions:
// and hyphenated_props: prefixes.
//
// The filter sees a message as a Qpid JMS application would. It may write to the message's scratch
// buffer, so two goroutines must not evaluate filters on the same Message at once.
func CompileSelector(text string) (*sqlfilter.Filter[*message.Message], error) {
	return sqlfilter.CompileSelector(text, BindSelectorName, sqlfilter.Limits{})
}

// BindSelectorName is the sqlfilter.Binder of the names in a selector: a JMS header, a JMSX
// property, or else an application property.
func BindSelectorName(name string) func(*message.Message) sqlfilter.Value {
	if read, ok := selectorHeaders[name]; ok {
		return read
	}
	return func(m *message.Message) sqlfilter.Value { return selectorValue(m, m.Property(name)) }
}

var selectorHeaders = map[string]func(*message.Message) sqlfilter.Value{
	"JMSDeliveryMode": func(m *message.Message) sqlfilter.Value {
		if m.Header.Durable {
			return sqlfilter.String("PERSISTENT")
		}
		return sqlfilter.String("NON_PERSISTENT")
	},
	"JMSPriority": func(m *message.Message) sqlfilter.Value {
		return sqlfilter.Int(int64(min(m.Header.Priority, message.MaxPriority)))
	},
	"JMSTimestamp": func(m *message.Message) sqlfilter.Value {
		ms, _ := m.Field(message.CreationTime).Timestamp()
		return sqlfilter.Int(ms)
	},
	"JMSType": func(m *message.Message) sqlfilter.Value {
		return selectorValue(m, m.Field(message.Subject))
	},
	"JMSMessageID": func(m *message.Message) sqlfilter.Value {
		return selectorID(m, "JMSMessageID", message.MessageID)
	},
	"JMSCorrelationID": func(m *message.Message) sqlfilter.Value {
		return selectorID(m, "JMSCorrelationID", message.CorrelationID)
	},
	"JMSXGroupID": func(m *message.Message) sqlfilter.Value {
		return selectorValue(m, m.Field(message.GroupID))
	},
	"JMSXGroupSeq": func(m *message.Message) sqlfilter.Value {
		if n, ok := m.Field(message.GroupSequence).Uint(); ok {
			return sqlfilter.Int(int64(int32(n))) // a Java int, sent as its 32 bits
		}
		return sqlfilter.Value{}
	},
	"JMSXUserID": func(m *message.Message) sqlfilter.Value {
		if user, _ := m.Field(message.UserID).Binary(); len(user) > 0 {
			return sqlfilter.Text(user)
		}
		return sqlfilter.Value{}
	},
	"JMSXDeliveryCount": func(m *message.Message) sqlfilter.Value {
		return sqlfilter.Int(int64(m.Header.DeliveryCount) + 1)
	},
}

// selectorValue gives an AMQP value the nearest type that selectors have.
func selectorValue(m *message.Message, v encoding.Value) sqlfilter.Value {
	switch v.Kind() {
	case encoding.KindTimestamp:
		ms, _ := v.Timestamp()
		return sqlfilter.Int(ms)
	case encoding.KindUUID:
		return filtervalue.UUIDText(m, v)
	case encoding.KindDescribed:
		return sqlfilter.Opaque()
	default:
		return filtervalue.Of(m, v)
	}
}

// selectorID reads a message ID or a correlation ID as the string that an application gets.
func selectorID(m *message.Message, name string, field message.Field) sqlfilter.Value {
	id := m.Field(field)
	if text, ok := id.Text(); ok {
		tag := stringIDTag(text, field)
		if tag == "" {
			return sqlfilter.Text(text)
		}
		return filtervalue.Derived(m, name, func(dst []byte) []byte { return append(append(dst, tag...), text...) })
	}
	if IsTypedID(id) {
		return filtervalue.Derived(m, name, func(dst []byte) []byte { return AppendTypedID(dst, id) })
	}
	return selectorValue(m, id) // absent, or of a type that AMQP does not allow here
}
