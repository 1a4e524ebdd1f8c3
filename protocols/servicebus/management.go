package servicebus

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/jms"
)

// Caller is what a connection knows about a management request.
type Caller struct {
	Broker *core.Broker
	Client *core.Client
	Guard  func(right core.Rights, path string) error
	// Record notes in the audit trail a change that the caller has made, by its right on a path.
	Record func(path, action, target, detail string)
	// Tab, unless nil, pays for the messages that the request reads.
	Tab *budget.Tab
	// Tx is the request's transaction, or nil.
	Tx *core.Tx
	// SessionID is that of the request's associated link, if it has one. The Go SDK names it in no other way.
	SessionID string
}

// call is one management operation under way.
type call struct {
	Caller
	arguments
	source core.Source
	// path is the one on which the caller's right was checked.
	path string
}

var operations = map[string]struct {
	right core.Rights
	run   func(*call) (answer, error)
}{
	"renew-lock":                 {core.RightListen, (*call).renewLocks},
	"peek-message":               {core.RightListen, (*call).peek},
	"receive-by-sequence-number": {core.RightListen, (*call).receiveDeferred},
	"update-disposition":         {core.RightListen, (*call).settle},
	"batch-delete-messages":      {core.RightListen, (*call).purge},
	"schedule-message":           {core.RightSend, (*call).schedule},
	"cancel-scheduled-message":   {core.RightSend, (*call).cancelScheduled},
	"renew-session-lock":         {core.RightListen, (*call).renewSession},
	"get-session-state":          {core.RightListen, (*call).sessionState},
	"set-session-state":          {core.RightListen, (*call).setSessionState},
	"get-message-sessions":       {core.RightListen, (*call).listSessions},
	"add-rule":                   {core.RightListen, (*call).addRule},
	"remove-rule":                {core.RightListen, (*call).removeRule},
	"enumerate-rules":            {core.RightListen, (*call).listRules},
}

// CheckNode returns why links to a management node must be refused, or nil.
func (c Caller) CheckNode(n Node) error {
	if err := c.mayUse(n.entity + managementSuffix); err != nil {
		return err
	}
	_, err := Source(c.Broker, n.entity)
	return err
}

func (c Caller) mayUse(path string) error {
	if c.Guard(core.RightSend, path) == nil {
		return nil
	}
	return c.Guard(core.RightListen, path)
}

// missing returns NotFound if the caller may use a path, and there is nothing there.
func (c Caller) missing(path string) error {
	entity := path
	if node, ok := NodeOf(path); ok {
		entity = node.entity
	}
	if entity == "" || jms.IsTemporary(entity) || c.mayUse(path) != nil {
		return nil
	}
	if _, err := Source(c.Broker, entity); core.CodeOf(err) == core.NotFound {
		return err
	}
	return nil
}

// Manage carries out a request and returns the reply. It waits for the disk, and any goroutine may call it.
func (c Caller) Manage(r *Request) []byte { return r.reply(c.run(r)) }

func (c Caller) run(r *Request) (answer, error) {
	name := r.property("operation")
	operation, ok := operations[strings.TrimPrefix(name, "com.microsoft:")]
	if !ok {
		return answer{}, core.Errorf(core.NotAllowed, "the management operation %.100q is not supported", name)
	}
	if err := c.Guard(operation.right, r.Node.entity+managementSuffix); err != nil {
		return answer{}, err
	}
	running := call{Caller: c, arguments: arguments{Value: r.Body()}, path: r.Node.entity + managementSuffix}
	var err error
	if operation.right == core.RightSend {
		running.source.Entity, err = Destination(c.Broker, r.Node.entity)
	} else {
		running.source, err = Source(c.Broker, r.Node.entity)
	}
	if err != nil {
		return answer{}, err
	}
	named, err := core.SessionName(running.Lookup("session-id"))
	if err != nil {
		return answer{}, err
	}
	running.SessionID = cmp.Or(named, c.SessionID)
	return operation.run(&running)
}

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
