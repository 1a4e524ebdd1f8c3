package jms

import (
	"fmt"
	"math"
	"testing"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/sqlfilter"
)

var selectorUUID = encoding.AppendUUID(nil, [16]byte{0xab, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})

const selectorUUIDText = "ab010203-0405-0607-0809-0a0b0c0d0e0f"

func parseDraft(t testing.TB, d message.Draft) *message.Message {
	t.Helper()
	m := new(message.Message)
	if err := m.Parse(d.Append(nil)); err != nil {
		t.Fatal(err)
	}
	return m
}

func mustCompileSelector(t testing.TB, text string) *sqlfilter.Filter[*message.Message] {
	t.Helper()
	f, err := CompileSelector(text)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// wantSelected checks that each selector matches, its negation does not, and neither allocates.
func wantSelected(t *testing.T, d message.Draft, selectors ...string) {
	t.Helper()
	m := parseDraft(t, d)
	for _, text := range selectors {
		f := mustCompileSelector(t, text)
		if !f.Matches(m) || mustCompileSelector(t, "NOT ("+text+")").Matches(m) {
			t.Errorf("%s is not true", text)
		}
		allocations := testing.AllocsPerRun(10, func() {
			*m.Scratch() = (*m.Scratch())[:0]
			f.Matches(m)
		})
		if allocations != 0 {
			t.Errorf("%s allocates %v times", text, allocations)
		}
	}
}

func TestBlankSelectorIsNone(t *testing.T) {
	for _, text := range []string{"", " \t\n"} {
		if f, err := CompileSelector(text); f != nil || err != nil {
			t.Errorf("CompileSelector(%q) = %v, %v", text, f, err)
		}
	}
}

func TestSelectorHeaders(t *testing.T) {
	wantSelected(t, message.Draft{},
		"JMSDeliveryMode = 'NON_PERSISTENT'", "JMSPriority = 4", "JMSTimestamp = 0", "JMSXDeliveryCount = 1",
		"JMSType IS NULL", "JMSMessageID IS NULL", "JMSCorrelationID IS NULL",
		"JMSXGroupID IS NULL", "JMSXGroupSeq IS NULL", "JMSXUserID IS NULL", "color IS NULL")

	wantSelected(t, message.Draft{
		Header: &message.Header{Durable: true, Priority: 7, DeliveryCount: 2},
		Fields: message.Fields{
			message.Subject:       encoding.String("order"),
			message.CreationTime:  encoding.AppendTimestamp(nil, 1700000000000),
			message.GroupID:       encoding.String("g"),
			message.GroupSequence: encoding.AppendUint(nil, 3),
			message.UserID:        encoding.AppendBinary(nil, "zoë"),
		},
		Properties: []message.Entry{{Key: "JMSType", Value: encoding.String("shadow")}},
	},
		"JMSDeliveryMode = 'PERSISTENT'", "JMSPriority = 7", "JMSTimestamp = 1700000000000", "JMSXDeliveryCount = 3",
		"JMSType = 'order'", "jmstype IS NULL", "JMSXGroupID = 'g'", "JMSXGroupSeq = 3", "JMSXUserID LIKE 'zo_'")

	wantSelected(t, message.Draft{
		Header: &message.Header{Priority: 200},
		Fields: message.Fields{message.GroupSequence: encoding.AppendUint(nil, math.MaxUint32)},
	}, "JMSPriority = 9", "JMSXGroupSeq = -1")
}

func TestSelectorIDs(t *testing.T) {
	for _, c := range []struct {
		wire                     encoding.Value
		messageID, correlationID string
	}{
		{encoding.String("ID:a"), "ID:a", "ID:a"},
		{encoding.String("a"), "ID:AMQP_NO_PREFIX:a", "a"},
		{encoding.String(""), "ID:AMQP_NO_PREFIX:", ""},
		{encoding.String("ID:AMQP_OTHER:a"), "ID:AMQP_OTHER:a", "ID:AMQP_OTHER:a"},
		{encoding.String("ID:AMQP_ULONG:1"), "ID:AMQP_STRING:ID:AMQP_ULONG:1", "ID:AMQP_STRING:ID:AMQP_ULONG:1"},
		{encoding.String("ID:AMQP_NO_PREFIX:"), "ID:AMQP_STRING:ID:AMQP_NO_PREFIX:", "ID:AMQP_STRING:ID:AMQP_NO_PREFIX:"},
		{selectorUUID, "ID:AMQP_UUID:" + selectorUUIDText, "ID:AMQP_UUID:" + selectorUUIDText},
		{encoding.AppendUlong(nil, 0), "ID:AMQP_ULONG:0", "ID:AMQP_ULONG:0"},
		{encoding.AppendUlong(nil, math.MaxUint64), "ID:AMQP_ULONG:18446744073709551615", "ID:AMQP_ULONG:18446744073709551615"},
		{encoding.AppendBinary(nil, "\x0a\xff"), "ID:AMQP_BINARY:0AFF", "ID:AMQP_BINARY:0AFF"},
	} {
		wantSelected(t, message.Draft{Fields: message.Fields{message.MessageID: c.wire, message.CorrelationID: c.wire}},
			fmt.Sprintf("JMSMessageID = '%s' AND JMSCorrelationID = '%s'", c.messageID, c.correlationID))
	}

	// Both sides are in the scratch buffer at once.
	wantSelected(t, message.Draft{Fields: message.Fields{
		message.MessageID: encoding.AppendUlong(nil, 1), message.CorrelationID: encoding.AppendUlong(nil, 2),
	}}, "JMSMessageID <> JMSCorrelationID")
}

func TestSelectorPropertyTypes(t *testing.T) {
	const opaque = "p IS NOT NULL AND NOT (p = p OR p <> 1 OR p LIKE '%')"
	for _, c := range []struct {
		value    encoding.Value
		selector string
	}{
		{encoding.AppendNull(nil), "p IS NULL"},
		{encoding.Bool(true), "p"},
		{encoding.Bool(false), "p = FALSE"},
		{encoding.AppendByte(nil, -1), "p = -1"},
		{encoding.AppendShort(nil, -300), "p = -300"},
		{encoding.AppendInt(nil, math.MaxInt32), "p + 1 = 2147483648"},
		{encoding.AppendLong(nil, math.MinInt64), "p = -9223372036854775808"},
		{encoding.AppendUbyte(nil, 255), "p = 255"},
		{encoding.AppendUshort(nil, 65535), "p = 65535"},
		{encoding.AppendUint(nil, math.MaxUint32), "p = 4294967295"},
		{encoding.AppendUlong(nil, 7), "p / 2 = 3"},
		{encoding.AppendUlong(nil, math.MaxUint64), "p > 1.8E19"},
		{encoding.AppendFloat(nil, 1.1), "p = 1.1f AND p <> 1.1"},
		{encoding.AppendDouble(nil, 1.1), "p = 1.1"},
		{encoding.AppendTimestamp(nil, 1234), "p = 1234"},
		{encoding.String("2"), "p = '2' AND NOT p = 2"},
		{encoding.AppendSymbol(nil, "s"), "p = 's'"},
		{encoding.AppendChar(nil, 'é'), "p = 'é'"},
		{selectorUUID, "p = '" + selectorUUIDText + "'"},
		{encoding.AppendBinary(nil, "b"), opaque},
		{encoding.Value{encoding.CodeDecimal32, 0, 0, 0, 0}, opaque},
		{encoding.Value{encoding.CodeList0}, opaque},
	} {
		wantSelected(t, message.Draft{Properties: []message.Entry{{Key: "p", Value: c.value}}}, c.selector)
	}
}

func TestSelectorScratchFollowsTheMessage(t *testing.T) {
	withID := func(id uint64) message.Draft {
		return message.Draft{
			Fields:     message.Fields{message.MessageID: encoding.AppendUlong(nil, id)},
			Properties: []message.Entry{{Key: "p", Value: selectorUUID}},
		}
	}
	f := mustCompileSelector(t, "p LIKE 'ab%' AND JMSMessageID = 'ID:AMQP_ULONG:1'")
	m := parseDraft(t, withID(1))
	f.Matches(m)
	used := len(*m.Scratch())
	for range 5000 {
		if !f.Matches(m) {
			t.Fatal("no match")
		}
	}
	if len(*m.Scratch()) != used {
		t.Errorf("scratch grew from %d to %d bytes", used, len(*m.Scratch()))
	}

	next := withID(2)
	if err := m.Parse(next.Append(nil)); err != nil {
		t.Fatal(err)
	}
	if f.Matches(m) {
		t.Error("the ID of the message before was matched")
	}
}

func BenchmarkSelectorRouting(b *testing.B) {
	for _, subscriptions := range []int{10, 2000, 100_000} {
		var index sqlfilter.Index[*message.Message, int]
		messages := make([]*message.Message, 2000)
		for i := range subscriptions {
			index.Add(i, mustCompileSelector(b, fmt.Sprintf("region = 'emea' AND shard = %d", i)))
		}
		for i := range messages {
			messages[i] = parseDraft(b, message.Draft{Properties: []message.Entry{
				{Key: "region", Value: encoding.String("emea")},
				{Key: "shard", Value: encoding.AppendInt(nil, int32(i*subscriptions/len(messages)))},
			}})
		}
		b.Run(fmt.Sprint(subscriptions), func(b *testing.B) {
			b.ReportAllocs()
			var matches []int
			for i := 0; b.Loop(); i++ {
				if matches = index.AppendMatches(matches[:0], messages[i%len(messages)]); len(matches) != 1 {
					b.Fatalf("matched %v", matches)
				}
			}
		})
	}
}
