package stomp

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/stomp/convert"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
	"github.com/busbar-mq/busbar/sqlfilter"
)

const (
	defaultPrefetch, maxPrefetch = 1000, 65535
	// windowUnit is the size taken for a message, to read Artemis's window of bytes as a count.
	windowUnit = 1 << 10
)

func (c *conn) subscribe(f *frame.Frame) error {
	text := f.Get("destination")
	if len(text) == 0 {
		return errorf("SUBSCRIBE needs a destination header")
	}
	d, err := c.parseDestination(text)
	if err != nil {
		return err
	}
	s := &subscription{id: cmp.Or(string(f.Get("id")), "/subscription-to/"+string(text)), destination: string(text)}
	if s.mode, err = readAckMode(f); err != nil {
		return err
	}
	if s.prefetch, err = readPrefetch(f); err != nil {
		return err
	}
	request := jms.Request{
		Address: d.address, Selector: readSelector(f), Browse: isSet(f, "browser"),
		NoLocal: isSet(f, "activemq.noLocal", "no-local"), Exclusive: isSet(f, "activemq.exclusive"),
	}
	if request.Subscription, err = c.readSubscription(f, d.address); err != nil {
		return err
	}
	if request.Address.Type == jms.Unspecified {
		if request.Address.Type = statedType(f.Get("subscription-type")); request.Address.Type == jms.Unspecified && request.Subscription.Name != "" {
			request.Address.Type = jms.Topic
		}
	}
	if d.temporary != nil {
		c.destinations.subscribesItself = true
		if implied := c.subscriptions[s.destination]; implied != nil && implied.implied {
			if err := c.cancel(implied); err != nil {
				return err
			}
		}
	}
	if f.Get("receipt") != nil {
		s.startsAfter = c.receipts.end() + 1
	}
	return c.open(s, request)
}

// open starts a subscription's consumer. The next pump gives it credit.
func (c *conn) open(s *subscription, request jms.Request) error {
	switch {
	case c.subscriptions[s.id] != nil:
		return errorf("the connection already has a subscription with the id %.300q", s.id)
	case len(c.subscriptions) >= c.limits.Subscriptions:
		return errorf("the connection has reached the limit of %d subscriptions (limits.links)", c.limits.Subscriptions)
	}
	if err := cmp.Or(checkName("destination", s.destination), checkName("subscription", s.id)); err != nil {
		return err
	}
	s.conn, s.name, s.named = c, request.Address.Name, request.Subscription
	if err := s.consume(request); err != nil {
		return err
	}
	s.heading = frame.AppendCommand(nil, frame.Message)
	s.heading = frame.AppendHeader(s.heading, c.version, "destination", s.destination)
	s.heading = frame.AppendHeader(s.heading, c.version, "subscription", s.id)
	if c.subscriptions == nil {
		c.subscriptions = map[string]*subscription{}
	}
	c.subscriptions[s.id] = s
	s.charge()
	s.callAttention()
	return nil
}

func isSet(f *frame.Frame, names ...string) bool {
	return bytes.EqualFold(f.Any(names...), []byte("true"))
}

func readAckMode(f *frame.Frame) (ackMode, error) {
	switch text := f.Get("ack"); string(text) {
	case "", "auto":
		return ackAuto, nil
	case "client":
		return ackCumulative, nil
	case "client-individual":
		return ackIndividual, nil
	default:
		return 0, errorf("the ack mode must be auto, client or client-individual, not %.40q", text)
	}
}

func readPrefetch(f *frame.Frame) (int, error) {
	for _, name := range [...]string{"activemq.prefetchSize", "prefetch-count", "consumer-window-size"} {
		text := f.Get(name)
		if text == nil {
			continue
		}
		n, err := strconv.ParseInt(string(frame.Trim(text)), 10, 64)
		switch {
		case err != nil:
			return 0, errorf("the header %s must be a whole number, not %.40q", name, text)
		case n < 0 || n == 0 && name == "prefetch-count": // their ways to say unlimited
			n = maxPrefetch
		case name == "consumer-window-size":
			n /= windowUnit
		}
		return int(min(max(n, 1), maxPrefetch)), nil
	}
	return defaultPrefetch, nil
}

