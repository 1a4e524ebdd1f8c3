package core

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Clock is the broker's time, which Broker.Advance can move forward for a test. What decides the fate
// of a message or a link follows it. Heart-beats, network timeouts and tokens follow the real one.
// Any goroutine may use it.
type Clock struct {
	wall    func() time.Time
	started time.Time
	epoch   int64 // the wall clock when it started, in milliseconds
	// ahead is how far the wall clock is ahead of the real one, in milliseconds, and skipped the
	// same for the monotonic one. They differ because a reset takes only the first back.
	ahead, skipped atomic.Int64

	// moving lets Advance wait for the timers that are firing by themselves.
	moving sync.RWMutex
	mu     sync.Mutex
	armed  map[*Timer]struct{}
}

func newClock(wall func() time.Time) *Clock {
	return &Clock{wall: wall, started: time.Now(), epoch: wall().UnixMilli(), armed: map[*Timer]struct{}{}}
}

// Clock returns the broker's clock.
func (b *Broker) Clock() *Clock { return b.clock }

// Now returns the wall time. Measure spans with Uptime, since a reset takes this back.
func (c *Clock) Now() time.Time { return c.wall().Add(c.Ahead()) }

// Ahead returns how far Now has been moved from the real time.
func (c *Clock) Ahead() time.Duration { return time.Duration(c.ahead.Load()) * time.Millisecond }

// Uptime returns the monotonic time.
func (c *Clock) Uptime() time.Duration {
	return time.Since(c.started) + time.Duration(c.skipped.Load())*time.Millisecond
}

func (c *Clock) milliseconds() int64 { return c.wall().UnixMilli() + c.ahead.Load() }

// Clients' clocks stay behind when this one is moved. A time that a client states, and one by which it
// must act, are converted, so that "in ten minutes" means the same to both. Times are in epoch milliseconds.

// fromClient leaves alone the times up to 0, which stand for none or for long ago.
func (c *Clock) fromClient(t int64) int64 {
	if t <= 0 {
		return t
	}
	return t + min(c.ahead.Load(), math.MaxInt64-t)
}

func (c *Clock) toClient(t int64) int64 { return t - c.ahead.Load() }

// Timer is a time.Timer that follows a Clock.
type Timer struct {
	clock *Clock
	work  func()
	// Guarded by the clock's mu.
	real *time.Timer
	at   time.Duration // of Uptime
}

// AfterFunc calls work once wait has passed, in real time or by Advance. Advance waits for work,
// which runs without the broker's lock.
func (c *Clock) AfterFunc(wait time.Duration, work func()) *Timer {
	t := &Timer{clock: c, work: work}
	t.Reset(wait)
	return t
}

// Reset arms the timer again, or moves it. Its work may call this.
func (t *Timer) Reset(wait time.Duration) {
	c := t.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.Uptime()
	t.at, c.armed[t] = now+min(wait, math.MaxInt64-now), struct{}{}
	if t.real != nil {
		t.real.Reset(wait)
		return
	}
	t.real = time.AfterFunc(wait, func() {
		c.moving.RLock()
		defer c.moving.RUnlock()
		t.fireIfDue()
	})
}

// Stop keeps the timer from firing. It does not wait for work that has begun.
func (t *Timer) Stop() {
	t.clock.mu.Lock()
	defer t.clock.mu.Unlock()
	delete(t.clock.armed, t)
	t.real.Stop()
}

// fireIfDue does the timer's work, or else sets the real timer to what is left of its wait.
func (t *Timer) fireIfDue() {
	c := t.clock
	c.mu.Lock()
	_, armed := c.armed[t]
	left := t.at - c.Uptime()
	if armed && left > 0 {
		t.real.Reset(left)
	} else {
		delete(c.armed, t)
		t.real.Stop()
	}
	c.mu.Unlock()
	if armed && left <= 0 {
		t.work()
	}
}

// fireDue follows a move: it fires the timers that are now due, earliest first.
func (c *Clock) fireDue() {
	c.moving.Lock()
	defer c.moving.Unlock()
	c.mu.Lock()
	timers := make([]*Timer, 0, len(c.armed))
	for t := range c.armed {
		timers = append(timers, t)
	}
	slices.SortFunc(timers, func(x, y *Timer) int { return cmp.Compare(x.at, y.at) })
	c.mu.Unlock()
	for _, t := range timers {
		t.fireIfDue()
	}
}
