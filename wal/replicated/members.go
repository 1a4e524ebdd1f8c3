package replicated

import (
	"encoding/json"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// Member is one node of a cluster. Its tags are part of the storage format.
type Member struct {
	// ID is Raft's name for one folder's time in the cluster.
	ID      uint64 `json:"id"`
	Name    string `json:"name"`
	Address string `json:"address"`
	// Learner says that it is still catching up, and has no vote.
	Learner bool `json:"learner,omitempty"`
}

// Membership is who is in a cluster, as of one entry of its log. It is never changed in place.
type Membership struct {
	Cluster string   `json:"cluster"`
	Index   uint64   `json:"index"`
	Members []Member `json:"members"`
	// Awaited is how many voters a new cluster needs before it serves, and 0 once it has had them.
	Awaited int `json:"awaited,omitempty"`
}

func (m Membership) find(is func(Member) bool) (Member, bool) {
	if i := slices.IndexFunc(m.Members, is); i >= 0 {
		return m.Members[i], true
	}
	return Member{}, false
}

func (m Membership) byID(id uint64) (Member, bool) {
	return m.find(func(member Member) bool { return member.ID == id })
}

func (m Membership) byName(name string) (Member, bool) {
	return m.find(func(member Member) bool { return member.Name == name })
}

func (m Membership) confState() *raftpb.ConfState {
	state := &raftpb.ConfState{}
	for _, member := range m.Members {
		if member.Learner {
			state.Learners = append(state.Learners, member.ID)
		} else {
			state.Voters = append(state.Voters, member.ID)
		}
	}
	return state
}

// change returns the entry that removes a member, or adds it as it is given.
// It carries the whole outcome, and holds only if it is applied to this very membership.
func (m Membership) change(member Member, remove bool) *raftpb.ConfChange {
	m.Members = slices.DeleteFunc(slices.Clone(m.Members), func(other Member) bool { return other.ID == member.ID })
	kind := raftpb.ConfChangeRemoveNode
	if !remove {
		if m.Members, kind = append(m.Members, member), raftpb.ConfChangeAddNode; member.Learner {
			kind = raftpb.ConfChangeAddLearnerNode
		}
	}
	if len(m.confState().Voters) >= m.Awaited {
		m.Awaited = 0
	}
	outcome, _ := json.Marshal(m) // it holds only text and numbers
	return &raftpb.ConfChange{Type: kind.Enum(), NodeId: new(member.ID), Context: outcome}
}

// applyChange carries out a committed change of the membership.
func (l *life) applyChange(entry *raftpb.Entry) error {
	var change raftpb.ConfChange
	var outcome Membership
	if err := proto.Unmarshal(entry.GetData(), &change); err != nil {
		return err
	}
	if err := json.Unmarshal(change.GetContext(), &outcome); err != nil {
		return err
	}
	if outcome.Index != l.state.Membership.Index {
		return nil
	}
	outcome.Index = entry.GetIndex()
	l.state.Membership = outcome
	if err := l.saveState(); err != nil {
		return err
	}
	l.raft.ApplyConfChange(&change)
	l.logger.Info("the cluster's members have changed", "members", outcome.names())
	if _, still := outcome.byID(l.state.ID); !still {
		l.end(ErrRemoved)
	}
	return nil
}

func (m Membership) names() []string {
	names := make([]string, len(m.Members))
	for i, member := range m.Members {
		if names[i] = member.Name; member.Learner {
			names[i] += " (learner)"
		}
	}
	slices.Sort(names)
	return names
}
