package servicebus

import (
	"bytes"
	"runtime"
	"testing"

	goamqp "github.com/Azure/go-amqp"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

func TestAReplyCopiesItsMessagesOnce(t *testing.T) {
	const size = 8 << 20
	bodies := [][]byte{[]byte("small"), make([]byte, size)}
	var got []core.Retrieved
	for _, body := range bodies {
		got = append(got, core.Retrieved{Data: (&message.Draft{BodyType: encoding.DescData, Body: encoding.AppendBinary(nil, body)}).Append(nil)})
	}
	r, err := ParseRequest(Node{}, request("peek-message", nil))
	must(t, err)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	raw := r.reply(answerWithMessages(got), nil)
	runtime.ReadMemStats(&after)
	// Under the race detector, growing a slice allocates twice.
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size*5/2 {
		t.Errorf("a reply of %d bytes allocated %d", len(raw), allocated)
	}

	var reply goamqp.Message
	must(t, reply.UnmarshalBinary(raw))
	entries := reply.Value.(map[string]any)["messages"].([]any)
	for i, body := range bodies {
		var m goamqp.Message
		must(t, m.UnmarshalBinary(entries[i].(map[string]any)["message"].([]byte)))
		if !bytes.Equal(m.GetData(), body) {
			t.Errorf("message %d has %d bytes, want %d", i, len(m.GetData()), len(body))
		}
	}
}
