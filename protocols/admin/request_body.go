package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/busbar-mq/busbar/core"
)

const (
	maxRequestBytes = 2 << 20
	// maxSendBytes is for a request that holds a message.
	maxSendBytes = 16 << 20
	// maxTokens bounds the memory for a body of tiny values, which take 40 times their size once decoded.
	maxTokens = 250_000
)

// decode reads the request's body into a struct. Its errors quote no value, which could be a secret.
func (c *call) decode(into any, limit int64) error {
	// No web page can send this type to another origin unasked.
	if kind, _, _ := mime.ParseMediaType(c.request.Header.Get("Content-Type")); kind != "application/json" {
		return &refusal{http.StatusUnsupportedMediaType, "invalid", "the Content-Type must be application/json"}
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.writer, c.request.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return core.Errorf(core.TooLarge, "the body of this request may have at most %d bytes", limit)
	}
	if core.CodeOf(err) == core.OverLimit {
		return err
	}
	if err != nil {
		return invalid("the body cannot be read: %v", err)
	}
	return decodeJSON(body, into)
}

func decodeJSON(body []byte, into any) error {
	if !utf8.Valid(body) {
		return invalid("the body is not valid UTF-8")
	}
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return invalid("the body must be a JSON object")
	}
	if hasTooManyTokens(body) {
		return core.Errorf(core.TooLarge, "the body may have at most %d names, values and brackets", maxTokens)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	err := decoder.Decode(into)
	if err == nil {
		if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
			return invalid("the body must hold one JSON object and nothing else")
		}
		return nil
	}
	var loose any
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(body, &loose)); ok {
		return invalid("the body is not valid JSON at byte %d", syntax.Offset)
	}
	if err := findUnknownField(loose, reflect.TypeOf(into)); err != nil {
		return err
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid("%.200s must be %s", wrong.Field, jsonTypeOf(wrong.Type))
	}
	return invalid("the body cannot be read: %v", err)
}

// hasTooManyTokens counts up to the first mistake, which decoding then names.
func hasTooManyTokens(body []byte) bool {
	// Counting costs as much as decoding. Each of these marks brings at most three tokens, so most bodies cannot have enough.
	marks := 0
	for _, mark := range []byte("{[,:") {
		marks += bytes.Count(body, []byte{mark})
	}
	if 3*marks < maxTokens {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	for range maxTokens + 1 {
		if _, err := decoder.Token(); err != nil {
			return false
		}
	}
	return true
}

// findUnknownField finds what the decoder refuses without saying what it would have taken.
func findUnknownField(value any, t reflect.Type) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if items, ok := value.([]any); ok && t.Kind() == reflect.Slice {
		for _, item := range items {
			if err := findUnknownField(item, t.Elem()); err != nil {
				return err
			}
		}
	}
	object, ok := value.(map[string]any)
	if !ok || t.Kind() != reflect.Struct {
		return nil
	}
	names, types := jsonFields(t)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key) })
		if i < 0 {
			return unknown("field", key, names)
		}
		if err := findUnknownField(object[key], types[i]); err != nil {
			return err
		}
	}
	return nil
}

func jsonFields(t reflect.Type) (names []string, types []reflect.Type) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names, types = append(names, name), append(types, field.Type)
		}
	}
	return names, types
}

func jsonTypeOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	}
	if t == reflect.TypeFor[instant]() {
		return "a time in a string"
	}
	return "a whole number that is neither negative nor too large"
}
