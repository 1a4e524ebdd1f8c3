package admin

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/wal/replicated"
)

// ClusterPath is where a cluster is shown. An API without a Broker serves only this, and the node's own metrics.
const ClusterPath = "/api/cluster"

const maxMembershipChange = 10 * time.Second

var (
	errNoCluster = core.Errorf(core.NotFound, "this broker is a single node, not one of a cluster")
	errNoLeader  = &refusal{http.StatusServiceUnavailable, "no-leader", "the cluster has no leader that this node can reach; it needs a majority of its nodes"}
)

// Cluster is a cluster as one node sees it.
type Cluster struct {
	Node   string `json:"node"`
	Role   string `json:"role"`
	Term   uint64 `json:"term"`
	Leader string `json:"leader,omitempty"`
	// Waiting says why there is no cluster yet.
	Waiting    string        `json:"waiting,omitempty"`
	Committed  uint64        `json:"committed"`
	Stored     uint64        `json:"stored"`
	StoredTerm uint64        `json:"storedTerm"`
	Members    []ClusterNode `json:"members"`
}

// ClusterNode is a member of a cluster.
type ClusterNode struct {
	Name    string `json:"name"`
	ID      uint64 `json:"id"`
	Address string `json:"address"`
	Clients string `json:"clients,omitempty"`
	Role    string `json:"role"`
	// State and Lag are known to the leader only.
	State string `json:"state"`
	Lag   uint64 `json:"lag"`
}

func clusterOf(s replicated.Status) Cluster {
	return Cluster{
		Node: s.Name, Role: string(s.Role), Term: s.Term, Leader: s.Leader, Waiting: s.Waiting, Committed: s.Committed,
		Stored: s.Stored, StoredTerm: s.StoredTerm,
		Members: showAll(s.Members, func(m replicated.MemberStatus) ClusterNode {
			node := ClusterNode{Name: m.Name, ID: m.ID, Address: m.Address, Clients: m.Clients, Role: string(replicated.Follower), State: "up", Lag: m.Lag}
			if m.Learner {
				node.Role = string(replicated.Learner)
			} else if m.Name == s.Leader {
				node.Role = string(replicated.Leader)
			}
			switch {
			case m.Name == s.Name:
			case s.Role != replicated.Leader:
				node.State = "unknown"
			case !m.Active:
				node.State = "unreachable"
			case m.Snapshot:
				node.State = "receiving-snapshot"
			}
			return node
		}),
	}
}

func inCluster(serve func(*call) error) func(*call) error {
	return forManagers(func(c *call) error {
		if c.Node == nil {
			return errNoCluster
		}
		return serve(c)
	})
}

// needsBroker reports whether a node that does not lead must refuse a path.
func needsBroker(pattern string) bool {
	return pattern != ClusterPath && pattern != MetricsPath && pattern != descriptionPath
}

func (c *call) showCluster() error { return c.reply(http.StatusOK, clusterOf(c.Node.Status())) }

func (c *call) handOver() error {
	var request struct {
		To string `json:"to"`
	}
	if err := c.decode(&request, maxRequestBytes); err != nil {
		return err
	}
	if c.Node == nil {
		return errNoCluster
	}
	successor, err := c.Node.HandOver(c.request.Context(), request.To)
	if err != nil {
		return clusterRefusal(err)
	}
	c.record("hand over", successor, "")
	return c.reply(http.StatusAccepted, map[string]string{"leader": successor})
}

func (c *call) removeNode() error {
	ctx, cancel := context.WithTimeoutCause(c.request.Context(), maxMembershipChange, errors.New("the removal has not been committed yet, though it still may be"))
	defer cancel()
	name := c.request.PathValue("node")
	if err := c.Node.Remove(ctx, name); err != nil {
		return clusterRefusal(err)
	}
	c.record("remove node", name, "")
	return c.noContent()
}

func clusterRefusal(err error) error {
	switch {
	case errors.Is(err, replicated.ErrNotLeader):
		return errNoLeader
	case errors.Is(err, replicated.ErrNoMember):
		return core.Errorf(core.NotFound, "%v", err)
	}
	return core.Errorf(core.NotAllowed, "%v", err)
}

func writeClusterMetrics(out *exposition, s replicated.Status) {
	out.family("cluster_role", "1 for the role that this node has.")
	for _, role := range []replicated.Role{replicated.Joining, replicated.Learner, replicated.Follower, replicated.Candidate, replicated.Leader} {
		out.sample(labels("node", s.Name, "role", string(role)), oneIf(s.Role == role))
	}
	out.single("cluster_has_leader", "1 while this node knows of a leader that serves.", oneIf(s.Leader != ""))
	out.single("cluster_term", "The Raft term, which grows with each election.", int64(s.Term))
	out.single("cluster_committed_index", "The last entry that this node knows a majority to have.", int64(s.Committed))
	out.single("cluster_applied_index", "The last entry that this node has applied.", int64(s.Applied))
	if s.Role != replicated.Leader {
		return
	}
	out.family("cluster_member_up", "1 while a member answers the leader.")
	for _, m := range s.Members {
		out.sample(labels("node", m.Name), oneIf(m.Active))
	}
	out.family("cluster_member_lag_entries", "Committed entries that a member lacks.")
	for _, m := range s.Members {
		out.sample(labels("node", m.Name), int64(m.Lag))
	}
}
