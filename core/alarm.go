package core

import "time"

// alarm is a timer whose work runs under the broker's lock and is followed up.
type alarm struct {
	timer *time.Timer
	armed bool
}

// set arms the alarm, or moves it. Its work is always the same function.
func (a *alarm) set(b *Broker, wait time.Duration, work func(*Broker)) {
	// A follower decides nothing, but it does keep its own folder.
	if b.closing || b.recovering && (a != &b.maintenance.tick || b.maintenance.requests == nil) {
		return
	}
	a.armed = true
	if a.timer != nil {
		a.timer.Reset(wait)
		return
	}
	a.timer = time.AfterFunc(wait, func() {
		b.lock()
		a.armed = false
		if !b.closing {
			work(b)
		}
		b.mu.Unlock()
		b.drive(flushHere)
	})
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
