package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/busbar-mq/busbar/migrate"
)

// printable escapes, as Go would, whatever could steer a terminal: invalid UTF-8
// and control characters other than newline and tab.
func printable(text string) string {
	return escape(text, func(r rune) bool {
		return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
	})
}

// oneLine escapes, as Go would, all that is not visible text or a space.
func oneLine(text string) string { return escape(text, isInvisible) }

func escape(text string, unsafe func(rune) bool) string {
	return replaceRunes(text, unsafe, func(piece string) string { return strings.Trim(strconv.QuoteToASCII(piece), `"`) })
}

// replaceRunes replaces each unsafe character, and each byte that is not UTF-8. Visible ASCII is always safe.
func replaceRunes(text string, unsafe func(rune) bool, replace func(piece string) string) string {
	var out strings.Builder
	copied := 0
	for i, size := 0, 0; i < len(text); i += size {
		if size = 1; isVisibleASCII(rune(text[i])) {
			continue
		}
		var r rune
		if r, size = utf8.DecodeRuneInString(text[i:]); unsafe(r) || r == utf8.RuneError && size == 1 {
			out.WriteString(text[copied:i])
			out.WriteString(replace(text[i : i+size]))
			copied = i + size
		}
	}
	if copied == 0 {
		return text
	}
	out.WriteString(text[copied:])
	return out.String()
}

func isVisibleASCII(r rune) bool { return ' ' <= r && r <= '~' }

func isInvisible(r rune) bool { return !unicode.IsGraphic(r) }

func plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func countOfMessages(n int64) string { return plural(n, "message") }

var formatBytes = migrate.FormatBytes
