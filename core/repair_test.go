package core

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/simdisk"
)

// repairs expects a report with the given phrases, and returns what is served afterwards.
func (r *rig) repairs(f folder, phrases ...string) holdings {
	r.Helper()
	report, h := r.repair(f.disk())
	for _, phrase := range phrases {
		if text := textOf(report); !strings.Contains(text, phrase) {
			r.Fatalf("%q is not in the report:\n%s", phrase, text)
		}
	}
	return h
}

func (r *rig) expectNames(h holdings, entity string, want ...string) {
	r.Helper()
	if got := h.names(entity); !slices.Equal(got, want) {
		r.Fatalf("%s holds %q, want %q", entity, got, want)
	}
}

func (r *rig) flippedAt(f folder, text string) folder { return f.flipped(f.find(r, text)) }

// withoutBatch blanks the whole batch that holds some text.
func (r *rig) withoutBatch(f folder, text string) folder {
	name, offset := f.find(r, text)
	data := slices.Clone(f[name])
	clear(data[offset/wal.BlockSize*wal.BlockSize:][:wal.BlockSize])
	return f.with(name, data)
}

// sealedFolder returns the folder as a crash leaves it after idling.
func (r *rig) sealedFolder() folder {
	r.must(r.seal())
	r.vouch(true)
	return folderOf(r, r.options.Disk)
}

func TestRepairLosesNothingWithOneCheckpointOrAHeader(t *testing.T) {
	withSamples(t, func(r *rig, s *samples) {
		want, _, err := r.served(s.sealed.disk())
		r.must(err)
		name, offset := s.sealed.find(r, "<late a>")
		for _, harmed := range []folder{
			s.sealed.with("checkpoint", nil), s.sealed.flipped("checkpoint", 8), s.sealed.flipped("checkpoint.copy", 100),
			s.sealed.flipped("seal", 3), s.sealed.flipped(name, offset/wal.BlockSize*wal.BlockSize+41),
		} {
			if report, got := r.repair(harmed.disk()); len(report.Damage) != 1 || len(report.Damage[0].Effects) > 0 || !got.equal(want) {
				r.Errorf("something was lost:\n%s", textOf(report))
			}
		}
	})
}

func TestRepairLosesOnlyTheMessageWhoseBodyIsDamaged(t *testing.T) {
	withSamples(t, func(r *rig, s *samples) {
		want, _, err := r.served(s.sealed.disk())
		r.must(err)
		for _, c := range []struct{ queue, name string }{
			{"old", "the squeezed one"}, {"early", "<early b>"}, {"late", "<late b>"}, {"late", "<late in chunks>"}, {"late", "<late transacted>"},
		} {
			got := r.repairs(r.flippedAt(s.sealed, c.name), `queue "`+c.queue+`": messages lost: 1 (sequence`)
			r.expectNames(got, c.queue, slices.DeleteFunc(want.names(c.queue), func(name string) bool { return name == c.name })...)
		}
		r.repairs(r.flippedAt(s.stopped, "<late fanned out>"), `"late/t/Subscriptions/s": messages lost: 1`, `"late/t/Subscriptions/late": messages lost: 1`)
		r.repairs(r.flippedAt(s.stopped, "<late state>"), `session "g": a session's state is lost`)
		r.repairs(r.flippedAt(s.stopped, "\xa0\x0f<late rejected>"), `queue "late", dead letters: messages lost: 1 (sequence 1)`)
		if report := r.check(r.flippedAt(s.stopped, "<late settled>")); len(report.Damage) > 0 {
			r.Errorf("a dead record counts:\n%s", textOf(report))
		}
	})
}

func TestRepairRebuildsLostPagesFromTheLog(t *testing.T) {
	withSamples(t, func(r *rig, s *samples) {
		want, _, err := r.served(s.stopped.disk())
		r.must(err)
		got := r.repairs(s.stopped.withoutPages(), `queue "late", dead letters: messages found again`, `queue "old": messages not found again`, "message IDs forgotten")
		r.expectNames(got, "recovered-1", "the squeezed one", "the squeezed two")
		for id, m := range want.messages {
			if id.entity != "old" && got.messages[id] != m {
				r.Errorf("%v is %+v, want %+v", id, got.messages[id].facts, m.facts)
			}
		}
		if len(got.messages) != len(want.messages) {
			r.Errorf("%d messages are there, want %d", len(got.messages), len(want.messages))
		}
	})
}

