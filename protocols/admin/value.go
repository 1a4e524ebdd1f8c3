package admin

import (
	"encoding/base64"
	"unicode/utf8"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/filtervalue"
	"github.com/busbar-mq/busbar/protocols/admin/scalar"
)

// valueView is an AMQP value in a reply.
type valueView struct {
	Type  string `json:"type"`
	Value any    `json:"value"`
}

type entryView struct {
	Key   valueView `json:"key"`
	Value valueView `json:"value"`
}

// values are named AMQP values: valueViews in a reply, and whatever JSON was given in a request.
type values map[string]any

// valueCost is charged for each value, since one that takes a byte or none in AMQP takes many in JSON.
const valueCost = 16

// viewer shows values until it has used up its room, which is about a number of bytes.
type viewer struct {
	room      int
	truncated bool
}

// viewScalar shows the whole of a value that holds no others.
func viewScalar(value encoding.Value) valueView {
	return (&viewer{room: len(value) + 4*valueCost}).value(value, 0)
}

func (v *viewer) hasRoom(depth int) bool {
	if v.room <= 0 || depth >= encoding.MaxDepth {
		v.truncated = true
		return false
	}
	return true
}

// noteMalformed counts a value that cannot be read to its end as cut, so that it is not taken for whole.
func (v *viewer) noteMalformed(is bool) { v.truncated = v.truncated || is }

// bytes returns as much of data as there is room for.
func (v *viewer) bytes(data []byte) []byte {
	if room := max(v.room, 0); len(data) > room {
		data, v.truncated = data[:room], true
	}
	v.room -= len(data)
	return data
}

// text is bytes that does not end within a character.
func (v *viewer) text(data []byte) string {
	end := len(v.bytes(data))
	for least := max(end-utf8.UTFMax+1, 0); end < len(data) && end > least && !utf8.RuneStart(data[end]); {
		end--
	}
	return string(data[:end])
}

func (v *viewer) value(value encoding.Value, depth int) valueView {
	view := valueView{Type: value.Kind().String()}
	switch value.Kind() {
	case encoding.KindAbsent, encoding.KindInvalid:
		view.Type = encoding.KindNull.String()
	case encoding.KindString, encoding.KindSymbol:
		text, _ := value.Text()
		view.Value = v.text(text)
	case encoding.KindBinary:
		data, _ := value.Binary()
		view.Value = base64.StdEncoding.EncodeToString(v.bytes(data))
	case encoding.KindList:
		list, ok := value.List()
		view.Value = v.items(list.Next, depth)
		v.noteMalformed(!ok || list.Err() != nil)
	case encoding.KindArray:
		array, ok := value.Array()
		view.Value = v.items(func() encoding.Value { return array.Next(nil) }, depth)
		v.noteMalformed(!ok || array.Err() != nil)
	case encoding.KindMap:
		view.Value = v.entries(value, depth)
	case encoding.KindDescribed:
		if descriptor, inner, _ := value.Described(); v.hasRoom(depth) {
			view.Value = []valueView{v.value(descriptor, depth+1), v.value(inner, depth+1)}
		} else {
			view.Value = []valueView{}
		}
	default:
		view.Value = scalar.Show(value)
	}
	v.room -= valueCost
	return view
}

func (v *viewer) items(next func() encoding.Value, depth int) []valueView {
	items := []valueView{}
	for item := next(); item != nil && v.hasRoom(depth); item = next() {
		items = append(items, v.value(item, depth+1))
	}
	return items
}

func (v *viewer) entries(value encoding.Value, depth int) []entryView {
	entries := []entryView{}
	all, ok := value.Map()
	for key, item := all.Next(); key != nil && v.hasRoom(depth); key, item = all.Next() {
		entries = append(entries, entryView{v.value(key, depth+1), v.value(item, depth+1)})
	}
	v.noteMalformed(!ok || all.Err() != nil)
	return entries
}

// named shows application properties or annotations. Of two with one name the first counts, as in filters.
func (v *viewer) named(value encoding.Value) values {
	shown := values{}
	all, _ := value.Map()
	for key, item := all.Next(); key != nil && v.hasRoom(0); key, item = all.Next() {
		name := plainText(key)
		if v.room -= len(name); shown[name] == nil {
			shown[name] = v.value(item, 1)
		}
	}
	return shown
}

// plainText shows a name or an ID, which is mostly text already.
func plainText(value encoding.Value) string {
	if text, ok := value.Text(); ok || value.IsNull() {
		return string(text)
	}
	if value.Kind() == encoding.KindUUID {
		return string(filtervalue.AppendUUID(nil, value))
	}
	return value.Describe()
}
