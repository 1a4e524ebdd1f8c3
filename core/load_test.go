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

func TestALargeMessageTakesUpToHalfTheCacheIfItHasAConsumer(t *testing.T) {
	withRig(t, Options{sizes: Options{}.withDefaults().sizes}, func(r *rig) {
		isInMemory := func(q *Entity) bool {
			r.lock()
			defer r.mu.Unlock()
			for index, last := 0, false; !last; index++ {
				var chunk *blob
				if chunk, last = r.chunk(&q.queue.lanes[0].pages[0].refs[0].body, index); r.inMemory(chunk) == nil {
					return false
				}
			}
			return true
		}
		large, huge, backlog := r.queue("large"), r.queue("huge"), r.queue("backlog")
		r.consume(large, ConsumerOptions{}, 0)
		r.consume(huge, ConsumerOptions{}, 0)
		r.send(large, draft{size: 10 << 20}.named("large")...)
		r.send(huge, draft{size: 30 << 20}.named("huge")...)
		r.send(backlog, draft{size: 10 << 20}.named("waits")...)
		if !isInMemory(large) || isInMemory(huge) || isInMemory(backlog) {
			r.Errorf("in memory: large %v, huge %v, backlog %v; want only the first", isInMemory(large), isInMemory(huge), isInMemory(backlog))
		}
	})
}
