package traffic

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// lines makes a file of words such as a (the ID, and the body too), a:x (another body), :x (no ID) and r/a (in queue r).
func lines(words string) string {
	var file strings.Builder
	for word := range strings.FieldsSeq(words) {
		queue, rest, ok := strings.Cut(word, "/")
		if !ok {
			queue, rest = "q", word
		}
		id, body, ok := strings.Cut(rest, ":")
		if !ok {
			body = id
		}
		if fmt.Fprintf(&file, `{"queue":%q,"text":%q`, queue, body); id != "" {
			fmt.Fprintf(&file, `,"properties":{"message-id":%q}`, id)
		}
		file.WriteString("}\n")
	}
	return file.String()
}

func compareFiles(t tester, first, second string, o CompareOptions) *Comparison {
	t.Helper()
	reader := func(file string) *Reader { return NewReader(strings.NewReader(file), "f") }
	c, err := Compare(context.Background(), reader(first), reader(second), o)
	check(t, err)
	check(t, c.Describe(reader(first), reader(second), o))
	return c
}

func TestEachKindOfDifference(t *testing.T) {
	for _, c := range []struct{ first, second, want string }{
		{"", "", ""},
		{"a b c", "a b c", ""},
		{"a b c", "a c", "lost 2 0"},
		{"a b", "", "lost 1 0, lost 2 0"},
		{"a b c", "a b c b b", "doubled 2 4, doubled 2 5"},
		{"a b c d", "b c d a", "reordered 2 1"},
		{"a b c d", "d a b c", "reordered 4 1"},
		{"a b c", "a b:x c", "changed 2 2"},
		{"a", "a b", "added 0 2"},
		{"a:1 a:2 a:3", "a:1 a:3", "lost 2 0"},
		{"a a", "a a", ""},
		{"a", "a:x a:x", "doubled 1 2, changed 1 1"},
		{":x :y", ":x :z :x", "lost 2 0, doubled 1 3, added 0 2"},
		{"q/a r/b q/c", "r/b q/a q/c", ""},
		{"q/a r/b", "r/a r/b", "lost 1 0, added 0 1"},
		{"old/a old/b", "new/a new/b", ""},
	} {
		var got []string
		for _, d := range compareFiles(t, lines(c.first), lines(c.second), CompareOptions{Examples: 10}).Examples {
			got = append(got, fmt.Sprint(d.Kind, " ", d.FirstLine, " ", d.SecondLine))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%q, then %q: got %q, want %q", c.first, c.second, got, c.want)
		}
	}
}

func TestWhatCountsAsAChange(t *testing.T) {
	line := func(rest string) string { return `{"queue":"q","properties":{"message-id":"a"},` + rest + "}" }
	for _, c := range []struct {
		first, second string
		ignore        []string
		want          []Change
	}{
		{first: `"text":"x"`, second: `"text":"x","time":"2030-01-01T00:00:00Z","sequenceNumber":9,"state":"deferred","header":{"ttl":5,"delivery-count":1},` +
			`"deliveryAnnotations":{"a":1},"annotations":{"x-opt-busbar-via":"b"},"applicationProperties":{}`},
		{first: `"value":{"type":"map","value":{"a":1,"b":2}}`, second: `"value":{"type":"map","value":{"b":2,"a":{"type":"amqp","value":"gQAAAAAAAAAB"}}}`},
		{first: `"value":{"type":"map","value":{"a":1,"b":2}}`, second: `"value":{"type":"map","value":{"a":2,"b":1}}`, want: []Change{{Part: "body"}}},
		{first: `"sequences":[[1,2]]`, second: `"sequences":[[2,1]]`, want: []Change{{Part: "body"}}},
		{first: `"text":"x"`, second: `"value":{"type":"binary","value":"eA=="}`, want: []Change{{Part: "body"}}},
		{first: `"text":"x"`, second: `"text":"x","state":"dead-letter","header":{"priority":5}`, want: []Change{
			{"dead-letter", "", "true"}, {"header.priority", `{"type":"ubyte","value":4}`, `{"type":"ubyte","value":5}`},
		}},
		{first: `"applicationProperties":{"n":1,"m":1}`, second: `"applicationProperties":{"n":{"type":"int","value":1}}`, ignore: []string{"m"}, want: []Change{
			{"applicationProperties.n", "1", `{"type":"int","value":1}`},
		}},
	} {
		var want []Difference
		if c.want != nil {
			want = []Difference{{Changed, 1, 1, "q", "a", c.want}}
		}
		got := compareFiles(t, line(c.first), line(c.second), CompareOptions{Examples: 1, Ignore: c.ignore}).Examples
		if !slices.EqualFunc(got, want, func(a, b Difference) bool { return reflect.DeepEqual(a, b) }) {
			t.Errorf("%s, then %s: got %+v", c.first, c.second, got)
		}
	}
}

func TestSpillingFindsWhatWasDone(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		var first, second, late []string
		want := map[Kind]int64{Lost: 0, Doubled: 0, Reordered: 0, Changed: 0, Added: 0}
		for i, kind := range rapid.SliceOfN(rapid.SampledFrom(append([]Kind{"", ""}, Kinds...)), 0, 30).Draw(t, "kinds") {
			id, other := fmt.Sprint(i), fmt.Sprint("o", i)
			switch first = append(first, id); kind {
			case "":
				second = append(second, id)
				continue
			case Doubled:
				second, late = append(second, id), append(late, id)
			case Reordered:
				first, second = append(first, other), append(second, other, id)
			case Changed:
				second = append(second, id+":x")
			case Added:
				second = append(second, other, id)
			}
			want[kind]++
		}
		a, b := lines(strings.Join(first, " ")), lines(strings.Join(append(second, late...), " "))
		got := compareFiles(t, a, b, CompareOptions{Examples: 2, runLength: rapid.IntRange(1, 9).Draw(t, "run")})
		if !reflect.DeepEqual(got.Counts, want) {
			t.Fatalf("got %v, want %v", got.Counts, want)
		}
		if inMemory := compareFiles(t, a, b, CompareOptions{Examples: 2}); !reflect.DeepEqual(got, inMemory) {
			t.Fatalf("got %+v, but without spilling %+v", got, inMemory)
		}
	})
}

func TestAComparisonThatCannotSpillFails(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	reader := func() *Reader { return NewReader(strings.NewReader(lines("a b c")), "f") }
	if _, err := Compare(t.Context(), reader(), reader(), CompareOptions{runLength: 2}); err == nil || !strings.Contains(err.Error(), "temporary files") {
		t.Error(err)
	}
}
