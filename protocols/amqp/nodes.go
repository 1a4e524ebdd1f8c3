package amqp

import (
	"cmp"
	"slices"
	"sync"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/protocols/admin/audit"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
	"github.com/busbar-mq/busbar/protocols/socket"
)

const (
	// A connection has this many management requests under way at most; the rest wait their turn.
	maxRunningRequests = 64
	// Requests are refused as busy while those that are unanswered, and replies that the
	// peer has no credit for, come to this many bytes. Each counts for requestOverhead more.
	maxRequestBytes = 64 << 20
	requestOverhead = 4 << 10
	// maxTokenRequest bounds what a peer can send before it has shown who it is.
	maxTokenRequest = 64 << 10
)

// requests is a connection's side of $cbs and $management. A management request
// may wait for the disk, so it runs in a goroutine of its own and holds up no link.
type requests struct {
	// replyLinks are listed, oldest first, under each of their replyKeys.
	replyLinks map[string][]*outgoing
	owing      []*outgoing // those with replies waiting
	bytes      int
	running    sync.WaitGroup
	turns      chan struct{}

	mu       sync.Mutex
	finished []finishedRequest
}

type finishedRequest struct {
	to      *outgoing
	charged int
	reply   []byte
	// tab pays for the reply until the pump takes it, which a busy connection can be slow to do.
	tab *budget.Tab
}

// replyLink is the part of an outgoing link that carries a node's replies.
type replyLink struct {
	node    servicebus.Node
	address string // of its target
	waiting [][]byte
}

func (c *conn) caller() servicebus.Caller {
	return servicebus.Caller{Broker: c.options.Provider.Broker(), Client: c.client.Client, Guard: c.access.Check, Record: c.record}
}

func (c *conn) record(path, action, target, detail string) {
	by := audit.Actor{User: c.access.Name(core.RightListen, path), Address: c.peer.String(), Via: audit.AMQP}
	c.options.Audit.Record(by, action, target, detail)
}

func (c *conn) checkNode(node servicebus.Node) error {
	if node.TakesTokens() {
		return nil
	}
	return c.caller().CheckNode(node)
}

func (o *outgoing) attachToNode(node servicebus.Node, attach *frame.Attach) error {
	c := o.session.conn
	if err := c.checkNode(node); err != nil {
		return err
	}
	o.replies = &replyLink{node: node}
	if attach.Target != nil {
		o.replies.address = attach.Target.Address
	}
	o.consumer.Mode = core.Browse // an outcome changes nothing
	o.presettled = attach.SenderSettleMode != frame.SenderUnsettled
	r := &c.requests
	if r.replyLinks == nil {
		r.replyLinks = map[string][]*outgoing{}
	}
	for _, key := range o.replyKeys() {
		r.replyLinks[key] = append(r.replyLinks[key], o)
	}
	return nil
}

