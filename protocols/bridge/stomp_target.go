package bridge

import (
	"context"
	"regexp"
	"time"

	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/stomp/client"
	"github.com/busbar-mq/busbar/protocols/stomp/convert"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

// writeSize is how much output gathers before it is written without a wait for outcomes.
const writeSize = 128 << 10

var withoutTrail = message.Amendment("").WithProperty(trailHeader, nil)

// stompTarget asks for a receipt for each message, named by the message's number.
type stompTarget struct {
	conn       *client.Conn
	opening    []byte // what each frame starts with
	idProperty string
	renderer   convert.Renderer
	out        []byte
	amended    []byte

	sent, reported int64
	answers        [window]stompAnswer // a ring
	failure        error
}

type stompAnswer struct {
	known bool
	err   error
}

func (b *bridge) openSTOMPTarget(ctx context.Context) (target, func(), error) {
	conn, hangUp, err := b.dialSTOMP(ctx)
	if err != nil {
		return nil, nil, err
	}
	return &stompTarget{
		conn: conn, opening: b.appendDestination(frame.AppendCommand(nil, frame.Send), conn, "destination-type"),
		idProperty: b.IDProperty, renderer: convert.Renderer{Version: conn.Version},
	}, hangUp, nil
}

func (t *stompTarget) lost() <-chan struct{} { return t.conn.Done() }

func (t *stompTarget) room() int {
	select {
	case <-t.conn.Done():
		return 0
	default:
		return window - int(t.sent-t.reported)
	}
}

func (t *stompTarget) awaitRoom(ctx context.Context) error {
	for t.failure == nil && t.room() == 0 {
		t.read(ctx)
	}
	return t.failure
}

func (t *stompTarget) send(f *forwarder) error {
	m, version := &f.message, t.conn.Version
	raw := m.Raw
	if m.Property(trailHeader) != nil { // brokers disagree on which of two headers counts
		t.amended = withoutTrail.Apply(reuse(t.amended), raw)
		raw = t.amended
	}
	t.renderer.Load(raw, int64(len(raw)))
	defer t.renderer.Release()
	out := frame.AppendNumber(append(t.out, t.opening...), "receipt", t.sent)
	out = frame.AppendHeader(out, version, trailHeader, f.trail)
	if id := t.renderer.ID(); len(id) > 0 {
		out = frame.AppendHeader(out, version, convert.MessageIDHeader, id)
		if t.idProperty != "" {
			out = frame.AppendHeader(out, version, t.idProperty, id)
		}
	}
	if !f.message.ResentHeader().Durable { // Busbar's default is the opposite of other brokers'
		out = frame.AppendHeader(out, version, "persistent", "false")
	}
	expires := m.AbsoluteExpiry()
	if m.Header.TTL != 0 {
		expires = time.Now().UnixMilli() + int64(m.Header.TTL)
	}
	t.out = append(t.renderer.AppendContent(out, expires), frame.End...)
	if t.sent++; len(t.out) >= writeSize {
		t.flush()
	}
	return nil
}

func (t *stompTarget) flush() {
	if len(t.out) > 0 {
		_ = t.conn.Write(t.out) // reading tells the cause
		t.out = reuse(t.out)
	}
}

func (t *stompTarget) outcomes(dst []error) ([]error, error) {
	t.flush()
	for t.failure == nil && !t.answers[t.reported%window].known {
		t.read(context.Background())
	}
	for ; t.answers[t.reported%window].known; t.reported++ {
		dst = append(dst, t.answers[t.reported%window].err)
		t.answers[t.reported%window] = stompAnswer{}
	}
	return dst, t.failure
}

func (t *stompTarget) read(ctx context.Context) {
	frames, err := t.conn.Read(ctx)
	for i := range frames {
		f := &frames[i]
		var outcome error
		if f.Command == frame.Error {
			outcome = judge(f, dialectOf(t.conn.Server))
		} else if f.Command != frame.Receipt { // a reply-to can subscribe, and a reply may have any header
			continue
		}
		if n, ok := frame.Number(f.Get("receipt-id")); ok && n >= t.reported && n < t.sent {
			t.answers[n%window] = stompAnswer{true, outcome}
		} else if outcome != nil {
			err = outcome
		}
	}
	t.failure = err
}

// aboutTheMessage matches what ActiveMQ's brokers, whose errors have no codes, say of a message that they will never take.
var aboutTheMessage = regexp.MustCompile(`maximum (data length|frame size|header length|number of headers)\b.* exceeded|For input string`)

// judge reads an ERROR. Unless it is known to be about the message it is taken to be the target's, which costs no message.
func judge(f *frame.Frame, from dialect) error {
	err := client.ErrorOf(f)
	final := string(f.Get(convert.FaultHeader)) == convert.FaultMessage
	if from != busbarDialect {
		final = aboutTheMessage.MatchString(err.Text)
	}
	if final {
		return refused(err)
	}
	return err
}
