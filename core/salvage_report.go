package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/wal"
)

// Report is what Check or Repair found. Its tags are those of the commands' output.
type Report struct {
	Damage []*Damage `json:"damage"`
	// Torn is an incomplete last write that nothing vouches for. That is no damage: a start saves it aside.
	Torn *Damage `json:"torn,omitempty"`
	// Entities and Messages count what is sound, or is left by a repair.
	Entities int `json:"entities"`
	Messages int `json:"messages"`
}

// Err returns the first damage as a *wal.DamageError, or nil if there is none.
func (r *Report) Err() error {
	if len(r.Damage) == 0 {
		return nil
	}
	first := r.Damage[0]
	return &wal.DamageError{Path: first.File, Offset: first.Offset, Reason: first.Reason}
}

// Damage is one place in a file that is not as it was written.
type Damage struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Reason string `json:"reason"`
	// Effects is empty if a repair loses nothing by it.
	Effects []*Effect `json:"effects"`
}

// DamageFrom returns an error's damage, without effects.
func DamageFrom(e *wal.DamageError) *Damage {
	return &Damage{File: e.Path, Offset: e.Offset, Reason: e.Reason, Effects: []*Effect{}}
}

// EffectKind says what damage means for what was stored.
type EffectKind string

// The kinds of effect. effectTexts explains them.
const (
	MessagesLost      EffectKind = "messages-lost"
	MessagesMissing   EffectKind = "messages-missing"
	MessagesReturn    EffectKind = "messages-return"
	MessagesRecovered EffectKind = "messages-recovered"
	IndexRebuilt      EffectKind = "index-rebuilt"
	IndexWidened      EffectKind = "index-widened"
	IndexLost         EffectKind = "index-lost"
	SessionStateLost  EffectKind = "session-state-lost"
	HistoryLost       EffectKind = "history-lost"
	ChangesLost       EffectKind = "changes-lost"
	CheckpointLost    EffectKind = "checkpoint-lost"
	EntityLost        EffectKind = "entity-lost"
	RulesLost         EffectKind = "rules-lost"
	SessionsOff       EffectKind = "sessions-off"
)

var effectTexts = map[EffectKind]string{
	MessagesLost:      "messages lost",
	MessagesMissing:   "messages lost, unless they were non-persistent or already settled",
	MessagesReturn:    "messages that were settled or moved on, and come back",
	MessagesRecovered: "messages whose queue is not known, put here; some may have been settled or rolled back",
	IndexRebuilt:      "messages found again in the log, perhaps with earlier delivery counts and states",
	IndexWidened:      "messages found again in the log; some may have been settled, and come back",
	IndexLost:         "messages not found again in the log, at the least",
	SessionStateLost:  "a session's state is lost",
	HistoryLost:       "message IDs forgotten, so that their duplicates get through",
	ChangesLost: "what these batches held is lost: messages sent then may be gone, messages settled then may come back, " +
		"and changes to entities, rules and session states may be undone",
	CheckpointLost: "all is rebuilt from the log files that are left: entities and rules older than those are lost, " +
		"and settled messages and deleted entities may come back",
	EntityLost:  "stands in, with default properties, for an entity whose definition is lost",
	RulesLost:   "has no rules, so it takes no messages; it may have lost them",
	SessionsOff: "no longer requires sessions, as it holds messages whose sessions are lost",
}

// Effect is one thing that damage costs.
type Effect struct {
	Kind EffectKind `json:"kind"`
	// Entity is a path, and Part is "dead letters", "scheduled" or empty.
	Entity  string `json:"entity,omitempty"`
	Part    string `json:"part,omitempty"`
	Session string `json:"session,omitempty"`
	Count   uint64 `json:"count,omitempty"`
	// Sequences holds the first and last sequence number of each run that the messages lie in.
	Sequences [][2]uint64 `json:"sequences,omitempty"`
	// Text says all of the above to people, but for the later of many runs.
	Text string `json:"text"`

	entity *Entity // which may get its name only at the end
}

