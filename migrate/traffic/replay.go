package traffic

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

// Choice says what becomes of messages that cannot go back to just where they were.
type Choice uint8

// The choices. Undecided makes such a message an error.
const (
	Undecided Choice = iota
	Send
	Skip
)

// The errors for a message whose Choice is Undecided.
var (
	ErrDeadLetter   = errors.New("this is a dead letter, which can only be sent as an ordinary message")
	ErrSubscription = errors.New("this is a subscription's message, which can only be sent to the whole topic")
)

// ReplayOptions say how a file is sent.
type ReplayOptions struct {
	// To, if it has a name, takes every message in place of its own queue or topic.
	To Place
	// Speed is 1 for the original pace, 2 for twice that, and 0 for flat out.
	Speed float64
	// Renew moves the times at which a message is due and expires forward by its age.
	Renew bool
	// Untyped does not tell the broker whether a name is that of a queue or of a topic.
	Untyped                    bool
	DeadLetters, Subscriptions Choice
	// Progress, unless nil, is told after each message how many have been dealt with.
	Progress func(int64)
}

// Replayed counts what became of a file's messages.
type Replayed struct {
	Confirmed int64 `json:"confirmed"`
	// Skipped are those left out by choice, and those for temporary destinations, which ended with their connections.
	Skipped int64 `json:"skipped"`
	// Expired were sent with an expiry time that had passed, so the broker will not deliver them.
	Expired int64 `json:"expired"`
}

// admit parses a message, and reports whether it is to be sent.
func (o *ReplayOptions) admit(e *Entry, m *message.Message) (bool, error) {
	isDead, isCopy, hasTarget := e.State == DeadLetter, e.Place.Subscription != "", o.To.Name != ""
	switch {
	case isDead && o.DeadLetters == Skip, isCopy && o.Subscriptions == Skip, jms.IsTemporary(e.Place.Name) && !hasTarget:
		return false, nil
	case isDead && o.DeadLetters == Undecided:
		return false, ErrDeadLetter
	case isCopy && o.Subscriptions == Undecided && !hasTarget:
		return false, ErrSubscription
	case o.Speed > 0 && e.Time == 0:
		return false, errors.New("it has no time, so it has no original pace")
	case o.Renew && e.Time == 0:
		return false, errors.New("it has no time, so it has no age to be renewed by")
	}
	return true, m.Parse(e.Message)
}

// Check reads a file to its end and returns how many messages it has, or what would stop its replay part of the way.
func (o *ReplayOptions) Check(ctx context.Context, r *Reader) (count int64, err error) {
	var m message.Message
	for ; ctx.Err() == nil; count++ {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			return count, nil
		} else if err != nil {
			return 0, err
		}
		if _, err := o.admit(e, &m); err != nil {
			return 0, r.blame(err)
		}
	}
	return 0, context.Cause(ctx)
}

type replayer struct {
	ReplayOptions
	outlets

	began     time.Time
	firstTime int64

	parsed      message.Message
	annotations []message.Entry
	buffer      []byte
	result      Replayed
}

// Replay sends a file's messages in order, and returns once the broker has confirmed them all. It
// stops when it learns of a refusal, by when later ones may have been taken. The counts are good then too.
func Replay(ctx context.Context, conn *client.Conn, r *Reader, o ReplayOptions) (Replayed, error) {
	p := &replayer{ReplayOptions: o, outlets: outlets{conn: conn, open: map[Place]*outlet{}}}
	for _, name := range brokerAnnotations {
		p.annotations = append(p.annotations, message.Entry{Key: name})
	}
	err := cmp.Or(p.sendAll(ctx, r), p.awaitAll(ctx))
	p.result.Confirmed = p.confirmed
	return p.result, err
}

func (p *replayer) sendAll(ctx context.Context, r *Reader) error {
	for count := int64(1); ctx.Err() == nil; count++ {
		if r.in.Buffered() == 0 { // the next line of a pipe may be long in coming
			_ = p.conn.Flush() // the senders report a lost connection
		}
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		wanted, err := p.admit(e, &p.parsed)
		if err != nil {
			return r.blame(err)
		}
		if !wanted {
			p.result.Skipped++
		} else if err := p.sendInTime(ctx, e, r.Line()); err != nil {
			return err
		}
		if p.Progress != nil {
			p.Progress(count)
		}
	}
	return context.Cause(ctx)
}

func (p *replayer) sendInTime(ctx context.Context, e *Entry, line int64) error {
	to := p.To
	if to.Name == "" {
		to = Place{Name: e.Place.Name, Topic: e.Place.Topic}
	}
	o, err := p.outletTo(ctx, to, p.Untyped)
	if err != nil {
		return err
	}
	if err := p.keepPace(ctx, e.Time); err != nil {
		return err
	}
	return p.send(ctx, o, p.prepare(e), line)
}

// longPause is one that has room for a wait for confirmations, so that a slow replay hears of a refusal soon.
const longPause = 100 * time.Millisecond

// keepPace waits until a message is due. Each counts from the first, so that delays do not add up.
func (p *replayer) keepPace(ctx context.Context, sent int64) error {
	if p.Speed == 0 {
		return nil
	}
	if p.began.IsZero() {
		p.began, p.firstTime = time.Now(), sent
	}
	due := p.began.Add(time.Duration(min(max(float64(sent-p.firstTime), 0)*float64(time.Millisecond)/p.Speed, math.MaxInt64/2)))
	var err error
	switch wait := time.Until(due); {
	case wait <= 0:
		return nil
	case wait < longPause:
		err = p.conn.Flush()
	default:
		err = p.awaitAll(ctx)
	}
	if err != nil {
		return err
	}
	select {
	case <-time.After(time.Until(due)):
	case <-p.conn.Done(): // the send says why
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// prepare returns the parsed message as it is to be sent.
func (p *replayer) prepare(e *Entry) []byte {
	m, now := &p.parsed, time.Now().UnixMilli()
	if p.Renew {
		if later := renewal(m, now-e.Time); later != "" {
			_ = m.Parse(later.Apply(nil, m.Raw)) // it has been parsed before
		}
	}
	if expiry := m.AbsoluteExpiry(); expiry != 0 && expiry <= now {
		p.result.Expired++
	}
	p.buffer = m.AppendResent(p.buffer[:0], p.annotations)
	return p.buffer
}

// renewal moves a message's deadlines by its age, in milliseconds.
func renewal(m *message.Message, age int64) (later message.Amendment) {
	moved := func(at int64) int64 { return at + min(age, math.MaxInt64-at) }
	if at := m.AbsoluteExpiry(); at > 0 {
		later = later.WithField(message.AbsoluteExpiryTime, encoding.AppendTimestamp(nil, moved(at)))
	}
	if at := m.DeliveryTime(); at > 0 {
		later = later.WithAnnotation(message.AnnotationDeliveryTime, encoding.AppendLong(nil, moved(at)))
	}
	if at := m.ScheduledTime(); at > 0 {
		later = later.WithAnnotation(message.AnnotationScheduledTime, encoding.AppendTimestamp(nil, moved(at)))
	}
	return later
}
