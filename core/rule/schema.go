package rule

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"unsafe"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/filtervalue"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/sqlfilter"
)

// messageSchema is how filters see a message.
var messageSchema = &sqlfilter.Schema[*message.Message]{
	System: func(name string) func(*message.Message) sqlfilter.Value { return findSystem(name).read },
	Property: func(m *message.Message, name string) sqlfilter.Value {
		var found encoding.Value
		for entries, _ := m.Properties().Map(); entries.Len() > 0; {
			key, value := entries.Next()
			text, ok := key.Text()
			if ok && string(text) == name {
				return filtervalue.Of(m, value)
			}
			if ok && found == nil && strings.EqualFold(view(text), name) {
				found = value
			}
		}
		return filtervalue.Of(m, found)
	},
	AppendPropertyNames: func(dst [][]byte, m *message.Message) [][]byte {
		for entries, _ := m.Properties().Map(); entries.Len() > 0; {
			key, _ := entries.Next()
			if text, ok := key.Text(); ok {
				dst = append(dst, text)
			}
		}
		return dst
	},
}

// view returns b as a string that is valid while b does not change.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// systemProperty is a sys.* name.
type systemProperty struct {
	read func(*message.Message) sqlfilter.Value
	// like is a value of the property's type, to which SET converts. It is nil if only the broker sets the property.
	like  encoding.Value
	write func(message.Amendment, encoding.Value) (message.Amendment, error)
	// unknown is set for a name that no message has. Reading it fails.
	unknown bool
}

var (
	label = textField(message.Subject, encoding.String(""))
	// notYet stands for the properties that a message gets only after rules have run.
	notYet = &systemProperty{read: func(*message.Message) sqlfilter.Value { return sqlfilter.Null() }}

	// systemProperties has its keys in lower case.
	systemProperties = map[string]*systemProperty{
		"messageid":        textField(message.MessageID, encoding.String("")),
		"correlationid":    textField(message.CorrelationID, encoding.String("")),
		"to":               textField(message.To, encoding.String("")),
		"replyto":          textField(message.ReplyTo, encoding.String("")),
		"sessionid":        textField(message.GroupID, encoding.String("")),
		"replytosessionid": textField(message.ReplyToGroupID, encoding.String("")),
		"contenttype":      textField(message.ContentType, encoding.Symbol("")),
		"label":            label,
		"subject":          label,

		"partitionkey":            annotation("x-opt-partition-key", encoding.String("")),
		"viapartitionkey":         annotation("x-opt-via-partition-key", encoding.String("")),
		"scheduledenqueuetimeutc": annotation(message.AnnotationScheduledTime, encoding.AppendTimestamp(nil, 0)),
		"deadlettersource":        annotation(message.AnnotationDeadLetterSource, nil),

		"timetolive":      {read: readTimeToLive, like: encoding.AppendTimeSpan(nil, 0), write: writeTimeToLive},
		"enqueuedtimeutc": {read: func(m *message.Message) sqlfilter.Value { return sqlfilter.Instant(m.Enqueued) }},
		"expiresatutc":    {read: readExpiry},

		"sequencenumber": notYet, "enqueuedsequencenumber": notYet, "deliverycount": notYet, "lockeduntilutc": notYet,
		"locktoken": notYet, "size": notYet, "state": notYet, "forcepersistence": notYet,
	}
)

func findSystem(name string) *systemProperty {
	if p := systemProperties[strings.ToLower(name)]; p != nil {
		return p
	}
	failure := sqlfilter.Unreadable(fmt.Sprintf("there is no system property %.40q", name))
	return &systemProperty{read: func(*message.Message) sqlfilter.Value { return failure }, unknown: true}
}

// orNull is for system properties, which exist even when they have no value.
func orNull(v sqlfilter.Value) sqlfilter.Value { return cmp.Or(v, sqlfilter.Null()) }

func textField(f message.Field, like encoding.Value) *systemProperty {
	return &systemProperty{
		read:  func(m *message.Message) sqlfilter.Value { return orNull(filtervalue.IDText(m, m.Field(f))) },
		like:  like,
		write: func(a message.Amendment, v encoding.Value) (message.Amendment, error) { return a.WithField(f, v), nil },
	}
}

func annotation(key string, like encoding.Value) *systemProperty {
	return &systemProperty{
		read: func(m *message.Message) sqlfilter.Value { return orNull(filtervalue.Of(m, m.Annotation(key))) },
		like: like,
		write: func(a message.Amendment, v encoding.Value) (message.Amendment, error) {
			return a.WithAnnotation(key, v), nil
		},
	}
}

func readTimeToLive(m *message.Message) sqlfilter.Value {
	if m.Header.TTL == 0 {
		return sqlfilter.Null()
	}
	return sqlfilter.Duration(sqlfilter.Ticks(m.Header.TTL) * sqlfilter.TicksPerMillisecond)
}

func readExpiry(m *message.Message) sqlfilter.Value {
	if m.Header.TTL == 0 {
		return sqlfilter.Null()
	}
	return sqlfilter.Instant(m.Enqueued + int64(m.Header.TTL))
}

func writeTimeToLive(a message.Amendment, v encoding.Value) (message.Amendment, error) {
	ticks, ok := v.TimeSpan()
	switch ms := ticks / sqlfilter.TicksPerMillisecond; {
	case !ok || ms > math.MaxUint32: // AMQP has no room for more
		return a.WithTTL(0), nil
	case ms < 1:
		return "", errors.New("a time to live must be at least a millisecond")
	default:
		return a.WithTTL(uint32(ms)), nil
	}
}
