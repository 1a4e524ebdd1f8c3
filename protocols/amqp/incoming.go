package amqp

import (
	"errors"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
)

// incoming is a link on which the peer sends: to one destination, to the one that
// each message names, to a node, or to the transaction coordinator.
type incoming struct {
	*link
	to            *core.Entity                 // nil unless the link has one destination
	resolve       func() (*core.Entity, error) // finds it again by its name
	node          *servicebus.Node
	lastAddress   string // of a link without one, to save making the string again
	isCoordinator bool
	settleSecond  bool

	granted   uint32 // the credit as last topped up
	grantedAt time.Time
	received  int64 // bytes since then
	starved   bool  // is in the creditor's list

	burst    burst
	arriving *arrival // a message of which more frames are to come
}

// envelope is what a message's transfer frames say about it.
type envelope struct {
	link         *incoming
	id           uint32
	settled      bool // the sender wants no answer
	settleSecond bool
	isBatch      bool
	tx           *transaction
	err          error // it will be refused
}

func (l *link) attachIncoming(attach, answer *frame.Attach) (err error) {
	c, target := l.session.conn, attach.Target
	// The Python SDK asks to settle first, but takes no notice of an outcome that is not settled.
	in := &incoming{link: l, settleSecond: attach.ReceiverSettleMode == frame.ReceiverSecond && !c.client.ServiceBus}
	l.incoming, l.deliveryCount = in, attach.InitialDeliveryCount.Value
	answer.MaxMessageSize = uint64(c.options.Limits.maxTransferSize())
	switch err = l.watchProducer(target); {
	case err != nil:
		return err
	case attach.Coordinator != nil:
		in.isCoordinator = true
		answer.Coordinator = &frame.Coordinator{Capabilities: coordinatorCapabilities}
		return nil
	case target == nil:
		return frame.Errorf(frame.CondInvalidField, "a sending link needs a target")
	case target.Dynamic:
		if target.Address, err = l.makeTemporary(target.Capabilities); err != nil {
			return err
		}
	case target.Address == "":
		return nil
	}
	if node, ok := servicebus.NodeOf(target.Address); ok {
		in.node, in.settleSecond = &node, false
		return c.checkNode(node)
	}
	if c.client.ServiceBus && !target.Dynamic {
		return in.attachServiceBus(attach, answer)
	}
	address := addressOf(target.Address, target.Capabilities)
	return in.bind(func() (*core.Entity, error) { return c.client.Destination(address) })
}

// bind gives the link its one destination.
func (in *incoming) bind(resolve func() (*core.Entity, error)) error {
	to, err := resolve()
	if err != nil {
		return err
	}
	if to.Retain(); in.to != nil {
		in.to.Release()
	}
	in.to, in.resolve = to, resolve
	return nil
}

// destination returns the link's one destination, which may have been deleted and made again.
func (in *incoming) destination() (*core.Entity, error) {
	if in.to.Deleted() {
		if err := in.bind(in.resolve); err != nil {
			return nil, err
		}
	}
	return in.to, nil
}

func (in *incoming) close() {
	if a := in.arriving; a != nil && a.tx != nil {
		a.tx.core.Doom(errSendDropped)
	}
	in.dropArrival()
	if in.to != nil {
		in.to.Release()
	}
	if in.isCoordinator {
		for _, t := range in.session.conn.transactions {
			if t.coordinator == in {
				t.rollBack()
			}
		}
	}
}

func (in *incoming) flow(flow *frame.Flow) {
	// A sender may give up credit by advancing its count.
	if count := flow.DeliveryCount; count.Set && int32(count.Value-in.deliveryCount) > 0 {
		in.credit, in.deliveryCount = remaining(in.deliveryCount, in.credit, count.Value), count.Value
		in.checkCredit()
	}
	if flow.Echo {
		in.writeFlow(false)
	}
}

