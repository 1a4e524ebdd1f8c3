package azure

import (
	"errors"
	"strings"
	"testing"

	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

func TestAnSDKIsAtHomeUnderAnEnforcedTarget(t *testing.T) {
	r := newRig(t, `
target: servicebus-standard
enforce: true
queues: [{name: orders, lock-duration: 5m}]
topics: [{name: news, subscriptions: [{name: all, lock-duration: 5m}]}]
`)
	sender := r.sender("ORDERS")
	batch, err := sender.NewMessageBatch(r.ctx, nil)
	r.check(err)
	for err == nil {
		err = batch.AddMessage(text(strings.Repeat("x", 100<<10)), nil)
	}
	if !errors.Is(err, sb.ErrMessageTooLarge) || batch.NumMessages() != 2 {
		t.Errorf("a batch of 256 KB took %d messages of 100 KB: %v", batch.NumMessages(), err)
	}
	r.check(sender.SendMessageBatch(r.ctx, batch, nil))

	r.send("news", &sb.Message{Body: []byte("hello"), SessionID: new("ignored")})
	receiver, err := r.client.NewReceiverForSubscription("news", "all", nil)
	r.check(err)
	r.check(receiver.DeferMessage(r.ctx, r.receive(receiver, "hello")[0], nil))

	report := harness.Output(t, harness.Command(t, "migrate", "report", "--url", r.broker.URL()))
	if !strings.HasPrefix(report, "Nothing in this traffic would break on Service Bus Standard.\n") || !strings.Contains(report, "3 messages sent, 1 delivered") {
		t.Error(report)
	}
}
