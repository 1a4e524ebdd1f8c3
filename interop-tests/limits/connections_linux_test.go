package limits

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/wal"
)

func TestSilentSocketsMakeWay(t *testing.T) {
	r := start(t, setup{limits: ", login-timeout: 1h", openFiles: sized(256, 16384)})
	for range sized(600, 16000) {
		r.bare(false)
	}
	r.wantServed()
	r.eventually("a newcomer gets in", func() bool {
		c, err := r.connect("newcomer")
		if err == nil {
			defer c.conn.Close()
			err = c.pass([]byte("hello"))
		}
		return err == nil
	})
}

func TestClientsCannotTakeTheDescriptorsOfStorage(t *testing.T) {
	files := sized(256, 16384)
	r := start(t, setup{openFiles: files})
	worker := r.dial(way{stomp: true})
	harness.Check(t, worker.confirm())
	for i := 0; ; i++ {
		if err := r.dial(way{stomp: true}).awaitSTOMP("CONNECTED"); err != nil {
			r.wantReason(err, fmt.Sprintf("its limit of %d open files", files))
			t.Logf("it took %d connections", i)
			break
		}
	}
	_, err := r.connect("newcomer")
	r.wantReason(err, "open files")
	if status, answer := r.request("GET", "/health", ""); status != http.StatusServiceUnavailable || !strings.Contains(answer, "open files") {
		t.Errorf("over HTTP: %d %s", status, answer)
	}
	for range 200 {
		r.bare(false)
	}

	// Without a consumer they are not cached, so this takes a new segment and then reads from the old one.
	count := wal.DefaultSegmentSize>>20 + 8
	for range count {
		worker.sendLarge(true, "backlog", 1<<20)
	}
	harness.Check(t, worker.confirm())
	worker.say("SUBSCRIBE\nid:1\ndestination:/queue/backlog\n\n\x00")
	for range count {
		for line := ""; line != "MESSAGE\n"; {
			line, err = worker.in.ReadString('\n')
			harness.Check(t, err)
			line = strings.TrimLeft(line, "\x00")
		}
	}
	r.wantServed()
}

func TestIdleConnectionsStayWithinTheBudget(t *testing.T) {
	r := start(t, setup{})
	for i := 0; ; i++ {
		if err := r.dial(way{stomp: true, webSocket: true}).awaitSTOMP("CONNECTED"); err != nil {
			r.wantReason(err, memoryLimit)
			t.Logf("it took %d connections", i)
			break
		}
	}
	r.wantServed()
}

func TestChurn(t *testing.T) {
	r := start(t, setup{config: "queues: [{name: q}]\ntopics: [{name: t}]"})
	before := r.memory()
	crowd(8, func(i int) {
		w := nthWay(i)
		for n := range sized(20, 1250) {
			g := r.dial(w)
			var err error
			if w.stomp {
				g.repeat(25, func(out []byte, _ int) []byte {
					return append(out, "SUBSCRIBE\nid:1\ndestination:/topic/t\nselector:a=1\n\n\x00UNSUBSCRIBE\nid:1\n\n\x00"...)
				})
				g.say("SUBSCRIBE\nid:1\ndestination:/temp-queue/a\n\n\x00BEGIN\ntransaction:t\n\n\x00")
				err = g.sendMany("q", 1, func(int) string { return "transaction:t\n" })
			} else {
				g.repeat(25, func(out []byte, _ int) []byte {
					return (&frame.Detach{Closed: true}).Append(receiver(0, frame.Source{Dynamic: true}).Append(out, 0), 0)
				})
				g.send(receiver(0, selecting("t", "a=1")), sender(1, "q"))
				_, err = g.awaitAMQP(encoding.DescFlow)
			}
			if err != nil {
				t.Errorf("connection %d of %+v: %v", n, w, err)
				return
			}
			g.socket.Close()
		}
	})
	r.eventually("only the entities from before are charged for", func() bool { return r.memory().Entities == before.Entities })
	if m := r.memory(); m.Evictions+m.Refusals > 0 {
		t.Errorf("what was given back still counted: %+v", m)
	}
}
