package importer

import (
	"cmp"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/core"
)

// deadLetterStrategy says where ActiveMQ puts dead letters.
type deadLetterStrategy struct {
	expired bool
	// onlyPersistent drops the others, as ActiveMQ does unless it is told otherwise.
	onlyPersistent bool
	// shared is the destination for all of them. If it has no name, they stay with their entity, unless individual is set.
	shared destination
	// individual gives each destination one of its own, of the kind that shared has.
	individual     bool
	prefix, suffix string
}

var (
	sharedDeadLetters = deadLetterStrategy{expired: true, onlyPersistent: true, shared: queue("ActiveMQ.DLQ")}
	// clientRedelivery is what ActiveMQ's client does unless it is told otherwise.
	clientRedelivery = core.Properties{MaxDeliveryCount: 7, RedeliveryDelay: time.Second}
)

func (a *activeMQ) readPolicies(broker *element) {
	for kind := range kindNames {
		a.deadLetters[kind].wildcards, a.redeliveries[kind].wildcards = activeMQWildcards, activeMQWildcards
		a.deadLetters[kind].add(">", broker.at, sharedDeadLetters)
		a.redeliveries[kind].add(">", broker.at, clientRedelivery)
	}
	a.eachEntry(broker.all("destinationPolicy", "policyMap"), "policyEntries", "policyEntry", func(d destination, entry *element) {
		a.deadLetters[d.kind].add(d.name, entry.at, a.readDeadLetterStrategy(d.kind, entry))
	})
	for _, plugin := range broker.all("plugins", "redeliveryPlugin") {
		a.Add(assumed, plugin.at, "clients leave redelivery to <redeliveryPlugin>, with maximumRedeliveries=0 of their own")
		for _, name := range []string{"fallbackToDeadLetter", "sendToDlqIfMaxRetriesExceeded"} {
			if !a.boolean(plugin.attribute(name), true) {
				a.Add(changed, plugin.at, "%s: Busbar keeps a dead letter where ActiveMQ drops the message", name)
			}
		}
		a.eachEntry(plugin.all("redeliveryPolicyMap", "redeliveryPolicyMap"), "redeliveryPolicyEntries", "redeliveryPolicy", func(d destination, entry *element) {
			a.redeliveries[d.kind].add(d.name, entry.at, a.readRedeliveryPolicy(entry))
		})
	}
	for _, plugin := range broker.all("plugins", "timeStampingBrokerPlugin") {
		// Busbar's time to live is both a ceiling and a default.
		if ceiling := a.integer(plugin.attribute("ttlCeiling"), 0); ceiling > 0 && ceiling == a.integer(plugin.attribute("zeroExpirationOverride"), 0) {
			a.timeToLive = milliseconds(ceiling)
		} else {
			a.Add(leftOut, plugin.at, "<timeStampingBrokerPlugin> maps only if ttlCeiling and zeroExpirationOverride are the same")
			plugin.skip()
		}
	}
	a.policy = a.propertiesOf
}

func milliseconds(n int64) time.Duration { return time.Duration(max(n, 0)) * time.Millisecond }

// eachEntry visits the entries of destination maps. The default entry comes first, so that one for > replaces it.
func (a *activeMQ) eachEntry(maps []*element, list, tag string, visit func(destination, *element)) {
	for _, m := range maps {
		for _, entry := range m.all("defaultEntry", tag) {
			a.subjects(entry) // which mean nothing here
			visit(queue(">"), entry)
			visit(topic(">"), entry)
		}
		for _, entry := range m.all(list, tag) {
			subjects := a.subjects(entry)
			if subjects == nil {
				a.Add(leftOut, entry.at, "<%s> for temporary destinations, or for none that is known", tag)
				entry.skip()
			}
			for _, d := range subjects {
				visit(d, entry)
			}
		}
	}
}

