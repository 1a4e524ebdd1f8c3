package traffic

import (
	"context"
	"errors"
	"io"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

// window is how many messages are read, or left unconfirmed, at once.
const window = 1000

var states = [...]State{core.Active: Active, core.Deferred: Deferred, core.Scheduled: Scheduled}

// Dump writes what the sources hold as a message file, and takes nothing from them.
// It leaves out what arrives after it has come to a source, so that it ends however busy that is.
// The tab, which may be nil, pays for the messages that are in memory.
func Dump(ctx context.Context, to io.Writer, sources []core.Source, tab *budget.Tab) error {
	w := NewWriter(to)
	for _, source := range sources {
		// An entity that has been deleted meanwhile holds nothing.
		if err := dumpSource(ctx, w, source, tab); err != nil && !source.Entity.Deleted() {
			return err
		}
	}
	return w.Flush()
}

func dumpSource(ctx context.Context, w *Writer, source core.Source, tab *budget.Tab) error {
	e := Entry{Place: placeOf(source.Entity)}
	for from, last := uint64(1), source.LastSequence(); from <= last; from = e.SequenceNumber + 1 {
		tab.Set(0)
		page, err := source.Peek(tab, from, window, "")
		if err != nil || len(page) == 0 {
			return err
		}
		for i := range page {
			got := &page[i]
			if got.Sequence > last {
				return nil
			}
			e.State, e.Time, e.SequenceNumber, e.DeliveryCount = states[got.State], got.Enqueued, got.Sequence, got.Count
			if e.Message = withDelay(got); source.Part != core.Main {
				e.State = DeadLetter
			}
			if err := w.Write(&e); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// withDelay puts back a delay that a message is still waiting out. The broker takes
// one that counts from the send out of the message, and keeps only its end.
func withDelay(got *core.Retrieved) []byte {
	var m message.Message
	if got.Due == 0 || got.Count > 0 || got.State != core.Active || m.ParseHead(got.Data) != nil || m.DeliveryTime() != 0 {
		return got.Data
	}
	return message.Amendment("").WithAnnotation(message.AnnotationDeliveryTime, encoding.AppendLong(nil, got.Due)).Apply(nil, got.Data)
}

// browseAhead is how many bytes of messages may wait while others are written.
const browseAhead = 4 << 20

// Browse is Dump for queues of any AMQP 1.0 broker. It gets only what that shows to a browser.
func Browse(ctx context.Context, to io.Writer, conn *client.Conn, queues []string) error {
	w, options := NewWriter(to), client.ReceiverOptions{Browse: true, Thorough: true, Prefetch: window, ReadAhead: browseAhead}
	for _, name := range queues {
		receiver, err := conn.NewReceiver(ctx, client.Destination{Address: name}, options)
		for err == nil {
			var shown []client.Delivery
			shown, err = receiver.Receive(ctx)
			for i := 0; i < len(shown) && err == nil; i++ {
				err = w.Write(&Entry{Place: Place{Name: name}, Message: shown[i].Message})
			}
			receiver.Accept(shown...) // which takes nothing from a browsed queue, and lets the broker forget the delivery
		}
		if err != io.EOF { //nolint:errorlint // a wrapped one is a lost connection
			return err
		}
		if err := receiver.Close(ctx); err != nil && !errors.Is(err, client.ErrClosed) {
			return err
		}
	}
	return w.Flush()
}