func (in *incoming) transfer(t *frame.Transfer) {
	if in.received += int64(len(t.Payload)); in.arriving != nil {
		in.continueArrival(t)
		return
	}
	switch {
	case !t.DeliveryID.Set:
		in.fail(frame.Errorf(frame.CondInvalidField, "the first transfer of a message needs a delivery-id"))
		return
	case in.credit == 0:
		in.fail(frame.Errorf(frame.CondTransferLimitExceeded, "a message was sent without credit"))
		return
	}
	in.credit, in.deliveryCount = in.credit-1, in.deliveryCount+1
	in.checkCredit()
	in.session.conn.gatherer.noteSend(&in.burst)

	e := envelope{link: in, id: t.DeliveryID.Value, settleSecond: in.settleSecond}
	if e.isBatch = t.MessageFormat.Value == servicebus.BatchFormat && in.to != nil; t.MessageFormat.Value != 0 && !e.isBatch {
		e.err = frame.Errorf(frame.CondNotImplemented, "message-format %#x is not supported", t.MessageFormat.Value)
	}
	if t.More || t.Aborted {
		in.arriving = &arrival{envelope: e}
		in.continueArrival(t)
		return
	}
	if e.update(t); in.withinLimit(&e, int64(len(t.Payload))) {
		in.receive(&e, t.Payload, nil)
	}
}

// update takes in the fields that any of a message's frames may set.
func (e *envelope) update(t *frame.Transfer) {
	e.settled = e.settled || t.Settled
	if t.ReceiverSettleMode.Set {
		e.settleSecond = e.link.settleSecond && t.ReceiverSettleMode.Value == uint32(frame.ReceiverSecond)
	}
	if t.State.Transactional {
		var err error
		if e.tx, err = e.link.session.conn.transaction(t.State.TxnID); err != nil {
			e.err = err
		}
	}
}

func (in *incoming) withinLimit(e *envelope, size int64) bool {
	limits := in.session.conn.options.Limits
	var err error
	switch {
	case size > limits.maxTransferSize():
		err = frame.Errorf(frame.CondMessageSizeExceeded, "the message is larger than the message-size limit of %d bytes", limits.MessageSize)
	case size > maxTokenRequest && in.node != nil && in.node.TakesTokens():
		err = frame.Errorf(frame.CondMessageSizeExceeded, "a token request is over the limit of %d bytes", maxTokenRequest)
	default:
		return true
	}
	if e.tx != nil {
		e.tx.core.Doom(err)
	}
	in.fail(err)
	return false
}

// receive adds a whole message to the batch. If it came as an upload, raw is its first chunk.
func (in *incoming) receive(e *envelope, raw []byte, upload *core.Upload) {
	c := in.session.conn
	if e.tx != nil && e.tx.ended && e.err == nil {
		e.err = frame.Errorf(frame.CondTransactionUnknownID, "the transaction ended while the message was arriving")
	}
	switch {
	case in.isCoordinator:
		in.command(e, raw)
		return
	case in.node != nil:
		in.request(e, raw)
		return
	case e.isBatch:
		in.receiveBatch(e, raw)
		return
	}
	send := c.batch.nextSend()
	if e.err == nil {
		send.To, e.err = in.parse(&send.Message, raw, upload == nil)
	}
	if c.watch != nil && e.err == nil {
		e.err = in.watchSend(send, e.tx, upload)
	}
	if e.err != nil {
		if upload != nil {
			upload.Abort()
		}
		if e.tx != nil {
			e.tx.core.Doom(e.err)
		}
		c.answerSend(e, 0, e.err)
		return
	}
	if c.client.ServiceBus && upload == nil {
		servicebus.EnsureID(&send.Message)
	}
	if send.Upload, send.Tx = upload, nil; e.tx != nil {
		send.Tx = e.tx.core
	}
	c.addSend(e)
}

// parse checks a message, or the first chunk of one, and returns where it goes.
func (in *incoming) parse(m *message.Message, raw []byte, whole bool) (*core.Entity, error) {
	var err error
	if whole {
		err = m.Parse(raw)
	} else if err = m.ParseHead(raw); errors.Is(err, encoding.ErrTruncated) || err == nil && !m.HasBody() {
		return nil, frame.Errorf(frame.CondMessageSizeExceeded, "the sections before the message's body are over the limit of %d bytes", core.ChunkSize)
	}
	switch {
	case err != nil:
		return nil, frame.Errorf(frame.CondDecodeError, "the message is malformed: %v", err)
	case len(raw) == 0:
		return nil, frame.Errorf(frame.CondDecodeError, "the message has no sections")
	case in.to != nil:
		return in.destination()
	case len(m.To()) == 0:
		return nil, frame.Errorf(frame.CondNotFound, "neither the link nor the message has an address")
	}
	if in.lastAddress != string(m.To()) {
		in.lastAddress = string(m.To())
	}
	address := jms.Address{Name: in.lastAddress, Type: jms.AnnotatedType(m.JMSDestination())}
	if w := in.session.conn.watch; w != nil {
		if err := w.Addressing(address); err != nil {
			return nil, err
		}
	}
	return in.session.conn.client.Destination(address)
}
