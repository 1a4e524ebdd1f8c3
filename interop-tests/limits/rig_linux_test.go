package limits

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/interop-tests/harness"
)

var full = flag.Bool("full", false, "abuse the broker at full size, under its default memory budget")

func TestMain(m *testing.M) { harness.Main(m) }

// patience ends a step that hangs.
func patience() time.Duration { return sized(harness.Patience, 15*time.Minute) }

func sized[T any](small, large T) T {
	if *full {
		return large
	}
	return small
}

// rig is a broker with a well-behaved client, which passes messages for as long as the test lasts.
type rig struct {
	*testing.T
	broker  *harness.Broker
	address string
	limit   int64

	mu      sync.Mutex
	clients []io.Closer
	rounds  int
	slowest time.Duration
	failure error
}

type setup struct {
	// limits are further keys of that section, each after a comma, and config is the rest of the file.
	limits, config string
	openFiles      int
}

// launch starts the broker alone.
func launch(t *testing.T, s setup) *rig {
	if !*full {
		t.Parallel()
	}
	r := &rig{T: t, limit: sized[int64](budget.Least, budget.Default)}
	file := harness.WriteConfig(t, fmt.Sprintf("limits: {idle-timeout: 1h, memory: %d%s}\n%s", r.limit, s.limits, s.config))
	model := harness.Command(t, "serve", "--listen", "127.0.0.1:0", "--config", file)
	script := `exec "$@"`
	if s.openFiles > 0 {
		script = fmt.Sprintf("ulimit -n %d && %s", s.openFiles, script)
	}
	cmd := exec.Command("sh", append([]string{"-c", script, "sh"}, model.Args...)...)
	cmd.Dir, cmd.Env = model.Dir, append(model.Env, "GOMEMLIMIT=")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // it has no deadline of its own
	r.broker = harness.Start(t, cmd)
	r.address = r.broker.Addresses[0]
	t.Cleanup(r.hangUpAll)
	return r
}

func start(t *testing.T, s setup) *rig {
	r := launch(t, s)
	bystander, err := r.connect("bystander")
	harness.Check(t, err)
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for r.timeRound(bystander) {
			select {
			case <-stop:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	}()
	t.Cleanup(func() {
		r.hangUpAll()
		close(stop)
		<-stopped
		r.conclude(bystander)
	})
	return r
}

func (r *rig) timeRound(c *goodClient) bool {
	began := time.Now()
	err := c.pass([]byte(began.String()))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rounds, r.slowest, r.failure = r.rounds+1, max(r.slowest, time.Since(began)), err
	return err == nil
}

// wantServed waits until the well-behaved client has passed another message, from start to end.
func (r *rig) wantServed() {
	r.Helper()
	state := func() (int, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.rounds, r.failure
	}
	before, _ := state()
	r.eventually("the well-behaved client is served", func() bool {
		rounds, err := state()
		harness.Check(r, err)
		return rounds > before+1
	})
}

// conclude checks what holds after any abuse.
func (r *rig) conclude(bystander *goodClient) {
	defer bystander.conn.Close()
	if r.failure != nil {
		r.Fatalf("the well-behaved client failed: %v", r.failure)
	}
	var m memory
	r.eventually("what the greedy clients held is given back", func() bool {
		m = r.memory()
		return m.Held < 1<<20 && m.Connections < 1<<20
	})
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.broker.Cmd.Process.Pid))
	harness.Check(r, err)
	peak, err := strconv.ParseInt(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(string(status))[1], 10, 64)
	harness.Check(r, err)
	r.Logf("peak %d of %d MiB; %d closed, %d refused; the well-behaved client passed %d messages, the slowest in %v",
		peak>>10, r.limit>>20, m.Evictions, m.Refusals, r.rounds, r.slowest.Round(time.Millisecond))
	// The collector lags on a busy machine, by an amount that only the least budget has no room for.
	if peak<<10 > r.limit+sized[int64](32<<20, 0) {
		r.Errorf("the broker's memory peaked at %d MiB", peak>>10)
	}
	if _, metrics := r.request("GET", "/metrics", ""); !strings.Contains(metrics, "\nbusbar_panics_total 0\n") {
		r.Error("a connection has panicked")
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience()); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("it never happened that %s", what)
		}
	}
}

