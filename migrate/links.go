package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
	"github.com/busbar-mq/busbar/protocols/watch"
	"github.com/busbar-mq/busbar/sqlfilter"
)

// link is what is kept of a link that was accepted.
type link struct {
	place string
	// root is the queue, or the subscription's topic, of a consumer.
	root string

	// idleAt is when a producer will have been idle for too long, unless that has been noted.
	lastUsed, idleAt time.Duration
	// reopens says that the client makes a new link by itself, so that losing this one is no finding.
	reopens bool
	// neverIdle says that on the target the producer would have no link between its sends.
	neverIdle bool
	// detached refuses a send that comes before the link's end does.
	detached error

	// held has when each of a consumer's messages was delivered. It is nil if their locks need no watching.
	held         map[core.Delivery]hold
	lockDuration time.Duration
}

// Attaching implements watch.Observer. All the link's findings are recorded, not just the one that refuses it.
func (c *client) Attaching(l *watch.Link) error {
	c.enter()
	defer c.mu.Unlock()
	if !c.may(0, l.Address.Name) {
		return nil
	}
	if l.Dynamic {
		return c.found(checkTemporary, temporaryPlace, func() string { return "the client creates a temporary destination" })
	}
	if l.Address.Name == "" {
		return nil
	}
	err := c.checkAddress(l.Address, l.Consumes)
	if l.Consumes && !c.isSDK() && (c.may(core.RightListen, l.Address.Name) || jms.IsTemporary(l.Address.Name) || habitsIn(l.Address.Name) != nil) {
		err = cmp.Or(err, c.checkSelector(l), c.checkSource(l))
	}
	if e := c.find(l.Address); c.enforce && c.isSDK() && e != nil { // it fills its batches by this
		l.MaxMessageSize = c.sizeLimit(e.Properties())
	}
	return err
}

func (c *client) checkSelector(l *watch.Link) error {
	text := strings.TrimSpace(l.Selector)
	if c.conn.Protocol == "stomp" { // the adapter has put it there
		text = strings.TrimPrefix(text, sqlfilter.ConvertStringsPrefix)
	}
	if text == "" {
		return nil
	}
	place, example := placeNamed(l.Address.Name), func() string { return "the selector " + text }
	err := c.found(checkSelector, place, example)
	if sqlfilter.SelectorHas(text, "LIKE", "BETWEEN") {
		err = cmp.Or(err, c.found(checkSelectorKeyword, place, example))
	}
	if strings.HasPrefix(text, sqlfilter.ConvertStringsPrefix) || strings.HasPrefix(text, sqlfilter.HyphenatedPrefix) {
		err = cmp.Or(err, c.found(checkSelectorPrefix, place, example))
	}
	if n := utf8.RuneCountInString(text); n > maxSelectorLength {
		err = cmp.Or(err, c.found(checkSelectorLength, place, func() string { return fmt.Sprintf("%d characters in %s", n, example()) }))
	}
	return err
}

// checkSource looks at how a consumer means to take from its queue or topic.
func (c *client) checkSource(l *watch.Link) (err error) {
	source, place := c.find(l.Address), placeNamed(l.Address.Name)
	isTopic := l.Address.Type == jms.Topic || l.Address.Type == jms.TemporaryTopic
	if source != nil {
		isTopic = source.Spec().Kind == core.KindTopic
	}
	if isTopic {
		err = c.checkSubscriber(l, source)
		if source != nil && l.Subscription.Durable {
			source, _ = source.Subscription(l.Subscription.Name) // a declared one, if any
		}
	} else if l.Browse {
		return c.found(checkBrowser, place, func() string { return "a browser" })
	}
	if source != nil && core.ParsePath(l.Address.Name).Part == core.Main && source.Properties().RequiresSession {
		err = cmp.Or(err, c.found(checkSessionEntity, placeOf(source), func() string { return "a consumer that names no session" }))
	}
	return err
}

