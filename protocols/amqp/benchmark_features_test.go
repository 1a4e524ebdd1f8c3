package amqp

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
	"github.com/busbar-mq/busbar/wal"
)

// BenchmarkFeatures times each feature over TCP and on a real disk, at a usual size and at ten times that.
// The time for one item, which includes the client's work, should be about the same at both. Use -benchtime 1x.
func BenchmarkFeatures(b *testing.B) {
	for _, f := range features {
		for _, n := range []int{f.size, 10 * f.size} {
			b.Run(fmt.Sprint(f.name, "/", n), func(b *testing.B) {
				for range b.N {
					b.StopTimer()
					disk, err := wal.OpenFolder(b.TempDir())
					must(b, err)
					broker := start(b, setup{disk: disk})
					timed := f.prepare(broker, inBulk(broker.connect()), n)
					b.StartTimer()
					timed()
					b.StopTimer()
					broker.stop()
				}
				b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N*n), "µs/item")
			})
		}
	}
}

var features = []struct {
	name    string
	size    int
	prepare func(b *testBroker, p *bulkPeer, n int) (timed func())
}{
	{"drain", 50_000, draining(plain)},
	{"priorities", 50_000, draining(varied(func(i int, d *message.Draft) { d.Header = &message.Header{Priority: uint8(i % 10)} }))},
	{"browse", 50_000, browsing},
	{"peek", 50_000, peeking},
	{"groups", 50_000, sharing(10, grouped(1000))},
	{"consumers", 1000, crowding(plain)},
	{"consumers-of-groups", 100, crowding(grouped(10_000))},
	{"expiry", 50_000, expiring},
	{"scheduled-together", 50_000, fallingDue(1)},
	{"scheduled-apart", 50_000, fallingDue(2000)},
	{"dead-letters", 50_000, rejecting},
	{"redelivery", 10_000, redelivering},
	{"transaction", 50_000, transacting},
	{"wildcards", 1000, following("topic", "prices.%d.eur", "prices.%d.*")},
	{"virtual-topics", 1000, following("queue", "VirtualTopic.%d", "Consumer.A.VirtualTopic.%d")},
	{"temporary-queues", 1000, linking(&frame.Source{Dynamic: true})},
	{"links", 5000, linking(queueQ)},
	{"sessions", 1000, acceptingSessions},
	{"management-links", 1000, managing},
}

var (
	plain  = varied(func(int, *message.Draft) {})
	queueQ = &frame.Source{Address: "q"}
)

func grouped(groups int) func(int) []byte {
	return varied(func(i int, d *message.Draft) { d.Fields[message.GroupID] = encoding.String(fmt.Sprint(i % groups)) })
}

func draining(payload func(int) []byte) func(*testBroker, *bulkPeer, int) func() {
	return sharing(1, payload)
}

// sharing has some consumers drain a backlog.
func sharing(consumers uint32, payload func(int) []byte) func(*testBroker, *bulkPeer, int) func() {
	return func(_ *testBroker, p *bulkPeer, n int) func() {
		p.fill("q", n, nil, payload)
		for handle := range consumers {
			p.link(receiving(handle, queueQ))
		}
		return func() {
			for handle := range consumers {
				p.queue(p.crediting(handle, bulkPrefetch/consumers, false))
			}
			p.take(n, bulkPrefetch/consumers, accepted)
		}
	}
}

// crowding has n consumers wait on one queue, and sends a hundred messages for each.
func crowding(payload func(int) []byte) func(*testBroker, *bulkPeer, int) func() {
	return func(b *testBroker, p *bulkPeer, n int) func() {
		const each, prefetch, burst = 100, 10, 1000
		for handle := range uint32(n) {
			p.subscribe(handle, queueQ, prefetch)
		}
		sender := inBulk(b.connect())
		sender.link(sending(0, &frame.Target{Address: "q"}))
		return func() {
			for sent := 0; sent < each*n; sent += burst {
				sender.pour(0, burst, nil, func(i int) []byte { return payload(sent + i) })
				p.take(burst, prefetch, accepted)
			}
		}
	}
}

func browsing(_ *testBroker, p *bulkPeer, n int) func() {
	p.fill("q", n, nil, plain)
	return func() { p.empty(&frame.Source{Address: "q", DistributionMode: frame.DistributionCopy}, n, accepted) }
}

// openManagement attaches the two links of a queue's management node, as an SDK does for each receiver.
func (p *bulkPeer) openManagement(handle uint32) {
	p.link(sending(handle, &frame.Target{Address: "q/$management"}))
	replies := receiving(handle+1, &frame.Source{Address: "q/$management"})
	replies.SenderSettleMode, replies.Target.Address = frame.SenderSettled, fmt.Sprint("replies", handle)
	p.link(replies)
}

func (p *bulkPeer) peek(handle uint32, from, count int) {
	arguments, start := encoding.Begin(nil)
	arguments = encoding.AppendLong(encoding.AppendString(arguments, "from-sequence-number"), int64(from))
	arguments = encoding.AppendInt(encoding.AppendString(arguments, "message-count"), int32(count))
	d := message.Draft{
		Properties: []message.Entry{{Key: "operation", Value: encoding.String("com.microsoft:peek-message")}},
		BodyType:   encoding.DescValue, Body: encoding.EndMap(arguments, start, 2),
	}
	d.Fields[message.ReplyTo] = encoding.String(fmt.Sprint("replies", handle))
	p.queue(p.crediting(handle+1, 1, false))
	p.queue(p.delivery(handle, d.Append(nil)).presettled())
	if reply := p.await(encoding.DescTransfer); len(reply.Body) < 256*count {
		p.t.Fatalf("the reply is %q", reply.Body)
	}
	p.counts[handle+1]++
}

