package topology

import (
	"cmp"
	"fmt"
	"slices"
)

// Place is a line of a file that was imported, or the path of an entity that was exported.
type Place struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Entity is set if File is not.
	Entity string `json:"entity,omitempty"`
}

func (p Place) String() string {
	if p.Line > 0 {
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return cmp.Or(p.File, p.Entity)
}

// Errorf returns an error that starts with the place.
func (p Place) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

// Level says how much a note matters.
type Level string

// The levels, from the gravest.
const (
	// LeftOut is something that clients can tell, and that the result lacks.
	LeftOut Level = "left out"
	// Changed is in the result, but does not behave quite as it did.
	Changed Level = "changed"
	// Assumed must hold for the result to behave as the original.
	Assumed Level = "assumed"
	// Ignored tunes or describes the original broker, and means nothing to the new one.
	Ignored Level = "ignored"
)

// Levels lists them in that order.
var Levels = []Level{LeftOut, Changed, Assumed, Ignored}

// Note is one thing that did not carry over as it is, with each place that has it.
type Note struct {
	Level  Level   `json:"level"`
	Text   string  `json:"text"`
	Places []Place `json:"places"`
}

// Notes collects notes. The zero value is ready to use.
type Notes struct {
	all    []*Note
	byText map[[2]string]*Note
}

// Add notes something at a place. The text must quote no value that could be a secret.
func (n *Notes) Add(level Level, at Place, format string, args ...any) {
	key := [2]string{string(level), fmt.Sprintf(format, args...)}
	note := n.byText[key]
	if note == nil {
		if n.byText == nil {
			n.byText = map[[2]string]*Note{}
		}
		note = &Note{Level: level, Text: key[1]}
		n.byText[key], n.all = note, append(n.all, note)
	}
	if last := len(note.Places) - 1; last < 0 || note.Places[last] != at {
		note.Places = append(note.Places, at)
	}
}

// Has reports whether there is such a note.
func (n *Notes) Has(level Level, text string) bool {
	return n.byText[[2]string{string(level), text}] != nil
}

// List returns the notes by level, and then by their first place.
func (n *Notes) List() []Note {
	compare := func(a, b Place) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Entity, b.Entity))
	}
	list := make([]Note, len(n.all))
	for i, note := range n.all {
		slices.SortFunc(note.Places, compare)
		note.Places = slices.Compact(note.Places)
		list[i] = *note
	}
	slices.SortStableFunc(list, func(a, b Note) int {
		return cmp.Or(slices.Index(Levels, a.Level)-slices.Index(Levels, b.Level), compare(a.Places[0], b.Places[0]))
	})
	return list
}

// Result is a file that was written, and what it lacks.
type Result struct {
	Text          string `json:"text"`
	Queues        int    `json:"queues"`
	Topics        int    `json:"topics"`
	Subscriptions int    `json:"subscriptions"`
	Notes         []Note `json:"notes"`
}

// Writer writes a topology in one format. It first takes out of it what the format cannot hold.
type Writer func(*Topology, *Notes) string

// Write returns what the writer makes of the topology, with the notes so far and its own.
func (t *Topology) Write(write Writer, notes *Notes) Result {
	text := write(t, notes)
	return Result{text, len(t.Queues), len(t.Topics), t.SubscriptionCount(), notes.List()}
}
