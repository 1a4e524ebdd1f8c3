package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/servicebus"
)

func placeNamed(name string) string {
	if jms.IsTemporary(name) {
		return temporaryPlace
	}
	return name
}

// Addressing implements watch.Observer.
func (c *client) Addressing(a jms.Address) error {
	c.enter()
	defer c.mu.Unlock()
	if c.recently().goodNames[a] || !c.may(0, a.Name) {
		return nil
	}
	before := c.findings
	err := c.checkAddress(a, false)
	if c.findings == before && len(a.Name) <= servicebus.MaxPathLength {
		c.recently().goodNames[a] = true
	}
	return err
}

func (c *client) checkAddress(a jms.Address, consumes bool) error {
	if jms.IsTemporary(a.Name) {
		return nil
	}
	example := func() string { return fmt.Sprintf("the destination %q", a.Name) }
	if habits := habitsIn(a.Name); habits != nil && c.find(a) == nil || jms.HasWildcard(a.Name) {
		var err error
		for _, habit := range habits {
			err = cmp.Or(err, c.found(habit, a.Name, example))
		}
		return err
	}
	path := core.ParsePath(a.Name)
	if servicebus.CheckPath(path.Name) != nil {
		return c.found(checkName, a.Name, example)
	}
	if name, _, _ := strings.Cut(path.Subscription, "$"); name != "" && servicebus.CheckName(name) != nil {
		return c.found(checkSubscriptionName, a.Name, example)
	}
	if c.isSDK() || path.Name != a.Name { // neither makes anything by using it
		return nil
	}
	right := core.RightSend
	if consumes {
		right = core.RightListen
	}
	if !c.may(right, a.Name) {
		return nil
	}
	err := c.checkNamesakes(a)
	if consumes && a.Type != jms.Topic && jms.Feed(core.KindQueue, a.Name) != "" && !c.isFedByForwarding(a.Name) {
		err = cmp.Or(err, c.found(checkVirtualTopic, a.Name, example))
	}
	e := c.find(a)
	if e == nil || e.MadeOnUse() {
		err = cmp.Or(err, c.found(checkAutoCreate, a.Name, example))
	}
	if e == nil && int64(c.broker.Count()) >= c.target.entities {
		err = cmp.Or(err, c.found(checkEntityCount, a.Name, example))
	}
	return err
}

// habitsIn returns the checks of what a legacy broker would read into a name.
func habitsIn(name string) (habits []*Check) {
	list, _, hasOptions := strings.Cut(name, "?")
	for _, habit := range [...]struct {
		*Check
		present bool
	}{
		{checkOptions, hasOptions},
		{checkComposite, strings.Contains(list, ",")},
		{checkPrefix, strings.Contains(list, "://") || strings.Contains(list, "::")},
		{checkWildcard, jms.HasWildcard(list)},
	} {
		if habit.present {
			habits = append(habits, habit.Check)
		}
	}
	return habits
}

// checkNamesakes blames the newer of two entities that the target could not tell apart.
func (c *client) checkNamesakes(a jms.Address) (err error) {
	own, kind := c.find(a), core.KindQueue
	if own != nil {
		kind = own.Spec().Kind
	} else if a.Type == jms.Topic {
		kind = core.KindTopic
	}
	for _, other := range c.broker.Namesakes(a.Name) {
		if own != nil && !other.OlderThan(own) {
			continue
		}
		check := checkNameCase
		if other.Spec().Kind != kind {
			check = checkSharedName
		}
		err = cmp.Or(err, c.found(check, a.Name, func() string { return fmt.Sprintf("%s %q beside %s", kind, a.Name, other) }))
	}
	return err
}

// isFedByForwarding reports whether a virtual topic's queue would get its messages on the target too.
func (c *client) isFedByForwarding(queue string) bool {
	topic := c.find(jms.Address{Name: jms.Feed(core.KindQueue, queue), Type: jms.Topic})
	return topic != nil && slices.ContainsFunc(topic.Subscriptions(), func(subscription *core.Entity) bool {
		to, err := c.broker.ResolveTarget(subscription.Properties().ForwardTo)
		return err == nil && to.Spec().Kind == core.KindQueue && to.Path() == queue
	})
}

// find returns the lasting entity that an address names as it stands, or nil.
func (c *client) find(a jms.Address) (found *core.Entity) {
	if path := core.ParsePath(a.Name); path.Name != a.Name || c.isSDK() {
		source, _ := c.broker.ResolvePath(path)
		return source.Entity
	}
	for _, e := range c.broker.Namesakes(a.Name) {
		fits := a.Type == jms.Unspecified || (a.Type == jms.Topic) == (e.Spec().Kind == core.KindTopic)
		if fits && e.Spec().Name == a.Name && (found == nil || e.OlderThan(found)) {
			found = e
		}
	}
	return found
}
