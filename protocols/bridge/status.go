package bridge

import (
	"time"
)

// State is what a bridge is doing.
type State string

// The states.
const (
	// Connecting is the state until the first attempt has an outcome.
	Connecting State = "connecting"
	// Running means that messages cross as they come.
	Running State = "running"
	// Blocked means that the target is there, but takes nothing for now.
	Blocked State = "blocked"
	// Retrying means that an end could not be reached, or was lost.
	Retrying State = "retrying"
)

// Status is what a bridge tells about itself. It holds no secret. The counts start with the bridge.
type Status struct {
	Name     string `json:"name"`
	Mode     Mode   `json:"mode"`
	URL      string `json:"url"`
	Remote   string `json:"remote"`
	Local    string `json:"local"`
	Selector string `json:"selector,omitempty"`
	// Declared says that the bridge comes from the configuration.
	Declared bool `json:"declared"`

	State State     `json:"state"`
	Since time.Time `json:"since"`
	// Error says why the bridge is blocked or retrying.
	Error string `json:"error,omitempty"`
	Counts
	Failures int64 `json:"failures"`
}

// Counts say what became of the source's messages.
type Counts struct {
	// Moved were confirmed by the target, which includes those that it knew for duplicates.
	Moved    int64 `json:"moved"`
	SetAside int64 `json:"setAside"`
	// Echoes were dropped, as copies on their way back to where they came from.
	Echoes int64 `json:"echoes"`
}

// logInterval keeps a lasting fault from filling the log.
const logInterval = time.Minute

// connected reports that both ends are open. That alone does not unblock a bridge.
func (b *bridge) connected() {
	if b.report().State != Blocked {
		b.enter(Running, "")
	}
}

// enter changes the state, and logs it if that is news.
func (b *bridge) enter(state State, why string) {
	b.mu.Lock()
	before := b.status
	if b.status.State, b.status.Error = state, why; state != before.State {
		b.status.Since = time.Now()
	}
	if state != Running {
		b.status.Failures++
	}
	news := state != before.State || why != before.Error && time.Since(b.loggedState) > logInterval
	if news {
		b.loggedState = time.Now()
	}
	b.mu.Unlock()
	switch {
	case !news:
	case state == Running:
		b.log.Info("a bridge is running", "mode", b.Mode, "url", before.URL, "remote", before.Remote, "local", before.Local)
	default:
		b.log.Warn("a bridge is "+string(state), "url", before.URL, "error", why)
	}
}

// count adds to the counts.
func (b *bridge) count(c Counts) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.Moved += c.Moved
	b.status.SetAside += c.SetAside
	b.status.Echoes += c.Echoes
}

// flowing reports that the target has taken what it was given.
func (b *bridge) flowing() {
	b.retry = 0
	b.enter(Running, "")
}

func (b *bridge) report() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.status
}

// logAside tells of a message that was set aside, but not of a flood of them.
func (b *bridge) logAside(reason, description string) {
	if now := time.Now(); now.Sub(b.loggedAside) > logInterval {
		b.loggedAside = now
		b.log.Warn("a bridge has set a message aside", "reason", reason, "error", description)
	}
}
