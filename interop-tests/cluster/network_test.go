//go:build linux

package cluster

import (
	"io"
	"net"
	"sync"
)

// network carries the nodes' connections to each other, and can cut one node off.
// As in a real partition, nothing is closed: bytes stop, and go on when it heals.
type network struct {
	port string // where the nodes really listen

	mu      sync.Mutex
	changed sync.Cond
	cutOff  string // an IP address
}

// interpose takes the peer addresses of the nodes, which must not have started.
func (r *rig) interpose() *rig {
	w := &network{port: freePort(r.t)}
	r.network, w.changed.L = w, &w.mu
	r.t.Cleanup(w.heal)
	for _, n := range r.nodes {
		listener := must(net.Listen("tcp", n.peerAddress()))(r.t)
		r.t.Cleanup(func() { listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go w.carry(conn, n)
			}
		}()
	}
	return r
}

func (w *network) behind(n *node) string { return net.JoinHostPort(n.ip, w.port) }

func (w *network) cut(n *node) { w.set(n.ip) }
func (w *network) heal()       { w.set("") }

func (w *network) set(ip string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cutOff = ip
	w.changed.Broadcast()
}

func (w *network) carry(near net.Conn, to *node) {
	defer near.Close()
	from := near.RemoteAddr().(*net.TCPAddr).IP.String()
	awaitPassage := func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for w.cutOff == from || w.cutOff == to.ip {
			w.changed.Wait()
		}
	}
	awaitPassage()
	far, err := net.Dial("tcp", w.behind(to))
	if err != nil {
		return
	}
	defer far.Close()
	var both sync.WaitGroup
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		both.Go(func() {
			if _, err := io.Copy(ends[0], gated{ends[1], awaitPassage}); err != nil {
				near.Close()
				far.Close()
			}
			_ = ends[0].(*net.TCPConn).CloseWrite() // it may be closed already
		})
	}
	both.Wait()
}

// gated holds back what it has read, or the news of an error, until it may pass.
type gated struct {
	from         io.Reader
	awaitPassage func()
}

func (g gated) Read(into []byte) (int, error) {
	defer g.awaitPassage()
	return g.from.Read(into)
}
