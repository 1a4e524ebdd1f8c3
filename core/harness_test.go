package core

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/sqlfilter"
	"github.com/busbar-mq/busbar/wal"
)

// tinySizes make a few hundred messages roll segments, evict pages and spill.
var tinySizes = sizes{segment: 64 << 10, checkpoint: 64 << 10, page: 8, residentRefs: 64, cacheBlocks: 2, scratchSheets: 1}

// rig is a broker under a fake clock, with one client.
type rig struct {
	*testing.T
	*Broker
	client    *Client
	options   Options
	evaluated int // properties that selectors have read
}

// withRig runs a test in a synctest bubble, and checks the broker's books afterwards.
func withRig(t *testing.T, options Options, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, options: options}
		if r.options.Disk == nil {
			r.options.Disk = wal.NewMemoryDisk(1 << 40)
		}
		if r.options.sizes == (sizes{}) {
			r.options.sizes = tinySizes
		}
		r.options.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
		r.options.CompileSelector = func(text string) (*Filter, error) {
			return sqlfilter.CompileSelector(text, r.bindProperty, sqlfilter.Limits{})
		}
		r.open()
		defer r.close()
		test(r)
	})
}

func (r *rig) bindProperty(name string) func(*message.Message) sqlfilter.Value {
	return func(m *message.Message) sqlfilter.Value {
		r.evaluated++
		if text, ok := m.Property(name).Str(); ok {
			return sqlfilter.Text(text)
		}
		return sqlfilter.Value{}
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open() {
	r.Helper()
	var err error
	r.Broker, err = Open(r.options)
	r.must(err)
	r.client = r.Connect("me", func() {})
}

func (r *rig) close() {
	r.Helper()
	r.rest()
	if err := errors.Join(checkBooks(r.Broker), r.Close()); err != nil {
		r.Error(err)
	}
}

// restart stops and starts the broker. Consumers left open are as after a crash.
func (r *rig) restart() {
	r.Helper()
	r.close()
	r.open()
}

// rest lets the broker finish all that it can do without time passing.
func (r *rig) rest() {
	r.client.Drive(true)
	synctest.Wait()
}

func (r *rig) sleep(d time.Duration) {
	r.rest()
	time.Sleep(d)
	r.rest()
}

func (r *rig) ensure(spec Spec) *Entity {
	r.Helper()
	e, err := r.client.Ensure(spec)
	r.must(err)
	return e
}

func (r *rig) queue(name string) *Entity { return r.ensure(Spec{Kind: KindQueue, Name: name}) }
func (r *rig) topic(name string) *Entity { return r.ensure(Spec{Kind: KindTopic, Name: name}) }

func (r *rig) define(d Definition) *Entity {
	r.Helper()
	e, err := r.Create(d)
	r.must(err)
	return e
}

func (r *rig) queueWith(name string, p Properties) *Entity {
	r.Helper()
	return r.define(Definition{Name: name, Properties: p})
}

// at finds an entity again, as after a restart.
func (r *rig) at(path string) *Entity {
	r.Helper()
	source, err := r.ResolvePath(ParsePath(path))
	r.must(err)
	return source.Entity
}

func (r *rig) expectCode(err error, want Code) {
	r.Helper()
	if err == nil || CodeOf(err) != want {
		r.Fatalf("got the error %v, want one of code %d", err, want)
	}
}

func (r *rig) readAll(got []Retrieved) []taken {
	all := make([]taken, len(got))
	for i := range got {
		var m message.Message
		r.must(m.Parse(got[i].Data))
		all[i].Facts = got[i].Facts
		all[i].read(&m)
	}
	return all
}

// peek returns all that is at a path.
func (r *rig) peek(path string) (all []taken) {
	r.Helper()
	r.rest()
	source, err := r.ResolvePath(ParsePath(path))
	r.must(err)
	for from := uint64(0); ; from = all[len(all)-1].Sequence + 1 {
		got, err := source.Peek(nil, from, 7, "")
		if r.must(err); len(got) == 0 {
			return all
		}
		all = append(all, r.readAll(got)...)
	}
}

// holds expects exactly these messages at a path.
func (r *rig) holds(path string, names ...string) []taken {
	r.Helper()
	got := r.peek(path)
	if !slices.Equal(namesOf(got), names) {
		r.Fatalf("%s holds %.200q, want %.200q", path, strings.Join(namesOf(got), " "), strings.Join(names, " "))
	}
	return got
}

func (r *rig) subscription(topic, name string, lifetime Lifetime, selector string) *Entity {
	r.topic(topic)
	return r.ensure(Spec{Kind: KindSubscription, Topic: topic, Name: name, Lifetime: lifetime, Selector: selector})
}

// draft is a test message. Its body is its name, padded with spaces to size.
type draft struct {
	name       string
	size       int
	volatile   bool
	priority   uint8 // added to the default
	ttl, delay time.Duration
	group      string
	colour     string
	id         string
	schedule   time.Duration
	skew       time.Duration // of its sender's clock
	tx         *Tx
}

func (d draft) encode() []byte {
	m := message.Draft{
		Header:      &message.Header{Durable: !d.volatile, Priority: message.DefaultPriority + d.priority, TTL: uint32(d.ttl.Milliseconds())},
		Annotations: message.JMSAnnotations(false, message.JMSBytesMessage),
		Properties:  []message.Entry{{Key: "colour", Value: encoding.String(d.colour)}},
		BodyType:    encoding.DescData,
		Body:        encoding.AppendBinary(nil, d.name+strings.Repeat(" ", max(d.size-len(d.name), 0))),
	}
	if d.group != "" {
		m.Fields[message.GroupID] = encoding.String(d.group)
	}
	if d.ttl > 0 {
		m.Fields[message.AbsoluteExpiryTime] = encoding.AppendTimestamp(nil, time.Now().Add(d.skew+d.ttl).UnixMilli())
	}
	if d.id != "" {
		m.Fields[message.MessageID] = encoding.String(d.id)
	}
	if d.schedule > 0 {
		due := encoding.AppendTimestamp(nil, time.Now().Add(d.skew+d.schedule).UnixMilli())
		m.Annotations = append(m.Annotations, message.Entry{Key: message.AnnotationScheduledTime, Value: due})
	}
	if d.delay > 0 {
		due := encoding.AppendLong(nil, time.Now().Add(d.skew+d.delay).UnixMilli())
		m.Annotations = append(m.Annotations, message.Entry{Key: message.AnnotationDeliveryTime, Value: due})
	}
	return m.Append(nil)
}

// offer passes a message to the broker, as an upload if it is large, and does not wait.
func offer(c *Client, to *Entity, d draft) (Ticket, error) {
	raw, sends := d.encode(), []Send{{To: to, Tx: d.tx}}
	s := &sends[0]
	if err := s.Message.ParseHead(raw[:min(len(raw), ChunkSize)]); err != nil {
		return 0, err
	}
	if len(raw) > ChunkSize {
		s.Upload = c.NewUpload(to, &s.Message)
		for chunk := range slices.Chunk(raw, ChunkSize) {
			s.Upload.Write(chunk)
		}
	}
	c.Send(sends)
	return s.Ticket, s.Err
}

func (r *rig) send(to *Entity, drafts ...draft) {
	r.Helper()
	for _, d := range drafts {
		_, err := offer(r.client, to, d)
		r.must(err)
	}
	r.rest()
}

// named returns a draft like d for each word.
func (d draft) named(words ...string) []draft {
	drafts := make([]draft, len(words))
	for i, word := range words {
		drafts[i] = d
		drafts[i].name = word
	}
	return drafts
}

// taker is a consumer with a client of its own, and what its sink has been given.
type taker struct {
	*Consumer
	rig     *rig
	woken   chan struct{}
	got     []taken
	partial []byte
	full    bool
	drained int
	ended   error
	session string
}

type taken struct {
	Piece
	name    string
	size    int
	Cause   Cause
	message *message.Message
}

// wakeUp returns a client's wake function, which leaves a token in a channel of one.
func wakeUp(woken chan<- struct{}) func() {
	return func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
}

func (r *rig) consume(e *Entity, options ConsumerOptions, credit uint32) *taker {
	r.Helper()
	k := &taker{rig: r, woken: make(chan struct{}, 1)}
	client := r.Connect("", wakeUp(k.woken))
	var err error
	k.Consumer, err = client.Consume(e, options, k)
	r.must(err)
	k.flow(credit, false)
	return k
}

func (k *taker) flow(credit uint32, drain bool) {
	k.Flow(credit, drain)
	k.client.Pump()
	k.rig.rest()
}

func (k *taker) Room() bool      { return !k.full }
func (k *taker) Drained()        { k.drained++ }
func (k *taker) Ended(why error) { k.ended = why }

func (k *taker) SessionLocked(id string, _ int64) { k.session = id }

func (k *taker) Deliver(piece *Piece) {
	if piece.First {
		k.got, k.partial = append(k.got, taken{Piece: *piece}), nil
	}
	if k.partial = append(k.partial, piece.Data...); !piece.Last {
		return
	}
	var m message.Message
	if err := m.Parse(k.partial); err != nil {
		k.rig.Errorf("a delivered message is malformed: %v", err)
	}
	k.got[len(k.got)-1].read(&m)
}

func (t *taken) read(m *message.Message) {
	t.message = m
	t.Cause = Cause{t.property(PropertyDeadLetterReason), t.property(PropertyDeadLetterDescription)}
	for _, content := range m.Body() {
		body, _ := content.Binary()
		t.name, t.size = strings.TrimRight(string(body), " "), len(body)
	}
}

func (t *taken) property(name string) string {
	text, _ := t.message.Property(name).Text()
	return string(text)
}

// take returns what has arrived since the last call. Like an adapter, it pumps only when woken.
func (k *taker) take() []taken {
	for {
		k.rig.rest()
		select {
		case <-k.woken:
			k.client.Pump()
		default:
			got := k.got
			k.got = nil
			return got
		}
	}
}

// expect takes exactly these messages.
func (k *taker) expect(names ...string) []taken {
	k.rig.Helper()
	got := k.take()
	if !slices.Equal(namesOf(got), names) {
		k.rig.Fatalf("got %.200q, want %.200q", strings.Join(namesOf(got), " "), strings.Join(names, " "))
	}
	return got
}

func namesOf(got []taken) []string {
	names := make([]string, len(got))
	for i := range got {
		names[i] = got[i].name
	}
	return names
}

func settlements(outcome Outcome, got []taken) []Settlement {
	all := make([]Settlement, len(got))
	for i := range got {
		all[i] = Settlement{Delivery: got[i].Delivery, Outcome: outcome, Details: &Details{Cause: Cause{Reason: "test", Description: got[i].name}}}
	}
	return all
}

func (k *taker) settle(outcome Outcome, got ...taken) {
	k.client.Settle(settlements(outcome, got), true)
	k.rig.rest()
}

func (k *taker) close(how Ending, unsettled ...taken) {
	var deliveries []Delivery
	for _, t := range unsettled {
		deliveries = append(deliveries, t.Delivery)
	}
	k.Close(deliveries, how)
	k.rig.rest()
}

// checkBooks recounts what the broker keeps running totals of.
func checkBooks(b *Broker) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	held, ok := map[wal.Segment]int64{}, true
	hold := func(at wal.Location) { held[at.Segment] += int64(at.Span()) }
	for _, s := range b.bodies.segments {
		for _, chunk := range s.chunks {
			hold(chunk.Location)
		}
	}
	for _, e := range b.commits.effects {
		hold(e.body.Location)
	}
	for _, e := range b.entities.byID {
		e.history.eachBlock(hold)
	}
	b.entities.eachQueue(func(q *queue) {
		if q.sessions != nil {
			q.sessions.eachState(hold)
		}
	})
	b.entities.eachQueue(func(q *queue) { ok = recount(q, held) && ok })
	for id, s := range b.bodies.segments {
		ok = ok && (s.live == held[id] || id.Kind() == wal.KindVirtual && s.live > held[id]) // an open parcel holds itself
		delete(held, id)
	}
	if !ok || len(held) > 0 {
		return errors.New("the broker's counts of messages or live bytes are wrong")
	}
	return nil
}

func recount(q *queue, held map[wal.Segment]int64) bool {
	live, waiting := 0, 0
	for _, l := range q.lanes {
		for _, p := range l.pages {
			if p.stored != nil {
				held[p.stored.location.Segment] += int64(p.stored.location.Span())
			}
			if !p.resident() {
				live, waiting = live+p.stored.live, waiting+p.stored.ready
				for _, use := range p.stored.uses {
					held[use.segment] += use.bytes
				}
			}
			for _, r := range p.refs {
				if r.holdsBody() {
					held[r.body.Segment] += int64(r.body.Span())
				}
			}
			live += countFunc(p.refs, func(r ref) bool { return r.state != gone })
			waiting += countFunc(p.refs, func(r ref) bool { return r.state == ready })
		}
	}
	return live == q.live && waiting == q.ready
}
