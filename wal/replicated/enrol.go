package replicated

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/wal"
)

const (
	enrolPause  = 100 * time.Millisecond
	callTimeout = 2 * time.Second
)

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

// waiting is a reason for which a node cannot enrol yet.
type waiting struct{ error }

// enrol returns once the node has founded a cluster or been admitted to one, or is stopping.
func (n *Node) enrol() error {
	var random [8]byte
	_, _ = rand.Read(random[:]) // never fails
	e := enrolment{Node: n, me: n.self(binary.LittleEndian.Uint64(random[:])>>12 + 1), known: n.state.Membership}
	for told, since := "", time.Now(); ; {
		err := e.try()
		reason, waits := errors.AsType[waiting](err)
		if !waits {
			return err
		}
		text := strings.ReplaceAll(reason.Error(), "\n", "; ")
		if n.publish(Status{Name: n.config.Name, Role: Joining, Waiting: text}); text != told && time.Since(since) > callTimeout {
			n.logger.Info("waiting to join the cluster", "reason", text)
			told, since = text, time.Now()
		}
		if !pause(n.ctx, enrolPause) {
			return nil
		}
	}
}

type enrolment struct {
	*Node
	me    Member
	known Membership // the latest that has been seen
}

func (e *enrolment) try() error {
	var request Request
	if e.known.Cluster != "" {
		request.Join = &e.me
	}
	replies, failure := e.ask(e.ctx, e.others(e.known.Members), request)
	for address, reply := range replies {
		switch theirs := reply.Membership; {
		case theirs.Cluster == "":
		case e.introduction().Seed:
			return fmt.Errorf("%s holds a single node's messages, but its peers already have a cluster: start this node with an empty data folder", e.disk.Path(""))
		case e.known.Cluster != "" && theirs.Cluster != e.known.Cluster:
			return fmt.Errorf("the node at %s is of another cluster than this node's folder or its other peers", address)
		case theirs.Index > e.known.Index:
			e.known = theirs
		}
		if reply.Error != "" && reply.Error != ErrNotLeader.Error() {
			failure = errors.Join(errors.New(reply.Error), failure)
		}
	}
	switch _, admitted := e.known.byID(e.me.ID); {
	case admitted:
		return e.startAsLearner()
	case e.known.Cluster != "":
		return waiting{errors.Join(errors.New("the cluster's leader has not admitted this node yet"), failure)}
	case failure != nil: // one that is silent may have a cluster
		return waiting{failure}
	}
	return e.foundIfChosen(replies)
}

// startAsLearner may empty the folder, since a majority without this node has admitted it.
func (e *enrolment) startAsLearner() error {
	e.logger.Info("joined the cluster as a learner", "members", e.known.names())
	e.state = state{Name: e.me.Name, ID: e.me.ID, Membership: e.known, Install: clearing}
	if err := e.saveState(); err != nil {
		return err
	}
	return e.finishInstall()
}

// foundIfChosen has every peer's word that it is in no cluster. The founder is the one with messages, or else the first by name.
func (e *enrolment) foundIfChosen(replies map[string]Reply) error {
	replies[e.me.Address] = e.introduction()
	var seeds []string
	for address, reply := range replies {
		if !maps.Equal(reply.Peers, e.config.Peers) || e.config.Peers[reply.Name] != address {
			return waiting{fmt.Errorf("a new cluster's nodes need the same peers, and node %q at %s has others", reply.Name, address)}
		}
		if reply.Seed {
			seeds = append(seeds, reply.Name)
		}
	}
	founder := slices.Min(slices.Collect(maps.Keys(e.config.Peers)))
	if slices.Sort(seeds); len(seeds) > 1 {
		return waiting{fmt.Errorf("only one folder can seed a cluster, but nodes %s each have a single node's", strings.Join(seeds, " and "))}
	} else if len(seeds) == 1 {
		founder = seeds[0]
	}
	if founder != e.me.Name {
		return waiting{fmt.Errorf("node %q is to found the cluster", founder)}
	}
	return e.found()
}

// found makes the folder, with whatever it holds, that of a cluster of one.
func (e *enrolment) found() error {
	log, _, err := wal.Open(e.disk, e.config.Options)
	if err != nil {
		return err
	}
	var first wal.Batch
	if err = log.Replay(func(*wal.Batch) error { return nil }); err == nil {
		first.Index, first.Term = log.Tail().Index+1, log.Tail().Term+1
		err = log.Append(&first)
	}
	if err = errors.Join(err, log.Close()); err != nil {
		return err
	}
	members := Membership{Cluster: rand.Text(), Index: first.Index, Members: []Member{e.me}}
	if len(e.config.Peers) > 1 {
		members.Awaited = len(e.config.Peers)
	}
	e.logger.Info("founded a cluster")
	e.state = state{Name: e.me.Name, ID: e.me.ID, Term: first.Term, Base: first.Index, Membership: members}
	return e.saveState()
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

// later has the life's own goroutine run work, unless the life ends first. It is for its helpers.
func (l *life) later(work func()) {
	select {
	case l.requests <- func(*life) { work() }:
	case <-l.ctx.Done():
	}
}
