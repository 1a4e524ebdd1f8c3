package stomp

import (
	"log/slog"
	"testing"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/protocols/watch"
)

// saboteur panics at the first delivery of a message, and at a commit.
type saboteur struct{ watch.Indifferent }

func (s saboteur) Watch(*watch.Connection) (watch.Observer, error) { return s, nil }

func (saboteur) Committing(*core.Tx) error { panic("sabotage") }

func (saboteur) Delivered(_ *watch.Link, piece *core.Piece) {
	if piece.Count == 0 {
		panic("sabotage")
	}
}

func TestAPanicCostsOnlyItsConnection(t *testing.T) {
	b, panics := start(t, setup{}), &socket.Panics{Logger: slog.New(slog.DiscardHandler)}
	b.server.options.Watchers, b.server.options.Panics = watch.Watchers{saboteur{}}, panics
	const subscribe = "SUBSCRIBE | id:1 | destination:/queue/q | ack:client | receipt:r"
	sender, inSink, inReader := b.dial().connect(), b.dial().connect(), b.dial().connect()

	inSink.say(subscribe)
	inSink.want("RECEIPT")
	sender.say("SEND | destination:/queue/q | receipt:r || m")
	sender.want("RECEIPT")
	inSink.want("ERROR | message~internal error")

	inReader.say(subscribe)
	inReader.want("RECEIPT")
	inReader.want("MESSAGE | JMSXDeliveryCount:2 || m")
	inReader.say("BEGIN | transaction:t", "COMMIT | transaction:t")
	inReader.want("ERROR | message~internal error")

	sender.say(subscribe)
	sender.want("RECEIPT")
	sender.want("MESSAGE | JMSXDeliveryCount:3 || m")
	if panics.Count() != 2 {
		t.Errorf("%d were counted", panics.Count())
	}
}
