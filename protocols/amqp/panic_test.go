package amqp

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/protocols/watch"
)

// saboteur panics in a connection's code: on the reading goroutine, or in a sink.
type saboteur struct{ watch.Indifferent }

func (s saboteur) Watch(*watch.Connection) (watch.Observer, error) { return s, nil }

func (saboteur) Sending(_ *watch.Link, s *core.Send) error {
	if bytes.Contains(s.Message.Raw, []byte("when sent")) {
		panic("sabotage")
	}
	return nil
}

func (saboteur) Delivered(_ *watch.Link, piece *core.Piece) {
	if piece.Count == 0 && bytes.Contains(piece.Data, []byte("when delivered")) {
		panic("sabotage")
	}
}

// sabotaged returns a broker, and a check that it has logged and counted one panic.
func sabotaged(t *testing.T) (*testBroker, func()) {
	var log strings.Builder
	b, panics := start(t, setup{}), &socket.Panics{Logger: slog.New(slog.NewTextHandler(&log, nil))}
	b.server.options.Watchers, b.server.options.Panics = watch.Watchers{saboteur{}}, panics
	return b, func() {
		b.stop()
		if panics.Count() != 1 || !strings.Contains(log.String(), "amqp.saboteur.") {
			t.Errorf("%d were counted, and the log has: %s", panics.Count(), &log)
		}
	}
}

func TestAPanicInTheReaderGivesBackAllThatItsConnectionHeld(t *testing.T) {
	b, wantNoted := sabotaged(t)
	b.fill("q", "a", "b")
	p := b.connect()
	p.receiver(0, "q")
	p.wantDrained(0, "a", "b")
	p.sender(1, "out")
	p.attach(coordinating())
	p.putWithin(p.declare(), 1, "uncommitted")
	p.send(p.delivery(1, body("when sent")))
	_ = p.wantClose(frame.CondInternalError)
	b.wantQueue("q", "a+1", "b+1")
	b.wantQueue("out")
	wantNoted()
}

func TestAPanicInASinkSparesTheSenderWhoseGoroutineRanIt(t *testing.T) {
	b, wantNoted := sabotaged(t)
	victim, sender := b.connect(), b.connect()
	victim.receiver(0, "q")
	victim.credit(0, 10)
	victim.ping()
	sender.sender(0, "q")
	sender.put(0, "when delivered")
	_ = victim.wantClose(frame.CondInternalError)
	sender.put(0, "next")
	b.wantQueue("q", "when delivered+1", "next")
	sender.close()
	wantNoted()
}
