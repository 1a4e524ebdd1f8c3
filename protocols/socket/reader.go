// Package socket reads and writes a connection in batches, for any protocol, whether it is
// plain TCP, TLS or a WebSocket.
// Large buffers are borrowed only while there is data, so an idle connection holds none.
package socket

import (
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
)

const (
	// ReadSize is the most that one read takes in, and so the most that a caller may leave unconsumed.
	ReadSize = 1 << 20
	// A connection reads this much at a time until it has shown that it needs more.
	smallReadSize = 32 << 10
	// idleSize is the most that a waiting connection copies aside to give its buffer back.
	idleSize = smallReadSize / 2
)

var smallBuffers, largeBuffers = newPool(smallReadSize), newPool(ReadSize)

func newPool(size int) *sync.Pool {
	return &sync.Pool{New: func() any { return new(make([]byte, size)) }}
}

// Reader holds what has been read and not yet consumed. It serves one goroutine.
type Reader struct {
	conn    net.Conn
	raw     syscall.RawConn       // nil if the connection can only be read by blocking
	attempt func(fd uintptr) bool // r.tryRead, bound once
	layer   layer                 // nil unless the connection is a layer

	data     []byte
	borrowed *[]byte
	pool     *sync.Pool // that it came from
	busy     bool       // the last read needed a large buffer, or nearly
	own      []byte
	err      error
	tab      budget.Tab

	// While muted, arriving input does not wake the poller.
	muted, wantMuted bool
}

// NewReader returns a reader of conn that starts with bytes already read from it.
func NewReader(conn net.Conn, sniffed []byte) *Reader {
	r := &Reader{conn: conn, raw: rawConn(conn), data: sniffed}
	r.layer, _ = conn.(layer)
	r.attempt = r.tryRead
	return r
}

func (r *Reader) chargeTo(account *budget.Account) {
	if r.tab.Account == nil {
		r.tab.Account = account
	}
	if r.layer != nil {
		r.layer.beneath().in.chargeTo(account)
	}
}

func (r *Reader) charge() {
	bytes := cap(r.own)
	if r.borrowed != nil {
		bytes += cap(*r.borrowed)
	}
	r.tab.Set(int64(bytes))
}

// Bytes returns the unconsumed input, which is valid until the next Fill.
func (r *Reader) Bytes() []byte { return r.data }

// Consume drops the first n bytes.
func (r *Reader) Consume(n int) { r.data = r.data[n:] }

// Pause lets input gather for a while, at no cost for each arrival. Fill must follow.
func (r *Reader) Pause(d time.Duration) {
	if r.layer != nil {
		r.layer.beneath().in.Pause(d)
		return
	}
	r.wantMuted = true
	time.Sleep(d)
}

// Fill waits for more input.
func (r *Reader) Fill() error {
	if r.layer != nil {
		return r.fillFromLayer()
	}
	if r.raw == nil {
		if len(r.data) == 0 && cap(r.own) > 4*idleSize { // a large frame has passed
			r.own = nil
		}
		r.own = slices.Grow(append(r.own[:0], r.data...), idleSize)
		r.charge()
		r.tab.SetStalled(len(r.data) > 0)
		n, err := r.conn.Read(r.own[len(r.own):cap(r.own)])
		if r.data = r.own[:len(r.own)+n]; n > 0 {
			return nil
		}
		return err
	}
	if err := r.raw.Read(r.attempt); err != nil {
		return err
	}
	return r.err
}

// tryRead reads without blocking, and reports false if it must be called again when there is input.
func (r *Reader) tryRead(fd uintptr) bool {
	r.borrow()
	n, err := readNow(fd, r.data[len(r.data):cap(r.data)])
	// One pause is likely to be followed by another. Waiting while muted could last for ever.
	if muted := r.wantMuted && n > 0; muted != r.muted {
		r.muted = muted
		mute(fd, muted)
	}
	r.wantMuted = false
	switch {
	case err == errWouldBlock: //nolint:errorlint // never wrapped
		r.giveBack()
		return false
	case err == nil && n == 0:
		err = io.EOF
	}
	r.data, r.err = r.data[:len(r.data)+n], err
	r.busy = len(r.data) > idleSize
	return true
}

// fillFromLayer takes in all the records that have arrived, and waits only if there are none.
func (r *Reader) fillFromLayer() error {
	for {
		if r.borrow(); len(r.data) == cap(r.data) {
			return io.ErrShortBuffer
		}
		r.tab.SetStalled(true) // it may wait for the rest of a message
		n, err := r.layer.readArrived(r.data[len(r.data):cap(r.data)])
		if n > 0 {
			r.data = r.data[:len(r.data)+n]
			r.busy = len(r.data) > idleSize
			return nil
		}
		if err != nil {
			return err
		}
		r.giveBack()
		if err := r.layer.await(); err != nil {
			return err
		}
	}
}

// giveBack returns the borrowed buffer before a wait, unless it holds much.
func (r *Reader) giveBack() {
	if r.tab.SetStalled(len(r.data) > 0); len(r.data) <= idleSize {
		r.own = append(r.own[:0], r.data...)
		r.Close()
		r.data = r.own
	}
}

// borrow puts the unconsumed input at the start of a buffer of the right size.
func (r *Reader) borrow() {
	pool := smallBuffers
	if r.busy && (len(r.data) > idleSize || !r.tab.Account.Tight()) {
		pool = largeBuffers
	}
	if r.borrowed == nil || r.pool != pool {
		if pool == largeBuffers {
			r.tab.Account.AwaitRoom()
		}
		buffer := pool.Get().(*[]byte)
		data := append((*buffer)[:0], r.data...)
		r.Close()
		r.borrowed, r.pool, r.data = buffer, pool, data
		r.charge()
	} else if cap(r.data) != cap(*r.borrowed) {
		r.data = append((*r.borrowed)[:0], r.data...)
	}
}

// Close drops the unconsumed input and gives back the buffer. The connection stays open.
func (r *Reader) Close() {
	if r.borrowed != nil {
		r.pool.Put(r.borrowed)
	}
	r.borrowed, r.data = nil, nil
	r.charge()
}
