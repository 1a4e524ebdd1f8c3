// Package journal keeps a bounded record of events that are worth knowing later, such as the
// audit trail. No message depends on it, so nothing that goes wrong with it stops the broker.
//
// The events are held in memory and read from there. A log on disk carries them over a restart.
package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/wal"
)

// DefaultCapacity is in bytes.
const DefaultCapacity = 8 << 20

// Options configure a Journal.
type Options struct {
	// Dir is the journal's own folder. If it is empty, the events end with the process.
	Dir string
	// Capacity is the size in bytes at which the oldest quarter of the events is dropped.
	Capacity int
	Logger   *slog.Logger
}

// Event is one entry of a journal.
type Event struct {
	// Number counts events of all kinds from 1.
	Number uint64
	Time   time.Time
	// Kind says what Data holds.
	Kind string
	Data json.RawMessage
}

// Journal is safe for concurrent use.
type Journal struct {
	options Options

	mu sync.Mutex
	// events is only appended to or replaced, so a reader may keep a view of it.
	events []Event
	size   int
	// file is nil if events are kept only in memory.
	file *file
}

// Open returns the journal in a folder. One that is damaged is set aside for one with its intact events, and the damage is logged.
func Open(o Options) *Journal {
	o.Capacity, o.Logger = cmp.Or(o.Capacity, DefaultCapacity), cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	j := &Journal{options: o}
	if o.Dir == "" {
		return j
	}
	var damage, err error
	if j.file, j.events, damage, err = openFile(o.Dir); damage != nil {
		if found, ok := errors.AsType[*wal.DamageError](damage); ok { // without its advice, as this is the repair
			damage = fmt.Errorf("%s, offset %d: %s", found.Path, found.Offset, found.Reason)
		}
		o.Logger.Warn("the event journal cannot be read in full, so a new one is started with the events that are intact",
			"error", damage, "intact", len(j.events), "kept", o.Dir+damagedSuffix)
	}
	if err != nil {
		j.giveUpOnDisk(err)
	}
	for _, e := range j.events {
		j.size += e.size()
	}
	return j
}

// Append adds an event with the JSON of data, and returns once that is on disk.
func (j *Journal) Append(kind string, data any) {
	encoded, err := json.Marshal(data)
	e := Event{Number: 1, Kind: kind, Data: encoded}
	if err != nil || e.size() > j.options.Capacity/4 {
		j.options.Logger.Error("an event does not fit in the journal", "kind", kind, "bytes", e.size(), "error", err)
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if e.Time = time.UnixMilli(time.Now().UnixMilli()); len(j.events) > 0 {
		e.Number = j.events[len(j.events)-1].Number + 1
	}
	j.events, j.size = append(j.events, e), j.size+e.size()
	full := j.size > j.options.Capacity
	if full {
		j.dropOldest()
	}
	if j.file == nil {
		return
	}
	if err = j.file.append(e); err == nil && full {
		err = j.file.keepOnly(j.events)
	}
	if err != nil {
		j.giveUpOnDisk(err)
	}
}

// dropOldest drops many at once, since each truncation rewrites a file.
func (j *Journal) dropOldest() {
	kept := j.events
	for j.size > j.options.Capacity/4*3 {
		kept, j.size = kept[1:], j.size-kept[0].size()
	}
	j.events = slices.Clone(kept)
}

// giveUpOnDisk is final, because the log does not undo a write that has failed.
func (j *Journal) giveUpOnDisk(cause error) {
	j.options.Logger.Error("the event journal cannot be written, so new events will not outlive this run", "error", cause)
	j.closeFile()
}

func (j *Journal) closeFile() {
	if j.file != nil {
		_ = j.file.log.Close() // each write has been synced
		j.file = nil
	}
}

// Events returns those that are kept, oldest first. The caller must not change them.
func (j *Journal) Events() []Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clip(j.events)
}

// Close releases the folder. Later events are kept only in memory.
func (j *Journal) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.file != nil {
		_ = j.file.seal(j.events) // the one before is still true
	}
	j.closeFile()
}
