package config

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/busbar-mq/busbar/protocols/admin/typo"
)

// node is a value with its place in the file. The zero node stands for a key that is absent.
type node struct {
	*yaml.Node
	file string
	line int
	key  string // the nearest key above it; empty at the top
	// json is set in the emulator's format, which .NET reads: there, keys ignore case
	// and a null member counts as absent.
	json bool
}

// keys maps each key that a mapping may have to the function that takes its value.
type keys map[string]func(node) error

func (n node) child(value *yaml.Node, key string) node {
	line := value.Line
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	return node{Node: value, file: n.file, line: line, key: key, json: n.json}
}

// pick returns the one of two wordings that goes with the file's format.
func (n node) pick(forYAML, forJSON string) string {
	if n.json {
		return forJSON
	}
	return forYAML
}

func (n node) source() string {
	return fmt.Sprintf("%s:%d", n.file, n.line)
}

func (n node) errorf(format string, args ...any) error {
	place := n.source()
	if n.key != "" {
		place += ": " + n.key
	}
	return fmt.Errorf("%s: %w", place, fmt.Errorf(format, args...))
}

func (n node) present() bool {
	return n.Node != nil
}

func (n node) isNull() bool {
	return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}

// pairs yields the keys and values of n, if it is a mapping.
func (n node) pairs() iter.Seq2[node, node] {
	return func(yield func(key, value node) bool) {
		if n.Kind != yaml.MappingNode {
			return
		}
		for pair := range slices.Chunk(n.Content, 2) {
			key := n.child(pair[0], n.key)
			if !yield(key, n.child(pair[1], key.Value)) {
				return
			}
		}
	}
}

// is reports whether n, which is a key, has the given name.
func (n node) is(name string) bool {
	return n.Value == name || n.json && strings.EqualFold(n.Value, name)
}

// keyNamed finds a key that has a value.
func (n node) keyNamed(name string) (key node, found bool) {
	for key, value := range n.pairs() {
		if key.is(name) && !value.isNull() {
			return key, true
		}
	}
	return node{}, false
}

func (n node) checkMapping() error {
	if n.Kind == yaml.MappingNode || n.isNull() {
		return nil
	}
	return n.errorf("expected %s", n.pick(`lines of "key: value", with a space after the colon`, "an object in { }"))
}

// mapping hands the value of each key in n to its function. Null is an empty mapping.
func (n node) mapping(known keys, required ...string) error {
	if err := n.checkMapping(); err != nil {
		return fmt.Errorf("%w; valid keys: %s", err, known)
	}
	firstLines := make(map[string]int)
	for key, value := range n.pairs() {
		name, ok := known.find(key)
		if !ok {
			return key.unknownKey(known)
		}
		if n.json && value.isNull() {
			continue
		}
		if first, seen := firstLines[name]; seen {
			return key.errorf("the key %q is already set on line %d", name, first)
		}
		firstLines[name] = key.line
		if err := known[name](value); err != nil {
			return err
		}
	}
	for _, key := range required {
		if _, seen := firstLines[key]; !seen {
			return n.errorf("this entry has no %q", key)
		}
	}
	return nil
}

var keyForm = regexp.MustCompile(`^[A-Za-z_ -]+$`)

func (n node) unknownKey(known keys) error {
	if n.ShortTag() == "!!merge" {
		return n.errorf(`merge keys (<<) are not supported; share settings through "defaults"`)
	}
	closest, near := typo.Nearest(n.Value, known.names())
	switch {
	case near && keyForm.MatchString(n.Value):
		return n.errorf("unknown key %q; the nearest valid key is %q", n.Value, closest)
	case n.json:
		return n.errorf("unknown key %.64q; the nearest valid key is %q (valid here: %s)", n.Value, closest, known)
	}
	// A slip of punctuation can turn a password into a key, so in YAML only a near miss is quoted.
	return n.errorf("unknown key in column %d; the nearest valid key is %q (valid here: %s)", n.Column, closest, known)
}

func (k keys) find(key node) (name string, ok bool) {
	for name := range k {
		if key.is(name) {
			return name, true
		}
	}
	return "", false
}

func (k keys) names() []string {
	return slices.Sorted(maps.Keys(k))
}

func (k keys) String() string {
	return strings.Join(k.names(), ", ")
}

// list reads each item of n. Null is an empty list.
func list[T any](n node, read func(node) (T, error)) ([]T, error) {
	if !n.present() {
		return nil, nil
	}
	if n.Kind != yaml.SequenceNode && !n.isNull() {
		return nil, n.errorf("expected %s", n.pick(`a list, each entry starting with "- "`, "a list in [ ]"))
	}
	var items []T
	for _, value := range n.Content {
		item, err := read(n.child(value, n.key))
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// filledList refuses an empty list, where that could be meant in two ways. The advice says what to write.
func filledList[T any](n node, read func(node) (T, error), advice string) ([]T, error) {
	items, err := list(n, read)
	if err == nil && len(items) == 0 {
		return nil, n.errorf("the list is empty; %s", advice)
	}
	return items, err
}

func into[T any](field *T, read func(node) (T, error)) func(node) error {
	return func(n node) (err error) {
		*field, err = read(n)
		return err
	}
}

// keep saves a value to be read later, when what it depends on is known.
func keep(field *node) func(node) error {
	return func(n node) error {
		*field = n
		return nil
	}
}

// ignore takes a value that has no effect on this broker.
func ignore(node) error { return nil }

// unique makes read refuse a value that it has returned before.
func unique(read func(node) (string, error)) func(node) (string, error) {
	return uniqueBy(func(value string) string { return value }, read)
}

// uniqueBy is like unique, but compares what identity makes of the values.
func uniqueBy(identity func(string) string, read func(node) (string, error)) func(node) (string, error) {
	firstLines := make(map[string]int)
	return func(n node) (string, error) {
		value, err := read(n)
		if err != nil {
			return "", err
		}
		if first, seen := firstLines[identity(value)]; seen {
			return "", n.errorf("duplicate of the entry on line %d", first)
		}
		firstLines[identity(value)] = n.line
		return value, nil
	}
}
