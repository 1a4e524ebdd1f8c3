package encoding

import (
	"encoding/binary"
	"math"
	"slices"
)

// Bytes is text or binary data in either of Go's forms.
type Bytes interface{ ~string | ~[]byte }

// AppendNull appends null.
func AppendNull(dst []byte) []byte { return append(dst, CodeNull) }

// AppendValue appends an encoded value, or null for an absent one.
func AppendValue(dst []byte, v Value) []byte {
	if len(v) == 0 {
		return AppendNull(dst)
	}
	return append(dst, v...)
}

// AppendBool appends a boolean.
func AppendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, CodeTrue)
	}
	return append(dst, CodeFalse)
}

// AppendUbyte appends a ubyte.
func AppendUbyte(dst []byte, n uint8) []byte { return append(dst, CodeUbyte, n) }

// AppendUshort appends a ushort.
func AppendUshort(dst []byte, n uint16) []byte { return append(dst, CodeUshort, byte(n>>8), byte(n)) }

// AppendUint appends a uint in its shortest form.
func AppendUint(dst []byte, n uint32) []byte {
	switch {
	case n == 0:
		return append(dst, CodeUint0)
	case n <= math.MaxUint8:
		return append(dst, CodeSmallUint, byte(n))
	}
	return appendWord32(dst, CodeUint, n)
}

// AppendUlong appends a ulong in its shortest form.
func AppendUlong(dst []byte, n uint64) []byte {
	switch {
	case n == 0:
		return append(dst, CodeUlong0)
	case n <= math.MaxUint8:
		return append(dst, CodeSmallUlong, byte(n))
	}
	return appendWord64(dst, CodeUlong, n)
}

// AppendByte appends a signed byte.
func AppendByte(dst []byte, n int8) []byte { return append(dst, CodeByte, byte(n)) }

// AppendShort appends a short.
func AppendShort(dst []byte, n int16) []byte { return append(dst, CodeShort, byte(n>>8), byte(n)) }

// AppendInt appends an int in its shortest form.
func AppendInt(dst []byte, n int32) []byte {
	if n == int32(int8(n)) {
		return append(dst, CodeSmallInt, byte(n))
	}
	return appendWord32(dst, CodeInt, uint32(n))
}

// AppendLong appends a long in its shortest form.
func AppendLong(dst []byte, n int64) []byte {
	if n == int64(int8(n)) {
		return append(dst, CodeSmallLong, byte(n))
	}
	return appendWord64(dst, CodeLong, uint64(n))
}

// AppendFloat appends a float.
func AppendFloat(dst []byte, f float32) []byte {
	return appendWord32(dst, CodeFloat, math.Float32bits(f))
}

// AppendDouble appends a double.
func AppendDouble(dst []byte, f float64) []byte {
	return appendWord64(dst, CodeDouble, math.Float64bits(f))
}

// AppendChar appends a char.
func AppendChar(dst []byte, r rune) []byte { return appendWord32(dst, CodeChar, uint32(r)) }

// AppendTimestamp appends a timestamp given in milliseconds since the Unix epoch.
func AppendTimestamp(dst []byte, ms int64) []byte {
	return appendWord64(dst, CodeTimestamp, uint64(ms))
}

// AppendUUID appends a uuid.
func AppendUUID(dst []byte, id [16]byte) []byte { return append(append(dst, CodeUUID), id[:]...) }

// AppendBinary appends a binary.
func AppendBinary[T Bytes](dst []byte, b T) []byte {
	return append(appendSize(dst, CodeBinary8, CodeBinary32, len(b)), b...)
}

// AppendString appends a string.
func AppendString[T Bytes](dst []byte, s T) []byte {
	return append(appendSize(dst, CodeString8, CodeString32, len(s)), s...)
}

// AppendSymbol appends a symbol.
func AppendSymbol[T Bytes](dst []byte, s T) []byte {
	return append(appendSize(dst, CodeSymbol8, CodeSymbol32, len(s)), s...)
}

// AppendSymbols appends an array of symbols, or null if there are none.
func AppendSymbols(dst []byte, symbols []string) []byte {
	if len(symbols) == 0 {
		return AppendNull(dst)
	}
	wide := slices.ContainsFunc(symbols, func(s string) bool { return len(s) > math.MaxUint8 })
	dst, start := Begin(dst)
	if wide {
		dst = append(dst, CodeSymbol32)
	} else {
		dst = append(dst, CodeSymbol8)
	}
	for _, symbol := range symbols {
		if wide {
			dst = binary.BigEndian.AppendUint32(dst, uint32(len(symbol)))
		} else {
			dst = append(dst, byte(len(symbol)))
		}
		dst = append(dst, symbol...)
	}
	return EndArray(dst, start, len(symbols))
}

// shortPrefix is the format code, size and count of a compound in its short form.
const shortPrefix = 3

// Begin starts a list, map or array. The caller appends the items and passes
// start to [EndList], [EndMap] or [EndArray].
func Begin(dst []byte) (out []byte, start int) { return append(dst, 0, 0, 0), len(dst) }

// EndList completes a list of count items.
func EndList(dst []byte, start, count int) []byte {
	if count == 0 {
		return append(dst[:start], CodeList0)
	}
	return end(dst, start, count, CodeList8, CodeList32)
}

// EndMap completes a map of so many entries, each a key and a value.
func EndMap(dst []byte, start, entries int) []byte {
	return end(dst, start, 2*entries, CodeMap8, CodeMap32)
}

// EndArray completes an array: one constructor, then the data of count elements.
func EndArray(dst []byte, start, count int) []byte {
	return end(dst, start, count, CodeArray8, CodeArray32)
}

func end(dst []byte, start, count int, code8, code32 byte) []byte {
	n := len(dst) - start - shortPrefix
	if n < math.MaxUint8 && count <= math.MaxUint8 {
		dst[start], dst[start+1], dst[start+2] = code8, byte(n+1), byte(count)
		return dst
	}
	dst = slices.Insert(dst, start, 0, 0, 0, 0, 0, 0)
	dst[start] = code32
	binary.BigEndian.PutUint32(dst[start+1:], uint32(n+4))
	binary.BigEndian.PutUint32(dst[start+5:], uint32(count))
	return dst
}

func appendSize(dst []byte, code8, code32 byte, n int) []byte {
	if n <= math.MaxUint8 {
		return append(dst, code8, byte(n))
	}
	return appendWord32(dst, code32, uint32(n))
}

func appendWord32(dst []byte, code byte, n uint32) []byte {
	return append(dst, code, byte(n>>24), byte(n>>16), byte(n>>8), byte(n))
}

func appendWord64(dst []byte, code byte, n uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, code), n)
}

// String returns a new encoded string.
func String(s string) Value { return AppendString(nil, s) }

// Symbol returns a new encoded symbol.
func Symbol(s string) Value { return AppendSymbol(nil, s) }

// Bool returns a new encoded boolean.
func Bool(b bool) Value { return AppendBool(nil, b) }
