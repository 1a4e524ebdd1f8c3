package core

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/wal"
)

var everyByte = flag.Bool("every-byte", false, "flip and cut every byte of the folders in TestDamage, instead of a sample")

// damageTrial harms one sample in one way after another.
type damageTrial struct {
	*rig
	*samples
	sample folder
	want   holdings
	// unsealed says that nothing vouches for the end of the log.
	unsealed bool
}

// harm is one change to one file.
type harm struct {
	what   string
	name   string
	offset int
	folder folder
}

func TestDamage(t *testing.T) {
	for _, state := range []string{"stopped", "sealed", "unsealed"} {
		t.Run(state, func(t *testing.T) {
			withSamples(t, func(r *rig, s *samples) {
				d := damageTrial{rig: r, samples: s, unsealed: state == "unsealed"}
				d.sample = map[string]folder{"stopped": s.stopped, "sealed": s.sealed, "unsealed": s.unsealed}[state]
				var err error
				d.want, _, err = r.served(d.sample.disk())
				r.must(errors.Join(err, r.check(d.sample).Err()))
				d.run()
			})
		})
	}
}

func (d *damageTrial) run() {
	random, tried := rand.New(rand.NewPCG(1, 0)), 0
	names := slices.Sorted(maps.Keys(d.sample))
	if all := strings.Join(names, " "); !strings.Contains(all, ".log.kept") || !strings.Contains(all, ".pages") {
		d.Fatalf("the sample has only %s", all)
	}
	for _, name := range names {
		data := d.sample[name]
		d.try(harm{"removed", name, 0, d.sample.with(name, nil)}, false)
		for offset, b := range data {
			odds := 400
			if b == 0 {
				odds = 12000 // most are padding
			}
			sampled := offset == 0 || random.IntN(odds) == 0
			if !sampled && !*everyByte {
				continue
			}
			tried++
			padding := !sampled && !slices.ContainsFunc(data[max(offset-48, 0):min(offset+48, len(data))], func(b byte) bool { return b != 0 })
			d.try(harm{"flipped", name, offset, d.sample.flipped(name, offset)}, padding)
			d.try(harm{"cut", name, offset, d.sample.with(name, data[:offset])}, padding)
		}
	}
	d.Logf("flipped and cut %d bytes of %d files", tried, len(names))
}

// try starts a broker on the harmed folder and, unless the harm is to one of the many bytes of padding, checks and repairs it.
func (d *damageTrial) try(h harm, padding bool) {
	report := &Report{}
	if !padding {
		report = d.check(h.folder)
	}
	fail := func(format string, args ...any) {
		d.Fatalf("%s %s at %d: %s\n%s", h.name, h.what, h.offset, fmt.Sprintf(format, args...), textOf(report))
	}
	blamed := h.name
	if h.what == "removed" { // nothing says that it had been squeezed
		blamed = strings.TrimSuffix(blamed, ".kept")
	}
	for _, damage := range report.Damage {
		if damage.File != blamed || h.what == "flipped" && damage.Offset > int64(h.offset) && !strings.HasSuffix(h.name, ".kept") {
			fail("Check blames another place")
		}
	}

	disk := h.folder.disk()
	got, logged, err := d.served(disk)
	switch {
	case err != nil:
		if said := err.Error() + logged; !strings.Contains(said, blamed+" is damaged at offset") {
			fail("the broker does not say where the damage is: %s", said)
		}
		if len(report.Damage) == 0 && !padding {
			fail("Check finds nothing, but the broker says %v %s", err, logged)
		}
	case got.equal(d.want):
	default:
		if problem := d.judgeTornWrite(h, got, folderOf(d.rig, disk), logged, report); problem != "" {
			fail("the broker serves other data: %s", problem)
		}
	}
	if len(report.Damage) == 0 {
		return
	}
	repaired, after := d.repair(h.folder.disk())
	if textOf(repaired) != textOf(report) {
		fail("the repair says otherwise:\n%s", textOf(repaired))
	}
	want := d.want
	if h.what == "cut" && d.unsealed && err == nil {
		want = got
	}
	if problem := d.judgeRepair(want, after, report); problem != "" {
		fail("after the repair, %s", problem)
	}
}

