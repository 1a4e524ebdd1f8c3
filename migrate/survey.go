package migrate

import (
	"fmt"

	"github.com/busbar-mq/busbar/core"
)

// survey measures every entity, whoever made or filled it, and returns how many it looked at.
func (m *Monitor) survey() (seen int) {
	var bytes int64
	queues, topics := m.broker.List(core.KindQueue), m.broker.List(core.KindTopic)
	for _, queue := range queues {
		bytes += m.measure(queue).Bytes
	}
	for _, topic := range topics {
		info := m.measure(topic)
		bytes += info.Bytes
		m.over(checkSubscriptionCount, topic.Path(), int64(info.Subscriptions), maxSubscriptions, "subscriptions")
		m.over(checkFilterCount, topic.Path(), int64(info.SQLFilters), maxSQLFilters, "SQL filters")
		for _, subscription := range topic.Subscriptions() {
			m.measure(subscription)
			seen++
		}
	}
	entities := int64(len(queues) + len(topics))
	m.ledger.raise(peakEntities, entities, "")
	m.ledger.raise(peakNamespaceSize, bytes, "")
	m.over(checkEntityCount, "", entities, m.target.entities, "queues and topics")
	m.over(checkMessagingUnits, "", entities, entitiesPerUnit, "queues and topics")
	return seen + int(entities)
}

// measure raises the peaks that one entity can.
func (m *Monitor) measure(e *core.Entity) core.Info {
	info, where := e.Info(), placeOf(e)
	m.ledger.raise(peakDepth, int64(info.Active+info.Scheduled+info.DeadLetters), where)
	m.ledger.raise(peakSubscriptions, int64(info.Subscriptions), where)
	m.ledger.raise(peakSQLFilters, int64(info.SQLFilters), where)
	if e.Spec().Kind != core.KindSubscription {
		m.ledger.raise(peakEntitySize, info.Bytes, where)
		m.over(checkEntitySize, where, info.Bytes, m.target.entitySize, "bytes")
	}
	return info
}

// over records a state that lasts, so it is counted once however often it is seen.
func (m *Monitor) over(check *Check, where string, n, limit int64, unit string) {
	if key := (subject{Check: check.ID, Destination: where}); n > limit && m.target.has(check) && !m.ledger.has(key) {
		m.ledger.record(key, func() string { return fmt.Sprintf("%d %s", n, unit) })
	}
}

const temporaryPlace = "(temporary)"

// placeOf names an entity in a finding. Random names would make a new finding of each use.
func placeOf(e *core.Entity) string {
	switch spec := e.Spec(); {
	case spec.Kind == core.KindSubscription && !spec.Durable():
		return placeNamed(spec.Topic)
	case spec.Lifetime == core.UntilOwnerEnds:
		return temporaryPlace
	}
	return clip(e.Path())
}
