package importer

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/migrate/topology"
	"github.com/busbar-mq/busbar/sqlfilter"
)

// noDeliveryLimit is as far as Busbar counts.
const noDeliveryLimit = math.MaxUint16

// destination is a queue or a topic.
type destination struct {
	kind core.Kind
	name string
}

func queue(name string) destination { return destination{core.KindQueue, name} }
func topic(name string) destination { return destination{core.KindTopic, name} }

func (d destination) target() string { return topology.Target(d.kind, d.name) }

// builder puts a topology together, in the order of first mention.
type builder struct {
	*topology.Notes
	topology topology.Topology
	values   map[string]string
	// policy gives the properties that the old broker has for a destination: a topic's own, and its subscriptions'.
	// A mapping sets it before it asks for the first entity.
	policy func(destination) core.Properties

	entities map[destination]*topology.Entity
	// routes counts the subscriptions that were named after each target, by topic.
	routes map[[2]string]int
}

func newBuilder(notes *topology.Notes, values map[string]string) *builder {
	return &builder{
		Notes: notes, values: values, policy: func(destination) core.Properties { return core.Properties{} },
		entities: map[destination]*topology.Entity{}, routes: map[[2]string]int{},
	}
}

// declare returns the entity of a destination, which it makes if there is none.
func (b *builder) declare(d destination, at place) *topology.Entity {
	if e := b.entities[d]; e != nil {
		return e
	}
	e := &topology.Entity{Kind: d.kind, Name: d.name, Place: at, Properties: b.policy(d)}
	if b.entities[d] = e; d.kind == core.KindQueue {
		b.topology.Queues = append(b.topology.Queues, e)
	} else {
		e.Properties, e.SubscriptionDefaults = divide(e.Properties)
		b.topology.Topics = append(b.topology.Topics, e)
	}
	return e
}

// divide shares out a topic's policy.
func divide(p core.Properties) (own, subscriptions core.Properties) {
	own = core.Properties{MaxSize: p.MaxSize, MaxMessageSize: p.MaxMessageSize, TimeToLive: p.TimeToLive}
	p.MaxSize, p.MaxMessageSize, p.TimeToLive = 0, 0, 0
	return own, p
}

// subscribe adds a subscription to a topic. The selector, if any, has been checked.
func (b *builder) subscribe(topicName, name, selector string, at place) *topology.Entity {
	t := b.declare(topic(topicName), at)
	e := &topology.Entity{Kind: core.KindSubscription, Name: name, Place: at, Properties: t.SubscriptionDefaults, Rules: topology.SelectorRules(selector)}
	t.Subscriptions = append(t.Subscriptions, e)
	return e
}

func (b *builder) durable(topicName string, d jms.Durable, at place) *topology.Entity {
	if d.NoLocal && d.ClientID == "" {
		d.NoLocal = false
		b.Add(leftOut, at, "noLocal on a subscription with no client ID")
	}
	e := b.subscribe(topicName, d.Spec(topicName).Name, d.Selector, at)
	e.Durable = &d
	return e
}

// providerNames read the old broker's own headers. In Busbar they would be properties that no message has.
var providerNames = set("AMQPriority AMQExpiration AMQDurable AMQTimestamp AMQSize AMQUserID AMQGroupID " +
	"JMSDestination JMSReplyTo JMSExpiration JMSRedelivered JMSDeliveryTime JMSXAppID JMSXProducerTXID JMSActiveMQBrokerInTime JMSActiveMQBrokerOutTime")

// accepts reports whether a selector means the same to Busbar, and otherwise notes that what has it is left out.
func (b *builder) accepts(selector, what string, at place) bool {
	foreign := ""
	_, err := sqlfilter.CompileSelector(selector, func(name string) func(struct{}) sqlfilter.Value {
		if providerNames[name] || strings.HasPrefix(name, "JMS_") || strings.HasPrefix(name, "_AMQ") {
			foreign = name
		}
		return func(struct{}) sqlfilter.Value { return sqlfilter.Value{} }
	}, sqlfilter.Limits{})
	switch {
	case err != nil:
		b.Add(leftOut, at, "%s: %v", what, err)
	case foreign != "":
		b.Add(leftOut, at, "%s: its selector reads %.100s, which Busbar's selectors do not have", what, foreign)
	}
	return err == nil && foreign == ""
}

// route is where a destination sends the messages that a selector picks.
type route struct {
	to       destination
	selector string
	at       place
}

// copyTo has a topic pass copies on, through a subscription that forwards.
func (b *builder) copyTo(topicName string, r route) {
	if r.to == topic(topicName) {
		b.Add(leftOut, r.at, "topic %.300q would send copies to itself", topicName)
		return
	}
	if !b.accepts(r.selector, fmt.Sprintf("the route from %.300q to %.300q", topicName, r.to.name), r.at) {
		return
	}
	b.declare(r.to, r.at)
	name := "to-" + subscriptionNamer.Replace(r.to.name)
	key := [2]string{topicName, strings.ToLower(name)}
	if b.routes[key]++; b.routes[key] > 1 {
		name = fmt.Sprint(name, "-", b.routes[key])
	}
	b.subscribe(topicName, name, r.selector, r.at).Properties.ForwardTo = r.to.target()
}

// A subscription's name has no /, and does not start with $.
var subscriptionNamer = strings.NewReplacer("/", ".", "~", ".")

// redirect has a queue pass on all its messages and keep none. Only a topic can choose or multiply, so for that it gets one.
func (b *builder) redirect(queueName string, routes []route, at place) {
	from := b.declare(queue(queueName), at)
	if len(routes) == 1 && routes[0].selector == "" {
		b.declare(routes[0].to, routes[0].at)
		from.Properties.ForwardTo = routes[0].to.target()
		return
	}
	fanOut := topic(queueName + ".fan-out")
	for b.entities[fanOut] != nil {
		fanOut.name += "0"
	}
	helper := b.declare(fanOut, at)
	helper.Properties = core.Properties{} // no pattern for topics was meant for it
	for _, r := range routes {
		b.copyTo(fanOut.name, r)
	}
	if len(helper.Subscriptions) < len(routes) { // or what the missing route would take would vanish
		b.Add(leftOut, at, "queue %.300q keeps its messages, as one of its routes did not map", queueName)
		return
	}
	from.Properties.ForwardTo = fanOut.target()
}

// cannotCopyQueue is the note for a queue that keeps its messages and also sends copies.
const cannotCopyQueue = "%s: a queue cannot both keep a message and pass on a copy; have its producers send to a list of destinations, or to a topic"

// finish declares the queues that only collect dead letters.
func (b *builder) finish() *topology.Topology {
	collect := func(p core.Properties, at place) {
		if name, kinds := core.ParseTarget(p.ForwardDeadLettersTo); kinds != nil && b.entities[destination{kinds[0], name}] == nil {
			b.declare(destination{kinds[0], name}, at).Properties = core.Properties{MaxDeliveryCount: noDeliveryLimit}
		}
	}
	for _, e := range slices.Concat(b.topology.Queues, b.topology.Topics) {
		collect(e.Properties, e.Place)
		collect(e.SubscriptionDefaults, e.Place)
	}
	for _, d := range b.topology.Defaults {
		collect(d.Queue, place{Entity: d.Match})
		collect(d.Subscription, place{Entity: d.Match})
	}
	return &b.topology
}
