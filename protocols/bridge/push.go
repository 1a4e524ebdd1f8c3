package bridge

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
)

// target is the remote end of a push.
type target interface {
	// room returns how many messages may be sent now, and awaitRoom waits until that is some.
	room() int
	awaitRoom(context.Context) error
	// send queues the forwarder's message. After a refusal it has sent nothing, and still works.
	send(*forwarder) error
	// outcomes waits for the outcome of the oldest message, and appends all that are known, in the
	// order of sending: nil if it is stored, a refusal, or else why it is not stored yet.
	// If the target is lost, its error is a refusal only if it points to a message as the cause.
	outcomes(dst []error) ([]error, error)
	// lost is closed when the connection has ended.
	lost() <-chan struct{}
}

// pusher is one attempt at a push. It is its consumer's core.Sink.
type pusher struct {
	bridge   *bridge
	conn     *jms.Connection
	consumer jms.Consumer
	to       target

	// taken is what the core has delivered into data. The last may be incomplete.
	taken   []taken
	data    []byte
	partial bool
	ended   error

	inFlight []core.Delivery // oldest first
	// allowed is how many may be in flight. It starts at 1 and grows with each that is stored, so that
	// a target that is still full reorders nothing, and a message that ends the connection can be told.
	allowed int

	stall         *time.Timer
	stallReported chan struct{}

	outcomes    []error
	settlements []core.Settlement
	counts      Counts
}

type taken struct {
	delivery core.Delivery
	ttl      uint32
	end      int
}

func (b *bridge) push(ctx context.Context, local *jms.Connection) (err error) {
	p := &pusher{bridge: b, conn: local, allowed: 1, stallReported: make(chan struct{}, 1)}
	p.stall = time.AfterFunc(math.MaxInt64, p.reportStall)
	p.stall.Stop()
	defer p.stall.Stop() // a panic may leave it running
	// The consumer comes first, so that a topic's messages are kept while the remote broker is down.
	p.consumer, err = local.Consume(jms.Request{
		Address: b.local.address(), Selector: b.Selector, Subscription: jms.Subscription{Name: b.Subscription, Durable: true},
	}, p)
	if err != nil {
		return err
	}
	err = p.run(ctx)
	p.giveBack() // not after a panic, which may leave a delivery in two lists or in none
	return err
}

// run connects to the target, and passes messages on until something fails.
func (p *pusher) run(ctx context.Context) (err error) {
	b := p.bridge
	if err := p.conn.Sync(); err != nil {
		return err
	}
	open := b.openAMQPTarget
	if b.isSTOMP() {
		open = b.openSTOMPTarget
	}
	var hangUp func()
	if p.to, hangUp, err = open(ctx); err != nil {
		return err
	}
	defer hangUp()
	b.connected()
	for err == nil {
		err = p.step(ctx)
	}
	// What the target stores meanwhile must not be sent again.
	for alive := true; alive && len(p.inFlight) > 0; {
		_, lost := p.collect()
		alive = lost == nil
	}
	p.settle()
	return err
}

// step passes on what it can, or else waits until there may be something.
func (p *pusher) step(ctx context.Context) error {
	p.stall.Reset(p.bridge.options.pacing.stall)
	idle, err := p.advance(ctx)
	if !p.stall.Stop() {
		<-p.stallReported
	}
	if p.counts != (Counts{}) && err == nil {
		p.bridge.flowing()
	}
	p.settle()
	if !idle {
		return err
	}
	// A short wait may be for the disk. A long one means that whatever was blocked has left the queue.
	var calm <-chan time.Time
	if p.bridge.report().State != Running {
		calm = time.After(p.bridge.options.pacing.rest)
	}
	select {
	case <-calm:
		p.bridge.flowing()
		return nil
	case <-p.bridge.wake:
		return nil
	case <-p.to.lost():
		return p.to.awaitRoom(ctx) // for the cause
	case <-ctx.Done():
		return ctx.Err()
	}
}

// advance sends what there is room for, and waits for the target if progress is up to it.
func (p *pusher) advance(ctx context.Context) (idle bool, err error) {
	room := min(p.to.room(), p.allowed-len(p.inFlight))
	p.consumer.Flow(uint32(max(room-len(p.taken), 0)), false)
	p.conn.Pump()
	p.conn.Drive(false)
	sent, err := p.sendTaken()
	switch err = cmp.Or(err, p.ended, ctx.Err()); {
	case err != nil:
		return false, err
	case len(p.inFlight) > 0:
		notStored, lost := p.collect()
		return false, cmp.Or(notStored, lost)
	case room == 0:
		return false, p.to.awaitRoom(ctx)
	}
	return sent == 0, nil
}

