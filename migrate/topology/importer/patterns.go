package importer

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/migrate/topology"
)

// wildcards is how a broker spells patterns of names, which are words between separators.
type wildcards struct {
	separator, oneWord, anyWords string
	// orNone lets anyWords stand for no word at all.
	orNone bool
}

var (
	activeMQWildcards = wildcards{".", "*", ">", true}
	emsWildcards      = wildcards{".", "*", ">", false}
	mqWildcards       = wildcards{"/", "+", "#", true}
)

func (w wildcards) isWild(word string) bool { return word == w.oneWord || word == w.anyWords }

func (w wildcards) isPattern(name string) bool {
	return slices.ContainsFunc(strings.Split(name, w.separator), w.isWild)
}

// covers reports whether a name fits a pattern, or all that fit another pattern do.
func (w wildcards) covers(pattern, name []string) bool {
	// As with a file glob, only the latest anyWords ever has to take more.
	p, n, retryP, retryN := 0, 0, -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == w.anyWords:
			if p++; !w.orNone {
				n++
			}
			retryP, retryN = p, n
		case p < len(pattern) && (pattern[p] == name[n] || pattern[p] == w.oneWord && name[n] != w.anyWords):
			p, n = p+1, n+1
		case retryP < 0:
			return false
		default:
			retryN++
			p, n = retryP, retryN
		}
	}
	return !slices.ContainsFunc(pattern[p:], func(word string) bool { return !w.orNone || word != w.anyWords })
}

// patterns holds values under names and patterns, and finds those of a name without trying them all.
type patterns[T any] struct {
	wildcards
	all      []*pattern[T]
	byPrefix map[string][]*pattern[T] // by the words in front of the first wildcard
}

type pattern[T any] struct {
	text  string
	words []string
	at    place
	value T
}

func (ps *patterns[T]) add(text string, at place, value T) {
	p := &pattern[T]{text, strings.Split(text, ps.separator), at, value}
	prefix := text
	if first := slices.IndexFunc(p.words, ps.isWild); first >= 0 {
		prefix = strings.Join(p.words[:first], ps.separator)
	}
	if ps.byPrefix == nil {
		ps.byPrefix = map[string][]*pattern[T]{}
	}
	ps.all, ps.byPrefix[prefix] = append(ps.all, p), append(ps.byPrefix[prefix], p)
}

// matching returns those that cover a name or pattern, from the widest to the narrowest.
func (ps *patterns[T]) matching(name string) (found []*pattern[T]) {
	words, end := strings.Split(name, ps.separator), 0
	for i := 0; i <= len(words); i++ {
		if i > 0 {
			if end += len(words[i-1]) + len(ps.separator)*min(i-1, 1); end == 0 {
				continue
			}
		}
		for _, p := range ps.byPrefix[name[:end]] {
			if ps.covers(p.words, words) {
				found = append(found, p)
			}
		}
	}
	slices.SortStableFunc(found, ps.compare)
	return found
}

// compare puts a pattern before all those that it covers.
func (ps *patterns[T]) compare(a, b *pattern[T]) int {
	narrowness := func(p *pattern[T]) (rank [3]int) {
		rank[0] = 1
		for _, word := range p.words {
			switch word {
			case ps.anyWords:
				rank[0] = 0
			case ps.oneWord:
				rank[2]++
			default:
				rank[1]++
			}
		}
		return rank
	}
	x, y := narrowness(a), narrowness(b)
	return cmp.Or(x[0]-y[0], x[1]-y[1], x[2]-y[2])
}

// addDefaults gives destinations that are made on use the builder's policy. It takes the patterns, and the names
// that are not declared, and leaves out those that would change nothing.
func addDefaults[T any](b *builder, kind core.Kind, ps *patterns[T]) {
	all := slices.DeleteFunc(slices.Clone(ps.all), func(p *pattern[T]) bool {
		return !ps.isPattern(p.text) && (b.entities[queue(p.text)] != nil || b.entities[topic(p.text)] != nil)
	})
	all = slices.Insert(all, 0, &pattern[T]{text: ps.anyWords, words: []string{ps.anyWords}})
	slices.SortStableFunc(all, ps.compare)
	var added []topology.Default
	// A pattern says nothing new while all the wider ones have the same.
	wider, uniform := core.Properties{}, true
	for i, p := range all {
		properties := b.policy(destination{kind, p.text})
		if uniform && reflect.DeepEqual(properties, wider) {
			continue
		}
		wider, uniform = properties, i == 0
		d := topology.Default{For: topology.ForQueues, Queue: properties}
		if kind == core.KindTopic {
			d = topology.Default{For: topology.ForTopics}
			d.Topic, d.Subscription = divide(properties)
		}
		for _, d.Match = range ps.globs(p.words) {
			added = append(added, d)
		}
		if slices.Contains(p.words, ps.oneWord) {
			b.Add(changed, p.at, "for destinations that are made on use, a pattern's %s fits several words too", ps.oneWord)
		}
	}
	slices.Reverse(added)
	b.topology.Defaults = append(b.topology.Defaults, added...)
}

// globs returns a pattern as Busbar's defaults spell it, where * is any run of characters.
func (w wildcards) globs(words []string) []string {
	words = slices.Clone(words)
	last, all := len(words)-1, []string(nil)
	orShorter := w.orNone && last > 0 && words[last] == w.anyWords
	for i, word := range words {
		if w.isWild(word) {
			words[i] = "*"
		}
	}
	if orShorter {
		all = append(all, strings.Join(words[:last], w.separator))
	}
	return append(all, strings.Join(words, w.separator))
}
