// Package client is a small AMQP 1.0 client that sends and receives messages as
// encoded bytes, in batches, and without allocating for each.
//
// A [Conn] may be shared. Each [Sender] and [Receiver] belongs to one goroutine
// at a time. Output is gathered until it is large, its owner has to wait, or
// Flush is called. A reason given by the broker is wrapped as a [*frame.Error].
package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

// ErrClosed is returned by a connection or link that its owner has closed.
var ErrClosed = errors.New("already closed")

const minHeartbeatInterval = 10 * time.Millisecond

// Conn is a connection to a broker.
type Conn struct {
	socket  net.Conn
	in      *bufio.Reader // owned by the reading goroutine
	peer    frame.Open
	replies chan struct{} // the reader queued output, which it must not block on
	resume  chan struct{} // a paused reader should look again
	done    chan struct{} // closed once err is set

	// writeMu orders writes, and is taken before mu.
	writeMu sync.Mutex
	spare   []byte

	// mu guards the rest, and all links. It is never held during I/O.
	mu         sync.Mutex
	out        []byte
	links      map[uint16]*link // by our channel
	answered   map[uint16]*link // by the broker's channel
	stirred    []*link          // those that the frames being handled have news for
	readsAhead bool             // some receiver does
	closing    bool
	unwritable bool
	err        error
}

func (c *Conn) start(onPanic func(any) error) {
	c.replies, c.resume, c.done = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{})
	c.links, c.answered = map[uint16]*link{}, map[uint16]*link{}
	go func() {
		defer c.contain(onPanic)
		c.fail(c.read())
	}()
	go c.keepAlive()
}

// Flush writes all gathered output. If the broker has stopped reading, it
// blocks until [Conn.Abort] or the idle timeout.
func (c *Conn) Flush() error {
	if c.writeOutput() {
		return nil
	}
	c.mu.Lock()
	c.unwritable = true
	c.mu.Unlock()
	signal(c.resume)
	<-c.done // the reader fails too, and may first find the broker's reason
	return c.err
}

// writeOutput writes what has gathered, and reports whether the connection still works.
func (c *Conn) writeOutput() bool {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.mu.Lock()
	batch, err := c.out, c.err
	c.out, c.spare = c.spare[:0], batch
	c.mu.Unlock()
	if err == nil && len(batch) > 0 {
		_, err = c.socket.Write(batch)
	}
	return err == nil
}

// Close ends the connection and waits for the broker to confirm, which tells
// that it has seen everything sent before.
func (c *Conn) Close(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { c.fail(context.Cause(ctx)) })()
	c.mu.Lock()
	c.queueClose()
	c.mu.Unlock()
	_ = c.Flush() // its error is c.err
	<-c.done
	if errors.Is(c.err, ErrClosed) {
		return nil
	}
	return c.err
}

// Abort drops the connection at once and unblocks everything that uses it.
func (c *Conn) Abort() { c.fail(net.ErrClosed) }

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.done }

func (c *Conn) queueClose() {
	if !c.closing {
		c.closing = true
		signal(c.resume)
		c.out = (&frame.Close{}).Append(c.out)
	}
}

func (c *Conn) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return
	}
	c.err = err
	c.socket.Close()
	close(c.done)
	for _, l := range c.links {
		c.stir(l)
	}
	c.wakeStirred() // with those that the last read has ended
}

// contain is deferred by the goroutine that reads.
func (c *Conn) contain(onPanic func(any) error) {
	if onPanic == nil {
		return
	}
	if value := recover(); value != nil {
		c.fail(onPanic(value))
	}
}

// stir notes that a link has news. It is woken once all the frames of a read are handled.
func (c *Conn) stir(l *link) {
	if !l.stirred {
		l.stirred, c.stirred = true, append(c.stirred, l)
	}
}

