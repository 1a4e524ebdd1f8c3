package socket

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
)

// CloseTimeout bounds a connection's last write, and the wait for the peer to hang up.
const CloseTimeout = 2 * time.Second

// evictedTimeout stands in for it while others wait for the connection's memory.
const evictedTimeout = 100 * time.Millisecond

// Duplex is a connection that one goroutine reads, and that whoever has something to say writes.
//
// Its lock guards Out and all the protocol's state. Only the reading goroutine ever waits
// for it: anyone else calls Wake, which runs the protocol's pump or leaves that to the holder.
type Duplex struct {
	// In belongs to the reading goroutine.
	In  *Reader
	Out *Writer
	// Panics is set before any other use.
	Panics *Panics

	conn           net.Conn
	pump, followUp func()
	account        *budget.Account

	mu     sync.Mutex
	wanted atomic.Bool // someone asked for a pump
	failed atomic.Bool // a write has failed
	broken atomic.Bool // by a panic
	// readerHolds says that the reading goroutine has the lock, and belongs to it.
	readerHolds bool
	// ends holds where each message ends in Out, if the connection keeps messages apart.
	ends       []int
	inMessages bool

	interruptOnce sync.Once
	interrupted   chan struct{}
	cause         error

	pulse pulse
}

// NewDuplex returns a locked duplex that starts with bytes already read from conn. pump is called
// with the lock held to write what is due. followUp is called without it, after a pump that the
// duplex itself asked for.
func NewDuplex(conn net.Conn, sniffed []byte, pump, followUp func()) *Duplex {
	d := &Duplex{conn: conn, pump: pump, followUp: followUp, interrupted: make(chan struct{})}
	d.Lock()
	d.In, d.Out = NewReader(conn, sniffed), NewWriter(conn, d.WakeAndFollowUp)
	_, d.inMessages = conn.(*webSocket)
	if d.inMessages {
		d.Out.conn = cutter{conn, &d.ends}
	}
	d.Out.watch(&d.failed, d)
	return d
}

// ChargeTo has the account pay for the connection's buffers. It comes before any other use.
func (d *Duplex) ChargeTo(account *budget.Account) {
	d.account = account
	d.In.chargeTo(account)
	d.Out.chargeTo(account)
}

// Lock is for the reading goroutine, within Run.
func (d *Duplex) Lock() {
	d.mu.Lock()
	if d.readerHolds = true; d.broken.Load() {
		panic(unwinding{})
	}
}

// Unlock also runs the pump for those who asked meanwhile.
func (d *Duplex) Unlock() {
	d.readerHolds = false
	d.mu.Unlock()
	d.serveWakes()
}

// Pump runs the pump, for a caller that holds the lock.
func (d *Duplex) Pump() {
	d.wanted.Store(false)
	d.pump()
}

// Wake has the pump run soon. It never blocks.
func (d *Duplex) Wake() {
	d.wanted.Store(true)
	d.serveWakes()
}

func (d *Duplex) serveWakes() {
	for d.wanted.Load() && d.mu.TryLock() {
		d.pumpAndUnlock()
	}
}

// pumpAndUnlock may run on any goroutine, such as another connection's, which a panic here must not harm.
func (d *Duplex) pumpAndUnlock() {
	defer d.mu.Unlock()
	defer d.Contain()
	if d.wanted.Store(false); !d.broken.Load() {
		d.pump()
	}
}

// WakeAndFollowUp is Wake for a timer or a goroutine of the protocol's own, which nothing else follows up.
func (d *Duplex) WakeAndFollowUp() {
	defer d.Contain()
	d.Wake()
	d.followUp()
}

// EndMessage says that the output so far belongs in one WebSocket message, and what follows in another.
func (d *Duplex) EndMessage() {
	if d.inMessages {
		d.ends = append(d.ends, d.Out.Len())
	}
}

