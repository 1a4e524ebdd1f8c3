package socket

import (
	"sync"
	"sync/atomic"
	"time"
)

// Pulse says how a connection sends heart-beats and notices a silent peer.
type Pulse struct {
	// Every is the longest that the peer may go without hearing from us, or 0.
	Every time.Duration
	// Beat appends a heart-beat to Out, if the protocol allows one there.
	Beat func()
	// Limit is the silence after which the connection is interrupted with Silent, or 0.
	// Only time spent in Fill counts: while we are not reading, the peer is not to blame.
	Limit  time.Duration
	Silent error
}

// pulse uses one slow timer, as a deadline on every read would cost the message path.
type pulse struct {
	listening atomic.Bool
	silence   atomic.Int64 // a time.Duration
	due       atomic.Bool

	mu    sync.Mutex
	timer *time.Timer // nil once stopped
	beat  func()
	// lent says that the holder of the duplex's lock is waiting for something else, and leaves Out alone.
	lent bool
}

func (p *pulse) heard() {
	p.listening.Store(false)
	p.silence.Store(0)
}

func (p *pulse) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}

// StartPulse starts the heart-beats and the watch for silence, which last until HangUp.
func (d *Duplex) StartPulse(options Pulse) {
	period := options.Limit / 4
	if options.Every > 0 && (period == 0 || options.Every/2 < period) {
		period = options.Every / 2
	}
	if period == 0 {
		return
	}
	p := &d.pulse
	p.mu.Lock()
	defer p.mu.Unlock()
	p.beat = options.Beat
	p.timer = time.AfterFunc(period, func() {
		defer d.Contain()
		if options.Limit > 0 && p.listening.Load() && time.Duration(p.silence.Add(int64(period))) > options.Limit {
			d.Interrupt(options.Silent)
		}
		if options.Every > 0 {
			p.due.Store(true)
			d.WakeAndFollowUp()
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.lent {
			d.WriteBeat()
			d.Out.Flush()
		}
		if p.timer != nil {
			p.timer.Reset(period)
		}
	})
}

// WriteBeat is for the pump: it appends a heart-beat if one is due and there is no other output.
func (d *Duplex) WriteBeat() {
	if p := &d.pulse; p.due.Load() && p.due.Swap(false) && d.Out.Len() == 0 {
		p.beat()
	}
}

// KeepBeating runs wait, which may take long, with the lock held. Heart-beats still go out
// meanwhile, so wait must not touch Out or anything that Pulse.Beat reads.
func (d *Duplex) KeepBeating(wait func()) {
	d.pulse.lend(true)
	wait()
	d.pulse.lend(false)
}

func (p *pulse) lend(lent bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lent = lent
}
