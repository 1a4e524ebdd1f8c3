package core

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// workload is a seeded client that outlives brokers. It must run in a synctest bubble. It
// knows nothing of disks: any call may fail, and the next broker must then account for everything.
type workload struct {
	*testing.T
	random *rand.Rand
	serial int
	clock  jumpingClock // every broker's Options.Now must be clock.now
	// lull is how long a broker that still has work of its own can go without a flush.
	lull time.Duration

	certain    *model       // before the operations
	operations []*operation // from the first that is not known to be confirmed
	expected   *model       // after all of them
	story      []string     // since the last audit

	// Of the current broker.
	broker  *Broker
	client  *Client
	reader  *rig
	woken   chan struct{}
	excused func() bool
	awaited Ticket // the last that the broker flushes without delay
	moving  bool   // the broker may be behind the model in what it does unasked
}

// operation is a change that happens whole or not at all. It is in doubt until it is confirmed.
type operation struct {
	change    func(*model)
	confirmed bool
	ticket    Ticket // if not 0, it is confirmed once the broker that gave it has committed this
}

func (o *operation) applyTo(m *model) (moved bool) {
	o.change(m)
	return m.catchUp()
}

func newWorkload(t *testing.T, seed uint64) *workload {
	return &workload{T: t, random: rand.New(rand.NewPCG(seed, 0)), lull: 50 * time.Millisecond, certain: &model{}, reader: &rig{T: t}}
}

var errBrokerLost = errors.New("the broker is lost")

// serve audits a broker that has taken over from the last, and then does up to so many actions on it.
// It reports whether it got through them. Only a broker that has failed or refuses sends may give an error,
// or one for which excused reports that it has been harmed. The caller then ends the broker.
func (w *workload) serve(b *Broker, actions int, excused func() bool) (finished bool) {
	w.collect()
	for _, o := range w.operations {
		o.ticket = 0 // it means nothing to the new broker
	}
	w.broker, w.excused, w.awaited, w.woken = b, excused, 0, make(chan struct{}, 1)
	w.client = b.Connect("", wakeUp(w.woken))
	defer func() {
		if cause := recover(); cause != nil && cause != any(errBrokerLost) {
			panic(cause)
		}
	}()
	w.audit()
	for range actions {
		w.until("sends to be taken again", func() bool { return b.Status().Refusal == nil })
		w.act()
		w.collect()
	}
	w.client.Close()
	return true
}

// stoppedCleanly notes that the last broker was closed without an error.
func (w *workload) stoppedCleanly() {
	w.operations = append(w.operations, &operation{change: (*model).storeExpress, confirmed: true})
}

// collect takes the confirmations that have come.
func (w *workload) collect() {
	for _, o := range w.operations {
		o.confirmed = o.confirmed || o.ticket != 0 && w.client.Committed(o.ticket)
	}
	for ; len(w.operations) > 0 && w.operations[0].confirmed; w.operations = w.operations[1:] {
		w.operations[0].applyTo(w.certain)
	}
}

// asked enters an operation that a ticket will confirm.
func (w *workload) asked(ticket Ticket, change func(*model)) {
	w.askedLazily(ticket, change)
	w.awaited = max(w.awaited, ticket)
}

// askedLazily is asked for an operation that the broker is in no hurry to store.
func (w *workload) askedLazily(ticket Ticket, change func(*model)) {
	o := &operation{change: change, ticket: ticket, confirmed: ticket == 0}
	w.operations = append(w.operations, o)
	w.moving = o.applyTo(w.expected) || w.moving
}

// know enters what is certain.
func (w *workload) know(change func(*model)) { w.asked(0, change) }

// risk has a change in doubt for as long as some work takes, and for good if the broker is lost meanwhile.
func (w *workload) risk(change func(*model), work func()) {
	o := &operation{change: change}
	w.operations = append(w.operations, o)
	work()
	w.operations = slices.DeleteFunc(w.operations, func(other *operation) bool { return other == o })
}

// call makes a change by a call that returns once it is stored.
func (w *workload) call(change func(*model), call func() error) {
	w.risk(change, func() { w.check(call()) })
	w.know(change)
}

func (w *workload) tell(words ...any) { w.story = append(w.story, fmt.Sprintln(words...)) }

func (w *workload) violation(err error) {
	w.Helper()
	w.Fatalf("%v\nsince the last audit:\n%s", err, strings.Join(w.story, ""))
}

// check abandons the broker after an error that it has a reason for.
func (w *workload) check(err error) {
	if err == nil {
		return
	}
	w.Helper()
	if w.checkAlive(); w.broker.Status().Refusal != nil {
		panic(errBrokerLost)
	}
	w.violation(err)
}

func (w *workload) checkAlive() {
	if w.excused() || w.broker.Err() != nil {
		panic(errBrokerLost)
	}
}

// until serves the client as an adapter would, until something has happened.
func (w *workload) until(what string, done func() bool) {
	for began := time.Now(); ; {
		w.client.Pump()
		w.client.Drive(w.oneIn(2))
		if synctest.Wait(); done() {
			return
		}
		if w.checkAlive(); time.Since(began) > time.Minute/2 {
			w.violation(fmt.Errorf("waited in vain for %s", what))
		}
		select {
		case <-w.woken:
		case <-time.After(w.lull):
		}
	}
}

// await waits for the confirmations that are on their way.
func (w *workload) await() {
	w.until("a confirmation", func() bool { return w.client.Committed(w.awaited) })
}

// sleep takes a little longer than asked, so as not to end together with a timer of the broker's.
func (w *workload) sleep(d time.Duration) {
	w.client.Drive(false)
	time.Sleep(d + time.Duration(w.random.IntN(1000)))
	synctest.Wait()
	w.checkAlive()
}

// rest waits until the broker has nothing left to do but maintenance.
func (w *workload) rest() {
	w.until("the broker to come to rest", func() bool {
		before := w.broker.Status()
		w.sleep(w.lull)
		after := w.broker.Status()
		return before.Flushes == after.Flushes && !w.isFlushing() && before.Refusal == nil && after.Refusal == nil
	})
	w.moving = false
}

// isFlushing tells a lull from a flush that a cluster's network holds up.
func (w *workload) isFlushing() bool {
	w.broker.mu.Lock()
	defer w.broker.mu.Unlock()
	return w.broker.commits.group.Flushing()
}

// catchUp comes before whatever would turn out differently with messages still on the move.
func (w *workload) catchUp() {
	if w.await(); w.moving {
		w.rest()
	}
}

func (w *workload) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func pickOne[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
