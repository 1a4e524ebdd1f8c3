package replicated

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/busbar-mq/busbar/wal"
)

// A snapshot is a backup of the leader's folder, streamed. Its receiver stores it beside its own files
// and reads it all back before Raft hears of it, so a leader's damaged file goes no further.

const (
	// maxSilence is how long a follower may go unheard before the leader stops holding space for it.
	maxSilence = 10 * time.Second
	// maxInstall is the same for one that has a snapshot to install and to open, during which it says nothing.
	maxInstall = 10 * time.Minute
	retryPause = time.Second
)

var errDamagedSnapshot = errors.New("the leader's files are damaged")

// snapshotHead is what Raft must know of a snapshot.
type snapshotHead struct {
	From       uint64       `json:"from"`
	To         uint64       `json:"to"`
	Term       uint64       `json:"term"`
	End        wal.Position `json:"end"`
	Membership Membership   `json:"membership"`
}

// transfer is the last snapshot that a leader began to send to a follower.
type transfer struct {
	from   uint64 // the follower will need the entries after this one, at the earliest
	cancel context.CancelFunc
	// reported says that the sending is over, and caughtUp that the follower has since come level with the leader.
	reported, caughtUp bool
}

func (l *life) sendSnapshot(m *raftpb.Message) {
	head := snapshotHead{From: m.GetFrom(), To: m.GetTo(), Term: m.GetTerm()}
	upTo, own := l.storage.end(l.storage.applied), l.lastOwn
	member, _ := l.state.Membership.byID(head.To)
	address := l.addressOf(head.To)
	ctx, cancel := context.WithCancel(l.ctx)
	if earlier := l.transfers[head.To]; earlier != nil {
		earlier.cancel()
	}
	current := &transfer{from: l.storage.applied, cancel: cancel}
	l.transfers[head.To] = current
	l.logger.Info("sending a snapshot", "node", member.Name)
	l.helpers.Go(func() {
		defer cancel()
		err := l.machine.Snapshot(upTo, own, func(backup *wal.Backup) error { return l.stream(ctx, address, head, backup) })
		if errors.Is(err, errDamagedSnapshot) {
			l.log.ReportDamage()
		}
		result := raft.SnapshotFinish
		if err != nil && l.ctx.Err() == nil {
			l.logger.Warn("a snapshot did not arrive", "node", member.Name, "error", err)
			result = raft.SnapshotFailure
			Pause(ctx, retryPause)
		}
		l.later(func() {
			if current.reported = true; l.transfers[head.To] == current {
				l.raft.ReportSnapshot(head.To, result)
			}
		})
	})
}

func (l *life) stream(ctx context.Context, address string, head snapshotHead, backup *wal.Backup) error {
	head.End, head.Membership = backup.Position(), l.introduction().Membership
	if head.Membership.Index > head.End.Index {
		return errors.New("the members changed while it was taken")
	}
	var unread error
	reply, err := l.config.Transport.Call(ctx, address, Request{Snapshot: &head}, func(w io.Writer) error {
		out := &watchedWriter{Writer: w}
		err := backup.Write(out, nil)
		if !out.failed {
			unread = err
		}
		return err
	})
	switch {
	case unread != nil:
		return fmt.Errorf("%w: %w", errDamagedSnapshot, unread)
	case err != nil || reply.Error == "":
		return err
	case reply.Damaged:
		return fmt.Errorf("%w, says its receiver (%s)", errDamagedSnapshot, reply.Error)
	}
	return errors.New(reply.Error)
}

// watchedWriter tells a failure of the network from one of the files.
type watchedWriter struct {
	io.Writer
	failed bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	w.failed = w.failed || err != nil
	return n, err
}

func (l *life) dropSilentTransfers() {
	for id, t := range l.transfers {
		if time.Since(l.heard[id].at) > maxSilence {
			t.cancel()
		}
	}
}

// offer is a snapshot whose files are staged.
type offer struct {
	head *snapshotHead
	// settled is closed once the files are installed or not wanted.
	settled chan struct{}
}

func (n *Node) receiveSnapshot(ctx context.Context, head *snapshotHead, body io.Reader) error {
	select {
	case n.staging <- struct{}{}:
		defer func() { <-n.staging }()
	default:
		return errors.New("another snapshot is being received")
	}
	// Staged files are safe to touch only while a life runs and no installation is unfinished.
	err := n.inLife(ctx, func(l *life) error {
		if l.state.ID != head.To {
			return errors.New("the snapshot is for another node")
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err = n.stage(body); err == nil {
		o := &offer{head: head, settled: make(chan struct{})}
		if err = n.inLife(ctx, func(l *life) error { return l.consider(o) }); err == nil {
			<-o.settled
		}
	}
	if n.ctx.Err() != nil { // the next start finishes or undoes it
		return errStopped
	}
	return errors.Join(err, dropStaged(n.disk))
}

func (n *Node) stage(body io.Reader) error {
	if err := dropStaged(n.disk); err != nil {
		return err
	}
	disk := stoppable{staged{n.disk}, n.ctx}
	if err := wal.Restore(disk, body); err != nil {
		return err
	}
	err := n.config.Verify(disk)
	if _, damaged := errors.AsType[*wal.DamageError](err); damaged && n.ctx.Err() == nil {
		return fmt.Errorf("%w: %w", errDamagedSnapshot, err)
	}
	return err
}

// consider lets Raft decide on an offer.
func (l *life) consider(o *offer) error {
	if l.state.ID != o.head.To {
		return errors.New("the snapshot is for an earlier ID of this node")
	}
	l.offer = o
	_ = l.raft.Step(&raftpb.Message{ // it refuses only answers
		Type: raftpb.MsgSnap.Enum(), From: new(o.head.From), To: new(o.head.To), Term: new(o.head.Term),
		Snapshot: snapshotAt(o.head.End, o.head.Membership),
	})
	return nil
}

// acceptOffer ends the life. Once the state is saved, the staged files are as good as installed.
func (l *life) acceptOffer() {
	l.logger.Info("replacing this node's data by a snapshot of the leader's", "entry", l.offer.head.End.Index)
	l.state.Base, l.state.Membership, l.state.Install = l.offer.head.End.Index, l.offer.head.Membership, clearing
	l.end(nil)
}

func (l *life) declineOffer() {
	if l.offer != nil && !l.over {
		close(l.offer.settled)
		l.offer = nil
	}
}
