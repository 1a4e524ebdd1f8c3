package perf

import (
	"context"
	"fmt"
	"time"

	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

const (
	// slowPause is how long a slow consumer holds each batch.
	slowPause = 50 * time.Millisecond
	// depthPause is how long a consumer waits for the queue to be deep enough again.
	depthPause = time.Millisecond
	// priorities is how many JMS has.
	priorities = 10
)

// consumer reads one link.
type consumer struct {
	run      *run
	receiver *client.Receiver
	from     *destination
	shard    uint64
	slow     bool
	ledger   *ledger
	progress map[stream]*progress

	faults  Faults
	latency *histogram    // its connection's
	lastAt  time.Duration // when the latest message came
}

// progress is what one consumer has had from one producer.
type progress struct {
	next [priorities]uint64
	seen *numberSet // in the ledger
}

func (r *run) newConsumer(n int) *consumer {
	from := r.destinations[n%len(r.destinations)]
	c := &consumer{run: r, from: from, ledger: &from.ledger, progress: map[stream]*progress{}, latency: &r.latencies[n%r.Consumers]}
	c.slow = r.Mixed && n/len(r.destinations) == 1
	if r.Topic || r.Selectors {
		c.ledger = &ledger{streams: map[stream]*numberSet{}}
	}
	if r.Selectors {
		c.shard = uint64(n / len(r.destinations))
	}
	return c
}

func (r *run) addConsumer(ctx context.Context, conn *client.Conn, n int) (err error) {
	ctx, cancel := r.withTimeout(ctx)
	defer cancel()
	c := r.newConsumer(n)
	options := client.ReceiverOptions{Prefetch: r.prefetch()}
	if r.Selectors {
		options.Selector = fmt.Sprintf("%s = %d", shardProperty, c.shard)
	}
	source := c.from.Destination
	if len(r.Sources) > 0 {
		source.Address = r.Sources[n%len(r.Sources)]
	}
	c.receiver, err = conn.NewReceiver(ctx, source, options)
	r.consumers[n] = c
	return err
}

// consume receives until ctx ends.
func (c *consumer) consume(ctx context.Context) error {
	for {
		for c.run.Depth > 0 && c.from.waiting() < c.run.Depth && c.run.producing.Load() > 0 {
			time.Sleep(depthPause)
		}
		batch, err := c.receiver.Receive(ctx)
		if err != nil && ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if c.slow {
			sleep(ctx, slowPause)
		}
		wanted := c.claim(len(batch))
		checked := c.check(batch[:wanted])
		c.receiver.Accept(batch[:checked]...)
		c.receiver.Release(batch[checked:]...)
		if checked < wanted {
			return fmt.Errorf("%q holds a message that this run did not send; it was left there", c.from.Address)
		}
		if wanted < len(batch) {
			return nil
		}
	}
}

// claim returns how many of n messages to take: a drain takes no more than its count.
func (c *consumer) claim(n int) int {
	if c.run.Producers > 0 || c.run.Count == 0 {
		return n
	}
	excess := c.run.claimed.Add(int64(n)) - c.run.Count
	return n - int(min(max(excess, 0), int64(n)))
}

// check records the deliveries up to the first that is not the run's to take,
// and returns how many that is.
func (c *consumer) check(batch []client.Delivery) (checked int) {
	c.lastAt = time.Since(c.run.start)
	now, measuring, shards := uint32(c.lastAt.Microseconds()), c.run.measuring.Load(), uint64(c.from.shards)
	var fresh int64
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	for _, delivery := range batch {
		m, ok := readMark(delivery.Message)
		if !ok || c.run.Producers > 0 && m.stream.run() != c.run.id {
			break
		}
		checked++
		p := c.progress[m.stream]
		if p == nil {
			p = &progress{seen: c.ledger.of(m.stream)}
			c.progress[m.stream] = p
		}
		next := &p.next[c.run.shapes[m.seq%uint64(len(c.run.shapes))].priority]
		switch {
		case m.seq%shards != c.shard:
			c.faults.Misrouted++
			continue
		case !p.seen.add(m.seq / shards):
			c.faults.Duplicated++
			continue
		case m.seq < *next:
			c.faults.OutOfOrder++
		}
		*next = m.seq + 1
		fresh++
		if measuring {
			c.record(now - m.sentAt)
		}
	}
	c.from.received.Add(fresh)
	return checked
}

func (c *consumer) record(micros uint32) {
	c.latency.add(micros)
	if c.run.Observe != nil {
		latency := time.Duration(micros) * time.Microsecond
		c.run.Observe(c.run.start.Add(c.lastAt-latency), latency)
	}
}
