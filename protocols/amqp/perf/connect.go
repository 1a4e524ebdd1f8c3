package perf

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

// sideBySide is how many connections are set up, or closed, at a time.
const sideBySide = 16

// connect attaches the consumers first, so that subscribers miss nothing.
func (r *run) connect(ctx context.Context) error {
	r.conns = make([]*client.Conn, r.Consumers+r.Producers)
	r.consumers, r.producers = make([]*consumer, r.links(r.Consumers)), make([]*producer, r.Producers)
	err := forEach(r.Consumers, func(n int) error {
		conn, err := r.dial(ctx, n)
		for link := n; link < len(r.consumers) && err == nil; link += r.Consumers {
			err = r.addConsumer(ctx, conn, link)
		}
		return err
	})
	if err != nil {
		return err
	}
	return forEach(r.Producers, func(n int) error {
		conn, err := r.dial(ctx, r.Consumers+n)
		if err != nil {
			return err
		}
		return r.addProducer(ctx, conn, n)
	})
}

// forEach does the numbers below count, and starts no more after a failure. The first goes
// alone: a wrong password is then tried once, and clients do not race to create a destination.
func forEach(count int, do func(n int) error) error {
	if count == 0 {
		return nil
	}
	if err := do(0); err != nil {
		return err
	}
	var workers sync.WaitGroup
	var taken atomic.Int64
	var failures [sideBySide]error
	for w := range failures {
		workers.Go(func() {
			for n := int(taken.Add(1)); n < count; n = int(taken.Add(1)) {
				if failures[w] = do(n); failures[w] != nil {
					taken.Store(int64(count))
				}
			}
		})
	}
	workers.Wait()
	return cmp.Or(failures[:]...)
}

func (r *run) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("the broker did not answer within %v", r.Timeout))
}

func (r *run) dial(ctx context.Context, n int) (_ *client.Conn, err error) {
	ctx, cancel := r.withTimeout(ctx)
	defer cancel()
	r.conns[n], err = r.Dialer.Dial(ctx, r.URL)
	return r.conns[n], err
}

func (r *run) close(ctx context.Context) error {
	ctx, cancel := r.withTimeout(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, r.abort)()
	failures := make([]error, len(r.conns))
	_ = forEach(len(r.conns), func(n int) error { // one failure must not leave the others open
		for link := n; n < r.Consumers && link < len(r.consumers); link += r.Consumers {
			failures[n] = cmp.Or(failures[n], r.consumers[link].receiver.Close(ctx))
		}
		failures[n] = cmp.Or(failures[n], r.conns[n].Close(ctx))
		return nil
	})
	return cmp.Or(context.Cause(ctx), cmp.Or(failures...))
}

func (r *run) abort() {
	for _, conn := range r.conns {
		if conn != nil {
			conn.Abort()
		}
	}
}
