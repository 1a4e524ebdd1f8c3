package amqp

import "time"

// Qpid JMS writes each frame by itself. Answering each at once costs both ends a
// wake-up for every message, which halves an asynchronous sender's rate. So while such a
// connection streams fast, and sends nothing whose answer it waits for, it is read once a millisecond.
const (
	gatherPause = time.Millisecond
	// A stream is fast if it has this many frames in each period.
	gatherPeriod = 8 * time.Millisecond
	gatherFrames = 16
	// A read this large needs no gathering.
	gatherSize = 256 << 10

	// A link that sends this many messages in one read does not wait for each
	// answer, and is trusted not to for so many messages more.
	burstLength, burstTrust = 16, 4096
	// A consumer that grants this much credit will not run dry in a pause.
	ampleCredit = 256
)

// gatherer decides whether a connection is read at once or after a pause.
type gatherer struct {
	read      uint64 // counts the reads
	awaited   bool   // the peer waits for the answer to something in this read
	frames    int    // in this period
	since     time.Time
	gathering bool
}

// burst is what a gatherer knows of one sending link.
type burst struct {
	read          uint64
	length, trust int
}

func (g *gatherer) noteSend(b *burst) {
	if b.read != g.read {
		b.read, b.length = g.read, 0
	}
	if b.length++; b.length >= burstLength {
		b.trust = burstTrust
	}
	g.awaited = g.awaited || b.trust == 0
	b.trust = max(b.trust-1, 0)
}

// pause ends a read of that size, and returns how long to wait before the next.
func (g *gatherer) pause(size int, now time.Time) time.Duration {
	if elapsed := now.Sub(g.since); g.awaited || elapsed >= gatherPeriod {
		g.gathering = !g.awaited && g.frames >= gatherFrames*int(elapsed/gatherPeriod)
		g.since, g.frames = now, 0
	}
	if g.read, g.awaited = g.read+1, false; g.gathering && size < gatherSize {
		return gatherPause
	}
	return 0
}