func (a *activeMQ) readDeadLetterStrategy(kind core.Kind, entry *element) deadLetterStrategy {
	s, holder := sharedDeadLetters, entry.child("deadLetterStrategy")
	shared, individual := holder.child("sharedDeadLetterStrategy"), holder.child("individualDeadLetterStrategy")
	if discarding := holder.child("discarding"); discarding != nil {
		a.Add(changed, discarding.at, "<discarding>: Busbar drops a message that expires, but keeps one that fails as a dead letter of its entity")
		return deadLetterStrategy{}
	}
	if named := shared.child("deadLetterQueue"); named != nil {
		if named.text != "" {
			s.shared.name = a.textOr(named, s.shared.name)
		}
		for _, r := range a.destinationsIn(named) {
			s.shared = r.to
		}
	}
	if name := shared.attribute("deadLetterQueue"); name != nil {
		name.taken = false // it refers to a bean
	}
	if individual != nil {
		title := [...]string{core.KindQueue: "Queue", core.KindTopic: "Topic"}
		for other, tag := range kindNames { // those of the other kind have no effect here
			prefix, suffix := a.textOr(individual.attribute(tag+"Prefix"), "ActiveMQ.DLQ."+title[other]+"."), a.textOr(individual.attribute(tag+"Suffix"), "")
			inQueue := a.boolean(individual.attribute("useQueueFor"+title[other]+"Messages"), true)
			if core.Kind(other) != kind {
				continue
			}
			if s = (deadLetterStrategy{individual: true, prefix: prefix, suffix: suffix}); !inQueue {
				s.shared.kind = core.KindTopic
			}
		}
	}
	strategy := cmp.Or(individual, shared)
	s.expired = a.boolean(strategy.attribute("processExpired"), true)
	s.onlyPersistent = !a.boolean(strategy.attribute("processNonPersistent"), false)
	return s
}

func (a *activeMQ) readRedeliveryPolicy(e *element) core.Properties {
	p := core.Properties{MaxDeliveryCount: noDeliveryLimit, RedeliveryDelay: milliseconds(a.integer(e.attribute("initialRedeliveryDelay"), 1000))}
	if most := a.integer(e.attribute("maximumRedeliveries"), 6); most >= 0 {
		p.MaxDeliveryCount = int(min(most+1, noDeliveryLimit))
	}
	later, multiplier := milliseconds(a.integer(e.attribute("redeliveryDelay"), 1000)), a.factor(e.attribute("backOffMultiplier"), 5)
	longest := milliseconds(a.integer(e.attribute("maximumRedeliveryDelay"), -1))
	backsOff := a.boolean(e.attribute("useExponentialBackOff"), false) && multiplier > 1
	if backsOff {
		p.RedeliveryMultiplier, p.MaxRedeliveryDelay = multiplier, longest
	}
	if later != p.RedeliveryDelay && (!backsOff || p.RedeliveryDelay == 0) {
		p.RedeliveryDelay = later
		a.Add(changed, e.at, "initialRedeliveryDelay: the first redelivery waits as long as redeliveryDelay says")
	}
	return p
}

func narrowest[T any](ps *patterns[T], name string) *pattern[T] {
	found := ps.matching(name) // > is always among them
	return found[len(found)-1]
}

// propertiesOf takes a name or a pattern.
func (a *activeMQ) propertiesOf(d destination) core.Properties {
	p, entry := narrowest(&a.redeliveries[d.kind], d.name).value, narrowest(&a.deadLetters[d.kind], d.name)
	s := entry.value
	p.DeadLetterExpired, p.TimeToLive = s.expired, a.timeToLive
	if s.onlyPersistent {
		a.Add(changed, entry.at, "processNonPersistent is off, but Busbar keeps non-persistent messages as dead letters too")
	}
	switch {
	case d == s.shared, s.individual && strings.HasPrefix(d.name, s.prefix) && strings.HasSuffix(d.name, s.suffix):
		p.TimeToLive = 0 // it holds dead letters
	case s.individual && activeMQWildcards.isPattern(d.name):
		a.Add(changed, entry.at, "<individualDeadLetterStrategy>: a destination that is made on use keeps its dead letters at NAME/$DeadLetterQueue")
	case s.individual:
		p.ForwardDeadLettersTo = destination{s.shared.kind, s.prefix + d.name + s.suffix}.target()
	case s.shared.name != "":
		p.ForwardDeadLettersTo = s.shared.target()
	}
	return p
}

// applyPolicies declares the destinations that have an entry of their own, and makes defaults of the patterns.
func (a *activeMQ) applyPolicies() {
	for kind := range kindNames {
		kind, all := core.Kind(kind), patterns[struct{}]{wildcards: activeMQWildcards}
		add := func(text string, at place) {
			if all.isPattern(text) {
				all.add(text, at, struct{}{})
			} else {
				a.declare(destination{kind, text}, at)
			}
		}
		for _, p := range a.deadLetters[kind].all {
			add(p.text, p.at)
		}
		for _, p := range a.redeliveries[kind].all {
			add(p.text, p.at)
		}
		addDefaults(a.builder, kind, &all)
	}
}
