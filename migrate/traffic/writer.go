package traffic

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/admin/scalar"
)

const bufferSize = 256 << 10

// Writer writes a message file. A body goes straight to the output, so no line is ever whole in memory.
type Writer struct {
	// out keeps its first error, which the end of each line reports.
	out    *bufio.Writer
	parsed message.Message
}

// NewWriter returns a writer that must be flushed.
func NewWriter(w io.Writer) *Writer { return &Writer{out: bufio.NewWriterSize(w, bufferSize)} }

// Flush writes what is buffered.
func (w *Writer) Flush() error { return w.out.Flush() }

// Write adds one line.
func (w *Writer) Write(e *Entry) error {
	if e.Place.Topic {
		w.put(`{"topic":`)
	} else {
		w.put(`{"queue":`)
	}
	w.quote([]byte(e.Place.Name))
	if e.Place.Subscription != "" {
		w.put(`,"subscription":`)
		w.quote([]byte(e.Place.Subscription))
	}
	if e.State != Active {
		w.put(`,"state":"`, string(e.State), `"`)
	}
	if e.Time != 0 {
		w.put(`,"time":"`, scalar.Instant(e.Time).String(), `"`)
	}
	if e.SequenceNumber != 0 {
		w.put(`,"sequenceNumber":`, strconv.FormatUint(e.SequenceNumber, 10))
	}
	if e.DeliveryCount != 0 {
		w.put(`,"deliveryCount":`, strconv.FormatUint(uint64(e.DeliveryCount), 10))
	}
	if w.canSpell(e.Message) {
		w.sections(e.Message)
	} else {
		w.put(`,"amqp":`)
		w.base64(e.Message)
	}
	_, err := w.out.WriteString("}\n")
	return err
}

func (w *Writer) put(texts ...string) {
	for _, text := range texts {
		_, _ = w.out.WriteString(text)
	}
}

// canSpell reports whether a message can be written section by section without loss. One with
// a footer cannot, since that may hold a signature over its very bytes.
func (w *Writer) canSpell(raw []byte) bool {
	if w.parsed.Parse(raw) != nil {
		return false
	}
	found := false
	for descriptor, content := range sections(raw) {
		if descriptor == encoding.DescFooter || content.Validate() != nil {
			return false
		}
		if list, ok := content.List(); ok && headSectionOf(descriptor) != nil && list.Len() > len(headSectionOf(descriptor).fields) {
			return false
		}
		found = true
	}
	return found
}

func (w *Writer) sections(raw []byte) {
	var first encoding.Value // of the body
	var kind encoding.Descriptor
	count := 0
	for descriptor, content := range sections(raw) {
		switch s := headSectionOf(descriptor); {
		case s == nil:
			if count++; count == 1 {
				kind, first = descriptor, content
			}
		case s.fields != nil:
			w.put(`,"`, s.name, `":`)
			w.fields(content, s.fields)
		default:
			w.put(`,"`, s.name, `":`)
			w.entries(content, s.keys)
		}
	}
	switch data, _ := first.Binary(); {
	case count == 0:
	case kind == encoding.DescValue:
		w.put(`,"value":`)
		w.value(first)
	case kind == encoding.DescSequence:
		w.bodySections(raw, "sequences", kind, w.items)
	case count > 1:
		w.bodySections(raw, "bytes", kind, w.plain)
	case isText(data):
		w.put(`,"text":`)
		w.quote(data)
	default:
		w.put(`,"bytes":`)
		w.base64(data)
	}
}

func isText(data []byte) bool {
	return utf8.Valid(data) && !slices.ContainsFunc(data, func(b byte) bool { return b < ' ' && b != '\t' && b != '\n' && b != '\r' })
}

func (w *Writer) bodySections(raw []byte, name string, kind encoding.Descriptor, write func(encoding.Value)) {
	w.put(`,"`, name, `":[`)
	separator := ""
	for descriptor, content := range sections(raw) {
		if descriptor == kind {
			w.put(separator)
			write(content)
			separator = ","
		}
	}
	w.put("]")
}

func (w *Writer) fields(section encoding.Value, fields []field) {
	w.put("{")
	list, _ := section.List()
	separator := ""
	for _, f := range fields {
		v := list.Next()
		if v.IsNull() {
			continue
		}
		if w.put(separator, `"`, f.name, `":`); v.Kind() == f.usual && hasPlainForm(v) {
			w.plain(v)
		} else {
			w.typed(v)
		}
		separator = ","
	}
	w.put("}")
}