func (c *Conn) wakeStirred() {
	for _, l := range c.stirred {
		l.stirred = false
		signal(l.wake)
	}
	clear(c.stirred)
	c.stirred = c.stirred[:0]
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// keepAlive writes heartbeats and the reader's replies.
func (c *Conn) keepAlive() {
	var beat <-chan time.Time
	if c.peer.IdleTimeout > 0 {
		beat = time.Tick(max(time.Duration(c.peer.IdleTimeout)*time.Millisecond/2, minHeartbeatInterval))
	}
	for c.Flush() == nil {
		select {
		case <-c.done:
		case <-c.replies:
		case <-beat:
			c.mu.Lock()
			if !c.closing {
				c.out = frame.AppendHeartbeat(c.out)
			}
			c.mu.Unlock()
		}
	}
}

// read handles the broker's frames until the connection ends, and returns why it did.
func (c *Conn) read() error {
	for need := frame.HeaderSize; ; {
		err := c.socket.SetReadDeadline(time.Now().Add(patience))
		if err == nil {
			_, err = c.in.Peek(min(need, c.in.Buffered()+1))
		}
		if err != nil {
			return fmt.Errorf("lost the connection to the broker: %w", err)
		}
		buf, _ := c.in.Peek(c.in.Buffered())
		var used int
		if used, need, err = c.handleFrames(buf); err != nil {
			c.sayGoodbye()
			return err
		}
		_, _ = c.in.Discard(used) // cannot fail: the bytes are buffered
		for c.congested() {
			select {
			case <-c.resume:
			case <-c.done:
			}
		}
	}
}

// congested reports whether a receiver has all the bytes waiting that it wants to.
func (c *Conn) congested() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.readsAhead {
		return false
	}
	for _, l := range c.links {
		if r := l.receiver; r != nil && r.readAhead > 0 && r.start >= r.readAhead && !l.detachSent {
			return !c.closing && !c.unwritable && c.err == nil
		}
	}
	return false
}

// sayGoodbye tries briefly to send a close. The deadline also ends a write that is stuck ahead of it.
func (c *Conn) sayGoodbye() {
	c.mu.Lock()
	c.queueClose()
	c.mu.Unlock()
	if c.socket.SetWriteDeadline(time.Now().Add(time.Second)) == nil {
		c.writeOutput()
	}
}

// handleFrames handles the whole frames in buf. It returns their length, and
// the length of the next one as far as that is known.
func (c *Conn) handleFrames(buf []byte) (used, need int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	queued := len(c.out)
	for {
		f, size, err := frame.Split(buf[used:], maxFrameSize)
		if errors.Is(err, frame.ErrIncomplete) {
			if c.wakeStirred(); len(c.out) > queued {
				signal(c.replies)
			}
			return used, size, nil
		}
		if err == nil && len(f.Body) > 0 {
			err = c.handle(f)
		}
		if err != nil {
			return 0, 0, err
		}
		used += size
	}
}

func (c *Conn) handle(f frame.Frame) error {
	switch performative := f.Performative(); performative {
	case encoding.DescClose:
		var closed frame.Close
		if err := closed.Decode(f.Body); err != nil {
			return err
		}
		return endedBy("closed the connection", closed.Error, c.closing)
	case encoding.DescBegin:
		var begin frame.Begin
		if err := begin.Decode(f.Body); err != nil {
			return err
		}
		l := c.links[uint16(begin.RemoteChannel.Value)]
		if l == nil || !begin.RemoteChannel.Set {
			return errors.New("the broker began a session that was not asked for")
		}
		c.answered[f.Channel] = l
		c.stir(l)
		l.nextIncomingID, l.window = begin.NextOutgoingID, begin.IncomingWindow
		return nil
	default:
		l := c.answered[f.Channel]
		if l == nil {
			return fmt.Errorf("the broker used channel %d, which has no session", f.Channel)
		}
		if c.closing {
			return nil // nothing may be sent after a close, so there is no reply to make
		}
		c.stir(l)
		return l.handle(performative, f)
	}
}

// endedBy returns the error for a detach, end or close from the broker.
func endedBy(what string, reason *frame.Error, asked bool) error {
	switch {
	case reason != nil:
		return fmt.Errorf("the broker %s: %w", what, reason)
	case asked:
		return ErrClosed
	}
	return fmt.Errorf("the broker %s", what)
}
