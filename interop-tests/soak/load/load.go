//go:build linux

// Package load is a paced, mixed load through real clients, with a ledger of what the broker has promised them.
//
// It knows only the brokers' addresses. Its clients connect again after any failure, to the next address,
// so its caller may kill, pause or cut off brokers at will between Start and Finish.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	maxSend      = 20 // messages in a send
	maxReceive   = 50
	meanRounds   = 200 // on one connection, so that connections and links keep ending
	retryPause   = 100 * time.Millisecond
	receivePause = time.Second // how long a receive waits for a first message
	closePause   = time.Second

	defaultTimeout = 30 * time.Second
)

// Options says where the load goes, and how fast.
type Options struct {
	// Addresses are HOST:PORT of brokers that serve the same Entities, and need no login.
	Addresses []string
	// JMS adds the flows of Qpid JMS, which need a JDK and Maven.
	JMS bool
	// Pause is the mean time between a producer's sends, which have about ten messages. It defaults to 200 ms.
	Pause time.Duration
	// Timeout is how long a client waits for an answer before it tries the next address. It defaults to 30 s.
	Timeout time.Duration
	// Confirmed, if not nil, is told of each send that a broker has confirmed, and when the client was given it.
	Confirmed func(flow string, began time.Time)
}

// Load is a running load.
type Load struct {
	options Options
	flows   []*flow
	ledger  ledger
	jvm     *jvm

	producing, consuming         context.Context
	stopProducing, stopConsuming context.CancelFunc
	producers, consumers         sync.WaitGroup

	mu       sync.Mutex
	failures []Failure
}

// Failure is a call that a client could not complete. That is expected only while brokers are being disturbed.
type Failure struct {
	At     time.Time
	Client string
	Err    error
}

type closer interface{ close(ctx context.Context) }

type producer interface {
	closer
	// send returns nil only if the broker has confirmed all the messages.
	send(ctx context.Context, messages []message) error
}

// transactor is a producer that can also send messages and take them back.
type transactor interface {
	sendAndRollBack(ctx context.Context, messages []message) error
}

type consumer interface {
	closer
	// receive returns what has arrived, or nothing after receivePause.
	receive(ctx context.Context) ([]delivery, error)
	// settle returns nil only if the broker has confirmed the removal of all that was last received.
	settle(ctx context.Context) error
}

// Start starts the clients. The caller must call Stop in the end.
func Start(ctx context.Context, options Options) (*Load, error) {
	options.Pause = cmp.Or(options.Pause, 200*time.Millisecond)
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	l := &Load{options: options, ledger: ledger{repeats: map[*flow]int{}}}
	if options.JMS {
		var err error
		if l.jvm, err = startJVM(ctx, options); err != nil {
			return nil, fmt.Errorf("cannot start Qpid JMS: %w", err)
		}
	}
	l.consuming, l.stopConsuming = context.WithCancel(ctx)
	l.producing, l.stopProducing = context.WithCancel(l.consuming)
	for _, f := range flows {
		if f.jms && !options.JMS {
			continue
		}
		l.flows = append(l.flows, f)
		l.producers.Go(func() { l.produce(f) })
		if f.relayTo != "" {
			l.consumers.Go(func() { l.relay(f) })
		}
		for i := range f.outlets {
			r := l.ledger.newReader(f, &f.outlets[i])
			l.consumers.Go(func() { l.consume(r) })
		}
	}
	return l, nil
}

// Err returns the promises that have been broken so far.
func (l *Load) Err() error { return l.ledger.err() }

// Failures returns the clients' failures so far, oldest first.
func (l *Load) Failures() []Failure {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failures
}

// Totals returns the counts of each flow so far.
func (l *Load) Totals() (totals []Totals) {
	for _, f := range l.flows {
		totals = append(totals, l.ledger.totals(f))
	}
	return totals
}

// Producers returns the producers' names, as in a Failure.
func (l *Load) Producers() (names []string) {
	for _, f := range l.flows {
		names = append(names, f.name)
	}
	return names
}

// AwaitProgress returns once every producer has had a further send confirmed.
func (l *Load) AwaitProgress(ctx context.Context) error {
	for i, before := range l.Totals() {
		for l.ledger.totals(l.flows[i]).Confirmed == before.Confirmed {
			if sleep(ctx, retryPause); ctx.Err() != nil {
				return fmt.Errorf("no more sends of the flow %q are confirmed", before.Flow)
			}
		}
	}
	return nil
}

// Finish stops the producers, waits until the consumers have emptied the broker, and returns all broken promises.
// It needs a broker that is left in peace.
func (l *Load) Finish(ctx context.Context) error {
	if err := l.AwaitProgress(ctx); err != nil { // a flow that got nothing through would prove nothing
		return errors.Join(err, l.Err())
	}
	l.stopProducing()
	l.producers.Wait()
	if err := l.awaitEmpty(ctx); err != nil {
		return errors.Join(err, l.Err())
	}
	l.Stop()
	l.ledger.audit()
	return l.Err()
}

