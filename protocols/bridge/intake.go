package bridge

import (
	"errors"
	"fmt"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/upload"
	"github.com/busbar-mq/busbar/protocols/watch"
)

// handOver bounds how many messages the core gets at once, and so how long it holds its lock.
const handOver = 256

// intake is the local end of a pull or a copy.
type intake struct {
	bridge  *bridge
	conn    *jms.Connection
	watched *watch.Connection // nil unless somebody watches
	to      *core.Entity
	sends   [handOver]core.Send
	buffer  []byte
}

func (in *intake) find() (err error) {
	if in.to != nil {
		return nil
	}
	if in.to, err = in.conn.Destination(in.bridge.local.address()); err == nil {
		in.to.Retain()
	}
	return err
}

func (in *intake) letGo() {
	if in.to != nil {
		in.to.Release()
		in.to = nil
	}
}

// store returns how many messages, from the first on, are dealt with and on disk, and why the next is not.
func (in *intake) store(batch []arrival) (n int, err error) {
	var counts Counts
	for err = in.find(); err == nil && n < len(batch); {
		end := min(n+handOver, len(batch))
		if in.takeAll(batch[n:end], &counts) {
			n = end
		}
		for err == nil && n < end {
			if err = in.take(batch[n], &counts); err == nil {
				n++
			}
		}
	}
	if err != nil {
		in.letGo() // it may have been deleted
	}
	in.conn.Drive(true)
	if err := in.conn.Sync(); err != nil {
		return 0, err
	}
	in.bridge.count(counts)
	in.bridge.forwarder.forget()
	if in.buffer = reuse(in.buffer); in.buffer == nil {
		clear(in.sends[:]) // they point into it
	}
	return n, err
}

// takeAll sends all of the messages or none, so that a small one cannot overtake a large one that finds the target full.
func (in *intake) takeAll(batch []arrival, counts *Counts) bool {
	in.buffer = in.buffer[:0]
	sends := in.sends[:0]
	for _, a := range batch {
		raw, err := in.prepare(a)
		if errors.Is(err, errEcho) {
			continue
		}
		sends = sends[:len(sends)+1]
		if err != nil || in.address(&sends[len(sends)-1], in.to, raw) != nil {
			return false
		}
	}
	if _, err := in.sendAll(sends); err != nil {
		return false
	}
	counts.Moved += int64(len(sends))
	counts.Echoes += int64(len(batch) - len(sends))
	return true
}

// take deals with one message, unless the target cannot take it yet.
func (in *intake) take(a arrival, counts *Counts) error {
	in.buffer = in.buffer[:0]
	raw, err := in.prepare(a)
	if err == nil {
		err = in.put(in.to, raw)
	}
	switch why, final := errors.AsType[refusal](err); {
	case err == nil:
		counts.Moved++
	case errors.Is(err, errEcho):
		counts.Echoes++
	case final:
		if err := in.setAside(a.raw, why); err != nil {
			return fmt.Errorf("cannot set a message aside: %w", err)
		}
		counts.SetAside++
	default:
		return err
	}
	return nil
}

// prepare adds a message to the buffer as it is to be stored.
func (in *intake) prepare(a arrival) ([]byte, error) {
	const envelopeAllowance = 64 << 10 // as for a client
	f, limit := in.bridge.forwarder, in.bridge.options.MaxMessageSize
	if a.fault != nil {
		return nil, refusal{reasonMalformed, a.fault}
	}
	if int64(len(a.raw)) > limit+envelopeAllowance {
		return nil, refused(fmt.Errorf("the message is larger than the message-size limit of %d bytes", limit))
	}
	if err := f.admit(a.raw); err != nil {
		return nil, err
	}
	start := len(in.buffer)
	in.buffer = f.appendMessage(in.buffer)
	return in.buffer[start:], nil
}

func (in *intake) sendAll(sends []core.Send) (core.Ticket, error) {
	if in.watched != nil {
		return in.watched.SendAll(nil, sends)
	}
	return in.conn.SendAll(sends)
}

func (in *intake) address(s *core.Send, to *core.Entity, raw []byte) error {
	s.To, s.Upload = to, nil // the core leaves one behind after a large message
	return s.Message.Parse(raw)
}

func (in *intake) put(to *core.Entity, raw []byte) error {
	if err := in.address(&in.sends[0], to, raw); err != nil {
		return refusal{reasonMalformed, err}
	}
	_, err := in.sendAll(in.sends[:1])
	if upload.IsBadMessage(err) {
		return refused(err)
	}
	return err
}

// setAside keeps a message in a local queue. The remote broker is not asked to, since it may only drop it.
func (in *intake) setAside(raw []byte, why refusal) error {
	b := in.bridge
	queue, err := in.conn.Ensure(core.Spec{Kind: core.KindQueue, Name: "bridge." + b.Name + ".refused", Lifetime: core.UntilIdle})
	if err != nil {
		return err
	}
	description := b.describe(why)
	note := message.Amendment("").WithTTL(0).
		WithProperty(core.PropertyDeadLetterReason, encoding.String(why.reason)).
		WithProperty(core.PropertyDeadLetterDescription, encoding.String(description))
	wrap := why.reason == reasonMalformed || b.forwarder.message.Parse(raw) != nil
	if !wrap {
		err = in.put(queue, note.Apply(nil, raw))
		_, wrap = errors.AsType[refusal](err)
	}
	if wrap { // no queue takes it as it is, so it becomes the body of another
		wrapper := message.Draft{Header: &message.Header{Durable: true, Priority: message.DefaultPriority}, BodyType: encoding.DescData, Body: encoding.AppendBinary(nil, raw)}
		err = in.put(queue, note.Apply(nil, wrapper.Append(nil)))
	}
	if err == nil {
		b.logAside(why.reason, description)
	}
	return err
}
