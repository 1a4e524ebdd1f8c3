//go:build linux

package load

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"
)

// maxViolations keeps a report readable when everything has gone wrong.
const maxViolations = 20

// message is what a client is given to send. Its body names it.
type message struct {
	number  int
	body    []byte
	session string
	due     time.Time
}

func (m message) id() string { return "soak-" + strconv.Itoa(m.number) }

// bodyOf is mostly small, now and then several frames long, and rarely large enough to be stored in chunks.
func bodyOf(number int, large bool) []byte {
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], uint64(number))
	source := rand.NewChaCha8(seed)
	limit := 2 << 10
	if large && number%401 == 0 {
		limit = 3 << 20
	} else if large && number%23 == 0 {
		limit = 100 << 10
	}
	body := make([]byte, 8+rand.New(source).IntN(limit))
	copy(body, seed[:8])
	_, _ = source.Read(body[8:]) // never fails
	return body
}

// delivery is what a client has received.
type delivery struct {
	body []byte
	// sequence is the broker's number for this copy, or 0 if the client is not told it.
	sequence int64
}

type outcome uint8

const (
	inDoubt outcome = iota // it may or may not have been stored
	confirmed
	rolledBack
)

// A send is the messages of one call to a client.
type send struct {
	flow     *flow
	first, n int
	due      time.Time
	outcome  outcome
}

// A reader is one queue or subscription, with what has been seen of it.
type reader struct {
	flow   *flow
	outlet *outlet
	copies map[int]seenCopy
	latest map[string]int // the highest number delivered of each session
}

type seenCopy struct {
	sequence int64
	settled  bool // and the broker has confirmed that
}

// Totals counts what one flow has done. Deliveries are of copies, so a topic has more of them than of sends.
type Totals struct {
	Flow                           string
	Confirmed, InDoubt, RolledBack int
	Settled, Redelivered           int
}

// Table returns totals as Markdown.
func Table(totals []Totals) string {
	table := "| Flow | Confirmed | In doubt | Rolled back | Settlements confirmed | Redelivered |\n|---|--:|--:|--:|--:|--:|\n"
	for _, t := range totals {
		table += fmt.Sprintf("| %s | %d | %d | %d | %d | %d |\n", t.Flow, t.Confirmed, t.InDoubt, t.RolledBack, t.Settled, t.Redelivered)
	}
	return table
}

// ledger holds every delivery against what the broker had promised by then.
type ledger struct {
	mu         sync.Mutex
	sends      []*send // by message number
	readers    []*reader
	repeats    map[*flow]int
	violations []error
}

func (l *ledger) violate(format string, args ...any) {
	if len(l.violations) < maxViolations {
		l.violations = append(l.violations, fmt.Errorf(format, args...))
	}
}

func (l *ledger) newReader(f *flow, o *outlet) *reader {
	r := &reader{flow: f, outlet: o, copies: map[int]seenCopy{}, latest: map[string]int{}}
	l.readers = append(l.readers, r)
	return r
}

// begin numbers n new messages.
func (l *ledger) begin(f *flow, n int) (*send, []message) {
	s := &send{flow: f, n: n}
	if f.delay > 0 {
		s.due = time.Now().Add(rand.N(f.delay)).Truncate(time.Millisecond)
	}
	l.mu.Lock()
	s.first = len(l.sends)
	l.sends = append(l.sends, slices.Repeat([]*send{s}, n)...)
	l.mu.Unlock()
	messages := make([]message, n)
	for i := range messages {
		messages[i] = message{number: s.first + i, body: bodyOf(s.first+i, f.large), session: s.session(), due: s.due}
	}
	return s, messages
}

// session changes with time, so that sessions keep ending and a broker that remembered them would grow.
func (s *send) session() string {
	if !s.flow.sessions {
		return ""
	}
	return fmt.Sprintf("%d-%d", s.first/1000, s.first%3)
}

func (l *ledger) conclude(s *send, o outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.outcome = o
}

func numberOf(body []byte) int {
	if len(body) < 8 {
		return -1
	}
	return int(binary.BigEndian.Uint64(body))
}

// delivered is called before the delivery is settled.
func (l *ledger) delivered(r *reader, d delivery) {
	number, name := numberOf(d.body), r.outlet.path()
	intact := bytes.Equal(d.body, bodyOf(number, r.flow.large))
	l.mu.Lock()
	defer l.mu.Unlock()
	if !intact || number < 0 || number >= len(l.sends) {
		l.violate("%s: a body of %d bytes that starts as message %d was never sent", name, len(d.body), number)
		return
	}
	s := l.sends[number]
	before, again := r.copies[number]
	switch {
	case s.flow != r.flow || !r.outlet.wants(number):
		l.violate("%s: message %d does not belong here", name, number)
	case s.outcome == rolledBack:
		l.violate("%s: message %d was rolled back, and is delivered", name, number)
	case again && before.sequence != d.sequence:
		l.violate("%s: message %d was enqueued twice, as %d and %d", name, number, before.sequence, d.sequence)
	case before.settled:
		l.violate("%s: message %d is back after a confirmed settlement", name, number)
	case time.Now().Before(s.due):
		l.violate("%s: message %d came before its time", name, number)
	case r.outlet.ordered && !again && s.outcome == confirmed && number < r.latest[s.session()]:
		l.violate("%s: message %d was overtaken by %d", name, number, r.latest[s.session()])
	}
	if again {
		l.repeats[r.flow]++
	} else {
		r.copies[number] = seenCopy{sequence: d.sequence}
		r.latest[s.session()] = max(r.latest[s.session()], number)
	}
}

// settled is called once the broker has confirmed the settlement.
func (l *ledger) settled(r *reader, d delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.copies[numberOf(d.body)] = seenCopy{sequence: d.sequence, settled: true}
}

// audit looks for what is missing. It is called when the broker holds nothing more.
func (l *ledger) audit() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for next := 0; next < len(l.sends); next += l.sends[next].n {
		s := l.sends[next]
		arrived, missing := 0, []string(nil)
		for _, r := range l.readers {
			for number := s.first; r.flow == s.flow && number < s.first+s.n; number++ {
				if _, ok := r.copies[number]; ok {
					arrived++
				} else if r.outlet.wants(number) {
					missing = append(missing, fmt.Sprintf("%d in %s", number, r.outlet.path()))
				}
			}
		}
		switch {
		case len(missing) == 0:
		case s.outcome == confirmed:
			l.violate("confirmed and lost: %v", missing)
		case arrived > 0 && s.flow.atomic:
			l.violate("part of an atomic send is missing: %v", missing)
		}
	}
}

func (l *ledger) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(l.violations...)
}

func (l *ledger) totals(f *flow) Totals {
	l.mu.Lock()
	defer l.mu.Unlock()
	var sent [rolledBack + 1]int
	for _, s := range l.sends {
		if s.flow == f {
			sent[s.outcome]++
		}
	}
	t := Totals{Flow: f.name, Confirmed: sent[confirmed], InDoubt: sent[inDoubt], RolledBack: sent[rolledBack], Redelivered: l.repeats[f]}
	for _, r := range l.readers {
		if r.flow != f {
			continue
		}
		for _, c := range r.copies {
			if c.settled {
				t.Settled++
			}
		}
	}
	return t
}
