package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
	"github.com/busbar-mq/busbar/protocols/watch"
)

// destination is what a queue or topic was like a moment ago.
type destination struct {
	place      string
	properties core.Properties
	info       core.Info
	// usesSessions is found out when a message first has a group.
	usesSessions *bool
}

func (c *client) destination(e *core.Entity) *destination {
	d := c.recently().destinations[e]
	if d == nil {
		d = &destination{place: placeOf(e), properties: e.Properties(), info: c.measure(e)}
		if len(e.Spec().Name) <= 4*servicebus.MaxPathLength { // a list of destinations can be far longer, and is made anew for each send
			c.recent.destinations[e] = d
		}
	}
	return d
}

// sizeLimit returns the largest message that the target would let into an entity.
func (m *Monitor) sizeLimit(p core.Properties) int64 {
	return min(cmp.Or(p.MaxMessageSize, premiumDefaultMessage), m.target.messageSize)
}

// Sending implements watch.Observer.
func (c *client) Sending(watched *watch.Link, s *core.Send) error {
	c.enter()
	defer c.mu.Unlock()
	if l := c.links[watched]; l != nil && l.detached != nil {
		return l.detached
	} else if l != nil && !watched.Dynamic {
		c.restartIdleTime(l)
	}
	d := c.destination(s.To)
	err := cmp.Or(c.checkSizes(d, s), c.checkProperties(d, &s.Message))
	if !c.isSDK() {
		err = cmp.Or(err, c.checkHabits(d, s))
	}
	if s.Tx != nil {
		err = cmp.Or(err, c.sendInTransaction(d, s))
	}
	if err != nil {
		return err
	}
	// Each subscription has at least one filter on the target.
	filters := max(d.info.SQLFilters+d.info.CorrelationFilters, d.info.Subscriptions)
	return c.spend(d.place, operation{sent: 1, bytes: s.Size(), credits: int64(1 + filters)})
}

// spend counts an operation against this second's credits.
func (c *client) spend(place string, o operation) error {
	used := c.ledger.count(c.now, o)
	if limit := c.target.credits; limit == 0 || used <= limit {
		return nil
	}
	example := func() string { return fmt.Sprintf("more than %d operations in one second", c.target.credits) }
	switch _ = c.found(checkThrottling, place, example); {
	case !c.enforce || o.sent == 0:
		return nil
	case c.conn.Protocol == "http":
		return core.Errorf(core.OverLimit, "%s", c.excuse(checkThrottling, example()))
	}
	return &frame.Error{Condition: servicebus.CondServerBusy, Description: c.excuse(checkThrottling, example())}
}

func (c *client) checkSizes(d *destination, s *core.Send) error {
	size := s.Size()
	c.ledger.raise(peakMessageSize, size, d.place)
	example := func() string { return fmt.Sprintf("%s has %d bytes", describe(&s.Message), size) }
	switch {
	case size > c.target.messageSize:
		return c.found(checkMessageSize, d.place, example)
	case d.properties.MaxMessageSize == 0 && size > premiumDefaultMessage: // the core holds an entity to its own limit
		return c.found(checkLargeMessage, d.place, example)
	case d.info.Bytes+size > c.target.entitySize:
		return c.found(checkEntitySize, d.place, func() string { return fmt.Sprintf("a send while it holds %d bytes", d.info.Bytes) })
	}
	return nil
}

func (c *client) checkProperties(d *destination, m *message.Message) (err error) {
	size := len(m.Head())
	if c.ledger.raise(peakPropertySize, int64(size), d.place); size > maxHeadSize {
		err = c.found(checkPropertySize, d.place, func() string { return fmt.Sprintf("the properties of %s have %d bytes", describe(m), size) })
	} else if size > maxPropertySize {
		for properties, _ := m.Properties().Map(); properties.Len() > 0; {
			if name, value := properties.Next(); len(value) > maxPropertySize {
				err = c.found(checkPropertySize, d.place, func() string { return fmt.Sprintf("the property %s has %d bytes", name.Describe(), len(value)) })
			}
		}
	}
	for _, field := range [...]message.Field{message.MessageID, message.GroupID} {
		if id, _ := m.Field(field).Text(); len(id) > maxIDLength && utf8.RuneCount(id) > maxIDLength {
			err = cmp.Or(err, c.found(checkIDLength, d.place, func() string { return fmt.Sprintf("the %s %q", field, id) }))
		}
	}
	return err
}

// checkHabits finds what a message asks for that only a JMS broker gives.
func (c *client) checkHabits(d *destination, s *core.Send) error {
	m := &s.Message
	// Other clients send a priority of 0 whenever they set another field of the header.
	if priority := m.Header.Priority; priority != message.DefaultPriority && (priority != 0 || m.IsJMS()) {
		_ = c.found(checkPriority, d.place, func() string { return fmt.Sprintf("%s has priority %d", describe(m), priority) })
	}
	if group := m.GroupID(); len(group) > 0 && !c.usesSessions(d, s.To) {
		_ = c.found(checkGroup, d.place, func() string { return fmt.Sprintf("%s is in the group %q", describe(m), group) })
	}
	if name := m.LegacyDelay(); name != "" {
		_ = c.found(checkLegacyDelay, d.place, func() string { return fmt.Sprintf("%s has %s", describe(m), name) })
	}
	if m.DeliveryTime() > 0 {
		return c.found(checkDeliveryDelay, d.place, func() string {
			return fmt.Sprintf("%s is due at %s", describe(m), time.UnixMilli(m.DeliveryTime()).UTC().Format(time.RFC3339))
		})
	}
	return nil
}

func (c *client) usesSessions(d *destination, e *core.Entity) bool {
	if d.usesSessions == nil {
		d.usesSessions = new(c.leadsToSessions(e, map[*core.Entity]bool{}))
	}
	return *d.usesSessions
}

// leadsToSessions follows subscriptions and forwards to an entity that requires sessions.
func (c *client) leadsToSessions(e *core.Entity, seen map[*core.Entity]bool) bool {
	if e == nil || seen[e] {
		return false
	}
	seen[e] = true
	p := e.Properties()
	if p.ForwardTo != "" {
		next, _ := c.broker.ResolveTarget(p.ForwardTo)
		return c.leadsToSessions(next, seen)
	}
	return p.RequiresSession || slices.ContainsFunc(e.Subscriptions(), func(s *core.Entity) bool { return c.leadsToSessions(s, seen) })
}

func describe(m *message.Message) string {
	if id := m.Field(message.MessageID); id != nil {
		return fmt.Sprintf("message %.80s", id.Describe())
	}
	return "a message"
}
