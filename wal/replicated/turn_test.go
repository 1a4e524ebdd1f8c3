package replicated

import (
	"context"
	"testing"
	"testing/synctest"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/busbar-mq/busbar/wal"
)

// idle is a Machine that keeps and appends nothing.
type idle struct{ Machine }

func (idle) Apply(*wal.Batch) error    { return nil }
func (idle) Lead() error               { return nil }
func (idle) Serve(ctx context.Context) { <-ctx.Done() }
func (idle) Depose()                   {}
func (idle) Failed() <-chan struct{}   { return nil }
func (idle) Close() error              { return nil }

func TestAMessageThatComesAsALifeEndsIsReadByTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, err := Start(Config{
			Name: "a", Peers: map[string]string{"a": "a"}, Disk: wal.NewMemoryDisk(1 << 30),
			Open: func(*Log, wal.Checkpoint) (Machine, error) { return idle{}, nil },
		})
		if err != nil {
			t.Fatal(err)
		}
		defer n.Close()
		err = n.inLife(t.Context(), func(l *life) error {
			n.Receive(Sender{}, &raftpb.Message{})
			synctest.Wait() // this life has heard the ring, and waits for its turn
			l.end(nil)
			return nil
		})
		if synctest.Wait(); err != nil || len(n.inbox) > 0 {
			t.Errorf("%d messages wait for another to come, and the error is %v", len(n.inbox), err)
		}
	})
}
