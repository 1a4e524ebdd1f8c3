package convert

import (
	"bytes"
	"unicode"

	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

// Renderer turns stored messages into the headers and bodies of MESSAGE or SEND frames.
// The caller writes the command and the headers that address the frame, and then:
//
//	r.Load(raw, size)
//	dst = r.AppendContent(dst, expires)
//	dst = append(dst, frame.End...)
type Renderer struct {
	Version frame.Version

	message message.Message
	body    body
	// sections are those of the body, as far as they are loaded, and missing is the size of the rest.
	sections []byte
	missing  int64
	// misleading says that some header mentions content-length. Ruby's client takes the first mention for the real one.
	misleading bool
	text       []byte // scratch
}

// Load takes a stored message of size bytes, or its first piece. It reports false if a first piece
// is not enough: the caller must then gather the message and load it whole. Otherwise the later
// pieces are the rest of the frame's body. The message must have been checked by [message.Message.Parse].
func (r *Renderer) Load(raw []byte, size int64) (ok bool) {
	_ = r.message.ParseHead(raw)
	r.sections, r.missing = findBody(raw), size-int64(len(raw))
	r.misleading = bytes.Contains(raw[:len(raw)-len(r.sections)], []byte("content-length"))
	if r.missing > 0 {
		r.body, ok = startOfBody(&r.message, r.sections, r.missing)
		return ok
	}
	r.body = wholeBody(&r.message, r.sections)
	return true
}

// BodySize returns the size of the loaded message's body, as the frame will have it.
func (r *Renderer) BodySize() int64 { return r.body.size }

// LeaveEncoded gives the loaded message's body in its AMQP encoding, and says why. A first piece is always enough for that.
func (r *Renderer) LeaveEncoded(why error) {
	r.body = body{data: r.sections, size: int64(len(r.sections)) + r.missing, failure: why}
}

// Release lets go of the loaded message.
func (r *Renderer) Release() { r.message.Raw, r.sections, r.body = nil, nil, body{} }

// id returns a string ID as it is, and one of another type as JMS spells it.
func (r *Renderer) id(field message.Field) []byte {
	v := r.message.Field(field)
	if text, ok := v.Text(); ok {
		return text
	}
	if !jms.IsTypedID(v) {
		return nil
	}
	r.text = jms.AppendTypedID(r.text[:0], v)
	return r.text
}

// ID returns the message's ID, which is empty if it has none. It is valid until the next call of any method.
func (r *Renderer) ID() []byte { return r.id(message.MessageID) }

// AppendOriginalDestination appends a header with the destination that the sender named, unless that is the given one.
func (r *Renderer) AppendOriginalDestination(dst []byte, subscribed string) []byte {
	to := r.message.To()
	if len(to) == 0 || string(to) == subscribed {
		return dst
	}
	r.text = appendDestination(r.text[:0], to, jms.AnnotatedType(r.message.JMSDestination()))
	return frame.AppendHeader(dst, r.Version, "original-destination", r.text)
}

// AppendContent appends the headers that the message's sender gave, the empty line, and as much
// of the body as is loaded. expires is in epoch milliseconds, or 0 for never.
func (r *Renderer) AppendContent(dst []byte, expires int64) []byte {
	m := &r.message
	dst = r.appendBodyHeaders(dst)
	dst = frame.AppendNumber(dst, "expires", expires)
	dst = frame.AppendNumber(dst, "priority", int64(min(m.Header.Priority, message.MaxPriority)))
	if m.Persistent() {
		dst = append(dst, "persistent:true\n"...)
	}
	if created, ok := m.Field(message.CreationTime).Timestamp(); ok {
		dst = frame.AppendNumber(dst, "timestamp", created)
	}
	if id := r.id(message.CorrelationID); id != nil {
		dst = frame.AppendHeader(dst, r.Version, "correlation-id", id)
	}
	if name, _ := m.Field(message.ReplyTo).Text(); len(name) > 0 {
		r.text = appendDestination(r.text[:0], name, jms.AnnotatedType(m.Annotation(annotationReplyTo).Int()))
		dst = frame.AppendHeader(dst, r.Version, "reply-to", r.text)
	}
	for _, plain := range &plainFields {
		if text, ok := m.Field(plain.field).Text(); ok {
			dst = frame.AppendHeader(dst, r.Version, plain.header, text)
		}
	}
	if n, ok := m.Field(message.GroupSequence).Uint(); ok {
		dst = frame.AppendNumber(dst, "JMSXGroupSeq", int64(int32(n)))
	}
	dst = r.appendProperties(dst)
	return append(append(dst, '\n'), r.body.data...)
}

// appendBodyHeaders follows ActiveMQ, where text is a body without a content-length.
// If the frame would be read as the other kind, amq-msg-type says which it is.
func (r *Renderer) appendBodyHeaders(dst []byte) []byte {
	b, mediaType := &r.body, contentType(&r.message)
	if b.json {
		mediaType = jsonType
	}
	if !b.text || r.misleading || b.size > int64(len(b.data)) || bytes.IndexByte(b.data, 0) >= 0 {
		dst = frame.AppendNumber(dst, "content-length", b.size)
		if b.text {
			dst = append(dst, "amq-msg-type:text\n"...)
		} else if len(mediaType) > 0 && message.IsTextType(mediaType) {
			dst = append(dst, "amq-msg-type:bytes\n"...)
		}
	}
	if len(mediaType) > 0 {
		dst = frame.AppendHeader(dst, r.Version, "content-type", mediaType)
	}
	if b.failure != nil {
		dst = frame.AppendHeader(dst, r.Version, "transformation-error", b.failure.Error())
	}
	return dst
}

var jsonType = []byte("application/json")

func (r *Renderer) appendProperties(dst []byte) []byte {
	for entries, _ := r.message.Properties().Map(); entries.Len() > 0; {
		key, value := entries.Next()
		name, _ := key.Text()
		if value.IsNull() || r.couldPassForReserved(name) {
			continue
		}
		var err error
		r.text, err = appendText(r.text[:0], value)
		if endsBrowsing := string(name) == "browser" && string(r.text) == "end"; err == nil && !endsBrowsing {
			dst = frame.AppendHeader(dst, r.Version, name, r.text)
		}
	}
	return dst
}

// couldPassForReserved allows for clients that trim names, or read content-length in any letter case.
func (r *Renderer) couldPassForReserved(name []byte) bool {
	name = bytes.TrimFunc(name, func(c rune) bool { return c <= ' ' || unicode.IsSpace(c) || c == '\ufeff' })
	// AppendHeader may turn some bytes into _, which a few reserved names have.
	r.text = append(r.text[:0], name...)
	for i, b := range r.text {
		if b < ' ' || b == ':' {
			r.text[i] = '_'
		}
	}
	return len(name) == 0 || isReserved(r.text) || message.IsWord(name, "content-length")
}
