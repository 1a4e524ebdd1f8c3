package replicated

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/wal"
)

const callTimeout = 2 * time.Second

// Request is what one node asks of another. With none of its fields set, it asks only who the other is.
type Request struct {
	// Join asks the leader to admit a learner.
	Join *Member `json:"join,omitempty"`
	// Member asks for the membership, on behalf of one that has heard from no leader.
	Member *Member `json:"member,omitempty"`
	// Snapshot offers the backup in the request's body.
	Snapshot *snapshotHead `json:"snapshot,omitempty"`
}

// Reply is a node's answer to any Request.
type Reply struct {
	Name  string            `json:"name"`
	Peers map[string]string `json:"peers"`
	// Seed says that its folder has a single node's messages.
	Seed bool `json:"seed,omitempty"`
	// Membership is the zero value if it has never been in a cluster.
	Membership Membership `json:"membership"`
	// Error says why the request was not carried out, and Damaged that this was the snapshot's fault.
	Error   string `json:"error,omitempty"`
	Damaged bool   `json:"damaged,omitempty"`
}

// introduce brings the node's answer up to date with its state.
func (n *Node) introduce() error {
	hello := Reply{Name: n.config.Name, Peers: n.config.Peers, Membership: n.state.Membership}
	if n.state.Name == "" {
		files, err := n.disk.List()
		if err != nil {
			return err
		}
		hello.Seed = wal.HoldsLog(files)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hello = hello
	return nil
}

func (n *Node) introduction() Reply {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.hello
}

// Answer serves a request that another node's Transport has made.
func (n *Node) Answer(ctx context.Context, request Request, body io.Reader) Reply {
	var err error
	brief, cancel := context.WithTimeout(ctx, callTimeout/2)
	defer cancel()
	switch {
	case request.Snapshot != nil:
		err = n.receiveSnapshot(ctx, request.Snapshot, body)
	case n.Status().Role == Joining: // it has no life to ask
	case request.Join != nil:
		err = n.inLife(brief, func(l *life) error { return l.admit(*request.Join) })
	case request.Member != nil:
		err = n.inLife(brief, func(l *life) error {
			known := l.heard[request.Member.ID]
			known.Address = request.Member.Address // it may have moved, which is why it hears nothing
			l.heard[request.Member.ID] = known
			return nil
		})
	}
	reply := n.introduction()
	if err != nil {
		reply.Error, reply.Damaged = err.Error(), errors.Is(err, errDamagedSnapshot)
	}
	return reply
}

// admit takes one step towards having a node as a learner, in place of any member with its name.
func (l *life) admit(learner Member) error {
	if l.leadership == nil {
		return ErrNotLeader
	}
	switch old, taken := l.state.Membership.byName(learner.Name); {
	case !taken:
		learner.Learner = true
		l.proposeChange(learner, false)
	case old.ID == learner.ID:
	case l.isActive(old.ID) || time.Since(l.leadership.since) < electionTimeout:
		return fmt.Errorf("another node named %q is still running", learner.Name)
	default:
		return l.remove(old)
	}
	return nil
}

// ask makes the same request of several nodes at once, and returns the replies by address.
func (n *Node) ask(ctx context.Context, addresses []string, request Request) (map[string]Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var mu sync.Mutex
	var calls sync.WaitGroup
	replies, failures := map[string]Reply{}, make([]error, len(addresses))
	for i, address := range addresses {
		calls.Go(func() {
			reply, err := n.config.Transport.Call(ctx, address, request, nil)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures[i] = fmt.Errorf("%s does not answer: %w", address, err)
			} else {
				replies[address] = reply
			}
		})
	}
	calls.Wait()
	return replies, errors.Join(failures...)
}

// others returns the addresses of the peers and of some members, but for this node's own.
func (n *Node) others(members []Member) []string {
	addresses := slices.Collect(maps.Values(n.config.Peers))
	for _, member := range members {
		if member.Name != n.config.Name {
			addresses = append(addresses, member.Address)
		}
	}
	slices.Sort(addresses)
	return slices.DeleteFunc(slices.Compact(addresses), func(address string) bool { return address == n.config.Peers[n.config.Name] })
}

func (n *Node) self(id uint64) Member {
	return Member{ID: id, Name: n.config.Name, Address: n.config.Peers[n.config.Name]}
}

// askIfStillMember is for a node that hears from no leader: nobody tells one that has been removed.
func (l *life) askIfStillMember() {
	if l.isActive(l.raft.BasicStatus().Lead) {
		return
	}
	me, mine := l.self(l.state.ID), l.state.Membership
	addresses := l.others(mine.Members)
	l.helpers.Go(func() {
		replies, _ := l.ask(l.ctx, addresses, Request{Member: &me}) // it asks again
		for _, reply := range replies {
			theirs := reply.Membership
			if _, still := theirs.byID(me.ID); !still && theirs.Cluster == mine.Cluster && theirs.Index >= mine.Index {
				l.later(func() { l.end(ErrRemoved) })
			}
		}
	})
}
