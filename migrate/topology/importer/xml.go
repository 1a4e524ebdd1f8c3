package importer

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

const maxXMLDepth = 200

// element is an XML element, without namespaces. It knows whether a mapping has taken it, so that the rest can be noted.
// A nil element is one that is absent, and has nothing.
type element struct {
	name, text string
	at         place
	// attributes are elements with only a name and a text, at the line where their element starts.
	attributes, children []*element
	taken                bool
}

// parseXML returns an element that holds the root. It reads no other file, and expands no entity that a file declares.
func parseXML(f File) (*element, error) {
	decoder := xml.NewDecoder(bytes.NewReader(f.Text))
	decoder.CharsetReader = charsetReader
	open, texts := []*element{{at: f.at(1), taken: true}}, [][]byte{nil}
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return nil, f.at(syntax.Line).Errorf("not valid XML: %.200s", syntax.Msg)
		}
		top := len(open) - 1
		switch token := token.(type) {
		case nil:
			if errors.Is(err, io.EOF) {
				return open[0], nil
			}
			return nil, f.at(line).Errorf("%w", err)
		case xml.StartElement:
			if top == maxXMLDepth {
				return nil, f.at(line).Errorf("elements are nested more than %d deep", maxXMLDepth)
			}
			e := &element{name: token.Name.Local, at: f.at(line)}
			for _, a := range token.Attr {
				if a.Name.Space == "" && a.Name.Local != "xmlns" { // the others declare namespaces and schemas
					e.attributes = append(e.attributes, &element{name: a.Name.Local, text: strings.TrimSpace(a.Value), at: e.at})
				}
			}
			open[top].children, open, texts = append(open[top].children, e), append(open, e), append(texts, nil)
		case xml.CharData:
			texts[top] = append(texts[top], token...)
		case xml.EndElement:
			open[top].text, open, texts = string(bytes.TrimSpace(texts[top])), open[:top], texts[:top]
		}
	}
}

func charsetReader(label string, input io.Reader) (io.Reader, error) {
	switch strings.ToLower(label) {
	case "utf-16", "utf8", "us-ascii": // Import has decoded the first
		return input, nil
	case "iso-8859-1", "windows-1252":
		return charmap.Windows1252.NewDecoder().Reader(input), nil
	}
	return nil, errors.New("save the file as UTF-8")
}

// all takes the elements at the end of a path, and those on the way.
func (e *element) all(path ...string) (found []*element) {
	if e == nil {
		return nil
	}
	if len(path) == 0 {
		return []*element{e}
	}
	for _, child := range e.children {
		if child.name == path[0] {
			child.taken, found = true, append(found, child.all(path[1:]...)...)
		}
	}
	return found
}

// child takes the first element at the end of a path.
func (e *element) child(path ...string) *element {
	if e == nil || len(path) == 0 {
		return e
	}
	for _, child := range e.children {
		if child.name == path[0] {
			child.taken = true
			return child.child(path[1:]...)
		}
	}
	return nil
}

// attribute takes an attribute.
func (e *element) attribute(name string) *element {
	if e == nil {
		return nil
	}
	return (&element{children: e.attributes}).child(name)
}

// skip takes all that is in an element, once a note has covered it.
func (e *element) skip() { e.attributes, e.children, e.taken = nil, nil, true }

// vocabulary says what to note of the elements and attributes that a mapping has not taken.
type vocabulary struct {
	// tuning fits the names of those that clients cannot tell from the default.
	tuning *regexp.Regexp
	// advice is by name, for the others.
	advice map[string]string
}

