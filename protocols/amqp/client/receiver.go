package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

// maxReceiveSize is the largest message that a receiver takes.
const maxReceiveSize = 1 << 30

var (
	// ErrNoSelectors is returned when a broker attaches a receiver but drops its selector.
	ErrNoSelectors = errors.New("the broker does not apply selectors to this destination")
	// ErrNoBrowsing is returned when a broker would take away the messages that it was asked to show.
	ErrNoBrowsing = errors.New("the broker cannot browse this destination")
)

// ReceiverOptions says what a receiver asks for.
type ReceiverOptions struct {
	// Selector is a JMS message selector; empty selects everything.
	Selector string
	// Prefetch is how many messages may be on their way; at least 1. Credit is
	// given only inside Receive, so with 1 nothing is taken ahead of need.
	Prefetch int
	// ReadAhead, unless 0, lets the next messages come while a batch is being worked on.
	// Once so many bytes of them wait, the whole connection stops reading.
	ReadAhead int
	// Subscription names a durable subscription of a topic, which belongs to the connection's
	// client ID. Closing the receiver deletes it; closing only the connection keeps it.
	Subscription string
	// Browse shows a queue's messages and leaves them there. After the last, Receive returns [io.EOF].
	Browse bool
	// Thorough makes a browser take a second to be sure of the end, with a broker that may announce it too early.
	Thorough bool
	// ReplyTo is the address by which requests name this receiver.
	ReplyTo string
}

// ActiveMQ Classic tells a browser that there is no more whenever it has no more at hand, which can be in the middle of a queue.
const (
	classicProduct = "ActiveMQ"
	classicDoubts  = 5
	doubtPause     = 200 * time.Millisecond
)

// Delivery is a received message.
type Delivery struct {
	Message []byte // as encoded by the broker; valid until the next Receive

	id      uint32
	settled bool
}

// Receiver receives messages in batches.
type Receiver struct {
	link      link
	prefetch  uint32
	readAhead int
	browse    bool
	doubts    int // how many times in a row the end of a queue is not believed

	filtered, copies bool // what the broker agreed to
	drained          bool // a browser has seen everything

	// The reader fills one batch while the owner holds the other.
	filling, held batch
	partial       Delivery // the message being read, whose bytes are filling.data[start:]
	start         int
	inMessage     bool
}

type batch struct {
	deliveries []Delivery
	data       []byte
}

// NewReceiver attaches a receiver. On a topic, it is by default a subscription that ends with the link.
func (c *Conn) NewReceiver(ctx context.Context, from Destination, o ReceiverOptions) (*Receiver, error) {
	source := &frame.Source{
		Address:        c.address(from),
		ExpiryPolicy:   frame.ExpiryLinkDetach,
		DefaultOutcome: frame.State{Kind: frame.StateReleased},
		Outcomes:       []string{frame.OutcomeAccepted, frame.OutcomeReleased},
		Capabilities:   from.capabilities(),
	}
	if o.Selector != "" {
		source.Filters = []frame.Filter{{Key: "jms-selector", Code: frame.FilterSelectorCode, Value: encoding.String(o.Selector)}}
	}
	if o.Subscription != "" {
		source.Durable, source.ExpiryPolicy = frame.DurableUnsettledState, frame.ExpiryNever
	}
	if o.Browse {
		source.DistributionMode = frame.DistributionCopy
	}
	r := &Receiver{prefetch: uint32(min(max(o.Prefetch, 1), sessionWindow)), readAhead: o.ReadAhead, browse: o.Browse}
	if o.Thorough && c.peer.Properties.Text("product") == classicProduct {
		r.doubts = classicDoubts
	}
	r.link.receiver = r
	attach := frame.Attach{
		Name: o.Subscription, Role: frame.RoleReceiver, Source: source, Target: &frame.Target{Address: o.ReplyTo}, MaxMessageSize: maxReceiveSize,
	}
	if err := r.link.attach(ctx, c, &attach); err != nil {
		return nil, err
	}
	if o.Selector != "" && !r.filtered {
		return nil, r.giveUp(ctx, o, ErrNoSelectors)
	}
	if o.Browse && !r.copies {
		return nil, r.giveUp(ctx, o, ErrNoBrowsing)
	}
	return r, nil
}

// giveUp closes a link that is not what was asked for, unless that would delete a subscription and its messages.
func (r *Receiver) giveUp(ctx context.Context, o ReceiverOptions, why error) error {
	if o.Subscription != "" {
		return why
	}
	return errors.Join(why, r.Close(ctx))
}

