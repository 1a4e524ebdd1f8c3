package amqp

import (
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
)

const capShared, capGlobal = "shared", "global"

var supportedOutcomes = []string{frame.OutcomeAccepted, frame.OutcomeRejected, frame.OutcomeReleased, frame.OutcomeModified}

// attachOutgoing reads what kind of consumer an attach asks for, and starts it.
func (l *link) attachOutgoing(attach, answer *frame.Attach) error {
	o := &outgoing{link: l, defaultOutcome: frame.State{Kind: frame.StateModified, DeliveryFailed: true}}
	l.outgoing = o
	o.presettled = attach.SenderSettleMode == frame.SenderSettled
	o.settleSecond = attach.ReceiverSettleMode == frame.ReceiverSecond
	source := attach.Source
	if source == nil {
		return o.lookUpDurable(attach, answer)
	}
	if node, ok := servicebus.NodeOf(source.Address); ok {
		return o.attachToNode(node, attach)
	}
	if l.session.conn.client.ServiceBus && !source.Dynamic {
		return o.attachServiceBus(attach, answer)
	}
	request, err := o.readSource(attach)
	if err != nil {
		return err
	}
	o.takeOverName(request.Subscription)
	if err := o.consume(request); err != nil {
		return err
	}
	if isOutcome(source.DefaultOutcome.Kind) {
		o.defaultOutcome = source.DefaultOutcome
	}
	source.DefaultOutcome = o.defaultOutcome
	if len(source.Outcomes) == 0 {
		source.Outcomes = supportedOutcomes
	}
	if !o.consumer.OnTopic { // the answer lists only the filters that apply
		source.Filters = slices.DeleteFunc(source.Filters, isNoLocal)
	}
	return nil
}

func isSelector(f frame.Filter) bool {
	return f.Is(frame.FilterSelectorCode, frame.FilterSelectorSymbol)
}
func isNoLocal(f frame.Filter) bool { return f.Is(frame.FilterNoLocalCode, frame.FilterNoLocalSymbol) }

func (o *outgoing) readSource(attach *frame.Attach) (request jms.Request, err error) {
	source := attach.Source
	if source.Dynamic {
		if source.Address, err = o.makeTemporary(source.Capabilities); err != nil {
			return request, err
		}
	}
	request = jms.Request{
		Address: addressOf(source.Address, source.Capabilities), MaxSize: attach.MaxMessageSize,
		Browse:       source.DistributionMode == frame.DistributionCopy,
		Subscription: subscriptionOf(attach.Name, source.Capabilities),
	}
	request.Subscription.Durable = source.Durable != frame.DurableNone
	source.Filters = slices.DeleteFunc(source.Filters, func(f frame.Filter) bool { return !isSelector(f) && !isNoLocal(f) })
	request.NoLocal = slices.ContainsFunc(source.Filters, isNoLocal)
	for _, filter := range source.Filters {
		if !isSelector(filter) {
			continue
		}
		text, ok := filter.Value.Text()
		if !ok || request.Selector != "" {
			return request, frame.Errorf(frame.CondInvalidField, "a source can have one selector, and it must be a string")
		}
		request.Selector = string(text)
	}
	return request, nil
}

// subscriptionOf reads a subscription's identity. Link names must differ, so
// clients put a suffix after | on each consumer of the same subscription.
func subscriptionOf(linkName string, capabilities []string) jms.Subscription {
	name, _, _ := strings.Cut(linkName, "|")
	return jms.Subscription{Name: name, Shared: slices.Contains(capabilities, capShared), Global: slices.Contains(capabilities, capGlobal)}
}

// takeOverName deals with a link of the same name. Qpid JMS keeps a closed consumer's
// link attached until its messages are acknowledged, and reuses the name meanwhile.
// Stealing would lose those acknowledgements, so that link only makes way.
func (o *outgoing) takeOverName(s jms.Subscription) {
	c := o.session.conn
	if !c.isQpidJMS {
		o.claimName()
		return
	}
	old := c.named[o.name]
	if old != nil && old.credit == 0 && s.Durable && !s.Shared {
		old.outgoing.madeWay = true
		old.outgoing.consumer.Close(nil, core.Orderly)
	}
	c.named[o.name] = o.link
}

func (o *outgoing) consume(request jms.Request) (err error) {
	if o.presettled {
		request.Mode = core.ReceiveAndDelete
	}
	if request, err = o.watchConsumer(request); err != nil {
		return err
	}
	if o.consumer, err = o.session.conn.client.Consume(request, o); err != nil {
		return err
	}
	if o.consumer.OnTopic && !o.consumer.Declared && request.Subscription.Durable {
		o.durable = &request.Subscription
	}
	return nil
}

// lookUpDurable answers an attach with no source, which asks for the durable
// subscription of the link's name. It is how a client unsubscribes, so the link
// becomes a consumer only if it is given credit.
func (o *outgoing) lookUpDurable(attach, answer *frame.Attach) error {
	request, err := o.session.conn.client.FindDurable(subscriptionOf(attach.Name, attach.DesiredCapabilities))
	if err != nil {
		return err
	}
	request.MaxSize = attach.MaxMessageSize
	o.deferred, o.durable = &request, &request.Subscription
	source := &frame.Source{
		Address: request.Address.Name, Durable: frame.DurableUnsettledState, ExpiryPolicy: frame.ExpiryNever,
		DistributionMode: frame.DistributionCopy, DefaultOutcome: o.defaultOutcome, Outcomes: supportedOutcomes,
		Capabilities: []string{"topic"},
	}
	if request.Subscription.Shared {
		source.Capabilities = append(source.Capabilities, capShared)
	}
	if request.Subscription.Global {
		source.Capabilities = append(source.Capabilities, capGlobal)
	}
	if request.Selector != "" {
		source.Filters = append(source.Filters, frame.Filter{Key: "jms-selector", Code: frame.FilterSelectorCode, Value: encoding.String(request.Selector)})
	}
	if request.NoLocal {
		source.Filters = append(source.Filters, frame.Filter{Key: "no-local", Code: frame.FilterNoLocalCode, Value: encoding.String("NoLocalFilter{}")})
	}
	answer.Source = source
	return nil
}
