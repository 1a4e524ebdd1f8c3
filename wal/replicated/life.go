package replicated

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/busbar-mq/busbar/wal"
)

const (
	tickPeriod     = 50 * time.Millisecond
	heartbeatTicks = 2
	// A follower calls an election after between one and two election timeouts without a leader.
	electionTicks   = 14
	electionTimeout = electionTicks * tickPeriod
	// Chores that are in no hurry are done every so many ticks.
	choreTicks = 20
)

// life is the node from one opening of its folder to the next.
type life struct {
	*Node
	log     *Log
	storage *storage
	raft    *raft.RawNode
	machine Machine

	// ctx ends with the life, which then waits for its helpers.
	ctx     context.Context
	helpers sync.WaitGroup

	leadership *leadership // nil while it follows
	lastOwn    uint64      // the last committed entry that the machine appended
	transfers  map[uint64]*transfer
	offer      *offer // a snapshot that Raft is deciding on
	ticks      int
	cooled     uint64 // the entry that was applied at the last chores

	roomChecked roomCheck
	hasRoom     bool

	heartbeatAnswered bool // since the last messages went out

	over  bool
	cause error // why the node cannot have another life
}

// end ends the life after the present step, and with a cause, the node.
func (l *life) end(cause error) { l.over, l.cause = true, cmp.Or(l.cause, cause) }

func (n *Node) live() error {
	files, checkpoint, err := wal.Open(n.disk, n.config.Options)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	l := &life{Node: n, ctx: ctx, transfers: map[uint64]*transfer{}, log: &Log{Log: files, proposals: make(chan *proposal), ended: make(chan struct{})}}
	if err := l.open(checkpoint); err != nil {
		l.end(err)
	}
	l.run()

	n.publish(Status{Name: n.config.Name, Role: Follower, Term: n.state.Term})
	if l.leadership != nil {
		l.machine.Depose()
	}
	close(l.log.ended)
	cancel()
	l.helpers.Wait()
	if l.machine != nil {
		if err := l.machine.Close(); l.leadership == nil { // a deposed one has failed on purpose
			l.end(err)
		}
	}
	l.end(files.Close())
	if l.cause == nil {
		l.end(n.finishInstall())
	}
	if l.cause != nil {
		n.stop()
	}
	if l.offer != nil {
		close(l.offer.settled)
	}
	return l.cause
}

// open restores the machine and Raft.
func (l *life) open(checkpoint wal.Checkpoint) (err error) {
	if l.storage, err = openStorage(l.log.Log, checkpoint.Position, &l.state, l.logger); err != nil {
		return err
	}
	s, known := l.storage, uint64(0)
	if l.state.Base > 0 {
		known = max(l.state.Base, l.state.Membership.Index)
	}
	if s.last() < known {
		return l.disown()
	}
	l.log.keepFrom.Store(uint64(s.ends[0].Segment))
	if l.machine, err = l.config.Open(l.log, checkpoint); err != nil {
		return err
	}
	// Raft starts from the members that the file has, so it must not see the changes that led to them.
	for s.applied < known {
		entry, err := s.entry(s.applied + 1)
		if err == nil {
			err = l.feed(entry)
		}
		if err != nil {
			return err
		}
		s.applied++
	}
	s.forgetUpTo(l.state.Base)
	l.raft, err = raft.NewRawNode(&raft.Config{
		ID: l.state.ID, Storage: s, Applied: s.applied, Logger: raftLogger{l.logger},
		ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks, PreVote: true, CheckQuorum: true,
		MaxSizePerMsg: 1 << 20, MaxCommittedSizePerReady: 4 << 20, MaxInflightMsgs: 256, MaxInflightBytes: 16 << 20,
		DisableProposalForwarding: true, StepDownOnRemoval: true,
	})
	if err == nil && known > 0 && slices.Equal(l.state.Membership.confState().Voters, []uint64{l.state.ID}) {
		return l.raft.Campaign() // there is nobody to wait for
	}
	return err
}

// disown gives up the node's ID, since its folder lacks entries that it had stored under that.
func (l *life) disown() error {
	l.logger.Warn("this node's folder has lost entries that it had stored; it will join the cluster afresh")
	l.state.ID = 0
	l.end(nil)
	return l.saveState()
}

func (l *life) run() {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case unreadable:
			l.end(failure.error)
		default:
			panic(failure)
		}
	}()
	ticker := time.NewTicker(tickPeriod)
	defer ticker.Stop()
	for stopping := l.Node.ctx.Done(); l.settle(); {
		select {
		case <-ticker.C:
			l.tick()
		case received := <-l.inbox:
			for l.step(received); len(l.inbox) > 0 && !l.over; {
				l.step(<-l.inbox)
			}
		case p := <-l.log.proposals:
			l.propose(p)
		case work := <-l.requests:
			work(l)
		case <-l.machine.Failed():
			l.end(l.machine.Err())
		case <-stopping:
			if stopping = nil; l.resign("") != nil {
				l.end(nil)
			}
		}
	}
}

// settle does all that the last step has left Raft ready for, and reports whether the life goes on.
func (l *life) settle() bool {
	for !l.over && l.raft.HasReady() {
		if err := l.handle(l.raft.Ready()); err != nil {
			l.end(err)
		}
	}
	l.declineOffer()
	return !l.over
}

func (l *life) tick() {
	l.raft.Tick()
	if l.leadership != nil {
		l.tend()
	}
	l.dropSilentTransfers()
	l.releaseSegments()
	if l.ticks++; l.ticks%choreTicks == 0 {
		l.storage.cool(l.cooled)
		l.cooled = l.storage.applied
		l.askIfStillMember()
	}
	l.report()
}

func (l *life) step(received envelope) {
	m := received.message
	// A message for an earlier ID of this node must not count, and a snapshot comes with its files.
	if m.GetTo() != l.state.ID || m.GetType() == raftpb.MsgSnap {
		return
	}
	l.heard[m.GetFrom()] = contact{received.from, time.Now()}
	// A leader tells a follower only of commits that the follower has said it has.
	if m.GetType() == raftpb.MsgHeartbeat && m.GetTerm() >= l.state.Term && m.GetCommit() > l.storage.last() {
		l.end(l.disown())
		return
	}
	// This answers a late message of an earlier term. A leader would take it to mean that the follower has nothing.
	if m.GetType() == raftpb.MsgAppResp && !m.GetReject() && m.GetIndex() == 0 && m.GetTerm() == l.state.Term {
		return
	}
	l.heartbeatAnswered = l.heartbeatAnswered || m.GetType() == raftpb.MsgHeartbeatResp
	_ = l.raft.Step(m) // it refuses only answers from those who are no members
}

// later has the life's own goroutine run work, unless the life ends first. It is for its helpers.
func (l *life) later(work func()) {
	select {
	case l.requests <- func(*life) { work() }:
	case <-l.ctx.Done():
	}
}
