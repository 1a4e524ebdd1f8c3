package traffic

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/watch"
	"github.com/busbar-mq/busbar/wal/journal"
)

// A record of the journal starts with its kind and a time in epoch milliseconds, as 8 bytes.
// Numbers are little-endian.
const (
	// recordSent goes on with a byte that is 1 for a topic, 2 bytes of length, the name, and the message.
	recordSent byte = iota + 1
	// recordStaged is the same for a message in a transaction. It counts only once a commit names it,
	// so a transaction's messages wait on disk and not in memory.
	recordStaged
	// recordCommit goes on with the numbers of staged records, as 8 bytes each.
	recordCommit
	// recordMissed stands for a message that could not be recorded.
	recordMissed

	recordHeader = 1 + 8
	// maxCommitted is how many messages one recordCommit names.
	maxCommitted = 4096
)

// Recorder keeps every message that the broker accepts from those it watches, in a journal.
type Recorder struct{ journal *journal.Stream }

// NewRecorder returns a recorder that adds to what the journal holds.
func NewRecorder(j *journal.Stream) *Recorder { return &Recorder{j} }

// Watch implements watch.Watcher.
func (r *Recorder) Watch(*watch.Connection) (watch.Observer, error) {
	return &tape{journal: r.journal}, nil
}

// tape records one connection.
type tape struct {
	watch.Indifferent
	journal *journal.Stream
	head    []byte
	staged  map[*core.Tx][]byte // the numbers of their records
}

func (t *tape) begin(kind byte) []byte {
	t.head = binary.LittleEndian.AppendUint64(append(t.head[:0], kind), uint64(time.Now().UnixMilli()))
	return t.head
}

func (t *tape) Sending(_ *watch.Link, s *core.Send) error {
	s.KeepWhole()
	return nil
}

func (t *tape) Sent(_ *watch.Link, s *core.Send) {
	if s.Err == nil {
		for to := range s.To.Destinations() {
			t.record(placeOf(to), s)
		}
	}
}

func (t *tape) record(to Place, s *core.Send) {
	kind, topic := recordSent, byte(0)
	if s.Tx != nil {
		kind = recordStaged
	}
	if to.Topic {
		topic = 1
	}
	t.head = append(binary.LittleEndian.AppendUint16(append(t.begin(kind), topic), uint16(len(to.Name))), to.Name...)
	var number uint64
	if whole := s.Whole(); whole != nil {
		number = t.journal.Append(t.head, whole)
	}
	switch {
	case number == 0:
		t.head[0] = recordMissed
		t.journal.Append(t.head, nil)
	case s.Tx != nil:
		if t.staged == nil {
			t.staged = map[*core.Tx][]byte{}
		}
		t.staged[s.Tx] = binary.LittleEndian.AppendUint64(t.staged[s.Tx], number)
	}
}

func (t *tape) Discharged(tx *core.Tx, committed bool) {
	if committed {
		for numbers := range slices.Chunk(t.staged[tx], 8*maxCommitted) {
			t.journal.Append(t.begin(recordCommit), numbers)
		}
	}
	delete(t.staged, tx)
}

// Span returns where the recording starts and ends, in the positions that Save takes, or why it has stopped.
func (r *Recorder) Span() (first, next uint64, err error) { return r.journal.Span() }

// Save writes the messages from one position up to another as a message file. From 0 is the oldest that is
// kept. With patterns, it takes only those sent to a name that fits one. It returns how many gaps there
// were: messages that were too large to record, or runs of them that are damaged or were pushed out unread.
func (r *Recorder) Save(ctx context.Context, to io.Writer, from, end uint64, patterns []string) (gaps int, err error) {
	p := &playback{journal: r.journal, out: NewWriter(to), end: end, patterns: patterns, begun: from != 0}
	var record []byte
	for from < end && err == nil {
		if record, from, err = p.read(record, from); len(record) > 0 {
			err = p.play(record)
		}
		if err == nil {
			err = ctx.Err()
		}
	}
	if err != nil {
		return 0, err
	}
	return p.gaps, p.out.Flush()
}

type playback struct {
	journal  *journal.Stream
	out      *Writer
	end      uint64
	patterns []string
	// begun says that what is missing from here on is a gap, and not just older than the recording.
	begun  bool
	gaps   int
	staged []byte
}

// read returns an empty record for one that is missing.
func (p *playback) read(buffer []byte, number uint64) (record []byte, next uint64, err error) {
	record, next, err = p.journal.Read(buffer[:0], number, p.end)
	if errors.Is(err, journal.ErrMissing) {
		if first, _, _ := p.journal.Span(); p.begun || number >= first {
			p.gaps++
		}
	} else if !errors.Is(err, io.EOF) {
		return record, next, err
	}
	return record, next, nil
}

var errRecord = errors.New("the recording holds something that this version cannot read")

func (p *playback) play(record []byte) (err error) {
	if len(record) < recordHeader {
		return errRecord
	}
	switch at := int64(binary.LittleEndian.Uint64(record[1:])); record[0] {
	case recordSent, recordMissed:
		return p.write(record, at)
	case recordCommit:
		for numbers := record[recordHeader:]; len(numbers) >= 8 && err == nil; numbers = numbers[8:] {
			if p.staged, _, err = p.read(p.staged, binary.LittleEndian.Uint64(numbers)); len(p.staged) > 0 {
				err = p.write(p.staged, at)
			}
		}
	}
	return err
}

func (p *playback) write(record []byte, at int64) error {
	const nameStart = recordHeader + 3
	if len(record) < nameStart {
		return errRecord
	}
	nameEnd := nameStart + int(binary.LittleEndian.Uint16(record[recordHeader+1:]))
	if len(record) < nameEnd {
		return errRecord
	}
	p.begun = true
	to := Place{Name: string(record[nameStart:nameEnd]), Topic: record[recordHeader] == 1}
	switch {
	case len(p.patterns) > 0 && !slices.ContainsFunc(p.patterns, func(pattern string) bool { return auth.MatchFold(pattern, to.Name) }):
		return nil
	case record[0] == recordMissed:
		p.gaps++
		return nil
	}
	return p.out.Write(&Entry{Place: to, Time: at, Message: record[nameEnd:]})
}
