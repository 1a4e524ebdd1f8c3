//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/protocols/amqp/perf"
)

const (
	adminEntities = 10_000
	// RabbitMQ gets a tenth as many, and only queues, to keep the run short.
	rabbitMQShare = 10
	adminRepeats  = 9
	adminBacklog  = 1_000_000
)

// adminCall is a request to Busbar's API, and the nearest that RabbitMQ's management API has.
// Each is a method, a path and perhaps a body, in which # counts the repeats.
type adminCall struct{ name, busbar, rabbitMQ string }

var adminCalls = []adminCall{
	{"Totals", "GET /api/status", "GET /api/overview"},
	{"A page of 100 queues", "GET /api/queues", "GET /api/queues?page=1&page_size=100"},
	{"The 100 deepest", "GET /api/queues?sort=-active", "GET /api/queues?page=1&page_size=100&sort=messages&sort_reverse=true"},
	{"One queue", "GET /api/queues/orders-#", "GET /api/queues/%2F/orders-#"},
	{"Create a queue", `POST /api/queues {"name":"new-#"}`, `PUT /api/queues/%2F/new-# {"durable":true}`},
	{"Delete it", "DELETE /api/queues/new-#", "DELETE /api/queues/%2F/new-#"},
	{"Export the topology", "GET /api/export", "GET /api/definitions"},
	{"The console's topology", "GET /api/topology", ""},
	{"/metrics", "GET /metrics", ""},
	{"Service Bus admin API, a page of 100 queues", "GET /$Resources/Queues?api-version=2021-05", ""},
}

// The lines that both brokers have, besides those of the calls.
const (
	adminCount = "Entities"
	adminStart = "Start with them declared in a file"
	adminList  = "List all queues on the command line"
)

// administer times what an operator does to a broker of many entities. If RabbitMQ is among the brokers, its figures follow Busbar's.
func administer(ctx context.Context, b *bench) ([]figure, error) {
	entities := max(int(cmp.Or(b.count, adminEntities)), adminRepeats*rabbitMQShare)
	ours, err := b.administerBusbar(ctx, entities)
	if err != nil || !slices.Contains(b.brokers, rabbitMQ) {
		return ours, err
	}
	theirs, err := b.administerRabbitMQ(ctx, entities/rabbitMQShare)
	for _, f := range theirs {
		i := slices.IndexFunc(ours, func(our figure) bool { return our.Name == f.Name })
		ours[i].Value += " (RabbitMQ: " + f.Value + ")"
	}
	return ours, err
}

// adminRun is one broker's part. It does nothing more after its first error.
type adminRun struct {
	server  *server
	api     string // the address
	figures []figure
	err     error
}

// time adds the median time of some repeats of work.
func (r *adminRun) time(name string, repeats int, work func(repeat int) error) {
	times := make([]time.Duration, repeats)
	for i := 0; i < repeats && r.err == nil; i++ {
		started := time.Now()
		if err := work(i); err != nil {
			r.err = fmt.Errorf("%s on %s: %w", name, r.server.Name, err)
		}
		times[i] = time.Since(started)
	}
	if slices.Sort(times); r.err == nil {
		r.figures = append(r.figures, figure{name, threeDigits(times[repeats/2].Seconds()*1000) + " ms"})
	}
}

func (r *adminRun) timeRequest(ctx context.Context, name string, repeats int, line string) {
	r.time(name, repeats, func(i int) error { return r.request(ctx, strings.ReplaceAll(line, "#", strconv.Itoa(i))) })
}

