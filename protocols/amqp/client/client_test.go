package client

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

// peer plays a broker from a script.
type peer struct {
	t    *testing.T
	conn net.Conn
}

// peerChannel differs from the client's channel, as it may with a real broker.
const peerChannel = 9

var orders = Destination{Address: "orders"}

// serve runs script against one connection, and returns the address to dial.
func serve(t *testing.T, script func(*peer)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		conn, err := listener.Accept()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		p := &peer{t, conn}
		p.check(conn.SetDeadline(time.Now().Add(30 * time.Second)))
		script(p)
	}()
	t.Cleanup(func() { <-done; listener.Close() })
	return listener.Addr().String()
}

// connect runs script once the connection is open, then answers the client's close.
func connect(t *testing.T, open frame.Open, script func(*peer)) *Conn {
	t.Helper()
	conn, err := Dial(t.Context(), "amqp://"+serve(t, func(p *peer) {
		p.logIn(frame.SASLOK)
		p.read(frame.HeaderSize)
		p.expect(&frame.Open{})
		p.write(open.Append([]byte(frame.HeaderAMQP)))
		script(p)
		for (frame.Frame{Body: p.next()}).Performative() != encoding.DescClose {
			continue
		}
		_, _ = p.conn.Write((&frame.Close{}).Append(nil)) // the client may have gone, if the script closed first
	}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func (p *peer) check(err error) {
	if err != nil {
		p.t.Errorf("scripted broker: %v", err)
		runtime.Goexit()
	}
}

func (p *peer) read(n int) []byte {
	b := make([]byte, n)
	_, err := io.ReadFull(p.conn, b)
	p.check(err)
	return b
}

func (p *peer) write(b []byte) {
	_, err := p.conn.Write(b)
	p.check(err)
}

func (p *peer) next() (body []byte) {
	return p.read(int(binary.BigEndian.Uint32(p.read(frame.HeaderSize))) - frame.HeaderSize)
}

func (p *peer) expect(into interface{ Decode([]byte) error }) { p.check(into.Decode(p.next())) }

func (p *peer) send(f interface{ Append([]byte, uint16) []byte }) {
	p.write(f.Append(nil, peerChannel))
}

func (p *peer) logIn(code frame.SASLCode) (choice frame.SASLInit) {
	p.read(frame.HeaderSize)
	p.write((&frame.SASLMechanisms{Mechanisms: []string{"PLAIN", "ANONYMOUS"}}).Append([]byte(frame.HeaderSASL)))
	p.expect(&choice)
	p.write((&frame.SASLOutcome{Code: code}).Append(nil))
	return choice
}

// attach answers a begin and an attach, after change has had its say.
func (p *peer) attach(window uint32, change func(*frame.Attach)) {
	var attach frame.Attach
	p.expect(&frame.Begin{})
	p.expect(&attach)
	attach.Role = !attach.Role
	if change != nil {
		change(&attach)
	}
	p.send(&frame.Begin{RemoteChannel: frame.Some(0), IncomingWindow: window})
	p.send(&attach)
}

func (p *peer) grant(framesSeen, window, credit uint32) {
	p.send(&frame.Flow{NextIncomingID: frame.Some(framesSeen), IncomingWindow: window, Handle: frame.Some(0), LinkCredit: frame.Some(credit)})
}

func (p *peer) settle(first, last uint32, state frame.State) {
	p.send(&frame.Disposition{Role: frame.RoleReceiver, First: first, Last: frame.Some(last), Settled: true, State: state})
}

// expectSilence proves that the client has queued nothing, by having it echo a flow.
func (p *peer) expectSilence(framesSeen uint32) {
	p.send(&frame.Flow{NextIncomingID: frame.Some(framesSeen), Handle: frame.Some(0), Echo: true})
	p.expect(&frame.Flow{})
}

func (p *peer) deliver(t frame.Transfer, payload string) {
	p.write(t.Append(nil, peerChannel, nil, []byte(payload)))
}

func (p *peer) expectOutcome(id uint32, kind frame.StateKind) {
	var d frame.Disposition
	if p.expect(&d); d.First != id || d.State.Kind != kind || !d.Settled {
		p.t.Errorf("got %+v, want delivery %d %s", d, id, kind)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantCondition(t *testing.T, err error, condition string) {
	t.Helper()
	if reason, ok := errors.AsType[*frame.Error](err); !ok || reason.Condition != condition || !strings.Contains(err.Error(), "because") {
		t.Errorf("got %v, want %s with its description", err, condition)
	}
}

var accepted = frame.State{Kind: frame.StateAccepted}

func TestPasswordsStayOutOfErrors(t *testing.T) {
	for _, url := range []string{"amqp://u:secret/x@127.0.0.1", "amqp://u:1#secret@127.0.0.1", "amqp://u:secret%zz@127.0.0.1", "u:secret@127.0.0.1", "http://u:secret@127.0.0.1"} {
		if _, err := Dial(t.Context(), url); !errors.Is(err, ErrURL) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", url, err)
		}
	}
	address := serve(t, func(p *peer) {
		if choice := p.logIn(frame.SASLAuth); string(choice.InitialResponse) != "\x00u\x00secret/" {
			t.Errorf("logged in with %+v", choice)
		}
	})
	if _, err := Dial(t.Context(), "amqp://u:secret%2F@"+address); !errors.Is(err, ErrLogin) || strings.Contains(err.Error(), "secret") {
		t.Errorf("refused login: %v", err)
	}
}

func TestOtherProtocol(t *testing.T) {
	address := serve(t, func(p *peer) { p.read(frame.HeaderSize); p.write([]byte("HTTP/1.1 400")) })
	if _, err := Dial(t.Context(), "amqp://"+address); !errors.Is(err, errNotAMQP) {
		t.Error(err)
	}
}

func TestHeartbeats(t *testing.T) {
	beats := make(chan []byte, 1)
	conn := connect(t, frame.Open{IdleTimeout: 20}, func(p *peer) { defer close(beats); beats <- p.next() })
	if body := <-beats; len(body) > 0 {
		t.Errorf("an idle client sent %x", body)
	}
	if err := conn.Close(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestLargeMessageKeepsToFrameSizeAndSessionWindow(t *testing.T) {
	message := bytes.Repeat([]byte("0123456789"), 300)
	conn := connect(t, frame.Open{MaxFrameSize: 512}, func(p *peer) {
		p.attach(0, nil)
		var got []byte
		for part, n := (frame.Transfer{More: true}), uint32(0); part.More; n++ {
			p.expectSilence(n)
			p.grant(n, 1, 1)
			body := p.next()
			if p.check(part.Decode(body)); len(body) > 512-frame.HeaderSize {
				t.Errorf("a frame body of %d bytes", len(body))
			}
			got = append(got, part.Payload...)
		}
		if !bytes.Equal(got, message) {
			t.Errorf("received %q", got)
		}
		p.settle(0, 0, accepted)
	})
	sender := must(conn.NewSender(t.Context(), orders, 1))
	if err := errors.Join(sender.Send(t.Context(), message), sender.Wait(t.Context())); err != nil {
		t.Error(err)
	}
}

func TestConfirmationsOutOfOrderAndARejection(t *testing.T) {
	conn := connect(t, frame.Open{}, func(p *peer) {
		p.attach(100, nil)
		p.grant(0, 100, 100)
		for range 4 {
			p.expect(&frame.Transfer{})
		}
		p.settle(3, 1000, accepted)
		p.settle(1, 1, accepted)
		p.settle(math.MaxUint32-5, 0, accepted)
		p.settle(2, 2, frame.State{Kind: frame.StateRejected, Error: frame.Errorf(frame.CondResourceLimitExceeded, "because")})
	})
	sender := must(conn.NewSender(t.Context(), orders, 4))
	for range 4 {
		if err := sender.Send(t.Context(), []byte("m")); err != nil {
			t.Fatal(err)
		}
	}
	wantCondition(t, sender.Wait(t.Context()), frame.CondResourceLimitExceeded)
	if n := sender.Confirmed(); n != 2 {
		t.Errorf("%d confirmed, want 2", n)
	}
}

func TestRefusedLink(t *testing.T) {
	conn := connect(t, frame.Open{}, func(p *peer) {
		p.attach(0, func(a *frame.Attach) { a.Target = nil })
		p.send(&frame.Detach{Closed: true, Error: frame.Errorf(frame.CondNotFound, "because")})
		p.expect(&frame.Detach{})
	})
	_, err := conn.NewSender(t.Context(), orders, 1)
	wantCondition(t, err, frame.CondNotFound)
}

func TestForcedCloseEndsAWait(t *testing.T) {
	conn := connect(t, frame.Open{}, func(p *peer) {
		p.attach(0, nil)
		p.expect(&frame.Flow{})
		p.write((&frame.Close{Error: frame.Errorf(frame.CondConnectionForced, "because")}).Append(nil))
	})
	_, err := must(conn.NewReceiver(t.Context(), orders, ReceiverOptions{})).Receive(t.Context())
	wantCondition(t, err, frame.CondConnectionForced)
}

func TestAnEndThatComesWithACloseEndsAWait(t *testing.T) {
	conn := connect(t, frame.Open{}, func(p *peer) {
		p.attach(0, nil)
		p.expect(&frame.Flow{})
		end := (&frame.End{Error: frame.Errorf(frame.CondInternalError, "because")}).Append(nil, peerChannel)
		p.write((&frame.Close{}).Append(end))
	})
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	_, err := must(conn.NewReceiver(ctx, orders, ReceiverOptions{})).Receive(ctx)
	wantCondition(t, err, frame.CondInternalError)
}

func TestDroppedSelectorIsAnError(t *testing.T) {
	conn := connect(t, frame.Open{}, func(p *peer) {
		p.attach(0, func(a *frame.Attach) { a.Source.Filters = nil })
		p.expect(&frame.Detach{})
		p.send(&frame.Detach{Closed: true})
		p.expect(&frame.End{})
		p.send(&frame.End{})
	})
	if _, err := conn.NewReceiver(t.Context(), orders, ReceiverOptions{Selector: "a = 1"}); !errors.Is(err, ErrNoSelectors) {
		t.Error(err)
	}
}

func TestReceiveAssemblesMessagesAndReleasesTheRest(t *testing.T) {
	conn := connect(t, frame.Open{}, func(p *peer) {
		p.attach(0, func(a *frame.Attach) { a.InitialDeliveryCount = frame.Some(math.MaxUint32) })
		var flow frame.Flow
		if p.expect(&flow); flow.LinkCredit.Value != 100 || flow.DeliveryCount.Value != math.MaxUint32 {
			t.Errorf("credit given as %+v", flow)
		}
		p.deliver(frame.Transfer{DeliveryID: frame.Some(0), More: true}, "never")
		p.deliver(frame.Transfer{More: true, Aborted: true}, "")
		p.write((&frame.Transfer{DeliveryID: frame.Some(2), More: true}).Append(
			(&frame.Transfer{DeliveryID: frame.Some(1)}).Append(nil, peerChannel, nil, []byte("whole")), peerChannel, nil, []byte("in ")))
		p.expectOutcome(1, frame.StateAccepted)
		p.deliver(frame.Transfer{}, "parts")
		p.expectOutcome(2, frame.StateAccepted)
		p.expect(&frame.Detach{})
		p.deliver(frame.Transfer{DeliveryID: frame.Some(3)}, "late")
		p.send(&frame.Detach{Closed: true})
		p.expectOutcome(3, frame.StateReleased)
		p.expect(&frame.End{})
		p.send(&frame.End{})
	})
	receiver := must(conn.NewReceiver(t.Context(), orders, ReceiverOptions{Prefetch: 100}))
	for _, want := range []string{"whole", "in parts"} {
		batch := must(receiver.Receive(t.Context()))
		if len(batch) != 1 || string(batch[0].Message) != want {
			t.Errorf("received %+v, want %q", batch, want)
		}
		receiver.Accept(batch...)
	}
	if err := receiver.Close(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestTrackingSenderReportsEachOutcomeInOrder(t *testing.T) {
	conn := connect(t, frame.Open{}, func(p *peer) {
		p.attach(100, nil)
		p.grant(0, 100, 100)
		for range 3 {
			p.expect(&frame.Transfer{})
		}
		p.settle(2, 2, accepted)
		p.settle(1, 1, frame.State{Kind: frame.StateReleased})
		p.settle(0, 0, frame.State{Kind: frame.StateRejected, Error: frame.Errorf(frame.CondDecodeError, "because")})
	})
	sender := must(conn.NewTrackingSender(t.Context(), orders, 3))
	for range 3 {
		if err := sender.Send(t.Context(), []byte("m")); err != nil {
			t.Fatal(err)
		}
	}
	outcomes := must(sender.Outcomes(t.Context(), nil))
	if len(outcomes) != 3 {
		t.Fatalf("got %v", outcomes)
	}
	wantCondition(t, outcomes[0], frame.CondDecodeError)
	if refusal, ok := errors.AsType[*Refusal](outcomes[1]); !ok || refusal.Outcome != frame.StateReleased || outcomes[2] != nil {
		t.Errorf("got %v", outcomes)
	}
	if room := sender.Room(); room != 3 {
		t.Errorf("room for %d afterwards", room)
	}
}

func TestDurableSubscriptionWithTheBrokersPrefix(t *testing.T) {
	conn := connect(t, frame.Open{Properties: frame.Fields{"topic-prefix": encoding.String("topic://")}}, func(p *peer) {
		p.attach(0, func(a *frame.Attach) {
			if s := a.Source; a.Name != "mine" || s.Address != "topic://prices" || s.Durable == frame.DurableNone || s.ExpiryPolicy != frame.ExpiryNever {
				t.Errorf("link %q from %+v", a.Name, s)
			}
		})
	})
	must(conn.NewReceiver(t.Context(), Destination{Address: "prices", Topic: true}, ReceiverOptions{Subscription: "mine"}))
}

func TestBrowsingEndsWhenCreditIsLeftOver(t *testing.T) {
	conn := connect(t, frame.Open{}, func(p *peer) {
		p.attach(0, nil)
		var flow frame.Flow
		if p.expect(&flow); !flow.Drain {
			t.Errorf("credit given as %+v", flow)
		}
		p.deliver(frame.Transfer{DeliveryID: frame.Some(0)}, "a")
		p.expect(&flow)
		p.send(&frame.Flow{Handle: frame.Some(0), DeliveryCount: frame.Some(1), Drain: true}) // a late answer to the first drain
		p.deliver(frame.Transfer{DeliveryID: frame.Some(1)}, "b")
		p.expect(&flow)
		p.send(&frame.Flow{Handle: frame.Some(0), DeliveryCount: frame.Some(3), Drain: true})
	})
	receiver := must(conn.NewReceiver(t.Context(), orders, ReceiverOptions{Browse: true}))
	for _, want := range []string{"a", "b"} {
		if batch := must(receiver.Receive(t.Context())); string(batch[0].Message) != want {
			t.Errorf("received %+v, want %q", batch, want)
		}
	}
	if _, err := receiver.Receive(t.Context()); !errors.Is(err, io.EOF) {
		t.Error(err)
	}
}

func TestThoroughBrowserAsksClassicAgain(t *testing.T) {
	conn := connect(t, frame.Open{Properties: frame.Fields{"product": encoding.String(classicProduct)}}, func(p *peer) {
		p.attach(0, nil)
		var flow frame.Flow
		p.expect(&flow)
		p.send(&frame.Flow{Handle: frame.Some(0), DeliveryCount: frame.Some(1), Drain: true})
		p.expect(&flow)
		p.deliver(frame.Transfer{DeliveryID: frame.Some(0)}, "late")
	})
	receiver := must(conn.NewReceiver(t.Context(), orders, ReceiverOptions{Browse: true, Thorough: true}))
	if batch, err := receiver.Receive(t.Context()); err != nil || string(batch[0].Message) != "late" {
		t.Errorf("received %+v, %v", batch, err)
	}
}

func TestBrokerThatCannotBrowseGetsNoCredit(t *testing.T) {
	conn := connect(t, frame.Open{}, func(p *peer) {
		p.attach(0, func(a *frame.Attach) { a.Source.DistributionMode = "" })
		p.expect(&frame.Detach{})
		p.send(&frame.Detach{Closed: true})
		p.expect(&frame.End{})
		p.send(&frame.End{})
	})
	if _, err := conn.NewReceiver(t.Context(), orders, ReceiverOptions{Browse: true}); !errors.Is(err, ErrNoBrowsing) {
		t.Error(err)
	}
}

func TestReadAheadBoundsTheBytesThatWait(t *testing.T) {
	const count = 8
	large := strings.Repeat("x", maxFrameSize*3/4)
	conn := connect(t, frame.Open{}, func(p *peer) {
		p.attach(0, nil)
		p.expect(&frame.Flow{})
		for id := range uint32(count) {
			p.deliver(frame.Transfer{DeliveryID: frame.Some(id)}, large)
		}
	})
	receiver := must(conn.NewReceiver(t.Context(), orders, ReceiverOptions{Prefetch: 100, ReadAhead: 1}))
	for range count - 1 { // the last is left waiting, which must not keep Close from its answer
		if batch := must(receiver.Receive(t.Context())); len(batch) != 1 {
			t.Fatalf("%d messages were read ahead", len(batch))
		}
	}
	if err := conn.Close(t.Context()); err != nil {
		t.Error(err)
	}
}
