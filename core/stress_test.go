package core

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/core/message"
)

var stressSeeds = flag.Uint64("stress-seeds", 4, "number of seeds for TestConcurrentClients")

const (
	stressClients, stressSteps = 4, 300
	// stressPatience is on the fake clock, so it runs out only when the broker has nothing left to do.
	stressPatience = time.Minute
)

// A seed fixes each client's dice. How the clients interleave is up to the scheduler.
func TestConcurrentClients(t *testing.T) {
	options := Options{Defaults: func(spec Spec) Properties {
		if spec.Kind == KindTopic {
			return Properties{MaxDeliveryCount: 3, RedeliveryDelay: 3 * time.Millisecond, RedeliveryMultiplier: 2}
		}
		return Properties{MaxDeliveryCount: 2}
	}}
	for seed := range *stressSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withRig(t, options, func(r *rig) { runStress(r, seed) })
		})
	}
}

func runStress(r *rig, seed uint64) {
	s := &stress{rig: r, sent: map[string]stressMessage{}, copies: map[stressKey]stressState{}, newest: map[stressStream]int{}}
	s.shared = []*Entity{r.queue("q"), r.subscription("t", "all", Forever, ""), r.subscription("t", "red", Forever, "colour = 'red'")}
	for i := range stressClients {
		s.private = append(s.private, r.queue(fmt.Sprint("private", i)))
	}
	var clients sync.WaitGroup
	for i := range stressClients {
		clients.Go(s.connect(i, seed).run)
	}
	clients.Wait()

	r.sleep(time.Minute) // past every delay
	r.must(checkBooks(r.Broker))
	last := s.connect(stressClients, seed)
	for _, e := range slices.Concat(s.shared, s.private) {
		last.empty(e, ConsumerOptions{})
		last.empty(e, ConsumerOptions{Part: DeadLetters})
	}
	for key, state := range s.copies {
		if state != copyConsumed && s.sent[key.name].ttl == 0 && s.lasts(key.entity) {
			r.Errorf("%s lost %s", key.entity, key.name)
		}
	}
	r.expectNothingHeld()
}

// stress is the entities that last the whole run, and the account of every message.
type stress struct {
	rig     *rig
	shared  []*Entity // a queue, a subscription to everything, and one to red messages
	private []*Entity // queues with one consumer at a time, so their order can be checked

	mu     sync.Mutex
	sent   map[string]stressMessage
	copies map[stressKey]stressState
	newest map[stressStream]int
}

type stressMessage struct {
	draft
	to             *Entity
	sender, number int
}

// stressKey names one entity's copy of a message, whether or not it has become a dead letter.
type stressKey struct {
	entity *Entity
	name   string
}

type stressState uint8

const (
	copyUnseen stressState = iota
	copyOut
	copyReturned
	copyConsumed
)

// stressStream is the messages that must keep their order.
type stressStream struct {
	to       *Entity
	sender   int
	priority uint8
	volatile bool
}

func (s *stress) lasts(e *Entity) bool {
	return slices.Contains(s.shared, e) || slices.Contains(s.private, e)
}

// promise enters a message just before it can become visible.
func (s *stress) promise(m stressMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent[m.name] = m
	holders := []*Entity{m.to}
	if m.to.spec.Kind == KindTopic {
		if holders = s.shared[1:]; m.colour != "red" {
			holders = holders[:1]
		}
	}
	for _, e := range holders {
		s.copies[stressKey{e, m.name}] = copyUnseen
	}
}

// arrive checks a delivery against the account, and returns the message as it was sent.
func (s *stress) arrive(key stressKey, options ConsumerOptions) stressMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, sent := s.sent[key.name]
	state, promised := s.copies[key]
	switch {
	case !sent || !promised && s.lasts(key.entity):
		s.rig.Errorf("%s delivered %q, which was never committed to it", key.entity, key.name)
	case options.Selector != "" && m.colour != "red":
		s.rig.Errorf("%s got past a selector", key.name)
	case options.Mode == Browse:
		return m
	case state == copyOut || state == copyConsumed:
		s.rig.Errorf("%s doubled %s", key.entity, key.name)
	case state == copyUnseen && slices.Contains(s.private, key.entity) && m.delay == 0 && m.tx == nil:
		stream := stressStream{m.to, m.sender, m.priority, m.volatile}
		if m.number < s.newest[stream] {
			s.rig.Errorf("%s delivered %s after number %d", key.entity, key.name, s.newest[stream])
		}
		s.newest[stream] = m.number
	}
	if s.copies[key] = copyOut; options.Mode == ReceiveAndDelete {
		s.copies[key] = copyConsumed
	}
	return m
}

