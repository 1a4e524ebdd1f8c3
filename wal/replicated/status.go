package replicated

import (
	"cmp"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// Role is what a node is to its cluster.
type Role string

// The roles.
const (
	Joining   Role = "joining"
	Learner   Role = "learner"
	Follower  Role = "follower"
	Candidate Role = "candidate"
	Leader    Role = "leader"
	Stopped   Role = "stopped"
)

// Status is a node's view of its cluster, at most a tick old.
type Status struct {
	Name string
	Role Role
	Term uint64
	// Stored, Committed and Applied are the last entry of which that is true here.
	Stored, Committed, Applied uint64
	// StoredTerm is the term of the last stored entry. With Stored, it says which of two logs is further on.
	StoredTerm uint64
	// Leader is the name of the node that serves clients, or "" if none is known to. LeaderAddress is its peer address.
	Leader, LeaderAddress string
	// Waiting says what a joining node, or a new cluster, waits for.
	Waiting string
	Members []MemberStatus
}

// MemberStatus is one member, by name.
type MemberStatus struct {
	Member
	// Clients is what the member's Sender said, if this node has heard from it.
	Clients string

	// The rest are known to the leader only.

	Active bool
	// Lag is how many committed entries it lacks.
	Lag uint64
	// Snapshot says that it is being sent one.
	Snapshot bool
}

// Status returns the node's view.
func (n *Node) Status() Status {
	status, _ := n.Watch()
	return status
}

// Watch is Status with a channel that is closed when the role, the term or the leader changes.
func (n *Node) Watch() (Status, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.status, n.changed
}

func (n *Node) publish(status Status) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if old := n.status; old.Role != status.Role || old.Term != status.Term || old.Leader != status.Leader || old.LeaderAddress != status.LeaderAddress {
		close(n.changed)
		n.changed = make(chan struct{})
	}
	n.status = status
}

func (l *life) report() {
	basic, members := l.raft.BasicStatus(), l.state.Membership
	status := Status{
		Name: l.config.Name, Role: l.role(basic.RaftState), Term: basic.GetTerm(),
		Stored: l.storage.last(), StoredTerm: l.storage.end(l.storage.last()).Term, Committed: basic.GetCommit(), Applied: l.storage.applied,
	}
	if members.Awaited > 0 {
		status.Waiting = "the new cluster's nodes have not all joined yet"
	} else if leader, known := members.byID(basic.Lead); known && (l.leadership == nil || l.leadership.giveUpAt.IsZero()) {
		status.Leader, status.LeaderAddress = leader.Name, l.addressOf(leader.ID)
	}
	progress := l.progress()
	for _, member := range members.Members {
		member.Address = l.addressOf(member.ID)
		s := MemberStatus{Member: member, Clients: l.heard[member.ID].Clients, Active: status.Role == Leader && l.isActive(member.ID)}
		if member.ID == l.state.ID {
			s.Clients = l.config.Clients
		}
		if p, other := progress[member.ID]; other && status.Role == Leader {
			s.Lag, s.Snapshot = status.Committed-min(p.Match, status.Committed), p.State == tracker.StateSnapshot
		}
		status.Members = append(status.Members, s)
	}
	slices.SortFunc(status.Members, func(a, b MemberStatus) int { return cmp.Compare(a.Name, b.Name) })
	l.publish(status)
}

func (l *life) role(state raft.StateType) Role {
	switch me, _ := l.state.Membership.byID(l.state.ID); {
	case state == raft.StateLeader:
		return Leader
	case state != raft.StateFollower:
		return Candidate
	case me.Learner:
		return Learner
	}
	return Follower
}
