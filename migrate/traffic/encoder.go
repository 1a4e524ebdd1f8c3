package traffic

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/protocols/admin/scalar"
)

// encoder turns the JSON of a message's parts into AMQP. Each method appends to out.
type encoder struct {
	out   []byte
	depth int
}

var errNotString = errors.New("it must be a string")

func (e *encoder) section(s *headSection, given gjson.Result) error {
	if e.out = encoding.AppendDescriptor(e.out, s.descriptor); s.fields == nil {
		return e.entries(given, s.keys)
	}
	var names [16]string
	var values [16]gjson.Result
	for i, f := range s.fields {
		names[i] = f.name
	}
	if err := members(given, names[:len(s.fields)], values[:]); err != nil {
		return err
	}
	count, start := len(s.fields), 0
	for count > 0 && values[count-1].Type == gjson.Null {
		count--
	}
	e.out, start = encoding.Begin(e.out)
	for i, f := range s.fields[:count] {
		var err error
		if v := values[i]; v.Type == gjson.Null || v.IsObject() {
			err = e.value(v)
		} else {
			err = e.plain(f.usual.String(), v)
		}
		if err != nil {
			return within(f.name, err)
		}
	}
	e.out = encoding.EndList(e.out, start, count)
	return nil
}

// each encodes the items of a list, and returns how many there were.
func each(given gjson.Result, encode func(gjson.Result) error) (count int, err error) {
	if !given.IsArray() {
		return 0, errors.New("it must be a list")
	}
	given.ForEach(func(_, item gjson.Result) bool {
		if count, err = count+1, encode(item); err != nil {
			err = within(fmt.Sprint("item ", count), err)
		}
		return err == nil
	})
	return count, err
}

func (e *encoder) list(given gjson.Result) error {
	var start int
	e.out, start = encoding.Begin(e.out)
	count, err := each(given, e.value)
	e.out = encoding.EndList(e.out, start, count)
	return err
}

// entries takes an object, whose keys are of the usual type, or a list of pairs.
func (e *encoder) entries(given gjson.Result, usual encoding.Kind) (err error) {
	var start, count int
	switch e.out, start = encoding.Begin(e.out); {
	case given.IsObject():
		given.ForEach(func(key, value gjson.Result) bool {
			_ = e.plain(usual.String(), key) // any key is a string
			count, err = count+1, within(key.Str, e.value(value))
			return err == nil
		})
	case given.IsArray():
		count, err = each(given, func(pair gjson.Result) error {
			key, value, err := twoMembers(pair, "key", "value")
			if err == nil {
				err = e.value(key)
			}
			if err == nil {
				err = e.value(value)
			}
			return err
		})
	default:
		return errors.New("it must be an object, or a list of keys and values")
	}
	e.out = encoding.EndMap(e.out, start, count)
	return err
}

func twoMembers(object gjson.Result, firstName, secondName string) (first, second gjson.Result, err error) {
	var both [2]gjson.Result
	if err = members(object, []string{firstName, secondName}, both[:]); err == nil && (!both[0].Exists() || !both[1].Exists()) {
		err = fmt.Errorf("it needs both %q and %q", firstName, secondName)
	}
	return both[0], both[1], err
}

// value takes a value with its type, or one whose type JSON tells.
func (e *encoder) value(given gjson.Result) error {
	switch {
	case given.Type == gjson.Null:
		e.out = encoding.AppendNull(e.out)
		return nil
	case given.Type == gjson.String:
		return e.plain("string", given)
	case given.IsBool():
		return e.plain("boolean", given)
	case given.Type == gjson.Number && strings.ContainsAny(given.Raw, ".eE"):
		return e.plain("double", given)
	case given.Type == gjson.Number:
		return e.plain("long", given)
	case given.IsArray():
		return errors.New(`a list is written as {"type": "list", "value": [...]}`)
	}
	kind, value, err := twoMembers(given, "type", "value")
	if err != nil {
		return err
	}
	if e.depth > encoding.MaxDepth {
		return encoding.ErrTooDeep
	}
	e.depth++
	defer func() { e.depth-- }()
	return e.plain(kind.Str, value)
}

func (e *encoder) plain(kind string, given gjson.Result) error {
	switch {
	case kind == "list":
		return e.list(given)
	case kind == "map":
		return e.entries(given, encoding.KindString)
	case kind == "described":
		e.out = append(e.out, encoding.CodeDescribed)
		count, err := each(given, e.value)
		if err == nil && count != 2 {
			return errors.New("a described value is a list of two: the descriptor and the value")
		}
		return err
	case kind == "binary":
		return e.binary(given)
	case kind == encodedType:
		start := len(e.out)
		if err := e.decodeBase64(given); err != nil {
			return err
		}
		return encoding.Value(e.out[start:]).Validate()
	case kind == "null" && given.Type == gjson.Null:
		e.out = encoding.AppendNull(e.out)
	case (kind == "string" || kind == "symbol") && given.Type != gjson.String:
		return errNotString
	case kind == "string":
		e.out = encoding.AppendString(e.out, given.Str)
	case kind == "symbol":
		e.out = encoding.AppendSymbol(e.out, given.Str)
	default:
		return e.fixedWidth(kind, given)
	}
	return nil
}

func (e *encoder) fixedWidth(kind string, given gjson.Result) error {
	text := given.Raw
	if given.Type == gjson.String {
		text = given.Str
	}
	if v, ok := scalar.Parse(kind, text); ok {
		e.out = append(e.out, v...)
		return nil
	}
	if types := append(scalar.Types(), "list", "map", "described", encodedType); !slices.Contains(types, kind) {
		return fmt.Errorf("unknown type %.64q (valid here: %s)", kind, strings.Join(types, ", "))
	}
	return fmt.Errorf("%.64s is not a valid %s", given.Raw, kind)
}

// binary decodes in place, behind room for the widest size.
func (e *encoder) binary(given gjson.Result) error {
	const widePrefix = 5
	start := len(e.out)
	e.out = append(e.out, encoding.CodeBinary32, 0, 0, 0, 0)
	if err := e.decodeBase64(given); err != nil {
		return err
	}
	if data := e.out[start+widePrefix:]; len(data) <= math.MaxUint8 {
		e.out = encoding.AppendBinary(e.out[:start], data)
	} else {
		binary.BigEndian.PutUint32(e.out[start+1:], uint32(len(data)))
	}
	return nil
}

func (e *encoder) decodeBase64(given gjson.Result) (err error) {
	if given.Type != gjson.String {
		return errNotString
	}
	if e.out, err = base64.StdEncoding.AppendDecode(e.out, unsafe.Slice(unsafe.StringData(given.Str), len(given.Str))); err != nil {
		return fmt.Errorf("it must be in base64: %w", err)
	}
	return nil
}
