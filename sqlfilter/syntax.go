package sqlfilter

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// syntax is what the scanner and the refusals need to know of a language.
type syntax struct {
	subject                   string // what a text in it is called
	keywords                  []string
	comments                  bool
	number                    *regexp.Regexp
	startsName, continuesName func(rune) bool
	// measureOther measures or refuses a token that the languages do not share.
	measureOther  func(s *scanner, first rune) (lexer.TokenType, int, error)
	expectedAfter func(beforeLast, last lexer.Token, unclosed string) string
}

var (
	sharedKeywords = []string{"AND", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE"}

	selectorSyntax   = newSelectorSyntax(continuesName)
	hyphenatedSyntax = newSelectorSyntax(func(r rune) bool { return r == '-' || continuesName(r) })
	sqlFilterSyntax  = newSQLSyntax("SQL filter", expectedInSQLFilter, "EXISTS")
	sqlActionSyntax  = newSQLSyntax("SQL action", expectedInSQLAction, "SET", "REMOVE")
)

func newSelectorSyntax(continuesName func(rune) bool) syntax {
	return syntax{
		subject:       "selector",
		keywords:      slices.Concat(sharedKeywords, []string{"BETWEEN"}),
		comments:      true,
		number:        numberSyntax,
		startsName:    startsName,
		continuesName: continuesName,
		measureOther:  (*scanner).measureOtherInSelector,
		expectedAfter: expectedInSelector,
	}
}

func newSQLSyntax(subject string, expectedAfter func(_, _ lexer.Token, _ string) string, keywords ...string) syntax {
	return syntax{
		subject:       subject,
		keywords:      slices.Concat(sharedKeywords, keywords),
		number:        decimalSyntax,
		startsName:    unicode.IsLetter,
		continuesName: func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) },
		measureOther:  (*scanner).measureOtherInSQL,
		expectedAfter: expectedAfter,
	}
}

// refusal names the language in err, which may be nil.
func (s *syntax) refusal(err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		refusal.subject = s.subject
	}
	return err
}

func newParser[Root any]() func() *participle.Parser[Root] {
	return sync.OnceValue(func() *participle.Parser[Root] {
		return participle.MustBuild[Root](participle.Lexer(tokenSource{}), participle.UseLookahead(0))
	})
}

// Parsing takes hundreds of times a text's size in memory, so long ones take turns. Huge ones, which can take
// a second each, have a line of their own, so that a crowd of them holds up no filter of a likely size.
const longText, hugeText = 2 << 10, 16 << 10

var parsingLong, parsingHuge sync.Mutex

func scan(language *syntax, text string, limits Limits) (*lexer.PeekingLexer, error) {
	limits = limits.withDefaults()
	if len(text) > limits.Length {
		return nil, &Error{Reason: fmt.Sprintf("its %d bytes are over the filter-length limit of %d", len(text), limits.Length)}
	}
	if !utf8.ValidString(text) {
		return nil, &Error{Reason: "it is not valid UTF-8"}
	}
	return lexer.Upgrade(newScanner(language, text, limits))
}

// parse returns nil with an error, and for a text that has no tokens.
func parse[Root any](parser *participle.Parser[Root], language *syntax, text string, limits Limits) (*Root, error) {
	if len(text) > hugeText {
		parsingHuge.Lock()
		defer parsingHuge.Unlock()
	} else if len(text) > longText {
		parsingLong.Lock()
		defer parsingLong.Unlock()
	}
	tokens, err := scan(language, text, limits)
	if err != nil || tokens.Peek().EOF() {
		return nil, err
	}
	start := *tokens
	root, err := parser.ParseFromLexer(tokens)
	if failure, ok := errors.AsType[participle.Error](err); ok {
		err = explainSyntax(language, &start, failure.Position())
	}
	if err != nil {
		return nil, err
	}
	return root, nil
}
