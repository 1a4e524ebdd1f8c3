package bridge

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/protocols/socket"
)

// faultyLog panics the first time that a bridge logs a message as set aside, which is in the middle of a batch.
type faultyLog struct {
	slog.Handler
	struck atomic.Bool
}

func (f *faultyLog) Enabled(context.Context, slog.Level) bool { return true }
func (f *faultyLog) WithAttrs([]slog.Attr) slog.Handler       { return f }

func (f *faultyLog) Handle(_ context.Context, r slog.Record) error {
	if r.Message == "a bridge has set a message aside" && !f.struck.Swap(true) {
		panic("provoked")
	}
	return nil
}

func TestAPanicCostsABridgeOnlyItsConnections(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		source := w.source.queue("q", core.Properties{})
		w.target.queue("q", core.Properties{MaxMessageSize: 1000, DetectDuplicates: true})
		w.source.send("q", append(append(letters(0, 20), letter(99, 2000)), letters(20, 40)...)...)
		panics := &socket.Panics{Logger: slog.New(slog.DiscardHandler)}
		spec := Spec{Name: "b", Mode: w.mode, Remote: "q", URL: w.remote.listen(w.scheme, doorOptions{}).url}
		b := running{t, w.local.manage(Options{Declared: []Spec{spec}, Logger: slog.New(&faultyLog{}), Panics: panics}), "b"}
		w.target.open("q").expect(0, 40)
		wantAside(t, w.aside("q").expect(99, 100), reasonRefused, "at most 1000")
		b.await(func(s Status) bool { return source.Info().Active == 0 && s.State == Running })
		if panics.Count() != 1 {
			t.Errorf("%d panics were counted", panics.Count())
		}
	})
}

func TestABridgeGivesWayToTheBudgetAndStillMovesEverything(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		const size = 100 << 10
		memory := budget.New(budget.Least)
		// Others have left less than one message needs, and are each lighter than the bridge.
		for left := memory.Room() - size; left > 0; left -= 64 << 10 {
			(&budget.Tab{Account: memory.Open(func(error) {})}).Set(min(left, 64<<10))
		}
		w.source.send("q", letter(0, 2*batchBytes), letter(1, size))
		spec := Spec{Name: "b", Mode: w.mode, Remote: "q", URL: w.remote.listen(w.scheme, doorOptions{}).url}
		m := w.local.manage(Options{Declared: []Spec{spec}, Budget: memory})
		w.target.open("q").expect(0, 2)
		running{t, m, "b"}.await(func(s Status) bool { return s.Failures > 0 && s.Moved == 2 })
		m.Close()
		if u := memory.Usage(); u.Evictions == 0 || u.Held != memory.Room()-size {
			t.Errorf("%+v", u)
		}
	})
}