func (r *adminRun) request(ctx context.Context, line string) error {
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	request, err := http.NewRequestWithContext(ctx, method, "http://"+r.api+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept-Encoding", "identity")
	request.SetBasicAuth(r.server.User, r.server.Password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s answers %s", method, path, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// adminConfig has half queues. The rest are topics with nine subscriptions, each of which has an SQL rule of its own.
func adminConfig(entities int) string {
	var text strings.Builder
	text.WriteString("queues:\n")
	for n := range entities / 2 {
		fmt.Fprintf(&text, "  - {name: orders-%d, max-delivery-count: 5}\n", n)
	}
	text.WriteString("topics:\n")
	for n := range entities / 2 {
		if n%10 == 0 {
			fmt.Fprintf(&text, "  - name: events-%d\n    subscriptions:\n", n)
		} else {
			fmt.Fprintf(&text, "      - {name: part-%d, rules: [{name: own, sql: region = 'eu' AND amount > %[1]d}]}\n", n)
		}
	}
	return text.String()
}

func (b *bench) administerBusbar(ctx context.Context, entities int) ([]figure, error) {
	s, err := b.newServer(busbar)
	if err != nil {
		return nil, err
	}
	defer s.Remove()
	r := adminRun{server: s, api: s.Address, figures: []figure{{adminCount, thousands(float64(entities))}}}
	declared := *b
	declared.busbarConfig = adminConfig(entities)
	start := func(int) error { return declared.startHealthy(ctx, s) }
	r.time(adminStart, 1, start)
	s.Kill()
	r.time("Start again after kill -9", 1, start)
	for _, call := range adminCalls {
		r.timeRequest(ctx, call.name, adminRepeats, call.busbar)
	}
	r.time(adminList, 3, func(int) error {
		list := exec.CommandContext(ctx, b.busbar, "queue", "list", "--url", s.URL())
		list.Env, list.Stdout = peers.Environment(), io.Discard
		return list.Run()
	})
	if r.err == nil {
		r.err = r.disturb(ctx)
	}
	if r.err == nil {
		_, r.err = runLoad(ctx, b.perfCommand(s, backlogQueue, "--consumers=0", "--size=16", "--count", fmt.Sprint(adminBacklog)))
	}
	r.timeRequest(ctx, "Peek at 50 among a million messages", adminRepeats, "GET /api/messages/"+backlogQueue+"?from=1#0000")
	r.timeRequest(ctx, "Purge the million", 1, "POST /api/messages/"+backlogQueue+"/purge {}")
	return r.figures, r.err
}

// disturb finds out what the calls cost live traffic, when they are made without a pause.
func (r *adminRun) disturb(ctx context.Context) error {
	const rate, phase = 5000, 2 * time.Second
	var began time.Time
	timings, err := r.server.probe(ctx, "live", rate, func() error {
		err := wait(ctx, phase)
		began = time.Now()
		for i := 0; err == nil && time.Since(began) < phase; i++ {
			err = r.request(ctx, strings.ReplaceAll(adminCalls[i%len(adminCalls)].busbar, "#", "0"))
		}
		return err
	})
	for _, during := range []bool{false, true} {
		var latency *perf.Latency
		if err == nil {
			latency, err = latencyOf(timings, func(due time.Time) bool { return due.After(began) == during })
		}
		if err != nil {
			return err
		}
		name := "Latency of 5,000 messages a second: p50, p99 and p99.9 in ms"
		if during {
			name = "The same while those requests follow each other"
		}
		r.figures = append(r.figures, figure{name, describeLatency(latency)})
	}
	return nil
}

func (b *bench) administerRabbitMQ(ctx context.Context, queues int) ([]figure, error) {
	if err := rabbitMQ.install(ctx); err != nil {
		return nil, fmt.Errorf("cannot install RabbitMQ (name brokers to leave it out): %w", err)
	}
	s, err := b.newServer(rabbitMQ)
	if err != nil {
		return nil, err
	}
	defer s.Remove()
	r := adminRun{server: s, figures: []figure{{adminCount, thousands(float64(queues)) + " classic queues"}}}
	if r.api, err = freeAddress(); err != nil {
		return nil, err
	}
	env, err := prepareRabbitMQ(ctx, b, s)
	if err != nil {
		return nil, err
	}
	definitions := rabbitMQDefinitions(nil, rabbitMQ)
	definitions["users"][0]["tags"], definitions["queues"], definitions["bindings"] = []string{"administrator"}, nil, []object{}
	for n := range queues {
		definitions["queues"] = append(definitions["queues"], rabbitMQQueue(fmt.Sprint("orders-", n), true))
	}
	encoded, _ := json.Marshal(definitions) // it holds nothing that JSON lacks
	r.err = peers.WriteFiles(s.Dir, map[string]string{"definitions.json": string(encoded), "plugins": "[rabbitmq_management].\n"})
	host, port, _ := net.SplitHostPort(r.api)
	r.time(adminStart, 1, func(int) error {
		err := spawnRabbitMQ(s, env, rabbitMQNode, "listeners.tcp.default = "+s.Address, "management.tcp.ip = "+host, "management.tcp.port = "+port,
			"definitions.import_backend = local_filesystem", "definitions.local.path = "+filepath.Join(s.Dir, "definitions.json"))
		if err != nil {
			return err
		}
		return s.Await(ctx, s.SpeaksAMQP)
	})
	if r.err == nil { // its totals are an error until it has first gathered statistics
		r.err = s.Await(ctx, func(ctx context.Context) error { return r.request(ctx, adminCalls[0].rabbitMQ) })
	}
	for _, call := range adminCalls {
		if call.rabbitMQ != "" {
			r.timeRequest(ctx, call.name, adminRepeats, call.rabbitMQ)
		}
	}
	r.time(adminList, 3, func(int) error {
		_, err := rabbitMQControl(ctx, env, rabbitMQNode, "list_queues")
		return err
	})
	return r.figures, r.err
}
