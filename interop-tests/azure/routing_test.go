package azure

import (
	"testing"

	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

func with(body string, properties map[string]any) *sb.Message {
	return &sb.Message{Body: []byte(body), ApplicationProperties: properties}
}

func TestFilters(t *testing.T) {
	r := newRig(t, `
topics:
  - name: t
    subscriptions:
      - name: all
      - {name: none, rules: [{name: r, filter: false}]}
      - {name: large, rules: [{name: r, sql: amount > @limit, parameters: {limit: 100}}]}
      - {name: european, rules: [{name: r, correlation: {label: order, properties: {region: eu}}}]}
      - {name: either, rules: [{name: a, sql: amount > 100}, {name: b, sql: "sys.Label LIKE 'ord%'"}]}`)
	order := with("order", map[string]any{"amount": 500, "region": "eu"})
	order.Subject = new("order")
	r.check(r.trySendBatch("t", order, with("large", map[string]any{"amount": 100.5, "region": "eu"}), text("bare")))
	for name, want := range map[string][]string{
		"all": {"order", "large", "bare"}, "none": nil, "large": {"order", "large"}, "european": {"order"}, "either": {"order", "large"},
	} {
		r.holds(r.receiver("t:"+name), want...)
	}
}

func TestEachActionGivesItsOwnCopy(t *testing.T) {
	r := newRig(t, `
topics:
  - name: t
    subscriptions:
      - name: s
        rules:
          - {name: plain-1, filter: true}
          - {name: plain-2, sql: n = 2}
          - {name: double, sql: n > 0, action: "SET n = n * 2; SET sys.Label = 'doubled'"}
          - {name: strip, action: REMOVE n}`)
	r.send("t", with("x", map[string]any{"n": int64(2)}))
	r.crash()
	properties, subjects := map[string]any{}, map[string]*string{}
	for _, m := range r.receive(r.receiver("t:s"), "x", "x", "x") {
		rule, _ := m.ApplicationProperties["RuleName"].(string)
		properties[rule], subjects[rule] = m.ApplicationProperties["n"], m.Subject
	}
	r.equal("n, by rule", properties, map[string]any{"": int64(2), "double": int64(4), "strip": nil})
	r.equal("the subject, by rule", subjects, map[string]*string{"": nil, "double": new("doubled"), "strip": nil})
}

func TestARuleThatFailsDeadLetters(t *testing.T) {
	r := newRig(t, `
topics:
  - name: t
    subscriptions:
      - {name: filter, rules: [{name: r, sql: 10 / n > 1}]}
      - {name: action, rules: [{name: r, action: SET share = 10 / n}]}
      - {name: lenient, dead-letter-rule-errors: false, rules: [{name: r, sql: 10 / n > 1}]}`)
	r.send("t", with("zero", map[string]any{"n": 0}), with("two", map[string]any{"n": 2}))
	for _, from := range []string{"t:filter", "t:action"} {
		r.holds(r.receiver(from), "two")
		if m := r.receive(r.deadLetters(from), "zero")[0]; m.DeadLetterReason == nil || m.DeadLetterErrorDescription == nil {
			t.Errorf("the dead letter of %s has the properties %v", from, m.ApplicationProperties)
		}
	}
	r.holds(r.receiver("t:lenient"), "two")
	r.holds(r.deadLetters("t:lenient"))
}

func TestForwarding(t *testing.T) {
	r := newRig(t, `
queues: [{name: start, forward-to: t}, {name: end}]
topics: [{name: t, subscriptions: [{name: s, forward-to: end, rules: [{name: r, action: SET passed = true}]}]}]`)
	r.send("start", identified("x"))
	m := r.receive(r.receiver("end"), "x")[0]
	r.equal("the ID", m.MessageID, "x")
	r.equal("the action's property", m.ApplicationProperties["passed"], true)
}

func TestForwardingDeadLetters(t *testing.T) {
	r := newRig(t, "queues: [{name: q, max-delivery-count: 1, forward-dead-letters-to: failed}, {name: failed}]")
	r.send("q", text("rejected"), text("abandoned"))
	receiver := r.receiver("q")
	got := r.receive(receiver, "rejected", "abandoned")
	r.check(receiver.DeadLetterMessage(r.ctx, got[0], &sb.DeadLetterOptions{Reason: new("why")}))
	r.check(receiver.AbandonMessage(r.ctx, got[1], nil))
	for i, m := range r.receive(r.receiver("failed"), "rejected", "abandoned") {
		r.equal("the reason", m.DeadLetterReason, new([]string{"why", "MaxDeliveryCountExceeded"}[i]))
		r.equal("the source", m.DeadLetterSource, new("q"))
	}
	r.holds(r.deadLetters("q"))
}

func TestAForwardThatFailsKeepsTheMessage(t *testing.T) {
	r := newRig(t, "queues: [{name: q, forward-to: closed}, {name: closed, status: send-disabled}]")
	r.send("q", text("x"))
	r.equal("the reason", r.receive(r.deadLetters("q"), "x")[0].DeadLetterReason, new("ForwardingFailed"))
	r.holds(r.receiverWith("q", sb.ReceiverOptions{SubQueue: sb.SubQueueTransfer}))
}

func TestAVirtualTopicRebuiltByForwardingDoublesNothing(t *testing.T) {
	r := newRig(t, `queues: [{name: Consumer.A.VirtualTopic.X}, {name: Consumer.B.VirtualTopic.X}]
topics: [{name: VirtualTopic.X, subscriptions: [{name: a, forward-to: Consumer.A.VirtualTopic.X}]}]`)
	r.send("VirtualTopic.X", text("once"))
	r.holds(r.receiver("Consumer.A.VirtualTopic.X"), "once")
	r.holds(r.receiver("Consumer.B.VirtualTopic.X"), "once")
}
