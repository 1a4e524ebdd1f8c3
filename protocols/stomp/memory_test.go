package stomp

import (
	"bytes"
	"cmp"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

func TestABodyThatThereIsNoMemoryToConvertCostsNoConsumerItsConnection(t *testing.T) {
	listOf := func(item encoding.Value, count int) encoding.Value {
		list, start := encoding.Begin(nil)
		return encoding.EndList(append(list, bytes.Repeat(item, count)...), start, count)
	}
	text := encoding.String(strings.Repeat("x", 1<<10))
	for name, test := range map[string]struct {
		body encoding.Value
		want string
	}{
		"fits":          {listOf(text, 600), "content-type:application/json | !transformation-error"},
		"too large":     {listOf(text, 2000), "transformation-error~memory limit"},
		"grows as JSON": {listOf(encoding.Bool(false), 600<<10), "transformation-error~memory limit"},
	} {
		t.Run(name, func(t *testing.T) {
			b, all := start(t, setup{}), budget.New(budget.Least)
			all.Add(budget.Entities, all.Room()) // which leaves connections an eighth
			b.ctx = budget.WithAccount(b.ctx, all.Open(func(cause error) { t.Errorf("evicted: %v", cause) }))
			p := b.dial().connect()
			p.say("SUBSCRIBE | id:s | destination:/queue/q | receipt:r")
			p.want("RECEIPT")

			raw := (&message.Draft{BodyType: encoding.DescValue, Body: test.body}).Append(nil)
			sender, sends := b.core.Connect("", func() {}), []core.Send{{To: b.core.Find(core.KindQueue, "q")}}
			must(t, sends[0].Message.Parse(raw))
			_, err := sender.SendAll(sends)
			must(t, cmp.Or(err, sender.Sync()))
			if got := p.want("MESSAGE | " + test.want); got.Get("transformation-error") != nil && !bytes.Equal(got.Body, raw) {
				t.Errorf("the body has %d bytes, and is not the %d of its encoding", len(got.Body), len(raw))
			}
			p.say("DISCONNECT | receipt:r")
			p.want("RECEIPT")
		})
	}
}
