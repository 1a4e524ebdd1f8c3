package limits

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

func TestConsumersThatNeverRead(t *testing.T) {
	r := start(t, setup{})
	r.fill("q", 8, 500<<10)
	crowd(sized(400, 4000), func(i int) {
		w := nthWay(i)
		w.narrow = true
		if g := r.dial(w); w.stomp {
			g.say("SUBSCRIBE\nid:1\ndestination:/queue/q\nbrowser:true\n\n\x00")
		} else {
			g.send(receiver(0, frame.Source{Address: "q", DistributionMode: frame.DistributionCopy}), endlessCredit(0))
		}
	})
	r.wantEvictions()
	r.wantServed()
	r.wantNewcomerServed()
}

func TestConsumersThatNeverSettle(t *testing.T) {
	r := start(t, setup{})
	count := sized(850_000, 10_000_000)
	harness.Check(t, r.dial(way{stomp: true}).sendMany("q", count, func(i int) string {
		if i%2000 == 0 {
			return "rare:yes\n"
		}
		return ""
	}))

	everything := r.dial(way{})
	everything.send(receiver(0, frame.Source{Address: "q"}), endlessCredit(0))
	r.wantReason(everything.reason(false), memoryLimit)
	r.wantReady("q", count)

	// Each message that this one holds keeps a page of the backlog in memory.
	picky := r.dial(way{stomp: true, webSocket: true})
	picky.say("SUBSCRIBE\nid:1\ndestination:/queue/q\nack:client\nprefetch-count:0\nselector:rare = 'yes'\n\n\x00")
	r.wantReason(picky.reason(true), memoryLimit)
	r.wantReady("q", count)
}

func TestManyProducersOfLargeMessages(t *testing.T) {
	r := start(t, setup{})
	count, size := sized(12, 64), sized(16<<20, 100<<20)
	crowd(count, func(i int) {
		w := nthWay(i)
		g := r.dial(w)
		if !w.stomp {
			g.send(sender(0, "q"))
		}
		var err error
		if g.sendLarge(w.stomp, "q", size); w.stomp {
			err = g.confirm()
		} else {
			_, err = g.awaitAMQP(encoding.DescDisposition)
		}
		if err != nil {
			t.Errorf("%+v: %v", w, err)
		}
	})
	r.wantReady("q", count)
}

func TestLargeBodiesWithoutALength(t *testing.T) {
	r := start(t, setup{})
	var confirmed atomic.Int64
	part, parts := bytes.Repeat([]byte("x"), 1<<20), sized(20, 99)
	clients := make([]*greedy, sized(12, 32))
	crowd(len(clients), func(i int) {
		clients[i] = r.dial(way{stomp: true})
		clients[i].say("SEND\ndestination:/queue/q\n\n")
		for range parts {
			clients[i].write(part)
		}
	})
	r.wantEvictions()
	crowd(len(clients), func(i int) {
		if clients[i].say("\x00"); clients[i].confirm() == nil {
			confirmed.Add(1)
		}
	})
	if confirmed.Load() == 0 {
		t.Fatal("all were closed, although some fitted")
	}
	var queue struct{ Counts struct{ Active int64 } }
	if r.get("/api/queues/q", &queue); queue.Counts.Active < confirmed.Load() {
		t.Errorf("%d messages were confirmed, and %d kept", confirmed.Load(), queue.Counts.Active)
	}
}

func TestAHugeTransaction(t *testing.T) {
	r := start(t, setup{})
	within := func(int) string { return "transaction:t\n" }
	g, fits := r.dial(way{stomp: true}), sized(60_000, 1_000_000)
	g.say("BEGIN\ntransaction:t\n\n\x00")
	harness.Check(t, g.sendMany("q", fits, within))
	r.wantServed()
	g.say("COMMIT\ntransaction:t\n\n\x00")
	harness.Check(t, g.confirm())

	r.wantReason(r.dial(way{}).transact("q", 2_000_000), sized(memoryLimit, "transaction-size limit"))
	r.wantServed()
	r.wantReady("q", fits)
}

func TestManyOpenTransactions(t *testing.T) {
	r := start(t, setup{})
	each := sized(10_000, 100_000)
	var told atomic.Int64
	crowd(sized(24, 64), func(i int) {
		var err error
		if w := nthWay(i); w.stomp {
			g := r.dial(w)
			g.say("BEGIN\ntransaction:t\n\n\x00")
			err = g.sendMany("q", each, func(int) string { return "transaction:t\n" })
		} else {
			err = r.dial(w).transact("q", each)
		}
		if err != nil && strings.Contains(err.Error(), memoryLimit) {
			told.Add(1)
		}
	})
	if told.Load() == 0 {
		t.Error("no client was told of the limit")
	}
	r.wantServed()
	r.wantNewcomerServed()
	r.wantReady("q", 0)
}

