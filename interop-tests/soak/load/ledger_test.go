//go:build linux

package load

import (
	"strings"
	"testing"
	"time"
)

func TestTheLedgerCatchesEachBrokenPromise(t *testing.T) {
	// Each case starts from an atomic send of the messages 0 and 1.
	for _, c := range []struct {
		want    string
		outcome outcome
		due     time.Duration
		// steps are a message's number, which delivers it, or a letter for what happens to message 0.
		steps string
	}{
		{"", confirmed, 0, "00s1"},
		{"", inDoubt, 0, ""},
		{"confirmed and lost: [1 in q]", confirmed, 0, "0"},
		{"part of an atomic send", inDoubt, 0, "1"},
		{"rolled back", rolledBack, 0, "01"},
		{"back after a confirmed settlement", confirmed, 0, "0s10"},
		{"enqueued twice", confirmed, 0, "01t"},
		{"overtaken", confirmed, 0, "10"},
		{"before its time", confirmed, time.Hour, "01"},
		{"never sent", confirmed, 0, "01d"},
	} {
		l, f := &ledger{repeats: map[*flow]int{}}, &flow{atomic: true}
		r := l.newReader(f, &outlet{entity: "q", ordered: true})
		s, messages := l.begin(f, 2)
		s.outcome, s.due = c.outcome, time.Now().Add(c.due)
		for _, step := range c.steps {
			switch first := messages[0].body; step {
			case 's': // settled
				l.settled(r, delivery{body: first})
			case 't': // its twin is delivered
				l.delivered(r, delivery{body: first, sequence: 7})
			case 'd': // delivered damaged
				l.delivered(r, delivery{body: first[:len(first)-1]})
			default:
				l.delivered(r, delivery{body: messages[step-'0'].body})
			}
		}
		l.audit()
		if err := l.err(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.steps, err, c.want)
		}
	}
}
