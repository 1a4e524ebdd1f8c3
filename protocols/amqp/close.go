package amqp

import (
	"context"
	"errors"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/socket"
)

// settleUp waits until all that the peer has done is stored, and tells it so.
// An answer to a detach, end or close follows this, and is thereby a promise.
func (c *conn) settleUp() error {
	c.handOver()
	var err error
	if c.wire.KeepBeating(func() { err = c.client.Sync() }); err != nil {
		return wireError(core.ErrStorageFailed)
	}
	c.writeReplies()
	return nil
}

// endingOf returns what a peer's detach, end or close means for its unsettled messages.
func endingOf(peerError *frame.Error) core.Ending {
	if peerError != nil {
		return core.Lost
	}
	return core.Orderly
}

func (c *conn) peerClosed(body []byte) error {
	var closing frame.Close
	if err := closing.Decode(body); err != nil {
		return err
	}
	c.releaseSessions(endingOf(closing.Error))
	return errClosed
}

func (c *conn) releaseSessions(how core.Ending) {
	for _, s := range c.sessions {
		s.rollBack() // first, as a transaction can span sessions
	}
	for _, s := range c.sessions {
		s.release(how)
	}
}

// finish lets go of all that the connection holds, and says goodbye if the peer can still hear.
func (c *conn) finish(cause error) {
	farewell, refusal := errors.AsType[*frame.Error](cause)
	if evicted := c.tab.Account.Evicted(); evicted != nil && (farewell == errStopping || !refusal && !errors.Is(cause, errClosed)) {
		farewell, refusal = wireError(evicted), true
	} else if refusal && farewell != errStopping {
		c.log("closed a connection", "error", farewell)
	}
	if c.client == nil {
		if refusal {
			c.writeOpen("", true)
		}
	} else {
		how := core.Lost
		if c.tab.Account.Evicted() != nil {
			how = core.Interrupted
		} else if farewell == errStopping {
			how = core.Interrupted
			if cause := context.Cause(c.stopping); errors.Is(cause, auth.ErrWithdrawn) {
				farewell = frame.Errorf(frame.CondConnectionForced, "%v", cause)
			}
		}
		c.releaseSessions(how)
		c.requests.running.Wait()
		c.collectReplies()
		if c.client.Close(); c.watch != nil {
			c.watch.Closed()
		}
		if err := c.settleUp(); err != nil {
			farewell = wireError(err)
		}
		c.finished = true
		if c.accessReview != nil {
			c.accessReview.Stop()
		}
		c.client.Drive(false)
	}
	if farewell != nil {
		c.write((&frame.Close{Error: c.fitting(farewell)}).Append)
	} else if errors.Is(cause, errClosed) {
		c.write((&frame.Close{}).Append)
	}
}

// abandon is finish after a panic. It relies on the core to know what the connection held.
func (c *conn) abandon() {
	c.finished = true
	if c.wire.Out.Discard(); c.client == nil { // it may end in half a frame
		return
	}
	if c.accessReview != nil {
		c.accessReview.Stop()
	}
	c.requests.running.Wait()
	c.client.Abort()
	c.client.Close()
	c.client.Drive(false)
	c.write((&frame.Close{Error: frame.Errorf(frame.CondInternalError, "%v", socket.ErrPanicked)}).Append)
	for _, s := range c.sessions {
		for _, l := range s.links {
			if in := l.incoming; in != nil && in.to != nil && !l.detached {
				in.to.Release()
			}
			if l.watched != nil && !l.detached {
				c.watch.Detached(l.watched)
			}
		}
	}
	if c.watch != nil {
		c.watch.Closed()
	}
}
