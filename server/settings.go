package server

import (
	"cmp"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/protocols/amqp"
	"github.com/busbar-mq/busbar/protocols/stomp"
	"github.com/busbar-mq/busbar/server/config"
	"github.com/busbar-mq/busbar/sqlfilter"
)

// This file turns the configuration into the options of the broker's parts.

func coreLimits(l config.Limits) core.Limits {
	return core.Limits{
		SubscriberBacklog: l.SubscriberBacklog,
		TransactionSize:   l.TransactionSize,
		MinFreeDisk:       l.MinFreeDisk,
		Filter:            sqlfilter.Limits{Length: int(l.FilterLength), Nesting: l.FilterNesting},
	}
}

// stompLimits reads a subscription as a link, and allows a transaction for each session, as AMQP does.
func stompLimits(l config.Limits) stomp.Limits {
	return stomp.Limits{
		MessageSize: l.MessageSize, HeaderSize: int(l.HeaderSize), Subscriptions: l.Links, Transactions: l.Sessions, LoginTimeout: l.LoginTimeout,
	}
}

func amqpLimits(l config.Limits) amqp.Limits {
	return amqp.Limits{
		MessageSize:  l.MessageSize,
		Sessions:     l.Sessions,
		Links:        l.Links,
		FrameSize:    uint32(l.FrameSize),
		Nesting:      l.ValueNesting,
		LoginTimeout: l.LoginTimeout,
		IdleTimeout:  l.IdleTimeout,
	}
}

// CollectorLimit returns what to give debug.SetMemoryLimit in a process that runs only this broker.
// It is below the memory budget by the program's code and the collector's lag. A store in memory comes on top.
func (o Options) CollectorLimit() int64 {
	limit := cmp.Or(o.Config.Limits.Memory, budget.Default)
	if limit -= limit/8 + 16<<20; o.DataDir == "" {
		limit += memoryCapacity
	}
	return limit
}
