package core

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/wal"
)

// folder is the contents of a data folder's files.
type folder map[string][]byte

func folderOf(r *rig, disk wal.Disk) folder {
	sizes, err := disk.List()
	r.must(err)
	f := folder{}
	for name, size := range sizes {
		file, err := disk.Open(name)
		r.must(err)
		f[name] = make([]byte, size)
		_, err = io.ReadFull(io.NewSectionReader(file, 0, size), f[name])
		r.must(cmp.Or(err, file.Close()))
	}
	return f
}

func (f folder) disk() wal.Disk {
	disk := wal.NewMemoryDisk(1 << 40)
	for name, data := range f {
		file, _ := disk.Create(name) // memory does not fail
		_, _ = file.WriteAt(data, 0)
	}
	return disk
}

// with returns the folder with a file replaced, or removed if data is nil.
func (f folder) with(name string, data []byte) folder {
	changed := maps.Clone(f)
	if changed[name] = data; data == nil {
		delete(changed, name)
	}
	return changed
}

func (f folder) withoutPages() folder {
	f = maps.Clone(f)
	maps.DeleteFunc(f, func(name string, _ []byte) bool { return strings.Contains(name, ".pages") })
	return f
}

func (f folder) flipped(name string, offset int) folder {
	data := bytes.Clone(f[name])
	data[offset] ^= 1 << (offset % 8)
	return f.with(name, data)
}

// find returns the only place in the log where some text is.
func (f folder) find(r *rig, text string) (name string, offset int) {
	r.Helper()
	found := 0
	for candidate, data := range f {
		if n := bytes.Count(data, []byte(text)); n > 0 && strings.Contains(candidate, ".log") && !strings.HasSuffix(candidate, ".spare") {
			name, offset, found = candidate, bytes.Index(data, []byte(text)), found+n
		}
	}
	if found != 1 {
		r.Fatalf("%q is in the log %d times", text, found)
	}
	return name, offset
}

// holdings is all that a broker serves.
type holdings struct {
	messages map[messageID]storedMessage
	// others are the entities, rules, session states and remembered IDs, as text.
	others []string
}

type messageID struct {
	entity, part string
	seq          uint64
}

type storedMessage struct {
	name, data string
	facts      Facts
}

func (h holdings) equal(other holdings) bool {
	return maps.Equal(h.messages, other.messages) && slices.Equal(h.others, other.others)
}

func (h holdings) names(entity string) (names []string) {
	for _, id := range slices.SortedFunc(maps.Keys(h.messages), func(x, y messageID) int { return cmp.Compare(x.seq, y.seq) }) {
		if id.entity == entity && id.part == "" {
			names = append(names, h.messages[id].name)
		}
	}
	return names
}

// served starts a broker on a disk, and returns all that it serves and what it logged.
func (r *rig) served(disk wal.Disk) (h holdings, logged string, err error) {
	var log bytes.Buffer
	options := r.options
	options.Disk, options.Logger = disk, slog.New(slog.NewTextHandler(&log, nil))
	b, err := Open(options)
	if err != nil {
		return h, log.String(), err
	}
	h, err = r.holdingsOf(b)
	err = cmp.Or(err, checkBooks(b), b.Close())
	return h, log.String(), err
}

func (r *rig) holdingsOf(b *Broker) (holdings, error) {
	h := holdings{messages: map[messageID]storedMessage{}}
	entities := slices.Concat(b.List(KindQueue), b.List(KindTopic))
	for _, topic := range b.List(KindTopic) {
		entities = append(entities, topic.Subscriptions()...)
	}
	for _, e := range entities {
		h.others = append(h.others, fmt.Sprint(e.Path(), string(e.stored), e.rules.stored))
		parts := map[Part]string{Main: ""}
		if e.queue != nil {
			parts[DeadLetters] = "dead letters"
		}
		for part, partName := range parts {
			got, err := Source{e, part}.Peek(nil, 0, 1000, "")
			if err != nil {
				return h, err
			}
			for i, m := range r.readAll(got) {
				id := messageID{e.Path(), partName, m.Sequence}
				if m.State == Scheduled {
					id.part = "scheduled"
				}
				h.messages[id] = storedMessage{m.name, string(got[i].Data), m.Facts}
			}
		}
		if err := h.addSessionsAndIDs(e); err != nil {
			return h, err
		}
	}
	slices.Sort(h.others)
	return h, nil
}

func (h *holdings) addSessionsAndIDs(e *Entity) error {
	b := e.broker
	b.lock()
	defer b.mu.Unlock()
	for i := 0; e.history != nil && i < len(e.history.shards); i++ {
		for _, slot := range e.history.shards[i].slots {
			if slot.seen != 0 {
				h.others = append(h.others, fmt.Sprint(e.Path(), " has seen ", slot))
			}
		}
	}
	if e.queue == nil || e.queue.sessions == nil {
		return nil
	}
	for name, s := range e.queue.sessions.byName {
		if s.hasState() {
			state, err := b.fetchBlobs(nil, []blob{s.state})
			if err != nil {
				return b.unreadable(e.queue, err)
			}
			h.others = append(h.others, fmt.Sprint(e.Path(), " ", name, " has the state ", string(state)))
		}
	}
	return nil
}

