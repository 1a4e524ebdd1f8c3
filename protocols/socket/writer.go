package socket

import (
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
)

// writeSize is how much output is worth gathering for one write.
const writeSize = 512 << 10

const (
	// tightWriteSize stands in for writeSize while memory is tight.
	tightWriteSize = 32 << 10
	// A buffer that has grown past maxRecycled would be a burden to the next connection that got it.
	maxRecycled = 4 * writeSize
)

var writeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Writer gathers output and sends it without ever blocking its caller. What the
// socket does not take at once is left to a goroutine that lives only as long as that lasts.
// The caller serialises its calls.
type Writer struct {
	conn    net.Conn
	raw     syscall.RawConn
	attempt func(fd uintptr) bool // w.tryWrite, bound once
	drained func()
	wire    *wire // nil unless the connection is a layer; it then keeps the backlog

	buf     *[]byte
	written int
	// backlog is closed when the goroutine is done; nil if there is none.
	backlog chan struct{}

	duplex *Duplex // nil if it has none
	// tab pays for what a full socket leaves in memory, of which waiting is the part in buf.
	tab      budget.Tab
	waiting  int
	retrying atomic.Bool // see awaitsMemory
	muted    atomic.Bool // see Duplex.Cut
}

// NewWriter returns a writer to conn. After the socket has been full, drained is
// called from another goroutine, and should lead to another Flush.
// A failed write is not reported: the connection's reader will fail too.
func NewWriter(conn net.Conn, drained func()) *Writer {
	w := &Writer{conn: conn, raw: rawConn(conn), drained: drained}
	w.attempt = w.tryWrite
	if l, ok := conn.(layer); ok {
		w.wire = l.beneath()
		w.wire.startQueueing(drained)
	}
	return w
}

func (w *Writer) chargeTo(account *budget.Account) {
	if w.tab.Account = account; w.wire != nil {
		w.wire.out.chargeTo(account)
	}
}

// watch has a failed write noted, at whichever layer. The duplex may be nil.
func (w *Writer) watch(failed *atomic.Bool, d *Duplex) {
	if w.conn, w.duplex = (watcher{w.conn, failed}), d; w.wire != nil {
		w.wire.out.watch(failed, d)
	}
}

// Buffer returns the output so far, for the caller to append to. It is valid until Flush.
func (w *Writer) Buffer() *[]byte {
	if w.buf == nil {
		w.buf = writeBuffers.Get().(*[]byte)
	}
	return w.buf
}

// Len returns the number of bytes that wait for Flush.
func (w *Writer) Len() int {
	if w.buf == nil {
		return 0
	}
	return len(*w.buf)
}

// Room reports whether more output is welcome before the next Flush. None is while the socket is full.
func (w *Writer) Room() bool {
	n := w.Len()
	return n < writeSize && (n < tightWriteSize || !w.tab.Account.Tight()) && w.Blocked() == nil && !w.awaitsMemory()
}

// awaitsMemory treats a want of memory like a full socket: drained is called when it may be over.
func (w *Writer) awaitsMemory() bool {
	if !w.tab.Account.MustWait() {
		return false
	}
	if !w.retrying.Swap(true) {
		time.AfterFunc(budget.WaitStep, func() {
			w.retrying.Store(false)
			w.drained()
		})
	}
	return true
}

// Blocked returns a channel that is closed when the socket has room again, or nil if it is not full.
func (w *Writer) Blocked() <-chan struct{} {
	if w.wire != nil {
		return w.wire.flush()
	}
	if w.backlog == nil {
		return nil
	}
	select {
	case <-w.backlog:
		w.backlog = nil
	default:
	}
	return w.backlog
}

// Flush sends the output, unless the socket is still full.
func (w *Writer) Flush() {
	if w.Len() == 0 {
		return
	}
	if w.Blocked() != nil {
		w.setWaiting(cap(*w.buf))
		return
	}
	w.setWaiting(0)
	w.written = 0
	if w.muted.Load() {
		w.written = w.Len()
	} else if w.wire != nil {
		w.wire.send(w.conn, *w.buf)
		w.written = w.Len()
	} else if w.raw != nil {
		_ = w.raw.Write(w.attempt) // on failure nothing is written, and the goroutine meets the same error
	}
	buf, rest := w.buf, (*w.buf)[w.written:]
	if w.buf = nil; len(rest) == 0 {
		recycle(buf)
		return
	}
	w.backlog = make(chan struct{})
	w.tab.SetStalled(true)
	w.tab.Add(int64(cap(*buf)))
	go func(done chan<- struct{}) {
		defer w.duplex.Contain()
		defer w.drained()
		defer close(done)
		if _, err := w.conn.Write(rest); err == nil {
			w.tab.Account.NoteActivity() // a slow reader is still a reader
		}
		w.tab.SetStalled(false)
		w.tab.Add(-int64(cap(*buf)))
		recycle(buf)
	}(w.backlog)
}

func (w *Writer) setWaiting(bytes int) {
	if bytes != w.waiting {
		w.tab.Add(int64(bytes - w.waiting))
		w.waiting = bytes
	}
}

// Discard drops the output that waits for Flush.
func (w *Writer) Discard() { w.buf = nil }

func (w *Writer) tryWrite(fd uintptr) bool {
	w.written, _ = writeNow(fd, *w.buf)
	return true
}

// Finish sends all the output, and waits until it has gone or the connection's deadline has passed.
func (w *Writer) Finish() {
	for blocked := w.flushUntilFull(); blocked != nil; blocked = w.flushUntilFull() {
		<-blocked
	}
}

// flushUntilFull returns nil only when all the output has gone, and otherwise what Blocked does.
func (w *Writer) flushUntilFull() <-chan struct{} {
	for {
		w.Flush()
		if blocked := w.Blocked(); blocked != nil || w.Len() == 0 {
			return blocked
		}
	}
}

func recycle(buf *[]byte) {
	if *buf = (*buf)[:0]; cap(*buf) <= maxRecycled {
		writeBuffers.Put(buf)
	}
}
