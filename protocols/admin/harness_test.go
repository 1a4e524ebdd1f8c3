package admin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/jms"
	messagefile "github.com/busbar-mq/busbar/migrate/traffic"
	"github.com/busbar-mq/busbar/protocols/admin/audit"
	"github.com/busbar-mq/busbar/protocols/bridge"
	"github.com/busbar-mq/busbar/server/config"
	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/journal"
)

// tester is what testing.TB and rapid.T share.
type tester interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
	Errorf(string, ...any)
	Cleanup(func())
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is an API on a real broker.
type rig struct {
	t tester
	Options
	api           *API
	authorization string
}

func openBroker(t tester, disk wal.Disk) *core.Broker {
	broker, err := core.Open(core.Options{Disk: disk, CompileSelector: jms.CompileSelector, Feed: jms.Feed})
	check(t, err)
	t.Cleanup(func() { check(t, broker.Close()) })
	return broker
}

func newRig(t tester, changes ...func(*Options)) *rig {
	return newRigOn(t, wal.NewMemoryDisk(1<<30), changes...)
}

func newRigOn(t tester, disk wal.Disk, changes ...func(*Options)) *rig {
	o := Options{Broker: openBroker(t, disk), Spelling: config.Spelling{}, Audit: audit.New(journal.Open(journal.Options{})), Version: "test"}
	o.Traffic.Dump = messagefile.Dump
	o.Provider = jms.NewProvider(o.Broker, jms.Options{})
	var err error
	o.Bridges, err = bridge.Start(bridge.Options{Provider: o.Provider})
	check(t, err)
	t.Cleanup(o.Bridges.Close)
	for _, change := range changes {
		change(&o)
	}
	return &rig{t: t, Options: o, api: New(o)}
}

func (r *rig) as(authorization string) *rig {
	other := *r
	other.authorization = authorization
	return &other
}

// request takes a method and a path under /api/, such as "GET queues".
func (r *rig) request(line, body string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/api/" + path
	}
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", r.authorization)
	return request
}

// do also holds each reply to the API's description.
func (r *rig) do(request *http.Request) reply {
	r.t.Helper()
	recorder := httptest.NewRecorder()
	r.api.ServeHTTP(recorder, request)
	got := reply{r.t, recorder}
	if recorder.Header().Get("X-Content-Type-Options") != "nosniff" {
		r.t.Errorf("%s lacks nosniff", request.URL)
	}
	if err := conforms(request, got); err != nil {
		r.t.Errorf("%s %s is not as described: %v", request.Method, request.URL, err)
	}
	return got
}

// expect checks a reply's status, and that its body has each of some texts.
func (r *rig) expect(status int, line, body string, texts ...string) reply {
	r.t.Helper()
	got := r.do(r.request(line, body))
	if got.Code != status {
		r.t.Fatalf("%.200s %.200s: got %d, want %d: %.500s", line, body, got.Code, status, got.Body)
	}
	text := got.Body.String()
	if status >= 400 {
		text = got.at("error")
	}
	for _, want := range texts {
		if !strings.Contains(text, want) {
			r.t.Errorf("%.200s %.200s: %.1000s lacks %s", line, body, text, want)
		}
	}
	return got
}

func (r *rig) get(path string, texts ...string) reply {
	r.t.Helper()
	return r.expect(200, "GET "+path, "", texts...)
}

func (r *rig) create(list string, bodies ...string) {
	r.t.Helper()
	for _, body := range bodies {
		if !strings.HasPrefix(body, "{") {
			body = jsonOf(map[string]string{"name": body})
		}
		r.expect(201, "POST "+list, body)
	}
}

// put stores copies of a message, as an adapter would.
func (r *rig) put(to string, copies int, raw []byte) {
	e, err := r.Broker.Resolve(to)
	check(r.t, err)
	var m message.Message
	check(r.t, m.ParseHead(raw))
	client := r.Broker.Connect("", func() {})
	defer client.Close()
	for ; copies > 0; copies -= 1000 {
		sends := make([]core.Send, min(copies, 1000))
		for i := range sends {
			sends[i] = core.Send{To: e, Message: m}
		}
		_, err = client.SendAll(sends)
		check(r.t, err)
		client.Drive(true)
	}
	check(r.t, client.Sync())
}

// holder is a consumer that keeps what it is given.
type holder struct{ held []core.Delivery }

func (h *holder) Room() bool            { return true }
func (h *holder) Deliver(p *core.Piece) { h.held = append(h.held, p.Delivery) }
func (h *holder) Drained()              {}
func (h *holder) Ended(error)           {}

// settle gives the next messages of a queue an outcome.
func (r *rig) settle(queue string, count int, outcome core.Outcome) {
	e, err := r.Broker.Resolve(queue)
	check(r.t, err)
	woken := make(chan struct{}, 1)
	client := r.Broker.Connect("", func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	})
	defer client.Close()
	var h holder
	consumer, err := client.Consume(e, core.ConsumerOptions{}, &h)
	check(r.t, err)
	consumer.Flow(uint32(count), false)
	for {
		client.Drive(true)
		if client.Pump(); len(h.held) == count {
			break
		}
		client.Drive(true)
		<-woken
	}
	details := &core.Details{Cause: core.Cause{Reason: "Broken", Description: "it cannot be read"}}
	client.Settle(showAll(h.held, func(d core.Delivery) core.Settlement {
		return core.Settlement{Delivery: d, Outcome: outcome, Details: details}
	}), true)
	consumer.Close(nil, core.Orderly)
	client.Drive(true)
	check(r.t, client.Sync())
}

type reply struct {
	t tester
	*httptest.ResponseRecorder
}

// lines returns the JSON values of the body.
func (r reply) lines() (all []any) {
	decoder := json.NewDecoder(strings.NewReader(r.Body.String()))
	for decoder.UseNumber(); decoder.More(); {
		var line any
		check(r.t, decoder.Decode(&line))
		all = append(all, line)
	}
	return all
}

// at returns part of the last line by a path such as "items.0.name", in which * stands for each item. All but a string comes as JSON.
func (r reply) at(path string) string {
	lines := r.lines()
	found := follow(lines[len(lines)-1], strings.Split(path, "."))
	if text, ok := found.(string); ok {
		return text
	}
	return jsonOf(found)
}

func follow(value any, path []string) any {
	if len(path) == 0 {
		return value
	}
	if items, ok := value.([]any); ok {
		if path[0] == "*" {
			return showAll(items, func(item any) any { return follow(item, path[1:]) })
		}
		if i, err := strconv.Atoi(path[0]); err == nil && i < len(items) {
			return follow(items[i], path[1:])
		}
	}
	object, _ := value.(map[string]any)
	return follow(object[path[0]], path[1:])
}

// has takes paths and the values wanted there, in turn.
func (r reply) has(pairs ...string) reply {
	r.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := r.at(pairs[i]); got != pairs[i+1] {
			r.t.Errorf("%s is %.500s, want %.500s", pairs[i], got, pairs[i+1])
		}
	}
	return r
}

func jsonOf(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Sprint(err)
	}
	return strings.TrimSpace(text.String())
}

func segment(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }
