package amqp

import (
	"cmp"
	"slices"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
)

// This file has the links of a connection that has put a token, which is how an Azure SDK is known.

// defaultSessionWait is how long a receiver waits for a free session if it does not say.
const defaultSessionWait = time.Minute

func (in *incoming) attachServiceBus(attach, answer *frame.Attach) error {
	c := in.session.conn
	broker, path := c.options.Provider.Broker(), servicebus.PathOf(attach.Target.Address)
	resolve := func(path string) (*core.Entity, error) {
		if jms.IsTemporary(path) { // it answers a JMS or STOMP client's request
			return c.client.Destination(jms.Address{Name: path})
		}
		if err := c.guard(core.RightSend, path); err != nil {
			return nil, err
		}
		return servicebus.Destination(broker, path)
	}
	answer.Properties = frame.Fields{}
	// A transaction here can span any entities, so a message sent via one goes straight to its destination.
	if destination := attach.Properties.Text(servicebus.PropertyTransferTo); destination != "" {
		if _, err := resolve(path); err != nil {
			return err
		}
		path, answer.Properties[servicebus.PropertyTransferTo] = servicebus.PathOf(destination), encoding.String(destination)
	}
	if err := in.bind(func() (*core.Entity, error) { return resolve(path) }); err != nil {
		return err
	}
	limit := c.options.Limits.MessageSize
	limit = min(cmp.Or(in.to.Properties().MaxMessageSize, limit), limit)
	answer.MaxMessageSize = uint64(limit)
	answer.Properties[servicebus.PropertyMaxBatchSize] = encoding.AppendUlong(nil, uint64(min(limit, servicebus.MaxBatchSize)))
	return nil
}

// receiveBatch sends all the messages in one transfer, or none.
func (in *incoming) receiveBatch(e *envelope, raw []byte) {
	c := in.session.conn
	if c.handOver(); in.detached {
		return
	}
	like := core.Send{Tx: e.tx.orNil()}
	var ticket core.Ticket
	err := e.err
	if err == nil {
		like.To, err = in.destination()
	}
	buffers := batchPool.Get().(*batchBuffers)
	sends := buffers.batched[:0]
	if err == nil {
		sends, err = servicebus.AppendBatch(sends, raw, like)
	}
	if err == nil && c.watch != nil {
		ticket, err = c.watch.SendAll(in.watched, sends)
	} else if err == nil {
		ticket, err = c.client.SendAll(sends)
	}
	clear(sends)
	buffers.batched = sends
	batchPool.Put(buffers)
	if err != nil && e.tx != nil {
		e.tx.core.Doom(err)
	}
	c.answerSend(e, ticket, err)
}

func isSessionFilter(f frame.Filter) bool { return f.Key == servicebus.FilterSession }

func (o *outgoing) attachServiceBus(attach, answer *frame.Attach) error {
	c, path := o.session.conn, servicebus.PathOf(attach.Source.Address)
	o.serviceBus = true
	o.claimName()
	if err := c.guard(core.RightListen, path); err != nil {
		return err
	}
	source, err := servicebus.Source(c.options.Provider.Broker(), path)
	if err != nil {
		return err
	}
	// The link's max-message-size is ignored, as in the cloud: the Python SDK always says 1 MiB, and takes more.
	options := core.ConsumerOptions{Part: source.Part, Timed: true}
	if o.presettled {
		options.Mode = core.ReceiveAndDelete
	}
	answer.Source.Filters = slices.DeleteFunc(answer.Source.Filters, func(f frame.Filter) bool { return !isSessionFilter(f) })
	if filters := answer.Source.Filters; len(filters) > 0 {
		options.Session = &core.SessionRequest{Wait: defaultSessionWait}
		if options.Session.ID, err = core.SessionName(filters[0].Value); err != nil {
			return err
		}
		if ms, ok := servicebus.Integer(attach.Properties[servicebus.PropertyTimeout]); ok {
			options.Session.Wait = time.Duration(min(ms, 1<<32)) * time.Millisecond
		}
	}
	o.consumer.Mode = options.Mode
	if _, err := o.watchConsumer(jms.Request{Address: jms.Address{Name: path}, Mode: options.Mode}); err != nil {
		return err
	}
	if o.consumer.Consumer, err = c.client.Client.Consume(source.Entity, options, o); err == nil && options.Session != nil {
		o.heldAnswer = answer
	}
	return err
}

// SessionLocked implements core.SessionSink. It sends the attach that was held back, with
// the session's ID in the form that the peer used: Go takes it only described, and JavaScript only bare.
func (o *outgoing) SessionLocked(id string, until int64) {
	answer := o.heldAnswer
	o.sessionID, answer.Source.Filters[0].Value = id, encoding.String(core.SessionID(id))
	answer.Properties = frame.Fields{servicebus.PropertyLockedUntil: encoding.AppendLong(nil, encoding.Ticks(until))}
	if err := o.answerHeld(nil); err != nil {
		o.session.conn.wire.Interrupt(wireError(err))
	}
}

// answerHeld sends the link's attach if that is still owed.
func (l *link) answerHeld(refusal error) error {
	answer := l.heldAnswer
	if l.heldAnswer = nil; answer == nil {
		return nil
	}
	return l.answer(answer, refusal)
}
