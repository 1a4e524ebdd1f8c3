package socket

import (
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"

	"github.com/busbar-mq/busbar/core/budget"
)

// Passage copies one connection's input to another, as much at a time as has arrived.
type Passage struct {
	in     *Reader
	out    *Writer
	failed *atomic.Bool // a write has
}

// NewPassage returns one that starts with bytes already read, and whose buffers the account pays for.
func NewPassage(to, from net.Conn, sniffed []byte, account *budget.Account) Passage {
	p := Passage{NewReader(from, sniffed), NewWriter(to, func() {}), new(atomic.Bool)}
	p.out.watch(p.failed, nil)
	p.in.chargeTo(account)
	p.out.chargeTo(account)
	return p
}

// Run returns nil at the end of the input, or after a failed write: what it read from then on would be lost.
func (p Passage) Run() error {
	defer p.in.Close()
	for {
		if p.out.Send(p.in.Bytes()); p.failed.Load() {
			return nil
		}
		p.in.Consume(len(p.in.Bytes()))
		if err := p.in.Fill(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Send is Finish for output that the caller holds. It goes in parts that fit the processor's cache.
func (w *Writer) Send(data []byte) {
	w.Finish()
	for part := range slices.Chunk(data, writeSize/2) {
		if w.wire != nil { // the layer makes its own copy
			w.wire.send(w.conn, part)
		} else {
			*w.Buffer() = append(*w.Buffer(), part...)
		}
		w.Finish()
	}
}
