package watch

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/socket"
)

// Watchers are asked in order.
type Watchers []Watcher

// Connection is a watched connection. Its adapter calls it as an Observer, and it calls the real ones.
type Connection struct {
	jms.Peer
	// ClientID is empty unless the client has claimed one for itself alone.
	ClientID string
	// Client may be used during any call but Delivered.
	Client *core.Client
	// Guard, unless nil, is jms.Connection.Guard: Attaching and Addressing come before the client's rights are checked.
	// It is set after Watch.
	Guard func(right core.Rights, path string) error
	// HasOtherLinks is set once the client attaches to a node or a transaction coordinator, of which observers are not told.
	HasOtherLinks atomic.Bool

	wire      *socket.Duplex // nil for an HTTP request
	observers []Observer
	// settlement is lent to observers, so that the adapter's own does not move to the heap.
	settlement core.Settlement

	mu        sync.Mutex
	detaching []func()
}

// Open returns nil if nobody watches the connection, or if it is refused.
func (all Watchers) Open(client *core.Client, peer jms.Peer, clientID string, wire *socket.Duplex) (*Connection, error) {
	if len(all) == 0 {
		return nil, nil
	}
	c := &Connection{Peer: peer, ClientID: clientID, Client: client, wire: wire}
	for _, watcher := range all {
		observer, err := watcher.Watch(c)
		if err != nil {
			c.Closed()
			return nil, err
		}
		if observer != nil {
			c.observers = append(c.observers, observer)
		}
	}
	if len(c.observers) == 0 {
		return nil, nil
	}
	return c, nil
}

// Delay holds the connection up. It is for an observer's calls that can refuse, and for Settling.
func (c *Connection) Delay(d time.Duration) {
	if c.wire == nil {
		time.Sleep(d)
		return
	}
	c.wire.KeepBeating(func() {
		select {
		case <-time.After(d):
		case <-c.wire.Interrupted():
		}
	})
}

// Drop ends the connection soon, from any goroutine. An AMQP client is told a cause that is a *frame.Error.
func (c *Connection) Drop(cause error) {
	if c.wire != nil {
		c.wire.Interrupt(cause)
	}
}

// Cut is Drop as a failed network does it: the client gets nothing more, and no goodbye.
func (c *Connection) Cut(cause error) {
	if c.wire != nil {
		c.wire.Cut(cause)
	}
}

// Detach ends the link soon, from any goroutine. STOMP can only do that by ending the connection.
func (l *Link) Detach(cause error) {
	c := l.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.detaching = append(c.detaching, func() { l.detach(cause) }); len(c.detaching) == 1 {
		go c.wire.WakeAndFollowUp() // the caller may hold the broker's lock
	}
}

// The rest is for adapters.

// Pump carries out the calls of Detach.
func (c *Connection) Pump() {
	c.mu.Lock()
	due := c.detaching
	c.detaching = nil
	c.mu.Unlock()
	for _, detach := range due {
		detach()
	}
}

// Attaching begins a link. detach is called from Pump, perhaps after the link has ended.
func (c *Connection) Attaching(l *Link, detach func(error)) error {
	l.connection, l.detach = c, detach
	return c.ask(func(o Observer) error { return o.Attaching(l) })
}

// Attached tells the observers.
func (c *Connection) Attached(l *Link, e *core.Entity) {
	l.Entity = e
	c.tell(func(o Observer) { o.Attached(l) })
}

// Detached tells the observers.
func (c *Connection) Detached(l *Link) { c.tell(func(o Observer) { o.Detached(l) }) }

// Addressing asks the observers.
func (c *Connection) Addressing(a jms.Address) error {
	return c.ask(func(o Observer) error { return o.Addressing(a) })
}

// Sending asks the observers about each send.
func (c *Connection) Sending(l *Link, sends []core.Send) (err error) {
	for i := 0; i < len(sends) && err == nil; i++ {
		err = c.ask(func(o Observer) error { return o.Sending(l, &sends[i]) })
	}
	return err
}

// Sent tells the observers.
func (c *Connection) Sent(l *Link, s *core.Send) {
	c.tell(func(o Observer) { o.Sent(l, s) })
	s.DropWhole()
}

// SendAll is core.Client.SendAll between Sending and Sent.
func (c *Connection) SendAll(l *Link, sends []core.Send) (core.Ticket, error) {
	if err := c.Sending(l, sends); err != nil {
		return 0, err
	}
	ticket, err := c.Client.SendAll(sends)
	for i := range sends {
		sends[i].Ticket, sends[i].Err = ticket, err
		c.Sent(l, &sends[i])
	}
	return ticket, err
}

// Delivered tells the observers.
func (c *Connection) Delivered(l *Link, piece *core.Piece) {
	c.tell(func(o Observer) { o.Delivered(l, piece) })
}

// Settling returns the settlement as the observers leave it.
func (c *Connection) Settling(l *Link, tx *core.Tx, s core.Settlement) core.Settlement {
	c.settlement = s
	c.tell(func(o Observer) { o.Settling(l, tx, &c.settlement) })
	s, c.settlement = c.settlement, core.Settlement{}
	return s
}

// Committing dooms the transaction if an observer refuses it.
func (c *Connection) Committing(tx *core.Tx) {
	if err := c.ask(func(o Observer) error { return o.Committing(tx) }); err != nil {
		tx.Doom(err)
	}
}

// Discharged tells the observers.
func (c *Connection) Discharged(tx *core.Tx, committed bool) {
	c.tell(func(o Observer) { o.Discharged(tx, committed) })
}

// Closed tells the observers, once.
func (c *Connection) Closed() {
	observers := c.observers
	c.observers = nil
	for _, o := range observers {
		o.Closed()
	}
}

func (c *Connection) tell(call func(Observer)) {
	for _, o := range c.observers {
		call(o)
	}
}

func (c *Connection) ask(call func(Observer) error) error {
	for _, o := range c.observers {
		if err := call(o); err != nil {
			return err
		}
	}
	return nil
}
