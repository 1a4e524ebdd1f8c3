package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/socket"
)

const (
	// window is how many messages may be between the two brokers.
	window = 1000
	// localClientID owns the subscriptions of local topics.
	localClientID = "busbar-bridge"
	// setUpTime is how long a remote broker may take over the login and the links.
	setUpTime = time.Minute
)

var errSetUpTime = errors.New("the remote broker did not answer in time")

// pacing holds a bridge's waits. Tests shorten them.
type pacing struct {
	firstRetry, lastRetry time.Duration
	// rest is the least time between two looks at a queue that is copied.
	rest time.Duration
	// stall is how long a target may say nothing before that is reported.
	stall time.Duration
	// grace is how long a bridge that is stopped may take to settle what is under way.
	grace time.Duration
}

var defaultPacing = pacing{
	firstRetry: 100 * time.Millisecond, lastRetry: 10 * time.Second, rest: 2 * time.Second, stall: 10 * time.Second, grace: 5 * time.Second,
}

type bridge struct {
	route
	declared bool
	clientID string // on the remote broker
	options  *Options
	log      *slog.Logger
	stop     context.CancelFunc
	stopped  chan struct{}

	// These belong to the bridge's goroutine.
	wake        chan struct{} // the core has something for the local connection
	memory      *memory       // of the present attempt
	retry       time.Duration // the last wait, or 0 after progress
	forwarder   *forwarder
	copied      ledger
	loggedAside time.Time

	mu          sync.Mutex
	status      Status
	loggedState time.Time
}

func start(r route, declared bool, brokerID string, options *Options) *bridge {
	ctx, stop := context.WithCancel(context.Background())
	b := &bridge{
		route: r, declared: declared, options: options, log: options.Logger.With("bridge", r.Name), stop: stop, stopped: make(chan struct{}),
		wake: make(chan struct{}, 1), forwarder: newForwarder(&r, brokerID),
		status: Status{
			Name: r.Name, Mode: r.Mode, URL: r.publicURL(), Remote: r.remote.String(), Local: r.local.String(), Selector: r.Selector,
			Declared: declared, State: Connecting, Since: time.Now(),
		},
	}
	// A broker that admits a client ID once must take back what a lost connection held before it serves the next.
	if b.clientID = r.ClientID; b.clientID == "" && r.Mode == Pull {
		b.clientID = fmt.Sprintf("%s-%s-%s", localClientID, r.Name, b.forwarder.to)
	}
	go b.run(ctx)
	return b
}

func (b *bridge) run(ctx context.Context) {
	defer close(b.stopped)
	for ctx.Err() == nil {
		began := time.Now()
		err := b.attempt(ctx)
		took := time.Since(began)
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, errBrowsed):
			b.retry = 0
			sleep(ctx, max(b.options.pacing.rest, 4*took)) // a long queue is not browsed all the time
		default:
			if took > b.options.pacing.lastRetry {
				b.retry = 0
			}
			b.backOff(ctx, err)
		}
	}
}

// attempt connects both ends and works until something fails, or the broker wants its memory back.
func (b *bridge) attempt(ctx context.Context) (err error) {
	ctx, evict := context.WithCancelCause(ctx)
	defer evict(nil)
	account := b.options.Budget.Open(evict)
	defer account.Close()
	b.memory = newMemory(account)

	local, err := b.options.Provider.Connect(localClientID, false, b.signal)
	if err != nil {
		return err
	}
	defer local.Drive(false) // for what closing leaves to do
	defer local.Close()
	defer func() {
		if value := recover(); value != nil {
			err = b.notePanic(value)
			local.Abort() // only the core can still say what the bridge held
		}
	}()
	local.ChargeTo(account)
	local.Describe(jms.Peer{Protocol: "bridge", Address: b.publicURL(), Product: "bridge " + b.Name})
	if b.Mode == Push {
		err = b.push(ctx, local)
	} else {
		err = b.pull(ctx, local)
	}
	return cmp.Or(account.Evicted(), err)
}

// notePanic is called with what recover returned, by any goroutine that works for the bridge.
func (b *bridge) notePanic(value any) error {
	b.options.Panics.Note("bridge "+b.Name, value)
	return socket.ErrPanicked
}

func (b *bridge) signal() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// connection is a connection to the remote broker, in either protocol.
type connection interface {
	Close(context.Context) error
	Abort()
	// Done is closed when the connection has ended.
	Done() <-chan struct{}
}

// closer returns the function that closes conn in order. If that takes longer than the
// grace, or has not happened so long after ctx ends, conn is dropped.
func (b *bridge) closer(ctx context.Context, conn connection) func() {
	ctx, closing := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		select {
		case <-conn.Done():
		case <-time.After(b.options.pacing.grace):
			conn.Abort()
		}
	})
	return func() {
		closing()
		_ = conn.Close(context.Background()) // the remote broker keeps what it was not told to let go
	}
}

// blocked marks the error of a target that takes nothing for now.
type blocked struct{ error }

// backOff reports a failure and waits, twice as long each time.
func (b *bridge) backOff(ctx context.Context, err error) {
	state := Retrying
	if _, ok := errors.AsType[blocked](err); ok {
		state = Blocked
	}
	b.enter(state, b.describe(err))
	b.retry = min(max(2*b.retry, b.options.pacing.firstRetry), b.options.pacing.lastRetry)
	sleep(ctx, b.retry/2+rand.N(b.retry/2))
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
