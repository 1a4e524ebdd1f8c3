package core

import (
	"testing"
	"time"
)

func TestReadAheadIsShortOnlyWhileOthersSend(t *testing.T) {
	withRig(t, Options{sizes: Options{}.withDefaults().sizes}, func(r *rig) {
		expect := func(when string, want int) {
			r.lock()
			defer r.mu.Unlock()
			if got := r.loadBytes(); got != want {
				r.Errorf("%s, the read-ahead is %d bytes, want %d", when, got, want)
			}
		}
		q := r.queue("q")
		expect("before any send", maxLoadBytes)
		r.send(q, draft{}.named("small")...)
		expect("beside a light sender", minLoadBytes)
		r.sleep(sharePeriod * time.Millisecond)
		r.drain(q, "small")
		r.rest()
		expect("when only settlements are logged", maxLoadBytes)
		for range 20 {
			r.send(q, draft{size: maxLoadBytes / 3}.named("large")...)
		}
		expect("beside a heavy sender", maxLoadBytes)
	})
}