// settled enters settlements just before they are made.
func (s *stress) settled(held []stressDelivery, outcome Outcome) []Settlement {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]Settlement, len(held))
	for i, d := range held {
		if s.copies[d.key] = copyReturned; outcome == Complete {
			s.copies[d.key] = copyConsumed
		}
		all[i] = Settlement{Delivery: d.Delivery, Outcome: outcome, Details: &Details{Cause: Cause{Reason: d.key.name}}}
	}
	return all
}

// stressClient is one connection. Like an adapter, it pumps only when woken, after Flow, or when it has room again.
type stressClient struct {
	*stress
	*adapter
	sinks   []*stressSink
	passing []*Entity // made by this client, to be deleted with whatever they hold
}

func (s *stress) connect(id int, seed uint64) *stressClient {
	return &stressClient{stress: s, adapter: s.rig.newAdapter(id, seed, fmt.Sprint(id))}
}

func (c *stressClient) ok(err error) bool {
	if err != nil {
		c.rig.Errorf("client %d: %v", c.id, err)
	}
	return err == nil
}

func (c *stressClient) run() {
	c.work(stressSteps,
		c.send, c.send, c.send, c.transact, c.attach, c.churn, c.pause,
		c.onSink(c.flow), c.onSink(c.flow), c.onSink(c.settle), c.onSink(c.settle), c.onSink(c.drain), c.onSink(c.detach),
	)
	for len(c.sinks) > 0 {
		c.detach(c.sinks[0])
	}
	for _, e := range c.passing {
		c.client.Delete(e)
	}
	c.client.Close()
	c.client.Drive(true)
}

func (c *stressClient) pause() {
	c.ok(c.client.Sync())
	time.Sleep(pickOne(c.random, time.Millisecond, 10*time.Millisecond, 100*time.Millisecond, 3*tickPeriod))
}

func (c *stressClient) compose(tx *Tx) stressMessage {
	c.number++
	m := stressMessage{sender: c.id, number: c.number, draft: draft{
		name: fmt.Sprintf("<stress %d.%d>", c.id, c.number), tx: tx, size: pickOne(c.random, 0, 0, 300, 6000), volatile: c.oneIn(2),
		priority: pickOne[uint8](c.random, 0, 0, 0, 3), colour: pickOne(c.random, "red", "blue"), group: pickOne(c.random, "", "", "", "a", "b"),
	}}
	if c.oneIn(200) {
		m.size = ChunkSize + c.random.IntN(ChunkSize)
	}
	if c.oneIn(8) {
		m.ttl = pickOne(c.random, time.Millisecond, 50*time.Millisecond, 5*time.Second)
	}
	if c.oneIn(8) {
		m.delay = pickOne(c.random, time.Millisecond, 50*time.Millisecond, 5*time.Second)
	}
	m.to = pickOne(c.random, c.shared[0], c.shared[1].root, pickOne(c.random, c.private...))
	if n := len(c.passing); n > 0 && c.passing[n-1].root == nil && c.oneIn(3) {
		m.to = c.passing[n-1]
	}
	return m
}

func (c *stressClient) send() {
	var last Ticket
	for range 1 + c.random.IntN(5) {
		m := c.compose(nil)
		c.promise(m)
		ticket, err := offer(c.client, m.to, m.draft)
		c.ok(err)
		last = max(last, ticket)
	}
	if c.oneIn(2) {
		c.await(last)
	}
}

func (c *stressClient) transact() {
	tx := c.client.Begin()
	staged := make([]stressMessage, c.random.IntN(6))
	for i := range staged {
		staged[i] = c.compose(tx)
		_, err := offer(c.client, staged[i].to, staged[i].draft)
		c.ok(err)
	}
	var consumed []stressDelivery
	c.onSink(func(k *stressSink) { consumed, k.held = k.held, nil })()
	pickOne(c.random, c.pause, c.churn, c.onSink(c.detach), c.send)()
	if c.oneIn(3) {
		c.await(tx.Rollback(c.settled(consumed, Abandon)))
		return
	}
	for _, m := range staged {
		c.promise(m)
	}
	ticket, err := tx.Commit(c.settled(consumed, Complete))
	c.ok(err)
	c.await(ticket)
}

// churn makes a queue or subscription, or deletes one from under its consumers.
func (c *stressClient) churn() {
	if len(c.passing) > 1 {
		c.client.Delete(c.passing[0])
		c.passing = c.passing[1:]
		return
	}
	c.number++
	spec := pickOne(c.random,
		Spec{Kind: KindQueue}, Spec{Kind: KindQueue, Lifetime: UntilOwnerEnds},
		Spec{Kind: KindSubscription, Topic: "t"}, Spec{Kind: KindSubscription, Topic: "t", Lifetime: UntilLastConsumer})
	spec.Name = fmt.Sprintf("passing %d.%d", c.id, c.number)
	if e, err := c.client.Ensure(spec); c.ok(err) {
		c.passing = append(c.passing, e)
	}
}

