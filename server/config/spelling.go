package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/admin/typo"
)

// Spelling reads and writes values as a YAML file spells them, for the JSON API.
type Spelling struct{}

// ShowProperties returns all that an entity of the kind has, apart from its keys.
func (Spelling) ShowProperties(kind core.Kind, p core.Properties) map[string]any {
	shown := make(map[string]any, len(properties))
	for _, each := range properties {
		if each.show != nil && each.places&placeOf(kind) != 0 {
			shown[each.yaml] = each.show(&p)
		}
	}
	return shown
}

// ReadProperties returns base with the given values, which are as encoding/json decodes them.
func (Spelling) ReadProperties(kind core.Kind, base core.Properties, given map[string]any) (core.Properties, error) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		found, err := findProperty(kind, name)
		if err != nil {
			return base, err
		}
		// A file says this by leaving the key out.
		if list, isList := given[name].([]any); name == "keys" && (given[name] == nil || isList && len(list) == 0) {
			base.Keys = nil
			continue
		}
		apply, err := readValue(name, given[name], found.read)
		if err != nil {
			return base, err
		}
		apply(&base)
	}
	return base, nil
}

func findProperty(kind core.Kind, name string) (property, error) {
	var valid []string
	for _, p := range properties {
		switch fits := p.places&placeOf(kind) != 0; {
		case p.yaml == "":
		case p.yaml == name && fits:
			return p, nil
		case p.yaml == name:
			return p, fmt.Errorf("%q cannot be set on a %s; it is for %s", name, kind, p.places.entities())
		case fits:
			valid = append(valid, p.yaml)
		}
	}
	closest, _ := typo.Nearest(name, valid)
	return property{}, fmt.Errorf("unknown property %.64q; the nearest valid one is %q", name, closest)
}

// ReadName checks the name of an entity that is to be created, and returns it with / for ~.
func (Spelling) ReadName(kind core.Kind, typed string) (string, error) {
	if kind == core.KindSubscription {
		return readValue("name", typed, subscriptionName)
	}
	return readValue("name", typed, declaredName)
}

// ReadDuration reads a duration of up to 1000 hours. An error starts with the key.
func (Spelling) ReadDuration(key, typed string) (time.Duration, error) {
	return readValue(key, typed, timeout)
}

// ReadAnyDuration reads a duration whose range the caller checks. An error starts with the key.
func (Spelling) ReadAnyDuration(key, typed string) (time.Duration, error) {
	return readValue(key, typed, func(n node) (time.Duration, error) {
		d, err := parseDuration(n)
		if err != nil {
			return 0, n.errorf("expected a duration %s", durationExamples(n))
		}
		return d, nil
	})
}

// ReadSize reads a size in bytes, such as 100MiB. An error starts with the key.
func (Spelling) ReadSize(key, typed string) (int64, error) { return readValue(key, typed, size) }

// ShowDuration is the reverse of ReadDuration.
func (Spelling) ShowDuration(d time.Duration) string { return formatDuration(d) }

var placeInNoFile = regexp.MustCompile(`^:\d+: `)

// readValue gives read a value that comes from no file.
func readValue[T any](key string, value any, read func(node) (T, error)) (result T, err error) {
	var encoded yaml.Node
	if text, isText := value.(string); isText {
		if strings.ToValidUTF8(text, "") != text { // the library would turn it into base64
			return result, fmt.Errorf("%s: the value is not UTF-8", key)
		}
		encoded.SetString(text)
	} else if encoded.Encode(value) != nil {
		return result, fmt.Errorf("%s: the value cannot be read", key)
	}
	if result, err = read(node{}.child(&encoded, key)); err != nil {
		err = errors.New(placeInNoFile.ReplaceAllString(err.Error(), ""))
	}
	return result, err
}
