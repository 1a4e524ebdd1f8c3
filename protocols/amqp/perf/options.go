package perf

import (
	"errors"
	"fmt"
	"time"

	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

// MinSize is the smallest body, which holds only the mark that identifies a message.
const MinSize = markSize

// MaxDestinations is the most that one run can use.
const MaxDestinations = maxClients

const (
	maxSize    = 512 << 20
	maxClients = 1<<producerBits - 1
	maxWindow  = 1 << 24

	// Defaults shrink with large messages, to hold this many bytes at most.
	prefetchBytes, prefetchMessages = 32 << 20, 1000
	backlogBytes, backlogMessages   = 128 << 20, 100_000
)

// Options describes a load. Every producer and consumer has a connection of its own.
type Options struct {
	URL    string
	Dialer client.Dialer
	// Destinations are dealt out in turn to the producers, and to the consumers. If
	// there are more of them, each producer or consumer has links to several.
	Destinations []string
	// Sources, if given, are dealt out to the consumers as the addresses to read,
	// for brokers where those differ from the ones sent to.
	Sources    []string
	Topic      bool
	Size       int // of a body
	Persistent bool
	Window     int // unconfirmed sends per producer
	Producers  int // 0 drains a backlog
	Consumers  int // 0 fills a backlog
	Rate       int // messages a second from all producers; 0 means no limit
	// Selectors gives each consumer a selector, and each message matches one of them.
	Selectors bool
	// Mixed varies the size, priority and time to live from message to message, and makes
	// the second consumer of each destination a slow one. Order is then checked within each priority.
	Mixed bool
	// Depth is how many messages the consumers leave waiting, until the producers end.
	Depth int64
	// Count, if not 0, is how many messages to send, or to drain. It
	// takes the place of Warmup and Duration.
	Count    int64
	Warmup   time.Duration
	Duration time.Duration
	// Timeout is how long to wait without progress. It is also what ends a drain.
	Timeout time.Duration

	// Until, unless nil, ends the measurement when it is closed, if that is before Duration is over.
	Until <-chan struct{}
	// Observe, unless nil, is told of each measured message. Consumers call it side by side.
	Observe func(sent time.Time, latency time.Duration)
}

// Validate says why Run would refuse the options.
func (o *Options) Validate() error {
	destinations := len(o.Destinations)
	switch {
	case destinations == 0 || destinations > MaxDestinations:
		return fmt.Errorf("there must be from 1 to %d destinations", MaxDestinations)
	case o.Size < MinSize || o.Size > maxSize:
		return fmt.Errorf("the size must be from %d to %d bytes", MinSize, maxSize)
	case o.Window < 1 || o.Window > maxWindow:
		return fmt.Errorf("the window must be from 1 to %d", maxWindow)
	case min(o.Producers, o.Consumers) < 0 || max(o.Producers, o.Consumers) > maxClients:
		return fmt.Errorf("producers and consumers must each be from 0 to %d", maxClients)
	case o.Producers == 0 && o.Consumers == 0:
		return errors.New("a producer or a consumer is needed")
	case o.Rate < 0 || o.Count < 0 || o.Warmup < 0 || o.Depth < 0:
		return errors.New("the rate, count, depth and warm-up cannot be negative")
	case o.Mixed && o.Size > maxSize/largestShape:
		return fmt.Errorf("a mixed load has bodies of %d times the size, which can then be %d bytes at most", largestShape, maxSize/largestShape)
	case o.Timeout <= 0 || o.Duration <= 0:
		return errors.New("the duration and timeout must be above zero")
	case o.Consumers == 0 && o.Count == 0:
		return errors.New("filling a backlog without consumers needs a count")
	case o.Producers == 0 && o.Topic:
		return errors.New("only queues can be drained: a new subscriber has no backlog")
	case o.Selectors && (o.Producers == 0 || o.Consumers == 0):
		return errors.New("selectors need both producers and consumers")
	case o.Depth > 0 && (o.Producers == 0 || o.Consumers == 0):
		return errors.New("a depth needs both producers and consumers")
	}
	return nil
}

func (o *Options) prefetch() int { return max(2, min(prefetchMessages, prefetchBytes/o.meanSize())) }

// backlog is how far producers may run ahead of each destination's consumers. Without a limit,
// a run would measure how fast a broker falls behind, not the rate it sustains.
func (o *Options) backlog() int64 {
	inAll := max(2*o.Window*o.Producers, min(backlogMessages, backlogBytes/o.meanSize()))
	return o.Depth + int64(max(2, inAll/len(o.Destinations)))
}

// links returns how many links so many producers, or consumers, have between them. Link n
// belongs to client n modulo their number, and to destination n modulo theirs.
func (o *Options) links(clients int) int {
	if clients == 0 {
		return 0
	}
	return max(clients, len(o.Destinations))
}

// share returns how many of total go to the nth of so many takers.
func share(total int64, n, takers int) int64 { return (total + int64(takers-1-n)) / int64(takers) }