// replyKeys returns what a request's reply-to can call the link. SDKs name its target, or the link, or nothing.
func (o *outgoing) replyKeys() []string {
	keys := []string{"", o.replies.address, o.name.name}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (r *requests) closeReplyLink(o *outgoing) {
	for _, reply := range o.replies.waiting {
		r.bytes -= len(reply) + requestOverhead
	}
	o.replies.waiting = nil
	for _, key := range o.replyKeys() {
		links := r.replyLinks[key]
		switch at := slices.Index(links, o); {
		case at < 0: // the end of a session closes its links twice
		case len(links) == 1:
			delete(r.replyLinks, key)
		default:
			r.replyLinks[key] = slices.Delete(links, at, at+1)
		}
	}
}

// replyLinkFor finds the node's newest link that the request names, best one of the same session, or else any of that session.
func (in *incoming) replyLinkFor(request *servicebus.Request) *outgoing {
	newest := func(key string, anySession bool) *outgoing {
		for _, o := range slices.Backward(in.session.conn.requests.replyLinks[key]) {
			if (anySession || o.session == in.session) && o.replies.node.Is(request.Node) {
				return o
			}
		}
		return nil
	}
	if replyTo := request.ReplyTo(); replyTo != "" {
		if named := cmp.Or(newest(replyTo, false), newest(replyTo, true)); named != nil {
			return named
		}
	}
	return newest("", false)
}

// request takes a message that was sent to a node.
func (in *incoming) request(e *envelope, raw []byte) {
	c := in.session.conn
	if c.handOver(); in.detached { // the request may depend on what came before it
		return
	}
	err := e.err
	if err == nil {
		err = in.startRequest(raw, e.tx)
	}
	c.answerSend(e, 0, err)
}

func (in *incoming) startRequest(raw []byte, tx *transaction) error {
	c := in.session.conn
	r := &c.requests
	if r.bytes > maxRequestBytes {
		return frame.Errorf(servicebus.CondServerBusy, "the connection's unanswered requests and unread replies are over the limit of %d bytes", maxRequestBytes)
	}
	request, err := servicebus.ParseRequest(*in.node, raw)
	if err != nil {
		return err
	}
	if err := c.checkNesting(request.Body()); err != nil {
		return err
	}
	to := in.replyLinkFor(request)
	if to == nil {
		return frame.Errorf(frame.CondPreconditionFailed, "no link is attached for the reply to %.200q", request.ReplyTo())
	}
	if request.Node.TakesTokens() {
		reply, accepted := c.access.PutToken(request, c.caller())
		if accepted {
			socket.AdmissionOf(c.stopping).SetKnown(true)
			c.client.ServiceBus = true
			c.watchAccess()
		}
		r.queueReply(to, reply)
		return nil
	}

	caller := c.caller()
	caller.Tx = tx.orNil()
	if l := c.named[linkName{request.AssociatedLink(), frame.RoleReceiver}]; l != nil {
		caller.SessionID = l.outgoing.sessionID
	}
	if c.watch != nil {
		if sends := caller.Scheduling(request); sends != nil {
			return c.scheduleWatched(caller, request, sends, to)
		}
	}
	if r.turns == nil {
		r.turns = make(chan struct{}, maxRunningRequests)
	}
	charged := len(raw) + requestOverhead
	r.bytes += charged
	r.running.Go(func() {
		defer c.wire.Contain()
		r.turns <- struct{}{}
		defer func() { <-r.turns }()
		caller.Tab = &budget.Tab{Account: c.tab.Account}
		// Not every SDK waits for a settlement before it peeks. Failed storage fails the request by itself.
		_ = caller.Client.Sync()
		reply := caller.Manage(request)
		r.finish(finishedRequest{to, charged, reply, caller.Tab})
		c.wire.WakeAndFollowUp()
	})
	return nil
}

// finish leaves a reply for the pump. Any goroutine may call it.
func (r *requests) finish(f finishedRequest) {
	f.tab.Set(int64(len(f.reply)))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = append(r.finished, f)
}

// collectReplies gives the finished replies to their links, and drops those whose link has gone.
func (c *conn) collectReplies() {
	r := &c.requests
	r.mu.Lock()
	finished := r.finished
	r.finished = nil
	r.mu.Unlock()
	for _, f := range finished {
		r.bytes -= f.charged
		r.queueReply(f.to, f.reply)
		c.charge()
		f.tab.Set(0)
	}
}

func (r *requests) queueReply(to *outgoing, reply []byte) {
	if to.detached {
		return
	}
	if len(to.replies.waiting) == 0 {
		r.owing = append(r.owing, to)
	}
	to.replies.waiting, r.bytes = append(to.replies.waiting, reply), r.bytes+len(reply)+requestOverhead
}

// writeNodeReplies sends the replies that have credit.
func (c *conn) writeNodeReplies() {
	r := &c.requests
	if r.bytes == 0 {
		return
	}
	c.collectReplies()
	for _, o := range r.owing {
		for waiting := &o.replies.waiting; len(*waiting) > 0 && o.credit > 0 && o.Room(); {
			reply := (*waiting)[0]
			(*waiting)[0], *waiting, r.bytes = nil, (*waiting)[1:], r.bytes-len(reply)-requestOverhead
			buf := c.wire.Out.Buffer()
			*buf = slices.Grow(*buf, len(reply)+len(reply)/64) // growing it frame by frame would copy a huge reply many times
			o.beginDelivery(core.Delivery{})
			o.writePayload(nil, reply, false)
		}
	}
	r.owing = slices.DeleteFunc(r.owing, func(o *outgoing) bool { return len(o.replies.waiting) == 0 })
}
