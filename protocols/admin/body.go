package admin

import (
	"encoding/base64"
	"unicode/utf8"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

// jmsTypes are in the order of the numbers that the x-opt-jms-msg-type annotation has.
var jmsTypes = [...]string{"none", "object", "map", "bytes", "stream", "text"}

const serializedObject = "application/x-java-serialized-object"

// body is a message's body, as either plain data or a structured value.
type body struct {
	kind  string
	data  []byte
	value encoding.Value
}

func bodyOf(m *message.Message) body {
	b := readSections(m)
	contentType := plainText(m.Field(message.ContentType))
	stated, isJMS := m.Annotation(message.AnnotationJMSMessageType).Int()
	switch isJMS = isJMS && stated >= 0 && stated < int64(len(jmsTypes)); {
	case isJMS && (b.kind == "none" || jmsTypes[stated] == "object" || b.kind == "bytes" && jmsTypes[stated] == "text"):
		b.kind = jmsTypes[stated]
	case isJMS || b.kind != "bytes":
	case contentType == serializedObject:
		b.kind = "object"
	case m.HoldsText():
		b.kind = "text"
	}
	return b
}

// readSections joins the sections of a body, and tells its kind by their types alone.
func readSections(m *message.Message) body {
	b := body{kind: "none"}
	rows, start := encoding.Begin(nil)
	rowCount := 0
	for section, content := range m.Body() {
		data, isBinary := content.Binary()
		text, isText := content.Str()
		switch {
		case section == encoding.DescSequence:
			items, count, _, _ := encoding.SplitList(content)
			b.kind, rows, rowCount = "stream", append(rows, items...), rowCount+count
		case isText:
			b.kind, b.data = "text", text
		case isBinary && b.data == nil:
			b.kind, b.data = "bytes", data[:len(data):len(data)] // so that a further section is not written into the message
		case isBinary:
			b.data = append(b.data, data...)
		case content.Kind() == encoding.KindMap:
			b.kind, b.value = "map", content
		case content.Kind() == encoding.KindList:
			b.kind, b.value = "stream", content
		case !content.IsNull():
			b.kind, b.value = "value", content
		}
	}
	if b.kind == "stream" && b.value == nil {
		b.value = encoding.EndList(rows, start, rowCount)
	}
	return b
}

type bodyView struct {
	Type      string     `json:"type"`
	Size      int        `json:"size"`
	Truncated bool       `json:"truncated"`
	Text      *string    `json:"text,omitempty"`
	Bytes     *string    `json:"bytes,omitempty"`
	Value     *valueView `json:"value,omitempty"`
}

func (b body) view(v *viewer) bodyView {
	view := bodyView{Type: b.kind, Size: len(b.data) + len(b.value)}
	switch {
	case b.value != nil:
		view.Value = new(v.value(b.value, 0))
	case b.kind == "none":
	case utf8.Valid(b.data):
		view.Text = new(v.text(b.data))
	default:
		view.Bytes = new(base64.StdEncoding.EncodeToString(v.bytes(b.data)))
	}
	view.Truncated = v.truncated
	return view
}
