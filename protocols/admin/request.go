package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"mime"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/protocols/auth"
)

const (
	maxRequestBytes = 2 << 20
	// maxSendBytes is for a request that holds a message.
	maxSendBytes = 16 << 20
	// maxTokens bounds the memory for a body of tiny values, which take 40 times their size once decoded.
	maxTokens = 250_000

	defaultPageSize, maxPageSize = 100, 1000
)

// call is one request under way.
type call struct {
	*Options
	api     *API
	writer  http.ResponseWriter
	request *http.Request
	grant   *auth.Grant
	query   url.Values
	tab     budget.Tab // for what the reply is made from
}

func invalid(format string, args ...any) error { return core.Errorf(core.Invalid, format, args...) }

func (c *call) readQuery(known []string) (err error) {
	if c.query, err = url.ParseQuery(c.request.URL.RawQuery); err != nil {
		return invalid("the query cannot be read: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(c.query)) {
		if !slices.Contains(known, name) {
			return unknown("query parameter", name, known)
		}
	}
	return nil
}

// unknown is the error for a name that is not among the valid ones.
func unknown(what, typed string, valid []string) error {
	if len(valid) == 0 {
		return invalid("unknown %s %.64q; there are none here", what, typed)
	}
	start := strings.ToLower(typed[:min(len(typed), 64)])
	distance := func(name string) int { return levenshtein.ComputeDistance(start, strings.ToLower(name)) }
	nearest := slices.MinFunc(valid, func(a, b string) int { return distance(a) - distance(b) })
	return invalid("unknown %s %.64q; the nearest valid one is %q (valid here: %s)", what, typed, nearest, strings.Join(valid, ", "))
}

// number reads a query parameter.
func number[T int | uint64](c *call, name string, otherwise, least, most T) (T, error) {
	if !c.query.Has(name) {
		return otherwise, nil
	}
	n, err := strconv.ParseUint(c.query.Get(name), 10, 64)
	if err != nil || n < uint64(least) || n > uint64(most) {
		return 0, invalid("%s must be a whole number from %d to %d", name, least, most)
	}
	return T(n), nil
}

// page is part of a list.
type page[T any] struct {
	Total int `json:"total"`
	Items []T `json:"items"`
}

// pageOf shows the part of a list that the query asks for.
func pageOf[T, Shown any](c *call, all []T, show func(T) Shown) (page[Shown], error) {
	skip, err := number(c, "skip", 0, 0, math.MaxInt32)
	if err != nil {
		return page[Shown]{}, err
	}
	limit, err := number(c, "limit", defaultPageSize, 0, maxPageSize)
	rest := all[min(skip, len(all)):]
	return page[Shown]{len(all), showAll(rest[:min(limit, len(rest))], show)}, err
}

// showAll never returns nil, which JSON would have as null.
func showAll[T, Shown any](all []T, show func(T) Shown) []Shown {
	shown := make([]Shown, len(all))
	for i, each := range all {
		shown[i] = show(each)
	}
	return shown
}

// search returns a test of whether any of some texts has what the query looks for.
func (c *call) search() func(texts ...string) bool {
	wanted := strings.ToLower(c.query.Get("search"))
	return func(texts ...string) bool {
		return wanted == "" || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), wanted) })
	}
}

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
