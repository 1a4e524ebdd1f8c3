package bridge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"time"

	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/stomp/client"
	"github.com/busbar-mq/busbar/protocols/stomp/convert"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

type stompSource struct {
	conn    *client.Conn
	dialect dialect
	id      string // of the subscription
	browse  bool
	mark    []byte // of the remote end

	unread []frame.Frame  // what came with the subscription's receipt, or ends the messages
	held   []*frame.Frame // the messages of the batch
	batch  []arrival
	acked  int

	encoder         convert.Encoder
	data, messageID []byte
	out             []byte
	replyHeader     string
	replyTo         jms.Address
}

func (b *bridge) openSTOMPSource(ctx context.Context) (source, func(), error) {
	conn, hangUp, err := b.dialSTOMP(ctx)
	if err != nil {
		return nil, nil, err
	}
	s := &stompSource{conn: conn, dialect: dialectOf(conn.Server), id: cmp.Or(b.Subscription, b.Name), browse: b.Mode == Copy, mark: b.forwarder.from}
	if err := s.subscribe(ctx, b); err != nil {
		hangUp()
		return nil, nil, err
	}
	return s, hangUp, nil
}

func (s *stompSource) subscribe(ctx context.Context, b *bridge) error {
	// A broker ignores a header that it does not know, and would then give away the wrong messages.
	if s.browse && s.dialect != classicDialect && s.dialect != busbarDialect {
		return fmt.Errorf("%.100q is not known to browse over STOMP: copy over AMQP instead", s.conn.Server)
	}
	if b.Selector != "" && s.dialect == rabbitDialect {
		return fmt.Errorf("%.100q has no selectors over STOMP", s.conn.Server)
	}
	out := b.appendDestination(frame.AppendCommand(nil, frame.Subscribe), s.conn, "subscription-type")
	add := func(name, value string) { out = frame.AppendHeader(out, s.conn.Version, name, value) }
	add("id", s.id)
	add("ack", "client")
	add("receipt", "subscribed")
	if b.Selector != "" {
		add("selector", b.Selector)
	}
	if s.browse {
		add("browser", "true")
	}
	switch {
	case b.remote.topic && s.dialect == rabbitDialect:
		add("durable", "true")
		add("auto-delete", "false")
	case b.remote.topic:
		add("activemq.subscriptionName", b.Subscription)
	}
	switch {
	case s.browse:
		out = frame.AppendNumber(out, "activemq.prefetchSize", math.MaxInt32)
	case s.dialect == artemisDialect:
		out = frame.AppendNumber(out, "consumer-window-size", batchBytes)
	case s.dialect == rabbitDialect:
		out = frame.AppendNumber(out, "prefetch-count", window)
	default:
		out = frame.AppendNumber(out, "activemq.prefetchSize", window)
	}
	err := s.conn.Write(frame.AppendBody(out, ""))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, setUpTime, errSetUpTime)
	defer cancel()
	if s.unread, err = s.conn.Read(ctx); err == nil && s.unread[0].Command == frame.Error {
		return client.ErrorOf(&s.unread[0])
	}
	return err
}

func (s *stompSource) receive(ctx context.Context) (_ []arrival, err error) {
	clear(s.batch) // so that a large message is not kept during the wait
	clear(s.held)
	s.batch, s.held, s.acked, s.data = s.batch[:0], s.held[:0], 0, reuse(s.data)
	for len(s.batch) == 0 {
		if len(s.unread) == 0 {
			if s.unread, err = s.conn.Read(ctx); err != nil {
				return nil, err
			}
		}
		for now := time.Now().UnixMilli(); len(s.unread) > 0; s.unread = s.unread[1:] {
			f := &s.unread[0]
			switch end := s.ending(f); {
			case end != nil && len(s.batch) == 0:
				return nil, end
			case end != nil:
				return s.batch, nil
			case f.Command == frame.Message:
				s.batch, s.held = append(s.batch, s.convert(f, now)), append(s.held, f)
			}
		}
	}
	return s.batch, nil
}

// Classic finds the message of an ACK by parsing its ID, so one with another form would be stored and come back for ever.
var (
	classicID    = regexp.MustCompile(`:-?\d+:-?\d+:\d+$`)
	errForeignID = errors.New("ActiveMQ Classic cannot acknowledge over STOMP a message that was given its ID over AMQP: pull over AMQP instead")
)

// ending returns why no more messages will come, if that is what a frame says.
func (s *stompSource) ending(f *frame.Frame) error {
	if f.Command == frame.Error {
		return client.ErrorOf(f)
	}
	if s.browse && len(f.Body) == 0 && string(f.Get("browser")) == "end" {
		return errBrowsed
	}
	if !s.browse && s.dialect == classicDialect && f.Command == frame.Message && !classicID.Match(f.Get("message-id")) {
		return errForeignID
	}
	return nil
}

func (s *stompSource) convert(f *frame.Frame, now int64) arrival {
	if header := f.Get("reply-to"); string(header) != s.replyHeader {
		var err error
		s.replyHeader = string(header)
		if s.replyTo, err = convert.ParseDestination(s.replyHeader); err != nil { // it still means something where it came from
			s.replyTo = jms.Address{Name: s.replyHeader}
		}
	}
	start := len(s.data)
	data, fault := s.encoder.Append(s.data, f, &convert.Envelope{ID: s.stableID(f), ReplyTo: s.replyTo, Now: now})
	if fault != nil {
		data = frame.AppendCommand(s.data, f.Command)
		for _, h := range f.Headers {
			data = frame.AppendHeader(data, frame.V12, h.Name, h.Value)
		}
		data = frame.AppendBody(data, f.Body)
	}
	s.data = data
	return arrival{data[start:], fault}
}

// stableID returns an ID that a message has each time that it is delivered, and that no other has.
func (s *stompSource) stableID(f *frame.Frame) []byte {
	id := f.Get("message-id")
	if s.dialect != artemisDialect {
		return id
	}
	if native := f.Get("NATIVE_MESSAGE_ID"); len(native) > 0 { // its sender spoke AMQP
		return native
	}
	// Artemis writes CONSUMER,NUMBER, and numbers only the messages of one store.
	s.messageID = append(append(append(s.messageID[:0], "ID:"...), s.mark...), '-')
	s.messageID = append(s.messageID, id[bytes.IndexByte(id, ',')+1:]...)
	s.messageID = append(append(s.messageID, '-'), f.Get("timestamp")...)
	return s.messageID
}

func (s *stompSource) acknowledge(n int) {
	if n == 0 {
		return
	}
	s.acked += n
	last, version := s.held[s.acked-1], s.conn.Version // its acknowledgement covers those before it
	s.out = frame.AppendCommand(s.out[:0], frame.Ack)
	if version == frame.V12 {
		s.out = frame.AppendHeader(s.out, version, "id", last.Any("ack", "message-id"))
	} else {
		s.out = frame.AppendHeader(s.out, version, "message-id", last.Get("message-id"))
		s.out = frame.AppendHeader(s.out, version, "subscription", s.id)
	}
	s.out = frame.AppendBody(s.out, "")
	_ = s.conn.Write(s.out) // receive reports a lost connection
}
