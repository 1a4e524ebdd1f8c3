package frame

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// decodeAll describes each frame of a stream, and then the error if there is one.
func decodeAll(source io.Reader, v Version) (described []string) {
	r := NewReader(source, 100)
	r.Version = v
	for {
		f, err := r.Read()
		if errors.Is(err, io.EOF) {
			return described
		} else if err != nil {
			return append(described, err.Error())
		}
		described = append(described, fmt.Sprintf("%s %q %q", f.Command, f.Headers, f.Body))
	}
}

var streams = []struct {
	name    string
	version Version
	input   string
	want    string // in the last description
}{
	{"heart-beats", V12, "\n\r\nACK\n\n\x00\n\nSEND\na:b\n\nx\x00\n", `SEND [{"a" "b"}] "x"`},
	{"a body with NULs", V12, "SEND\ncontent-length:3\n\na\x00b\x00", `"a\x00b"`},
	{"the first content-length counts", V12, "SEND\ncontent-length:1\ncontent-length:2\n\na\x00", `] "a"`},
	{"escapes", V12, "SEND\n" + `a\cb:\n\r\\:` + "\n\n\x00", `{"a:b" "\n\r\\:"}`},
	{"CRLF", V12, "SEND\r\na: b \r\n\r\n\x00", `{"a" " b "}`},
	{"a CR is part of a 1.1 value", V11, "SEND\na:b\r\n\n\x00", `{"a" "b\r"}`},
	{"1.0 trims and does not unescape", V10, "SEND\n a : \\n \n\n\x00", `{"a" "\\n"}`},
	{"CONNECT is literal", V12, "CONNECT\npasscode: \\x\n\n\x00", `{"passcode" " \\x"}`},
	{"an unknown escape", V11, "SEND\na:\\t\n\n\x00", "unknown escape `\\t`"},
	{"a backslash at the end", V12, "SEND\na:\\\n\n\x00", "unknown escape"},
	{"an unknown command", V12, "send\n\n\x00", `"send" is not a STOMP command`},
	{"no colon", V12, "SEND\nab\n\n\x00", "name:value"},
	{"no empty line", V12, "DISCONNECT\n\x00", "NUL before the empty line"},
	{"a negative length", V12, "SEND\ncontent-length:-1\n\n\x00", "not a number of bytes"},
	{"a length that overflows", V12, "SEND\ncontent-length:18446744073709551617\n\nx\x00", "not a number of bytes"},
	{"a length that is short", V12, "SEND\ncontent-length:1\n\nab\x00", "no NUL follows"},
	{"a length over the limit", V12, "SEND\ncontent-length:101\n\n", "limit of 100 bytes"},
	{"a body over the limit", V12, "SEND\n\n" + strings.Repeat("x", 101), "limit of 100 bytes"},
	{"many headers", V12, "SEND\n" + strings.Repeat("a:b\n", MaxHeaders+1) + "\n\x00", "limit of 1000 headers"},
}

func TestDecoding(t *testing.T) {
	for _, s := range streams {
		got := decodeAll(strings.NewReader(s.input), s.version)
		if len(got) == 0 || !strings.Contains(got[len(got)-1], s.want) {
			t.Errorf("%s: got %.200q, want %q", s.name, got, s.want)
		}
	}
}

func TestAnEndlessHeadIsRefused(t *testing.T) {
	got := decodeAll(strings.NewReader("SEND\na:"+strings.Repeat("x", 2*MaxHeadSize)), V12)
	if !slices.Equal(got, []string{"a frame's headers are over the header-size limit of 65536 bytes"}) {
		t.Errorf("got %.200q", got)
	}
}

func FuzzDecodingIsTheSameHoweverBytesArrive(f *testing.F) {
	for _, s := range streams {
		f.Add([]byte(s.input), uint8(s.version))
	}
	f.Fuzz(func(t *testing.T, input []byte, version uint8) {
		v := Version(version % 3)
		atOnce, trickled := decodeAll(bytes.NewReader(input), v), decodeAll(iotest.OneByteReader(bytes.NewReader(input)), v)
		if !slices.Equal(atOnce, trickled) {
			t.Fatalf("%q at once, but %q byte by byte", atOnce, trickled)
		}
	})
}

func FuzzAHeaderStaysOneHeader(f *testing.F) {
	f.Add("a", "b\nforged:1\n\n\x00SEND\n")
	f.Add("a:b\r", `\c:\`)
	f.Fuzz(func(t *testing.T, name, value string) {
		if name == "" || strings.TrimSpace(name) == "content-length" || len(name)+len(value) > MaxHeadSize/4 {
			return
		}
		for _, v := range []Version{V10, V11, V12} {
			encoded := AppendBody(AppendHeader(AppendCommand(nil, Message), v, name, value), "body")
			if bytes.Count(encoded, []byte("\n")) != 4 || bytes.Count(encoded, []byte{0}) != 1 || bytes.Contains(encoded, []byte("\r")) {
				t.Fatalf("%v: %q", v, encoded)
			}
			d := Decoder{Version: v, MaxBody: 4}
			got, _, err := d.Next(encoded)
			if err != nil || len(got.Headers) != 1 || string(got.Body) != "body" {
				t.Fatalf("%v: got %+v, %v", v, got, err)
			}
			if v == V12 && !strings.Contains(name+value, "\x00") && string(got.Get(name)) != value {
				t.Fatalf("got %q", got.Headers)
			}
		}
	})
}
