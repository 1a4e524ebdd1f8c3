package convert

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/busbar-mq/busbar/core/encoding"
)

// appendScalar appends a simple value as text. bare says that JSON needs no quotes around it.
// Times and durations are in milliseconds, like those of STOMP's own headers.
func appendScalar(dst []byte, v encoding.Value) (out []byte, bare, ok bool) {
	if text, ok := v.Text(); ok {
		return append(dst, text...), false, true
	}
	if b, ok := v.Bool(); ok {
		return strconv.AppendBool(dst, b), true, true
	}
	if n, ok := v.Uint(); ok {
		return strconv.AppendUint(dst, n, 10), true, true
	}
	if n, ok := signed(v); ok {
		return strconv.AppendInt(dst, n, 10), true, true
	}
	if f, ok := v.Float(); ok {
		format := byte('g')
		if size := math.Abs(f); size >= 1e-6 && size < 1e21 {
			format = 'f'
		}
		return strconv.AppendFloat(dst, f, format, -1, 8*(len(v)-1)), !math.IsNaN(f) && !math.IsInf(f, 0), true
	}
	if r, ok := v.Char(); ok {
		return utf8.AppendRune(dst, r), false, true
	}
	if data, ok := v.Binary(); ok {
		return base64.StdEncoding.AppendEncode(dst, data), false, true
	}
	if uri, ok := v.URI(); ok {
		return append(dst, uri...), false, true
	}
	if kind := v.Kind(); kind == encoding.KindUUID || kind >= encoding.KindDecimal32 && kind <= encoding.KindDecimal128 {
		return append(dst, v.Describe()...), false, true
	}
	return dst, false, false
}

func signed(v encoding.Value) (int64, bool) {
	if n, ok := v.Int(); ok {
		return n, true
	}
	if ms, ok := v.Timestamp(); ok {
		return ms, true
	}
	if ticks, ok := v.TimeSpan(); ok {
		return ticks / encoding.TicksPerMillisecond, true
	}
	return v.DateTimeOffset()
}

// appendText appends a value as a header gives it: a simple one plainly, any other as JSON.
func appendText(dst []byte, v encoding.Value) ([]byte, error) {
	if out, _, ok := appendScalar(dst, v); ok {
		return out, nil
	}
	return appendJSON(dst, v)
}

var errJSONSize = errors.New("as JSON it would be many times its size")

func appendJSON(dst []byte, v encoding.Value) ([]byte, error) {
	if err := v.Validate(); err != nil {
		return dst, err
	}
	// Ten bytes of AMQP can be an array of 65,536 nulls.
	w := jsonWriter{out: dst, limit: len(dst) + min(64+16*len(v), 2*len(v)+64<<20)}
	if w.value(v); len(w.out) > w.limit {
		return dst, errJSONSize
	}
	return w.out, nil
}

type jsonWriter struct {
	out, scalar []byte
	limit       int
}

func (w *jsonWriter) value(v encoding.Value) {
	var bare, ok bool
	switch w.scalar, bare, ok = appendScalar(w.scalar[:0], v); {
	case bare:
		w.out = append(w.out, w.scalar...)
	case ok:
		w.quote(w.scalar)
	case v.Kind() == encoding.KindList:
		list, _ := v.List()
		w.items("[]", list.Len(), func() { w.value(list.Next()) })
	case v.Kind() == encoding.KindArray:
		array, _ := v.Array()
		w.items("[]", array.Len(), func() { w.value(array.Next(nil)) })
	case v.Kind() == encoding.KindMap:
		entries, _ := v.Map()
		w.items("{}", entries.Len(), func() { w.entry(entries.Next()) })
	case v.Kind() == encoding.KindDescribed:
		_, inner, _ := v.Described()
		w.value(inner)
	default:
		w.out = append(w.out, "null"...)
	}
}

func (w *jsonWriter) entry(key, value encoding.Value) {
	var ok bool
	if w.scalar, _, ok = appendScalar(w.scalar[:0], key); !ok {
		w.scalar = append(w.scalar, key.Describe()...)
	}
	w.quote(w.scalar)
	w.out = append(w.out, ':')
	w.value(value)
}

func (w *jsonWriter) items(brackets string, count int, item func()) {
	w.out = append(w.out, brackets[0])
	for i := 0; i < count && len(w.out) <= w.limit; i++ {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		item()
	}
	w.out = append(w.out, brackets[1])
}

func (w *jsonWriter) quote(text []byte) {
	quoted, _ := json.Marshal(string(text)) // a string cannot fail
	w.out = append(w.out, quoted...)
}
