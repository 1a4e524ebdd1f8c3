package replicated

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/busbar-mq/busbar/wal"
)

// handle stores, sends and applies what Raft has ready, in the order that Raft asks for.
func (l *life) handle(ready raft.Ready) error {
	if err := l.storeVoteAndSnapshot(ready); err != nil {
		return err
	}
	status := l.raft.BasicStatus()
	leads := status.RaftState == raft.StateLeader
	if leads { // its followers write while it does
		l.send(l.withoutCommitNotices(ready.Messages))
	}
	if l.state.Install == installed {
		if err := l.store(ready.Entries); err != nil {
			return err
		}
	} else if len(ready.Entries) > 0 {
		return errors.New("entries came together with a snapshot") // an offer is stepped by itself
	}
	if !leads {
		l.send(ready.Messages)
	}
	if l.leadership != nil && (!leads || status.GetTerm() != l.leadership.term) {
		l.logger.Info("no longer the cluster's leader", "term", l.leadership.term)
		l.end(nil)
	}
	for _, entry := range ready.CommittedEntries {
		if l.over {
			return nil
		}
		if err := l.apply(entry); err != nil {
			return fmt.Errorf("applying entry %d: %w", entry.GetIndex(), err)
		}
		// With an entry of its own term committed, a leader has all that were committed before.
		if l.storage.applied = entry.GetIndex(); leads && l.leadership == nil && entry.GetTerm() == status.GetTerm() {
			l.lead(status.GetTerm())
		}
	}
	if l.over {
		return nil
	}
	if l.raft.Advance(ready); ready.SoftState != nil {
		l.report()
	}
	return nil
}

func (l *life) storeVoteAndSnapshot(ready raft.Ready) error {
	changed := false
	if hard := ready.HardState; !raft.IsEmptyHardState(hard) {
		changed = hard.GetTerm() != l.state.Term || hard.GetVote() != l.state.Vote
		l.state.Term, l.state.Vote = hard.GetTerm(), hard.GetVote()
	}
	if !raft.IsEmptySnap(ready.Snapshot) {
		l.acceptOffer()
	} else if !changed {
		return nil
	}
	return l.saveState()
}

func (l *life) store(entries []*raftpb.Entry) error {
	for _, entry := range entries {
		var batch *wal.Batch
		var err error
		if p := l.leadership.proposalOf(entry); p != nil {
			batch = p.batch
		} else if batch, err = l.storage.batchOf(entry); err != nil {
			return err
		}
		if err := l.storage.append(entry, batch); err != nil {
			return err
		}
	}
	return nil
}

// withoutCommitNotices leaves out the appends that have no entries. They would double the traffic of a lone sender,
// and the next entry or heartbeat says what is committed too. After a heartbeat, though, they find out what a follower has lost.
func (l *life) withoutCommitNotices(messages []*raftpb.Message) []*raftpb.Message {
	if l.heartbeatAnswered {
		l.heartbeatAnswered = false
		return messages
	}
	return slices.DeleteFunc(messages, func(m *raftpb.Message) bool { return m.GetType() == raftpb.MsgApp && len(m.GetEntries()) == 0 })
}

func (l *life) send(messages []*raftpb.Message) {
	for _, m := range messages {
		if m.GetType() == raftpb.MsgSnap {
			l.sendSnapshot(m)
		} else if address := l.addressOf(m.GetTo()); address != "" {
			l.config.Transport.Send(address, m)
		}
	}
}

// addressOf prefers what a node says of itself, so that one can move without the others being told.
func (l *life) addressOf(id uint64) string {
	member, _ := l.state.Membership.byID(id)
	return cmp.Or(l.heard[id].Address, l.config.Peers[member.Name], member.Address)
}

func (l *life) apply(entry *raftpb.Entry) error {
	// The member file comes first: once the machine has an entry, a checkpoint can keep it from being applied again.
	if entry.GetType() == raftpb.EntryConfChange {
		if err := l.applyChange(entry); err != nil {
			return err
		}
	}
	if l.leadership == nil {
		return l.feed(entry)
	}
	if p := l.leadership.proposalOf(entry); p != nil {
		l.leadership.pending, l.lastOwn = nil, p.index
		close(p.committed)
	}
	return nil
}

// feed gives the machine a committed entry, with the places that its records have in this node's files.
func (l *life) feed(entry *raftpb.Entry) error {
	batch, err := l.storage.batchOf(entry)
	if err != nil {
		return err
	}
	batch.Place(l.storage.end(entry.GetIndex()-1), l.storage.end(entry.GetIndex()))
	return l.machine.Apply(batch)
}
