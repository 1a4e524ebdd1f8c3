package stomp

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

// largeBody takes several chunks, and shows if any is out of place.
var largeBody = func() string {
	var text strings.Builder
	for i := 0; text.Len() < 3*core.ChunkSize; i++ {
		fmt.Fprintf(&text, "%d,", i)
	}
	return text.String()
}()

func TestLargeBodiesStreamBothWays(t *testing.T) {
	b := start(t, setup{})
	p := b.dial().connect()
	for _, size := range []int{smallBody, smallBody + 1, core.ChunkSize - 100, core.ChunkSize, len(largeBody)} {
		body := largeBody[:size]
		p.say("SEND | destination:/queue/q || "+body, fmt.Sprintf("SEND | destination:/queue/q | content-length:%d | k:v || %s", size, body))
		p.say("SUBSCRIBE | id:s | destination:/queue/q")
		p.want("MESSAGE || " + body)
		p.want(fmt.Sprintf("MESSAGE | k:v | content-length:%d | !amq-msg-type || %s", size, body))
		p.say("UNSUBSCRIBE | id:s | receipt:r")
		p.want("RECEIPT")
	}
}

// withPipes runs a test on a fake clock. Its peers take no byte until they read, so the broker's socket is full whenever a test likes.
func withPipes(t *testing.T, s setup, test func(b *testBroker, dial func() *peer)) {
	synctest.Test(t, func(t *testing.T) {
		b := start(t, s)
		test(b, func() *peer { return b.serve(net.Pipe()) })
	})
}

func TestNothingCutsIntoALargeFrame(t *testing.T) {
	withPipes(t, setup{}, func(_ *testBroker, dial func() *peer) {
		p := dial()
		p.say("CONNECT | accept-version:1.1 | heart-beat:0,100")
		p.want("CONNECTED")
		p.say("SEND | destination:/queue/large || "+largeBody, "SEND | destination:/queue/large || "+largeBody, "SEND | destination:/queue/small || small")
		p.say("SUBSCRIBE | id:large | destination:/queue/large | ack:client")
		time.Sleep(time.Second)
		p.say("SUBSCRIBE | id:small | destination:/queue/small", "BEGIN | transaction:t | receipt:1", "UNSUBSCRIBE | id:large")
		time.Sleep(time.Second)
		p.want("MESSAGE | subscription:large || " + largeBody)
		p.want("RECEIPT | receipt-id:1")
		p.want("MESSAGE || small")
	})
}

func TestAutoKeepsWhatWasNotWritten(t *testing.T) {
	for name, body := range map[string]string{"small": "x", "large": largeBody} {
		t.Run(name, func(t *testing.T) {
			withPipes(t, setup{}, func(_ *testBroker, dial func() *peer) {
				p := dial().connect()
				p.say("SEND | destination:/queue/q || "+body, "SUBSCRIBE | id:s | destination:/queue/q")
				synctest.Wait()
				must(p.t, p.Close())
				<-p.served

				p = dial().connect()
				p.say("SUBSCRIBE | id:s | destination:/queue/q")
				p.want("MESSAGE | redelivered:true || " + body)
			})
		})
	}
}

func TestAStalledSubscriberDelaysNobody(t *testing.T) {
	withPipes(t, setup{}, func(_ *testBroker, dial func() *peer) {
		stalled, reader, sender := dial().connect(), dial().connect(), dial().connect()
		for _, p := range []*peer{stalled, reader} {
			p.say("SUBSCRIBE | id:s | destination:/topic/t | receipt:r")
			p.want("RECEIPT")
		}
		for i := range 50 {
			body := largeBody[i : i+100_000]
			sender.say("SEND | destination:/topic/t | receipt:r || " + body)
			sender.want("RECEIPT")
			reader.want("MESSAGE || " + body)
		}
		stalled.want("MESSAGE || " + largeBody[:100_000])
	})
}

func TestALargeMapArrivesAsJSON(t *testing.T) {
	b := start(t, setup{})
	p := b.dial().connect()
	p.say("SUBSCRIBE | id:s | destination:/queue/q | ack:client | receipt:r")
	p.want("RECEIPT")

	body, at := encoding.Begin(nil)
	body = encoding.EndMap(encoding.AppendString(encoding.AppendString(body, "k"), largeBody), at, 1)
	sends := []core.Send{{To: b.core.Find(core.KindQueue, "q")}}
	must(t, sends[0].Message.Parse((&message.Draft{BodyType: encoding.DescValue, Body: body}).Append(nil)))
	client := b.core.Connect("", func() {})
	client.Send(sends)
	must(t, sends[0].Err)
	client.Drive(true)

	f := p.want(`MESSAGE | content-type:application/json | message-id~ID:busbar- || {"k":"` + largeBody + `"}`)
	p.say("ACK | receipt:r | id:" + string(f.Get("ack")))
	p.want("RECEIPT")
}
