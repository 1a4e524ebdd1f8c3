package sqlfilter

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

// This file writes names and values as Service Bus SQL that reads back the same.

var (
	plainNameForm = regexp.MustCompile(`^[A-Za-z]\w*$`)
	reservedNames = slices.Concat(sharedKeywords, []string{"EXISTS", "SET", "REMOVE", "SYS", "USER", "P", "PROPERTY", "NEWID"})
)

// QuoteName returns the name of a user property, in brackets if it needs them.
func QuoteName(name string) string {
	if plainNameForm.MatchString(name) && !slices.Contains(reservedNames, strings.ToUpper(name)) {
		return name
	}
	return "[" + strings.ReplaceAll(name, "]", "]]") + "]"
}

func quoteString(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// SQL returns v as a constant. There are none for times, UUIDs, infinities and NaN.
func (v Value) SQL() (string, error) {
	switch f := math.Float64frombits(v.bits); {
	case v.kind == kindString:
		return quoteString(v.text), nil
	case v == Int(math.MinInt64): // whose digits alone are out of range
		return "(-9223372036854775807 - 1)", nil
	case v.kind == kindNull, v.kind == kindBool, v.kind == kindInt:
		return v.literal(), nil
	case v.isNumber() && !math.IsInf(f, 0) && !math.IsNaN(f):
		digits, exponent, scaled := strings.Cut(strconv.FormatFloat(f, 'g', -1, 64), "e")
		if !strings.Contains(digits, ".") {
			digits += ".0"
		}
		if scaled {
			digits += "E" + strings.TrimPrefix(exponent, "+")
		}
		return digits, nil
	}
	return "", fmt.Errorf("there is no constant for %s", v.describe())
}

// InlineParameters returns a filter or action that compiles, with constants in place of its parameters.
func InlineParameters(text string, parameters Parameters) (string, error) {
	var (
		inlined strings.Builder
		copied  int
		names   = newSQLBuilder(text, parameters, Limits{})
		tokens  = newScanner(&sqlActionSyntax, text, Limits{}.withDefaults())
	)
	for {
		token, err := tokens.Next()
		if err != nil || token.Type == lexer.EOF {
			return inlined.String() + text[copied:], sqlActionSyntax.refusal(err)
		}
		if token.Type != tokenParameter {
			continue
		}
		value, err := parameters[names.parameterName(token)].SQL()
		if err != nil {
			return "", fmt.Errorf("the parameter %s: %w", excerpt(token.Value), err)
		}
		inlined.WriteString(text[copied:token.Pos.Offset] + value)
		copied = token.Pos.Offset + len(token.Value)
	}
}