// cover adds count messages from first to last.
func (e *Effect) cover(first, last, count uint64) {
	e.Count += count
	if n := len(e.Sequences) - 1; n >= 0 && e.Sequences[n][1]+1 == first {
		e.Sequences[n][1] = last
	} else {
		e.Sequences = append(e.Sequences, [2]uint64{first, last})
	}
}

func (e *Effect) describe() {
	const shownRuns = 20
	slices.SortFunc(e.Sequences, func(a, b [2]uint64) int { return cmp.Compare(a[0], b[0]) })
	runs := e.Sequences
	e.Sequences = nil
	for _, run := range runs {
		e.cover(run[0], run[1], 0)
	}

	var text strings.Builder
	if e.entity != nil {
		e.Entity = e.entity.Path()
		fmt.Fprintf(&text, "%s %q", e.entity.spec.Kind, e.Entity)
		if e.Part != "" {
			text.WriteString(", " + e.Part)
		}
		if e.Kind == SessionStateLost {
			fmt.Fprintf(&text, ", session %q", e.Session)
		}
		text.WriteString(": ")
	}
	text.WriteString(effectTexts[e.Kind])
	if e.Count > 0 {
		fmt.Fprintf(&text, ": %d", e.Count)
	}
	var shown []string
	for _, run := range e.Sequences[:min(len(e.Sequences), shownRuns)] {
		shown = append(shown, strings.TrimSuffix(fmt.Sprintf("%d-%d", run[0], run[1]), fmt.Sprintf("-%d", run[0])))
	}
	if len(e.Sequences) > shownRuns {
		shown = append(shown, fmt.Sprintf("and %d more runs", len(e.Sequences)-shownRuns))
	}
	if len(shown) > 0 {
		fmt.Fprintf(&text, " (sequence %s)", strings.Join(shown, ", "))
	}
	e.Text, e.entity = text.String(), nil
}

// findings is a report in the making.
type findings struct {
	report  *Report
	effects map[effectKey]*Effect
	// latest is the last damage that a read found in each file, and where that ends.
	latest map[string]*damagedRange
}

type effectKey struct {
	damage *Damage
	kind   EffectKind
	entity *Entity
	part   Part
}

type damagedRange struct {
	*Damage
	end int64
}

func newFindings() *findings {
	return &findings{report: &Report{Damage: []*Damage{}}, effects: map[effectKey]*Effect{}, latest: map[string]*damagedRange{}}
}

func (f *findings) add(e *wal.DamageError) *Damage {
	damage := DamageFrom(e)
	f.report.Damage = append(f.report.Damage, damage)
	return damage
}

// addRecord is add for a record that cannot be read. A run of them is one damage.
func (f *findings) addRecord(e *wal.DamageError, at wal.Location) *Damage {
	last := f.latest[e.Path]
	if last == nil || last.Reason != e.Reason || e.Offset < last.Offset || e.Offset > last.end+2*wal.BlockSize {
		last = &damagedRange{Damage: f.add(e)}
		f.latest[e.Path] = last
	}
	last.end = max(last.end, e.Offset+int64(at.Span()))
	return last.Damage
}

// effect returns the effect of that kind on a part of an entity, which may be nil.
func (f *findings) effect(damage *Damage, kind EffectKind, e *Entity, part Part) *Effect {
	key := effectKey{damage, kind, e, part}
	if f.effects[key] == nil || kind == SessionStateLost {
		partName := [partCount]string{DeadLetters: "dead letters", scheduled: "scheduled", TransferDeadLetters: "transfer dead letters"}[part]
		f.effects[key] = &Effect{Kind: kind, Part: partName, entity: e}
		damage.Effects = append(damage.Effects, f.effects[key])
	}
	return f.effects[key]
}

func (f *findings) effectOn(damage *Damage, kind EffectKind, q *queue) *Effect {
	return f.effect(damage, kind, q.entity, q.part)
}

func (f *findings) describe() {
	for _, damage := range f.report.Damage {
		for _, effect := range damage.Effects {
			effect.describe()
		}
	}
}
