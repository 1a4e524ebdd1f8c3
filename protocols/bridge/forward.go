package bridge

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

// A message carries its trail: a mark for each queue or topic that a bridge has taken it from,
// with commas between. It is in a loop when a bridge finds either of its own ends there.
const (
	trailAnnotation = "x-opt-busbar-via"
	trailHeader     = "BusbarVia"
	// trailConverted is what ActiveMQ's brokers call the annotation in another protocol.
	trailConverted = "JMS_AMQP_MA_" + trailAnnotation

	markLength = 12
	// maxHops ends a loop whose ends are not recognised.
	maxHops = 32
)

// Why a message is set aside.
const (
	reasonRefused   = "BridgeTargetRefused"
	reasonLoop      = "BridgeLoop"
	reasonMalformed = "BridgeMessageMalformed"
)

// refusal says that a message will never cross, so that trying again is of no use.
type refusal struct {
	reason string
	error
}

func refused(err error) error { return refusal{reasonRefused, err} }

var (
	// errEcho is a topic's copy of a message that has been where it is going. Nothing is lost by dropping it.
	errEcho = errors.New("the message is an echo")
	errLoop = refusal{reasonLoop, errors.New("the message has been at an end of this bridge before, or has crossed too many")}
)

// origin returns the topic if d is the path of a subscription.
func (d destination) origin() destination {
	if path := core.ParsePath(d.name); path.Subscription != "" && path.Part == core.Main {
		return destination{path.Name, true}
	}
	return d
}

// mark is a hash, so that a message does not give away the names of hosts.
func (d destination) mark(broker string) []byte {
	return fmt.Appendf(nil, "%016x", xxh3.HashString(broker+"\x00"+d.origin().String()))[:markLength]
}

// forwarder readies messages for the far end of one bridge.
type forwarder struct {
	from, to  []byte // marks
	fromTopic bool

	// These describe the message that was last admitted.
	message message.Message
	trail   []byte

	annotations []message.Entry
}

func newForwarder(r *route, brokerID string) *forwarder {
	f := &forwarder{
		from: r.remote.mark(r.host + "/" + r.virtualHost), to: r.local.mark(brokerID), fromTopic: r.source().origin().topic,
		// The others would describe the source's hold on the message, or a delay that it has served there, and are removed.
		annotations: []message.Entry{
			{Key: trailAnnotation}, {Key: "x-opt-locked-until"}, {Key: "x-opt-lock-token"}, {Key: "x-opt-sequence-number"}, {Key: "x-opt-delivery-delay"},
		},
	}
	if r.Mode == Push {
		f.from, f.to = f.to, f.from
	}
	return f
}

// admit parses a message and extends its trail. It returns errEcho or a refusal for one that must not cross.
func (f *forwarder) admit(raw []byte) error {
	m := &f.message
	if err := m.Parse(raw); err != nil {
		return refusal{reasonMalformed, err}
	}
	var trail []byte
	// A trail only grows, so the longest is the latest.
	for _, v := range [...]encoding.Value{m.Annotation(trailAnnotation), m.Property(trailHeader), m.Property(trailConverted)} {
		if text, _ := v.Text(); len(text) > len(trail) {
			trail = text
		}
	}
	switch beenThere := bytes.Contains(trail, f.to); {
	case beenThere && f.fromTopic:
		return errEcho
	case beenThere || bytes.Contains(trail, f.from) || len(trail) > (maxHops-1)*(markLength+1):
		return errLoop
	}
	if f.trail = append(f.trail[:0], trail...); len(trail) > 0 {
		f.trail = append(f.trail, ',')
	}
	f.trail = append(f.trail, f.from...)
	return nil
}

// appendMessage appends the admitted message with a new header and its trail. The bare message is copied as it is.
func (f *forwarder) appendMessage(dst []byte) []byte {
	f.annotations[0].Value = encoding.AppendString(f.annotations[0].Value[:0], f.trail)
	return f.message.AppendResent(dst, f.annotations)
}

// forget lets go of the admitted message, and so of the buffer that holds it.
func (f *forwarder) forget() { f.message = message.Message{} }
