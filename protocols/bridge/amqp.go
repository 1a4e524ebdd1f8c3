package bridge

import (
	"context"
	"errors"
	"io"
	"net/url"
	"slices"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/amqp/client"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/stomp/convert"
)

// dialAMQP connects, and has attach open the links. It returns what hangs up.
func (b *bridge) dialAMQP(ctx context.Context, attach func(context.Context, *client.Conn) error) (func(), error) {
	setUp, cancel := context.WithTimeoutCause(ctx, setUpTime, errSetUpTime)
	defer cancel()
	u := url.URL{Scheme: b.scheme, Host: b.host}
	if b.user != "" {
		u.User = url.UserPassword(b.user, b.password)
	}
	conn, err := client.Dialer{TLS: b.tls, ClientID: b.clientID, Hostname: b.virtualHost, OnPanic: b.notePanic}.Dial(setUp, u.String())
	if err != nil {
		return nil, err
	}
	hangUp := b.closer(ctx, conn)
	if err := attach(setUp, conn); err != nil {
		hangUp()
		return nil, err
	}
	return hangUp, nil
}

func (b *bridge) amqpDestination() client.Destination {
	if b.serviceBus && b.remote.topic && b.Mode != Push {
		return client.Destination{Address: b.remote.name + "/Subscriptions/" + b.Subscription, Untyped: true}
	}
	return client.Destination{Address: b.remote.name, Topic: b.remote.topic, Untyped: b.serviceBus}
}

type amqpSource struct {
	conn       *client.Conn
	receiver   *client.Receiver
	deliveries []client.Delivery // not yet acknowledged
	batch      []arrival
}

func (b *bridge) openAMQPSource(ctx context.Context) (source, func(), error) {
	s, from := &amqpSource{}, b.amqpDestination()
	options := client.ReceiverOptions{Selector: b.Selector, Prefetch: window, ReadAhead: batchBytes, Browse: b.Mode == Copy}
	if from.Topic {
		options.Subscription = b.Subscription
	}
	hangUp, err := b.dialAMQP(ctx, func(ctx context.Context, conn *client.Conn) (err error) {
		s.conn = conn
		s.receiver, err = conn.NewReceiver(ctx, from, options)
		return err
	})
	return s, hangUp, err
}

func (s *amqpSource) receive(ctx context.Context) (_ []arrival, err error) {
	clear(s.batch) // so that a large message is not kept during the wait
	s.deliveries = nil
	if s.deliveries, err = s.receiver.Receive(ctx); err == io.EOF { //nolint:errorlint // a wrapped one is a lost connection
		return nil, errBrowsed
	}
	s.batch = s.batch[:0]
	for _, d := range s.deliveries {
		s.batch = append(s.batch, arrival{raw: d.Message})
	}
	return s.batch, err
}

func (s *amqpSource) acknowledge(n int) {
	s.receiver.Accept(s.deliveries[:n]...)
	s.deliveries = s.deliveries[n:]
	_ = s.conn.Flush() // receive reports a lost connection
}

type amqpTarget struct {
	conn       *client.Conn
	sender     *client.Sender
	idProperty string
	buffer     []byte
	amended    []byte
	renderer   convert.Renderer
}

func (b *bridge) openAMQPTarget(ctx context.Context) (target, func(), error) {
	t := &amqpTarget{idProperty: b.IDProperty}
	hangUp, err := b.dialAMQP(ctx, func(ctx context.Context, conn *client.Conn) (err error) {
		t.conn = conn
		t.sender, err = conn.NewTrackingSender(ctx, b.amqpDestination(), window)
		return err
	})
	return t, hangUp, err
}

func (t *amqpTarget) room() int             { return t.sender.Room() }
func (t *amqpTarget) lost() <-chan struct{} { return t.conn.Done() }

func (t *amqpTarget) awaitRoom(ctx context.Context) error {
	_, err := t.sender.Ready(ctx)
	return err
}

// send, like outcomes, waits until the connection ends if it must: a stopping bridge has a while to settle.
func (t *amqpTarget) send(f *forwarder) error {
	t.buffer = f.appendMessage(t.buffer)
	defer func() { t.buffer, t.amended = reuse(t.buffer), reuse(t.amended) }()
	raw := t.buffer
	if t.idProperty != "" && f.message.Property(t.idProperty) == nil {
		raw = t.withID(raw)
	}
	err := t.sender.Send(context.Background(), raw)
	// Send's own verdict is not wrapped, unlike the broker's on an earlier message.
	if tooLarge, ok := err.(*frame.Error); ok { //nolint:errorlint // see above
		return refused(tooLarge)
	}
	return nil // outcomes reports a lost link, which this message may have caused
}

// withID repeats a message's ID in a property, spelled as it would be over STOMP.
func (t *amqpTarget) withID(raw []byte) []byte {
	t.renderer.Load(raw, int64(len(raw)))
	defer t.renderer.Release()
	id := t.renderer.ID()
	if len(id) == 0 {
		return raw
	}
	t.amended = message.Amendment("").WithProperty(t.idProperty, encoding.AppendString(nil, id)).Apply(t.amended, raw)
	return t.amended
}

func (t *amqpTarget) outcomes(dst []error) ([]error, error) {
	dst, err := t.sender.Outcomes(context.Background(), dst)
	for i, outcome := range dst {
		if r, ok := errors.AsType[*client.Refusal](outcome); ok && isFinal(r) {
			dst[i] = refused(r)
		}
	}
	if reason, ok := errors.AsType[*frame.Error](err); ok && (reason.Condition == frame.CondMessageSizeExceeded || reason.Condition == frame.CondDecodeError) {
		err = refused(err)
	}
	return dst, err
}

// passingConditions are those of a rejection that is about the target and not about the message.
var passingConditions = []string{
	frame.CondResourceLimitExceeded, frame.CondInternalError, frame.CondNotFound, frame.CondResourceDeleted, frame.CondResourceLocked,
	frame.CondUnauthorizedAccess, frame.CondIllegalState, frame.CondConnectionForced, frame.CondDetachForced, frame.CondTransferLimitExceeded,
	"com.microsoft:entity-disabled", "com.microsoft:server-busy", "com.microsoft:timeout", "com.microsoft:operation-cancelled",
	"failed", // ActiveMQ's brokers, for anything from a failed disk to a shutdown
}

func isFinal(r *client.Refusal) bool {
	if r.Reason == nil {
		return r.Outcome == frame.StateRejected
	}
	return !slices.Contains(passingConditions, r.Reason.Condition)
}
