package traffic

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/zeebo/xxh3"
)

// Kind is a way in which two files can differ.
type Kind string

// The kinds of difference.
const (
	// Lost is a message of the first file that the second lacks.
	Lost Kind = "lost"
	// Doubled is a further copy, in the second file, of a message that both have.
	Doubled Kind = "doubled"
	// Reordered is a message that the second file has ahead of the one that it follows in the first.
	Reordered Kind = "reordered"
	// Changed is a message that both have, but not alike.
	Changed Kind = "changed"
	// Added is a message that only the second file has.
	Added Kind = "added"
)

// Kinds lists them all.
var Kinds = []Kind{Lost, Doubled, Reordered, Changed, Added}

// IgnoreEntity is the name to ignore so that messages match wherever they were found.
const IgnoreEntity = "entity"

// CompareOptions tune a comparison.
type CompareOptions struct {
	// Ignore names fields, annotations and properties that may differ, or "body", "dead-letter" or IgnoreEntity.
	Ignore []string
	// Examples is how many differences of each kind are listed.
	Examples int

	runLength int
}

// Comparison is what came of comparing two files.
type Comparison struct {
	// First and Second count the messages in each file.
	First  int64          `json:"first"`
	Second int64          `json:"second"`
	Counts map[Kind]int64 `json:"counts"`
	// Examples are the earliest differences of each kind.
	Examples []Difference `json:"examples"`
}

// Difference is one message that differs. Describe fills in all but its kind and lines.
type Difference struct {
	Kind Kind `json:"kind"`
	// A line is 0 for a file that does not have the message.
	FirstLine  int64    `json:"firstLine,omitempty"`
	SecondLine int64    `json:"secondLine,omitempty"`
	Entity     string   `json:"entity,omitempty"`
	MessageID  string   `json:"messageId,omitempty"`
	Changes    []Change `json:"changes,omitempty"`
}

// Differences counts those of all kinds.
func (c *Comparison) Differences() (count int64) {
	for _, n := range c.Counts {
		count += n
	}
	return count
}

// The words of a message's row: its place, two of its identity, two of its digest, and its line.
const (
	wordPlace    = 0
	endOfID      = 3
	endOfContent = 5
	wordLine     = 5
)

// comparer sorts both files' rows and walks them side by side. First it pairs the messages that are
// alike, and then, of those left, the ones with the same ID. Last it sorts the pairs back into order.
type comparer struct {
	CompareOptions
	result   Comparison
	examples map[Kind][]Difference
	// from is the first word that counts: it passes over the place if each file has only one.
	from int

	all, left [2]sorter
	// pairs holds rows of a place, a line of the first file, and one of the second.
	pairs sorter
}

// Compare finds how the second file differs from the first. It needs the same memory for any
// number of messages, and temporary files for many.
func Compare(ctx context.Context, first, second *Reader, o CompareOptions) (*Comparison, error) {
	c := &comparer{CompareOptions: o, result: Comparison{Counts: map[Kind]int64{}, Examples: []Difference{}}, examples: map[Kind][]Difference{}}
	sorters := []*sorter{&c.all[0], &c.all[1], &c.left[0], &c.left[1], &c.pairs}
	for _, s := range sorters {
		s.runLength = cmp.Or(o.runLength, defaultRunLength)
		defer s.close()
	}
	if err := c.readBoth(ctx, first, second); err != nil {
		return nil, err
	}
	for _, step := range []func(){c.pairAlike, c.pairChanged, c.checkOrder} {
		step()
		for _, s := range sorters {
			if err := cmp.Or(s.err, context.Cause(ctx)); err != nil {
				return nil, err
			}
		}
	}
	for _, kind := range Kinds {
		c.result.Counts[kind] += 0 // so that each is listed
		c.result.Examples = append(c.result.Examples, c.examples[kind]...)
	}
	return &c.result, nil
}

