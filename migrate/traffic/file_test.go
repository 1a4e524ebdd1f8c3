package traffic

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

type tester interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readAll(file string) (all []Entry, _ error) {
	for r := NewReader(strings.NewReader(file), "f"); ; {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return all, err
		}
		all = append(all, *e)
		all[len(all)-1].Message = slices.Clone(e.Message)
	}
}

func fileOf(t tester, entries ...Entry) string {
	var file strings.Builder
	w := NewWriter(&file)
	for i := range entries {
		check(t, w.Write(&entries[i]))
	}
	check(t, w.Flush())
	return file.String()
}

func sample(t tester) string {
	text, err := os.ReadFile("testdata/sample.jsonl")
	check(t, err)
	return string(text)
}

func rewritten(t tester, file string) string {
	t.Helper()
	entries, err := readAll(file)
	check(t, err)
	return fileOf(t, entries...)
}

func TestTheSampleIsWrittenAsItIsRead(t *testing.T) {
	if got := rewritten(t, sample(t)); got != sample(t) {
		t.Errorf("got\n%s", got)
	}
}

func TestALineIsTheMessageThatAClientWouldSend(t *testing.T) {
	want := message.Draft{
		Annotations: message.JMSAnnotations(true, message.JMSTextMessage),
		Properties:  []message.Entry{{Key: "n", Value: encoding.AppendLong(nil, 20)}, {Key: "f", Value: encoding.AppendDouble(nil, 2.5)}},
		BodyType:    encoding.DescValue, Body: encoding.String("hé"),
	}
	want.Fields[message.ContentType], want.Fields[message.CreationTime] = encoding.Symbol("text/plain"), encoding.AppendTimestamp(nil, 1000)
	got, err := readAll(`{"value": "h\u00e9", "applicationProperties": {"n": 20, "f": 2.5}, "topic": "t", "header": null,` +
		`"properties": {"creation-time": "1970-01-01T01:00:01+01:00", "content-type": "text/plain", "to": null},` +
		`"annotations": {"x-opt-jms-dest": {"type": "byte", "value": 1}, "x-opt-jms-msg-type": {"value": "5", "type": "byte"}}}`)
	if check(t, err); !bytes.Equal(got[0].Message, want.Append(nil)) || got[0].Place != (Place{Name: "t", Topic: true}) {
		t.Errorf("got  %+q\nwant %+q", got[0].Message, want.Append(nil))
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := sample(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	check(t, err)
	for name, file := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "a BOM": "\ufeff" + clean, "UTF-16, as PowerShell redirects": utf16,
		"blank lines": "\n" + strings.ReplaceAll(clean, "\n", " \n\t\n  "), "a space in times": strings.ReplaceAll(clean, "-31T", "-31 "), "no last line end": strings.TrimSpace(clean),
	} {
		if got := rewritten(t, file); got != clean {
			t.Errorf("with %s:\n%s", name, got)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	const q = `{"queue":"q",`
	for line, want := range map[string]string{
		"{":                                   "one whole object on each line",
		"[" + strings.Repeat(" ", bufferSize): "one whole object on each line",
		q + `"text":"cut`:                     "not one whole JSON object",
		q + `"text":"a"}` + q + `"text":"b"}`: "not one whole JSON object",
		q + "\"text\":\"\xe9\"}":              "not UTF-8",
		q + `"body":"a"}`:                     `unknown key "body"`,
		q + `"queue":"r"}`:                    `"queue" is given twice`,
		q + `"topic":"t","text":""}`:          "either a queue or a topic",
		q + `"subscription":"s","text":""}`:   "needs its topic",
		q + `"state":"dead","text":""}`:       "state must be",
		q + `"time":"today","text":""}`:       "time: a time must be in RFC 3339 form",
		q + `"sequenceNumber":-1,"text":""}`:  "sequenceNumber must be a whole number",
		q + `"state":null}`:                   "holds no message",
		q + `"text":"a","value":null}`:        "both text and value",
		q + `"amqp":"","header":{}}`:          "both amqp and header",
		q + `"text":5}`:                       "text: it must be a string",
		q + `"bytes":["AA==","?"]}`:           "bytes: item 2: it must be in base64",
		q + `"header":{"priority":256}}`:      "header: priority: 256 is not a valid ubyte",
		q + `"properties":{"messageId":"a"}}`: `properties: unknown key "messageId" (valid here: message-id,`,
		q + `"value":{"a":1}}`:                `unknown key "a" (valid here: type, value)`,
		q + `"value":[1]}`:                    "a list is written as",
		q + `"value":9223372036854775808}`:    "not a valid long",

		q + `"applicationProperties":{"n":{"type":"integer","value":1}}}`:                                        `applicationProperties: n: unknown type "integer"`,
		q + `"value":{"type":"amqp","value":"oQU="}}`:                                                            "cut short",
		q + `"value":{"type":"described","value":[1]}}`:                                                          "a list of two",
		q + `"value":` + strings.Repeat(`{"type":"list","value":[`, 100) + strings.Repeat("]}", 100) + "}":       "nested too deeply",
		q + `"value":` + strings.Repeat(`{"type":"list","value":[`, 20_000) + strings.Repeat("]}", 20_000) + "}": "exceeded max depth",
	} {
		_, err := readAll(q + `"text":"fine"}` + "\n\n" + line)
		if err == nil || !strings.HasPrefix(err.Error(), "f, line 3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s: got %.300v, want %s", line, err, want)
		}
	}
}

func TestLongLines(t *testing.T) {
	var entries []Entry
	for i, size := range []int{3 * bufferSize, 10, bufferSize, 7 * bufferSize, 2 * bufferSize} {
		body := encoding.AppendBinary(nil, bytes.Repeat([]byte{"a\x00\n"[i%3]}, size))
		entries = append(entries, Entry{Place: Place{Name: "q"}, Message: (&message.Draft{BodyType: encoding.DescData, Body: body}).Append(nil)})
	}
	got, err := readAll(fileOf(t, entries...))
	if check(t, err); !slices.EqualFunc(got, entries, func(a, b Entry) bool { return bytes.Equal(a.Message, b.Message) }) {
		t.Error("the messages have changed")
	}
}

// anyValue draws a value of any type in its shortest encoding, which is the one that a reader gives.
func anyValue(t *rapid.T, depth int) encoding.Value {
	bits, data := rapid.Uint64().Draw(t, "bits"), rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "data")
	text, id := rapid.String().Draw(t, "text"), [16]byte(append(data, make([]byte, 16)...))
	choices := []encoding.Value{
		encoding.AppendNull(nil), encoding.Bool(bits%2 == 0), encoding.String(text), encoding.Symbol(text), encoding.String(string(data)),
		encoding.AppendBinary(nil, data), encoding.AppendByte(nil, int8(bits)), encoding.AppendShort(nil, int16(bits)), encoding.AppendInt(nil, int32(bits)),
		encoding.AppendLong(nil, int64(bits)), encoding.AppendUbyte(nil, uint8(bits)), encoding.AppendUshort(nil, uint16(bits)), encoding.AppendUint(nil, uint32(bits)),
		encoding.AppendUlong(nil, bits), encoding.AppendFloat(nil, math.Float32frombits(^uint32(bits))), encoding.AppendDouble(nil, math.Float64frombits(^bits)),
		encoding.AppendDouble(nil, rapid.SampledFrom([]float64{0, math.Copysign(0, -1), 3, 1e21, 0.1, math.Inf(-1), math.NaN()}).Draw(t, "float")),
		encoding.AppendChar(nil, rune(bits)), encoding.AppendChar(nil, 0xd800), encoding.AppendTimestamp(nil, int64(bits)), encoding.AppendUUID(nil, id),
		append([]byte{encoding.CodeDecimal128}, id[:]...), encoding.AppendSymbols(nil, []string{text, "b"}),
	}
	switch choice := rapid.IntRange(-min(depth, 1)*9, len(choices)-1).Draw(t, "choice"); {
	case choice >= 0:
		return choices[choice]
	case choice%3 == 0:
		return slices.Concat(encoding.Value{encoding.CodeDescribed}, anyValue(t, 0), anyValue(t, depth-1))
	case choice%3 == -1:
		return anyList(t, 0, depth-1)
	}
	return anyMap(t, encoding.String, depth-1)
}

func anyList(t *rapid.T, least, depth int) encoding.Value {
	list, start := encoding.Begin(nil)
	count := rapid.IntRange(least, 3).Draw(t, "count")
	for range count {
		list = append(list, anyValue(t, depth)...)
	}
	return encoding.EndList(list, start, count)
}

func anyMap(t *rapid.T, usualKey func(string) encoding.Value, depth int) encoding.Value {
	entries, start := encoding.Begin(nil)
	count := rapid.IntRange(0, 3).Draw(t, "count")
	for range count {
		key := usualKey(rapid.SampledFrom([]string{"type", "value", "a\"\n", ""}).Draw(t, "key"))
		if rapid.IntRange(0, 5).Draw(t, "unusual") == 5 {
			key = anyValue(t, 0)
		}
		entries = slices.Concat(entries, key, anyValue(t, depth))
	}
	return encoding.EndMap(entries, start, count)
}

func anyMessage(t *rapid.T) (raw []byte) {
	add := func(section encoding.Descriptor, content encoding.Value) {
		raw = append(encoding.AppendDescriptor(raw, section), content...)
	}
	add(encoding.DescMessageAnnotations, anyMap(t, encoding.Symbol, 1))
	var fields message.Fields
	for range 3 {
		fields[rapid.IntRange(0, len(fields)-1).Draw(t, "field")] = anyValue(t, 1)
	}
	raw = fields.Append(raw)
	add(encoding.DescApplicationProperties, anyMap(t, encoding.String, 1))
	kind := rapid.SampledFrom([]encoding.Descriptor{encoding.DescValue, encoding.DescData, encoding.DescSequence}).Draw(t, "body")
	for range rapid.IntRange(0, 2).Draw(t, "sections") { // two values make a malformed message
		switch kind {
		case encoding.DescValue:
			add(kind, anyValue(t, 3))
		case encoding.DescData:
			add(kind, encoding.AppendBinary(nil, rapid.String().Draw(t, "data")))
		default:
			add(kind, anyList(t, 0, 2))
		}
	}
	if rapid.IntRange(0, 9).Draw(t, "footer") == 9 {
		add(encoding.DescFooter, anyMap(t, encoding.Symbol, 0))
	}
	return raw
}

func TestAnyMessageComesBackByteForByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := anyMessage(t)
		file := fileOf(t, Entry{Place: Place{Name: "q"}, Message: want})
		got, err := readAll(file)
		if check(t, err); len(got) != 1 || !bytes.Equal(got[0].Message, want) {
			t.Fatalf("%s\ngot  %x\nwant %x", file, got[0].Message, want)
		}
	})
}

