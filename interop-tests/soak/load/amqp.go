//go:build linux

package load

import (
	"context"
	"fmt"

	"github.com/Azure/go-amqp"
)

type amqpClient struct {
	conn     *amqp.Conn
	sender   *amqp.Sender
	receiver *amqp.Receiver
	held     []*amqp.Message
}

func dialAMQP(ctx context.Context, address string, attach func(*amqpClient, *amqp.Session) error) (*amqpClient, error) {
	conn, err := amqp.Dial(ctx, "amqp://"+address, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	if err != nil {
		return nil, err
	}
	c := &amqpClient{conn: conn}
	session, err := conn.NewSession(ctx, nil)
	if err == nil {
		err = attach(c, session)
	}
	if err != nil {
		c.close(ctx)
	}
	return c, err
}

func dialAMQPProducer(ctx context.Context, _ *Load, address string, f *flow) (producer, error) {
	return dialAMQP(ctx, address, func(c *amqpClient, session *amqp.Session) (err error) {
		c.sender, err = session.NewSender(ctx, f.to, nil)
		return err
	})
}

func dialAMQPConsumer(ctx context.Context, _ *Load, address string, o *outlet) (consumer, error) {
	return dialAMQP(ctx, address, func(c *amqpClient, session *amqp.Session) (err error) {
		// In this mode, accepting waits for the broker's answer.
		c.receiver, err = session.NewReceiver(ctx, o.path(), &amqp.ReceiverOptions{Credit: maxReceive, SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()})
		return err
	})
}

func (c *amqpClient) close(context.Context) { c.conn.Close() }

func (c *amqpClient) send(ctx context.Context, messages []message) (err error) {
	receipts := make([]amqp.SendReceipt, len(messages))
	for i, m := range messages {
		if receipts[i], err = c.sender.SendWithReceipt(ctx, amqp.NewMessage(m.body), nil); err != nil {
			return err
		}
	}
	for _, receipt := range receipts {
		state, err := receipt.Wait(ctx)
		if err != nil {
			return err
		}
		if rejected, ok := state.(*amqp.StateRejected); ok {
			return fmt.Errorf("rejected: %w", rejected.Error)
		} else if _, ok := state.(*amqp.StateAccepted); !ok {
			return fmt.Errorf("the outcome of a send is %v", state)
		}
	}
	return nil
}

func (c *amqpClient) receive(ctx context.Context) (deliveries []delivery, err error) {
	brief, end := waitBriefly(ctx)
	m, err := c.receiver.Receive(brief, nil)
	for c.held = nil; m != nil; m = c.receiver.Prefetched() {
		c.held = append(c.held, m)
		deliveries = append(deliveries, delivery{body: m.GetData()})
	}
	return deliveries, end(err)
}

func (c *amqpClient) settle(ctx context.Context) error {
	return sideBySide(len(c.held), func(i int) error { return c.receiver.AcceptMessage(ctx, c.held[i]) })
}
