package encoding

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func unhex(t testing.TB, s string) Value {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// read returns the result of every scalar accessor that accepts v.
func read(v Value) (results []any) {
	add := func(result any, ok bool) {
		if ok {
			results = append(results, result)
		}
	}
	add(v.Bool())
	add(v.Uint())
	add(v.Int())
	add(v.Float())
	add(v.Timestamp())
	add(v.Char())
	add(v.UUID())
	add(v.Decimal())
	add(v.Binary())
	add(v.Str())
	add(v.Symbol())
	return results
}

var sixteen = [16]byte{1, 15: 2}

// scalars has each encoding in section 1.6 of the standard. written is nil for
// the forms that the writers never choose.
var scalars = []struct {
	hex     string
	kind    Kind
	want    any
	written []byte
}{
	{"41", KindBool, true, AppendBool(nil, true)},
	{"42", KindBool, false, AppendBool(nil, false)},
	{"56 01", KindBool, true, nil},
	{"56 00", KindBool, false, nil},
	{"50 ff", KindUbyte, uint64(255), AppendUbyte(nil, 255)},
	{"60 0102", KindUshort, uint64(258), AppendUshort(nil, 258)},
	{"43", KindUint, uint64(0), AppendUint(nil, 0)},
	{"52 ff", KindUint, uint64(255), AppendUint(nil, 255)},
	{"70 00000100", KindUint, uint64(256), AppendUint(nil, 256)},
	{"44", KindUlong, uint64(0), AppendUlong(nil, 0)},
	{"53 ff", KindUlong, uint64(255), AppendUlong(nil, 255)},
	{"80 ffffffffffffffff", KindUlong, uint64(math.MaxUint64), AppendUlong(nil, math.MaxUint64)},
	{"51 ff", KindByte, int64(-1), AppendByte(nil, -1)},
	{"61 fffe", KindShort, int64(-2), AppendShort(nil, -2)},
	{"54 80", KindInt, int64(-128), AppendInt(nil, -128)},
	{"71 ffffff7f", KindInt, int64(-129), AppendInt(nil, -129)},
	{"55 7f", KindLong, int64(127), AppendLong(nil, 127)},
	{"81 0000000000000080", KindLong, int64(128), AppendLong(nil, 128)},
	{"72 3fc00000", KindFloat, 1.5, AppendFloat(nil, 1.5)},
	{"82 bff8000000000000", KindDouble, -1.5, AppendDouble(nil, -1.5)},
	{"74 01020304", KindDecimal32, []byte{1, 2, 3, 4}, nil},
	{"84 0100000000000000", KindDecimal64, sixteen[:8], nil},
	{"94 01000000000000000000000000000002", KindDecimal128, sixteen[:], nil},
	{"73 0001f600", KindChar, '😀', AppendChar(nil, '😀')},
	{"83 ffffffffffffffff", KindTimestamp, int64(-1), AppendTimestamp(nil, -1)},
	{"98 01000000000000000000000000000002", KindUUID, sixteen, AppendUUID(nil, sixteen)},
	{"a0 00", KindBinary, []byte{}, AppendBinary(nil, "")},
	{"b0 00000001 61", KindBinary, []byte("a"), nil},
	{"a1 01 61", KindString, []byte("a"), String("a")},
	{"b1 00000100" + strings.Repeat("61", 256), KindString, bytes.Repeat([]byte("a"), 256), String(strings.Repeat("a", 256))},
	{"a3 01 61", KindSymbol, []byte("a"), Symbol("a")},
	{"b3 00000001 61", KindSymbol, []byte("a"), nil},
}

func TestScalars(t *testing.T) {
	for _, c := range scalars {
		v := unhex(t, c.hex)
		if got := read(v); v.Kind() != c.kind || !reflect.DeepEqual(got, []any{c.want}) {
			t.Errorf("%s reads as %s %v, want %s %v", c.hex, v.Kind(), got, c.kind, c.want)
		}
		if c.written != nil && !bytes.Equal(c.written, v) {
			t.Errorf("wrote %x, want %s", c.written, c.hex)
		}
		if first, rest, err := Split(append(v, 0xee)); err != nil || len(first) != len(v) || len(rest) != 1 {
			t.Errorf("Split(%s ee) = %x, %x, %v", c.hex, first, rest, err)
		}
		for n := range len(v) {
			if _, _, err := Split(v[:n]); !errors.Is(err, ErrTruncated) || read(v[:n]) != nil {
				t.Errorf("%s cut to %d bytes: error %v, reads as %v", c.hex, n, err, read(v[:n]))
			}
		}
	}
}

func TestListsGrowIntoTheLongForm(t *testing.T) {
	for count, code := range map[int]byte{0: CodeList0, 254: CodeList8, 255: CodeList32, 1000: CodeList32} {
		b, start := Begin([]byte("before"))
		b = EndList(append(b, bytes.Repeat([]byte{CodeTrue}, count)...), start, count)
		v := Value(b[len("before"):])
		list, ok := v.List()
		if !ok || v[0] != code || list.Len() != count || v.Validate() != nil {
			t.Fatalf("list of %d is %x", count, v)
		}
		for range count {
			if item, _ := list.Next().Bool(); !item {
				t.Fatalf("list of %d lost an item", count)
			}
		}
		if list.Next() != nil || list.Err() != nil {
			t.Errorf("list of %d does not end cleanly", count)
		}
	}
}

func TestMaps(t *testing.T) {
	for _, encoded := range []string{"c1 0a 04 a10161 41 a30162 5207", "d1 0000000d 00000004 a10161 41 a30162 5207"} {
		v := unhex(t, encoded)
		if n, _ := v.Lookup("b").Uint(); n != 7 || v.Lookup("c") != nil {
			t.Errorf("%s: b is %d and c is %x", encoded, n, v.Lookup("c"))
		}
		entries, _ := v.Map()
		if key, value := entries.Next(); !bytes.Equal(key, String("a")) || !bytes.Equal(value, Bool(true)) || entries.Len() != 1 {
			t.Errorf("%s: first entry is %x: %x", encoded, key, value)
		}
	}
}

func TestArrayElementsKeepTheirDescriptor(t *testing.T) {
	array, _ := unhex(t, "e0 07 02 005324 50 01 02").Array()
	for _, want := range []string{"005324 5001", "005324 5002", ""} {
		if got := array.Next(nil); !bytes.Equal(got, unhex(t, want)) {
			t.Errorf("element is %x, want %s", got, want)
		}
	}
}

func TestSymbols(t *testing.T) {
	for _, want := range [][]string{nil, {"a"}, {"a", "", "bc"}, {"a", strings.Repeat("b", 300)}} {
		if got, ok := Value(AppendSymbols(nil, want)).Symbols(); !ok || !slices.Equal(got, want) {
			t.Errorf("%q came back as %q", want, got)
		}
	}
	if got, _ := Symbol("one").Symbols(); !slices.Equal(got, []string{"one"}) {
		t.Errorf("a lone symbol reads as %q", got)
	}
	if _, ok := unhex(t, "e0 02 ff 40").Symbols(); ok {
		t.Error("an array of nulls passed for symbols")
	}
}

func TestDescriptorForms(t *testing.T) {
	for _, b := range [][]byte{unhex(t, "005310"), unhex(t, "00800000000000000010"), AppendSymbol([]byte{0}, "amqp:open:list")} {
		if d, rest, ok := SplitDescriptor(append(b, CodeList0)); !ok || d != DescOpen || len(rest) != 1 {
			t.Errorf("%x gives descriptor %#x, rest %x", b, d, rest)
		}
	}
	if _, _, ok := SplitDescriptor(AppendSymbol([]byte{0}, "example:other")); ok {
		t.Error("an unknown symbol was given a number")
	}
}

func TestValidate(t *testing.T) {
	nested := []byte{CodeList0}
	for range MaxDepth {
		b, start := Begin(nil)
		nested = EndList(append(b, nested...), start, 1)
	}
	for _, c := range []struct {
		name string
		v    Value
		want error
	}{
		{"array of arrays", unhex(t, "e0 09 02 e0 02 ff 40 03 01 50 07"), nil},
		{"described descriptor", unhex(t, "00 00 5301 5302 40"), nil},
		{"unknown code", unhex(t, "57 00"), ErrFormatCode},
		{"huge size", unhex(t, "b0 ffffffff 00"), ErrTruncated},
		{"huge list count", unhex(t, "d0 00000005 ffffffff 40"), ErrTruncated},
		{"huge count of empty elements", unhex(t, "f0 00000005 ffffffff 40"), ErrCount},
		{"odd map", unhex(t, "c1 02 01 40"), ErrCount},
		{"bytes after the last item", unhex(t, "c0 03 01 40 40"), ErrCount},
		{"size without room for a count", unhex(t, "c0 00"), ErrCount},
		{"endless descriptors", make(Value, 1<<20), ErrTooDeep},
		{"nested lists", nested, ErrTooDeep},
	} {
		if err := c.v.Validate(); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		}
	}
}