// Stop ends the clients.
func (l *Load) Stop() {
	l.stopConsuming()
	l.producers.Wait()
	l.consumers.Wait()
	if l.jvm != nil {
		l.jvm.stop()
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// worker is one client's loop.
type worker[C closer] struct {
	name  string
	dial  func(ctx context.Context, address string) (C, error)
	round func(ctx context.Context, client C) error
	// failsOver says that the client finds another broker by itself, and must be given the time to.
	failsOver bool
	// pause follows each round, and rest each connection.
	pause, rest func()
}

// run repeats rounds for as long as life lasts. A round that has begun may end, unless the whole load stops.
func (w worker[C]) run(life context.Context, l *Load) {
	timeout := l.options.Timeout
	if w.failsOver {
		timeout = max(timeout, defaultTimeout)
	}
	step := func(do func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(l.consuming, timeout)
		defer cancel()
		err := do(ctx)
		if err != nil && l.consuming.Err() == nil {
			l.mu.Lock()
			l.failures = append(l.failures, Failure{time.Now(), w.name, err})
			l.mu.Unlock()
		}
		return err
	}
	for turn := rand.IntN(len(l.options.Addresses)); life.Err() == nil; turn++ {
		var client C
		if step(func(ctx context.Context) (err error) {
			client, err = w.dial(ctx, l.options.Addresses[turn%len(l.options.Addresses)])
			return err
		}) != nil {
			sleep(life, retryPause)
			continue
		}
		for rounds := meanRounds/2 + rand.IntN(meanRounds); rounds > 0 && life.Err() == nil; rounds-- {
			if err := step(func(ctx context.Context) error { return w.round(ctx, client) }); err != nil && !errors.Is(err, errJMS) {
				sleep(life, retryPause)
				break
			}
			if w.pause != nil {
				w.pause()
			}
		}
		ctx, cancel := context.WithTimeout(context.Background(), closePause)
		client.close(ctx)
		cancel()
		if w.rest != nil {
			w.rest()
		}
	}
}

func (l *Load) produce(f *flow) {
	var s *send
	var messages []message
	worker[producer]{
		name: f.name, failsOver: f.jms,
		dial:  func(ctx context.Context, address string) (producer, error) { return f.dial(ctx, l, address, f) },
		pause: func() { sleep(l.producing, rand.N(2*l.options.Pause)) },
		round: func(ctx context.Context, p producer) error {
			if repeat := f.once && s != nil && (s.outcome == inDoubt || rand.IntN(4) == 0); !repeat {
				s, messages = l.ledger.begin(f, 1+rand.IntN(maxSend))
			}
			if t, ok := p.(transactor); ok && f.atomic && rand.IntN(5) == 0 {
				l.ledger.conclude(s, rolledBack) // whatever happens, it is never committed
				return t.sendAndRollBack(ctx, messages)
			}
			began := time.Now()
			err := p.send(ctx, messages)
			if err == nil {
				if l.ledger.conclude(s, confirmed); l.options.Confirmed != nil {
					l.options.Confirmed(f.name, began)
				}
			}
			return err
		},
	}.run(l.producing, l)
}

func (l *Load) consume(r *reader) {
	worker[consumer]{
		name: "receiving from " + r.outlet.path(), failsOver: r.outlet.jms,
		dial: func(ctx context.Context, address string) (consumer, error) {
			return r.outlet.dial(ctx, l, address, r.outlet)
		},
		rest: func() { sleep(l.producing, rand.N(r.outlet.rest+1)) },
		round: func(ctx context.Context, c consumer) error {
			deliveries, err := c.receive(ctx)
			for _, d := range deliveries {
				l.ledger.delivered(r, d)
			}
			if err != nil || len(deliveries) == 0 {
				return err
			}
			if err := c.settle(ctx); err != nil {
				return err
			}
			for _, d := range deliveries {
				l.ledger.settled(r, d)
			}
			return nil
		},
	}.run(l.consuming, l)
}

// waitBriefly bounds a wait for messages. Its second result turns the end of that time into no error.
func waitBriefly(ctx context.Context) (context.Context, func(error) error) {
	brief, cancel := context.WithTimeout(ctx, receivePause)
	return brief, func(err error) error {
		defer cancel()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return nil
		}
		return err
	}
}

// sideBySide does n things at once, for clients that settle one message a call.
func sideBySide(n int, do func(i int) error) error {
	var all sync.WaitGroup
	failures := make([]error, n)
	for i := range n {
		all.Go(func() { failures[i] = do(i) })
	}
	all.Wait()
	return cmp.Or(failures...)
}
