//go:build linux

package load

import (
	"context"
	"errors"

	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

type azureClient struct{ client *sb.Client }

// dialAzure turns off the SDK's retries, which would send a message twice and stay with one address.
func dialAzure(address string) (azureClient, error) {
	client, err := sb.NewClientFromConnectionString(
		"Endpoint=sb://"+address+";SharedAccessKeyName=soak;SharedAccessKey=soak;UseDevelopmentEmulator=true",
		&sb.ClientOptions{RetryOptions: sb.RetryOptions{MaxRetries: -1}})
	return azureClient{client}, err
}

func (c azureClient) close(ctx context.Context) { c.client.Close(ctx) }

type azureProducer struct {
	azureClient
	sender *sb.Sender
}

func dialAzureProducer(ctx context.Context, _ *Load, address string, f *flow) (producer, error) {
	c, err := dialAzure(address)
	if err != nil {
		return nil, err
	}
	sender, err := c.client.NewSender(f.to, nil)
	if err == nil {
		_, err = sender.NewMessageBatch(ctx, nil) // the SDK connects on first use
	}
	if err != nil {
		c.close(ctx)
	}
	return azureProducer{c, sender}, err
}

func (p azureProducer) send(ctx context.Context, messages []message) error {
	converted := make([]*sb.Message, len(messages))
	for i, m := range messages {
		converted[i] = &sb.Message{Body: m.body, MessageID: new(m.id()),
			ApplicationProperties: map[string]any{"number": int64(m.number), "third": m.number%3 == 0}}
		if m.session != "" {
			converted[i].SessionID = &m.session
		}
	}
	if due := messages[0].due; !due.IsZero() {
		_, err := p.sender.ScheduleMessages(ctx, converted, due, nil)
		return err
	}
	batch, err := p.sender.NewMessageBatch(ctx, nil)
	for i := 0; i < len(converted) && err == nil; i++ {
		err = batch.AddMessage(converted[i], nil)
	}
	if err != nil {
		return err
	}
	return p.sender.SendMessageBatch(ctx, batch, nil)
}

type azureConsumer struct {
	azureClient
	receiver interface {
		ReceiveMessages(context.Context, int, *sb.ReceiveMessagesOptions) ([]*sb.ReceivedMessage, error)
		CompleteMessage(context.Context, *sb.ReceivedMessage, *sb.CompleteMessageOptions) error
		Close(context.Context) error
	}
	held []*sb.ReceivedMessage
}

func dialAzureConsumer(_ context.Context, _ *Load, address string, o *outlet) (consumer, error) {
	client, err := dialAzure(address)
	if err != nil {
		return nil, err
	}
	c := &azureConsumer{azureClient: client}
	if o.subscription == "" {
		c.receiver, err = c.client.NewReceiverForQueue(o.entity, nil)
	} else {
		c.receiver, err = c.client.NewReceiverForSubscription(o.entity, o.subscription, nil)
	}
	return c, err
}

func (c *azureConsumer) receive(ctx context.Context) (deliveries []delivery, err error) {
	brief, end := waitBriefly(ctx)
	c.held, err = c.receiver.ReceiveMessages(brief, maxReceive, nil)
	for _, m := range c.held {
		deliveries = append(deliveries, delivery{body: m.Body, sequence: *m.SequenceNumber})
	}
	return deliveries, end(err)
}

// settle gives up when the locks are gone. The SDK retries a settlement whatever its options say, with long pauses.
func (c *azureConsumer) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lockDuration)
	defer cancel()
	return sideBySide(len(c.held), func(i int) error { return c.receiver.CompleteMessage(ctx, c.held[i], nil) })
}

// azureSessionConsumer takes the next free session for each receive.
type azureSessionConsumer struct {
	azureConsumer
	queue string
}

func dialAzureSessionConsumer(_ context.Context, _ *Load, address string, o *outlet) (consumer, error) {
	client, err := dialAzure(address)
	return &azureSessionConsumer{azureConsumer{azureClient: client}, o.entity}, err
}

func (c *azureSessionConsumer) receive(ctx context.Context) ([]delivery, error) {
	if c.receiver != nil {
		if err := c.receiver.Close(ctx); err != nil {
			return nil, err
		}
		c.receiver = nil
	}
	session, err := c.client.AcceptNextSessionForQueue(ctx, c.queue, nil)
	if refusal, ok := errors.AsType[*sb.Error](err); ok && refusal.Code == sb.CodeTimeout {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	c.receiver = session
	return c.azureConsumer.receive(ctx)
}
