// Package migrate tells a team what would break on the broker that it means to move to.
//
// A Monitor watches clients through package watch, holds what they do against the Checks of a
// Target, and keeps a bounded ledger of findings. A Report is made from that ledger.
package migrate

import "time"

// Target is a broker that clients are to move to.
type Target struct {
	Name, Title string
	tier        tier

	messageSize, entitySize, namespaceSize int64
	entities                               int64
	// credits is how many operations a second it takes, or 0 if that is not fixed.
	credits int64
}

// Targets holds each target by its name.
var Targets = map[string]*Target{servicebusPremium.Name: servicebusPremium, servicebusStandard.Name: servicebusStandard}

var (
	// Its quotas are those of the largest namespace.
	servicebusPremium = &Target{
		Name: "servicebus-premium", Title: "Service Bus Premium", tier: premium,
		messageSize: 100 << 20, entitySize: 80 << 30, namespaceSize: maxMessagingUnits << 40, entities: maxMessagingUnits * entitiesPerUnit,
	}
	servicebusStandard = &Target{
		Name: "servicebus-standard", Title: "Service Bus Standard", tier: standard,
		messageSize: 256 << 10, entitySize: 5 << 30, namespaceSize: 400 << 30, entities: 10_000, credits: 1000,
	}
)

type tier uint8

const (
	standard tier = 1 << iota
	premium
	bothTiers = standard | premium
)

// Service Bus's other limits. The check that uses one has its source.
const (
	maxConnections         = 5000
	maxSubscriptions       = 2000
	maxSQLFilters          = 2000
	maxSelectorLength      = 1024
	maxIDLength            = 128
	maxPropertySize        = 32 << 10
	maxHeadSize            = 64 << 10
	maxTransactionMessages = 100
	premiumDefaultMessage  = 1 << 20
	entitiesPerUnit        = 1000
	maxMessagingUnits      = 16

	maxLockDuration    = 5 * time.Minute
	transactionTimeout = 2 * time.Minute
	linkIdleLimit      = 10 * time.Minute
	// A connection is closed so long after its last link, or after opening if it never had one.
	linklessLimit, firstLinkLimit = 5 * time.Minute, time.Minute
)

// IsPremium reports whether the target, which may be nil, is that tier of Service Bus.
func (t *Target) IsPremium() bool { return t == servicebusPremium }

func (t *Target) has(c *Check) bool { return t.tier&c.tiers != 0 }
