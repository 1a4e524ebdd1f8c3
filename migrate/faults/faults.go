// Package faults provokes, for tests, the failures that clients meet in production.
//
// A fault strikes when a client sends or settles a message. Whether it strikes the nth message
// of an entity depends only on the fault and on n, so a run can be repeated.
package faults

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/protocols/auth"
)

// The kinds of fault.
const (
	DropConnection   = "drop-connection"
	LostConfirmation = "lost-confirmation"
	ServerBusy       = "server-busy"
	LostLock         = "lost-lock"
	Duplicate        = "duplicate"
	Latency          = "latency"
)

// Kinds lists them all.
var Kinds = []string{DropConnection, LostConfirmation, ServerBusy, LostLock, Duplicate, Latency}

// The moments at which a fault can strike.
const (
	OnSend   = "send"
	OnSettle = "settle"
)

func momentsOf(kind string) []string {
	switch kind {
	case ServerBusy:
		return []string{OnSend}
	case LostLock:
		return []string{OnSettle}
	}
	return []string{OnSend, OnSettle}
}

const (
	maxFaults = 1000
	maxDelay  = 10 * time.Minute
)

// Set is the faults of one broker. It is a watch.Watcher, and safe for concurrent use. The zero value is empty.
type Set struct {
	// any spares a broker without faults the lock.
	any atomic.Bool

	mu     sync.Mutex
	faults []*fault
	lastID uint64
}

type fault struct {
	admin.Fault
	// seen counts the messages of each entity that the fault could have struck.
	seen map[string]uint64
}

func invalid(format string, args ...any) error { return core.Errorf(core.Invalid, format, args...) }

// Add checks a fault, fills in what it leaves out, and puts it in force.
func (s *Set) Add(f admin.Fault) (admin.Fault, error) {
	f.Entity, f.On = cmp.Or(f.Entity, "*"), cmp.Or(f.On, momentsOf(f.Kind)[0])
	switch {
	case !slices.Contains(Kinds, f.Kind):
		return f, invalid("the kind of a fault must be one of %q, not %.64q", Kinds, f.Kind)
	case !slices.Contains(momentsOf(f.Kind), f.On):
		return f, invalid("%s can be on %q, but not on %.64q", f.Kind, momentsOf(f.Kind), f.On)
	case !(f.Probability > 0 && f.Probability <= 1):
		return f, invalid("the probability must be above 0 and at most 1")
	case (f.Kind == Latency) != (f.Delay > 0):
		return f, invalid("%s needs a delay, and no other fault takes one", Latency)
	case f.Delay > maxDelay:
		return f, invalid("the delay may be at most %v", maxDelay)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.faults) == maxFaults {
		return f, core.Errorf(core.OverLimit, "at most %d faults can be in force", maxFaults)
	}
	s.lastID++
	f.ID, f.Struck = s.lastID, 0
	s.faults = append(s.faults, &fault{f, map[string]uint64{}})
	s.any.Store(true)
	return f, nil
}

// List returns the faults, oldest first. One that has struck its count stays, so that a test can see that it did.
func (s *Set) List() []admin.Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]admin.Fault, len(s.faults))
	for i, f := range s.faults {
		all[i] = f.Fault
	}
	return all
}

// Remove ends one fault.
func (s *Set) Remove(id uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.faults, func(f *fault) bool { return f.ID == id })
	if i < 0 {
		return core.Errorf(core.NotFound, "there is no fault %d", id)
	}
	s.faults = slices.Delete(s.faults, i, i+1)
	s.any.Store(len(s.faults) > 0)
	return nil
}

// Clear ends them all.
func (s *Set) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = nil
	s.any.Store(false)
}

// strike counts a message towards the faults of a kind, and returns whether any strikes it, and their delays.
func (s *Set) strike(kind, moment string, e *core.Entity) (struck bool, delay time.Duration) {
	s.each(kind, moment, e, func(f *fault, name string) {
		f.seen[name]++
		if n := f.seen[name]; n > f.After && draw(f, name, n) < f.Probability {
			f.Struck++
			struck, delay = true, delay+f.Delay
		}
	})
	return struck, delay
}

// each visits the faults that could strike an entity's message.
func (s *Set) each(kind, moment string, e *core.Entity, visit func(f *fault, name string)) {
	if !s.any.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.faults {
		if f.Kind != kind || f.On != moment || f.Count != 0 && f.Struck >= f.Count {
			continue
		}
		for member := range e.Destinations() {
			if auth.MatchFold(f.Entity, member.Path()) || member.Spec().Topic != "" && auth.MatchFold(f.Entity, member.Spec().Topic) {
				visit(f, steadyName(member))
				break
			}
		}
	}
}

// steadyName is an entity's path without what is random in it, which would make each run different.
func steadyName(e *core.Entity) string {
	switch spec := e.Spec(); {
	case jms.IsTemporary(e.Path()):
		return "$temp"
	case spec.Lifetime == core.UntilLastConsumer:
		return spec.Topic + "/Subscriptions/"
	}
	return e.Path()
}

// draw returns a number from 0 up to 1.
func draw(f *fault, name string, n uint64) float64 {
	return float64(xxh3.HashStringSeed(fmt.Sprint(f.Kind, " ", f.On, " ", n, " ", name), f.Seed)>>11) / (1 << 53)
}