// Written reports whether the operating system has taken all the output so far.
func (d *Duplex) Written() bool { return d.Out.Len() == 0 && d.Out.Blocked() == nil && !d.Failed() }

// Failed reports whether a write has failed. The reader will fail too.
func (d *Duplex) Failed() bool { return d.failed.Load() }

// Fill waits for more input, and so is called without the lock. After Interrupt it returns the cause.
func (d *Duplex) Fill() error {
	d.pulse.listening.Store(true)
	err := d.In.Fill()
	d.pulse.heard()
	if cause := d.Cause(); cause != nil {
		return cause
	}
	return err
}

// AwaitPeer waits, without the lock, for the peer to take output. That counts as its silence.
func (d *Duplex) AwaitPeer(blocked <-chan struct{}) {
	d.pulse.listening.Store(true)
	d.AwaitWrite(blocked)
}

// AwaitWrite is AwaitPeer for a protocol that does not hold it against the peer.
func (d *Duplex) AwaitWrite(blocked <-chan struct{}) {
	select {
	case <-blocked:
	case <-d.interrupted:
	}
}

// Interrupt ends the connection from any goroutine. Writing can go on for CloseTimeout.
func (d *Duplex) Interrupt(cause error) {
	d.interruptOnce.Do(func() {
		d.cause = cause
		close(d.interrupted)
		d.expire()
	})
}

// Cut is Interrupt without further output: what has not been written yet is thrown away.
func (d *Duplex) Cut(cause error) {
	d.failed.Store(true)
	d.Out.muted.Store(true)
	d.Interrupt(cause)
}

func (d *Duplex) expire() {
	_ = d.conn.SetReadDeadline(time.Unix(1, 0))
	_ = d.conn.SetWriteDeadline(time.Now().Add(CloseTimeout))
}

// Interrupted is closed by Interrupt.
func (d *Duplex) Interrupted() <-chan struct{} { return d.interrupted }

// Cause returns what was given to the first Interrupt, or nil.
func (d *Duplex) Cause() error {
	select {
	case <-d.interrupted:
		return d.cause
	default:
		return nil
	}
}

// SetDeadline sets the connection's deadline without undoing an interrupt.
func (d *Duplex) SetDeadline(at time.Time) {
	if _ = d.conn.SetDeadline(at); d.Cause() != nil {
		d.expire()
	}
}

var errHungUp = errors.New("the connection was closed")

// HangUp sends the last output and then discards input until the peer hangs up too.
// Closing with input unread would reset the connection and could lose that output.
func (d *Duplex) HangUp() {
	d.pulse.stop()
	d.Interrupt(errHungUp) // so that no other cuts this short
	_ = d.conn.SetDeadline(time.Now().Add(CloseTimeout))
	if d.In.Close(); d.account.Evicted() != nil {
		_ = d.conn.SetWriteDeadline(time.Now().Add(evictedTimeout))
	}
	d.Out.Finish()
	if half, ok := d.conn.(interface{ CloseWrite() error }); ok && !d.Failed() && half.CloseWrite() == nil {
		for d.In.busy = false; d.In.Fill() == nil; d.In.busy = false {
			d.In.Close()
		}
	}
	d.In.Close()
	_ = d.conn.Close()
}

// watcher notes a failed write.
type watcher struct {
	net.Conn
	failed *atomic.Bool
}

func (w watcher) Write(p []byte) (int, error) {
	n, err := w.Conn.Write(p)
	if err != nil {
		w.failed.Store(true)
	}
	return n, err
}

// cutter writes a Writer's whole buffer as one message for each end, and one for any rest.
type cutter struct {
	net.Conn
	ends *[]int
}

func (c cutter) Write(p []byte) (written int, _ error) {
	ends := append(*c.ends, len(p))
	*c.ends = ends[:0]
	for _, end := range ends {
		if end > written {
			if _, err := c.Conn.Write(p[written:end]); err != nil {
				return written, err
			}
			written = end
		}
	}
	return written, nil
}