// entries writes a map as an object if its keys are all of the usual type, and otherwise as a list of pairs.
func (w *Writer) entries(v encoding.Value, usual encoding.Kind) {
	named := true
	for all, _ := v.Map(); all.Len() > 0 && named; {
		key, _ := all.Next()
		named = key.Kind() == usual && hasPlainForm(key)
	}
	opening, closing := "[", "]"
	if named {
		opening, closing = "{", "}"
	}
	w.put(opening)
	for all, _ := v.Map(); all.Len() > 0; {
		if key, value := all.Next(); named {
			w.plain(key)
			w.put(":")
			w.value(value)
		} else {
			w.put(`{"key":`)
			w.value(key)
			w.put(`,"value":`)
			w.value(value)
			w.put("}")
		}
		if all.Len() > 0 {
			w.put(",")
		}
	}
	w.put(closing)
}

func (w *Writer) items(v encoding.Value) {
	w.put("[")
	for list, _ := v.List(); list.Len() > 0; {
		if w.value(list.Next()); list.Len() > 0 {
			w.put(",")
		}
	}
	w.put("]")
}

// value leaves out the type of the values that JSON has too.
func (w *Writer) value(v encoding.Value) {
	kind := v.Kind()
	untyped := kind == encoding.KindNull || kind == encoding.KindBool || kind == encoding.KindString
	if kind == encoding.KindLong {
		_, untyped = scalar.Show(v).(int64) // a large one is shown in quotes
	}
	if untyped && hasPlainForm(v) {
		w.plain(v)
	} else {
		w.typed(v)
	}
}

func (w *Writer) typed(v encoding.Value) {
	if hasPlainForm(v) {
		w.put(`{"type":"`, v.Kind().String(), `","value":`)
		w.plain(v)
	} else {
		w.put(`{"type":"`, encodedType, `","value":`)
		w.base64(v)
	}
	w.put("}")
}

// encodedType is given to a value that stands in the file as its AMQP encoding.
const encodedType = "amqp"

// hasPlainForm reports whether what plain writes reads back as the same value.
func hasPlainForm(v encoding.Value) bool {
	switch kind := v.Kind(); kind {
	case encoding.KindArray, encoding.KindDecimal32, encoding.KindDecimal64, encoding.KindDecimal128:
		return false
	case encoding.KindString, encoding.KindSymbol:
		text, _ := v.Text()
		return utf8.Valid(text)
	case encoding.KindBool:
		_, ok := v.Bool()
		return ok
	case encoding.KindFloat, encoding.KindDouble, encoding.KindChar, encoding.KindTimestamp:
		// Not so a NaN with a payload, half of a surrogate pair, or a year of five digits.
		back, ok := scalar.Parse(kind.String(), fmt.Sprint(scalar.Show(v)))
		return ok && bytes.Equal(back, v)
	}
	return true
}

// plain writes a value without its type.
func (w *Writer) plain(v encoding.Value) {
	switch v.Kind() {
	case encoding.KindString, encoding.KindSymbol:
		text, _ := v.Text()
		w.quote(text)
	case encoding.KindBinary:
		data, _ := v.Binary()
		w.base64(data)
	case encoding.KindList:
		w.items(v)
	case encoding.KindMap:
		w.entries(v, encoding.KindString)
	case encoding.KindDescribed:
		descriptor, inner, _ := v.Described()
		w.put("[")
		w.value(descriptor)
		w.put(",")
		w.value(inner)
		w.put("]")
	default:
		text, _ := json.Marshal(scalar.Show(v)) // Show gives only what JSON can hold
		_, _ = w.out.Write(text)
	}
}

func (w *Writer) base64(data []byte) {
	w.put(`"`)
	for part := range slices.Chunk(data, 3<<10) { // a multiple of three has no padding
		_, _ = w.out.Write(base64.StdEncoding.AppendEncode(w.out.AvailableBuffer(), part))
	}
	w.put(`"`)
}

var shortEscapes = map[rune]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

// quote writes UTF-8 as a string. Beyond what JSON demands, it escapes what would steer a terminal or end a line.
func (w *Writer) quote(text []byte) {
	w.put(`"`)
	start := 0
	for i := 0; i < len(text); {
		if b := text[i]; b >= ' ' && b <= '~' && b != '"' && b != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if r < utf8.RuneSelf || unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			_, _ = w.out.Write(text[start:i])
			if escape, ok := shortEscapes[r]; ok {
				w.put(escape)
			} else {
				fmt.Fprintf(w.out, `\u%04x`, r)
			}
			start = i + size
		}
		i += size
	}
	_, _ = w.out.Write(text[start:])
	w.put(`"`)
}
