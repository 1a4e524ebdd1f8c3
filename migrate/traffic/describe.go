package traffic

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core/encoding"
)

// Change is one part of a message that differs. Its values are as in a file, but may be cut short.
// Both are empty for the body, and one for a part that its file lacks.
type Change struct {
	Part   string `json:"part"`
	First  string `json:"first,omitempty"`
	Second string `json:"second,omitempty"`
}

// maxShown is in characters.
const maxShown = 100

// shownPart is what is kept of a part once its message has gone.
type shownPart struct {
	text string
	sum  digest
}

type shownMessage struct {
	entity, id string
	parts      map[string]shownPart
}

// Describe reads the files again, from their starts, to say which message each example is and what has changed in it.
func (c *Comparison) Describe(first, second *Reader, o CompareOptions) error {
	inFirst, err := c.show(first, o, func(d Difference) int64 { return d.FirstLine })
	if err != nil {
		return err
	}
	inSecond, err := c.show(second, o, func(d Difference) int64 { return d.SecondLine })
	if err != nil {
		return err
	}
	for i := range c.Examples {
		d := &c.Examples[i]
		before, after := inFirst[d.FirstLine], inSecond[d.SecondLine]
		if d.Entity, d.MessageID = cmp.Or(before.entity, after.entity), cmp.Or(before.id, after.id); d.Kind != Changed {
			continue
		}
		all := maps.Clone(before.parts)
		maps.Copy(all, after.parts)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if a, b := before.parts[name], after.parts[name]; a.sum != b.sum {
				d.Changes = append(d.Changes, Change{name, a.text, b.text})
			}
		}
	}
	return nil
}

// show returns the examples' messages by line.
func (c *Comparison) show(r *Reader, o CompareOptions, lineOf func(Difference) int64) (map[int64]shownMessage, error) {
	shown, d := map[int64]shownMessage{}, newDissector(o.Ignore)
	for _, example := range c.Examples {
		shown[lineOf(example)] = shownMessage{}
	}
	delete(shown, 0)
	var text strings.Builder
	w := NewWriter(&text)
	for _, line := range slices.Sorted(maps.Keys(shown)) {
		e, err := r.nextFrom(line)
		if err != nil {
			return nil, fmt.Errorf("%s has changed since it was compared: %w", r.name, err)
		}
		m := shownMessage{entity: e.Place.String(), parts: map[string]shownPart{}}
		for _, p := range d.dissect(e) {
			if text.Reset(); p.value.Validate() == nil {
				w.value(p.value)
				_ = w.Flush() // a strings.Builder takes anything
			}
			name := strings.TrimPrefix(p.section+"."+string(p.name), ".")
			if m.parts[name] = (shownPart{clip(text.String()), p.sum.plus(m.parts[name].sum)}); p.isID() {
				m.id = idText(p.value, text.String())
			}
		}
		shown[line] = m
	}
	return shown, nil
}

func idText(id encoding.Value, spelled string) string {
	if text, ok := id.Str(); ok {
		spelled = string(text)
	}
	return clip(spelled)
}

func clip(text string) string {
	start := fmt.Sprintf("%.*s", maxShown, text)
	if len(start) < len(text) {
		return start + "..."
	}
	return start
}
