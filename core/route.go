package core

import (
	"hash/crc32"
	"slices"

	"github.com/busbar-mq/busbar/core/message"
)

// Routing is one step from a send to a set of queues. Rules, feeds, forwards and
// composite destinations all end here, and nothing changes until the result is published.

const (
	maxHops = 4
	// maxRoutingSteps stops topics that forward to each other from multiplying a message without end.
	maxRoutingSteps = 1 << 20
)

var (
	causeTooManyHops = Cause{"MaxTransferHopCountExceeded", "the message was forwarded more than 4 times"}
	causeNoSession   = Cause{"Session id is null.", "the subscription requires sessions, and the message has no session ID"}
)

// The reasons of dead letters whose description is an error's text.
const (
	ReasonRuleFailed    = "FilterException"
	reasonForwardFailed = "ForwardingFailed"
)

// variant is what can differ between the copies of a message.
type variant struct {
	expires   int64
	group     uint32
	flags     refFlags
	session   string
	amendment message.Amendment
}

// target is one copy, and the queue that gets it.
type target struct {
	queue *queue
	variant
}

// gate lets a run of targets through only if an entity has not seen the message's ID.
// It is decided at publishing, which for a transaction is long after routing.
type gate struct {
	entity     *Entity
	key        historyKey
	first, end int // the run
	inner      int // how many of the gates that follow are within it
}

// router works out where messages go. Its results are valid until the next reset.
type router struct {
	broker  *Broker
	targets []target
	gates   []gate

	// Of the message being routed.
	origin      string
	size, total int64 // its bytes; and with those of the messages that it is sent with
	available   int64 // when it can first be delivered
	moving      bool  // it comes from a mover, not a client
	probing     bool  // nothing will be published: see wouldFail and Entity.Forecast
	trial       *trial
	firstTarget int
	steps       int

	// Stacks, as routing recurses.
	matches   []*boundRule
	followers []*Entity
	round     uint64
	// forwardedTo lists the queues that forwards have taken the message to.
	forwardedTo []*Entity
}

// trip is a message at some point of its way.
type trip struct {
	message *message.Message // as amended so far
	variant
	hops int
}

func (r *router) reset() { r.targets, r.gates, r.total = r.targets[:0], r.gates[:0], 0 }

// route fills in a publication's targets and gates, by one of the router's other methods.
func (r *router) route(p *publication, size int64, way func() error) error {
	firstGate := len(r.gates)
	r.size, r.total, r.available = size, r.total+size, max(p.enqueued, p.due)
	r.firstTarget, r.steps, r.forwardedTo = len(r.targets), 0, r.forwardedTo[:0]
	err := way()
	if err == nil && r.steps > maxRoutingSteps {
		err = Errorf(OverLimit, "forwarding would make more than %d copies of the message", maxRoutingSteps)
	}
	p.targets, p.gates = r.targets[r.firstTarget:], r.gates[firstGate:]
	return err
}

// enter takes a message into a queue or topic, which may refuse it. A scheduled one waits there.
func (r *router) enter(e *Entity, t trip, schedule bool) error {
	if e.members != nil {
		for _, member := range e.members {
			if err := r.enter(member, t, schedule); err != nil {
				return err
			}
		}
		return nil
	}
	if err := r.admit(e, t.message); err != nil {
		return err
	}
	if !r.probing {
		e.touch()
	}
	if e.properties.DetectDuplicates && t.flags&flagStuck == 0 {
		if key, ok := historyKeyOf(t.message); ok {
			defer r.closeGate(len(r.gates))
			r.gates = append(r.gates, gate{entity: e, key: key, first: len(r.targets) - r.firstTarget})
		}
	}
	if schedule {
		r.targets = append(r.targets, target{e.part(scheduled), variant{flags: t.flags, amendment: t.amendment}})
		return nil
	}
	return r.spread(e, t)
}

func (r *router) closeGate(i int) {
	r.gates[i].end, r.gates[i].inner = len(r.targets)-r.firstTarget, len(r.gates)-i-1
}

