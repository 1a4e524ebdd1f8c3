package amqp

import (
	"slices"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
	"github.com/busbar-mq/busbar/protocols/watch"
)

// This file tells watchers what a client does. They hear nothing of links to nodes and coordinators.

func (c *conn) startWatching(open *frame.Open, peer jms.Peer) (err error) {
	clientID := ""
	if slices.Contains(open.DesiredCapabilities, capSoleConnection) {
		clientID = open.ContainerID
	}
	if c.watch, err = c.options.Watchers.Open(c.client.Client, peer, clientID, c.wire); c.watch != nil {
		c.watch.Guard = c.access.Check
	}
	return err
}

func (l *link) watchProducer(target *frame.Target) error {
	c := l.session.conn
	if c.watch == nil {
		return nil
	}
	if target == nil || isNode(target.Address) {
		c.watch.HasOtherLinks.Store(true)
		return nil
	}
	address := addressOf(target.Address, target.Capabilities)
	if c.client.ServiceBus {
		address.Name = servicebus.PathOf(address.Name)
	}
	l.watched = &watch.Link{Request: jms.Request{Address: address}, Dynamic: target.Dynamic, Session: l.session.channel}
	return c.watch.Attaching(l.watched, l.revoke)
}

func isNode(address string) bool {
	_, ok := servicebus.NodeOf(address)
	return ok
}

// watchConsumer returns the request as the watchers leave it.
func (l *link) watchConsumer(request jms.Request) (jms.Request, error) {
	if l.session.conn.watch == nil {
		return request, nil
	}
	l.watched = &watch.Link{Consumes: true, Request: request, Dynamic: l.temporary != nil, Session: l.session.channel}
	err := l.session.conn.watch.Attaching(l.watched, l.revoke)
	return l.watched.Request, err
}

// watchAttached says that a watched link was accepted. answer is nil if it has been sent.
func (l *link) watchAttached(answer *frame.Attach) {
	var entity *core.Entity
	if l.outgoing != nil {
		entity = l.outgoing.consumer.Entity()
	} else if entity = l.incoming.to; l.watched.MaxMessageSize > 0 {
		answer.MaxMessageSize = min(answer.MaxMessageSize, uint64(l.watched.MaxMessageSize))
		if batch, ok := servicebus.Integer(answer.Properties[servicebus.PropertyMaxBatchSize]); ok && batch > l.watched.MaxMessageSize {
			delete(answer.Properties, servicebus.PropertyMaxBatchSize) // an SDK then goes by the message size
		}
	}
	l.session.conn.watch.Attached(l.watched, entity)
}

func (in *incoming) watchSend(send *core.Send, tx *transaction, upload *core.Upload) error {
	c := in.session.conn
	send.Upload, send.Tx = upload, tx.orNil()
	return c.watch.Sending(in.watched, c.batch.sends[c.batch.sendCount:][:1])
}

// scheduleWatched carries out a request on the connection's own goroutine, since observers get one call at a time.
func (c *conn) scheduleWatched(caller servicebus.Caller, request *servicebus.Request, sends []core.Send, replyTo *outgoing) error {
	if err := c.watch.Sending(nil, sends); err != nil {
		return err
	}
	var reply []byte
	c.wire.KeepBeating(func() { reply = caller.Schedule(request, sends) })
	for i := range sends {
		c.watch.Sent(nil, &sends[i])
	}
	c.requests.queueReply(replyTo, reply)
	return nil
}

func (o *outgoing) watchSettlement(s core.Settlement, tx *transaction) core.Settlement {
	if o.watched == nil {
		return s
	}
	return o.session.conn.watch.Settling(o.watched, tx.orNil(), s)
}
