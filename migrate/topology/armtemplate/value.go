package armtemplate

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/busbar-mq/busbar/migrate/topology"
)

// A value is nil, a bool, an int64, a float64, a string, a []any, an *Object or an Unknown.

// Unknown stands for a value that only a deployment, or the user, can tell.
type Unknown struct {
	Why string
	// Partial, if it is not "", is a string with Gap in place of each part that is unknown.
	Partial string
}

// Gap is in no template, since a file with it is not text.
const Gap = "\x00"

func unknownf(format string, args ...any) Unknown { return Unknown{Why: fmt.Sprintf(format, args...)} }

// Object is a JSON object. Resource Manager ignores letter case in names. A nil Object is empty.
type Object struct {
	Members []Member
	index   map[string]int // of a large one, once it is searched
}

// Member is a name and a value, with the line of the name.
type Member struct {
	Name  string
	Value any
	Place topology.Place
}

// All returns the members.
func (o *Object) All() []Member {
	if o == nil {
		return nil
	}
	return o.Members
}

// Find returns the first member of that name.
func (o *Object) Find(name string) (Member, bool) {
	const small = 32
	if len(o.All()) <= small {
		for _, m := range o.All() {
			if strings.EqualFold(m.Name, name) {
				return m, true
			}
		}
		return Member{}, false
	}
	if o.index == nil {
		o.index = make(map[string]int, len(o.Members))
		for i := len(o.Members) - 1; i >= 0; i-- {
			o.index[strings.ToLower(o.Members[i].Name)] = i
		}
	}
	i, found := o.index[strings.ToLower(name)]
	if !found {
		return Member{}, false
	}
	return o.Members[i], true
}

// Get returns a member's value, or nil.
func (o *Object) Get(name string) any {
	m, _ := o.Find(name)
	return m.Value
}

// Object returns a member's value if that is an object.
func (o *Object) Object(name string) *Object {
	inner, _ := o.Get(name).(*Object)
	return inner
}

const maxDepth = 200

// The library's message can go on to quote a string, which may be a secret.
var jsonErrorForm = regexp.MustCompile(`^hujson: line \d+, column \d+: ([^:]{0,100})`)

// Parse reads a template or a parameter file: JSON with comments, trailing commas and line breaks in strings.
func Parse(file string, text []byte) (*Object, error) {
	p := parser{file: file, text: text, line: 1}
	flat, err := p.flatten()
	if err != nil {
		return nil, err
	}
	top, err := hujson.Parse(flat)
	if err != nil {
		var line, column int
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column) // or else it is line 1
		offset := 0
		for ; line > 1 && offset < len(flat); line-- {
			offset += bytes.IndexByte(flat[offset:], '\n') + 1
		}
		reason := append(jsonErrorForm.FindStringSubmatch(err.Error()), "", "its syntax")[1]
		return nil, p.at(min(offset+max(column-1, 0), len(text))).Errorf("not valid JSON: %s", reason)
	}
	object, ok := p.convert(top).(*Object)
	if !ok {
		return nil, p.at(len(text)).Errorf("expected a JSON object")
	}
	return object, nil
}

// parser counts lines as it goes through the text, forwards.
type parser struct {
	file         string
	text         []byte
	offset, line int
}

func (p *parser) at(offset int) topology.Place {
	p.line, p.offset = p.line+bytes.Count(p.text[p.offset:offset], []byte("\n")), offset
	return topology.Place{File: p.file, Line: p.line}
}

var errTooDeep = fmt.Errorf("values are nested more than %d deep", maxDepth)

// flatten returns the text with spaces for the line breaks and tabs in strings. It bounds nesting, as the library recurses.
func (p *parser) flatten() ([]byte, error) {
	flat, depth, inString := append(bytes.Clone(p.text), '\n'), 0, false
	for i := 0; i < len(flat); i++ {
		switch c := flat[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString && (c == '\n' || c == '\t'):
			flat[i] = ' '
		case inString:
		case bytes.HasPrefix(flat[i:], []byte("//")):
			i += bytes.IndexByte(flat[i:], '\n')
		case bytes.HasPrefix(flat[i:], []byte("/*")):
			comment, _, _ := bytes.Cut(flat[i+2:], []byte("*/"))
			i += len(comment) + 3
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return nil, p.at(i).Errorf("%w", errTooDeep)
			}
		}
	}
	return flat, nil
}

func (p *parser) convert(v hujson.Value) any {
	switch value := v.Value.(type) {
	case *hujson.Object:
		object := &Object{Members: make([]Member, len(value.Members))}
		for i, m := range value.Members {
			object.Members[i].Place = p.at(m.Name.StartOffset)
			object.Members[i].Name, _ = p.convert(m.Name).(string)
			object.Members[i].Value = p.convert(m.Value)
		}
		return object
	case *hujson.Array:
		array := make([]any, len(value.Elements))
		for i, element := range value.Elements {
			array[i] = p.convert(element)
		}
		return array
	case hujson.Literal:
		return convertLiteral(value)
	}
	return nil
}

func convertLiteral(l hujson.Literal) any {
	switch l.Kind() {
	case '"':
		if text := l.String(); !strings.Contains(text, Gap) {
			return text
		}
		return unknownf("it has the character U+0000")
	case 't', 'f':
		return l.Bool()
	case '0':
		if whole, err := strconv.ParseInt(string(l), 10, 64); err == nil {
			return whole
		}
		return l.Float()
	}
	return nil
}

// parseValue reads any JSON value from a string.
func parseValue(text string) any {
	holder, err := Parse("", []byte(`{"v":`+text+"\n}"))
	if err != nil || len(holder.Members) != 1 {
		return unknownf("it is not valid JSON")
	}
	return holder.Members[0].Value
}