func (r *router) admit(e *Entity, m *message.Message) error {
	switch p := &e.properties; {
	case e.ended != nil:
		return e.errGone()
	case p.SendDisabled:
		return e.errDisabled("sending")
	case p.MaxMessageSize > 0 && r.size > p.MaxMessageSize:
		return Errorf(TooLarge, "the message has %d bytes, and %s takes at most %d", r.size, e, p.MaxMessageSize)
	case p.MaxSize > 0 && e.size()+r.total > p.MaxSize:
		return Errorf(OverLimit, "%s has reached its maximum size of %d bytes", e, p.MaxSize)
	case e.queue != nil && p.RequiresSession:
		_, err := sessionIn(e, m)
		return err
	}
	return nil
}

// spread passes on a message that a queue or topic has accepted.
func (r *router) spread(e *Entity, t trip) error {
	if e.queue != nil {
		r.place(e, t)
		return nil
	}
	if !r.probing {
		e.totals.In++
	}
	from, earlier := len(r.followers), len(r.forwardedTo)
	if e.spec.Durable() {
		r.followers = e.appendFollowers(r.followers)
	}
	r.match(e, t)
	if len(r.followers) == from {
		return nil
	}
	t.expires = e.properties.expiry(t.expires, r.available)
	for _, follower := range r.followers[from:] {
		if follower.queue == nil && follower != e {
			r.match(follower, t)
		}
	}
	err := r.feed(r.followers[from:], r.forwardedTo[earlier:], t)
	r.followers = slices.Delete(r.followers, from, len(r.followers))
	return err
}

// feed gives a copy to each queue among a topic's followers, unless its subscriptions' forwards have brought one there.
func (r *router) feed(followers, forwardedTo []*Entity, t trip) error {
	for _, follower := range followers {
		if follower.queue == nil || slices.Contains(forwardedTo, follower) {
			continue
		}
		r.noteTaker(follower, t)
		if err := r.enter(follower, t, false); err != nil {
			return err
		}
	}
	return nil
}

// match gives a subscription one copy for all its matching rules without actions, and one for each with.
func (r *router) match(topic *Entity, t trip) {
	t.message.Header.DeliveryCount = 0 // what the sender claims is not this broker's count
	t.message.Enqueued = r.broker.now
	from := len(r.matches)
	r.matches = topic.routes.AppendMatches(r.matches, t.message)

	// Forwarding may come back to this topic, so all that uses its state is done first.
	r.round++
	for _, failure := range topic.routes.Failures() {
		if e := failure.Target.subscription; r.takes(e) && e.firstIn(r.round) {
			r.noteTaker(e, t)
			r.ruleFailed(failure.Target, t, failure.Err)
		}
	}
	r.round++
	end := from + len(slices.DeleteFunc(r.matches[from:], func(matched *boundRule) bool {
		return !r.takes(matched.subscription) || matched.compiled.Action == nil && !matched.subscription.firstIn(r.round)
	}))

	for i := from; i < end; i++ {
		matched := r.matches[i]
		if r.noteTaker(matched.subscription, t); matched.compiled.Action == nil {
			r.place(matched.subscription, t)
		} else {
			r.act(matched, t)
		}
	}
	r.matches = slices.Delete(r.matches, from, len(r.matches))
}

func (r *router) takes(subscription *Entity) bool {
	return !subscription.properties.SendDisabled && (r.origin == "" || subscription.spec.ExcludeOrigin != r.origin)
}

func (e *Entity) firstIn(round uint64) bool {
	first := e.lastRound != round
	e.lastRound = round
	return first
}

func (r *router) act(matched *boundRule, t trip) {
	changes, err := matched.compiled.Action.Run(t.message)
	if err != nil {
		r.ruleFailed(matched, t, err)
		return
	}
	t.amendment = t.amendment.Then(changes)
	if ttl, ok := changes.TTL(); ok {
		t.expires = expiryAfter(ttl, r.available)
	}
	t.message = amendedHead(t.message.Head(), changes)
	t.group = groupOf(t.message)
	r.place(matched.subscription, t)
}