// noteRest notes each thing in e that was not taken, by name alone: a value could be a password.
func (b *builder) noteRest(e *element, v vocabulary) {
	note := func(rest *element, what string) {
		switch advice := v.advice[rest.name]; {
		case advice != "":
			b.Add(leftOut, rest.at, "%s: %s", what, advice)
		case v.tuning.MatchString(rest.name):
			b.Add(ignored, rest.at, "%s", what)
		default:
			b.Add(leftOut, rest.at, "%s", what)
		}
	}
	for _, a := range e.attributes {
		if !a.taken {
			note(a, fmt.Sprintf("%.100s of <%.100s>", a.name, e.name))
		}
	}
	for _, child := range e.children {
		if child.taken {
			b.noteRest(child, v)
		} else {
			note(child, fmt.Sprintf("<%.100s>", child.name))
		}
	}
}

// Advice that several formats give.
const (
	adviceUsers    = `give the file "users" with "rights"`
	adviceBridge   = `"bridges" can move messages to and from another broker`
	adviceListen   = `Busbar serves AMQP and STOMP at each address of "listen", and no other messaging protocol`
	adviceTLS      = `give the file "tls"`
	adviceImport   = "other files are not opened; name them on the command line too"
	adviceOneNode  = "how brokers share their work or stand in for each other does not carry over"
	adviceSoleUser = "a consumer can ask for this with ?consumer.exclusive=true"
)

var placeholder = regexp.MustCompile(`\$\{([^}:]*)(:[^}]*)?\}`)

// text returns a value with its placeholders filled. It reports false for one that is absent, or has been noted as unknown.
func (b *builder) text(e *element) (string, bool) {
	if e == nil {
		return "", false
	}
	known := true
	text := placeholder.ReplaceAllStringFunc(e.text, func(whole string) string {
		name, fallback, hasFallback := strings.Cut(whole[2:len(whole)-1], ":")
		if value, given := b.values[name]; given {
			return value
		}
		if hasFallback {
			b.Add(assumed, e.at, "${%.100s} has its default; --set gives it another value", name)
		} else {
			known = false
			b.Add(leftOut, e.at, "%.100s, and what depends on it: give ${%.100s} a value with --set", e.name, name)
		}
		return fallback
	})
	return text, known
}

// textOr is text for a value that has a default.
func (b *builder) textOr(e *element, otherwise string) string {
	if text, ok := b.text(e); ok {
		return text
	}
	return otherwise
}

// parsed is text for a value of some type. One that does not parse is noted.
func parsed[T any](b *builder, e *element, otherwise T, expected string, parse func(string) (T, error)) T {
	text, ok := b.text(e)
	if !ok {
		return otherwise
	}
	value, err := parse(text)
	if err != nil {
		b.Add(leftOut, e.at, "%.100s: expected %s", e.name, expected)
		return otherwise
	}
	return value
}

func (b *builder) boolean(e *element, otherwise bool) bool {
	return parsed(b, e, otherwise, "true or false", func(text string) (bool, error) { return strconv.ParseBool(strings.ToLower(text)) })
}

// integer takes up to 40 bits, so that milliseconds fit in a time.Duration.
func (b *builder) integer(e *element, otherwise int64) int64 {
	return parsed(b, e, otherwise, "a whole number of up to 12 digits", func(text string) (int64, error) { return strconv.ParseInt(text, 10, 41) })
}

func (b *builder) factor(e *element, otherwise float64) float64 {
	return parsed(b, e, otherwise, "a number", func(text string) (float64, error) {
		f, err := strconv.ParseFloat(text, 64)
		if err == nil && !(f >= 0 && f < 1e9) {
			err = strconv.ErrRange
		}
		return f, err
	})
}

var sizeForm = regexp.MustCompile(`^(?i)(-?\d{1,18}) *(?:([kmg])i?)?b?$`)

// parseSize reads bytes, or units that are powers of 1024. It gives 0 for no limit.
func parseSize(text string) (int64, error) {
	parts := sizeForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, strconv.ErrSyntax
	}
	shift := map[string]int{"k": 10, "m": 20, "g": 30}[strings.ToLower(parts[2])]
	count, err := strconv.ParseInt(parts[1], 10, 61-shift)
	return max(count, 0) << shift, err
}
