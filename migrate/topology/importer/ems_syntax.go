package importer

import (
	"errors"
	"strings"
	"unicode"
)

// field is a word of a line in a file of TIBCO EMS, with the value after its = if it has one.
type field struct {
	name, value string
	hasValue    bool
}

func isFieldBreak(r rune) bool { return r == ',' || unicode.IsSpace(r) }

// splitFields splits a line at commas and blanks. Double quotes keep those in a name or value.
func splitFields(line string) (all []field, err error) {
	for {
		if line = strings.TrimLeftFunc(line, isFieldBreak); line == "" || line[0] == '#' {
			return all, nil
		}
		var f field
		if f.name, line, err = cutWord(line, "="); err != nil {
			return nil, err
		}
		if line, f.hasValue = strings.CutPrefix(strings.TrimLeftFunc(line, unicode.IsSpace), "="); f.hasValue {
			if f.value, line, err = cutWord(strings.TrimLeftFunc(line, unicode.IsSpace), ""); err != nil {
				return nil, err
			}
		}
		all = append(all, f)
	}
}

// cutWord reads what is in quotes, or else up to a break or one of the further characters.
func cutWord(text, further string) (word, rest string, err error) {
	if !strings.HasPrefix(text, `"`) {
		end := strings.IndexFunc(text, func(r rune) bool { return isFieldBreak(r) || strings.ContainsRune(further, r) })
		if end < 0 {
			end = len(text)
		}
		return text[:end], text[end:], nil
	}
	// A double quote within a selector's own 'string' does not end it.
	inString := false
	for i := 1; i < len(text); i++ {
		if inString = inString != (text[i] == '\''); text[i] == '"' && !inString {
			return text[1:i], text[i+1:], nil
		}
	}
	if word, rest, closed := strings.Cut(text[1:], `"`); closed {
		return word, rest, nil
	}
	return "", "", errors.New("a quote is not closed")
}
