package traffic

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

// A digest stands for a value, whatever the width of its encoding and the order of its maps.
type digest [2]uint64

func digestOf(kind encoding.Kind, data []byte) digest {
	sum := xxh3.Hash128Seed(data, uint64(kind))
	return digest{sum.Hi, sum.Lo}
}

// then joins two digests whose order matters.
func (d digest) then(next digest) digest {
	var both [32]byte
	for i, word := range [...]uint64{d[0], d[1], next[0], next[1]} {
		binary.LittleEndian.PutUint64(both[8*i:], word)
	}
	return digestOf(encoding.KindAbsent, both[:])
}

// plus joins two whose order does not.
func (d digest) plus(other digest) digest { return digest{d[0] + other[0], d[1] + other[1]} }

func digestValue(v encoding.Value) digest {
	if v.Validate() != nil {
		return digestOf(encoding.KindInvalid, v)
	}
	return digestValid(v, encoding.MaxDepth)
}

func digestValid(v encoding.Value, depth int) digest {
	kind := v.Kind()
	sum := digest{uint64(kind)}
	if depth == 0 { // Validate does not count the descriptors of an array's elements
		return digestOf(kind, v)
	}
	switch kind {
	case encoding.KindList:
		for list, _ := v.List(); list.Len() > 0; {
			sum = sum.then(digestValid(list.Next(), depth-1))
		}
	case encoding.KindArray:
		var element encoding.Value
		for array, _ := v.Array(); array.Len() > 0; {
			element = array.Next(element)
			sum = sum.then(digestValid(element, depth-1))
		}
	case encoding.KindMap:
		for all, _ := v.Map(); all.Len() > 0; {
			key, value := all.Next()
			sum = sum.plus(digestValid(key, depth-1).then(digestValid(value, depth-1)))
		}
	case encoding.KindDescribed:
		descriptor, inner, _ := v.Described()
		sum = sum.then(digestValid(descriptor, depth-1)).then(digestValid(inner, depth-1))
	default:
		var room [8]byte
		sum = digestOf(kind, contentOf(v, room[:0]))
	}
	return sum
}

// contentOf returns bytes that are the same for every encoding of a simple value.
func contentOf(v encoding.Value, room []byte) []byte {
	if text, ok := v.Text(); ok {
		return text
	}
	if data, ok := v.Binary(); ok {
		return data
	}
	if n, ok := v.Int(); ok {
		return binary.BigEndian.AppendUint64(room, uint64(n))
	}
	if n, ok := v.Uint(); ok {
		return binary.BigEndian.AppendUint64(room, n)
	}
	if b, ok := v.Bool(); ok {
		return encoding.AppendBool(room, b)
	}
	return v
}

// A part is one thing that a comparison looks at: a field, an annotation, a property or the body.
type part struct {
	section string // empty for what is not in one
	name    []byte
	// value is for showing. It is absent if the part is not one value.
	value encoding.Value
	sum   digest
}

// The parts that have no section.
const (
	partBody       = "body"
	partFooter     = "footer"
	partDeadLetter = "dead-letter"
)

// dissector takes messages apart for a comparison.
type dissector struct {
	ignored map[string]bool
	parsed  message.Message
	parts   []part
}

// dissect returns parts that are valid until the next call. What any broker changes on the way is not
// among them: the delivery count, the time to live that is left, and the annotations of a delivery.
func (d *dissector) dissect(e *Entry) []part {
	d.parts = d.parts[:0]
	if e.State == DeadLetter {
		d.addValue("", []byte(partDeadLetter), encoding.Value{encoding.CodeTrue})
	}
	if d.parsed.Parse(e.Message) != nil {
		d.add(part{name: []byte(partBody), sum: digestOf(encoding.KindInvalid, e.Message)})
		return d.parts
	}
	header := d.parsed.ResentHeader()
	d.addValue("header", []byte("durable"), encoding.Bool(header.Durable))
	d.addValue("header", []byte("priority"), encoding.AppendUbyte(nil, header.Priority))
	body := part{name: []byte(partBody)}
	for descriptor, content := range sections(e.Message) {
		switch s := headSectionOf(descriptor); {
		case descriptor == encoding.DescHeader || descriptor == encoding.DescDeliveryAnnotations:
		case descriptor == encoding.DescFooter:
			d.addValue("", []byte(partFooter), content)
		case s == nil:
			body.sum = body.sum.then(digest{uint64(descriptor)}).then(digestValue(content))
		case s.fields != nil:
			d.addFields(s, content)
		default:
			d.addEntries(s, content)
		}
	}
	d.add(body)
	return d.parts
}

func (d *dissector) addFields(s *headSection, content encoding.Value) {
	list, _ := content.List()
	for _, f := range s.fields {
		if v := list.Next(); !v.IsNull() {
			d.addValue(s.name, []byte(f.name), v)
		}
	}
}

func (d *dissector) addEntries(s *headSection, content encoding.Value) {
	for all, _ := content.Map(); all.Len() > 0; {
		key, value := all.Next()
		name, isText := key.Text()
		if !isText {
			name = []byte(key.Describe())
		}
		if s.descriptor != encoding.DescMessageAnnotations || !slices.Contains(brokerAnnotations, string(name)) {
			d.addValue(s.name, name, value)
		}
	}
}

func (d *dissector) addValue(section string, name []byte, v encoding.Value) {
	d.add(part{section, name, v, digestValue(v)})
}

func (d *dissector) add(p part) {
	if !d.ignored[string(p.name)] {
		d.parts = append(d.parts, p)
	}
}

func (p *part) isID() bool { return p.section == "properties" && string(p.name) == "message-id" }

// summarize returns what tells a message from others, which is its ID or else its body, and the digest of all of it.
func summarize(parts []part) (identity, whole digest) {
	hasID := false
	for i := range parts {
		p := &parts[i]
		if p.isID() || !hasID && p.section == "" && string(p.name) == partBody {
			identity, hasID = p.sum, p.isID()
		}
		whole = whole.plus(digest{xxh3.HashString(p.section), xxh3.Hash(p.name)}.then(p.sum))
	}
	return identity, whole
}
