package importer

import (
	"errors"
	"strings"
	"unicode"
)

// keyword is a word of an MQSC command, in upper case, with the value in parentheses after it.
type keyword struct {
	name, value string
	at          place
}

// eachCommand joins lines into commands, and splits those into keywords. A command that is not valid comes with the error.
//
// A line that ends in + goes on at the first character of the next that is not blank, and one that ends in - at its
// very start. A line that starts with * is a comment, even within a command, where dmpmqcfg puts some.
func eachCommand(f File, visit func([]keyword, place, error)) {
	var (
		c    commandText
		trim bool
	)
	for number, line := range f.lines {
		line = strings.TrimRightFunc(line, unicode.IsSpace)
		unindented := strings.TrimLeftFunc(line, unicode.IsSpace)
		if strings.HasPrefix(line, "*") || len(c.text) == 0 && (unindented == "" || unindented[0] == '*') {
			continue
		}
		if trim {
			line = unindented
		}
		c.starts, c.lines = append(c.starts, len(c.text)), append(c.lines, number)
		if trim = strings.HasSuffix(line, "+"); trim || strings.HasSuffix(line, "-") {
			c.text = append(c.text, line[:len(line)-1]...)
			continue
		}
		c.text = append(c.text, line...)
		c.finish(f, visit)
	}
	c.finish(f, visit)
}

// commandText is a command's lines, joined.
type commandText struct {
	text          []byte
	starts, lines []int // the offset and the number of each line
}

func (c *commandText) finish(f File, visit func([]keyword, place, error)) {
	var all []keyword
	text, line := string(c.text), 0
	for rest := text; ; {
		rest = strings.TrimLeftFunc(rest, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if rest == "" || rest[0] == ';' {
			if all != nil {
				visit(all, all[0].at, nil)
			}
			if all = nil; rest == "" {
				break
			}
			rest = rest[1:]
			continue
		}
		for line+1 < len(c.starts) && c.starts[line+1] <= len(text)-len(rest) {
			line++
		}
		k, after, err := cutKeyword(rest)
		if k.at = f.at(c.lines[line]); err != nil {
			visit(nil, k.at, err)
			break
		}
		all, rest = append(all, k), after
	}
	c.text, c.starts, c.lines = c.text[:0], c.starts[:0], c.lines[:0]
}

// cutKeyword folds a value to upper case, but for what is in quotes.
func cutKeyword(text string) (k keyword, rest string, err error) {
	rest = strings.TrimLeftFunc(text, func(r rune) bool { return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) })
	if k.name = strings.ToUpper(text[:len(text)-len(rest)]); k.name == "" {
		return k, "", errors.New("expected a keyword")
	}
	rest, hasValue := strings.CutPrefix(strings.TrimLeftFunc(rest, unicode.IsSpace), "(")
	if !hasValue {
		return k, rest, nil
	}
	var value strings.Builder
	for depth := 1; ; {
		end := strings.IndexAny(rest, "'()")
		if end < 0 {
			return k, "", errors.New("a ( has no )")
		}
		value.WriteString(strings.ToUpper(strings.TrimSpace(rest[:end])))
		mark := rest[end]
		switch rest = rest[end+1:]; {
		case mark == '\'':
			if rest, err = cutQuoted(rest, &value); err != nil {
				return k, "", err
			}
			continue
		case mark == '(':
			depth++
		case depth == 1:
			k.value = strings.TrimRight(value.String(), " ") // MQ pads with blanks
			return k, rest, nil
		default:
			depth--
		}
		value.WriteByte(mark)
	}
}

// cutQuoted reads up to a closing quote. Two quotes stand for one.
func cutQuoted(text string, value *strings.Builder) (rest string, err error) {
	for doubled := true; doubled; {
		part, after, closed := strings.Cut(text, "'")
		if !closed {
			return "", errors.New("a quote is not closed")
		}
		value.WriteString(part)
		if text, doubled = strings.CutPrefix(after, "'"); doubled {
			value.WriteByte('\'')
		}
	}
	return text, nil
}
