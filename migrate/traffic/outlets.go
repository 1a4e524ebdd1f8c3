package traffic

import (
	"cmp"
	"context"
	"fmt"

	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

// maxOutlets stays below the sessions that most brokers allow a connection.
const maxOutlets = 200

// outlets are a replay's senders, one for each destination.
type outlets struct {
	conn      *client.Conn
	open      map[Place]*outlet
	confirmed int64
	outcomes  []error
}

type outlet struct {
	to     Place
	sender *client.Sender
	// lines are those of the messages that await their outcomes, oldest first.
	lines []int64
}

func (o *outlet) failure(line int64, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sending line %d to %.300q: %w", line, o.to, err)
}

func (all *outlets) outletTo(ctx context.Context, to Place, untyped bool) (*outlet, error) {
	if o := all.open[to]; o != nil {
		return o, nil
	}
	if len(all.open) == maxOutlets {
		if err := all.closeOne(ctx); err != nil {
			return nil, err
		}
	}
	sender, err := all.conn.NewTrackingSender(ctx, client.Destination{Address: to.Name, Topic: to.Topic, Untyped: untyped}, window)
	if err != nil {
		return nil, fmt.Errorf("sending to %.300q: %w", to, err)
	}
	all.open[to] = &outlet{to: to, sender: sender}
	return all.open[to], nil
}

// closeOne takes any: closing the oldest would, in a file that goes round its destinations, always be closing the next.
func (all *outlets) closeOne(ctx context.Context) error {
	for to, o := range all.open {
		if err := all.await(ctx, o, 0); err != nil {
			return err
		}
		delete(all.open, to)
		return o.sender.Close(ctx)
	}
	return nil
}

func (all *outlets) send(ctx context.Context, o *outlet, message []byte, line int64) error {
	if err := all.await(ctx, o, window-1); err != nil {
		return err
	}
	if err := o.sender.Send(ctx, message); err != nil {
		return cmp.Or(all.await(ctx, o, 0), o.failure(line, err)) // an earlier message may be what ended the link
	}
	o.lines = append(o.lines, line)
	return nil
}

// await takes in outcomes until at most so many are outstanding, and returns the first failure.
func (all *outlets) await(ctx context.Context, o *outlet, outstanding int) (first error) {
	for len(o.lines) > outstanding {
		var err error
		all.outcomes, err = o.sender.Outcomes(ctx, all.outcomes[:0])
		for i, refusal := range all.outcomes {
			if first = cmp.Or(first, o.failure(o.lines[i], refusal)); refusal == nil {
				all.confirmed++
			}
		}
		if o.lines = o.lines[len(all.outcomes):]; err != nil && len(o.lines) > 0 {
			return cmp.Or(first, o.failure(o.lines[0], err))
		}
	}
	return first
}

func (all *outlets) awaitAll(ctx context.Context) (first error) {
	for _, o := range all.open {
		first = cmp.Or(first, all.await(ctx, o, 0))
	}
	return first
}
