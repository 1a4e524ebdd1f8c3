package sqlfilter

import (
	"fmt"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"
)

// explainSyntax says what should have stood where the parser stopped. The parser's own message
// names Go types, so this reads the tokens up to there, which are known to be good.
func explainSyntax(language *syntax, tokens *lexer.PeekingLexer, stop lexer.Position) *Error {
	var (
		last, beforeLast lexer.Token
		unclosed         []string // "(", "IN" or "BETWEEN", innermost last
	)
	innermost := func() string {
		if len(unclosed) == 0 {
			return ""
		}
		return unclosed[len(unclosed)-1]
	}
	for tokens.Peek().Pos.Offset < stop.Offset {
		beforeLast, last = last, *tokens.Next()
		switch {
		case last.Type != tokenSymbol: // BETWEEN is a name in Service Bus SQL
		case isAny(last, "IN", "BETWEEN"), isAny(last, "(") && !isAny(beforeLast, "IN"):
			unclosed = append(unclosed, last.Value)
		case isAny(last, ")"), isAny(last, "AND") && innermost() == "BETWEEN":
			unclosed = unclosed[:len(unclosed)-1]
		}
	}

	found := "the end"
	if token := tokens.Peek(); !token.EOF() {
		found = excerpt(token.Value)
	}
	return errorAt(stop, "expected %s, found %s", language.expectedAfter(beforeLast, last, innermost()), found)
}

func expectedInSelector(beforeLast, last lexer.Token, unclosed string) string {
	switch {
	case isAny(last, "IS"):
		return "NULL or NOT NULL"
	case isAny(last, "NOT") && isAny(beforeLast, "IS"):
		return "NULL"
	case isAny(last, "NOT") && endsOperand(beforeLast):
		return "BETWEEN, IN or LIKE"
	case isAny(last, "IN"):
		return `"(" and a list of strings`
	case isAny(last, "LIKE", "ESCAPE"), unclosed == "IN" && !endsOperand(last):
		return "a string in single quotes"
	case !endsOperand(last):
		return `a name, a value or "("`
	case unclosed == "IN":
		return `"," or ")"`
	case unclosed == "BETWEEN":
		return "AND and the upper bound of BETWEEN"
	}
	next := "AND, OR"
	if last.Type == tokenName && (beforeLast.Value == "" || isAny(beforeLast, "(", "AND", "OR", "NOT")) {
		next = "an operator" // the name starts a test, which most likely goes on
	}
	if unclosed == "(" {
		return next + ` or ")"`
	}
	return next + " or the end"
}

func expectedInSQLFilter(beforeLast, last lexer.Token, unclosed string) string {
	switch {
	case isAny(last, "."):
		return "a property name"
	case isAny(last, "NOT") && endsOperand(beforeLast):
		return "IN or LIKE"
	case isAny(last, "IN"):
		return `"(" and a list of values`
	case isAny(last, "EXISTS"):
		return `"(" and a property name`
	case isAny(last, "IS"), isAny(last, "NOT") && isAny(beforeLast, "IS"), endsOperand(last):
		return expectedInSelector(beforeLast, last, unclosed)
	}
	return `a name, a value or "("`
}

func expectedInSQLAction(beforeLast, last lexer.Token, unclosed string) string {
	switch {
	case isAny(last, "", ",", ";") && unclosed == "":
		return "SET or REMOVE"
	case isAny(last, "SET", "REMOVE", ".") && last.Type == tokenSymbol:
		return "a property name"
	case !endsOperand(last):
		return `a name, a value or "("`
	case unclosed != "":
		return `an operator or ")"`
	case isAny(beforeLast, "SET"):
		return `"="`
	case isAny(beforeLast, "."):
		return `"=" after the property of a SET, or the end of the statement`
	}
	return `";", SET, REMOVE or the end`
}

// excerpt quotes the start of a user's text, so that it is safe to put in a message or a log.
func excerpt(text string) string {
	const longest = 40
	if utf8.RuneCountInString(text) > longest {
		return fmt.Sprintf("%.*q...", longest, text)
	}
	return fmt.Sprintf("%q", text)
}
