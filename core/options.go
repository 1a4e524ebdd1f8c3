package core

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/sqlfilter"
	"github.com/busbar-mq/busbar/wal"
)

// Filter decides which messages a subscription or a consumer takes.
type Filter = sqlfilter.Filter[*message.Message]

// Options say how to open a broker. Disk and CompileSelector are required.
type Options struct {
	Disk   wal.Disk
	Logger *slog.Logger
	// Now is the wall clock, which expiry and delays follow.
	Now func() time.Time
	// CompileSelector turns a selector's text into a filter, or into nil if it selects everything.
	CompileSelector func(string) (*Filter, error)
	// Defaults returns the properties of an entity that is made on use.
	Defaults func(Spec) Properties
	// Feed returns the pattern of the topics whose messages a queue or topic also gets, or "".
	// A pattern is words between dots, where * stands for one word, and > or # for any number.
	// A queue gets no such copy from a topic with a subscription that forwards straight to it,
	// nor of a message that a longer chain of forwards brings there.
	Feed   func(kind Kind, name string) string
	Limits Limits
	// Budget, unless nil, is charged for what clients make the core hold.
	Budget *budget.Budget
	// Resettable allows Reset, for which the broker keeps the definitions that it was last given.
	Resettable bool

	sizes sizes
	space *wal.Space
}

// Limits bound what clients can make the broker hold. Zero fields take defaults.
type Limits struct {
	// SubscriberBacklog is the number of bytes past which a non-durable subscription is ended.
	SubscriberBacklog int64
	// TransactionSize is the number of message copies and settlements in one transaction.
	TransactionSize int
	// MinFreeDisk is the space kept for settlements and checkpoints: below it, sends are refused.
	MinFreeDisk int64
	// Filter can only lower the limits of package sqlfilter, and only for new filters: stored ones must still compile.
	Filter sqlfilter.Limits
}

// sizes are the broker's internal dimensions. Tests shrink them to reach every path with little data.
type sizes struct {
	segment       int   // bytes in a log file
	checkpoint    int64 // bytes logged between checkpoints
	page          int   // references in a page
	residentRefs  int   // references kept in memory
	cacheBlocks   int   // blocks in the body cache
	scratchSheets int   // sheets of unlogged bodies kept in memory
}

func (o Options) withDefaults() Options {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Defaults == nil {
		o.Defaults = func(Spec) Properties { return Properties{} }
	}
	if o.Feed == nil {
		o.Feed = func(Kind, string) string { return "" }
	}
	o.Limits.SubscriberBacklog = cmp.Or(o.Limits.SubscriberBacklog, 1<<30)
	o.Limits.TransactionSize = cmp.Or(o.Limits.TransactionSize, 1_000_000)
	o.sizes = cmp.Or(o.sizes, sizes{
		segment: wal.DefaultSegmentSize, checkpoint: 64 << 20,
		page: 2048, residentRefs: 256 << 10, cacheBlocks: 24, scratchSheets: 16,
	}.scaledTo(o.Budget))
	return o.withSpace()
}

func (o Options) logOptions() wal.Options {
	return wal.Options{SegmentSize: o.sizes.segment, Logger: o.Logger, Space: o.space}
}
