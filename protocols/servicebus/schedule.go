package servicebus

import (
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
)

func (c *call) schedule() (answer, error) {
	messages := c.scheduledMessages()
	if c.err != nil {
		return answer{}, c.err
	}
	numbers, err := c.source.Entity.Schedule(messages, c.Tx)
	return answerWith("sequence-numbers", arrayOf64(encoding.CodeLong, numbers)), err
}

func (c *call) cancelScheduled() (answer, error) {
	numbers := c.sequenceNumbers()
	if c.err != nil {
		return answer{}, c.err
	}
	return answer{}, c.source.Entity.CancelScheduled(numbers, c.Tx)
}

func (a *arguments) scheduledMessages() [][]byte {
	return items(a, "messages", "maps that each have a message", func(v encoding.Value) ([]byte, bool) {
		return v.Lookup("message").Binary()
	})
}

// Scheduling returns the sends that a request to schedule messages stands for, for those who watch.
// It returns nil for any other request, and for one that Manage will refuse before it sends anything.
func (c Caller) Scheduling(r *Request) []core.Send {
	if strings.TrimPrefix(r.property("operation"), "com.microsoft:") != "schedule-message" || c.Guard(core.RightSend, r.Node.entity+managementSuffix) != nil {
		return nil
	}
	given := arguments{Value: r.Body()}
	messages := given.scheduledMessages()
	to, err := Destination(c.Broker, r.Node.entity)
	if err != nil || given.err != nil {
		return nil
	}
	sends := make([]core.Send, len(messages))
	for i, raw := range messages {
		if sends[i].To, sends[i].Tx = to, c.Tx; sends[i].Message.Parse(raw) != nil {
			return nil
		}
	}
	return sends
}

// Schedule is Manage for such a request. It also notes in the sends what became of them.
func (c Caller) Schedule(r *Request, sends []core.Send) []byte {
	a, err := c.run(r)
	for i := range sends {
		sends[i].Err = err
	}
	return r.reply(a, err)
}
