package socket

import (
	"errors"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
)

// ErrPanicked is what a client is told when the code that serves it has panicked.
var ErrPanicked = errors.New("the broker met an internal error while it served this connection; its log says more")

// Panics logs and counts the panics that cost a connection and not the process.
type Panics struct {
	Logger *slog.Logger
	count  atomic.Int64
}

// Note is called with what recover returned, while the stack still shows where it came from.
// Without a Panics it panics again, so that no test of a protocol passes over one.
func (p *Panics) Note(peer string, value any) {
	if p == nil {
		panic(value)
	}
	p.count.Add(1)
	p.Logger.Error("closed a connection after a panic", "peer", peer, "panic", value, "stack", string(debug.Stack()))
}

// Count returns how many have been noted.
func (p *Panics) Count() int64 {
	if p == nil {
		return 0
	}
	return p.count.Load()
}

// Contain is deferred by every goroutine that runs the connection's code, but for the reading one.
// After a panic the pump never runs again, and Run returns as soon as the reader wants the lock.
func (d *Duplex) Contain() {
	if d == nil {
		return
	}
	if value := recover(); value != nil {
		d.breakDown(value)
	}
}

func (d *Duplex) breakDown(value any) {
	d.broken.Store(true)
	d.Panics.Note(d.conn.RemoteAddr().String(), value)
	d.Interrupt(ErrPanicked)
}

// unwinding takes the reading goroutine out of a protocol whose state another's panic has left half changed.
type unwinding struct{}

// Run runs work on the reading goroutine, and reports whether it came to its end. If not, the
// protocol's state cannot be trusted. Either way, it is called and returns with the lock held.
func (d *Duplex) Run(work func()) (sound bool) {
	defer func() {
		if value := recover(); value != nil && value != (unwinding{}) {
			d.breakDown(value)
		}
		if d.pulse.lend(false); !d.readerHolds {
			d.mu.Lock()
			d.readerHolds = true
		}
	}()
	work()
	return true
}
