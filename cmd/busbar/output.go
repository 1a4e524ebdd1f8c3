package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"
)

// output prints a command's results, for people or as JSON. A write error is kept until flush.
type output struct {
	out    *bufio.Writer
	errOut io.Writer
	json   bool
}

func newOutput(cmd *cobra.Command) *output {
	return &output{bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10), cmd.ErrOrStderr(), cmd.Flag("json").Value.String() == "true"}
}

func (o *output) flush() error { return o.out.Flush() }

// close flushes, and returns the first error.
func (o *output) close(err error) error { return cmp.Or(err, o.flush()) }

// line prints one line, whatever its arguments hold.
func (o *output) line(format string, args ...any) {
	fmt.Fprintln(o.out, oneLine(fmt.Sprintf(format, args...)))
}

// note tells people something that is not a result.
func (o *output) note(format string, args ...any) {
	if !o.json {
		fmt.Fprintln(o.errOut, oneLine(fmt.Sprintf(format, args...)))
	}
}

// result prints value as JSON, or else a line.
func (o *output) result(value any, format string, args ...any) error {
	if !o.json {
		o.line(format, args...)
		return nil
	}
	text, err := json.Marshal(value)
	o.jsonLine(string(text))
	return err
}

// jsonLine prints compact JSON. It escapes the characters that JSON lets through and terminals act on.
func (o *output) jsonLine(text string) {
	fmt.Fprintln(o.out, replaceRunes(strings.TrimSpace(text), isInvisible, func(piece string) (escaped string) {
		for _, unit := range utf16.Encode([]rune(piece)) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	}))
}

// details prints an object with a line for each field.
func (o *output) details(value gjson.Result) {
	if o.json {
		o.jsonLine(value.Raw)
		return
	}
	o.fields("", value)
}

func (o *output) fields(indent string, value gjson.Result) {
	const step = "  "
	number := 0
	value.ForEach(func(key, field gjson.Result) bool {
		label := indent + key.Str + ":"
		if number++; value.IsArray() {
			label = indent + strconv.Itoa(number) + ":"
		}
		switch {
		case isTyped(field):
			o.line("%s %s", label, typedValue(field))
		case field.Raw == "{}" || field.Raw == "[]" || field.Type == gjson.Null:
		case field.Type == gjson.JSON:
			o.line("%s", label)
			o.fields(indent+step, field)
		case strings.Contains(field.Str, "\n"):
			o.line("%s", label)
			for line := range strings.Lines(field.Str) {
				o.line("%s| %s", indent+step, strings.TrimSuffix(line, "\n"))
			}
		default:
			o.line("%s %s", label, cmp.Or(field.String(), `""`))
		}
		return true
	})
}

// isTyped reports whether v is one of the API's typed values.
func isTyped(v gjson.Result) bool {
	return v.IsObject() && v.Get("type").Type == gjson.String && !v.Get("size").Exists() // a body has a type too
}

// typedValue shows a value so that 20 and "20" differ.
func typedValue(v gjson.Result) string {
	if d, ok := timeSpan(v); ok {
		return d.String() + " (duration)"
	}
	value := v.Get("value")
	var items []string
	switch kind := v.Get("type").Str; kind {
	case "null":
		return kind
	case "string":
		return strconv.QuoteToGraphic(value.Str)
	case "boolean", "long":
		return value.String()
	case "map":
		for _, pair := range value.Array() {
			items = append(items, typedValue(pair.Get("key"))+": "+typedValue(pair.Get("value")))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case "list", "array", "described":
		for _, item := range value.Array() {
			items = append(items, typedValue(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	default:
		return value.String() + " (" + kind + ")"
	}
}

// timeSpan reads a duration of the Azure SDKs and of rules, which AMQP has no type for.
func timeSpan(v gjson.Result) (time.Duration, bool) {
	const tick, mostTicks = 100 * time.Nanosecond, math.MaxInt64 / 100
	if v.Get("type").Str != "described" || v.Get("value.0.value").Str != "com.microsoft:timespan" || v.Get("value.1.type").Str != "long" {
		return 0, false
	}
	ticks := v.Get("value.1.value").Int()
	return time.Duration(ticks) * tick, -mostTicks <= ticks && ticks <= mostTicks
}
