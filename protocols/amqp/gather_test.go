package amqp

import (
	"testing"
	"time"
)

func TestOnlyAFastStreamThatWaitsForNothingIsGathered(t *testing.T) {
	for name, c := range map[string]struct {
		links, sends, acks int // in each read; sends are for each link
		every              time.Duration
		awaited, want      bool
	}{
		"an asynchronous sender":          {links: 1, sends: 20, every: time.Millisecond, want: true},
		"acknowledgements":                {acks: 2, every: 100 * time.Microsecond, want: true},
		"one synchronous sender":          {links: 1, sends: 1, every: 50 * time.Microsecond},
		"many synchronous senders":        {links: 32, sends: 1, every: time.Millisecond},
		"a small window":                  {links: 1, sends: 8, every: 200 * time.Microsecond},
		"bursts at a modest rate":         {links: 1, sends: 20, every: 16 * time.Millisecond},
		"transactions, which end waiting": {links: 1, sends: 20, every: time.Millisecond, awaited: true},
	} {
		var g gatherer
		links, now, gathered := make([]burst, c.links), time.Unix(0, 0), false
		for range 1000 {
			for i := range c.links * c.sends {
				g.noteSend(&links[i%c.links])
			}
			g.frames, g.awaited = g.frames+c.links*c.sends+c.acks, g.awaited || c.awaited
			now = now.Add(c.every)
			gathered = g.pause(1000, now) > 0 || gathered
		}
		if gathered != c.want {
			t.Errorf("%s: gathered is %v", name, gathered)
		}
		if g.awaited = true; g.pause(1000, now) > 0 {
			t.Errorf("%s: still gathering after a frame that is waited on", name)
		}
	}
}