func TestDescribe(t *testing.T) {
	for encoded, want := range map[string]string{
		"c1 0d 04 a1011b c0020140 a30162 54ff": `{"\x1b": [null], "b": -1}`,
		"e0 07 02 005324 50 01 02":             "[36(1), 36(2)]",
		"83 0000000000000001":                  "1970-01-01T00:00:00.001Z",
		"a1 05":                                "(an AMQP value is cut short)",
	} {
		if got := unhex(t, encoded).Describe(); got != want {
			t.Errorf("%s is described as %s, want %s", encoded, got, want)
		}
	}
	if got := unhex(t, "f0 00000005 0000ffff 40").Describe(); !strings.HasSuffix(got, "null, ...]") {
		t.Errorf("an array of empty elements grew to %d bytes", len(got))
	}
}

// walk reads all of v and reports whether every cursor ended cleanly.
func walk(v Value, budget *int) bool {
	read(v)
	v.Symbols()
	v.Lookup("a")
	clean := true
	visit := func(item Value) {
		if *budget--; *budget > 0 {
			clean = walk(item, budget) && clean
		}
	}
	switch v.Kind() {
	case KindDescribed:
		descriptor, inner, ok := v.Described()
		visit(descriptor)
		visit(inner)
		return clean && ok
	case KindList:
		list, ok := v.List()
		for list.Len() > 0 {
			visit(list.Next())
		}
		return clean && ok && list.Err() == nil
	case KindMap:
		entries, ok := v.Map()
		for entries.Len() > 0 {
			key, value := entries.Next()
			visit(key)
			visit(value)
		}
		return clean && ok && entries.Err() == nil
	case KindArray:
		array, ok := v.Array()
		for array.Len() > 0 && *budget > 0 {
			visit(array.Next(nil))
		}
		return clean && ok && array.Err() == nil
	}
	return true
}

func FuzzValue(f *testing.F) {
	for _, c := range scalars {
		f.Add([]byte(unhex(f, c.hex)))
	}
	for _, seed := range []string{"c1 0a 04 a10161 41 a30162 5207", "e0 09 02 e0 02 ff 40 03 01 50 07", "005310 d0 00000005 00000001 45"} {
		f.Add([]byte(unhex(f, seed)))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		SplitDescriptor(b)
		Value(b).Describe()
		budget := 10_000
		if clean := walk(b, &budget); !clean && Value(b).Validate() == nil {
			t.Errorf("%x is valid but cannot be read", b)
		}
	})
}
