package traffic

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/busbar-mq/busbar/core"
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
