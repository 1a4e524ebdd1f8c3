package convert

import (
	"encoding/binary"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

// body is a stored message's body as STOMP carries it.
type body struct {
	data []byte // all of it, or the start
	size int64
	text bool
	json bool // made by us
	// failure says why a structured body is given as its AMQP encoding.
	failure error
}

// findBody returns a parsed message from its first body section on.
func findBody(raw []byte) []byte {
	for {
		section, content, ok := encoding.SplitDescriptor(raw)
		if !ok || section >= encoding.DescData {
			return raw
		}
		_, raw, _ = encoding.Split(content)
	}
}

// startOfBody reads the body of a message that lacks its last bytes. It reports false
// unless those are just the rest of one string or binary, and so need no conversion.
func startOfBody(m *message.Message, sections []byte, missing int64) (body, bool) {
	const prefix = 5 // a format code and a size
	_, content, ok := encoding.SplitDescriptor(sections)
	if !ok || !m.HasBody() || len(content) < prefix || content[0] != encoding.CodeBinary32 && content[0] != encoding.CodeString32 {
		return body{}, false
	}
	b := body{data: content[prefix:], size: int64(binary.BigEndian.Uint32(content[1:]))}
	b.text = content[0] == encoding.CodeString32 || m.HoldsText()
	return b, b.size == int64(len(b.data))+missing
}

func contentType(m *message.Message) []byte {
	text, _ := m.Field(message.ContentType).Text()
	return text
}

func wholeBody(m *message.Message, sections []byte) body {
	b := body{text: m.HoldsText()}
	var rows []encoding.Value
	for section, content := range m.Body() {
		data, isBinary := content.Binary()
		text, isText := content.Text()
		switch {
		case section == encoding.DescSequence:
			rows = append(rows, content)
		case content.IsNull():
		case isText:
			b.data, b.text = text, true
		case isBinary && b.data == nil:
			b.data = data[:len(data):len(data)] // so that a further section is not written into the message
		case isBinary:
			b.data = append(b.data, data...)
		default:
			b.setJSON(content, sections)
		}
	}
	if rows != nil {
		b.setJSON(joinLists(rows), sections)
	}
	b.size = int64(len(b.data))
	return b
}

func (b *body) setJSON(v encoding.Value, sections []byte) {
	b.data, b.failure = appendJSON(nil, v)
	if b.text, b.json = b.failure == nil, b.failure == nil; b.failure != nil {
		b.data = sections
	}
}

func joinLists(lists []encoding.Value) encoding.Value {
	joined, start := encoding.Begin(nil)
	total := 0
	for _, list := range lists {
		items, count, _, _ := encoding.SplitList(list)
		joined, total = append(joined, items...), total+count
	}
	return encoding.EndList(joined, start, total)
}
