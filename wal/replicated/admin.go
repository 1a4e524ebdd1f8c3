package replicated

import (
	"context"
	"errors"
	"fmt"
)

// ErrNoMember says that the cluster has no node of some name.
var ErrNoMember = errors.New("the cluster has no node")

// HandOver makes another node the leader: the one named, or else the one that is furthest on.
// It is for the leader, and returns the successor's name as soon as the change has begun.
func (n *Node) HandOver(ctx context.Context, to string) (successor string, err error) {
	err = n.inLife(ctx, func(l *life) error {
		if l.leadership == nil {
			return ErrNotLeader
		}
		if successor = to; to == n.config.Name {
			return nil
		}
		member, err := l.successorFor(to)
		if err != nil {
			return err
		}
		successor = member.Name
		return l.resign(successor)
	})
	return successor, err
}

// Remove takes a node out of the cluster for good. It is for the leader, and returns once the change is committed.
func (n *Node) Remove(ctx context.Context, name string) error {
	var id uint64
	for removed := false; ; {
		err := n.inLife(ctx, func(l *life) error {
			member, exists := l.state.Membership.byName(name)
			switch removed = id != 0 && member.ID != id; {
			case removed:
				return nil
			case l.leadership == nil:
				return ErrNotLeader
			case !exists:
				return errNoMember(name)
			}
			id = member.ID
			return l.remove(member)
		})
		if err != nil || removed {
			return err
		}
		if !Pause(ctx, tickPeriod) {
			return context.Cause(ctx)
		}
	}
}

// remove proposes a member's removal, unless that would stop the cluster.
func (l *life) remove(member Member) error {
	if member.ID == l.state.ID {
		return fmt.Errorf("node %q is the leader: hand over to another first", member.Name)
	}
	voters, active := 0, 0
	for _, other := range l.state.Membership.Members {
		if other.ID == member.ID || other.Learner {
			continue
		}
		if voters++; l.isActive(other.ID) {
			active++
		}
	}
	if 2*active <= voters {
		return fmt.Errorf("without node %q, only %d of the %d voters would answer, which is no majority", member.Name, active, voters)
	}
	l.proposeChange(member, true)
	return nil
}