// reportStall tells of a target that says nothing, which is how some brokers say that they are full.
func (p *pusher) reportStall() {
	p.bridge.enter(Blocked, "the remote broker has stopped taking messages, and may be full")
	p.stallReported <- struct{}{}
}

// Room implements core.Sink.
func (p *pusher) Room() bool { return p.partial || len(p.data) < batchBytes }

// Deliver implements core.Sink.
func (p *pusher) Deliver(piece *core.Piece) {
	if piece.First {
		p.taken = append(p.taken, taken{delivery: piece.Delivery, ttl: piece.TTL})
		p.data = slices.Grow(p.data, int(piece.Size))
	}
	p.data, p.partial = append(p.data, piece.Data...), !piece.Last
	p.taken[len(p.taken)-1].end = len(p.data)
}

// Drained implements core.Sink.
func (p *pusher) Drained() {}

// Ended implements core.Sink.
func (p *pusher) Ended(why error) { p.ended = why }

// sendTaken passes on the messages that are whole, and returns how many it dealt with.
func (p *pusher) sendTaken() (n int, err error) {
	whole, start := len(p.taken), 0
	if p.partial {
		whole--
	}
	if whole > 0 {
		p.bridge.memory.hold(p.taken[whole-1].end)
		defer p.bridge.memory.release()
	}
	for ; n < whole; n++ {
		t := p.taken[n]
		if err = p.send(t, p.data[start:t.end]); err != nil {
			break
		}
		start = t.end
	}
	if p.bridge.forwarder.forget(); n > 0 {
		p.taken, p.data = slices.Delete(p.taken, 0, n), append(reuse(p.data), p.data[start:]...)
		for i := range p.taken {
			p.taken[i].end -= start
		}
	}
	return n, err
}

func (p *pusher) send(t taken, raw []byte) error {
	f := p.bridge.forwarder
	err := f.admit(raw)
	if err == nil {
		f.message.Header.TTL = t.ttl
		err = p.to.send(f)
	}
	if err == nil {
		p.inFlight = append(p.inFlight, t.delivery)
	} else if !p.conclude(t.delivery, err) {
		return err
	}
	return nil
}

// collect waits for outcomes. It returns why one of the messages must be sent again, and why the target is lost.
func (p *pusher) collect() (notStored, lost error) {
	p.outcomes, lost = p.to.outcomes(p.outcomes[:0])
	if _, final := errors.AsType[refusal](lost); final && p.allowed == 1 && len(p.outcomes) == 0 {
		p.outcomes = append(p.outcomes, lost)
	}
	for i, outcome := range p.outcomes {
		if !p.conclude(p.inFlight[i], outcome) {
			p.settlements = append(p.settlements, core.Settlement{Delivery: p.inFlight[i], Outcome: core.Release})
			notStored = cmp.Or[error](notStored, blocked{outcome})
		}
	}
	p.inFlight = slices.Delete(p.inFlight, 0, len(p.outcomes))
	p.allowed = min(p.allowed+len(p.outcomes), window)
	return notStored, lost
}

// conclude ends a delivery, unless its outcome means that it must be tried again.
func (p *pusher) conclude(delivery core.Delivery, outcome error) bool {
	s := core.Settlement{Delivery: delivery, Outcome: core.Complete}
	switch why, final := errors.AsType[refusal](outcome); {
	case outcome == nil:
		p.counts.Moved++
	case errors.Is(outcome, errEcho):
		p.counts.Echoes++
	case final:
		cause := core.Cause{Reason: why.reason, Description: p.bridge.describe(why)}
		s.Outcome, s.Details = core.Reject, &core.Details{Cause: cause}
		p.bridge.logAside(cause.Reason, cause.Description)
		p.counts.SetAside++
	default:
		return false
	}
	p.settlements = append(p.settlements, s)
	return true
}

func (p *pusher) settle() {
	if len(p.settlements) > 0 {
		p.conn.Settle(p.settlements, false)
		p.conn.Drive(false)
		p.bridge.count(p.counts)
		p.settlements, p.counts = p.settlements[:0], Counts{}
	}
}

// giveBack returns what has no outcome to its place in the queue, and counts nothing against it.
func (p *pusher) giveBack() {
	for _, t := range p.taken {
		p.inFlight = append(p.inFlight, t.delivery)
	}
	p.consumer.Close(p.inFlight, core.Orderly)
}