// readSelector lets a selector compare headers, which are all strings, with numbers and booleans.
func readSelector(f *frame.Frame) string {
	text := strings.TrimSpace(string(f.Get("selector")))
	if text == "" || strings.HasPrefix(strings.TrimPrefix(text, sqlfilter.HyphenatedPrefix), sqlfilter.ConvertStringsPrefix) {
		return text
	}
	return sqlfilter.ConvertStringsPrefix + text
}

// readSubscription returns the named subscription, if any, that a SUBSCRIBE or UNSUBSCRIBE means.
func (c *conn) readSubscription(f *frame.Frame, topic jms.Address) (jms.Subscription, error) {
	if name := f.Any("activemq.subscriptionName", "activemq.subcriptionName", "durable-subscription-name", "durable-subscriber-name"); len(name) > 0 { //nolint:misspell // ActiveMQ once spelled it so
		if !c.hasClientID {
			return jms.Subscription{}, errorf("a durable subscription needs a client-id header on CONNECT, unless it is shared")
		}
		return jms.Subscription{Name: string(name), Durable: true}, nil
	}
	durable := isSet(f, "durable", "persistent")
	if name := f.Get("shared-subscription-name"); len(name) > 0 {
		return jms.Subscription{Name: string(name), Durable: durable, Shared: true, Global: !c.hasClientID}, nil
	}
	// RabbitMQ's subscriptions are queues, which any connection can name.
	durable = durable && bytes.EqualFold(f.Get("auto-delete"), []byte("false"))
	name := string(f.Get("x-queue-name"))
	if name == "" && durable {
		name = string(f.Get("id")) + "@" + topic.Name
	}
	if name == "" {
		return jms.Subscription{}, nil
	}
	return jms.Subscription{Name: name, Durable: durable, Shared: true, Global: true}, nil
}

// unsubscribe ends a subscription, and deletes a durable one if the frame names it. One that is not there is no error.
func (c *conn) unsubscribe(f *frame.Frame) error {
	id, text := f.Get("id"), f.Get("destination")
	var leaving []*subscription
	var topic jms.Address
	if s := c.subscriptions[string(id)]; s != nil {
		leaving, topic.Name = append(leaving, s), s.name
	} else if text != nil {
		topic, _ = convert.ParseDestination(string(text)) // one that does not parse has no durable subscription
	}
	doomed, err := c.readSubscription(f, topic)
	switch {
	case err != nil:
		return err
	case id == nil && text == nil && !doomed.Durable:
		return errorf("UNSUBSCRIBE needs an id header")
	case id == nil || doomed.Durable && leaving == nil:
		for _, s := range c.subscriptions {
			if id == nil && s.destination == string(text) || doomed.Durable && s.named == doomed {
				leaving = append(leaving, s)
			}
		}
	}
	if doomed.Durable { // it cannot be deleted while any of its messages is held
		if err := c.awaitQuiet(); err != nil {
			return err
		}
	}
	for _, s := range leaving {
		if err := c.cancel(s); err != nil {
			return err
		}
	}
	if !doomed.Durable {
		return nil
	}
	if err := c.client.Unsubscribe(doomed); core.CodeOf(err) != core.NotFound {
		return err
	}
	return nil
}

// cancel closes a subscription at the client's wish, once any frame that it has begun is whole.
func (c *conn) cancel(s *subscription) error {
	if c.large != nil && c.large.subscription == s {
		if err := c.awaitQuiet(); err != nil {
			return err
		}
	}
	delete(c.subscriptions, s.id)
	s.charge()
	s.close(core.Interrupted)
	return nil
}
