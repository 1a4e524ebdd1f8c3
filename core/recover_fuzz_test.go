package core

import (
	"bytes"
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/busbar-mq/busbar/wal"
)

// storedForm is a folder taken apart, so that its pieces can be changed and stored again with the right checksums.
type storedForm struct {
	// base has no log after its checkpoint.
	base folder
	// records are those after the checkpoint, each as a kind and counted data. Kind 0 ends a batch.
	state, records []byte
	// sheet is the records of the last pages file, back to back.
	sheet      []byte
	sheetID    wal.Segment
	sheetSizes []int
}

func takeApart(r *rig, f folder) (form storedForm) {
	log, checkpoint, err := wal.Open(f.disk(), wal.Options{})
	r.must(err)
	form.state, form.base = checkpoint.State, f
	r.must(errors.Join(log.Replay(func(batch *wal.Batch) error {
		for record := range batch.Records() {
			form.records = putBytes(append(form.records, record.Kind), record.Data)
		}
		form.records = append(form.records, 0, 0)
		return nil
	}), log.Close()))
	for segment := range log.Segments() {
		switch tail := checkpoint.Position; {
		case segment.Kind() == wal.KindPages:
			form.sheetID = max(form.sheetID, segment)
		case segment == tail.Segment:
			form.base = form.base.with(segment.String(), f[segment.String()][:tail.Offset])
		case segment > tail.Segment:
			form.base = form.base.with(segment.String(), nil)
		}
	}
	for rest := f[form.sheetID.String()]; len(rest) > 0; {
		at := wal.Location{Size: binary.LittleEndian.Uint32(rest[4:])}
		form.sheet, form.sheetSizes = append(form.sheet, rest[at.Span()-int(at.Size):at.Span()]...), append(form.sheetSizes, int(at.Size))
		rest = rest[at.Span():]
	}
	return form
}

func (form storedForm) putTogether(r *rig) folder {
	disk := form.base.disk()
	log, checkpoint, err := wal.Open(disk, wal.Options{})
	r.must(err)
	r.must(log.Replay(nil))
	sheet, rest := wal.NewSheet(form.sheetID, 0), form.sheet
	for _, size := range form.sheetSizes {
		size = min(size, len(rest))
		sheet.Add(rest[:size])
		rest = rest[size:]
	}
	checkpoint.State = form.state
	r.must(errors.Join(log.WriteSheet(sheet), log.WriteCheckpoint(checkpoint)))
	batch := &wal.Batch{Index: log.Tail().Index + 1}
	for d := (decoder{buf: form.records}); d.more(); {
		if kind, data := uint8(d.uint()), d.bytes(); kind != 0 {
			batch.Add(kind, data)
		} else if batch.Len() > 0 {
			r.must(log.Append(batch))
			batch = &wal.Batch{Index: batch.Index + 1}
		}
	}
	r.must(log.Close())
	return folderOf(r, disk)
}

// FuzzRecover changes the checkpoint's state, the pages and the log's records behind their checksums. Whatever
// they then say, recovery must not panic, and a repair must leave a folder that is sound and recovers.
func FuzzRecover(f *testing.F) {
	f.Add(uint8(0), uint16(0), uint8(0), []byte{})
	for which := range uint8(3) {
		f.Add(which, uint16(3), uint8(1), []byte{0xff})
		f.Add(which, uint16(300), uint8(2), []byte{1})
	}
	var form *storedForm
	var options Options
	f.Fuzz(func(t *testing.T, which uint8, offset uint16, cut uint8, patch []byte) {
		if form == nil {
			withSamples(t, func(r *rig, s *samples) { form, options = new(takeApart(r, s.unsealed)), r.options })
			options.Logger = slog.New(slog.DiscardHandler)
		}
		changed := *form
		piece := []*[]byte{&changed.state, &changed.records, &changed.sheet}[which%3]
		at := int(offset) % len(*piece)
		*piece = slices.Replace(bytes.Clone(*piece), at, min(at+int(cut), len(*piece)), patch...)
		synctest.Test(t, func(t *testing.T) {
			r := &rig{T: t, options: options}
			harmed := changed.putTogether(r)
			report := r.check(harmed)
			if err := r.recovers(harmed.disk()); err != nil && report.Err() == nil || cut == 0 && len(patch) == 0 && report.Err() != nil {
				t.Fatalf("recovery says %v, but Check says:\n%s", err, textOf(report))
			}
			repairing := options
			repairing.Disk = harmed.disk()
			_, err := Repair(repairing)
			r.must(errors.Join(err, r.recovers(repairing.Disk)))
			if after := r.check(folderOf(r, repairing.Disk)); after.Err() != nil {
				t.Fatalf("a repair of\n%s\nleaves\n%s", textOf(report), strings.TrimSpace(textOf(after)))
			}
		})
	})
}

// recovers is Open without setting the broker to work on messages that may be anything.
func (r *rig) recovers(disk wal.Disk) error {
	options := r.options
	options.Disk = disk
	options = options.withDefaults()
	log, checkpoint, err := wal.Open(disk, wal.Options{})
	if err != nil {
		return err
	}
	b := newBroker(options, log)
	b.closing = true
	return errors.Join(b.recover(checkpoint, log), log.Close())
}