// sameMessages expects a file to say what the entries do, as a comparison sees it.
func sameMessages(t *testing.T, entries []Entry, file string) {
	again, err := readAll(file)
	if check(t, err); len(again) != len(entries) {
		t.Fatalf("%d entries came back as %d", len(entries), len(again))
	}
	d := newDissector(nil)
	for i := range entries {
		_, want := summarize(d.dissect(&entries[i]))
		if _, got := summarize(d.dissect(&again[i])); got != want || again[i].Place != entries[i].Place {
			t.Fatalf("entry %d has changed:\n%s", i, file)
		}
	}
}

func FuzzReader(f *testing.F) {
	for line := range strings.Lines(sample(f)) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, file string) {
		entries, _ := readAll(file)
		sameMessages(t, entries, fileOf(t, entries...))
	})
}

func FuzzWriter(f *testing.F) {
	entries, err := readAll(sample(f))
	check(f, err)
	for _, e := range entries {
		f.Add(e.Message)
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if entries := []Entry{{Place: Place{Name: "q"}, Message: raw}}; len(raw) > 0 {
			sameMessages(t, entries, fileOf(t, entries...))
		}
	})
}

func BenchmarkFile(b *testing.B) {
	line, _, _ := strings.Cut(sample(b), "\n")
	file := strings.Repeat(line+"\n", 1000)
	entries, err := readAll(file)
	check(b, err)
	b.Run("read 1000", func(b *testing.B) {
		for b.SetBytes(int64(len(file))); b.Loop(); {
			_, _ = new(ReplayOptions).Check(b.Context(), NewReader(strings.NewReader(file), "f"))
		}
	})
	b.Run("write 1000", func(b *testing.B) {
		w := NewWriter(io.Discard)
		for b.SetBytes(int64(len(file))); b.Loop(); {
			for i := range entries {
				check(b, w.Write(&entries[i]))
			}
		}
	})
}
