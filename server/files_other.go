//go:build !unix

package server

import "math"

// Here sockets do not draw on a stock that files need.
func openFileLimit() int { return math.MaxInt32 }
