// Package client is a STOMP 1.1 and 1.2 connection for a client. It logs in, keeps
// the heart-beats and hands over the broker's frames in batches, without allocating
// for each. Its owner writes frames with package frame, and gives them their meaning.
package client

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

// readAhead is how many bytes of frames may wait before the connection stops reading.
const readAhead = 4 << 20

// Conn is a connection to a broker. Read and Close belong to one goroutine at a time.
type Conn struct {
	// Server is how the broker names itself.
	Server  string
	Version frame.Version

	socket  net.Conn
	silence time.Duration // how long the broker may say nothing; 0 is for ever
	arrived chan struct{} // Read has something to look at
	taken   chan struct{} // the reader may have room again
	done    chan struct{} // closed once err is set
	held    batch         // what Read last returned

	mu      sync.Mutex
	filling batch
	err     error
}

// batch holds copies of frames. A slice that has outgrown its array leaves earlier frames pointing into the old one.
type batch struct {
	frames  []frame.Frame
	headers []frame.Header
	data    []byte
}

func (b *batch) add(f *frame.Frame) {
	first := len(b.headers)
	for _, h := range f.Headers {
		b.headers = append(b.headers, frame.Header{Name: b.keep(h.Name), Value: b.keep(h.Value)})
	}
	b.frames = append(b.frames, frame.Frame{Command: f.Command, Headers: slices.Clip(b.headers[first:]), Length: f.Length, Body: b.keep(f.Body)})
}

func (b *batch) keep(text []byte) []byte {
	b.data = append(b.data, text...)
	return slices.Clip(b.data[len(b.data)-len(text):])
}

func (b *batch) emptied() batch {
	if b.data == nil || cap(b.data) > 4*readAhead { // never nil, since a nil value is an absent header
		return batch{data: []byte{}}
	}
	return batch{b.frames[:0], b.headers[:0], b.data[:0]}
}

// Error is what an ERROR frame says.
type Error struct{ Text string }

func (e *Error) Error() string { return "the broker answered: " + e.Text }

// ErrorOf reads an ERROR frame.
func ErrorOf(f *frame.Frame) *Error {
	text := f.Get("message")
	if len(text) == 0 {
		text, _, _ = bytes.Cut(f.Body, []byte("\n")) // a stack trace may follow
	}
	return &Error{string(text)}
}

// Read waits for a frame, and returns all that have arrived. They are valid until the next call.
func (c *Conn) Read(ctx context.Context) ([]frame.Frame, error) {
	for ctx.Err() == nil {
		c.mu.Lock()
		c.held, c.filling = c.filling, c.held.emptied()
		err := c.err
		c.mu.Unlock()
		if signal(c.taken); len(c.held.frames) > 0 {
			return c.held.frames, nil
		}
		if err != nil {
			return nil, err
		}
		select {
		case <-c.arrived:
		case <-c.done:
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// Write writes whole frames. If the broker has stopped reading, it blocks until the connection
// ends. After an error, Read still returns what the broker had said, which may be the cause.
func (c *Conn) Write(frames []byte) error {
	_, err := c.socket.Write(frames) // net and tls keep concurrent writes apart
	return err
}

// Close disconnects and waits for the broker to confirm, which tells that it has seen everything sent before.
func (c *Conn) Close(ctx context.Context) error {
	defer c.Abort()
	defer context.AfterFunc(ctx, c.Abort)()
	const receipt = "goodbye"
	goodbye := frame.AppendHeader(frame.AppendCommand(nil, frame.Disconnect), c.Version, "receipt", receipt)
	err := c.Write(frame.AppendBody(goodbye, ""))
	for err == nil {
		var frames []frame.Frame
		frames, err = c.Read(ctx)
		if slices.ContainsFunc(frames, func(f frame.Frame) bool { return f.Command == frame.Receipt && string(f.Get("receipt-id")) == receipt }) {
			break
		}
	}
	return err
}

// Abort drops the connection at once and unblocks everything that uses it.
func (c *Conn) Abort() { c.fail(net.ErrClosed) }

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.done }

func (c *Conn) fail(err error) {
	c.mu.Lock()
	first := c.err == nil
	if first {
		c.err = err
		close(c.done)
	}
	c.mu.Unlock()
	if first {
		c.socket.Close()
	}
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

func (c *Conn) read(in *frame.Reader) error {
	for {
		f, err := in.Read()
		if err != nil {
			return fmt.Errorf("lost the connection to the broker: %w", err)
		}
		c.mu.Lock()
		c.filling.add(f)
		c.mu.Unlock()
	}
}

// pacedSocket announces the frames of one read together, and reads on only while there is room.
type pacedSocket struct{ *Conn }

func (s pacedSocket) Read(p []byte) (int, error) {
	signal(s.arrived)
	for s.congested() {
		select {
		case <-s.taken:
		case <-s.done:
		}
	}
	if s.silence > 0 {
		if err := s.socket.SetReadDeadline(time.Now().Add(s.silence)); err != nil {
			return 0, err
		}
	}
	return s.socket.Read(p)
}

func (c *Conn) congested() bool {
	const frameCost, headerCost = 100, 48 // so that empty ones count too
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.filling.data)+frameCost*len(c.filling.frames)+headerCost*len(c.filling.headers) >= readAhead && c.err == nil
}

func (c *Conn) keepAlive(interval time.Duration) {
	for beats := time.Tick(interval); ; {
		select {
		case <-c.done:
			return
		case <-beats:
			_ = c.Write([]byte(frame.HeartBeat)) // the reader finds out too
		}
	}
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
