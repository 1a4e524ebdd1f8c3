package sqlfilter

import (
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"
)

// Strings and quoted names keep their quotes, so no token but a symbol reads as a keyword or operator.
const (
	tokenSymbol lexer.TokenType = iota // an operator, punctuation, or a keyword in upper case
	tokenName
	tokenNumber
	tokenString
	tokenParameter
)

// tokenSource introduces the scanner's tokens to participle. The parsers are handed tokens, not text.
type tokenSource struct{}

func (tokenSource) Symbols() map[string]lexer.TokenType {
	return map[string]lexer.TokenType{
		"EOF": lexer.EOF, "Name": tokenName, "Number": tokenNumber, "String": tokenString, "Parameter": tokenParameter,
	}
}

func (tokenSource) Lex(string, io.Reader) (lexer.Lexer, error) { return nil, errors.ErrUnsupported }

// scanner splits a text into tokens. It also enforces the limits on tokens and nesting, since
// the parser recurses at each parenthesis and Go cannot recover from a stack overflow.
type scanner struct {
	*syntax
	text        string
	pos         lexer.Position
	lastLineEnd int // offset of the last line terminator, or -1
	limits      Limits

	previous    lexer.Token
	tokens      int
	parentheses int // open ones
	prefixes    int // NOTs and signs in a row
}

func newScanner(language *syntax, text string, limits Limits) *scanner {
	return &scanner{
		syntax:      language,
		text:        text,
		pos:         lexer.Position{Line: 1, Column: 1},
		lastLineEnd: strings.LastIndexAny(text, "\r\n"),
		limits:      limits,
	}
}

func (s *scanner) Next() (lexer.Token, error) {
	if err := s.skipBlanks(); err != nil {
		return lexer.Token{}, err
	}
	if s.rest() == "" {
		return lexer.EOFToken(s.pos), nil
	}
	tokenType, length, err := s.measureToken()
	if err != nil {
		return lexer.Token{}, err
	}
	token := lexer.Token{Type: tokenType, Value: s.rest()[:length], Pos: s.pos}
	s.pos.Advance(token.Value)
	for _, keyword := range s.keywords {
		// Equal lengths keep out letters beyond ASCII that fold to it, such as the long s.
		if len(keyword) == length && strings.EqualFold(keyword, token.Value) && s.previous.Value != "." {
			token.Type, token.Value = tokenSymbol, keyword
		}
	}
	return token, s.count(token)
}

func (s *scanner) rest() string { return s.text[s.pos.Offset:] }

// skipBlanks passes over white space and comments. As in Qpid JMS, -- starts a comment only if a
// line terminator follows somewhere; otherwise it is two signs, as in the specification.
func (s *scanner) skipBlanks() error {
	for {
		rest := s.rest()
		length := len(rest) - len(strings.TrimLeft(rest, " \t\f\r\n"))
		switch {
		case s.comments && strings.HasPrefix(rest, "--") && s.pos.Offset < s.lastLineEnd:
			length = strings.IndexAny(rest, "\r\n")
		case s.comments && strings.HasPrefix(rest, "/*"):
			_, after, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				return errorAt(s.pos, "this comment has no closing */")
			}
			length = len(rest) - len(after)
		case length == 0:
			return nil
		}
		s.pos.Advance(rest[:length])
	}
}

func (s *scanner) measureToken() (lexer.TokenType, int, error) {
	rest := s.rest()
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case first == '\'':
		length, err := s.measureQuoted("string")
		return tokenString, length, err
	case first == '"':
		length, err := s.measureQuoted("quoted name")
		return tokenName, length, err
	case s.startsName(first):
		return tokenName, s.measureName(rest), nil
	case strings.HasPrefix(rest, "<>"), strings.HasPrefix(rest, "<="), strings.HasPrefix(rest, ">="):
		return tokenSymbol, 2, nil
	case strings.ContainsRune("=<>+-*/%(),", first):
		return tokenSymbol, 1, nil
	}
	if number := s.number.FindString(rest); number != "" {
		return tokenNumber, len(number), nil
	}
	return s.measureOther(s, first)
}

func (s *scanner) measureName(text string) int {
	return len(text) - len(strings.TrimLeftFunc(text, s.continuesName))
}

func (s *scanner) measureOtherInSelector(first rune) (lexer.TokenType, int, error) {
	if strings.HasPrefix(s.rest(), "!=") {
		return 0, 0, errorAt(s.pos, `expected <> for "not equal", found "!="`)
	}
	return 0, 0, errorAt(s.pos, "the character %q may appear only in a 'string' or a \"quoted name\"", first)
}

func (s *scanner) measureOtherInSQL(first rune) (lexer.TokenType, int, error) {
	rest := s.rest()
	switch {
	case strings.HasPrefix(rest, "!="):
		return tokenSymbol, 2, nil
	case first == '.' || first == ';':
		return tokenSymbol, 1, nil
	case first == '@' && s.measureName(rest[1:]) > 0:
		return tokenParameter, 1 + s.measureName(rest[1:]), nil
	case first == '[':
		length, err := s.measureQuoted("name")
		return tokenName, length, err
	}
	return 0, 0, errorAt(s.pos, "the character %q may appear here only in a 'string' or a [bracketed name]", first)
}

// measureQuoted finds the end of a token in quotes or brackets, within which a doubled closing one stands for one.
func (s *scanner) measureQuoted(what string) (int, error) {
	rest := s.rest()
	quote, length := rest[0], 0
	if quote == '[' {
		quote = ']'
	}
	for length == 0 || length < len(rest) && rest[length] == quote {
		inside := strings.IndexByte(rest[length+1:], quote)
		if inside < 0 {
			return 0, errorAt(s.pos, "this %s has no closing %c", what, quote)
		}
		length += inside + 2
	}
	return length, nil
}

// unquote returns a copy, so that a key left in an Index does not keep a long selector in memory.
func unquote(token string) string {
	quote := token[len(token)-1:]
	return strings.Clone(strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote))
}

// startsName and continuesName follow Java's identifiers.
func startsName(r rune) bool {
	return unicode.IsLetter(r) || unicode.In(r, unicode.Sc, unicode.Pc, unicode.Nl)
}

func continuesName(r rune) bool {
	return startsName(r) || unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Cf)
}

func (s *scanner) count(token lexer.Token) error {
	s.tokens++
	if isAny(token, "NOT", "+", "-") && !endsOperand(s.previous) {
		s.prefixes++
	} else {
		s.prefixes = 0
	}
	switch token.Value {
	case "(":
		s.parentheses++
	case ")":
		s.parentheses = max(0, s.parentheses-1)
	}
	s.previous = token

	if s.tokens > s.limits.Tokens {
		return errorAt(token.Pos, "over the limit of %d tokens (names, literals and operators)", s.limits.Tokens)
	}
	if s.parentheses+s.prefixes > s.limits.Nesting {
		return errorAt(token.Pos, "over the filter-nesting limit of %d levels (parentheses, NOTs and signs)", s.limits.Nesting)
	}
	return nil
}

func isAny(token lexer.Token, symbols ...string) bool { return slices.Contains(symbols, token.Value) }

func endsOperand(token lexer.Token) bool {
	return token.Type != tokenSymbol || isAny(token, ")", "TRUE", "FALSE", "NULL")
}
