package core

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/busbar-mq/busbar/wal/simdisk"
)

func TestAMoverThatCannotReadAPageTriesAgainLater(t *testing.T) {
	disk := simdisk.New()
	withRig(t, Options{Disk: disk}, func(r *rig) {
		r.queue("end")
		r.send(r.queue("q"), draft{name: "a"})
		r.restart()
		var reads atomic.Int64
		disk.Fail(func(op simdisk.Op, name string) error {
			if op == simdisk.Read && strings.HasSuffix(name, ".pages") && reads.Add(1) < 100 {
				return simdisk.ErrMedia
			}
			return nil
		})
		r.must(r.at("q").Update(Properties{ForwardTo: "end"}))
		if r.rest(); reads.Load() != 1 {
			r.Errorf("the page was read %d times", reads.Load())
		}
		disk.Fail(nil)
		r.sleep(idleSweepPeriod)
		r.holds("end", "a")
	})
}
