package replicated

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/wal"
)

const enrolPause = 100 * time.Millisecond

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
		if !Pause(n.ctx, enrolPause) {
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