func TestRepairWithoutAnyCheckpoint(t *testing.T) {
	withSamples(t, func(r *rig, s *samples) {
		want, _, err := r.served(s.sealed.disk())
		r.must(err)
		got := r.repairs(s.sealed.with("checkpoint", nil).with("checkpoint.copy", []byte("junk")), "rebuilt from the log files that are left")
		for _, entity := range []string{"early", "late", "late/t/Subscriptions/s"} {
			r.expectNames(got, entity, want.names(entity)...)
		}
		r.expectNames(got, "recovered-1", "the squeezed one", "the squeezed two")
	})
}

func TestRepairGoesOnPastALostBatch(t *testing.T) {
	withRig(t, Options{sizes: damageSizes}, func(r *rig) {
		q := r.queue("q")
		r.send(q, draft{name: "settled"})
		k := r.consume(q, ConsumerOptions{}, 1)
		k.client.Settle(settlements(Complete, k.expect("settled")), false)
		orphans := r.queue("lost queue")
		r.topic("lost topic")
		r.send(q, draft{name: "in the gap"})
		r.send(q, draft{name: "after"})
		r.send(orphans, draft{name: "orphan"})
		r.subscription("lost topic", "s", Forever, "")
		r.send(r.topic("lost topic"), draft{name: "published"})

		got := r.repairs(r.withoutBatch(r.sealedFolder(), "in the gap"), "messages settled then may come back",
			`queue "q": messages lost, unless they were non-persistent or already settled: 1 (sequence 2)`,
			`queue "recovered-1": stands in`, `topic "lost topic": stands in`)
		r.expectNames(got, "q", "settled", "after")
		r.expectNames(got, "recovered-1", "orphan")
		r.expectNames(got, "lost topic/Subscriptions/s", "published")
		if got.messages[messageID{"q", "", 1}].facts.Count == 0 {
			r.Error("the settled message is not marked as redelivered")
		}
	})
}

func TestRepairNamesTheMessagesOfAHoleWithinABatch(t *testing.T) {
	withRig(t, Options{sizes: damageSizes}, func(r *rig) {
		r.send(r.queue("q"), draft{size: 100}.named("<1>", "<2>", "<3>", "<4>", "<5>")...)
		f := r.sealedFolder()
		name, from := f.find(r, "<2>")
		_, to := f.find(r, "<4>")
		clear(f[name][from : to+3])
		r.expectNames(r.repairs(f, "already settled: 2 (sequence 2-3)", "messages lost: 1 (sequence 4)"), "q", "<1>", "<5>")
	})
}

func TestRepairServesNoMessageInPart(t *testing.T) {
	withRig(t, Options{sizes: damageSizes}, func(r *rig) {
		raw, sends := draft{name: "start" + strings.Repeat(".", 100) + "middle" + strings.Repeat(".", 100) + "finish"}.encode(), []Send{{To: r.queue("q")}}
		r.send(sends[0].To, draft{name: "before"})
		r.must(sends[0].Message.ParseHead(raw))
		sends[0].Upload = r.client.NewUpload(sends[0].To, &sends[0].Message)
		for _, chunk := range [][]byte{raw[:len(raw)-160], raw[len(raw)-160 : len(raw)-50], raw[len(raw)-50:]} {
			sends[0].Upload.Write(chunk)
			r.must(r.seal())
		}
		r.client.Send(sends)
		whole := r.sealedFolder()
		for _, text := range []string{"start", "middle", "finish"} {
			r.expectNames(r.repairs(r.withoutBatch(whole, text), `queue "q": messages lost: 1 (sequence 2)`), "q", "before")
		}
	})
}

