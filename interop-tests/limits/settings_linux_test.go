package limits

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

func TestEachRefusalNamesItsSetting(t *testing.T) {
	r := start(t, setup{limits: ", message-size: 8KiB, frame-size: 4KiB, header-size: 4KiB, value-nesting: 8, filter-length: 100, " +
		"filter-nesting: 3, links: 4, sessions: 2, transaction-size: 5, connections: 40"})
	overAMQP := func(act func(g *greedy)) error {
		g := r.dial(way{})
		act(g)
		return g.reason(false)
	}
	overSTOMP := func(format string, args ...any) error {
		g := r.dial(way{stomp: true})
		g.say(format, args...)
		return g.reason(true)
	}
	nested := encoding.String("x")
	for range 10 {
		list, at := encoding.Begin(nil)
		nested = encoding.EndList(append(list, nested...), at, 1)
	}
	deep := sender(0, "q")
	deep.Properties = frame.Fields{"deep": nested}
	var subscriptions strings.Builder
	for i := range 5 {
		fmt.Fprintf(&subscriptions, "SUBSCRIBE\nid:%d\ndestination:/queue/q\n\n\x00", i)
	}

	r.wantReason(overSTOMP("SEND\ndestination:/queue/q\ncontent-length:9000\n\n"), "message-size")
	r.wantReason(overAMQP(func(g *greedy) { g.write(g.transfer(0).Append(nil, 0, nil, zeros[:5000])) }), "frame-size")
	r.wantReason(overSTOMP("SEND\na:%s", strings.Repeat("x", 5000)), "header-size")
	r.wantReason(overAMQP(func(g *greedy) { g.send(deep) }), "value-nesting")
	r.wantReason(overSTOMP("SUBSCRIBE\nid:1\ndestination:/topic/t\nselector:a='%s'\n\n\x00", strings.Repeat("x", 100)), "filter-length")
	r.wantReason(overAMQP(func(g *greedy) { g.send(receiver(0, selecting("q", "((((a=1))))"))) }), "filter-nesting")
	r.wantReason(overSTOMP("%s", &subscriptions), "limits.links")
	r.wantReason(overAMQP(func(g *greedy) {
		g.repeat(5, func(out []byte, i int) []byte { return sender(uint32(i), "q").Append(out, 0) })
	}), "limits.links")
	r.wantReason(overAMQP(func(g *greedy) { g.write((&frame.Begin{}).Append(nil, 2)) }), "limits.sessions")
	r.wantReason(r.dial(way{}).transact("q", 1000), "transaction-size")
	r.request("POST", "/api/topics/t/subscriptions", `{"name": "s"}`)
	_, answer := r.request("POST", "/api/topics/t/subscriptions/s/rules", `{"name": "r", "sql": "((((a=1))))"}`)
	r.wantReason(answer, "filter-nesting")
	if status, _ := r.request("GET", "/health?"+strings.Repeat("x", 16<<10), ""); status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("a long request got status %d", status)
	}
	for {
		if err := r.dial(way{stomp: true}).awaitSTOMP("CONNECTED"); err != nil {
			r.wantReason(err, "limits.connections")
			return
		}
	}
}

// On a busy machine any client can be late, so there is no well-behaved one here.
func TestALateLoginIsToldOfItsSetting(t *testing.T) {
	r := launch(t, setup{limits: ", login-timeout: 200ms"})
	r.eventually("a late client is told of login-timeout", func() bool {
		late := r.bare(false)
		late.say("CONNECT\n") // if even this is late, the broker knows no protocol to say it in
		return strings.Contains(late.reason(true).Error(), "login-timeout")
	})
}
