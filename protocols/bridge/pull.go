package bridge

import (
	"context"
	"errors"

	"github.com/busbar-mq/busbar/jms"
)

// browser is the remote end of a copy. It cannot acknowledge, so that not even a broker that only claims to browse loses a message.
type browser interface {
	// receive waits for messages, which are valid until the next call. Browsing ends with errBrowsed.
	receive(context.Context) ([]arrival, error)
}

// source is the remote end of a pull.
type source interface {
	browser
	// acknowledge lets go of the next n messages.
	acknowledge(n int)
}

// arrival is a message in its AMQP encoding or, with a fault, the bytes that could not be made into one.
type arrival struct {
	raw   []byte
	fault error
}

var errBrowsed = errors.New("the whole queue has been seen")

// pull stores one batch while the next is arriving.
func (b *bridge) pull(ctx context.Context, local *jms.Connection) error {
	watched, err := b.options.Watchers.Open(local.Client, jms.Peer{Protocol: "bridge", Address: b.publicURL()}, "", nil)
	if err != nil {
		return err
	} else if watched != nil {
		defer watched.Closed()
	}
	in := &intake{bridge: b, conn: local, watched: watched}
	defer in.letGo()
	if err := in.find(); err != nil {
		return err
	}
	from, hangUp, err := b.openSource(ctx)
	if err != nil {
		return err
	}
	defer hangUp()
	b.enter(Running, "")
	for {
		batch, err := from.receive(ctx)
		if err != nil {
			return err
		}
		b.memory.hold(sizeOf(batch))
		b.takeIn(ctx, in, from, batch)
		b.memory.release()
	}
}

// takeIn keeps a batch for as long as the target cannot take it. Giving it back could count against its messages.
func (b *bridge) takeIn(ctx context.Context, in *intake, from source, batch []arrival) {
	for {
		n, err := in.store(batch)
		from.acknowledge(n)
		if batch = batch[n:]; err != nil {
			b.backOff(ctx, blocked{err})
		} else {
			b.flowing()
		}
		if len(batch) == 0 || ctx.Err() != nil {
			return
		}
	}
}

func sizeOf(batch []arrival) (bytes int) {
	for _, a := range batch {
		bytes += len(a.raw)
	}
	return bytes
}

// openSource also returns what hangs up.
func (b *bridge) openSource(ctx context.Context) (source, func(), error) {
	if b.Mode == Copy && b.serviceBus {
		shown, hangUp, err := b.openPeeker(ctx)
		return b.copied.filter(shown), hangUp, err
	}
	open := b.openAMQPSource
	if b.isSTOMP() {
		open = b.openSTOMPSource
	}
	from, hangUp, err := open(ctx)
	if b.Mode == Copy {
		from = b.copied.filter(from)
	}
	return from, hangUp, err
}