// damageSizes make a few batches fill a log file, and leave checkpoints to the test.
var damageSizes = sizes{segment: 4 * wal.BlockSize, checkpoint: 1 << 40, page: 4, residentRefs: 1 << 20, cacheBlocks: 2, scratchSheets: 1}

// samples are one folder, left in three ways.
type samples struct {
	stopped, sealed, unsealed folder
	// sent holds the name of every message, settled or not.
	sent map[string]bool
}

// together sends messages in one batch.
func (s *samples) together(r *rig, to *Entity, drafts ...draft) {
	for _, d := range drafts {
		s.sent[d.name] = true
	}
	r.send(to, drafts...)
}

// makeSamples fills a small folder with every kind of file and record, both before and after its checkpoint.
func makeSamples(r *rig) *samples {
	s := &samples{sent: map[string]bool{}}
	old := r.queue("old")
	s.together(r, old, draft{name: "the squeezed one"}, draft{name: "the squeezed two"})
	for first := r.commits.position.Segment; r.commits.position.Segment == first; r.rest() {
		r.must(r.sync(Ticket(r.commits.group.Filling().Index)))
	}
	r.must(r.checkpoint(reclaimAll))
	s.fill(r, "early")
	r.must(r.checkpoint(reclaimFreed))
	s.fill(r, "late")
	s.unsealed = folderOf(r, r.options.Disk)
	r.mu.Lock()
	r.maintenance.unfinished = false // or idling would write a checkpoint
	r.mu.Unlock()
	r.sleep(3 * time.Second)
	s.sealed = folderOf(r, r.options.Disk)
	r.close()
	s.stopped = folderOf(r, r.options.Disk)
	r.open()
	return s
}

func (s *samples) fill(r *rig, part string) {
	name := func(word string) string { return "<" + part + " " + word + ">" }
	q := r.queue(part)
	topic := r.define(Definition{Kind: KindTopic, Name: part + "/t", Properties: Properties{DetectDuplicates: true, DuplicateWindow: 24 * time.Hour}})
	sub := r.ruled(part+"/t", "s", sessionful, sqlRule("acts", "colour = 'red'", "SET colour = 'blue'"))
	r.subscription(part+"/t", part, Forever, "")
	r.client.Delete(r.queue("deleted"))

	raw := draft{name: name("in chunks"), size: 200}.encode()
	s.sent[name("in chunks")] = true
	chunked := []Send{{To: q}}
	r.must(chunked[0].Message.ParseHead(raw))
	chunked[0].Upload = r.client.NewUpload(q, &chunked[0].Message)
	tx := r.client.Begin()
	for _, word := range []string{"settled", "rejected", "abandoned", "a", "b", "c", "d"} {
		_, err := offer(r.client, q, draft{name: name(word)})
		r.must(err)
		s.sent[name(word)] = true
	}
	chunked[0].Upload.Write(raw[:len(raw)-100])
	s.together(r, q, draft{name: name("transacted"), tx: tx})
	chunked[0].Upload.Write(raw[len(raw)-100:])
	r.client.Send(chunked)
	_, err := tx.Commit(nil)
	r.must(cmp.Or(err, chunked[0].Err))
	s.together(r, topic, draft{name: name("fanned out"), id: "1", group: "g", colour: "red"},
		draft{name: name("scheduled"), id: "2", group: "g", schedule: 24 * time.Hour})

	k := r.consume(q, ConsumerOptions{}, 3)
	got := k.expect(name("settled"), name("rejected"), name("abandoned"))
	k.client.Settle(slices.Concat(settlements(Complete, got[:1]), settlements(Reject, got[1:2]), settlements(Abandon, got[2:])), true)
	k.close(Orderly)
	holder := r.accept(sub, "g", 0)
	r.must(holder.held().SetState([]byte(name("state")), nil))
	holder.close(Orderly)
	s.together(r, q, draft{name: name("last but one")})
	s.together(r, q, draft{name: name("last")})
}

func withSamples(t *testing.T, test func(*rig, *samples)) {
	withRig(t, Options{sizes: damageSizes}, func(r *rig) { test(r, makeSamples(r)) })
}

// check runs Check, which must leave the folder as it is.
func (r *rig) check(f folder) *Report {
	r.Helper()
	options := r.options
	options.Disk = f.disk()
	report, err := Check(options)
	r.must(err)
	if !maps.EqualFunc(f, folderOf(r, options.Disk), bytes.Equal) {
		r.Fatal("Check changed the folder")
	}
	return report
}

// repair returns the report of a repair and what is served after it. The result must pass Check.
func (r *rig) repair(disk wal.Disk) (*Report, holdings) {
	r.Helper()
	options := r.options
	options.Disk, options.Logger = disk, nil
	report, err := Repair(options)
	r.must(err)
	after, err := Check(options)
	r.must(cmp.Or(err, after.Err()))
	h, _, err := r.served(disk)
	r.must(err)
	if len(h.messages) != report.Messages {
		r.Fatalf("the repair counted %d messages, but %d are served", report.Messages, len(h.messages))
	}
	return report, h
}

func textOf(report *Report) string {
	var text strings.Builder
	for _, damage := range report.Damage {
		fmt.Fprintf(&text, "%s at %d: %s\n", damage.File, damage.Offset, damage.Reason)
		for _, effect := range damage.Effects {
			fmt.Fprintf(&text, "  %s\n", effect.Text)
		}
	}
	return text.String()
}
