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

	over bool
	// finished is closed at the end of the turn in which the life came to be over.
	finished chan struct{}
	cause    error // why the node cannot have another life
}

// end ends the life after the present step, and with a cause, the node.
func (l *life) end(cause error) { l.over, l.cause = true, cmp.Or(l.cause, cause) }

func (n *Node) live() error {
	files, checkpoint, err := wal.Open(n.disk, n.config.Options)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	l := &life{Node: n, ctx: ctx, transfers: map[uint64]*transfer{}, finished: make(chan struct{})}
	l.log = &Log{Log: files, life: l, ended: make(chan struct{})}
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

// run does what no other goroutine brings about, and returns once the life is over.
func (l *life) run() {
	// The last life may have heard of messages that it did not live to read.
	if l.work(l.emptyInbox); isClosed(l.finished) {
		return
	}
	ticker := time.NewTicker(tickPeriod)
	defer ticker.Stop()
	for stopping := l.Node.ctx.Done(); ; {
		select {
		case <-ticker.C:
			l.later(l.tick)
		case <-l.arrived:
			l.later(l.emptyInbox)
		case <-l.machine.Failed():
			l.later(func() { l.end(l.machine.Err()) })
		case <-stopping:
			stopping = nil
			l.later(func() {
				if l.resign("") != nil {
					l.end(nil)
				}
			})
		case <-l.finished:
			return
		}
	}
}

// settle does all that the last step has left Raft ready for.
func (l *life) settle() {
	for !l.over && l.raft.HasReady() {
		if err := l.handle(l.raft.Ready()); err != nil {
			l.end(err)
		}
	}
	l.declineOffer()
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

func (l *life) emptyInbox() {
	for len(l.inbox) > 0 && !l.over {
		l.step(<-l.inbox)
	}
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
