package perf

import (
	"time"

	"github.com/busbar-mq/busbar/core/message"
)

// shape is what can differ between the messages of a run. Message n has shape n modulo their number.
type shape struct {
	size     int
	priority uint8
	ttl      time.Duration
}

// largestShape is the largest body of a mixed load, as a multiple of the size.
const largestShape = 64

// mixedSixteenths are the bodies of a mixed load, in sixteenths of the size: mostly small, with a long tail.
var mixedSixteenths = [...]int{16, 1, 4, 64, 2, 16, 8, 16 * largestShape, 1, 32, 4, 16, 2, 256, 8, 4, 16}

var mixedPriorities = [...]uint8{message.DefaultPriority, 1, message.DefaultPriority, 8}

func (o *Options) shapes() (shapes []shape) {
	if !o.Mixed {
		return []shape{{size: o.Size, priority: message.DefaultPriority}}
	}
	for n, sixteenths := range mixedSixteenths {
		// No message expires during a run, where it would count as lost.
		ttl := time.Duration(n%3) * (o.Warmup + o.Duration + 24*time.Hour)
		shapes = append(shapes, shape{max(MinSize, int(int64(o.Size)*int64(sixteenths)/16)), mixedPriorities[n%len(mixedPriorities)], ttl})
	}
	return shapes
}

func (o *Options) meanSize() int {
	shapes, sum := o.shapes(), 0
	for _, s := range shapes {
		sum += s.size
	}
	return sum / len(shapes)
}
