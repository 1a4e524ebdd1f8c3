package admin

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/busbar-mq/busbar/protocols/bridge"
)

type object = map[string]any

var described = sync.OnceValue(func() (root object) {
	if err := yaml.Unmarshal(description, &root); err != nil {
		panic(err)
	}
	return root
})

// part follows keys, and any reference on the way.
func part(value any, keys ...string) object {
	found, _ := value.(object)
	if reference, ok := found["$ref"].(string); ok {
		found = part(described(), strings.Split(reference, "/")[1:]...)
	}
	if len(keys) == 0 {
		return found
	}
	return part(found[keys[0]], keys[1:]...)
}

func conforms(request *http.Request, got reply) error {
	kind := got.Header().Get("Content-Type")
	responses := part(described(), "paths", request.Pattern, strings.ToLower(request.Method), "responses")
	response := part(responses, strconv.Itoa(got.Code))
	switch {
	case got.Code >= 400:
		response = part(described(), "components", "responses", "Error")
	case responses == nil:
		return nil
	}
	content := part(response, "content", kind)
	if response == nil || kind != "" && content == nil {
		return fmt.Errorf("it has no reply %d of type %q", got.Code, kind)
	}
	if !strings.HasSuffix(kind, "json") {
		return nil
	}
	for _, line := range got.lines() {
		if err := fits(line, part(content, "schema")); err != nil {
			return err
		}
	}
	return nil
}

// fits checks the parts of JSON Schema that the description uses, and allows no field that it lacks.
func fits(value any, schema object) error {
	if schema == nil {
		return fmt.Errorf("it is not described")
	}
	if choices, ok := schema["enum"].([]any); ok && !slices.Contains(choices, value) {
		return fmt.Errorf("%v is not among %v", value, choices)
	}
	if len(schema) == 0 {
		return nil
	}
	kind := "null"
	switch value := value.(type) {
	case string:
		kind = "string"
	case bool:
		kind = "boolean"
	case json.Number:
		if kind = "integer"; schema["type"] == "number" {
			kind = "number"
		}
	case []any:
		kind = "array"
		for _, item := range value {
			if err := fits(item, part(schema, "items")); err != nil {
				return err
			}
		}
	case object:
		kind = "object"
		for name, item := range value {
			of := part(schema, "properties", name)
			if of == nil {
				of = part(schema, "additionalProperties")
			}
			if err := fits(item, of); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	if want, ok := schema["type"].(string); ok && want != kind {
		return fmt.Errorf("it is of type %s, not %s", kind, want)
	}
	return nil
}

func TestRoutesAreThoseDescribed(t *testing.T) {
	served, listed := map[string][]string{}, map[string][]string{}
	for _, r := range routes() {
		served[r.method+" "+r.path] = slices.Sorted(slices.Values(r.parameters))
	}
	for path, item := range part(described(), "paths") {
		for method, operation := range part(item) {
			if method == "parameters" {
				continue
			}
			var names []string
			parameters, _ := part(operation)["parameters"].([]any)
			for _, parameter := range parameters {
				names = append(names, part(parameter)["name"].(string))
			}
			slices.Sort(names)
			listed[strings.ToUpper(method)+" "+path] = names
		}
	}
	all := maps.Clone(served)
	maps.Copy(all, listed)
	for name := range all {
		a, isServed := served[name]
		b, isListed := listed[name]
		if isServed != isListed || !slices.Equal(a, b) {
			t.Errorf("%s: served %t with %v, described %t with %v", name, isServed, a, isListed, b)
		}
	}
	if got := newRig(t).get("openapi.yaml").Body.String(); got != string(description) {
		t.Error("the description is not served as it is")
	}
}

func TestRequestsHaveTheFieldsDescribed(t *testing.T) {
	for name, body := range map[string]any{
		"NewEntity": newEntity{}, "EntityUpdate": entityUpdate{}, "Rule": ruleView{}, "Headers": headers{}, "NewMessage": newMessage{},
		"Removal": removal{}, "Resubmission": resubmission{}, "Sample": sample{}, "Trial": trial{}, "NewBridge": bridge.Spec{},
		"NewFault": newFault{}, "ClockMove": clockMove{},
	} {
		fields, _ := jsonFields(reflect.TypeOf(body))
		slices.Sort(fields)
		if want := slices.Sorted(maps.Keys(part(described(), "components", "schemas", name, "properties"))); !slices.Equal(fields, want) {
			t.Errorf("%s has %v, but is described with %v", name, fields, want)
		}
	}
	if counts := part(described(), "components", "schemas", "Counts", "properties"); !slices.Equal(slices.Sorted(maps.Keys(counts)), slices.Sorted(maps.Keys(measures))) {
		t.Error("a list cannot be sorted by each count")
	}
	newRig(t).get("properties").has("queue.lock-duration", "1m", "topic.lock-duration", "null")
}
