package perf

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/rand/v2"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

// Every body ends in a mark, so that a consumer need not parse what is before it:
//
//	magic (16 bits) | run (24) | producer (16) | sequence number (40) | time sent (32)
//
// The time is in microseconds since the run began, and wraps.
const (
	markSize     = 16
	magic        = 0xb5ba
	runBits      = 24
	producerBits = 16
	idSize       = markSize - 4 // all but the time

	shardProperty = "shard"
	idPrefix      = "ID:"
)

// stream names one producer of one run.
type stream uint64

func newStream(run uint32, producer int) stream { return stream(run)<<producerBits | stream(producer) }
func (s stream) run() uint32                    { return uint32(s >> producerBits) }

type mark struct {
	stream stream
	seq    uint64
	sentAt uint32
}

func (m mark) put(b []byte) {
	binary.BigEndian.PutUint64(b, magic<<48|uint64(m.stream)<<8|m.seq>>32&0xff)
	binary.BigEndian.PutUint64(b[8:], m.seq<<32|uint64(m.sentAt))
}

func readMark(raw []byte) (m mark, ok bool) {
	if len(raw) < markSize {
		return m, false
	}
	high, low := binary.BigEndian.Uint64(raw[len(raw)-16:]), binary.BigEndian.Uint64(raw[len(raw)-8:])
	return mark{stream(high << 16 >> 24), high&0xff<<32 | low>>32, uint32(low)}, high>>48 == magic
}

// template is a message shaped like a Qpid JMS BytesMessage, with views of the
// parts that change from one send to the next.
type template struct {
	raw             []byte
	id, shard, mark []byte
}

func newTemplate(o *Options, s shape, address string) (*template, error) {
	body := make([]byte, s.size)
	for i := range body {
		body[i] = byte(rand.Uint32()) // so that compression gains nothing
	}
	draft := message.Draft{
		Header:      &message.Header{Durable: o.Persistent, Priority: s.priority, TTL: uint32(min(s.ttl.Milliseconds(), math.MaxInt32))},
		Annotations: message.JMSAnnotations(o.Topic, message.JMSBytesMessage),
		Fields: message.Fields{
			message.MessageID:   encoding.AppendString(nil, append([]byte(idPrefix), bytes.Repeat([]byte("0"), 2*idSize)...)),
			message.To:          encoding.String(address),
			message.ContentType: encoding.Symbol(message.ContentTypeBytes),
		},
		Properties: []message.Entry{
			{Key: "origin", Value: encoding.String("perf")},
			{Key: shardProperty, Value: encoding.Value{encoding.CodeInt, 0, 0, 0, 0}},
		},
		BodyType: encoding.DescData,
		Body:     encoding.AppendBinary(nil, body),
	}
	var m message.Message
	if err := m.Parse(draft.Append(nil)); err != nil {
		return nil, err
	}
	id, _ := m.Field(message.MessageID).Str()
	return &template{m.Raw, id[len(idPrefix):], m.Property(shardProperty)[1:], m.Raw[len(m.Raw)-markSize:]}, nil
}

// fill returns the message for a mark. It is valid until the next call.
func (t *template) fill(m mark, shard uint32) []byte {
	m.put(t.mark)
	hex.Encode(t.id, t.mark[:idSize])
	binary.BigEndian.PutUint32(t.shard, shard)
	return t.raw
}
