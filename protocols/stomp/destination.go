package stomp

import (
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/stomp/convert"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

// maxKnownBytes bounds the names that a connection keeps parsed.
const maxKnownBytes = 16 << 10

// destinations spares each SEND the parsing and the look-up of its destination.
type destinations struct {
	known      map[string]*destination
	knownBytes int
	// read counts the reads. An entity is looked up afresh in each, as it may have been removed.
	read uint64

	// temporaries are by the connection's own names for them, such as /temp-queue/a.
	temporaries map[string]*temporary
	// subscribesItself says that the client has subscribed to a temporary destination, as ActiveMQ's clients do.
	subscribesItself bool
}

type destination struct {
	address   jms.Address
	temporary *temporary // if it is one of the connection's own

	// These hold during one read, for one destination-type header.
	read   uint64
	stated jms.Type
	entity *core.Entity // nil for a temporary destination that has ended
	to     jms.Address  // as the stored message says it
}

type temporary struct {
	address jms.Address
	// named says that it has been a reply-to before.
	named bool
}

func (d *destinations) expire() { d.read++ }

func (c *conn) parseDestination(text []byte) (*destination, error) {
	all := &c.destinations
	if d := all.known[string(text)]; d != nil {
		return d, nil
	}
	d, name := &destination{}, string(text)
	var err error
	if kind, ok := convert.OwnTemporary(name); !ok || strings.Contains(name, ",") {
		d.address, err = convert.ParseDestination(name)
	} else if d.temporary, err = c.temporary(name, kind); err == nil {
		d.address = d.temporary.address
	}
	if err != nil {
		return nil, err
	}
	const overhead = 128
	if all.knownBytes += len(name) + overhead; all.known == nil || all.knownBytes > maxKnownBytes {
		all.known, all.knownBytes = map[string]*destination{}, len(name)+overhead
	}
	all.known[name] = d
	return d, nil
}

func (c *conn) temporary(name string, kind jms.Type) (*temporary, error) {
	all := &c.destinations
	if t := all.temporaries[name]; t != nil {
		return t, nil
	}
	if len(all.temporaries) >= c.limits.Subscriptions {
		return nil, errorf("the connection has reached the limit of %d temporary destinations (limits.links)", c.limits.Subscriptions)
	}
	if err := checkName("temporary destination", name); err != nil {
		return nil, err
	}
	entity, err := c.client.CreateTemporary(kind)
	if err != nil {
		return nil, err
	}
	if all.temporaries == nil {
		all.temporaries = map[string]*temporary{}
	}
	c.heldBytes += partBytes + nameFactor*len(name)
	all.temporaries[name] = &temporary{address: jms.Address{Name: entity.Spec().Name, Type: kind}}
	return all.temporaries[name], nil
}

// maxName bounds the names that a client chooses and the connection keeps.
const maxName = 2048

func checkName(what, name string) error {
	if len(name) > maxName {
		return errorf("the name of a %s may have at most %d bytes, not %d", what, maxName, len(name))
	}
	return nil
}

// statedType reads the header by which Artemis's clients say what a name without a prefix is.
func statedType(header []byte) jms.Type {
	switch string(header) {
	case "ANYCAST":
		return jms.Queue
	case "MULTICAST":
		return jms.Topic
	}
	return jms.Unspecified
}

// target returns where a SEND goes.
func (c *conn) target(f *frame.Frame) (*destination, error) {
	text := f.Get("destination")
	if len(text) == 0 {
		return nil, errorf("SEND needs a destination header")
	}
	d, err := c.parseDestination(text)
	if err != nil {
		return nil, err
	}
	to := d.address
	if to.Type == jms.Unspecified {
		to.Type = statedType(f.Get("destination-type"))
	}
	if d.read == c.destinations.read && d.stated == to.Type {
		return d, nil
	}
	if c.watch != nil {
		if err := c.watch.Addressing(to); err != nil {
			return nil, err
		}
	}
	entity, err := c.client.Destination(to)
	if err != nil && !askerLeft(to.Type.IsTemporary() && !strings.Contains(to.Name, ","), err) { // the rest of a list would be lost
		return nil, err
	}
	d.read, d.stated, d.entity, d.to = c.destinations.read, to.Type, entity, to
	if to.Type == jms.Unspecified {
		if d.to.Type = jms.Queue; entity.Spec().Kind == core.KindTopic {
			d.to.Type = jms.Topic
		}
	}
	return d, nil
}

// askerLeft reports whether a send failed only because its temporary destination has ended. Such a
// reply is dropped: an ERROR would cut off the responder, and bring the same request back to it.
func askerLeft(temporary bool, err error) bool { return temporary && core.CodeOf(err) == core.NotFound }
