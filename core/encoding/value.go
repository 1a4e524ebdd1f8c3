// Package encoding reads and writes the AMQP 1.0 type system.
//
// An encoded value is a constructor followed by data. The constructor is one
// format code, or 0x00, a descriptor value and another constructor. The high
// four bits of a format code give the layout of the data:
//
//	4..9    fixed: 0, 1, 2, 4, 8 or 16 bytes
//	a, b    size (1 or 4 bytes), bytes
//	c, d    size, count (1 or 4 bytes each), count values
//	e, f    size, count, one constructor, the data of count elements
//
// Reading never copies and never panics: a [Value] is a view of the input, and
// an accessor reports false for anything that is not well formed and of its type.
package encoding

import (
	"encoding/binary"
	"errors"
)

// The ways in which input can be malformed.
var (
	ErrTruncated  = errors.New("an AMQP value is cut short")
	ErrFormatCode = errors.New("an AMQP value has an unknown format code")
	ErrCount      = errors.New("an AMQP list, map or array does not hold the number of items it declares")
	ErrTooDeep    = errors.New("AMQP values are nested too deeply for the value-nesting limit")
	ErrType       = errors.New("an AMQP value has the wrong type")
)

// MaxDepth is how deeply compound values and descriptors may nest.
const MaxDepth = 64

// Value is a view of one encoded value, constructor included. The zero Value
// stands for one that is absent.
type Value []byte

// Kind returns the type of v, whatever its width.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return KindAbsent
	}
	return kinds[v[0]]
}

// IsNull reports whether v is null or absent.
func (v Value) IsNull() bool { return len(v) == 0 || v[0] == CodeNull }

// Split returns the first value in b and what follows it. It checks that the
// value fits in b, but does not look inside lists, maps and arrays.
func Split(b []byte) (v Value, rest []byte, err error) {
	n := shortSize(b)
	if n == 0 || n > len(b) {
		if n, err = size(b); err != nil {
			return nil, nil, err
		}
	}
	return Value(b[:n:n]), b[n:], nil
}

// shortSize returns the length that the first value in b claims if it has a
// fixed width or a one-byte size, and otherwise 0. It is small enough to inline.
func shortSize(b []byte) int {
	if len(b) == 0 {
		return 0
	}
	layout := layouts[b[0]]
	if layout > 0 {
		return int(layout)
	}
	if layout == sized8 && len(b) > 1 {
		return 2 + int(b[1])
	}
	return 0
}

// size returns the length of the first value in b.
func size(b []byte) (int, error) {
	at := 0
	// Each 0x00 replaces one value still to be read by two, so no recursion is needed.
	for pending, descriptors := 1, 0; pending > 0; {
		if at == len(b) {
			return 0, ErrTruncated
		}
		code := b[at]
		at++
		if code == CodeDescribed {
			if descriptors++; descriptors > MaxDepth {
				return 0, ErrTooDeep
			}
			pending++
			continue
		}
		n, err := dataSize(code, b[at:])
		if err != nil {
			return 0, err
		}
		at += n
		pending--
	}
	return at, nil
}

// dataSize returns how much of b is the data that goes with a format code.
func dataSize(code byte, b []byte) (int, error) {
	var n uint64
	switch layout := layouts[code]; {
	case layout > 0:
		n = uint64(layout - 1)
	case layout == 0:
		return 0, ErrFormatCode
	case layout == sized8 && len(b) >= 1:
		n = 1 + uint64(b[0])
	case layout == sized32 && len(b) >= 4:
		n = 4 + uint64(binary.BigEndian.Uint32(b))
	default:
		return 0, ErrTruncated
	}
	if n > uint64(len(b)) {
		return 0, ErrTruncated
	}
	return int(n), nil
}

// Validate checks that v is exactly one value, well formed at every level and
// nested at most [MaxDepth] deep. It does not check that strings are UTF-8.
func (v Value) Validate() error {
	_, rest, err := Split(v)
	if err != nil {
		return err
	}
	if len(rest) > 0 {
		return ErrCount
	}
	return v.validate(MaxDepth)
}

// NestsDeeper reports whether the first value in v has more than so many levels.
func (v Value) NestsDeeper(depth int) bool {
	first, _, err := Split(v)
	return err == nil && errors.Is(first.validate(depth), ErrTooDeep)
}

func (v Value) validate(depth int) error {
	if v.Kind() != KindDescribed {
		return validateData(v[0], v[1:], depth)
	}
	descriptor, inner, ok := v.Described()
	if depth == 0 || !ok {
		return ErrTooDeep
	}
	if err := descriptor.validate(depth - 1); err != nil {
		return err
	}
	return inner.validate(depth - 1)
}

func validateData(code byte, data []byte, depth int) error {
	kind := kinds[code]
	if kind != KindList && kind != KindMap && kind != KindArray {
		return nil
	}
	if depth == 0 {
		return ErrTooDeep
	}
	items, count, ok := contents(code, data)
	if !ok || kind == KindMap && count%2 != 0 {
		return ErrCount
	}
	if kind == KindArray {
		return validateArray(items, count, depth-1)
	}
	for range count {
		item, rest, err := Split(items)
		if err != nil {
			return err
		}
		if err := item.validate(depth - 1); err != nil {
			return err
		}
		items = rest
	}
	if len(items) > 0 {
		return ErrCount
	}
	return nil
}

func validateArray(items []byte, count uint32, depth int) error {
	array, err := openArray(items, count)
	if err != nil {
		return err
	}
	if layouts[array.code()] == 1 {
		array.count = 0 // elements without data have nothing to check
	}
	for array.count > 0 {
		data := array.nextData()
		if array.err != nil {
			return array.err
		}
		if err := validateData(array.code(), data, depth); err != nil {
			return err
		}
	}
	if len(array.rest) > 0 {
		return ErrCount
	}
	return nil
}
