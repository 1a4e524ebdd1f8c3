package amqp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/protocols/watch"
)

const (
	// maxFrameSize is the default and the highest frame-size limit. It lets a message that comes in one frame be stored in one piece.
	maxFrameSize = core.ChunkSize
	// A read smaller than this suggests a peer that is waiting for us, not streaming.
	smallRead = 32 << 10
	// Reading pauses while this much output waits for a peer that does not read.
	maxUnsent = 2 << 20
	// minHeartbeat keeps a peer from making the broker spin with a tiny idle time-out.
	minHeartbeat = 20 * time.Millisecond
)

// conn is one AMQP connection.
type conn struct {
	options  *Options
	peer     net.Addr
	wire     *socket.Duplex
	stopping context.Context // ends when the broker stops
	access   servicebus.Access
	// tab has what charge counts, and working the batch that waits for the disk.
	tab, working budget.Tab

	// Used by the reading goroutine only.
	gatherer gatherer

	// Shared without a lock.
	opened    atomic.Bool // the handshake is over, and client is set
	reviewDue atomic.Bool // see watchAccess

	// The wire's lock guards the rest.
	client       *jms.Connection
	watch        *watch.Connection // nil unless somebody watches
	finished     bool
	maxFrameSize uint32 // of what we send
	isQpidJMS    bool
	usesMSSBCBS  bool
	accessReview *time.Timer
	attaching    *link

	sessions     map[uint16]*session
	recent       *session // the last one looked up
	named        map[linkName]*link
	links        int
	partialBytes int // held for messages that are still arriving
	heldBytes    int // for links, arrivals and deliveries
	transactions map[uint64]*transaction
	lastTxn      uint64
	discharged   core.Ticket // of the last discharge

	batch    batch
	replies  []reply
	credit   creditor
	requests requests
	stamper  servicebus.Stamper
	ended    []*outgoing // by the core, during a pump
	head     []byte      // scratch for a delivery's header
}

func (c *conn) serve() {
	if !c.wire.Run(c.converse) {
		c.wire.Run(c.abandon)
	}
	c.finished = true
	c.tab.Set(0)
	c.wire.HangUp()
	c.wire.Unlock()
}

func (c *conn) converse() {
	c.maxFrameSize = frame.MinMaxFrameSize
	if c.negotiate() == nil {
		err := c.open()
		if err == nil {
			err = c.run()
		}
		c.finish(err)
	}
}

// run handles frames until the connection ends. It holds the lock except while it waits or drives.
func (c *conn) run() error {
	for {
		size := len(c.wire.In.Bytes())
		err := c.handleFrames()
		if c.handOver(); err != nil {
			return err
		}
		c.wire.Pump()
		var blocked <-chan struct{}
		if c.wire.Out.Len() > maxUnsent {
			blocked = c.wire.Out.Blocked()
		}
		c.wire.Unlock()
		c.client.Drive(size < smallRead)

		if c.isQpidJMS {
			if pause := c.gatherer.pause(size, time.Now()); pause > 0 {
				c.wire.In.Pause(pause)
			}
		}
		if blocked != nil {
			c.wire.AwaitPeer(blocked)
		}
		err = c.wire.Fill()
		if c.wire.Lock(); err != nil {
			return err
		}
	}
}

// startPulse starts the heartbeats that the peer asked for, and the watch for its silence.
func (c *conn) startPulse(peerTimeout time.Duration) {
	limit := c.options.Limits.IdleTimeout
	if peerTimeout > 0 {
		peerTimeout = max(peerTimeout, minHeartbeat)
	}
	c.wire.StartPulse(socket.Pulse{
		Every: peerTimeout, Beat: func() { c.write(frame.AppendHeartbeat) },
		Limit: limit, Silent: frame.Errorf(frame.CondResourceLimitExceeded, "nothing was received for the idle-timeout limit of %v", limit),
	})
}

func (c *conn) handleFrames() error {
	for {
		f, size, err := frame.Split(c.wire.In.Bytes(), c.options.Limits.FrameSize)
		if err == frame.ErrIncomplete { //nolint:errorlint // Split returns it bare
			return nil
		}
		if err == nil {
			c.wire.In.Consume(size)
			err = c.handle(f)
		}
		if errors.Is(err, errClosed) {
			return err
		}
		if err != nil {
			return wireError(err)
		}
	}
}

func (c *conn) handle(f frame.Frame) error {
	if f.Type != frame.TypeAMQP {
		return frame.Errorf(frame.CondFramingError, "a frame of type %d came after the login", f.Type)
	}
	if len(f.Body) == 0 {
		return nil
	}
	performative := f.Performative()
	if performative != encoding.DescTransfer && performative != encoding.DescDisposition {
		c.handOver() // what follows may depend on them
		c.gatherer.awaited = c.gatherer.awaited || performative != encoding.DescFlow
		c.charge() // one read can hold thousands of attaches
		if err := cmp.Or(c.tab.Account.Evicted(), c.checkNesting(f.Body)); err != nil {
			return err
		}
	}
	c.gatherer.frames++
	switch performative {
	case encoding.DescBegin:
		return c.begin(f)
	case encoding.DescClose:
		return c.peerClosed(f.Body)
	case encoding.DescOpen:
		return frame.Errorf(frame.CondIllegalState, "the connection is already open")
	case encoding.DescTransfer, encoding.DescDisposition, encoding.DescFlow, encoding.DescAttach, encoding.DescDetach, encoding.DescEnd:
		if c.recent == nil || c.recent.channel != f.Channel {
			c.recent = c.sessions[f.Channel]
		}
		if c.recent == nil {
			return frame.Errorf(frame.CondIllegalState, "channel %d has no session", f.Channel)
		}
		return c.recent.handle(performative, f.Body)
	}
	return frame.Errorf(frame.CondDecodeError, "a frame does not start with an AMQP performative")
}

// checkNesting enforces a value-nesting limit that is lower than the one that decoding has.
func (c *conn) checkNesting(v encoding.Value) error {
	if limit := c.options.Limits.Nesting; limit < encoding.MaxDepth && v.NestsDeeper(limit) {
		return frame.Errorf(frame.CondDecodeError, "%v of %d", encoding.ErrTooDeep, limit)
	}
	return nil
}

// followUp does the work that a pump left, when it was not the core that asked for the pump.
func (c *conn) followUp() {
	if c.opened.Load() {
		c.client.Drive(true)
	}
}

// pump writes the replies, credit and messages that are due, in one write.
func (c *conn) pump() {
	if c.finished || c.client == nil {
		return
	}
	c.writeReplies()
	c.writeNodeReplies()
	if c.reviewDue.Load() {
		c.reviewAccess()
	}
	if c.watch != nil {
		c.watch.Pump()
	}
	c.grantCredit()
	c.client.Pump()
	for _, o := range c.ended {
		o.fail(o.endedBy)
	}
	c.ended = nil
	c.charge()
	c.wire.WriteBeat()

	full := !c.wire.Out.Room()
	if c.wire.Out.Flush(); full && c.wire.Out.Room() {
		c.client.Wake()
	}
}

// write appends a frame that belongs to no session.
func (c *conn) write(appendFrame func([]byte) []byte) {
	buf := c.wire.Out.Buffer()
	*buf = appendFrame(*buf)
}

func (c *conn) log(message string, details ...any) {
	c.options.Logger.Warn(message, append([]any{"peer", c.peer.String()}, details...)...)
}
