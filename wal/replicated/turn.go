package replicated

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/raft/v3/raftpb"
)

// Whoever has something for Raft takes the life out of Node.turn, does the work and all that follows
// from it, and puts the life back. With one message in flight, passing each step to another
// goroutine would cost as much as the flushes. A life that is over is not put back.

// work is called with the turn, and ends it.
func (l *life) work(step func()) {
	defer func() {
		failure := recover()
		unread, isUnreadable := failure.(unreadable)
		if isUnreadable {
			l.end(unread.error)
		} else if failure != nil { // the caller may recover from it, but Raft cannot
			l.end(fmt.Errorf("replication panicked: %v", failure))
			defer panic(failure)
		}
		if l.over {
			close(l.finished)
		} else {
			l.turn <- l
		}
	}()
	step()
	l.settle()
}

// later waits for the turn and runs step, unless the life ends first.
func (l *life) later(step func()) {
	select {
	case current := <-l.turn:
		if current != l {
			l.turn <- current
			return
		}
		l.work(step)
	case <-l.finished:
	}
}

var errStopped = errors.New("the node is stopping")

// inLife runs step in a turn of the present life, or of the next.
func (n *Node) inLife(ctx context.Context, step func(*life) error) error {
	err := errStopped
	select {
	case l := <-n.turn:
		l.work(func() { err = step(l) })
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-n.done:
	}
	return err
}

// Receive takes a message that another node's Transport sent. It does not block.
func (n *Node) Receive(from Sender, message *raftpb.Message) {
	n.post(from, message)
	n.ring()
}

// Handle is Receive for a caller that can wait for the disk. If the message is small and the node
// is idle, the caller does the work. A large one is better stored while the next is being read.
func (n *Node) Handle(from Sender, message *raftpb.Message) {
	if n.post(from, message); IsSmall(message) {
		select {
		case l := <-n.turn:
			l.work(l.emptyInbox)
			return
		default:
		}
	}
	n.ring()
}

func (n *Node) post(from Sender, message *raftpb.Message) {
	select {
	case n.inbox <- envelope{from, message}:
	default: // Raft sends it again
	}
}

func (n *Node) ring() {
	select {
	case n.arrived <- struct{}{}:
	default:
	}
}

// IsSmall reports whether a message is too little work to be worth waking another goroutine for.
func IsSmall(message *raftpb.Message) bool {
	entries := message.GetEntries()
	return len(entries) == 0 || len(entries) == 1 && len(entries[0].GetData()) <= 64<<10
}