func TestHalfSentFrames(t *testing.T) {
	r := start(t, setup{config: "queues: [{name: q}]"})
	whole := (&frame.Transfer{}).Append(nil, 0, zeros, zeros[:200<<10])
	// The clients share these, as thousands of copies would starve the well-behaved client in this process.
	unendedHeader := []byte("GET /health HTTP/1.1\r\nHost: localhost\r\n")
	for i := 0; len(unendedHeader) < 60<<10; i++ {
		unendedHeader = fmt.Appendf(unendedHeader, "h%d:\r\n", i)
	}
	unendedBody := append([]byte("POST /api/queues/q/send HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9000000\r\n\r\n"), whole...)
	unendedSend := append([]byte("SEND\ndestination:/queue/q\ncontent-length:9000000\n\n"), whole...)
	crowd(sized(480, 4800), func(i int) {
		switch w := nthWay(i); {
		case i%12 == 10:
			r.bare(false).write(unendedHeader)
		case i%12 == 11:
			r.bare(false).write(unendedBody)
		case w.stomp:
			r.dial(w).write(unendedSend)
		default:
			r.dial(w).write(whole[:len(whole)-1])
		}
	})
	r.wantEvictions()
	r.wantServed()
	r.wantNewcomerServed()
}

func TestPeeksThatAreNeverRead(t *testing.T) {
	r := start(t, setup{})
	size := sized(8<<20, 100<<20)
	r.fill("q", 1, size)
	arguments, at := encoding.Begin(nil)
	arguments = encoding.AppendLong(encoding.AppendString(arguments, "from-sequence-number"), 0)
	arguments = encoding.AppendInt(encoding.AppendString(arguments, "message-count"), 1)
	peek := valueMessage(encoding.EndMap(arguments, at, 2), message.Entry{Key: "operation", Value: encoding.String("com.microsoft:peek-message")})
	crowd(48, func(i int) {
		if i%2 == 0 {
			r.bare(true).say("GET /api/messages/q/1/body HTTP/1.1\r\nHost: localhost\r\n\r\n")
			return
		}
		g := r.dial(way{narrow: true})
		g.send(sender(0, "q/$management"), receiver(1, frame.Source{Address: "q/$management"}), endlessCredit(1))
		g.repeat(16, func(out []byte, _ int) []byte { return g.transfer(0).Append(out, 0, nil, peek) })
	})
	r.eventually("peeks are refused", func() bool { return r.memory().Refusals > 0 })
	r.wantServed()
	r.hangUpAll()
	r.eventually("the message can be had", func() bool {
		status, body := r.request("GET", "/api/messages/q/1/body", "")
		return status == http.StatusOK && len(body) == size
	})
}

func TestLargeRequests(t *testing.T) {
	r := start(t, setup{config: "queues: [{name: q}]"})
	body := fmt.Sprintf(`{"text": %q}`, strings.Repeat("x", sized(4<<20, 15<<20)))
	var confirmed atomic.Int64
	crowd(sized(32, 128), func(int) {
		if status, _ := r.request("POST", "/api/queues/q/send", body); status == http.StatusOK {
			confirmed.Add(1)
		}
	})
	r.eventually("one by itself is taken", func() bool {
		status, _ := r.request("POST", "/api/queues/q/send", body)
		return status == http.StatusOK
	})
	var queue struct{ Counts struct{ Active int64 } }
	if r.get("/api/queues/q", &queue); queue.Counts.Active <= confirmed.Load() {
		t.Errorf("%d messages were confirmed, and %d kept", confirmed.Load()+1, queue.Counts.Active)
	}
}

func TestHoardedLinksAndSelectors(t *testing.T) {
	r := start(t, setup{})
	selector := "a=1" + strings.Repeat(" AND b<c", sized(2000, 24_000))
	crowd(sized(8, 32), func(i int) {
		g := r.dial(way{})
		go func() { _ = g.reason(false) }() // it only keeps the socket read
		if i%2 == 0 {
			g.repeat(sized(30_000, 60_000), func(out []byte, n int) []byte { return receiver(uint32(n), frame.Source{Address: "q"}).Append(out, 0) })
		} else {
			g.repeat(sized(8, 3), func(out []byte, n int) []byte { return receiver(uint32(n), selecting("q", selector)).Append(out, 0) })
		}
	})
	r.wantEvictions()
	r.wantServed()
	r.wantNewcomerServed()
}

func TestEndlessEntities(t *testing.T) {
	r := start(t, setup{})
	g := r.dial(way{stomp: true})
	g.repeat(1_000_000, func(out []byte, i int) []byte { return fmt.Appendf(out, "SEND\ndestination:/queue/q%d\n\nx\x00", i) })
	r.wantReason(g.confirm(), "entities and rules take")
	r.wantNewcomerServed()
}

func TestEndlessIndexes(t *testing.T) {
	for name, test := range map[string]struct{ property, header, reason string }{
		"duplicates": {"detect-duplicates: true, duplicate-window: 1h", "message-id", "the duplicate history of"},
		"sessions":   {"requires-session: true", "JMSXGroupID", "the sessions of"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, setup{config: fmt.Sprintf("queues: [{name: greedy, %[1]s}, {name: modest, %[1]s}]", test.property)})
			unique := func(i int) string { return test.header + ":" + strconv.Itoa(i) + "\n" }
			r.wantReason(r.dial(way{stomp: true}).sendMany("greedy", 30_000_000, unique), test.reason)
			harness.Check(t, r.dial(way{stomp: true}).sendMany("modest", 100, unique))
			r.wantNewcomerServed()
			var queue struct{ Counts struct{ Active int } }
			r.get("/api/queues/greedy", &queue)
			t.Logf("it took %d", queue.Counts.Active)
			if r.request("DELETE", "/api/queues/greedy", ""); r.memory().Indexes > 1<<20 {
				t.Errorf("a deleted queue is still charged for: %+v", r.memory())
			}
		})
	}
}
