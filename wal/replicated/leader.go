package replicated

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

const (
	// maxResignation is how long a leader may take to see its clients out before it is simply deposed.
	maxResignation = 10 * time.Second
	// makeWayPause keeps nodes that are all damaged from passing the leadership round and round.
	makeWayPause = time.Minute
	// A learner is made a voter once it has had, at a tick, all that was applied at the one so many before.
	catchUpTicks = 4
)

// leadership is the part of a life in which its machine leads.
type leadership struct {
	term    uint64
	since   time.Time
	pending *proposal // the machine has one batch out at a time

	// formed is closed once the cluster has its voters, and finished once the machine has served.
	formed, finished chan struct{}
	stopServing      context.CancelFunc

	target uint64 // what a learner must have to count as caught up

	// Of a resignation.
	successor  string
	giveUpAt   time.Time
	handedOver bool
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (l *life) lead(term uint64) {
	l.logger.Info("leading the cluster", "term", term)
	ctx, stop := context.WithCancel(l.ctx)
	s := &leadership{
		term: term, since: time.Now(), stopServing: stop, target: l.storage.applied,
		formed: make(chan struct{}), finished: make(chan struct{}),
	}
	l.leadership = s
	l.helpers.Go(func() {
		defer close(s.finished)
		if l.machine.Lead() != nil { // it has been deposed, or reports its failure itself
			return
		}
		select {
		case <-s.formed:
			l.machine.Serve(ctx)
		case <-ctx.Done():
		}
	})
	l.tend()
	l.report()
}

// proposalOf returns the machine's batch if the entry is that. It accepts a nil leadership.
func (s *leadership) proposalOf(entry *raftpb.Entry) *proposal {
	if s != nil && s.pending != nil && s.pending.index == entry.GetIndex() && s.term == entry.GetTerm() {
		return s.pending
	}
	return nil
}

func (l *life) propose(p *proposal) {
	// Raft has nothing ready between two steps, so the entry comes right after the stored ones.
	p.index = l.storage.last() + 1
	// Raft copies the records, as it must: the batch is reused when a slow follower may not have been sent them yet.
	if l.raft.Propose(p.batch.Bytes()) == nil {
		l.leadership.pending = p
	} // else leadership is being handed over, and the life's end answers the machine
}

// tend is a leader's work at each tick.
func (l *life) tend() {
	s := l.leadership
	if l.state.Membership.Awaited == 0 && !isClosed(s.formed) {
		close(s.formed)
	}
	if !s.giveUpAt.IsZero() {
		l.goOnResigning()
		return
	}
	l.makeWayIfDamaged()
	if l.ticks%catchUpTicks != 0 {
		return
	}
	for id, progress := range l.progress() {
		if !l.isActive(id) || progress.Match < s.target {
			continue
		}
		if t := l.transfers[id]; t != nil && t.reported {
			t.caughtUp = true
		}
		if member, _ := l.state.Membership.byID(id); member.Learner {
			member.Learner = false
			l.proposeChange(member, false)
		}
	}
	s.target = l.storage.applied
}

// proposeChange may come to nothing, as Raft takes one change at a time. Its callers try until they see the outcome.
func (l *life) proposeChange(member Member, remove bool) {
	_ = l.raft.ProposeConfChange(l.state.Membership.change(member, remove))
}

// progress returns how far each of the other members is.
func (l *life) progress() map[uint64]tracker.Progress {
	all := map[uint64]tracker.Progress{}
	l.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if id != l.state.ID {
			all[id] = progress
		}
	})
	return all
}

func (l *life) isActive(id uint64) bool {
	return id == l.state.ID || time.Since(l.heard[id].at) < electionTimeout
}

// successorFor returns the voter with that name, or without a name the one that is furthest on.
func (l *life) successorFor(name string) (best Member, err error) {
	var furthest uint64
	for id, progress := range l.progress() {
		member, _ := l.state.Membership.byID(id)
		if !member.Learner && l.isActive(id) && (name == "" || name == member.Name) && progress.Match >= furthest {
			best, furthest = member, progress.Match
		}
	}
	switch _, exists := l.state.Membership.byName(name); {
	case best.ID != 0:
		return best, nil
	case name == "":
		return best, errors.New("no other node is ready to lead")
	case exists:
		return best, fmt.Errorf("node %q is not ready to lead: it does not answer, or is still catching up", name)
	}
	return best, errNoMember(name)
}

func errNoMember(name string) error { return fmt.Errorf("%w %.100q", ErrNoMember, name) }

// resign starts an orderly end of the leadership: the clients are seen out, and then another node is asked to take over.
func (l *life) resign(successor string) error {
	s := l.leadership
	if s == nil {
		return ErrNotLeader
	}
	if s.giveUpAt.IsZero() {
		s.successor, s.giveUpAt = successor, time.Now().Add(maxResignation)
		s.stopServing()
		l.report()
	}
	return nil
}

// makeWayIfDamaged hands over to a node whose copy may be whole.
func (l *life) makeWayIfDamaged() {
	if !l.log.damaged.Swap(false) || time.Since(l.madeWay) < makeWayPause {
		return
	}
	if successor, err := l.successorFor(""); err == nil {
		l.logger.Error("this node's files are damaged, so it hands over; stop it, move its data folder aside and start it again", "to", successor.Name)
		l.madeWay = time.Now()
		_ = l.resign(successor.Name) // it leads
	}
}

func (l *life) goOnResigning() {
	s := l.leadership
	switch {
	case time.Now().After(s.giveUpAt):
		l.end(nil)
	case isClosed(s.finished) && !s.handedOver:
		successor, err := l.successorFor(s.successor)
		if err != nil {
			l.end(nil)
			return
		}
		s.handedOver, s.giveUpAt = true, time.Now().Add(electionTimeout)
		l.raft.TransferLeader(successor.ID)
	}
}
