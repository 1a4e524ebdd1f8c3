package migrate

import (
	"sync/atomic"
	"time"
)

// peakKind is something of which the highest value is kept.
type peakKind int

const (
	peakSendRate peakKind = iota
	peakDeliveryRate
	peakByteRate
	peakCredits
	peakMessageSize
	peakPropertySize
	peakTransactionSize
	peakTransactionTime
	peakHold
	peakProducerIdle
	peakDepth
	peakEntitySize
	peakNamespaceSize
	peakEntities
	peakSubscriptions
	peakSQLFilters
	peakConnections
	peakKinds
)

// Unit is what a peak counts.
type Unit string

// The units.
const (
	Count        Unit = "count"
	Bytes        Unit = "bytes"
	Milliseconds Unit = "milliseconds"
)

// Peak is the highest value that something reached, against the target's quota.
type Peak struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Unit  Unit   `json:"unit"`
	Value int64  `json:"value"`
	// Quota is the most that the target can be set up to allow, or 0 if it has no fixed one.
	Quota       int64  `json:"quota,omitempty"`
	Destination string `json:"destination,omitempty"`
}

// peaks returns every kind, without its value.
func (t *Target) peaks() [peakKinds]Peak {
	peak := func(id, title string, unit Unit, quota int64) Peak {
		return Peak{ID: id, Title: title, Unit: unit, Quota: quota}
	}
	return [...]Peak{
		peakSendRate:        peak("send-rate", "Messages sent in a second", Count, 0),
		peakDeliveryRate:    peak("delivery-rate", "Messages delivered in a second", Count, 0),
		peakByteRate:        peak("byte-rate", "Bytes sent in a second", Bytes, 0),
		peakCredits:         peak("operation-rate", "Operations in a second", Count, t.credits),
		peakMessageSize:     peak("message-size", "Message size", Bytes, t.messageSize),
		peakPropertySize:    peak("property-size", "A message's properties", Bytes, maxHeadSize),
		peakTransactionSize: peak("transaction-size", "Sends in a transaction", Count, maxTransactionMessages),
		peakTransactionTime: peak("transaction-time", "Time in a transaction", Milliseconds, transactionTimeout.Milliseconds()),
		peakHold:            peak("hold-time", "Time that a consumer held a message", Milliseconds, maxLockDuration.Milliseconds()),
		peakProducerIdle:    peak("producer-idle-time", "Time that a producer was idle", Milliseconds, linkIdleLimit.Milliseconds()),
		peakDepth:           peak("depth", "Messages in a queue or subscription", Count, 0),
		peakEntitySize:      peak("entity-size", "Size of a queue or topic", Bytes, t.entitySize),
		peakNamespaceSize:   peak("namespace-size", "Size of all entities", Bytes, t.namespaceSize),
		peakEntities:        peak("entities", "Queues and topics", Count, t.entities),
		peakSubscriptions:   peak("subscriptions", "Subscriptions of a topic", Count, maxSubscriptions),
		peakSQLFilters:      peak("sql-filters", "SQL filters of a topic", Count, maxSQLFilters),
		peakConnections:     peak("connections", "Connections", Count, maxConnections),
	}
}

// highWater is a peak as the ledger keeps it. Its value can be read without the ledger's lock.
type highWater struct {
	value atomic.Int64
	place string
}

func (l *ledger) raise(kind peakKind, value int64, place string) {
	if value > l.peaks[kind].value.Load() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.raiseLocked(kind, value, place)
	}
}

func (l *ledger) raiseLocked(kind peakKind, value int64, place string) {
	if peak := &l.peaks[kind]; value > peak.value.Load() {
		peak.value.Store(value)
		peak.place, l.dirty = place, true
	}
}

// operation is a send or a delivery, or the sum of those in one second.
type operation struct{ sent, delivered, bytes, credits int64 }

// count adds an operation to the totals and rates, and returns the credits that this second has used.
func (l *ledger) count(now time.Duration, o operation) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if second := now / time.Second; second > l.second {
		l.second, l.rate = second, operation{}
	}
	r := &l.rate
	r.sent, r.delivered, r.bytes, r.credits = r.sent+o.sent, r.delivered+o.delivered, r.bytes+o.bytes, r.credits+o.credits
	l.raiseLocked(peakSendRate, r.sent, "")
	l.raiseLocked(peakDeliveryRate, r.delivered, "")
	l.raiseLocked(peakByteRate, r.bytes, "")
	l.raiseLocked(peakCredits, r.credits, "")
	l.traffic.Sent, l.traffic.Delivered, l.dirty = l.traffic.Sent+o.sent, l.traffic.Delivered+o.delivered, true
	return r.credits
}

func (l *ledger) countConnection() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.traffic.Connections++
	l.dirty = true
}
