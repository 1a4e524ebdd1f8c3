package perf

import (
	"math"
	"math/bits"
	"sync/atomic"
)

// precisionBits keeps a bucket narrower than 1% of its values.
const precisionBits = 7

// histogram counts microseconds in buckets that widen as the values grow.
type histogram [(33 - precisionBits) << precisionBits]int64

// add may be called side by side.
func (h *histogram) add(micros uint32) {
	shift := max(bits.Len32(micros)-precisionBits-1, 0)
	atomic.AddInt64(&h[shift<<precisionBits+int(micros>>shift)], 1)
}

func (h *histogram) merge(other *histogram) {
	for bucket, n := range other {
		h[bucket] += n
	}
}

// quantile returns the microseconds that the fraction q of the values do not exceed.
func (h *histogram) quantile(q float64) int64 {
	var total int64
	for _, n := range h {
		total += n
	}
	rank := int64(math.Ceil(q * float64(total)))
	for bucket, n := range h {
		if rank -= n; rank <= 0 {
			shift := max(bucket>>precisionBits-1, 0)
			return int64(bucket-shift<<precisionBits+1)<<shift - 1
		}
	}
	return 0
}
