package migrate

import (
	"encoding/json"
	"sync"

	"github.com/busbar-mq/busbar/wal/journal"
)

// The ledger is kept in a journal of its own, so that neither it nor the audit trail can push the other out.
// Each event holds the findings that have changed, or else all of them. A journal keeps its newest three
// quarters, so writing them all again after each quarter means that one whole event is always there.
const (
	journalCapacity = 16 << 20
	eventKind       = "findings"
)

type store struct {
	journal *journal.Journal
	target  string

	// saving keeps events in order, and guards the rest. It is taken before the ledger's lock.
	saving sync.Mutex
	// room is how many more bytes may be written before the next event must be whole.
	room int
}

type event struct {
	Target string `json:"target"`
	// Whole says that all earlier events are void.
	Whole    bool            `json:"whole,omitempty"`
	Traffic  Traffic         `json:"traffic"`
	Peaks    map[string]mark `json:"peaks"`
	Findings []Finding       `json:"findings,omitempty"`
}

type mark struct {
	Value int64  `json:"value"`
	Place string `json:"place,omitempty"`
}

// load replays the journal. A run under another target has started afresh.
func (l *ledger) load() {
	for _, stored := range l.journal.Events() {
		var e event
		if stored.Kind != eventKind || json.Unmarshal(stored.Data, &e) != nil {
			continue
		}
		if e.Whole {
			l.reset()
		}
		if e.Target != l.target {
			continue
		}
		l.traffic = e.Traffic
		for kind, peak := range Targets[l.target].peaks() {
			l.raiseLocked(peakKind(kind), e.Peaks[peak.ID].Value, e.Peaks[peak.ID].Place)
		}
		for _, f := range e.Findings {
			if known := l.findings[f.subject]; known != nil {
				known.Finding = f
			} else {
				l.add(f)
			}
		}
	}
}

// save returns once what has changed is on disk.
func (l *ledger) save() {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.saveLocked()
}

func (l *ledger) saveLocked() {
	e, changed := l.takeChanges(l.room <= 0)
	if !changed {
		return
	}
	encoded, _ := json.Marshal(e) // as in add
	if l.room -= len(encoded); e.Whole {
		l.room = journalCapacity / 4
	}
	l.journal.Append(eventKind, json.RawMessage(encoded))
}

func (l *ledger) takeChanges(whole bool) (e event, changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.dirty {
		return e, false
	}
	e, l.dirty = event{Target: l.target, Whole: whole, Traffic: l.traffic, Peaks: map[string]mark{}}, false
	for _, peak := range l.filledPeaks() {
		e.Peaks[peak.ID] = mark{peak.Value, peak.Destination}
	}
	for _, f := range l.findings {
		if whole || !f.saved {
			e.Findings, f.saved = append(e.Findings, f.Finding), true
		}
	}
	return e, true
}

func (l *ledger) filledPeaks() []Peak {
	peaks := Targets[l.target].peaks()
	for i := range peaks {
		peaks[i].Value, peaks[i].Destination = l.peaks[i].value.Load(), clip(l.peaks[i].place)
	}
	return peaks[:]
}

func (l *ledger) clear() {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	l.reset()
	l.mu.Unlock()
	l.room = 0
	l.saveLocked()
}
