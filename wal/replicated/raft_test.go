package replicated

import (
	"log/slog"
	"testing"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// propose relies on this, which Raft does not promise.
func TestRaftCopiesWhatIsProposed(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	storage := raft.NewMemoryStorage()
	must(storage.ApplySnapshot(&raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{
		Index: new(uint64(1)), Term: new(uint64(1)), ConfState: &raftpb.ConfState{Voters: []uint64{1}},
	}}))
	node, err := raft.NewRawNode(&raft.Config{
		ID: 1, Storage: storage, ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks, MaxInflightMsgs: 1,
		Logger: raftLogger{slog.New(slog.DiscardHandler)},
	})
	must(err)
	must(node.Campaign())
	node.Advance(node.Ready())
	records := []byte("before")
	must(node.Propose(records))
	copy(records, "after!")
	entries := node.Ready().Entries
	if got := entries[len(entries)-1].GetData(); string(got) != "before" {
		t.Errorf("the entry holds %q", got)
	}
}
