package admin

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/bridge"
	"github.com/busbar-mq/busbar/wal"
)

func TestConnectionsShowTheirConsumers(t *testing.T) {
	r := newRig(t)
	r.create("queues", "orders")
	e, err := r.Broker.Resolve("orders")
	check(t, err)
	for _, id := range []string{"idle", "<busy>"} {
		c, err := r.Provider.Connect(id, true, func() {})
		check(t, err)
		defer c.Close()
		c.Describe(jms.Peer{Protocol: "amqp", User: "u"})
		if id != "idle" {
			consumer, err := c.Client.Consume(e, core.ConsumerOptions{Selector: "a = 1", Part: core.DeadLetters}, &holder{})
			check(t, err)
			defer consumer.Close(nil, core.Orderly)
		}
	}
	r.get("connections").has("items.*.clientId", `["idle","<busy>"]`, "items.0.consumers", "[]")
	r.get("connections?search=ORDERS").has("total", "1", "items.0.consumers.0.source", "orders/$DeadLetterQueue", "items.0.consumers.0.selector", "a = 1")
	r.get("status").has("totals.connections", "2", "totals.consumers", "1", "open", "true", "version", "test")
}

var sampleLine = regexp.MustCompile(`^(busbar_[a-z_]+)(\{[a-z]+="([^"\\\n]|\\[\\"n])*"(,[a-z]+="([^"\\\n]|\\[\\"n])*")*\})? \d+$`)

func TestMetrics(t *testing.T) {
	r := newRig(t)
	r.create("queues", hostileNames...)
	r.create("topics", "t")
	r.create("topics/t/subscriptions", "s")
	_, err := r.Broker.Create(core.Definition{Name: "line\nbreak"})
	check(t, err)
	r.put("t", 3, textMessage("x"))
	body := r.get("/metrics",
		`busbar_entity_messages_active{kind="subscription",topic="t",name="s"} 3`, `busbar_entity_messages_in_total{kind="topic",name="t"} 3`,
		`{kind="queue",name="a\"b\\c"} 0`, `name="line\nbreak"`, "\nbusbar_messages_in_total 3\n", "# TYPE busbar_entity_expired_total counter\n",
	).Body.String()

	family, seen := "", map[string]bool{}
	for line := range strings.Lines(body) {
		line = strings.TrimSuffix(line, "\n")
		key := line
		if rest, ok := strings.CutPrefix(line, "# TYPE "); ok {
			family, _, _ = strings.Cut(rest, " ")
		} else if parts := sampleLine.FindStringSubmatch(line); parts != nil && parts[1] == family {
			key = parts[1] + parts[2]
		} else if !strings.HasPrefix(line, "# HELP busbar_") {
			t.Errorf("%q is not a sample of %s", line, family)
		}
		if seen[key] {
			t.Errorf("%q is there twice", key)
		}
		seen[key] = true
	}
}

func TestABackupRestores(t *testing.T) {
	r := newRig(t)
	r.create("queues", "q")
	r.put("q", 100, textMessage(strings.Repeat("x", 10_000)))
	r.create("bridges", jsonOf(object{"name": "b", "mode": "pull", "url": "amqp://" + silentListener(t), "remote": "q"}))

	// The server's deadline for a whole reply has passed before the first byte.
	server := httptest.NewUnstartedServer(r.api)
	server.Config.WriteTimeout = time.Nanosecond
	server.Start()
	defer server.Close()
	response, err := http.Get(server.URL + "/api/backup")
	check(t, err)
	archive, err := io.ReadAll(response.Body)
	check(t, errors.Join(err, response.Body.Close()))
	if hint, _ := strconv.Atoi(response.Header.Get(SizeHintHeader)); hint > len(archive) || hint < len(archive)*9/10 {
		t.Errorf("the hint is %d for %d bytes", hint, len(archive))
	}

	dir := t.TempDir()
	disk, err := wal.OpenFolder(dir)
	check(t, err)
	t.Cleanup(func() { check(t, disk.Close()) })
	check(t, wal.Restore(disk, bytes.NewReader(archive)))
	restored := newRigOn(t, disk, func(o *Options) {
		o.Bridges, err = bridge.Start(bridge.Options{Provider: o.Provider, Dir: dir})
		check(t, err)
		t.Cleanup(o.Bridges.Close)
	})
	restored.get("queues/q").has("counts.active", "100")
	restored.get("bridges").has("bridges.*.name", `["b"]`, "bridges.0.mode", "pull", "bridges.0.remote", "queue://q")
	r.get("audit").has("items.0.action", "backup")
}

type brokenWriter struct{ http.ResponseWriter }

func (brokenWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestABackupThatFailsBreaksTheConnection(t *testing.T) {
	r := newRig(t)
	defer func() {
		if cause, _ := recover().(error); !errors.Is(cause, http.ErrAbortHandler) {
			t.Errorf("the handler ended with %v", cause)
		}
		r.api.Close()
		r.expect(503, "GET status", "")
	}()
	r.api.ServeHTTP(brokenWriter{httptest.NewRecorder()}, r.request("GET backup", ""))
}
