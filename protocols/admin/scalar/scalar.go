// Package scalar spells simple AMQP values in JSON, for the API and for message files alike.
package scalar

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/filtervalue"
)

// Instant is a time in epoch milliseconds. Unlike time.Time it has JSON for any year, and a sender may choose any.
type Instant int64

func (i Instant) String() string {
	return time.UnixMilli(int64(i)).UTC().Format("2006-01-02T15:04:05.000Z")
}

// MarshalText implements encoding.TextMarshaler.
func (i Instant) MarshalText() ([]byte, error) { return []byte(i.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (i *Instant) UnmarshalText(text []byte) error {
	t, err := time.Parse(time.RFC3339, strings.Replace(string(text), " ", "T", 1)) // the standard allows a space
	if err != nil {
		return errors.New("a time must be in RFC 3339 form, such as 2030-01-31T12:00:00Z")
	}
	*i = Instant(t.UnixMilli())
	return nil
}

// largestExact is the last whole number that JavaScript tells from its neighbours.
const largestExact = 1<<53 - 1

// Show returns the JSON of a value of fixed width, for json.Marshal. Printed, it is what Parse takes.
func Show(value encoding.Value) any {
	if n, ok := value.Int(); ok {
		if n < -largestExact || n > largestExact {
			return strconv.FormatInt(n, 10)
		}
		return n
	}
	if n, ok := value.Uint(); ok {
		if n > largestExact {
			return strconv.FormatUint(n, 10)
		}
		return n
	}
	if f, ok := value.Float(); ok {
		return showFloat(f, value.Kind())
	}
	if b, ok := value.Bool(); ok {
		return b
	}
	if r, ok := value.Char(); ok {
		return string(r)
	}
	if ms, ok := value.Timestamp(); ok {
		return Instant(ms)
	}
	if digits, ok := value.Decimal(); ok {
		return digits
	}
	if value.Kind() == encoding.KindUUID {
		return string(filtervalue.AppendUUID(nil, value))
	}
	if value.IsNull() {
		return nil
	}
	return value.Describe()
}

func showFloat(f float64, kind encoding.Kind) any {
	switch {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case kind == encoding.KindFloat:
		return float32(f)
	}
	return f
}

// Types returns the names of the types that Parse knows, in order.
func Types() []string { return slices.Sorted(maps.Keys(parsers)) }

// Parse encodes text as a value of the named type, if it is one.
func Parse(kind, text string) (encoding.Value, bool) {
	if parse := parsers[kind]; parse != nil {
		return parse(text)
	}
	return nil, false
}

type parser func(text string) (encoding.Value, bool)

// parsers has the types that an application property can have.
var parsers = map[string]parser{
	"null":   func(string) (encoding.Value, bool) { return nil, false },
	"string": func(text string) (encoding.Value, bool) { return encoding.String(text), true },
	"symbol": func(text string) (encoding.Value, bool) { return encoding.Symbol(text), IsASCII(text) },
	"boolean": func(text string) (encoding.Value, bool) {
		return encoding.Bool(text == "true"), text == "true" || text == "false"
	},
	"byte": signed(8, encoding.AppendByte), "short": signed(16, encoding.AppendShort),
	"int": signed(32, encoding.AppendInt), "long": signed(64, encoding.AppendLong),
	"ubyte": unsigned(8, encoding.AppendUbyte), "ushort": unsigned(16, encoding.AppendUshort),
	"uint": unsigned(32, encoding.AppendUint), "ulong": unsigned(64, encoding.AppendUlong),
	"float": floating(32, encoding.AppendFloat), "double": floating(64, encoding.AppendDouble),
	"char": func(text string) (encoding.Value, bool) {
		r, _ := utf8.DecodeRuneInString(text)
		return encoding.AppendChar(nil, r), utf8.RuneCountInString(text) == 1
	},
	"timestamp": func(text string) (encoding.Value, bool) {
		var at Instant
		err := at.UnmarshalText([]byte(text))
		return encoding.AppendTimestamp(nil, int64(at)), err == nil
	},
	"uuid": func(text string) (encoding.Value, bool) {
		id, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
		if err != nil || len(id) != 16 {
			return nil, false
		}
		return encoding.AppendUUID(nil, [16]byte(id)), true
	},
	"binary": func(text string) (encoding.Value, bool) {
		data, err := base64.StdEncoding.DecodeString(text)
		return encoding.AppendBinary(nil, data), err == nil
	},
}

// IsASCII reports whether text can be a symbol.
func IsASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

func signed[T int8 | int16 | int32 | int64](bits int, encode func([]byte, T) []byte) parser {
	return func(text string) (encoding.Value, bool) {
		n, err := strconv.ParseInt(text, 10, bits)
		return encode(nil, T(n)), err == nil
	}
}

func unsigned[T uint8 | uint16 | uint32 | uint64](bits int, encode func([]byte, T) []byte) parser {
	return func(text string) (encoding.Value, bool) {
		n, err := strconv.ParseUint(text, 10, bits)
		return encode(nil, T(n)), err == nil
	}
}

func floating[T float32 | float64](bits int, encode func([]byte, T) []byte) parser {
	return func(text string) (encoding.Value, bool) {
		f, err := strconv.ParseFloat(text, bits)
		return encode(nil, T(f)), err == nil
	}
}
