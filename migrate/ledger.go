package migrate

import (
	"encoding/json"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/busbar-mq/busbar/wal/journal"
)

const (
	// checkBudget bounds the JSON of one check's findings, which is room for about 200. Each
	// check has its own, so that a flood of one kind cannot hide another.
	checkBudget = 64 << 10
	// maxText bounds a client's name, a destination and an example, in bytes.
	maxText = 300
	// Others is the client and the destination of the finding that counts all that is past a check's budget.
	Others = "(others)"
)

// subject is what tells findings apart.
type subject struct {
	Check string `json:"check"`
	// Client is empty for what was found in the entities themselves.
	Client      string `json:"client,omitempty"`
	Destination string `json:"destination,omitempty"`
}

// Finding counts the times that one client failed one check on one destination.
type Finding struct {
	subject
	Count int64 `json:"count"`
	// Example describes the first time.
	Example string    `json:"example"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
}

// Traffic is how much the monitor has seen.
type Traffic struct {
	Since       time.Time `json:"since"`
	Connections int64     `json:"connections"`
	Sent        int64     `json:"sent"`
	Delivered   int64     `json:"delivered"`
}

// ledger holds the findings and peaks. Its times are real ones, whatever a test does to the broker's clock.
type ledger struct {
	store

	mu       sync.Mutex
	findings map[subject]*entry
	spent    map[string]int // of each check's budget
	traffic  Traffic
	peaks    [peakKinds]highWater
	// dirty says that something has changed since the last save.
	dirty bool

	second time.Duration
	rate   operation
}

type entry struct {
	Finding
	saved bool
}

func openLedger(target string, o journal.Options) *ledger {
	o.Capacity = journalCapacity
	l := &ledger{store: store{journal: journal.Open(o), target: target}}
	l.reset()
	l.load()
	return l
}

func realTime() time.Time { return time.Now().UTC().Truncate(time.Second) }

func (l *ledger) reset() {
	l.findings, l.spent, l.traffic, l.dirty = map[subject]*entry{}, map[string]int{}, Traffic{Since: realTime()}, true
	for i := range l.peaks {
		l.peaks[i].value.Store(0)
		l.peaks[i].place = ""
	}
}

// record counts one more time. It calls example only for a finding that is new.
func (l *ledger) record(s subject, example func() string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := realTime()
	e := l.findings[s]
	if e == nil {
		s = l.placeFor(s)
		if e = l.findings[s]; e == nil {
			e = l.add(Finding{subject: s, Example: clip(example()), First: now, Last: now})
		}
	}
	e.Count++
	e.Last, e.saved, l.dirty = now, false, true
}

// has reports whether record would add to a finding that is there.
func (l *ledger) has(s subject) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.findings[l.placeFor(s)] != nil
}

// placeFor returns the subject under which s is counted.
func (l *ledger) placeFor(s subject) subject {
	s.Client, s.Destination = clip(s.Client), clip(s.Destination)
	if l.findings[s] == nil && l.spent[s.Check] >= checkBudget {
		s.Client, s.Destination = Others, Others
	}
	return s
}

func (l *ledger) add(f Finding) *entry {
	encoded, _ := json.Marshal(f) // it holds only text, numbers and times of our own
	e := &entry{Finding: f}
	l.findings[f.subject], l.spent[f.Check] = e, l.spent[f.Check]+len(encoded)
	return e
}

// clip makes a client's text short, and safe on one line of a terminal or in XML.
func clip(text string) string {
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText], "") + "..."
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		} else if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
