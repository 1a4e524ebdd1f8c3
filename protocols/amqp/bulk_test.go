package amqp

import (
	"bufio"
	"encoding/binary"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

// bulkPeer is a peer for benchmarks. It keeps many frames in flight, and looks only at those that it waits for.
type bulkPeer struct {
	*peer
	out     []byte
	unread  int               // the size of the last frame, which is still in the buffer
	allowed map[uint32]uint32 // by sending link, the delivery-count that its credit reaches
}

func inBulk(p *peer) *bulkPeer {
	p.in, p.window = bufio.NewReaderSize(p.in, 2*maxFrameSize), 1<<31
	must(p.t, p.socket.SetDeadline(time.Time{}))
	return &bulkPeer{peer: p, allowed: map[uint32]uint32{}}
}

func (p *bulkPeer) queue(f sessionFrame) { p.out = f.Append(p.out, p.channel) }

// next returns the next frame, and writes what is queued if it has to wait for that.
func (p *bulkPeer) next() frame.Frame {
	_, _ = p.in.Discard(p.unread)
	if p.in.Buffered() < frame.HeaderSize {
		p.write(p.out)
		p.out = p.out[:0]
		_ = p.socket.SetReadDeadline(time.Now().Add(patience))
	}
	data, err := p.in.Peek(4)
	if err == nil {
		p.unread = int(binary.BigEndian.Uint32(data))
		data, err = p.in.Peek(p.unread)
	}
	if err != nil {
		p.t.Fatal(err)
	}
	f, _, _ := frame.Split(data, 2*maxFrameSize)
	var flow frame.Flow
	if f.Performative() == encoding.DescFlow && flow.Decode(f.Body) == nil && flow.Handle.Set {
		p.allowed[flow.Handle.Value] = flow.DeliveryCount.Value + flow.LinkCredit.Value
	}
	return f
}

// await returns the next frame of a kind.
func (p *bulkPeer) await(kind encoding.Descriptor) frame.Frame {
	for {
		switch f := p.next(); f.Performative() {
		case kind:
			return f
		case encoding.DescDetach, encoding.DescEnd, encoding.DescClose:
			p.t.Fatalf("the broker said %q", f.Body)
		}
	}
}

func (p *bulkPeer) link(attach *frame.Attach) {
	p.counts[attach.Handle], p.allowed[attach.Handle] = 0, 0
	p.queue(attach)
	p.await(encoding.DescAttach)
}

func (p *bulkPeer) unlink(handle uint32) {
	p.queue(&frame.Detach{Handle: handle, Closed: true})
	p.await(encoding.DescDetach)
}

// pour sends n messages, in a transaction unless that is nil, and returns the outcome of the last.
func (p *bulkPeer) pour(handle uint32, n int, txn []byte, payload func(i int) []byte) frame.State {
	var d frame.Disposition
	for sent, answered := 0, 0; answered < n; {
		for ; sent < n && p.counts[handle] != p.allowed[handle]; sent++ {
			t := p.delivery(handle, payload(sent))
			t.State.Transactional, t.State.TxnID = txn != nil, txn
			p.counts[handle]++
			p.queue(t)
		}
		if f := p.next(); f.Performative() == encoding.DescDisposition {
			if err := d.Decode(f.Body); err != nil || d.State.Error != nil {
				p.t.Fatal(err, d.State.Error)
			}
			answered += int(d.Last.Or(d.First)-d.First) + 1
		}
	}
	return d.State.Clone()
}

func (p *bulkPeer) transact(work func(txn []byte)) {
	command := func(c interface{ Append([]byte) []byte }) frame.State {
		return p.pour(coordinatorHandle, 1, nil, always(c.Append(encoding.AppendDescriptor(nil, encoding.DescValue))))
	}
	p.link(coordinating())
	txn := command(&frame.Declare{}).TxnID
	work(txn)
	command(&frame.Discharge{TxnID: txn})
	p.unlink(coordinatorHandle)
}

// take receives n messages on any links, each of which keeps that much credit, and gives them an outcome.
func (p *bulkPeer) take(n int, prefetch uint32, outcome frame.State) {
	var t frame.Transfer
	for range n {
		if err := t.Decode(p.await(encoding.DescTransfer).Body); err != nil {
			p.t.Fatal(err)
		}
		p.nextIncoming++
		p.queue(settling(t.DeliveryID.Value, t.DeliveryID.Value, outcome))
		if p.counts[t.Handle]++; p.counts[t.Handle]%max(prefetch/2, 1) == 0 {
			p.queue(p.crediting(t.Handle, prefetch, false))
		}
	}
}

const bulkPrefetch = 1000

func (p *bulkPeer) subscribe(handle uint32, source *frame.Source, prefetch uint32) {
	p.link(receiving(handle, source))
	p.queue(p.crediting(handle, prefetch, false))
}

// empty takes n messages from a source, and detaches.
func (p *bulkPeer) empty(source *frame.Source, n int, outcome frame.State) {
	p.subscribe(1, source, bulkPrefetch)
	p.take(n, bulkPrefetch, outcome)
	p.unlink(1)
}

func (p *bulkPeer) fill(address string, n int, txn []byte, payload func(i int) []byte) {
	p.link(sending(0, &frame.Target{Address: address}))
	p.pour(0, n, txn, payload)
	p.unlink(0)
}

func always(payload []byte) func(int) []byte { return func(int) []byte { return payload } }

// varied returns messages with a body of 256 bytes, each changed from the one before.
func varied(change func(i int, d *message.Draft)) func(int) []byte {
	d, payload := draft(strings.Repeat("x", 256)), []byte(nil)
	return func(i int) []byte {
		change(i, d)
		payload = d.Append(payload[:0])
		return payload
	}
}
