package jms

import (
	"crypto/rand"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/sqlfilter"
)

// Subscription says which of the four JMS kinds a topic consumer wants.
// The zero value is a plain one, which lives and ends with its consumer.
type Subscription struct {
	Name            string
	Durable, Shared bool
	// Global leaves the client ID out of the subscription's identity.
	Global bool
}

// Request describes a consumer.
type Request struct {
	Address  Address
	Mode     core.Mode
	Selector string
	MaxSize  uint64
	// Exclusive keeps the messages from other consumers, which take over in turn when this one goes.
	Exclusive bool
	// Browse applies to a queue only: a subscriber gets copies anyway.
	Browse bool
	// These apply to a topic only.
	NoLocal      bool
	Subscription Subscription
}

// Consumer is a core consumer, and what its address turned out to be.
type Consumer struct {
	*core.Consumer
	Mode    core.Mode
	OnTopic bool
	// Declared says that it has joined a subscription that an administrator made, which JMS cannot change or delete.
	Declared bool
}

// Consume adds a consumer to a queue, or to a subscription of a topic.
func (c *Connection) Consume(r Request, sink core.Sink) (Consumer, error) {
	address, err := c.parse(r.Address)
	if err == nil && len(address.items) > 1 {
		err = core.Errorf(core.NotAllowed, "%.300q is a list of destinations, which only a producer may use", r.Address.Name)
	}
	if err != nil {
		return Consumer{}, err
	}
	source, err := c.source(address.items[0])
	if err != nil {
		return Consumer{}, err
	}
	e := source.Entity
	options := core.ConsumerOptions{Mode: r.Mode, MaxSize: r.MaxSize, Part: source.Part, Sole: r.Exclusive || address.exclusive}
	result := Consumer{OnTopic: e.Spec().Kind == core.KindTopic}
	if !result.OnTopic && r.Browse {
		options.Mode = core.Browse
	} else if declared := declaredSubscription(e, r.Subscription); declared != nil {
		if e, result.Declared = declared, true; r.NoLocal {
			return Consumer{}, core.Errorf(core.NotAllowed, "%s was made by an administrator, so noLocal cannot apply to it", e)
		}
	}
	if result.Mode = options.Mode; e.Spec().Kind == core.KindTopic {
		result.Consumer, err = c.subscribe(c.subscriptionSpec(e.Spec().Name, r), options, sink)
	} else {
		options.Selector = r.Selector
		result.Consumer, err = c.Client.Consume(e, options, sink)
	}
	return result, err
}

// declaredSubscription returns the topic's own subscription that a durable subscriber names, if there is one.
func declaredSubscription(topic *core.Entity, s Subscription) *core.Entity {
	if !s.Durable {
		return nil
	}
	if e, _ := topic.Subscription(s.Name); e != nil && e.Spec().Scoped {
		return e
	}
	return nil
}

var nameEscaper = strings.NewReplacer("%", "%25", "$", "%24", "/", "%2F")

// entityName spells a subscription's identity as Service Bus does: name$clientID$D, or $ND if not durable.
func (c *Connection) entityName(s Subscription) string {
	if !s.Durable && !s.Shared {
		return rand.Text()
	}
	clientID, suffix := c.clientID, "$ND"
	if s.Global {
		clientID = ""
	}
	if s.Durable {
		suffix = "$D"
	}
	return nameEscaper.Replace(s.Name) + "$" + nameEscaper.Replace(clientID) + suffix
}

func (c *Connection) subscriptionSpec(topic string, r Request) core.Spec {
	spec := core.Spec{
		Kind: core.KindSubscription, Name: c.entityName(r.Subscription), Topic: topic,
		Lifetime: core.UntilLastConsumer, Exclusive: !r.Subscription.Shared,
	}
	if r.Subscription.Durable {
		spec.Lifetime, spec.AutoDeleteOnIdle = core.Forever, c.AutoDeleteOnIdle[core.KindSubscription]
	}
	if strings.TrimSpace(r.Selector) != "" {
		spec.Selector = r.Selector
	}
	if r.NoLocal {
		spec.ExcludeOrigin = c.clientID
	}
	return spec
}

func (c *Connection) subscribe(spec core.Spec, options core.ConsumerOptions, sink core.Sink) (*core.Consumer, error) {
	if spec.Durable() || !spec.Exclusive { // others can name it
		c.provider.subscribing.Lock()
		defer c.provider.subscribing.Unlock()
	}
	for {
		if err := c.replaceChanged(spec); err != nil {
			return nil, err
		}
		e, err := c.Ensure(spec)
		if err != nil {
			return nil, err
		}
		consumer, err := c.Client.Consume(e, options, sink)
		if err == nil || core.CodeOf(err) != core.NotFound { // else its last consumer has just left
			return consumer, err
		}
	}
}

// replaceChanged deletes a subscription of the same name that differs from spec, if JMS allows that.
func (c *Connection) replaceChanged(spec core.Spec) error {
	e := c.provider.broker.Find(core.KindSubscription, spec.Name)
	if e == nil {
		return nil
	}
	if compared(e.Spec()) == compared(spec) {
		return nil
	}
	if err := c.guard(core.RightListen, e.Spec().Topic); err != nil {
		return err
	}
	// A replacement that will be refused, say for a mistyped selector, must not cost the backlog.
	if err := c.CheckSpec(spec); err != nil {
		return err
	}
	if e.Spec().Exclusive != spec.Exclusive {
		return core.Errorf(core.InUse, "%s exists, and a shared and an unshared durable subscription cannot have the same name and client ID", e)
	}
	if err := c.DeleteUnused(e); err != nil {
		return core.Errorf(core.InUse, "cannot change the topic, selector or noLocal: %v", err)
	}
	return nil
}

// compared leaves out of a spec what differs between clients that mean the same
// subscription, so that resuming it over another protocol does not cost its backlog.
func compared(spec core.Spec) core.Spec {
	spec.AutoDeleteOnIdle, spec.Selector = 0, strings.TrimSpace(strings.TrimPrefix(spec.Selector, sqlfilter.ConvertStringsPrefix))
	return spec
}

// FindDurable returns the request that would join an existing durable subscription.
func (c *Connection) FindDurable(s Subscription) (Request, error) {
	e, err := c.durable(s)
	if err != nil {
		return Request{}, err
	}
	spec := e.Spec()
	s.Durable, s.Shared = true, !spec.Exclusive
	return Request{
		Address: Address{Name: spec.Topic, Type: Topic}, Selector: spec.Selector,
		NoLocal: spec.ExcludeOrigin != "", Subscription: s,
	}, nil
}

// Unsubscribe deletes a durable subscription and its messages, unless it is in use.
func (c *Connection) Unsubscribe(s Subscription) error {
	c.provider.subscribing.Lock()
	defer c.provider.subscribing.Unlock()
	e, err := c.durable(s)
	if err != nil {
		return err
	}
	return c.DeleteUnused(e)
}

func (c *Connection) durable(s Subscription) (*core.Entity, error) {
	s.Durable = true
	e := c.provider.broker.Find(core.KindSubscription, c.entityName(s))
	if e == nil {
		return nil, core.Errorf(core.NotFound, "there is no durable subscription named %.300q", s.Name)
	}
	return e, c.guard(core.RightListen, e.Spec().Topic)
}