func (c *comparer) readBoth(ctx context.Context, first, second *Reader) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var several [2]bool
	read := func(i int, r *Reader, count *int64) {
		var err error
		if *count, several[i], err = c.read(ctx, r, &c.all[i]); err != nil {
			stop(err)
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		read(1, second, &c.result.Second)
	}()
	read(0, first, &c.result.First)
	if <-done; !several[0] && !several[1] {
		c.from = wordPlace + 1
	}
	return context.Cause(ctx)
}

func (c *comparer) read(ctx context.Context, r *Reader, rows *sorter) (count int64, severalPlaces bool, _ error) {
	d := newDissector(c.Ignore)
	var place Place
	var placeWord uint64
	for ; ctx.Err() == nil && rows.err == nil; count++ {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, false, err
		}
		if e.Place != place && !d.ignored[IgnoreEntity] {
			place, placeWord, severalPlaces = e.Place, xxh3.HashString(e.Place.String()), count > 0
		}
		identity, whole := summarize(d.dissect(e))
		rows.add(row{placeWord, identity[0], identity[1], whole[0], whole[1], uint64(r.Line())})
	}
	return count, severalPlaces, rows.err
}

func newDissector(ignore []string) *dissector {
	d := &dissector{ignored: map[string]bool{}}
	for _, name := range ignore {
		d.ignored[name] = true
	}
	return d
}

// join walks two sorters, and pairs rows whose words are the same up to end. A row of the
// second that is beyond those of the first with its words is doubled; the others go to alone.
func (c *comparer) join(both *[2]sorter, end int, paired func(first, second row), alone func(file int, r row)) {
	first, second := &both[0], &both[1]
	first.start()
	second.start()
	var last row // of the first file's that were paired; its line is never 0
	for !first.done || !second.done {
		order := slices.Compare(first.head[c.from:end], second.head[c.from:end])
		switch {
		case second.done || !first.done && order < 0:
			alone(0, first.head)
			first.next()
			continue
		case !first.done && order == 0:
			last = first.head
			c.pairs.add(row{last[wordPlace], last[wordLine], second.head[wordLine]})
			paired(last, second.head)
			first.next()
		case last[wordLine] != 0 && slices.Equal(last[c.from:end], second.head[c.from:end]):
			c.note(Doubled, last[wordLine], second.head[wordLine])
		default:
			alone(1, second.head)
		}
		second.next()
	}
}

func (c *comparer) pairAlike() {
	c.join(&c.all, endOfContent, func(_, _ row) {}, func(file int, r row) {
		clear(r[endOfID:endOfContent]) // so that those with one ID are paired in the order of their lines
		c.left[file].add(r)
	})
}

func (c *comparer) pairChanged() {
	c.join(&c.left, endOfID, func(first, second row) { c.note(Changed, first[wordLine], second[wordLine]) }, func(file int, r row) {
		if file == 0 {
			c.note(Lost, r[wordLine], 0)
		} else {
			c.note(Added, 0, r[wordLine])
		}
	})
}

// checkOrder counts the places where the order breaks, so a message that has moved counts once however far it went.
func (c *comparer) checkOrder() {
	var before row
	for c.pairs.start(); !c.pairs.done; c.pairs.next() {
		pair := c.pairs.head
		if pair[wordPlace] == before[wordPlace] && pair[2] < before[2] {
			c.note(Reordered, pair[1], pair[2])
		}
		before = pair
	}
}

func (c *comparer) note(kind Kind, firstLine, secondLine uint64) {
	c.result.Counts[kind]++
	d, kept := Difference{Kind: kind, FirstLine: int64(firstLine), SecondLine: int64(secondLine)}, c.examples[kind]
	at, _ := slices.BinarySearchFunc(kept, d, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(a.FirstLine, b.FirstLine), cmp.Compare(a.SecondLine, b.SecondLine))
	})
	if at < c.Examples {
		c.examples[kind] = slices.Insert(kept[:min(len(kept), c.Examples-1)], at, d)
	}
}
