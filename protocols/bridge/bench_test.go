package bridge

import (
	"fmt"
	"slices"
	"testing"
)

// BenchmarkBridge moves a backlog between two brokers in memory.
func BenchmarkBridge(b *testing.B) {
	for _, size := range []int{16, 1 << 10, 10 << 20} {
		for _, scheme := range []string{"amqp", "stomp"} {
			for _, mode := range []Mode{Pull, Push} {
				b.Run(fmt.Sprintf("%d/%s-%s", size, scheme, mode), func(b *testing.B) {
					w := newWay(b, scheme, mode)
					w.source.send("q", slices.Repeat([][]byte{letter(0, size)}, b.N)...)
					b.SetBytes(int64(size))
					b.ReportAllocs()
					b.ResetTimer()
					running, _ := w.start(Spec{Remote: "q"})
					running.awaitCounts(Counts{Moved: int64(b.N)})
					b.StopTimer()
				})
			}
		}
	}
}
