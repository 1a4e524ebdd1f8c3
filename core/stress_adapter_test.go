package core

import (
	"math/rand/v2"
	"testing"
	"time"
)

// adapter drives a client as a protocol would, over a socket that fills up at random.
type adapter struct {
	t      *testing.T
	client *Client
	id     int
	random *rand.Rand
	woken  chan struct{}
	room   int // pieces until its socket is full
	number int // of its last message
}

func (r *rig) newAdapter(id int, seed uint64, origin string) *adapter {
	c := &adapter{t: r.T, id: id, random: rand.New(rand.NewPCG(seed, uint64(id))), woken: make(chan struct{}, 1)}
	c.client = r.Connect(origin, wakeUp(c.woken))
	return c
}

func (c *adapter) oneIn(n int) bool { return c.random.IntN(n) == 0 }

// pump goes on for as long as the socket fills up.
func (c *adapter) pump() {
	for full := true; full; full = c.room == 0 {
		c.room = 1 + c.random.IntN(20)
		c.client.Pump()
		c.client.Drive(false)
	}
}

// work does random actions, and between them what an adapter does after each read.
func (c *adapter) work(steps int, actions ...func()) {
	for range steps {
		pickOne(c.random, actions...)()
		c.client.Drive(c.oneIn(2))
		select {
		case <-c.woken:
			c.pump()
		default:
		}
	}
}

func (c *adapter) waitFor(what string, done func() bool) {
	for c.client.Drive(true); !done(); c.pump() {
		select {
		case <-c.woken:
		case <-time.After(stressPatience):
			c.t.Errorf("client %d was never woken for %s", c.id, what)
			return
		}
	}
}

func (c *adapter) await(ticket Ticket) {
	c.waitFor("its ticket", func() bool { return c.client.Committed(ticket) })
}

// link is the part of a stress test's sink that deals with credit.
type link struct {
	*Consumer
	adapter       *adapter
	drained, over bool
}

func (k *link) Room() bool { return k.adapter.room > 0 }
func (k *link) Drained()   { k.drained = true }

func (k *link) flow(credit uint32, drain bool) {
	k.drained = false
	k.Flow(credit, drain)
	if k.adapter.pump(); drain {
		k.adapter.waitFor("a drain", func() bool { return k.drained || k.over })
	}
}
