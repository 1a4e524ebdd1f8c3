//go:build linux

package load

import (
	"bytes"
	"context"
	"strconv"

	"github.com/busbar-mq/busbar/protocols/stomp/client"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

type stompClient struct {
	conn        *client.Conn
	destination string
	out         []byte

	// Messages also come while a receipt is awaited.
	arrived     []delivery
	arrivedAcks []string
	heldAcks    []string
}

func dialSTOMPProducer(ctx context.Context, _ *Load, address string, f *flow) (producer, error) {
	conn, err := client.Dialer{}.Dial(ctx, address)
	return &stompClient{conn: conn, destination: "/queue/" + f.to}, err
}

func dialSTOMPConsumer(ctx context.Context, _ *Load, address string, o *outlet) (consumer, error) {
	conn, err := client.Dialer{}.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	c := &stompClient{conn: conn, destination: "/queue/" + o.path()}
	if o.subscription != "" {
		c.destination = "/topic/" + o.path()
	}
	c.add(frame.Subscribe, nil, "id", "0", "destination", c.destination, "ack", "client-individual",
		"prefetch-count", strconv.Itoa(maxReceive), "receipt", "0")
	if err = c.exchange(ctx); err != nil {
		conn.Abort()
	}
	return c, err
}

// close drops the socket, where the other clients say goodbye.
func (c *stompClient) close(context.Context) { c.conn.Abort() }

func (c *stompClient) add(command string, body []byte, headers ...string) {
	c.out = frame.AppendCommand(c.out, command)
	for ; len(headers) > 0; headers = headers[2:] {
		c.out = frame.AppendHeader(c.out, c.conn.Version, headers[0], headers[1])
	}
	c.out = frame.AppendBody(c.out, body)
}

// exchange writes the frames that were added, of which the last asks for a receipt, and waits for that.
func (c *stompClient) exchange(ctx context.Context) error {
	defer context.AfterFunc(ctx, c.conn.Abort)()
	err := c.conn.Write(c.out)
	c.out = c.out[:0]
	for receipt := false; !receipt && err == nil; {
		receipt, err = c.read(ctx)
	}
	return err
}

func (c *stompClient) read(ctx context.Context) (receipt bool, err error) {
	frames, err := c.conn.Read(ctx)
	for i := range frames {
		switch f := &frames[i]; f.Command {
		case frame.Error:
			return false, client.ErrorOf(f)
		case frame.Receipt:
			receipt = true
		case frame.Message:
			c.arrived = append(c.arrived, delivery{body: bytes.Clone(f.Body)})
			c.arrivedAcks = append(c.arrivedAcks, string(f.Get("ack")))
		}
	}
	return receipt, err
}

func (c *stompClient) transact(ctx context.Context, messages []message, end string) error {
	c.add(frame.Begin, nil, "transaction", "t")
	for _, m := range messages {
		c.add(frame.Send, m.body, "transaction", "t", "destination", c.destination, "content-length", strconv.Itoa(len(m.body)))
	}
	c.add(end, nil, "transaction", "t", "receipt", "0")
	return c.exchange(ctx)
}

func (c *stompClient) send(ctx context.Context, messages []message) error {
	return c.transact(ctx, messages, frame.Commit)
}

func (c *stompClient) sendAndRollBack(ctx context.Context, messages []message) error {
	return c.transact(ctx, messages, frame.Abort)
}

func (c *stompClient) receive(ctx context.Context) (deliveries []delivery, err error) {
	if len(c.arrived) == 0 {
		brief, end := waitBriefly(ctx)
		_, err = c.read(brief)
		err = end(err)
	}
	deliveries, c.heldAcks = c.arrived, c.arrivedAcks
	c.arrived, c.arrivedAcks = nil, nil
	return deliveries, err
}

// settle asks for one receipt, which also covers the frames before it.
func (c *stompClient) settle(ctx context.Context) error {
	last := len(c.heldAcks) - 1
	for _, id := range c.heldAcks[:last] {
		c.add(frame.Ack, nil, "id", id)
	}
	c.add(frame.Ack, nil, "id", c.heldAcks[last], "receipt", "0")
	return c.exchange(ctx)
}