// Receive flushes, waits for a message, and returns all that have arrived.
func (r *Receiver) Receive(ctx context.Context) ([]Delivery, error) {
	for doubts := r.doubts; ; doubts-- {
		if deliveries, err := r.receive(ctx); err != io.EOF || doubts == 0 { //nolint:errorlint // a wrapped one is a lost connection
			return deliveries, err
		}
		time.Sleep(doubtPause)
		r.link.conn.mu.Lock()
		r.drained = false
		r.link.conn.mu.Unlock()
	}
}

func (r *Receiver) receive(ctx context.Context) ([]Delivery, error) {
	l := &r.link
	l.conn.mu.Lock()
	defer l.conn.mu.Unlock()
	if err := cmp.Or(l.failure(), context.Cause(ctx)); err != nil {
		return nil, err
	}
	if r.readAhead > 0 && cap(r.held.data) > 4*r.readAhead { // a large message has stretched it
		r.held = batch{}
	}
	r.renewCredit()
	l.flush()
	err := l.await(ctx, func() bool {
		r.renewCredit() // aborted deliveries use credit up too
		return len(r.filling.deliveries) > 0 || r.drained
	})
	if err != nil {
		return nil, err
	}
	if len(r.filling.deliveries) == 0 {
		return nil, io.EOF
	}
	r.held, r.filling = r.filling, batch{r.held.deliveries[:0], append(r.held.data[:0], r.filling.data[r.start:]...)}
	r.start = 0
	if r.readAhead > 0 {
		signal(l.conn.resume)
		r.renewCredit()
		l.flush()
	}
	return r.held.deliveries, nil
}

func (r *Receiver) renewCredit() {
	waiting := uint32(len(r.filling.deliveries))
	// A browser drains, to learn where the queue ends, and one drain must finish before the next.
	if r.link.credit+waiting > r.prefetch/2 || r.browse && (r.link.credit > 0 || r.drained) {
		return
	}
	r.link.credit = r.prefetch - waiting
	r.link.queueFlow(r.browse)
}

// onDeliveryCount sees whether the broker has given up credit, for want of messages to show.
func (r *Receiver) onDeliveryCount(count uint32) {
	if r.browse && !r.inMessage && int32(count-r.link.deliveryCount) > 0 {
		r.link.deliveryCount, r.link.credit, r.drained = count, 0, true
	}
}

// Accept queues the acknowledgement of each delivery, in a frame of its own as JMS clients do.
func (r *Receiver) Accept(deliveries ...Delivery) {
	r.link.conn.mu.Lock()
	defer r.link.conn.mu.Unlock()
	r.settle(deliveries, frame.StateAccepted)
}

// Release gives deliveries back, without counting a failure against them.
func (r *Receiver) Release(deliveries ...Delivery) {
	r.link.conn.mu.Lock()
	defer r.link.conn.mu.Unlock()
	r.settle(deliveries, frame.StateReleased)
}

// Close detaches the receiver and releases the messages that Receive has not returned.
func (r *Receiver) Close(ctx context.Context) error {
	return r.link.close(ctx, func() { r.settle(r.filling.deliveries, frame.StateReleased) })
}

func (r *Receiver) settle(deliveries []Delivery, outcome frame.StateKind) {
	for _, d := range deliveries {
		if !d.settled {
			r.link.queueDisposition(frame.RoleReceiver, d.id, d.id, outcome)
		}
	}
}

func (r *Receiver) onTransfer(body []byte) error {
	var t frame.Transfer
	if err := t.Decode(body); err != nil {
		return err
	}
	r.link.nextIncomingID++
	if !r.inMessage {
		if r.link.credit == 0 || !t.DeliveryID.Set {
			return errors.New("the broker sent a message without credit or without a delivery ID")
		}
		r.partial = Delivery{id: t.DeliveryID.Value}
	}
	if len(r.filling.data)-r.start+len(t.Payload) > maxReceiveSize {
		return fmt.Errorf("the broker sent a message of more than %d bytes", maxReceiveSize)
	}
	r.filling.data = append(r.filling.data, t.Payload...)
	r.partial.settled = r.partial.settled || t.Settled
	if r.inMessage = t.More && !t.Aborted; r.inMessage {
		return nil
	}
	r.link.deliveryCount++
	r.link.credit--
	if t.Aborted {
		r.filling.data = r.filling.data[:r.start]
		return nil
	}
	end := len(r.filling.data)
	r.partial.Message, r.start = r.filling.data[r.start:end:end], end
	r.filling.deliveries = append(r.filling.deliveries, r.partial)
	return nil
}