// judgeTornWrite allows only for the loss of whole batches at the end of a log that was never sealed.
func (d *damageTrial) judgeTornWrite(h harm, got holdings, after folder, logged string, report *Report) string {
	if !d.unsealed || !strings.HasSuffix(h.name, ".log") || h.what == "removed" {
		return "it cannot be a torn write"
	}
	start, end := lastBatchUpTo(d.sample[h.name], h.offset)
	if h.what == "flipped" && bytes.Contains(d.sample[h.name][end:], d.sample[h.name][8:16]) {
		return "a later batch vouches for this one"
	}
	if want, _, err := d.served(d.sample.with(h.name, d.sample[h.name][:start]).disk()); err != nil || !got.equal(want) {
		return fmt.Sprintf("it is not the log up to offset %d (%v)", start, err)
	}
	left := h.folder[h.name][start:min(end, len(h.folder[h.name]))]
	if len(left) == 0 {
		return ""
	}
	for name, saved := range after {
		if strings.HasPrefix(name, "torn-batch-") && bytes.Equal(saved, left) && strings.Contains(logged, name) && report.Torn != nil {
			return ""
		}
	}
	return "the torn batch was not saved, logged and reported"
}

// lastBatchUpTo returns the extent of the first batch of a sound log file whose records do not all lie before offset.
func lastBatchUpTo(data []byte, offset int) (start, end int) {
	for ; ; start = end {
		used := 48 + int(data[start+40]) + int(data[start+41])<<8
		if end = start + (used+wal.BlockSize-1)/wal.BlockSize*wal.BlockSize; offset < start+used {
			return start, end
		}
	}
}

// judgeRepair wants nothing changed that the report does not own up to, and no message that was never sent.
func (d *damageTrial) judgeRepair(want, got holdings, report *Report) string {
	kinds := map[EffectKind]bool{}
	lists := func(id messageID, wanted ...EffectKind) bool {
		for _, damage := range report.Damage {
			for _, e := range damage.Effects {
				kinds[e.Kind] = true
				if slices.Contains(wanted, e.Kind) && e.Entity == id.entity && e.Part == id.part &&
					slices.ContainsFunc(e.Sequences, func(run [2]uint64) bool { return run[0] <= id.seq && id.seq <= run[1] }) {
					return true
				}
			}
		}
		return false
	}
	if lists(messageID{}); len(kinds) == 0 && !got.equal(want) {
		return "something has changed, though the report says that nothing is lost"
	}
	for id, m := range want.messages {
		now, there := got.messages[id]
		switch {
		case there && now.name != m.name:
			return fmt.Sprintf("%v is %s instead of %s", id, now.name, m.name)
		case kinds[ChangesLost]:
		case there && now.data != m.data && !lists(id, IndexRebuilt, IndexWidened):
			return fmt.Sprintf("%v has changed", id)
		case !there && !lists(id, MessagesLost, IndexLost):
			return fmt.Sprintf("%v is lost, but not listed", id)
		case there && lists(id, MessagesLost):
			return fmt.Sprintf("%v is listed, but not lost", id)
		}
	}
	for id, m := range got.messages {
		if _, expected := want.messages[id]; !d.sent[m.name] || !expected && !kinds[ChangesLost] && !lists(id, IndexWidened, MessagesRecovered) {
			return fmt.Sprintf("%v, %s, has appeared", id, m.name)
		}
	}
	if !slices.Equal(got.others, want.others) && !kinds[ChangesLost] && !kinds[HistoryLost] && !kinds[SessionStateLost] && !kinds[MessagesRecovered] {
		return "an entity, rule, state or remembered ID has changed"
	}
	return ""
}