func (c *stressClient) onSink(act func(*stressSink)) func() {
	return func() {
		if len(c.sinks) > 0 {
			act(pickOne(c.random, c.sinks...))
		}
	}
}

func (c *stressClient) attach() {
	for range 2 {
		e := pickOne(c.random, slices.Concat(c.shared, c.passing, c.private[c.id:c.id+1])...)
		options := ConsumerOptions{Mode: pickOne(c.random, PeekLock, PeekLock, PeekLock, ReceiveAndDelete, Browse)}
		if c.oneIn(6) {
			options.Part = DeadLetters
		}
		if e == c.private[c.id] {
			if slices.ContainsFunc(c.sinks, func(k *stressSink) bool { return k.entity == e }) {
				continue
			}
		} else if c.oneIn(3) {
			options.Selector = "colour = 'red'"
		}
		if k := c.consume(e, options); k != nil {
			c.flow(k)
		}
	}
}

// consume returns nil for a subscription that has ended with its last consumer.
func (c *stressClient) consume(e *Entity, options ConsumerOptions) *stressSink {
	k := &stressSink{link: link{adapter: c.adapter}, owner: c, entity: e, options: options}
	var err error
	if k.Consumer, err = c.client.Consume(e, options, k); CodeOf(err) == NotFound && e.spec.Lifetime == UntilLastConsumer || !c.ok(err) {
		return nil
	}
	c.sinks = append(c.sinks, k)
	return k
}

func (c *stressClient) flow(k *stressSink) { k.flow(pickOne[uint32](c.random, 0, 1, 5, 30), false) }

// drain covers all that flow can have put in the outbox.
func (c *stressClient) drain(k *stressSink) { k.flow(30, true) }

func (c *stressClient) settle(k *stressSink) {
	whole := len(k.held)
	if k.partial != nil {
		whole = max(whole-1, 0)
	}
	n, tell := c.random.IntN(whole+1), c.oneIn(2)
	all := c.settled(k.held[:n], pickOne(c.random, Complete, Complete, Complete, Release, Redeliver, Abandon, Abandon, Reject))
	for i := range all {
		all[i].NotHere = c.oneIn(10)
	}
	k.held = k.held[n:]
	if ticket := c.client.Settle(all, tell); tell {
		c.await(ticket)
	}
}

func (c *stressClient) detach(k *stressSink) {
	if k.options.Mode == ReceiveAndDelete { // or it would lose what is on its way
		c.drain(k)
	}
	var unsettled []Delivery
	for _, s := range c.settled(k.held, Release) {
		unsettled = append(unsettled, s.Delivery)
	}
	k.Close(unsettled, pickOne(c.random, Orderly, Interrupted, Lost))
	c.sinks = slices.DeleteFunc(c.sinks, func(other *stressSink) bool { return other == k })
}

// empty completes messages until a drain brings none.
func (c *stressClient) empty(e *Entity, options ConsumerOptions) {
	k := c.consume(e, options)
	for c.drain(k); len(k.held) > 0; c.drain(k) {
		c.await(c.client.Settle(c.settled(k.held, Complete), true))
		k.held = nil
	}
	c.detach(k)
}

type stressDelivery struct {
	Delivery
	key stressKey
}

type stressSink struct {
	link
	owner    *stressClient
	entity   *Entity
	options  ConsumerOptions
	held     []stressDelivery
	arriving stressMessage
	partial  []byte
}

func (k *stressSink) Ended(why error) {
	if k.over = true; CodeOf(why) != Deleted || k.owner.lasts(k.entity) {
		k.owner.ok(why)
	}
}

func (k *stressSink) Deliver(piece *Piece) {
	c := k.owner
	c.room--
	if piece.First {
		_, rest, _ := bytes.Cut(piece.Data, []byte("<stress "))
		label, _, _ := bytes.Cut(rest, []byte(">"))
		key := stressKey{k.entity, fmt.Sprintf("<stress %s>", label)}
		if k.arriving = c.arrive(key, k.options); k.options.Mode == PeekLock {
			k.held = append(k.held, stressDelivery{piece.Delivery, key})
		}
	}
	if k.partial = append(k.partial, piece.Data...); !piece.Last {
		return
	}
	var m message.Message
	c.ok(m.Parse(k.partial))
	for _, content := range m.Body() {
		if body, _ := content.Binary(); len(body) != max(k.arriving.size, len(k.arriving.name)) {
			c.rig.Errorf("%s came with %d bytes", k.arriving.name, len(body))
		}
	}
	k.partial = nil
}