func peeking(_ *testBroker, p *bulkPeer, n int) func() {
	p.fill("q", n, nil, plain)
	p.openManagement(0)
	return func() {
		for from := 1; from < n; from += 250 {
			p.peek(0, from, 250)
		}
	}
}

// managing makes a request on each of n pairs of links, and closes them.
func managing(_ *testBroker, p *bulkPeer, n int) func() {
	p.fill("q", 1, nil, plain)
	for i := range uint32(n) {
		p.openManagement(2 * i)
	}
	return func() {
		for i := range uint32(n) {
			p.peek(2*i, 1, 1)
		}
		for handle := range uint32(2 * n) {
			p.unlink(handle)
		}
	}
}

func (b *testBroker) advance(by time.Duration) {
	must(b.t, b.server.options.Provider.Broker().Advance(b.ctx, by))
}

func expiring(b *testBroker, p *bulkPeer, n int) func() {
	b.define("q", core.Properties{TimeToLive: time.Hour, DeadLetterExpired: true})
	p.fill("q", n, nil, plain)
	return func() {
		b.advance(2 * time.Hour)
		p.empty(&frame.Source{Address: "q/$DeadLetterQueue"}, n, accepted)
	}
}

// fallingDue schedules messages at random over a spread of milliseconds, which is part of the time.
func fallingDue(spread int64) func(*testBroker, *bulkPeer, int) func() {
	return func(b *testBroker, p *bulkPeer, n int) func() {
		first, random := time.Now().Add(time.Hour), rand.New(rand.NewPCG(1, 2))
		p.fill("q", n, nil, varied(func(_ int, d *message.Draft) {
			due := encoding.AppendTimestamp(nil, first.UnixMilli()+random.Int64N(spread))
			d.Annotations = []message.Entry{{Key: message.AnnotationScheduledTime, Value: due}}
		}))
		return func() {
			b.advance(time.Until(first))
			p.empty(queueQ, n, accepted)
		}
	}
}

func rejecting(_ *testBroker, p *bulkPeer, n int) func() {
	p.fill("q", n, nil, plain)
	return func() {
		p.empty(queueQ, n, frame.State{Kind: frame.StateRejected})
		p.empty(&frame.Source{Address: "q/$DeadLetterQueue"}, n, accepted)
	}
}

// redelivering fails each message until it is a dead letter.
func redelivering(_ *testBroker, p *bulkPeer, n int) func() {
	p.fill("q", n, nil, plain)
	return func() { p.empty(queueQ, core.DefaultMaxDeliveryCount*n, failed) }
}

// transacting sends the messages in one transaction, and consumes them in another.
func transacting(_ *testBroker, p *bulkPeer, n int) func() {
	return func() {
		p.transact(func(txn []byte) { p.fill("q", n, txn, plain) })
		p.transact(func(txn []byte) { p.empty(queueQ, n, within(txn, accepted)) })
	}
}

// following subscribes to each of n topics by another name, and sends ten messages to each.
func following(kind, topic, follower string) func(*testBroker, *bulkPeer, int) func() {
	return func(b *testBroker, p *bulkPeer, n int) func() {
		const each = 10
		sender := inBulk(b.connect())
		sender.link(sending(0, &frame.Target{}))
		return func() {
			for i := range uint32(n) {
				p.subscribe(i, &frame.Source{Address: fmt.Sprintf(follower, i), Capabilities: []string{kind}}, each)
			}
			sender.pour(0, each*n, nil, varied(func(i int, d *message.Draft) {
				d.Annotations, d.Header = message.JMSAnnotations(true, message.JMSTextMessage), &message.Header{Durable: true}
				d.Fields[message.To] = encoding.String(fmt.Sprintf(topic, i%n))
			}))
			p.take(each*n, each, accepted)
		}
	}
}

// linking attaches n consumers, and then closes them.
func linking(source *frame.Source) func(*testBroker, *bulkPeer, int) func() {
	return func(_ *testBroker, p *bulkPeer, n int) func() {
		return func() {
			for i := range n {
				p.subscribe(uint32(i), source, 1)
			}
			for handle := range uint32(n) {
				p.unlink(handle)
			}
		}
	}
}

// acceptingSessions holds n sessions at once, takes ten messages from each, and lets them go.
func acceptingSessions(b *testBroker, p *bulkPeer, n int) func() {
	const each = 10
	b.define("q", core.Properties{RequiresSession: true})
	p.fill("q", each*n, nil, grouped(n))
	sdk := b.connectSDK()
	sdk.putToken("q", "anything", 202)
	p = inBulk(sdk)
	const firstHandle = tokenReplies + 1
	return func() {
		for i := range uint32(n) {
			p.link(receiving(firstHandle+i, &frame.Source{Address: "q", Filters: []frame.Filter{{Key: servicebus.FilterSession}}}))
		}
		for i := range uint32(n) {
			p.queue(p.crediting(firstHandle+i, each, false))
		}
		p.take(each*n, each, accepted)
		for i := range uint32(n) {
			p.unlink(firstHandle + i)
		}
	}
}