// checkSubscriber takes a nil topic for one that is yet to be made.
func (c *client) checkSubscriber(l *watch.Link, topic *core.Entity) error {
	s, place := l.Subscription, placeNamed(l.Address.Name)
	named := s.Durable || s.Shared
	example := func() string {
		if named {
			return fmt.Sprintf("the subscription %q", s.Name)
		}
		return "a subscriber that is not durable"
	}
	err := c.found(checkTopicSubscriber, place, example)
	if l.NoLocal {
		_ = c.found(checkNoLocal, place, example)
		l.NoLocal = !c.enforce
	}
	if named && servicebus.CheckName(s.Name) != nil {
		err = cmp.Or(err, c.found(checkSubscriptionName, place, example))
	}
	if topic == nil || topic.Info().Subscriptions < maxSubscriptions {
		return err
	}
	joins := named && slices.ContainsFunc(topic.Audience(), func(e *core.Entity) bool {
		name, _, _ := strings.Cut(e.Spec().Name, "$")
		return name == s.Name
	})
	if !joins {
		err = cmp.Or(err, c.found(checkSubscriptionCount, place, example))
	}
	return err
}

// Attached implements watch.Observer.
func (c *client) Attached(watched *watch.Link) {
	c.enter()
	defer c.mu.Unlock()
	l, e := &link{lastUsed: c.now, idleAt: never, reopens: c.isSDK()}, watched.Entity
	c.links[watched], c.closesAt = l, never
	if e != nil {
		l.place, l.root = placeOf(e), clip(placeNamed(cmp.Or(e.Spec().Topic, e.Spec().Name)))
	}
	if watched.Dynamic && !watched.Consumes { // it only keeps a temporary destination alive
		return
	}
	if c.inSession[watched.Session]++; c.isJMS() && c.inSession[watched.Session] > 1 {
		_ = c.found(checkSharedSession, l.place, func() string { return "a further link in a session that has one" })
	}
	var properties core.Properties
	if e != nil {
		properties = e.Properties()
	}
	if !watched.Consumes {
		// Service Bus offers no anonymous relay, so there Qpid JMS opens links as it sends, and closes them long before they are idle.
		l.neverIdle = watched.Address.Name == "" && c.isJMS()
		if c.restartIdleTime(l); properties.Express {
			_ = c.found(checkExpress, l.place, func() string { return "express is on" })
		}
		return
	}
	if watched.Mode != core.PeekLock || watched.Browse && e.Spec().Kind == core.KindQueue {
		return
	}
	if delay := properties.RedeliveryDelay; delay > 0 {
		_ = c.found(checkRedeliveryDelay, l.place, func() string { return fmt.Sprintf("redelivery-delay is %v", delay) })
	}
	if lock := properties.LockDuration; lock > maxLockDuration {
		_ = c.found(checkLockDuration, l.place, func() string { return fmt.Sprintf("lock-duration is %v", lock) })
	}
	if !c.isSDK() {
		l.held, l.lockDuration = map[core.Delivery]hold{}, lockDurationOf(properties)
	}
}

// Detached implements watch.Observer.
func (c *client) Detached(watched *watch.Link) {
	c.enter()
	defer c.mu.Unlock()
	l := c.links[watched]
	if l == nil {
		return
	}
	if delete(c.links, watched); len(c.links) == 0 && c.conn.Protocol == "amqp" {
		c.closesAt = c.deadline(linklessLimit)
	}
	if watched.Consumes || !watched.Dynamic {
		if c.inSession[watched.Session]--; c.inSession[watched.Session] == 0 {
			delete(c.inSession, watched.Session)
		}
	}
	if watched.Entity != nil {
		c.measure(watched.Entity) // a short burst may be gone by the next survey
	}
}

func (c *client) restartIdleTime(l *link) {
	if !l.neverIdle {
		c.noteIdleTime(l)
		l.lastUsed, l.idleAt = c.now, c.deadline(linkIdleLimit)
	}
}

func (c *client) noteIdleTime(l *link) {
	if !l.reopens {
		c.ledger.raise(peakProducerIdle, (c.now - l.lastUsed).Milliseconds(), l.place)
	}
}

func (c *client) expireIdle(watched *watch.Link, l *link) {
	if !c.passed(l.idleAt) {
		return
	}
	c.noteIdleTime(l)
	example := fmt.Sprintf("the producer sent nothing for %v", (c.now - l.lastUsed).Round(time.Second))
	if l.idleAt = never; !l.reopens {
		_ = c.found(checkIdleProducer, l.place, func() string { return example })
	}
	if c.enforce {
		l.detached = &frame.Error{Condition: frame.CondDetachForced, Description: c.excuse(checkIdleProducer, example)}
		watched.Detach(l.detached)
	}
}
