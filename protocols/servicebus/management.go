package servicebus

import (
	"cmp"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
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
