// Package simnet is a replicated.Transport for tests. It loses, delays, doubles and reorders
// messages, and cuts links. It uses timers only, so it runs on the fake clock of testing/synctest.
package simnet

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/busbar-mq/busbar/wal/replicated"
)

var errUnreachable = errors.New("no route to the node")

// Weather is how badly the network behaves. The zero value delivers everything at once.
type Weather struct {
	// These are the odds for each message.
	Lost, Doubled, Late float64
	MaxDelay            time.Duration
}

// maxMessages is far more than any sound run sends. The network then falls silent, so that nodes that
// answer each other without end fail their test: they would otherwise keep a simulated clock from moving.
const maxMessages = 500_000

type link struct{ from, to string }

// Network joins nodes by their addresses. It is safe for concurrent use.
type Network struct {
	mu      sync.Mutex
	random  *rand.Rand
	weather Weather
	nodes   map[string]*replicated.Node
	cut     map[link]bool
	sent    int
}

// New returns a network whose faults follow a seed.
func New(seed uint64) *Network {
	return &Network{random: rand.New(rand.NewPCG(seed, 0)), nodes: map[string]*replicated.Node{}, cut: map[link]bool{}}
}

// Attach puts a node at an address, or none if it is nil. An address without a node sends nothing.
func (n *Network) Attach(address string, node *replicated.Node) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.nodes[address] = node
}

// SetWeather applies to what is sent from now on.
func (n *Network) SetWeather(w Weather) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.weather = w
}

// Cut stops all that one address sends to another, but not the other way.
func (n *Network) Cut(from, to string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut[link{from, to}] = true
}

// Isolate cuts an address off from all others, both ways.
func (n *Network) Isolate(address string) {
	n.Cut(address, "")
	n.Cut("", address)
}

// Heal undoes every Cut and Isolate.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cut)
}

// reach returns the node at the far end of a link, or nil if there is no way to it.
func (n *Network) reach(l link) *replicated.Node {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.nodes[l.from] == nil || n.cut[l] || n.cut[link{from: l.from}] || n.cut[link{to: l.to}] {
		return nil
	}
	return n.nodes[l.to]
}

// delays returns how long each copy of a message is under way: there may be none, or two.
func (n *Network) delays() (copies []time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.sent++; n.sent > maxMessages {
		return nil
	}
	w := n.weather
	for odds := 1 - w.Lost; len(copies) < 2 && n.random.Float64() < odds; odds = w.Doubled {
		var delay time.Duration
		if n.random.Float64() < w.Late {
			delay = time.Duration(n.random.Int64N(int64(w.MaxDelay)))
		}
		copies = append(copies, delay)
	}
	return copies
}

// From returns the transport of the node at an address.
func (n *Network) From(address string) replicated.Transport { return port{n, address} }

type port struct {
	*Network
	address string
}

func (p port) Send(to string, message *raftpb.Message) {
	deliver := func(by func(*replicated.Node, replicated.Sender, *raftpb.Message)) {
		if node := p.reach(link{p.address, to}); node != nil {
			by(node, replicated.Sender{Address: p.address}, message)
		}
	}
	for _, delay := range p.delays() {
		if delay == 0 {
			deliver((*replicated.Node).Receive)
		} else {
			time.AfterFunc(delay, func() { deliver((*replicated.Node).Handle) })
		}
	}
}

func (p port) Call(ctx context.Context, to string, request replicated.Request, body func(io.Writer) error) (replicated.Reply, error) {
	node := p.connect(ctx, to)
	if node == nil {
		return replicated.Reply{}, errUnreachable
	}
	in, out := io.Pipe()
	var writer sync.WaitGroup
	if body != nil {
		writer.Go(func() { out.CloseWithError(body(frailWriter{out, func() bool { return p.connect(ctx, to) == node }})) })
	}
	reply := node.Answer(ctx, request, in)
	in.Close()
	if writer.Wait(); p.connect(ctx, to) != node {
		return replicated.Reply{}, errUnreachable
	}
	return reply, nil
}

// connect is one exchange on a connection, which needs both ways and makes up for a loss by being late.
func (p port) connect(ctx context.Context, to string) *replicated.Node {
	if copies := p.delays(); len(copies) > 0 {
		time.Sleep(copies[0] / 8)
	}
	if ctx.Err() != nil || p.reach(link{to, p.address}) == nil {
		return nil
	}
	return p.reach(link{p.address, to})
}

type frailWriter struct {
	io.Writer
	holds func() bool
}

func (w frailWriter) Write(data []byte) (int, error) {
	if !w.holds() {
		return 0, errUnreachable
	}
	return w.Writer.Write(data)
}
