// Package convert turns STOMP frames into stored messages and back. A stored message is AMQP 1.0
// as a JMS client would write it, so that selectors and other protocols see the same fields.
// Once its buffers have grown it allocates nothing, unless a value must become JSON.
package convert

import "github.com/busbar-mq/busbar/core/message"

// MessageIDHeader is the SEND header that gives a message the ID by which duplicates are detected.
// It is not message-id, since clients that send a received message on often leave that in.
const MessageIDHeader = "amqp-message-id"

// Busbar's ERROR has FaultHeader with the value FaultMessage if the frame or its message is
// at fault, and not the destination or the broker. Sending the same again is then of no use.
const (
	FaultHeader  = "fault"
	FaultMessage = "message"
)

const annotationReplyTo = "x-opt-jms-reply-to"

// plainFields are the headers that are copied to and from a field of the message as they are.
var plainFields = [...]struct {
	header string
	field  message.Field
}{
	{"type", message.Subject},
	{"content-encoding", message.ContentEncoding},
	{"JMSXGroupID", message.GroupID},
	{"JMS_AMQP_REPLY_TO_GROUP_ID", message.ReplyToGroupID},
}

// isReserved reports whether a header means something to a broker or a client library,
// and so is never an application property, in either direction.
func isReserved(name []byte) bool {
	switch string(name) {
	case "destination", "destination-type", "receipt", "receipt-id", "transaction", "content-length", "content-type", "amq-msg-type",
		"persistent", "priority", "expires", "expiration", "timestamp", "correlation-id", "reply-to", MessageIDHeader, "_AMQ_DUPL_ID",
		"type", "content-encoding", "JMSXGroupID", "JMSXGroupSeq", "JMS_AMQP_REPLY_TO_GROUP_ID",
		"message-id", "subscription", "ack", "redelivered", "JMSXDeliveryCount", "JMSXUserID", "original-destination", "transformation-error":
		return true
	}
	return false
}
