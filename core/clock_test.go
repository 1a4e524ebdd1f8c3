package core

import (
	"sync/atomic"
	"time"
)

// jumpingClock is a wall clock that can be set, while the monotonic one runs on.
type jumpingClock struct{ ahead atomic.Int64 }

func (c *jumpingClock) skew() time.Duration   { return time.Duration(c.ahead.Load()) }
func (c *jumpingClock) now() time.Time        { return time.Now().Add(c.skew()) }
func (c *jumpingClock) jump(by time.Duration) { c.ahead.Add(int64(by)) }
