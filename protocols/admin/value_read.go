package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/protocols/admin/scalar"
)

// read encodes one of the values of a request.
func (all values) read(name string) (encoding.Value, error) {
	value, err := readValue(all[name])
	if err != nil {
		return nil, invalid("the value of %.100q: %v", name, err)
	}
	return value, nil
}

func readValue(given any) (encoding.Value, error) {
	switch given := given.(type) {
	case nil:
		return encoding.AppendNull(nil), nil
	case bool:
		return encoding.Bool(given), nil
	case string:
		return encoding.String(given), nil
	case json.Number:
		if strings.ContainsAny(string(given), ".eE") {
			return readTyped("double", given)
		}
		return readTyped("long", given)
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(given)) {
			if key != "type" && key != "value" {
				return nil, unknown("field", key, []string{"type", "value"})
			}
		}
		kind, _ := given["type"].(string)
		return readTyped(kind, given["value"])
	}
	return nil, errors.New(`it must be a string, a number, a boolean, null, or an object with "type" and "value"`)
}

func readTyped(kind string, given any) (encoding.Value, error) {
	if types := scalar.Types(); !slices.Contains(types, kind) {
		return nil, unknown("type", kind, types)
	}
	switch given.(type) {
	case string, bool, json.Number:
		if value, ok := scalar.Parse(kind, fmt.Sprint(given)); ok {
			return value, nil
		}
	case nil:
		if kind == "null" {
			return encoding.AppendNull(nil), nil
		}
	}
	return nil, fmt.Errorf("it is not a valid %s", kind)
}
