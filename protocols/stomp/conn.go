package stomp

import (
	"cmp"
	"net"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/protocols/stomp/convert"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
	"github.com/busbar-mq/busbar/protocols/watch"
)

const (
	// A read smaller than this suggests a peer that is waiting for us, not streaming.
	smallRead = 32 << 10
	// Reading pauses while this much output waits for the disk, or for a peer that does not read.
	maxUnsent = 2 << 20

	// After so many sends, the core is asked whether the client is outrunning its consumers.
	// While it is, reading pauses a step at a time, but never for longer than maxPause.
	paceEvery = 256
	pauseStep = time.Millisecond
	maxPause  = 250 * time.Millisecond
)

// conn is one STOMP connection.
type conn struct {
	server *Server
	limits *Limits
	peer   net.Addr
	wire   *socket.Duplex
	// tab has what charge counts, working the batch that waits for the disk, and converting a message that is gathered whole.
	tab, working, converting budget.Tab

	opened atomic.Bool // the handshake is over, and client is set

	// The wire's lock guards the rest.
	client      *jms.Connection
	watch       *watch.Connection // nil unless somebody watches
	version     frame.Version
	session     string // unique among all connections, ever
	hasClientID bool
	finished    bool
	heldBytes   int // for subscriptions, transactions and temporary destinations

	// Input.
	decoder      frame.Decoder
	destinations destinations
	batch        *batch // nil between reads
	arrival      arrival
	sent         uint64 // counts the messages, to give each an ID
	unpaced      int
	transactions map[string]*transaction

	// Output.
	receipts      receipts
	subscriptions map[string]*subscription
	// attention holds the subscriptions that the next pump must look at.
	attention []*subscription
	renderer  convert.Renderer
	delivered uint64 // counts the messages, to give each an ack header
	large     *largeDelivery
	// unwritten holds the messages of ack:auto subscriptions, until the socket has taken them.
	unwritten []core.Settlement
	// quiet, unless nil, keeps further messages from starting, and is called once those under way are written.
	quiet   func()
	scratch []byte
	replies earlyReplies
}

// run handles frames until the connection ends. It holds the lock except while it waits or drives.
func (c *conn) run() error {
	for {
		size := len(c.wire.In.Bytes())
		if err := c.handleFrames(); err != nil {
			return err
		}
		c.wire.Pump()
		backedUp, blocked := c.wire.Out.Len()+len(c.receipts.frames) > maxUnsent, c.wire.Out.Blocked()
		c.wire.Unlock()
		c.client.Drive(size < smallRead)

		if c.pace(); backedUp && blocked != nil {
			c.wire.AwaitWrite(blocked)
		} else if backedUp {
			_ = c.client.Sync() // a failed disk is reported when the connection ends
		}
		err := c.wire.Fill()
		if c.wire.Lock(); err != nil {
			return err
		}
	}
}

// pace is STOMP's stand-in for withholding credit. It is called without the lock.
func (c *conn) pace() {
	if c.unpaced < paceEvery {
		return
	}
	for paused := time.Duration(0); paused < maxPause; paused += pauseStep {
		c.wire.Lock()
		wanted := c.client.Outrunning() * time.Duration(c.unpaced)
		c.wire.Unlock()
		if c.client.Drive(false); wanted <= paused {
			break
		}
		time.Sleep(pauseStep)
	}
	c.unpaced = 0
}

// handleFrames handles all the input. If it fails, so that the connection ends, the frames before the failure have had their effect.
func (c *conn) handleFrames() error {
	c.destinations.expire()
	for {
		f, n, err := c.decoder.Next(c.wire.In.Bytes())
		c.wire.In.Consume(n)
		if f == nil {
			return c.handOver()
		}
		if err == nil {
			err = c.handle(f)
		} else {
			err = badMessage(err)
		}
		if err != nil {
			if earlier := c.handOver(); earlier != nil {
				return earlier
			}
			return c.refuse(f, err)
		}
	}
}

func (c *conn) handle(f *frame.Frame) (err error) {
	switch {
	case f.Command == frame.Send:
		err = c.send(f)
	case f.More: // a body that means nothing
	case f.Command == frame.Ack || f.Command == frame.Nack:
		err = c.acknowledge(f)
	case f.Command == frame.Begin:
		err = c.begin(f)
	default:
		err = c.handleInOrder(f)
	}
	if err != nil || f.More {
		return err
	}
	c.queueReceipt(f)
	if c.batch != nil && c.batch.full() {
		return c.handOver()
	}
	return nil
}

// handleInOrder handles a frame that may depend on the sends and acknowledgements before it.
func (c *conn) handleInOrder(f *frame.Frame) error {
	c.charge() // one read can hold thousands of subscriptions
	if err := cmp.Or(c.handOver(), c.tab.Account.Evicted()); err != nil {
		return err
	}
	switch f.Command {
	case frame.Commit:
		return c.commit(f)
	case frame.Abort:
		return c.abort(f)
	case frame.Subscribe:
		return c.subscribe(f)
	case frame.Unsubscribe:
		return c.unsubscribe(f)
	case frame.Disconnect:
		return c.disconnect(f)
	}
	return errorf("a client that is connected cannot send %s", f.Command)
}

// pump writes the receipts and messages that are due, in one write.
func (c *conn) pump() {
	if c.finished || c.client == nil {
		return
	}
	c.settleWritten()
	if c.large == nil {
		c.writeReceipts()
	}
	if c.watch != nil {
		c.watch.Pump()
	}
	c.attend()
	c.client.Pump()
	again := c.advanceLarge()
	c.renderer.Release()
	c.charge()
	c.wire.WriteBeat()

	out := c.wire.Out
	full := !out.Room()
	out.Flush()
	c.settleWritten()
	if (again || full || c.needsAttention()) && c.hasRoom() {
		c.client.Wake()
	}
	if c.quiet != nil && (c.isQuiet() || c.wire.Failed()) {
		c.quiet()
	}
}

func (c *conn) hasRoom() bool {
	return c.wire.Out.Room() && !c.wire.Failed() && c.tab.Account.Evicted() == nil
}

// followUp does the work that a pump left, when it was not the core that asked for the pump.
func (c *conn) followUp() {
	if c.opened.Load() {
		c.client.Drive(true)
	}
}

// write appends one whole frame.
func (c *conn) write(whole []byte) {
	buf := c.wire.Out.Buffer()
	*buf = append(*buf, whole...)
	c.wire.EndMessage()
}
