package perf

import (
	"context"
	"math"
	"time"

	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

const (
	// burst is how many messages share one reading of the clock.
	burst = 64
	// longestPause keeps a waiting producer alert to the end of the run.
	longestPause = 20 * time.Millisecond
	// backlogPause is for each producer, so that many of them waiting do not starve the consumers.
	backlogPause = 100 * time.Microsecond
)

// producer sends on its outlets in turn.
type producer struct {
	run     *run
	conn    *client.Conn
	outlets []*outlet
	quota   int64
	// With a rate, message n is due at offset + n*interval after the start.
	offset, interval float64
}

// outlet is a producer's link to one destination.
type outlet struct {
	sender    *client.Sender
	to        *destination
	templates []*template // by shape
	stream    stream
	seq       int64 // of the next message
}

func (r *run) addProducer(ctx context.Context, conn *client.Conn, n int) error {
	p := &producer{run: r, conn: conn, quota: math.MaxInt64}
	r.producers[n] = p
	if r.Count > 0 {
		p.quota = share(r.Count, n, r.Producers)
	}
	if r.Rate > 0 {
		gap := float64(time.Second) / float64(r.Rate)
		p.offset, p.interval = gap*float64(n), gap*float64(r.Producers)
	}
	links := r.links(r.Producers)
	window := max(1, r.Window/int(share(int64(links), n, r.Producers)))
	for link := n; link < links; link += r.Producers {
		if err := p.addOutlet(ctx, link, window); err != nil {
			return err
		}
	}
	return nil
}

func (p *producer) addOutlet(ctx context.Context, n, window int) (err error) {
	r := p.run
	ctx, cancel := r.withTimeout(ctx)
	defer cancel()
	o := &outlet{to: r.destinations[n%len(r.destinations)], stream: newStream(r.id, n), templates: make([]*template, len(r.shapes))}
	for i, s := range r.shapes {
		if o.templates[i], err = newTemplate(&r.Options, s, o.to.Address); err != nil {
			return err
		}
	}
	o.sender, err = p.conn.NewSender(ctx, o.to.Destination, window)
	p.outlets = append(p.outlets, o)
	return err
}

// produce sends until the quota or the time is used up, and waits for the confirmations.
func (p *producer) produce(ctx context.Context) error {
	perTurn := burst
	if len(p.outlets) > 1 {
		perTurn = 1 // so that even a small count reaches every destination
	}
	for sent, turn := int64(0), 0; sent < p.quota && !p.run.timeUp.Load() && ctx.Err() == nil; {
		o := p.outlets[turn%len(p.outlets)]
		room, err := o.sender.Ready(ctx)
		if err != nil {
			return err
		}
		now := time.Since(p.run.start)
		if early, ahead := p.due(sent)-now, o.to.waiting() > p.run.lead; early > 0 || ahead {
			if err := p.conn.Flush(); err != nil {
				return err
			}
			if ahead {
				time.Sleep(backlogPause * time.Duration(p.run.Producers))
			} else {
				pause(min(early, longestPause))
			}
			continue
		}
		first := sent
		for end := min(sent+int64(min(room, perTurn)), p.quota); sent < end && p.due(sent) <= now; sent++ {
			sentAt := now
			if p.interval > 0 {
				sentAt = p.due(sent) // a send that the broker delayed counts as latency
			}
			if err := o.send(ctx, sentAt); err != nil {
				return err
			}
		}
		o.to.sent.Add(sent - first)
		turn++
	}
	for _, o := range p.outlets {
		if err := o.sender.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *producer) due(n int64) time.Duration {
	return time.Duration(p.offset + float64(n)*p.interval)
}

func (o *outlet) send(ctx context.Context, sentAt time.Duration) error {
	t := o.templates[o.seq%int64(len(o.templates))]
	raw := t.fill(mark{o.stream, uint64(o.seq), uint32(sentAt.Microseconds())}, uint32(o.seq%o.to.shards))
	o.seq++
	return o.sender.Send(ctx, raw)
}
