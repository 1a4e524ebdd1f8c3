package stomp

import (
	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/watch"
)

// This file tells watchers what a client does.

func (c *conn) startWatching(peer jms.Peer, clientID string) (err error) {
	if c.watch, err = c.server.options.Watchers.Open(c.client.Client, peer, clientID, c.wire); err != nil {
		return errorf("%v", err)
	}
	if c.watch != nil {
		c.watch.Guard = c.client.Guard
	}
	return nil
}

// consume starts the subscription's consumer, unless a watcher refuses it.
func (s *subscription) consume(request jms.Request) (err error) {
	c := s.conn
	if c.watch == nil {
		s.consumer, err = c.client.Consume(request, s)
		return err
	}
	s.watched = &watch.Link{Consumes: true, Request: request}
	if err = c.watch.Attaching(s.watched, s.detach); err == nil {
		s.consumer, err = c.client.Consume(request, s)
	}
	if err != nil {
		c.watch.Detached(s.watched)
	} else {
		c.watch.Attached(s.watched, s.consumer.Entity())
	}
	return err
}

func (s *subscription) detach(cause error) {
	if !s.closed {
		s.Ended(cause)
	}
}

// watchSend asks about the batch's next send.
func (c *conn) watchSend() error {
	sends := c.batch.sends[c.batch.count:][:1]
	err := c.watch.Sending(nil, sends)
	if err != nil && sends[0].Upload != nil {
		sends[0].Upload.Abort()
	}
	return err
}

func (s *subscription) watchSettlement(settlement core.Settlement, t *transaction) core.Settlement {
	if s.watched == nil {
		return settlement
	}
	var tx *core.Tx
	if t != nil {
		tx = t.core
	}
	return s.conn.watch.Settling(s.watched, tx, settlement)
}

func (c *conn) watchDischarge(t *transaction, committed bool) {
	if c.watch != nil {
		c.watch.Discharged(t.core, committed)
	}
}
