package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/Azure/go-amqp"
	"github.com/tidwall/gjson"

	"github.com/busbar-mq/busbar/interop-tests/harness"
	api "github.com/busbar-mq/busbar/protocols/admin/client"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	failed = iota + 1
	usage
	notFound
	refused
	unreachable
)

// hostile would clear a terminal, retitle it, turn the text round and break a row.
const hostile = "x\x1b[2J\x1b]0;owned\a\u009b31m\u202e\u2028\r\n\tend"

// shell runs commands against one broker. Whatever they print must be safe for a terminal.
type shell struct {
	t      *testing.T
	broker *harness.Broker
	url    string
	stdin  string
	env    []string
}

func newShell(t *testing.T, serveArgs ...string) shell {
	t.Helper()
	broker := harness.Serve(t, serveArgs...)
	return shell{t: t, broker: broker, url: broker.URL()}
}

func (s shell) withURL(url string) shell { s.url = url; return s }

func (s shell) withInput(text string) shell { s.stdin = text; return s }

// command takes a line of words, and then arguments that may hold anything.
func (s shell) command(line string, args ...string) *exec.Cmd {
	cmd := harness.Command(s.t, append(strings.Fields(line), args...)...)
	cmd.Env = slices.Concat(cmd.Env, []string{"BUSBAR_URL=" + s.url}, s.env)
	cmd.Stdin = strings.NewReader(s.stdin)
	return cmd
}

func (s shell) exit(want int, line string, args ...string) (stdout, stderr string) {
	s.t.Helper()
	var out, errOut strings.Builder
	cmd := s.command(line, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != want {
		s.t.Fatalf("%s %q: %v, want exit status %d\n%s%s", line, args, err, want, &out, &errOut)
	}
	all := out.String() + errOut.String()
	if !utf8.ValidString(all) || strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
		s.t.Errorf("%s %q printed what a terminal would act on: %q", line, args, all)
	}
	return out.String(), errOut.String()
}

func (s shell) run(line string, args ...string) string {
	s.t.Helper()
	stdout, _ := s.exit(0, line, args...)
	return stdout
}

// fails expects an exit status, no output, and an error that has the given words.
func (s shell) fails(status int, words, line string, args ...string) {
	s.t.Helper()
	if stdout, stderr := s.exit(status, line, args...); stdout != "" || !strings.Contains(stderr, words) {
		s.t.Errorf("%s %q printed %q and %q, want only an error with %q", line, args, stdout, stderr, words)
	}
}

// values runs a command with --json, and returns one field of each line.
func (s shell) values(field, line string, args ...string) (values []string) {
	s.t.Helper()
	for text := range strings.Lines(s.run(line+" --json", args...)) {
		if !json.Valid([]byte(text)) {
			s.t.Fatalf("%s %q printed a line that is not JSON: %q", line, args, text)
		}
		values = append(values, gjson.Get(text, field).String())
	}
	return values
}

func (s shell) same(got []string, want ...string) {
	s.t.Helper()
	if !slices.Equal(got, want) {
		s.t.Errorf("got  %.2000s\nwant %.2000s", fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
	}
}

// has expects each of the phrases in text, however they are spaced.
func (s shell) has(text string, phrases ...string) {
	s.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			s.t.Errorf("%q is not in\n%s", phrase, text)
		}
	}
}

// await repeats a command until a field has a value.
func (s shell) await(field, want, line string, args ...string) {
	s.t.Helper()
	for ctx := harness.Patient(s.t); ; time.Sleep(10 * time.Millisecond) {
		if got := s.values(field, line, args...); slices.Equal(got, []string{want}) {
			return
		} else if ctx.Err() != nil {
			s.t.Fatalf("%s %q: %s stayed at %q, want %q", line, args, field, got, want)
		}
	}
}

type object = map[string]any

// sendByAPI can set headers that "busbar send" has no flags for.
func (s shell) sendByAPI(queue string, message object) {
	s.t.Helper()
	conn, err := api.New(s.url, nil)
	harness.Check(s.t, err)
	defer conn.Close()
	_, err = conn.Call(harness.Patient(s.t), api.Request{Method: http.MethodPost, Path: []string{"queues", queue, "send"}, Body: message})
	harness.Check(s.t, err)
}

func (s shell) session(options *amqp.ConnOptions) *amqp.Session {
	s.t.Helper()
	conn, err := amqp.Dial(harness.Patient(s.t), s.url, options)
	harness.Check(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	session, err := conn.NewSession(harness.Patient(s.t), nil)
	harness.Check(s.t, err)
	return session
}

func (s shell) receiver(source string, options *amqp.ConnOptions) *amqp.Receiver {
	s.t.Helper()
	receiver, err := s.session(options).NewReceiver(harness.Patient(s.t), source, &amqp.ReceiverOptions{Credit: -1})
	harness.Check(s.t, err)
	return receiver
}

// reject makes dead letters of the first n messages of a source, with a hostile description.
func (s shell) reject(source string, n uint32) {
	s.t.Helper()
	ctx, receiver := harness.Patient(s.t), s.receiver(source, nil)
	harness.Check(s.t, receiver.IssueCredit(n))
	for range n {
		m, err := receiver.Receive(ctx, nil)
		harness.Check(s.t, err)
		harness.Check(s.t, receiver.RejectMessage(ctx, m, &amqp.Error{Condition: "shop:bad-order", Description: hostile}))
	}
	harness.Check(s.t, receiver.Close(ctx))
}
