package admin

import (
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/message"
)

// headRoom bounds what is shown of a message's properties and annotations.
const headRoom = 256 << 10

type messageView struct {
	Sequence      uint64         `json:"sequence"`
	State         string         `json:"state"`
	Enqueued      instant        `json:"enqueued"`
	Expires       instant        `json:"expires,omitzero"`
	LockedUntil   instant        `json:"lockedUntil,omitzero"`
	DeliveryCount uint32         `json:"deliveryCount"`
	Size          int            `json:"size"`
	DeadLetter    deadLetterView `json:"deadLetter,omitzero"`
	Headers       headers        `json:"headers"`
	Properties    values         `json:"properties"`
	Annotations   values         `json:"annotations"`
	Truncated     bool           `json:"truncated,omitempty"`
	Body          bodyView       `json:"body"`
	Error         string         `json:"error,omitempty"`
}

type deadLetterView struct {
	Reason      string `json:"reason,omitempty"`
	Description string `json:"description,omitempty"`
	Source      string `json:"source,omitempty"`
}

// headers are in requests and in replies.
type headers struct {
	MessageID        string  `json:"messageId,omitempty"`
	CorrelationID    string  `json:"correlationId,omitempty"`
	Subject          string  `json:"subject,omitempty"`
	To               string  `json:"to,omitempty"`
	ReplyTo          string  `json:"replyTo,omitempty"`
	ContentType      string  `json:"contentType,omitempty"`
	ContentEncoding  string  `json:"contentEncoding,omitempty"`
	SessionID        string  `json:"sessionId,omitempty"`
	ReplyToSessionID string  `json:"replyToSessionId,omitempty"`
	Durable          *bool   `json:"durable,omitempty"`
	Priority         *uint8  `json:"priority,omitempty"`
	TimeToLive       string  `json:"timeToLive,omitempty"`
	ScheduledFor     instant `json:"scheduledFor,omitzero"`
	Created          instant `json:"created,omitzero"`
}

func (h *headers) textFields() map[message.Field]*string {
	return map[message.Field]*string{
		message.MessageID: &h.MessageID, message.CorrelationID: &h.CorrelationID, message.Subject: &h.Subject, message.To: &h.To,
		message.ReplyTo: &h.ReplyTo, message.ContentType: &h.ContentType, message.ContentEncoding: &h.ContentEncoding,
		message.GroupID: &h.SessionID, message.ReplyToGroupID: &h.ReplyToSessionID,
	}
}

// viewMessage also returns about how many bytes it shows.
func (c *call) viewMessage(got core.Retrieved, bodyLimit int) (view messageView, shown int) {
	var m message.Message
	if err := m.Parse(got.Data); err != nil { // the broker checks only the start of a large message
		view.Error = err.Error()
		_ = m.ParseHead(got.Data) // show what there is
	}
	head, body := viewer{room: headRoom}, viewer{room: bodyLimit}
	view.Sequence, view.DeliveryCount, view.Size = got.Sequence, got.Count, len(got.Data)
	view.State = [...]string{core.Active: "active", core.Deferred: "deferred", core.Scheduled: "scheduled"}[got.State]
	view.Enqueued, view.Expires, view.LockedUntil = instant(got.Enqueued), instant(got.Expires), instant(got.LockedUntil)
	view.DeadLetter = deadLetterView{
		plainText(m.Property(core.PropertyDeadLetterReason)),
		plainText(m.Property(core.PropertyDeadLetterDescription)),
		plainText(m.Annotation(message.AnnotationDeadLetterSource)),
	}
	view.Headers, view.Properties, view.Annotations = c.viewHeaders(&m), head.named(m.Properties()), head.named(m.Annotations())
	view.Truncated, view.Body = head.truncated, bodyOf(&m).view(&body)
	return view, headRoom - head.room + bodyLimit - body.room
}

func (c *call) viewHeaders(m *message.Message) headers {
	created, _ := m.Field(message.CreationTime).Timestamp()
	h := headers{Durable: &m.Header.Durable, Priority: &m.Header.Priority, ScheduledFor: instant(m.ScheduledTime()), Created: instant(created)}
	for field, text := range h.textFields() {
		*text = plainText(m.Field(field))
	}
	if m.Header.TTL > 0 {
		h.TimeToLive = c.Spelling.ShowDuration(time.Duration(m.Header.TTL) * time.Millisecond)
	}
	return h
}
