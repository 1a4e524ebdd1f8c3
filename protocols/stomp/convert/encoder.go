package convert

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

// Envelope is what a stored message needs besides its frame.
type Envelope struct {
	// To and ReplyTo are the destination and reply-to headers, resolved. Either may be empty.
	To, ReplyTo jms.Address
	// ID is the message ID, unless the frame gives one by MessageIDHeader.
	ID []byte
	// Now is in epoch milliseconds.
	Now int64
}

// Encoder turns SEND and MESSAGE frames into stored messages. Its zero value is ready.
type Encoder struct {
	values     []byte // holds the encoded fields
	fields     message.Fields
	properties []frame.Header
}

// Append appends the message that a whole frame stands for.
func (e *Encoder) Append(dst []byte, f *frame.Frame, envelope *Envelope) ([]byte, error) {
	dst, err := e.AppendHead(dst, f, envelope, int64(len(f.Body)))
	return append(dst, f.Body...), err
}

// AppendHead appends all of the message but its body, whose bytes must follow unchanged.
//
// Text is stored in a data section too, marked as a TextMessage: Qpid JMS reads that as
// text, and it is the only kind of body that every Azure SDK reads.
func (e *Encoder) AppendHead(dst []byte, f *frame.Frame, envelope *Envelope, bodySize int64) ([]byte, error) {
	defer func() { clear(e.properties) }()
	if err := e.sortHeaders(f); err != nil {
		return dst, err
	}
	priority, err := number(f, "priority", message.DefaultPriority)
	if err != nil {
		return dst, err
	}
	if err := e.setFields(f, envelope); err != nil {
		return dst, err
	}
	header := message.Header{Durable: !message.IsWord(f.Get("persistent"), "false"), Priority: uint8(min(priority, message.MaxPriority))}
	dst = (&message.Draft{Header: &header}).Append(dst)
	dst = appendAnnotations(dst, envelope, bodyType(f))
	dst = (&message.Draft{Fields: e.fields}).Append(dst)
	dst = e.appendProperties(dst)
	dst = append(encoding.AppendDescriptor(dst, encoding.DescData), encoding.CodeBinary32)
	return binary.BigEndian.AppendUint32(dst, uint32(bodySize)), nil
}

// sortHeaders picks out the application's headers, each name once.
func (e *Encoder) sortHeaders(f *frame.Frame) error {
	e.properties = e.properties[:0]
	for _, h := range f.Headers {
		if !utf8.Valid(h.Name) || !utf8.Valid(h.Value) { // AMQP clients could not decode the message
			return fmt.Errorf("the header %.80q is not valid UTF-8", h.Name)
		}
		if len(h.Name) > 0 && !isReserved(h.Name) {
			e.properties = append(e.properties, h)
		}
	}
	slices.SortStableFunc(e.properties, func(a, b frame.Header) int { return bytes.Compare(a.Name, b.Name) })
	e.properties = slices.CompactFunc(e.properties, func(a, b frame.Header) bool { return bytes.Equal(a.Name, b.Name) })
	return nil
}

func number(f *frame.Frame, name string, otherwise int64) (int64, error) {
	text := f.Get(name)
	if text == nil {
		return otherwise, nil
	}
	n, ok := frame.Number(frame.Trim(text))
	if !ok {
		return 0, fmt.Errorf("the header %s must be a whole number, not %.40q", name, text)
	}
	return n, nil
}

// set takes e.values with one more value on the end, which is the field's.
func (e *Encoder) set(field message.Field, values []byte) {
	e.fields[field], e.values = values[len(e.values):], values
}

func (e *Encoder) setFields(f *frame.Frame, envelope *Envelope) error {
	e.values, e.fields = e.values[:0], message.Fields{}
	if id := f.Any(MessageIDHeader, "_AMQ_DUPL_ID"); len(id) > 0 {
		e.set(message.MessageID, jms.AppendEncodedID(e.values, id))
	} else if len(envelope.ID) > 0 {
		e.set(message.MessageID, jms.AppendEncodedID(e.values, envelope.ID))
	}
	if id := f.Get("correlation-id"); id != nil {
		e.set(message.CorrelationID, jms.AppendEncodedID(e.values, id))
	}
	if name := envelope.To.Name; name != "" {
		e.set(message.To, encoding.AppendString(e.values, name))
	}
	if name := envelope.ReplyTo.Name; name != "" {
		e.set(message.ReplyTo, encoding.AppendString(e.values, name))
	}
	if text := f.Get("content-type"); text != nil {
		e.set(message.ContentType, encoding.AppendSymbol(e.values, text))
	}
	for _, plain := range &plainFields {
		switch text := f.Get(plain.header); {
		case text == nil:
		case plain.field == message.ContentEncoding:
			e.set(plain.field, encoding.AppendSymbol(e.values, text))
		default:
			e.set(plain.field, encoding.AppendString(e.values, text))
		}
	}
	if text := f.Get("JMSXGroupSeq"); text != nil {
		n, err := strconv.ParseInt(string(text), 10, 32)
		if err != nil {
			return fmt.Errorf("the header JMSXGroupSeq must be a 32-bit number, not %.40q", text)
		}
		e.set(message.GroupSequence, encoding.AppendUint(e.values, uint32(n)))
	}
	return e.setTimes(f, envelope.Now)
}

func (e *Encoder) setTimes(f *frame.Frame, now int64) error {
	created, ok := frame.Number(f.Get("timestamp"))
	if !ok { // ActiveMQ ignores the header, so its clients send all sorts
		created = now
	}
	e.set(message.CreationTime, encoding.AppendTimestamp(e.values, created))

	expires, err := number(f, "expires", 0)
	if err != nil {
		return err
	}
	ttl, err := number(f, "expiration", -1)
	if expires == 0 && ttl >= 0 {
		expires = now + ttl
	}
	if expires != 0 {
		e.set(message.AbsoluteExpiryTime, encoding.AppendTimestamp(e.values, expires))
	}
	return err
}

func bodyType(f *frame.Frame) message.JMSMessageType {
	stated := f.Get("amq-msg-type")
	if !message.IsWord(stated, "bytes") && (message.IsWord(stated, "text") || f.Length < 0 || message.IsTextType(f.Get("content-type"))) {
		return message.JMSTextMessage
	}
	return message.JMSBytesMessage
}

func appendAnnotations(dst []byte, envelope *Envelope, bodyType message.JMSMessageType) []byte {
	dst, start := encoding.Begin(encoding.AppendDescriptor(dst, encoding.DescMessageAnnotations))
	count := 0
	add := func(key string, value int) {
		if value >= 0 {
			dst, count = encoding.AppendByte(encoding.AppendSymbol(dst, key), int8(value)), count+1
		}
	}
	add(message.AnnotationJMSMessageType, int(bodyType))
	add(message.AnnotationJMSDestination, envelope.To.Type.Annotation())
	add(annotationReplyTo, envelope.ReplyTo.Type.Annotation())
	return encoding.EndMap(dst, start, count)
}

func (e *Encoder) appendProperties(dst []byte) []byte {
	if len(e.properties) == 0 {
		return dst
	}
	dst, start := encoding.Begin(encoding.AppendDescriptor(dst, encoding.DescApplicationProperties))
	for _, h := range e.properties {
		dst = encoding.AppendString(encoding.AppendString(dst, h.Name), h.Value)
	}
	return encoding.EndMap(dst, start, len(e.properties))
}