// request returns status 0 if there is no answer.
func (r *rig) request(method, path, body string) (status int, answer string) {
	request, err := http.NewRequest(method, "http://"+r.address+path, strings.NewReader(body))
	harness.Check(r, err)
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := (&http.Client{Timeout: patience()}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

// get waits, since a broker that is at a limit takes a moment to notice that clients have left.
func (r *rig) get(path string, into any) {
	r.Helper()
	r.eventually(path+" is served", func() bool {
		status, answer := r.request("GET", path, "")
		return status == http.StatusOK && json.Unmarshal([]byte(answer), into) == nil
	})
}

type memory struct{ Held, Connections, Entities, Indexes, Evictions, Refusals int64 }

func (r *rig) memory() memory {
	var status struct{ Memory memory }
	r.get("/api/status", &status)
	return status.Memory
}

func (r *rig) wantEvictions() {
	r.Helper()
	r.eventually("a greedy client is closed", func() bool { return r.memory().Evictions > 0 })
}

// wantReady waits until a queue has exactly so many messages to deliver.
func (r *rig) wantReady(queue string, want int) {
	r.Helper()
	r.eventually(fmt.Sprintf("%s has %d messages ready", queue, want), func() bool {
		var entity struct{ Counts struct{ Active, Ready int } }
		if r.get("/api/queues/"+queue, &entity); entity.Counts.Active != want {
			r.Fatalf("%s has %d messages, want %d", queue, entity.Counts.Active, want)
		}
		return entity.Counts.Ready == want
	})
}

func (r *rig) wantReason(got any, want string) {
	r.Helper()
	if text := fmt.Sprint(got); !strings.Contains(text, want) {
		r.Errorf("the client was told %.400q, want %q", text, want)
	}
}

// memoryLimit is in every refusal for memory.
const memoryLimit = "memory limit of"

// crowd runs so many clients at once, and returns when all have.
func crowd(count int, client func(i int)) {
	var running sync.WaitGroup
	for i := range count {
		running.Go(func() { client(i) })
	}
	running.Wait()
}

// goodClient uses an independent AMQP library, as an application would.
type goodClient struct {
	conn     *amqp.Conn
	sender   *amqp.Sender
	receiver *amqp.Receiver
}

func (r *rig) connect(queue string) (c *goodClient, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience())
	defer cancel()
	c = &goodClient{}
	if c.conn, err = amqp.Dial(ctx, "amqp://"+r.address, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}); err != nil {
		return nil, err
	}
	session, err := c.conn.NewSession(ctx, nil)
	if err == nil {
		c.sender, err = session.NewSender(ctx, queue, nil)
	}
	if err == nil {
		c.receiver, err = session.NewReceiver(ctx, queue, nil)
	}
	if err != nil {
		c.conn.Close()
	}
	return c, err
}

// pass sends a message and takes it back.
func (c *goodClient) pass(body []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience())
	defer cancel()
	if err := c.sender.Send(ctx, amqp.NewMessage(body), nil); err != nil {
		return err
	}
	m, err := c.receiver.Receive(ctx, nil)
	if err != nil {
		return err
	}
	if string(m.GetData()) != string(body) {
		return fmt.Errorf("sent %.40q and got %.40q", body, m.GetData())
	}
	return c.receiver.AcceptMessage(ctx, m)
}

// wantNewcomerServed connects another well-behaved client, which also needs a new queue.
func (r *rig) wantNewcomerServed() {
	r.Helper()
	c, err := r.connect("newcomer")
	harness.Check(r, err)
	defer c.conn.Close()
	harness.Check(r, c.pass([]byte("hello")))
}
