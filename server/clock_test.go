package server

import (
	"bufio"
	"context"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"

	"github.com/busbar-mq/busbar/server/config"
)

// putToken makes a connection one of an Azure SDK, whose locks are timed.
func putToken(ctx context.Context, t *testing.T, session *client.Session) {
	requests, err := session.NewSender(ctx, "$cbs", nil)
	check(t, err)
	replies, err := session.NewReceiver(ctx, "$cbs", &client.ReceiverOptions{TargetAddress: "replies"})
	check(t, err)
	check(t, requests.Send(ctx, &client.Message{
		Value: "any", Properties: &client.MessageProperties{MessageID: "1", ReplyTo: new("replies")},
		ApplicationProperties: map[string]any{"operation": "put-token", "type": "servicebus.windows.net:sastoken", "name": "sb://localhost/"},
	}, nil))
	_, err = replies.Receive(ctx, nil)
	check(t, err)
}

func TestConnectionsAndLocksOutlastJumpsOfTheWallClock(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var ahead atomic.Int64
	s, session := startWithSession(ctx, t, Options{
		Now:    func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) },
		Config: config.Config{Queues: []config.Entity{{Name: "locked"}, {Name: "held"}}},
	})
	putToken(ctx, t, session)
	sender, err := session.NewSender(ctx, "locked", nil)
	check(t, err)
	receiver, err := session.NewReceiver(ctx, "locked", &client.ReceiverOptions{SettlementMode: client.ReceiverSettleModeSecond.Ptr()})
	check(t, err)

	conn, err := net.Dial("tcp", s.Addrs()[0].String())
	check(t, err)
	defer conn.Close()
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	frames := bufio.NewReader(conn)
	stomp := func(frame, want string) {
		t.Helper()
		_, err := io.WriteString(conn, frame+"\x00")
		check(t, err)
		if got, err := frames.ReadString(0); !strings.Contains(got, want) {
			t.Fatalf("got %q, %v; want %q in it", got, err, want)
		}
	}
	stomp("CONNECT\naccept-version:1.2\nhost:h\nheart-beat:60000,1000\n\n", "CONNECTED")
	stomp("SUBSCRIBE\nid:1\ndestination:/queue/held\nreceipt:r\n\n", "RECEIPT")

	for _, jump := range []time.Duration{24 * time.Hour, -48 * time.Hour} {
		check(t, sender.Send(ctx, client.NewMessage([]byte(jump.String())), nil))
		m, err := receiver.Receive(ctx, nil)
		check(t, err)
		if string(m.GetData()) != jump.String() || m.Annotations["x-opt-locked-until"] == nil {
			t.Fatalf("got %q with %v, want a new message with a timed lock", m.GetData(), m.Annotations)
		}
		ahead.Add(int64(jump))
		if beat, err := frames.ReadByte(); beat != '\n' {
			t.Fatalf("got %q, %v; want a heart-beat", beat, err)
		}
		check(t, receiver.AcceptMessage(ctx, m))
		stomp("SEND\ndestination:/queue/held\n\n"+jump.String(), jump.String())
	}
}
