package sqlfilter

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"unicode/utf8"
)

// record is the message type of these tests.
type record map[string]Value

func bindRecord(name string) func(record) Value {
	return func(r record) Value { return r[name] }
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func mustCompile(t failer, text string) *Filter[record] {
	t.Helper()
	f, err := CompileSelector(text, bindRecord, Limits{})
	if err != nil {
		t.Fatalf("%s: %v", excerpt(text), err)
	}
	return f
}

const converting = "convert_string_expressions:"

var sample = record{
	"price": String("10.5"), "flag": String("True"),
	"n": Int(7), "zero": Int(0), "min": Int(math.MinInt64), "max": Int(math.MaxInt64),
	"f": Float(1.1), "bigFloat": Float(1 << 24), "d": Double(1.1), "bigDouble": Double(1 << 53), "nan": Double(math.NaN()),
	"s": String("red"), "digits": String("7"), "empty": String(""), "quote": String("o'k"),
	"accents": String("é€😀"), "wild": String(`_5%\`),
	"yes": Bool(true), "no": Bool(false), "blob": Opaque(),
	"$a": Int(1), "_a": Int(1), "inés": Int(1), "in$x": Int(1), "iſ": Int(1), "a-b": Int(1), `a"b`: Int(1), "AND": Int(1),
}

func TestEvaluation(t *testing.T) {
	for topic, cases := range map[string]map[truth][]string{
		"literals": {isTrue: {
			"n = 7L", "n = 07", "035 = 29", "0x1d = 29", "0X1DL = 29", "0xe = 14", "0b111 = n", "1_000 = 1000", "zero = 0L",
			"0xFFFFFFFFFFFFFFFF = -1", "min = -9223372036854775808L", "max = +9223372036854775807",
			"n = 7.", "n = .7e1", "n = 70E-1", "n = 7d", "n = 7F", "n = 0x1.cp2", "09.5 = 9.5", "1_0.5 = 10.5", "-57.9E3 = -57900",
			"quote = 'o''k'", "empty = ''", "yes = true", "no <> TRUE", "TRUE",
		}},
		"names": {
			isTrue:    {"$a = _a", "inés = in$x", "iſ = 1", `"a-b" = "a""b"`, `"AND" = 1`, `"n" = n`},
			isUnknown: {"N = 7"},
		},
		"blanks and case": {isTrue: {
			"n\t=\f7\r\nand s iS nOt NuLl", "n=7AND yes", "n /* = 1 */ = 7", "n = 7 -- or not\n", "-- why\ryes",
			"n--1 = 8", "s <> '/* -- */'\n",
		}},
		"logic": {
			isTrue:    {"yes OR absent", "absent OR yes", "yes OR yes AND no", "NOT no AND yes", "NOT n = 8", "NOT NOT yes", "(n > 1) = yes"},
			isFalse:   {"no AND absent", "absent AND no", "(yes OR yes) AND no", "NOT yes AND no", "NOT NOT NOT yes"},
			isUnknown: {"absent", "NOT absent", "yes AND absent", "no OR absent", "no OR NULL", "n", "NOT s", "(NOT NOT n) = n"},
		},
		"null": {
			isTrue:    {"absent IS NULL", "empty IS NOT NULL", "blob IS NOT NULL", "absent + 1 IS NULL"},
			isFalse:   {"absent IS NOT NULL", "zero IS NULL"},
			isUnknown: {"absent = absent", "absent <> 1", "-absent < 1", "absent + s = 1", "absent NOT IN ('a')", "absent NOT LIKE 'a'", "absent NOT BETWEEN 1 AND 2"},
		},
		"unlike types": {
			isTrue: {"NOT digits = 7"},
			isFalse: {
				"digits = 7", "digits <> 7", "digits > 1", "s >= s", "yes >= yes", "yes = 1", "blob = blob", "blob <> blob",
				"digits + 1 > 0", "+digits = digits", "digits BETWEEN 5 AND 10", "digits NOT BETWEEN 1 AND 2",
				"n IN ('7')", "n NOT IN ('a')", "n LIKE '7'", "n NOT LIKE 'a'",
			},
		},
		"arithmetic": {
			isTrue: {
				"-n + 2 * 3 = -1", "n - 2 - 1 = 4", "(n + 1) * 2 = 16", "n / 2 = 3", "-n / 2 = -3", "n / 2.0 = 3.5", "-n % 3 = -1", "7.5 % 2 = 1.5",
				"max + 1 = min", "min / -1 = min", "min % -1 = 0", "-min = min", "n / 0.0 > max", "1 / -0.0 < 0", "-0.0 = 0",
			},
			isUnknown: {"n / zero = 0", "n % 0 = 0"},
		},
		"promotion": {
			isTrue: {
				"f = 1.1f", "f > d", "d = 1.1", "bigFloat = 16777217", "bigFloat + 1 = bigFloat", "bigFloat + 1.0 > bigFloat",
				"bigDouble = 9007199254740993", "max <> 9223372036854775806", "nan <> nan",
				"bigFloat = 1 OR bigFloat = 2 OR bigFloat = 3 OR bigFloat = 4 OR bigFloat = 16777217",
			},
			isFalse: {"f = 1.1", "bigFloat = 16777217.0", "nan = nan", "nan >= 0", "nan NOT BETWEEN 1 AND 2"},
		},
		"ActiveMQ's prefixes": {
			isTrue: {
				"hyphenated_props:a-b = 1", "hyphenated_props:n - 1 = 6", "hyphenated_props:convert_string_expressions:a-b < digits",
				converting + "hyphenated_props: a-b < digits", converting + "digits = 7", converting + "7.0 = digits", converting + "digits <> 8",
				converting + "digits BETWEEN 6.5 AND 10", converting + "digits = n", converting + "n = '7'", converting + "n IN ('1', '7')",
				converting + "digits * 2 = 14", converting + "digits = '7'", converting + "price > 10", converting + "flag = TRUE",
				converting + "s = FALSE", converting + "yes = 'true'", converting + "digits = 1 OR digits = 'x' OR digits = 7",
			},
			isFalse:   {converting + "s = 7", converting + "s <> 7", converting + "empty = 0", converting + "digits = '7.0'", converting + "yes = 1"},
			isUnknown: {"a-b = 1", converting + "absent = 1"},
		},
		"between and in": {
			isTrue:  {"n BETWEEN 7 AND 7", "n BETWEEN 1 AND 9 AND yes", "n NOT BETWEEN 8 AND absent", "s IN ('a', 'red')", "s NOT IN ('RED')"},
			isFalse: {"n BETWEEN 9 AND 1", "n BETWEEN 8 AND absent", "s IN ('a', 'b', 'c', 'd', 'e')", "s NOT IN ('a', 'b', 'c', 'd', 'red')"},
		},
		"like": {
			isTrue: {
				"s LIKE 'red'", "s LIKE 'r_d'", "s LIKE '%r%e%d%'", "empty LIKE '%%'", "empty LIKE ''", "accents LIKE '___'", "accents LIKE '%€_'",
				`wild LIKE '\__\%\\' ESCAPE '\'`, `wild LIKE '%\' ESCAPE '\'`, "wild LIKE 'é_5é%_' ESCAPE 'é'", "s LIKE 'red' ESCAPE 'r'", "s NOT LIKE 'r.d'",
			},
			isFalse: {"s LIKE 're'", "s LIKE 'RED'", "s LIKE 're%ed'", "accents LIKE '%____'", "empty LIKE '_'", "s LIKE 'r!%' ESCAPE '!'"},
		},
	} {
		for want, texts := range cases {
			for _, text := range texts {
				f := mustCompile(t, text)
				if got := f.test(sample).truth; got != want || f.Matches(sample) != (want == isTrue) {
					t.Errorf("%s: %s = %v, want %v", topic, text, got, want)
				}
				if n := testing.AllocsPerRun(5, func() { f.Matches(sample) }); n != 0 {
					t.Errorf("%s: %s allocates %v times", topic, text, n)
				}
			}
		}
	}
}

func (t truth) String() string { return [...]string{"false", "unknown", "failed", "true"}[t] }

func TestBlankSelectorMatchesEverything(t *testing.T) {
	for _, text := range []string{"", " \n", "/* none */", converting} {
		if f := mustCompile(t, text); f != nil || !f.Matches(sample) {
			t.Errorf("%q is a filter", text)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"a =":                     `1:4 expected a name, a value or "(", found the end`,
		"a == 1":                  `1:4 expected a name, a value or "(", found "="`,
		"a = 1 AND\n  OR b":       `2:3 expected a name, a value or "(", found "OR"`,
		"é + * 2":                 `1:5 expected a name, a value or "(", found "*"`,
		"NOT = 0":                 `1:5 expected a name, a value or "(", found "="`,
		"escape = 0":              `1:1 expected a name, a value or "(", found "ESCAPE"`,
		"()":                      `1:2 expected a name, a value or "(", found ")"`,
		"a 'x'":                   `1:3 expected an operator or the end, found "'x'"`,
		"a = 1 b = 2":             `1:7 expected AND, OR or the end, found "b"`,
		"a = 1)":                  `1:6 expected AND, OR or the end, found ")"`,
		"1 < a < 3":               `1:7 expected AND, OR or the end, found "<"`,
		"(a BETWEEN 1 AND 2":      `1:19 expected AND, OR or ")", found the end`,
		"(a IN ('x')":             `1:12 expected AND, OR or ")", found the end`,
		"a BETWEEN (1) OR 2":      `1:15 expected AND and the upper bound of BETWEEN, found "OR"`,
		"a NOT NULL":              `1:7 expected BETWEEN, IN or LIKE, found "NULL"`,
		"a IS 1":                  `1:6 expected NULL or NOT NULL, found "1"`,
		"a IS NOT TRUE":           `1:10 expected NULL, found "TRUE"`,
		"a IN 'x'":                `1:6 expected "(" and a list of strings, found "'x'"`,
		"a IN ()":                 `1:7 expected a string in single quotes, found ")"`,
		"a NOT IN (1, 2)":         `1:11 expected a string in single quotes, found "1"`,
		"a IN ('x',)":             `1:11 expected a string in single quotes, found ")"`,
		"a IN ('x' 'y')":          `1:11 expected "," or ")", found "'y'"`,
		"a LIKE 7":                `1:8 expected a string in single quotes, found "7"`,
		"a LIKE 'x' ESCAPE":       `1:18 expected a string in single quotes, found the end`,
		"a LIKE 'x' ESCAPE 'ab'":  `1:19 expected one character after ESCAPE, found "ab"`,
		"a != 1":                  `1:3 expected <> for "not equal", found "!="`,
		"a.b = 1":                 `1:2 the character '.' may appear only in a 'string' or a "quoted name"`,
		"a = \x1b":                `1:5 the character '\x1b' may appear only in a 'string' or a "quoted name"`,
		"a = 'it''s":              `1:5 this string has no closing '`,
		`"a = 1`:                  `1:1 this quoted name has no closing "`,
		"a /*/":                   `1:3 this comment has no closing */`,
		"a = 9223372036854775808": `1:5 the number "9223372036854775808" is outside the range of a long`,
		"a = 1e999":               `1:5 the number "1e999" is outside the range of a double`,
		"a = 09":                  `1:5 the number "09" starts with 0, so it is octal and cannot contain 8 or 9`,
		"a = 1.5L":                `1:5 "1.5L" is not a valid number`,
		"NULL = 0":                `1:1 nothing compares with NULL; use IS NULL or IS NOT NULL`,
		"a <> NULL":               `1:6 nothing compares with NULL; use IS NULL or IS NOT NULL`,
		"TRUE = 0":                `1:8 expected a condition, found a number`,
		"a > 'x'":                 `1:5 expected a number, found a string, which only = and <> can compare`,
		"a <= TRUE":               `1:6 expected a number, found a condition, which only = and <> can compare`,
		"a BETWEEN 'x' AND 'y'":   `1:11 expected a number, found a string, which only = and <> can compare`,
		"a + 'x' = b":             `1:5 expected a number, found a string`,
		"a + 1":                   `1:1 expected a condition, found a number`,
		"a OR 'x'":                `1:6 expected a condition, found a string`,
		"1 LIKE 'x'":              `1:1 expected a string, found a number`,
		"a = '\xff'":              `0:0 it is not valid UTF-8`,

		"a = 1 " + strings.Repeat("b", 99): `1:7 expected AND, OR or the end, found "` + strings.Repeat("b", 40) + `"...`,
	} {
		_, err := CompileSelector(text, bindRecord, Limits{})
		refusal, ok := errors.AsType[*Error](err)
		if !ok {
			t.Errorf("%q: got %v, want %s", text, err, want)
		} else if got := fmt.Sprintf("%d:%d %s", refusal.Line, refusal.Column, refusal.Reason); got != want {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("(", n) + "yes" + strings.Repeat(")", n) }
	for _, c := range []struct {
		text   string
		limits Limits
		want   string // empty if the text is accepted
	}{
		{text: nested(1000)},
		{text: nested(1001), want: "invalid selector at line 1, column 1001: over the filter-nesting limit of 1000 levels"},
		{text: nested(100_000), want: "nesting limit of 1000"},
		{text: strings.Repeat("NOT ", 1000) + "yes"},
		{text: strings.Repeat("NOT ", 1001) + "yes", want: "nesting limit of 1000"},
		{text: strings.Repeat("-+", 501) + "n = 1", want: "nesting limit of 1000"},
		{text: strings.Repeat("(NOT no) AND ", 2000) + "yes"},
		{text: strings.Repeat("1 + ", 5000) + "n = 5007"},
		{text: strings.Repeat("1+", 50_001), want: "limit of 100000 tokens"},
		{text: strings.Repeat(" ", 1<<20+1), want: "invalid selector: its 1048577 bytes are over the filter-length limit of 1048576"},
		{text: "(n - 1 = 6)", limits: Limits{Length: 11, Tokens: 7, Nesting: 1}},
		{text: "(n - 1 = 6)", limits: Limits{Length: 10}, want: "length limit of 10"},
		{text: "(n - 1 = 6)", limits: Limits{Tokens: 6}, want: "limit of 6 tokens"},
		{text: "(n + -1 = 6)", limits: Limits{Nesting: 1}, want: "nesting limit of 1 "},
	} {
		f, err := CompileSelector(c.text, bindRecord, c.limits)
		if c.want == "" && (err != nil || !f.Matches(sample)) || c.want != "" && !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", excerpt(c.text), err, c.want)
		}
	}
}

func replyID(i int) string {
	return fmt.Sprintf("Camel-ID-orders-service-host-1700000000000-0-%012d", i)
}

func replyChain(terms int) string {
	tests := make([]string, terms)
	for i := range tests {
		tests[i] = "JMSCorrelationID='" + replyID(i) + "'"
	}
	return strings.Join(tests, " OR ")
}

func TestOrChainReadsItsFieldOnce(t *testing.T) {
	reads := 0
	f, err := CompileSelector(replyChain(5000), func(string) func(string) Value {
		return func(id string) Value { reads++; return String(id) }
	}, Limits{})
	if err != nil {
		t.Fatal(err)
	}
	if !f.Matches(replyID(4999)) || f.Matches(replyID(5000)) || reads != 2 {
		t.Errorf("wrong result, or %d reads for 2 messages", reads)
	}
}

// A matcher that backtracks would not finish this.
func TestLikeWithManyWildcards(t *testing.T) {
	f := mustCompile(t, "s LIKE '"+strings.Repeat("%a_", 200)+"%b'")
	text := strings.Repeat("a", 100_000)
	if f.Matches(record{"s": String(text)}) || !f.Matches(record{"s": String(text + "b")}) {
		t.Error("wrong result")
	}
}

func FuzzCompileSelector(f *testing.F) {
	for _, seed := range []string{
		"n = 7 AND (s IN ('red', 'it''s') OR NOT yes)", `wild NOT LIKE '%\__%' ESCAPE '\'`, "-n % 0x3 BETWEEN .5e1 AND 07L",
		"\"a-b\" IS NOT NULL /* c */ -- d\n", "f = 1.1f OR f = 2", converting + "hyphenated_props:a-b = '1' OR s = 2",
	} {
		f.Add(seed, "é\xff_")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		filter, err := CompileSelector(text, bindRecord, Limits{})
		if err != nil {
			if _, ok := errors.AsType[*Error](err); !ok || !utf8.ValidString(err.Error()) || strings.ContainsAny(err.Error(), "\r\n") {
				t.Fatalf("unfit refusal %q", err)
			}
			return
		}
		var index Index[record, int]
		index.Add(1, filter)
		for _, r := range []record{sample, {"s": String(value), "wild": String(value)}} {
			if routed := len(index.AppendMatches(nil, r)) == 1; routed != filter.Matches(r) {
				t.Fatalf("the index and the filter disagree on %v", r)
			}
		}
	})
}

func BenchmarkCompileOrChain(b *testing.B) {
	for _, terms := range []int{1, 500, 5000} {
		text := replyChain(terms)
		b.Run(fmt.Sprint(terms), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				mustCompile(b, text)
			}
		})
	}
}

func BenchmarkMatchOrChain(b *testing.B) {
	f, r := mustCompile(b, replyChain(5000)), record{"JMSCorrelationID": String(replyID(4999))}
	b.ReportAllocs()
	for b.Loop() {
		if !f.Matches(r) {
			b.Fatal("no match")
		}
	}
}
