package servicebus

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
)

// The management operations on the messages that an entity holds.

func (c *call) renewLocks() (answer, error) {
	locks := c.locks()
	if c.err != nil {
		return answer{}, c.err
	}
	ends, err := c.source.RenewLocks(locks)
	return answerWith("expirations", arrayOf64(encoding.CodeTimestamp, ends)), err
}

// maxPeekCount is the cloud's.
const maxPeekCount = 250

func (c *call) peek() (answer, error) {
	from, count := c.integer("from-sequence-number"), c.count("message-count")
	if c.err != nil {
		return answer{}, c.err
	}
	got, err := c.source.Peek(c.Tab, uint64(max(from, 0)), min(count, maxPeekCount), c.SessionID)
	if len(got) == 0 {
		return noContent, err
	}
	return answerWithMessages(got), nil
}

func answerWithMessages(got []core.Retrieved) answer {
	return answer{appendBody: func(dst []byte) []byte { return appendMessages(dst, got) }}
}

// messageOverhead is ample for what the broker stamps on a message, and for its entry in a reply.
const messageOverhead = 1 << 10

// appendMessages copies each message once. They may be huge, and the budget is charged for only so many copies.
func appendMessages(dst []byte, got []core.Retrieved) []byte {
	size := 0
	for i := range got {
		size += len(got[i].Data) + messageOverhead
	}
	dst, body := encoding.Begin(slices.Grow(dst, size))
	dst, list := encoding.Begin(encoding.AppendString(dst, "messages"))
	var stamper Stamper
	for i := range got {
		head, rest := stamper.AppendHead(nil, got[i].Data, &got[i].Facts)
		var entry int
		dst, entry = encoding.Begin(dst)
		dst = append(encoding.AppendString(dst, "message"), encoding.CodeBinary32)
		dst = append(append(binary.BigEndian.AppendUint32(dst, uint32(len(head)+len(rest))), head...), rest...)
		keys := 1
		if lock := got[i].Delivery.Lock(); lock != 0 {
			dst, keys = encoding.AppendUUID(encoding.AppendString(dst, "lock-token"), LockToken(lock)), 2
		}
		dst = encoding.EndMap(dst, entry, keys)
	}
	return encoding.EndMap(encoding.EndList(dst, list, len(got)), body, 1)
}

func (c *call) receiveDeferred() (answer, error) {
	numbers, mode := c.sequenceNumbers(), core.PeekLock
	if c.integer("receiver-settle-mode") == 0 {
		mode = core.ReceiveAndDelete
	}
	if c.err != nil {
		return answer{}, c.err
	}
	var in *core.Session
	if c.SessionID != "" {
		in = new(c.session())
	}
	got, err := c.source.ReceiveDeferred(c.Tab, numbers, mode, in)
	return answerWithMessages(got), err
}

// "defered" is how the protocol spells it.
var dispositions = map[string]core.Outcome{"completed": core.Complete, "abandoned": core.Abandon, "suspended": core.Reject, "defered": core.Defer}

func (c *call) settle() (answer, error) {
	outcome, ok := dispositions[c.optionalText("disposition-status")]
	if !ok {
		c.fail("disposition-status", "completed, abandoned, suspended or defered")
	}
	locks := c.locks()
	cause := core.Cause{Reason: c.optionalText("deadletter-reason"), Description: c.optionalText("deadletter-description")}
	details, err := detailsOf(fieldsOf(c.Lookup("properties-to-modify")))
	if err = cmp.Or(c.err, err); err != nil {
		return answer{}, err
	}
	details.Cause = cause
	err = c.source.SettleLocks(locks, outcome, details, c.Tx)
	if core.CodeOf(err) == core.LockLost && c.SessionID != "" {
		err = cmp.Or(c.session().Check(), err)
	}
	return answer{}, err
}

func (c *call) purge() (answer, error) {
	count, by := c.count("message-count"), c.timestamp("enqueued-time-utc")
	if c.err != nil {
		return answer{}, c.err
	}
	removed, err := c.source.Purge(count, by, c.SessionID)
	a := answerWith("message-count", encoding.AppendInt(nil, int32(removed)))
	if removed == 0 {
		a.status = noContent.status
	}
	return a, err
}