func amendedHead(head []byte, changes message.Amendment) *message.Message {
	var m message.Message
	_ = m.ParseHead(changes.Apply(nil, head)) // it was checked on the way in
	return &m
}

func expiryAfter(ttl uint32, from int64) int64 {
	if ttl == 0 {
		return 0
	}
	return from + int64(ttl)
}

func groupOf(m *message.Message) uint32 {
	if name := m.GroupID(); len(name) > 0 {
		return max(crc32.ChecksumIEEE(name), 1) // groups that collide merely share a consumer
	}
	return 0
}

func (r *router) ruleFailed(failed *boundRule, t trip, err error) {
	if failed.subscription.properties.IgnoreRuleErrors {
		r.forgetTaker(t)
	} else {
		r.deadLetter(failed.subscription, t, Cause{ReasonRuleFailed, "rule " + failed.rule.Name + ": " + err.Error()})
	}
}

// place gives a copy to a queue or subscription, or to where that forwards.
func (r *router) place(e *Entity, t trip) {
	if r.steps++; r.steps > maxRoutingSteps {
		return
	}
	t.expires = e.root.properties.expiry(e.properties.expiry(t.expires, r.available), r.available)
	switch q := e.queue; {
	// A message stays behind a backlog that is being forwarded. That starts its hops
	// afresh, so one from a mover does not if it is bound to fail: it could go round for ever.
	case q.moves && (!q.hasBacklog() || r.probing || r.moving && r.wouldFail(e, t)):
		r.forward(e, t)
	case q.sessions == nil:
		if q.moves && len(r.followers) > 0 {
			r.wouldFail(e, t) // only so that feed knows where the copy is bound for
		}
		r.targets = append(r.targets, target{q, t.variant})
	default:
		var err error
		if t.session, err = sessionIn(e, t.message); err != nil {
			r.deadLetter(e, t, causeNoSession)
		} else {
			r.targets = append(r.targets, target{q, t.variant})
		}
	}
}

// hasBacklog reports whether messages are in the queue or on their way there, which later ones must not overtake.
func (q *queue) hasBacklog() bool {
	return q.ready > 0 || q.promised > 0 || !q.broker.isCommitted(q.lastTicket)
}

// wouldFail reports whether forwarding a copy all the way would make a dead letter.
func (r *router) wouldFail(from *Entity, t trip) bool {
	targets, gates := len(r.targets), len(r.gates)
	r.probing = true
	r.forward(from, t)
	fails := slices.ContainsFunc(r.targets[targets:], func(to target) bool { return to.queue.part == DeadLetters })
	r.targets, r.gates, r.probing = r.targets[:targets], r.gates[:gates], false
	return fails
}

// forward sends a copy on. If its target will not have it, it becomes a dead letter of the entity that forwards.
func (r *router) forward(from *Entity, t trip) {
	if t.hops++; t.hops > maxHops {
		r.deadLetter(from, t, causeTooManyHops)
	} else if err := r.tryEnter(from.properties.ForwardTo, t); err != nil {
		r.deadLetter(from, t, Cause{reasonForwardFailed, err.Error()})
	}
}

// tryEnter is enter for a queue or topic by name, and leaves no target behind if it fails.
func (r *router) tryEnter(name string, t trip) error {
	to, err := r.broker.entities.paths.target(name)
	if err != nil {
		return err
	}
	targets, gates, queues := len(r.targets), len(r.gates), len(r.forwardedTo)
	if err = r.enter(to, t, false); err != nil {
		r.targets, r.gates, r.forwardedTo = r.targets[:targets], r.gates[:gates], r.forwardedTo[:queues]
	} else if to.queue != nil {
		r.forwardedTo = append(r.forwardedTo, to)
	}
	return err
}

func (r *router) deadLetter(e *Entity, t trip, cause Cause) {
	r.targets = append(r.targets, target{e.part(DeadLetters), variant{amendment: t.amendment.Then(cause.amendment()).Then(noExpiry)}})
}
