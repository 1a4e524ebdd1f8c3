package stomp

import (
	"bytes"
	"hash/maphash"
	"strconv"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

var (
	idSeed   = maphash.MakeSeed()
	rejected = &core.Details{Cause: core.Cause{Reason: "Rejected", Description: "a STOMP client sent NACK with requeue:false"}}
)

func appendAckID(dst []byte, serial uint64, subscription string) []byte {
	return append(append(strconv.AppendUint(dst, serial, 10), '@'), subscription...)
}

// hashID hashes a message ID as it will come back, after what frames cannot carry
// has become spaces and clients have trimmed it. id may be the connection's scratch.
func (c *conn) hashID(id []byte) uint64 {
	c.scratch = append(c.scratch[:0], id...)
	for i, b := range c.scratch {
		if b < ' ' {
			c.scratch[i] = ' '
		}
	}
	return maphash.Bytes(idSeed, bytes.TrimSpace(c.scratch))
}

// acknowledge handles ACK and NACK.
func (c *conn) acknowledge(f *frame.Frame) error {
	t, err := c.transactionOf(f)
	if err != nil {
		return err
	}
	id := f.Any("id", "message-id")
	if id == nil {
		return errorf("%s needs an id or a message-id header", f.Command)
	}
	s, last := c.findHeld(f, id)
	if s == nil {
		// A late one, after UNSUBSCRIBE say, is harmless unless the client relies on it.
		if t == nil && f.Get("receipt") == nil {
			return nil
		}
		return errorf("%s names %.300q, which is not a message that awaits acknowledgement", f.Command, id)
	}
	var settlement core.Settlement
	if f.Command == frame.Nack {
		if settlement.Outcome = core.Abandon; bytes.EqualFold(f.Get("requeue"), []byte("false")) {
			settlement.Outcome, settlement.Details = core.Reject, rejected
		}
	}
	first := last
	if s.mode == ackCumulative {
		first = s.unacked.first
	}
	for i := first; i <= last; i++ {
		if s.unacked.entries[i].gone {
			continue
		}
		h := s.unacked.take(i)
		if settlement.Delivery = h.delivery; t != nil {
			t.consume(s, h, s.watchSettlement(settlement, t))
		} else {
			b := c.openBatch()
			b.settlements = append(b.settlements, s.watchSettlement(settlement, nil))
		}
	}
	s.callAttention()
	return nil
}

// findHeld finds a message by its ack header or its message-id: clients mix them up.
func (c *conn) findHeld(f *frame.Frame, id []byte) (found *subscription, index int) {
	if digits, name, ok := bytes.Cut(id, []byte("@")); ok && c.version == frame.V12 {
		serial, _ := frame.Number(digits)
		if s := c.subscriptions[string(name)]; s != nil {
			if i, ok := s.unacked.bySerial(uint64(serial)); ok {
				return s, i
			}
		}
	}
	hash := c.hashID(id)
	consider := func(s *subscription) {
		if i, ok := s.unacked.byID(hash); ok && (found == nil || s.unacked.entries[i].serial < found.unacked.entries[index].serial) {
			found, index = s, i
		}
	}
	if name := f.Get("subscription"); len(name) == 0 {
		for _, s := range c.subscriptions {
			consider(s)
		}
	} else if s := c.subscriptions[string(name)]; s != nil {
		consider(s)
	}
	return found, index
}
