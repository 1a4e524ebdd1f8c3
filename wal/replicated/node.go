package replicated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/busbar-mq/busbar/wal"
)

// ErrRemoved is why a node stops once it is no member any more.
var ErrRemoved = errors.New("this node was removed from its cluster; to add it again, start it with an empty data folder")

// Machine is what the log is applied to: the broker, for one life.
type Machine interface {
	// Apply takes a committed batch that the machine did not append. It is not called once Lead has been.
	Apply(*wal.Batch) error
	// Lead says that every earlier batch has been applied, and that the machine may append its own.
	Lead() error
	// Serve serves clients until ctx ends, and then stores what a clean stop keeps.
	Serve(ctx context.Context)
	// Snapshot passes use a backup that reaches at least a committed position, before which the last batch that the machine
	// appended ends at own. It must commit nothing: the node that it is for may be needed for a majority.
	Snapshot(upTo wal.Position, own uint64, use func(*wal.Backup) error) error
	// Released says that the log's Segments now include further files.
	Released()
	// Depose drops the machine's clients, and makes everything that waits for the log fail.
	Depose()
	// Failed is closed if the machine cannot go on, and Err then says why.
	Failed() <-chan struct{}
	Err() error
	Close() error
}

// Sender is how a node introduces itself to another.
type Sender struct {
	// Address is where its peers reach it, and Clients where clients do.
	Address string `json:"address"`
	Clients string `json:"clients,omitempty"`
}

// Transport reaches other nodes, and passes what they send to Receive or Handle, and to Answer.
type Transport interface {
	// Send does not block. The message may be lost, late or overtaken.
	Send(address string, message *raftpb.Message)
	// Call returns the other node's Answer to a request and to what body, if not nil, writes.
	Call(ctx context.Context, address string, request Request, body func(io.Writer) error) (Reply, error)
}

// Config describes a node.
type Config struct {
	Name string
	// Peers has the address of each node by name, this one's included. It founds
	// a cluster or finds one; after that, the cluster knows its own members.
	Peers map[string]string
	// Clients is where clients reach this node, as its Transport tells the others.
	Clients   string
	Transport Transport
	Disk      wal.Disk
	Options   wal.Options

	// Open restores a machine from a checkpoint.
	Open func(*Log, wal.Checkpoint) (Machine, error)
	// Verify reads all that a machine would need of a folder, and reports any damage.
	Verify func(wal.Disk) error
}

// Node is one member of a cluster. Any goroutine may call its methods.
type Node struct {
	config Config
	disk   wal.Disk
	logger *slog.Logger

	// ctx ends when the node is to stop, and done is closed when it has.
	ctx  context.Context
	stop context.CancelFunc
	done chan struct{}
	err  error

	inbox chan envelope
	// arrived tells the life that the inbox has something.
	arrived chan struct{}
	// turn holds the life while nobody is working on it.
	turn chan *life
	// staging is full while a snapshot is received and installed.
	staging chan struct{}

	// Owned by whoever has the turn, and between two lives by the goroutine that runs them.
	state   state
	heard   map[uint64]contact
	madeWay time.Time // when it last handed over because of damage

	mu      sync.Mutex
	status  Status
	hello   Reply
	changed chan struct{}
}

type envelope struct {
	from    Sender
	message *raftpb.Message
}

// contact is the last that was heard of another node.
type contact struct {
	Sender
	at time.Time
}

// Start checks that the folder suits the node, and runs it in the background.
func Start(config Config) (*Node, error) {
	if config.Peers[config.Name] == "" {
		return nil, fmt.Errorf("the peers do not include this node, %q", config.Name)
	}
	n := &Node{
		config: config, disk: config.Disk, logger: cmp.Or(config.Options.Logger, slog.New(slog.DiscardHandler)),
		done: make(chan struct{}), inbox: make(chan envelope, 1024), arrived: make(chan struct{}, 1), turn: make(chan *life, 1),
		heard: map[uint64]contact{}, changed: make(chan struct{}), staging: make(chan struct{}, 1),
	}
	var err error
	if n.state, err = loadState(n.disk); err != nil {
		return nil, err
	}
	if n.state.Name != "" && n.state.Name != config.Name {
		return nil, fmt.Errorf("%s is the data folder of node %q, not of %q", n.disk.Path(""), n.state.Name, config.Name)
	}
	if err := n.resumeInstall(); err != nil {
		return nil, err
	}
	if err := n.introduce(); err != nil {
		return nil, err
	}
	n.publish(Status{Name: config.Name, Role: Joining})
	n.ctx, n.stop = context.WithCancel(context.Background())
	go func() {
		defer close(n.done)
		n.err = advise(n.run())
		n.stop()
		n.publish(Status{Name: config.Name, Role: Stopped})
	}()
	return n, nil
}

func (n *Node) run() (err error) {
	for err == nil && n.ctx.Err() == nil {
		if n.state.ID == 0 {
			err = n.enrol()
		} else {
			err = n.live()
		}
	}
	return err
}

func (n *Node) saveState() error {
	if err := n.state.save(n.disk); err != nil {
		return err
	}
	return n.introduce()
}

// Done is closed once the node has stopped, by Close or for the reason that Close returns.
func (n *Node) Done() <-chan struct{} { return n.done }

// Close stops the node. A leader first hands over to another.
func (n *Node) Close() error {
	n.stop()
	<-n.done
	// A snapshot that is on its way in is refused from now on, but may still be writing.
	n.staging <- struct{}{}
	<-n.staging
	return n.err
}

// Pause waits before another try, and reports whether there should be one.
func Pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
