package stomp

import (
	"strconv"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/stomp/convert"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
	"github.com/busbar-mq/busbar/protocols/upload"
)

const (
	// A body of up to smallBody fits one chunk together with its headers.
	smallBody    = core.ChunkSize / 2
	unsizedBlock = 64 << 10
)

// route is where a SEND goes.
type route struct {
	to *core.Entity // nil drops the message
	tx *core.Tx
}

// arrival is a SEND that is large, or that comes in several reads.
type arrival struct {
	begun bool
	route
	message upload.Message
	// A stored message starts with its body's size, so a body without a content-length waits here for its end.
	unsized [][]byte
	held    int64
}

func (c *conn) send(f *frame.Frame) error {
	if f.More || len(f.Body) > smallBody || c.arrival.begun {
		return c.sendPart(f)
	}
	b := c.openBatch()
	start := len(b.messages)
	r, err := c.appendHead(f, int64(len(f.Body)))
	if err != nil {
		return err
	}
	b.messages = append(b.messages, f.Body...)
	return c.addSend(f, r, b.messages[start:], nil)
}

// appendHead resolves a SEND, and appends all of its message but the body to the batch's.
func (c *conn) appendHead(f *frame.Frame, bodySize int64) (r route, err error) {
	if t, err := c.transactionOf(f); err != nil {
		return r, err
	} else if t != nil {
		r.tx = t.core
	}
	d, err := c.target(f)
	if err != nil {
		return r, err
	}
	b := c.openBatch()
	envelope := convert.Envelope{To: d.to, Now: b.now}
	if envelope.ReplyTo, err = c.replyTo(f); err != nil {
		return r, err
	}
	c.sent++
	c.scratch = strconv.AppendUint(append(append(append(c.scratch[:0], "ID:"...), c.session...), '-'), c.sent, 10)
	r.to, envelope.ID = d.entity, c.scratch
	if b.messages, err = b.encoder.AppendHead(b.messages, f, &envelope, bodySize); err != nil {
		return r, badMessage(err)
	}
	return r, nil
}

// addSend puts a message in the batch. If it came as an upload, raw is its first chunk.
func (c *conn) addSend(f *frame.Frame, r route, raw []byte, upload *core.Upload) (err error) {
	if r.to == nil {
		return nil
	}
	b := c.openBatch()
	s := &b.sends[b.count]
	if upload == nil {
		err = s.Message.Parse(raw)
	} else {
		err = s.Message.ParseHead(raw)
	}
	if err != nil {
		return badMessage(err)
	}
	if s.To, s.Tx, s.Upload = r.to, r.tx, upload; c.watch != nil {
		if err := c.watchSend(); err != nil {
			return err
		}
	}
	b.places[b.count] = place{settlements: len(b.settlements), receipts: c.receipts.end(), wantsReceipt: f.Get("receipt") != nil}
	b.count++
	return nil
}

func (c *conn) sendPart(f *frame.Frame) error {
	a := &c.arrival
	var err error
	switch {
	case f.Length < 0 && f.More:
		a.begun = true
		c.holdUnsized(f.Body)
		return nil
	case f.Length < 0:
		err = c.beginArrival(f, f.Offset+int64(len(f.Body)))
		for i := 0; i < len(a.unsized) && err == nil; i++ {
			err = c.writeArrival(a.unsized[i])
		}
	case !a.begun:
		err = c.beginArrival(f, f.Length)
	}
	if err == nil {
		err = c.writeArrival(f.Body)
	}
	if err != nil || f.More {
		return err
	}
	defer c.dropArrival()
	if a.to == nil {
		return nil
	}
	var first []byte
	var upload *core.Upload
	c.wire.KeepBeating(func() { first, upload = a.message.Finish() })
	b := c.openBatch()
	b.messages = append(b.messages, first...)
	return c.addSend(f, a.route, b.messages[len(b.messages)-len(first):], upload)
}

func (c *conn) beginArrival(f *frame.Frame, bodySize int64) (err error) {
	a, b := &c.arrival, c.openBatch()
	start := len(b.messages)
	if a.route, err = c.appendHead(f, bodySize); err != nil {
		return err
	}
	head := b.messages[start:]
	a.begun, b.messages = true, b.messages[:start]
	return c.writeArrival(head)
}

func (c *conn) writeArrival(part []byte) (err error) {
	if a := &c.arrival; a.to != nil {
		c.wire.KeepBeating(func() { err = a.message.Write(part, c.startUpload) })
	}
	return err
}

func (c *conn) startUpload(first []byte) (*core.Upload, error) {
	var head message.Message
	if err := head.ParseHead(first); err != nil {
		return nil, badMessage(err)
	}
	return c.client.NewUpload(c.arrival.to, &head), nil
}

func (c *conn) holdUnsized(part []byte) {
	a := &c.arrival
	a.held += int64(len(part))
	if n := len(a.unsized); n == 0 || len(a.unsized[n-1]) >= unsizedBlock {
		a.unsized = append(a.unsized, nil)
	}
	last := &a.unsized[len(a.unsized)-1]
	*last = append(*last, part...)
}

func (c *conn) dropArrival() {
	a := &c.arrival
	a.message.Free()
	*a = arrival{}
}
