// Package watch lets something above the adapters see what clients do, and step in.
//
// An observer refuses by returning an error. A *frame.Error reaches an AMQP client as it
// is, and a *core.Error in the protocol's own terms. It can also call Connection.Delay,
// Connection.Drop and Link.Detach. A broker without watchers pays one nil check an event.
package watch

import (
	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
)

// Watcher is told of each new connection.
type Watcher interface {
	// Watch returns the connection's observer, or nil for none. An error refuses the connection.
	Watch(*Connection) (Observer, error)
}

// Observer follows one connection. It gets one call at a time, and must copy what it keeps of a message.
// A call that can refuse goes to each observer in turn until one does; the others go to all.
type Observer interface {
	// Attaching comes before anything is looked up or made for the link.
	Attaching(*Link) error
	// Attached follows if the link was accepted.
	Attached(*Link)
	// Detached ends every link that Attaching began, accepted or not.
	Detached(*Link)

	// Addressing comes before the destination of a send is looked up or made, if no link names it.
	Addressing(jms.Address) error
	// Sending comes before the core sees a message. The link is nil outside AMQP, and for a request to schedule.
	Sending(*Link, *core.Send) error
	// Sent follows once the core has decided: see the send's Err. It may not be stored yet.
	Sent(*Link, *core.Send)

	// Delivered is called for each piece with the broker's lock held: it must not block or call the broker.
	Delivered(*Link, *core.Piece)
	// Settling comes before the core sees a settlement, which it may change. Outside a transaction, tx is nil.
	Settling(link *Link, tx *core.Tx, settlement *core.Settlement)

	// Committing rolls the transaction back if it refuses.
	Committing(*core.Tx) error
	// Discharged ends every transaction.
	Discharged(tx *core.Tx, committed bool)

	// Closed is the last call.
	Closed()
}

// Link is an AMQP link to or from a destination, or a STOMP subscription.
type Link struct {
	// Consumes is false for a producer's link, whose Request has only an Address, perhaps an empty one.
	Consumes bool
	// Request may be changed in Attaching, for an AMQP consumer that is not an Azure SDK's.
	jms.Request
	// Dynamic says that the link makes a temporary destination.
	Dynamic bool
	// Session tells the AMQP sessions of a connection apart.
	Session uint16
	// Entity is set for Attached, unless each message names its own. A subscriber's is its subscription.
	Entity *core.Entity
	// MaxMessageSize may be set in Attaching, to tell an AMQP producer of a lower limit than the broker's.
	MaxMessageSize int64

	connection *Connection
	detach     func(error)
}

// Indifferent is an Observer that does nothing, for embedding.
type Indifferent struct{}

// Attaching implements Observer.
func (Indifferent) Attaching(*Link) error { return nil }

// Attached implements Observer.
func (Indifferent) Attached(*Link) {}

// Detached implements Observer.
func (Indifferent) Detached(*Link) {}

// Addressing implements Observer.
func (Indifferent) Addressing(jms.Address) error { return nil }

// Sending implements Observer.
func (Indifferent) Sending(*Link, *core.Send) error { return nil }

// Sent implements Observer.
func (Indifferent) Sent(*Link, *core.Send) {}

// Delivered implements Observer.
func (Indifferent) Delivered(*Link, *core.Piece) {}

// Settling implements Observer.
func (Indifferent) Settling(*Link, *core.Tx, *core.Settlement) {}

// Committing implements Observer.
func (Indifferent) Committing(*core.Tx) error { return nil }

// Discharged implements Observer.
func (Indifferent) Discharged(*core.Tx, bool) {}

// Closed implements Observer.
func (Indifferent) Closed() {}
