package stomp

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/protocols/stomp/convert"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

// refusal ends a connection with an ERROR frame.
type refusal struct {
	text    string
	headers []byte // further ones, encoded
	// lost says that the client is taken to have crashed.
	lost bool
	// placed says that the frame at fault is known, and its receipt is among the headers if it asked for one.
	placed bool
	// badMessage says that the frame or its message is at fault, and would be at any other time.
	badMessage bool
}

func (r *refusal) Error() string { return r.text }

func errorf(format string, args ...any) error { return &refusal{text: fmt.Sprintf(format, args...)} }

func badMessage(err error) error { return &refusal{text: err.Error(), badMessage: true} }

var (
	errStopping     = errorf("the broker is stopping")
	errDisconnected = errors.New("the client disconnected")
)

// refuse turns what went wrong with a frame into the connection's end.
func (c *conn) refuse(f *frame.Frame, err error) error {
	r, ok := errors.AsType[*refusal](err)
	if ok && r.placed || errors.Is(err, errDisconnected) || errors.Is(err, c.wire.Cause()) {
		return err
	}
	r = &refusal{text: err.Error(), placed: true, badMessage: ok && r.badMessage}
	if id := f.Get("receipt"); id != nil {
		r.headers = frame.AppendHeader(nil, c.version, "receipt-id", id)
	}
	return r
}

func (c *conn) disconnect(f *frame.Frame) error {
	if err := c.awaitQuiet(); err != nil {
		return err
	}
	c.queueReceipt(f)
	return errDisconnected
}

func (c *conn) isQuiet() bool { return c.large == nil && len(c.unwritten) == 0 }

// awaitQuiet waits until the messages under way have been written, or cannot be. It starts no others.
func (c *conn) awaitQuiet() error {
	if !c.isQuiet() {
		quiet := make(chan struct{})
		c.quiet = sync.OnceFunc(func() { close(quiet) })
		c.wire.Pump()
		c.wire.Unlock()
		c.client.Drive(false)
		select {
		case <-quiet:
		case <-c.wire.Interrupted():
		}
		c.wire.Lock()
		c.quiet = nil
	}
	return c.wire.Cause()
}

// finish lets go of all that the connection holds, and says goodbye if the peer can still hear.
func (c *conn) finish(cause error) {
	farewell, refused := errors.AsType[*refusal](cause)
	if refused && !errors.Is(cause, errStopping) && c.tab.Account.Evicted() == nil { // the listener logs that
		c.server.options.Logger.Warn("closed a STOMP connection", "peer", c.peer.String(), "error", farewell.text)
	}
	if c.client != nil {
		if refused {
			c.wire.SetDeadline(time.Now().Add(socket.CloseTimeout))
			_ = c.awaitQuiet() // whatever else has gone wrong, the first cause is the one to tell
		}
		c.finished = true
		audible := !c.midFrame()
		c.release(!errors.Is(cause, errDisconnected) && (!refused || farewell.lost))
		err := c.client.Sync()
		if c.client.Drive(false); !audible {
			return
		}
		if err != nil {
			farewell, refused = &refusal{text: core.ErrStorageFailed.Error()}, true
		}
		c.writeReceipts()
	}
	if refused {
		c.writeError(farewell)
	}
}

func (c *conn) writeError(farewell *refusal) {
	out := frame.AppendCommand(nil, frame.Error)
	out = append(frame.AppendHeader(out, c.version, "message", farewell.text), farewell.headers...)
	if farewell.badMessage {
		out = frame.AppendHeader(out, c.version, convert.FaultHeader, convert.FaultMessage)
	}
	out = frame.AppendNumber(append(out, "content-type:text/plain\n"...), "content-length", int64(len(farewell.text)))
	c.write(frame.AppendBody(out, farewell.text))
}

// abandon is finish after a panic. It relies on the core to know what the connection held.
func (c *conn) abandon() {
	c.finished = true
	audible := c.wire.Out.Len() == 0 && c.large == nil // else an ERROR could pass for the rest of a message
	if c.wire.Out.Discard(); c.client != nil {
		c.client.Abort()
		c.client.Close()
		c.client.Drive(false)
	}
	if audible {
		c.writeError(&refusal{text: socket.ErrPanicked.Error()})
	}
	if c.watch == nil {
		return
	}
	for _, s := range c.subscriptions {
		if s.watched != nil && !s.closed {
			c.watch.Detached(s.watched)
		}
	}
	c.watch.Closed()
}

// release returns the messages that the client has not acknowledged. If it was lost, one of them may be why.
func (c *conn) release(lost bool) {
	c.dropArrival()
	c.settleWritten()
	returning := c.unwritten
	if d := c.large; d != nil && d.subscription.consumer.Mode == core.PeekLock {
		returning = append(returning, core.Settlement{Delivery: d.held.delivery})
	}
	c.giveBack(returning)
	c.large, c.unwritten = nil, nil

	for _, t := range c.transactions {
		if lost {
			t.lose()
			c.watchDischarge(t, false)
		} else {
			c.undo(t)
		}
	}
	for _, s := range c.subscriptions {
		if lost && !s.blamed {
			s.close(core.Lost)
		} else {
			s.close(core.Interrupted)
		}
	}
	if c.client.Close(); c.watch != nil {
		c.watch.Closed()
	}
}

// giveBack returns messages to their queues, marked as redelivered, whatever was to become of them.
func (c *conn) giveBack(settlements []core.Settlement) {
	for i := range settlements {
		settlements[i] = core.Settlement{Delivery: settlements[i].Delivery, Outcome: core.Redeliver}
	}
	if len(settlements) > 0 {
		c.client.Settle(settlements, false)
	}
}
