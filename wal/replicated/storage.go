package replicated

import (
	"log/slog"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/busbar-mq/busbar/wal"
)

// maxRecentBytes bounds the entries that are kept in memory for followers and for applying.
const maxRecentBytes = 32 << 20

// storage is a wal.Log as Raft sees it.
type storage struct {
	log    *wal.Log
	state  *state
	logger *slog.Logger

	// ends has the position after each entry. The first is of the entry before those that can be read.
	ends []wal.Position
	// recent are the last entries.
	recent      []*raftpb.Entry
	recentBytes int
	// committed is what the log alone showed to be so, when it was opened.
	committed uint64
	applied   uint64
	scratch   wal.Batch
}

// unreadable is the panic that gets a failed read past Raft, which has no way to hear of one.
type unreadable struct{ error }

// openStorage finds the entries of a log that has just been opened.
func openStorage(log *wal.Log, checkpoint wal.Position, s *state, logger *slog.Logger) (*storage, error) {
	st := &storage{log: log, state: s, logger: logger, ends: log.PositionsUpTo(checkpoint, keptSegments), applied: checkpoint.Index}
	st.committed = checkpoint.Index
	var lastChange uint64
	return st, log.Replay(func(batch *wal.Batch) error {
		st.ends = append(st.ends, batch.End)
		// A change of members is proposed only once the one before is committed. Forgetting that
		// could leave this node two changes behind, where its majority need not overlap the others'.
		if _, isChange := changeIn(batch); isChange {
			st.committed, lastChange = max(st.committed, lastChange), batch.Index
		}
		return nil
	})
}

// changeIn returns the change of members that a batch holds in place of the machine's records.
func changeIn(batch *wal.Batch) ([]byte, bool) {
	for record := range batch.Records() {
		return record.Data, record.Kind == wal.KindReserved
	}
	return nil, false
}

func (s *storage) base() uint64                  { return s.ends[0].Index }
func (s *storage) last() uint64                  { return s.ends[len(s.ends)-1].Index }
func (s *storage) end(index uint64) wal.Position { return s.ends[index-s.base()] }

func (s *storage) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	members := &raftpb.ConfState{}
	if s.state.Base > 0 {
		members = s.state.Membership.confState()
	}
	return &raftpb.HardState{Term: new(s.state.Term), Vote: new(s.state.Vote), Commit: new(max(s.committed, s.applied))}, members, nil
}

func (s *storage) FirstIndex() (uint64, error) { return s.base() + 1, nil }
func (s *storage) LastIndex() (uint64, error)  { return s.last(), nil }

func (s *storage) Term(index uint64) (uint64, error) {
	switch {
	case index < s.base():
		return 0, raft.ErrCompacted
	case index > s.last():
		return 0, raft.ErrUnavailable
	}
	return s.end(index).Term, nil
}

// Snapshot only stands for the one that sendSnapshot goes on to take, which ends no earlier.
func (s *storage) Snapshot() (*raftpb.Snapshot, error) {
	return snapshotAt(s.end(s.applied), s.state.Membership), nil
}

func snapshotAt(end wal.Position, members Membership) *raftpb.Snapshot {
	return &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{Index: new(end.Index), Term: new(end.Term), ConfState: members.confState()}}
}

func (s *storage) Entries(from, to, maxSize uint64) ([]*raftpb.Entry, error) {
	if from <= s.base() {
		return nil, raft.ErrCompacted
	}
	var entries []*raftpb.Entry
	var size uint64
	for index := from; index < to; index++ {
		entry, err := s.entry(index)
		if err != nil && index > s.applied {
			panic(unreadable{err})
		}
		if err != nil { // only a follower needs it, and a snapshot may do without it
			s.logger.Error("cannot read the log for a node that is behind", "error", err)
			s.forgetUpTo(index)
			return nil, raft.ErrCompacted
		}
		if size += uint64(len(entry.GetData())) + wal.BlockSize; size > maxSize && len(entries) > 0 {
			break
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (s *storage) entry(index uint64) (*raftpb.Entry, error) {
	if behind := int(s.last() - index); behind < len(s.recent) {
		return s.recent[len(s.recent)-1-behind], nil
	}
	if err := s.log.ReadBatch(s.end(index-1), &s.scratch); err != nil {
		return nil, err
	}
	kind, data := raftpb.EntryNormal, s.scratch.Bytes()
	if change, isChange := changeIn(&s.scratch); isChange {
		kind, data = raftpb.EntryConfChange, change
	}
	return &raftpb.Entry{Type: kind.Enum(), Index: new(index), Term: new(s.scratch.Term), Data: slices.Clone(data)}, nil
}

// batchOf returns an entry as a batch, which is valid until the storage is next used.
func (s *storage) batchOf(entry *raftpb.Entry) (*wal.Batch, error) {
	if entry.GetType() == raftpb.EntryNormal {
		return &s.scratch, s.scratch.SetBytes(entry.GetData())
	}
	err := s.scratch.SetBytes(nil)
	s.scratch.Add(wal.KindReserved, entry.GetData())
	return &s.scratch, err
}

// append stores an entry, whose records are in batch, in place of any from its index on.
func (s *storage) append(entry *raftpb.Entry, batch *wal.Batch) error {
	if replaced := int(s.last() + 1 - entry.GetIndex()); replaced > 0 {
		kept := len(s.ends) - replaced
		if err := s.log.Cut(s.ends[kept-1 : len(s.ends)-1]); err != nil {
			return err
		}
		s.ends, s.recent, s.recentBytes = s.ends[:kept], nil, 0
	}
	batch.Index, batch.Term = entry.GetIndex(), entry.GetTerm()
	if err := s.log.Append(batch); err != nil {
		return err
	}
	s.ends, s.recent, s.recentBytes = append(s.ends, batch.End), append(s.recent, entry), s.recentBytes+len(entry.GetData())
	for len(s.recent) > 1 && s.recentBytes > maxRecentBytes {
		s.dropOldestRecent()
	}
	return nil
}

func (s *storage) dropOldestRecent() {
	s.recentBytes -= len(s.recent[0].GetData())
	s.recent[0], s.recent = nil, s.recent[1:]
}

// cool lets go of the memory of the entries up to an index.
func (s *storage) cool(upTo uint64) {
	for len(s.recent) > 0 && s.recent[0].GetIndex() <= upTo {
		s.dropOldestRecent()
	}
	if len(s.recent) == 0 {
		s.scratch = wal.Batch{}
	}
}

// forgetUpTo makes entries unavailable, so that a node that needs them is sent a snapshot.
func (s *storage) forgetUpTo(index uint64) {
	if index > s.base() {
		s.ends = s.ends[index-s.base():]
	}
}