func TestRepairKeepsAMessageWhoseMoveIsDamaged(t *testing.T) {
	withRig(t, Options{sizes: damageSizes}, func(r *rig) {
		from, to := r.queue("from"), r.queue("to")
		r.send(from, draft{name: "original"})
		k, tx := r.consume(from, ConsumerOptions{}, 1), r.client.Begin()
		k.client.Settle(settlements(Complete, k.expect("original")), false)
		r.send(to, draft{name: "moved", tx: tx})
		_, err := tx.Commit(nil)
		r.must(err)
		got := r.repairs(r.flippedAt(r.sealedFolder(), "moved"), `queue "from": messages that were settled or moved on, and come back: 1`)
		r.expectNames(got, "from", "original")
	})
}

func TestRepairCanBeRunAgainAfterAPowerCut(t *testing.T) {
	withSamples(t, func(r *rig, s *samples) {
		harmed := r.flippedAt(r.flippedAt(s.unsealed, "<late b>"), "<early b>").with("checkpoint", nil)
		_, want := r.repair(harmed.disk())
		disk := simdisk.New()
		for name, data := range harmed {
			r.must(wal.ReplaceFile(disk, name, data))
		}
		disk.KeepHistory()
		options := r.options
		options.Disk = disk
		_, err := Repair(options)
		r.must(err)
		for step, midway := range disk.History() {
			if _, got := r.repair(midway.AfterReboot(uint64(step))); !got.equal(want) {
				r.Fatalf("a power cut after step %d changes the result", step)
			}
		}
	})
}

func TestALogThatIsNeverIdleIsVouchedForToo(t *testing.T) {
	withRig(t, Options{sizes: damageSizes}, func(r *rig) {
		for _, name := range numbers(1000, 1024) {
			r.send(r.queue("q"), draft{name: "<" + name + ">"})
			r.sleep(tickPeriod / 2)
		}
		f := folderOf(r, r.options.Disk)
		cut, offset := f.find(r, "<1010>")
		for name, data := range f {
			if strings.HasSuffix(name, ".log") && name > cut {
				f[name] = data[:0]
			}
		}
		if _, _, err := r.served(f.with(cut, f[cut][:offset]).disk()); !errors.As(err, new(*wal.DamageError)) {
			r.Errorf("a start gave %v", err)
		}
	})
}

func TestRepairOfALongLogKeepsFewPagesInMemory(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.send(r.queue("q"), draft{}.named(numbers(0, 900)...)...)
		r.restart()
		sound := folderOf(r, r.options.Disk)
		for _, harmed := range []folder{sound.with("checkpoint", nil).with("checkpoint.copy", nil), sound.withoutPages()} {
			options := r.options
			options.Disk = harmed.disk()
			s, err := salvageDisk(options)
			if r.must(err); s.b.paging.refs > 2*tinySizes.residentRefs {
				r.Errorf("%d references are in memory", s.b.paging.refs)
			}
			got := r.repairs(harmed) // a file that was squeezed meanwhile has lost the names of its messages' queue
			if all := slices.Concat(got.names("q"), got.names("recovered-1"), got.names("recovered-2")); !sameSet(all, numbers(0, 900)) {
				r.Errorf("%d messages are left", len(all))
			}
		}
	})
}

func sameSet(x, y []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(x)), slices.Sorted(slices.Values(y)))
}

func TestAFailingDiskIsNoDamage(t *testing.T) {
	withRig(t, Options{Disk: simdisk.New()}, func(r *rig) {
		r.send(r.queue("q"), draft{name: "kept"})
		r.restart()
		failing, refusal := r.options.Disk.(*simdisk.Disk).AfterKill(), errors.New("permission denied")
		failing.Fail(func(_ simdisk.Op, name string) error {
			if strings.HasSuffix(name, ".pages") {
				return refusal
			}
			return nil
		})
		options := r.options
		options.Disk = failing
		if _, err := Repair(options); !errors.Is(err, refusal) {
			r.Errorf("the repair gave %v", err)
		}
	})
}
