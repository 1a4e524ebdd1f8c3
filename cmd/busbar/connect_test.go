package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	goamqp "github.com/Azure/go-amqp"

	"github.com/busbar-mq/busbar/protocols/amqp/perf"
	"github.com/busbar-mq/busbar/server"
)

// shell runs the commands that talk to a broker.
type shell struct {
	t   *testing.T
	url string
}

func newShell(t *testing.T) shell {
	t.Helper()
	broker, err := server.Start(server.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { broker.Close() })
	return shell{t, broker.URL()}
}

func (s shell) pipe(stdin string, stdout io.Writer, line string) error {
	cmd := newRootCommand()
	cmd.SetArgs(append(strings.Fields(line), "--url", s.url))
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(stdout)
	return cmd.ExecuteContext(s.t.Context())
}

func (s shell) run(stdin, line string) string {
	s.t.Helper()
	var out bytes.Buffer
	if err := s.pipe(stdin, &out, line); err != nil {
		s.t.Fatalf("%s: %v", line, err)
	}
	return out.String()
}

func (s shell) wantOutput(line, want string) {
	s.t.Helper()
	if got := s.run("", line); got != want {
		s.t.Errorf("%s printed %q, want %q", line, got, want)
	}
}

func (s shell) wantError(line, want string) {
	s.t.Helper()
	if err := s.pipe("", io.Discard, line); err == nil || !strings.Contains(err.Error(), want) {
		s.t.Errorf("%s: got error %v, want %q", line, err, want)
	}
}

func TestReceiveTakesOnlyWhatItPrints(t *testing.T) {
	s := newShell(t)
	s.wantOutput("send orders hello there", "sent 1 message to orders\n")
	s.wantOutput("send orders again --count 2", "sent 2 messages to orders\n")
	s.wantOutput("send orders chosen -p region=north", "sent 1 message to orders\n")
	s.wantOutput("receive orders --selector region='north'", "chosen\n")

	reader, closedPipe := io.Pipe()
	reader.Close()
	if err := s.pipe("", closedPipe, "receive orders"); err == nil {
		t.Error("a failed write went unnoticed")
	}
	if got := s.run("", "receive orders --verbose"); !strings.Contains(got, "delivery-count: 0\n") || !strings.HasSuffix(got, "body: hello there\n") {
		t.Errorf("after a failed write, the next message is\n%s", got)
	}
	s.wantOutput("receive orders --count 2", "again\nagain\n")
	s.wantError("receive orders --timeout 10ms", "no message came from orders within 10ms")
	s.wantOutput("receive orders --follow --timeout 10ms", "")
}

func TestTildeStandsForSlash(t *testing.T) {
	s := newShell(t)
	s.wantOutput("send eu~orders false --count 2", "sent 2 messages to eu/orders\n")
	s.wantOutput("receive eu/orders", "false\n")
	s.wantOutput("receive eu~orders", "false\n")
	s.run("", "perf eu~load --from eu/load -n 1")
	s.run("", "perf eu/load --from eu~load -n 1")
}

func TestControlCharactersAreEscapedUnlessRaw(t *testing.T) {
	const body = "é\t\x1b[2J\u009b\u202e\xff\r\n"
	s := newShell(t)
	s.run(body, "send q --count 2")
	s.wantOutput("receive q", "é\t"+`\x1b[2J\u009b\u202e\xff\r`+"\n")
	s.wantOutput("receive q --raw", body)
	if err := advise(errors.New("the broker said \x1b[2J")); strings.Contains(err.Error(), "\x1b") {
		t.Errorf("%q", err)
	}
}

func TestAnotherClientReadsWhatIsSent(t *testing.T) {
	s := newShell(t)
	s.run("", "send q text --priority 7 --ttl 49d -p a=b=c --type T")
	s.run("\xff", "send q")
	conn, err := goamqp.Dial(t.Context(), s.url, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	session, err := conn.NewSession(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	receiver, err := session.NewReceiver(t.Context(), "q", &goamqp.ReceiverOptions{Credit: 2})
	if err != nil {
		t.Fatal(err)
	}
	m, err := receiver.Receive(t.Context(), nil)
	if err != nil || m.Value != "text" || m.Annotations["x-opt-jms-msg-type"] != int8(5) || !m.Header.Durable || m.Header.Priority != 7 ||
		m.Header.TTL == 0 || m.ApplicationProperties["a"] != "b=c" || *m.Properties.Subject != "T" {
		t.Errorf("got %+v, %v", m, err)
	}
	if m, err = receiver.Receive(t.Context(), nil); err != nil || string(m.GetData()) != "\xff" || m.Annotations["x-opt-jms-msg-type"] != int8(3) {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestMistakesAreExplained(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	s := shell{t, "amqp://" + listener.Addr().String()}
	for line, want := range map[string]string{
		"send q hello":                 `start one with "busbar serve"`,
		"receive q":                    `start one with "busbar serve"`,
		"perf":                         `start one with "busbar serve"`,
		"send":                         "name a queue or topic",
		"send q x --priority 10":       "from 0 to 9",
		"send q x --ttl 1us":           "--ttl",
		"send q x --ttl 50d":           "49 days",
		"send q x --ttl 5":             "with its unit",
		"send q x -p novalue":          "NAME=VALUE",
		"send q x -p a=1 -p a=2":       "twice",
		"send q --persistent false":    "--persistent=false",
		"perf --persistent false":      "--persistent=false",
		"receive q --selector a = 1":   `not also "="`,
		"receive q --count 0":          "at least 1",
		"perf --consumers 0":           "needs a count",
		"perf --size 1":                "the size must be",
		"perf a b --spread 60000":      "from 1 to 65535 destinations",
		"perf --producers 0 --depth 1": "needs both",
	} {
		s.wantError(line, want)
	}
}

func TestPerf(t *testing.T) {
	s := newShell(t)
	for _, c := range []struct {
		args           string
		sent, received int64
	}{
		{"queue -n 3000 --producers 2 --consumers 3", 3000, 3000},
		{"a b -n 101 --producers 2 --consumers 2 --window 1 --persistent=false", 101, 101},
		{"topic -n 500 --topic --consumers 3", 500, 1500},
		{"selected -n 500 --topic --selectors --consumers 4", 500, 500},
		{"large -n 4 --size 3000000", 4, 4},
		{"spread -n 200 --spread 40 --producers 3 --consumers 2", 200, 200},
		{"news -n 30 --spread 3 --topic --consumers 6", 30, 60},
		{"mixed -n 300 --mixed --depth 100 --consumers 2", 300, 300},
		{"paced -n 20 --rate 2000", 20, 20},
		{"backlog -n 2500 --consumers 0 --size 16", 2500, 0},
		{"backlog -n 700 --producers 0", 0, 700},
		{"backlog -n 1800 --producers 0", 0, 1800},
	} {
		var got perf.Result
		if err := json.Unmarshal([]byte(s.run("", "perf --json "+c.args)), &got); err != nil || got.Sent != c.sent || got.Received != c.received {
			t.Errorf("%s: got %+v, %v", c.args, got, err)
		}
	}
	s.run("", "perf timed --depth 10 --warmup 10ms --duration 50ms")
	s.wantError("perf backlog -n 1 --producers 0 --timeout 1s", "1 missing")

	s.run("", "send shared precious")
	s.wantError("perf shared -n 1", "did not send")
	s.wantOutput("receive shared", "precious\n")
}
