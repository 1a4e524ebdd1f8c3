package admin

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/admin/scalar"
)

type newMessage struct {
	Headers    headers `json:"headers"`
	Properties values  `json:"properties"`
	Text       *string `json:"text"`
	Bytes      *string `json:"bytes"`
}

func (c *call) send() error {
	to, err := c.entity(core.RightSend)
	if err != nil {
		return err
	}
	var given newMessage
	if err := c.decode(&given, maxSendBytes); err != nil {
		return err
	}
	m, err := c.encode(&given, to.Spec().Kind)
	if err != nil {
		return err
	}
	if size := int64(len(m.Raw)); c.MaxMessageSize > 0 && size > c.MaxMessageSize {
		return core.Errorf(core.TooLarge, "the message has %d bytes, and the broker takes at most %d", size, c.MaxMessageSize)
	}
	client := c.Broker.Connect("", func() {})
	defer client.Close()
	err = c.sendWatched(client, []core.Send{{To: to, Message: *m}})
	client.Drive(true)
	if err := cmp.Or(err, client.Sync()); err != nil {
		return err
	}
	return c.reply(http.StatusOK, map[string]string{"messageId": given.Headers.MessageID})
}

func (c *call) sendWatched(client *core.Client, sends []core.Send) error {
	watched, err := c.Watchers.Open(client, jms.Peer{Protocol: "http", Address: c.request.RemoteAddr}, "", nil)
	if watched != nil {
		defer watched.Closed()
		_, err = watched.SendAll(nil, sends)
	} else if err == nil {
		_, err = client.SendAll(sends)
	}
	return err
}

// encode makes the message, and fills in the headers that were left out. Text goes in a data section,
// which is all that the Azure SDKs read, with the annotation that makes it a TextMessage to JMS and STOMP.
func (c *call) encode(given *newMessage, to core.Kind) (*message.Message, error) {
	body, kind, err := given.body()
	if err != nil {
		return nil, err
	}
	draft := message.Draft{
		Annotations: message.JMSAnnotations(to == core.KindTopic, kind), BodyType: encoding.DescData, Body: encoding.AppendBinary(nil, body),
	}
	if err := c.setHeaders(&draft, &given.Headers); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(given.Properties)) {
		value, err := given.Properties.read(name)
		if err != nil {
			return nil, err
		}
		draft.Properties = append(draft.Properties, message.Entry{Key: name, Value: value})
	}
	var m message.Message
	if err := m.Parse(draft.Append(nil)); err != nil {
		return nil, invalid("%v", err)
	}
	if len(m.Head()) >= core.ChunkSize {
		return nil, core.Errorf(core.TooLarge, "the headers and properties must have less than %d bytes", core.ChunkSize)
	}
	return &m, nil
}

func (m *newMessage) body() ([]byte, message.JMSMessageType, error) {
	switch {
	case m.Text != nil && m.Bytes != nil:
		return nil, 0, invalid(`a message has only one of "text" and "bytes"`)
	case m.Text != nil:
		return []byte(*m.Text), message.JMSTextMessage, nil
	case m.Bytes == nil:
		return nil, message.JMSTextMessage, nil
	}
	data, err := base64.StdEncoding.DecodeString(*m.Bytes)
	if err != nil {
		return nil, 0, invalid(`"bytes" must be in base64: %v`, err)
	}
	return data, message.JMSBytesMessage, nil
}

func (c *call) setHeaders(draft *message.Draft, h *headers) error {
	draft.Header = &message.Header{Durable: h.Durable == nil || *h.Durable, Priority: *cmp.Or(h.Priority, new(uint8(message.DefaultPriority)))}
	if draft.Header.Priority > message.MaxPriority {
		return invalid("the priority must be from 0 to %d", message.MaxPriority)
	}
	if h.TimeToLive != "" {
		ttl, err := c.Spelling.ReadDuration("timeToLive", h.TimeToLive)
		if err != nil {
			return invalid("%v", err)
		}
		draft.Header.TTL = uint32(ttl.Milliseconds())
	}
	if h.ScheduledFor != 0 {
		draft.Annotations = append(draft.Annotations,
			message.Entry{Key: message.AnnotationScheduledTime, Value: encoding.AppendTimestamp(nil, int64(h.ScheduledFor))})
	}
	h.MessageID, h.Created = cmp.Or(h.MessageID, "ID:"+rand.Text()), cmp.Or(h.Created, instant(time.Now().UnixMilli()))
	draft.Fields[message.CreationTime] = encoding.AppendTimestamp(nil, int64(h.Created))
	for field, text := range h.textFields() {
		switch isSymbol := field == message.ContentType || field == message.ContentEncoding; {
		case *text == "":
		case !isSymbol:
			draft.Fields[field] = encoding.String(*text)
		case scalar.IsASCII(*text):
			draft.Fields[field] = encoding.Symbol(*text)
		default:
			return invalid("the %s must be ASCII", field)
		}
	}
	return nil
}
