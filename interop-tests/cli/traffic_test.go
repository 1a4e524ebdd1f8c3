package cli

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

func (s shell) newFile(lines ...string) string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "messages.jsonl")
	if len(lines) > 0 {
		harness.Check(s.t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
	}
	return path
}

// fields returns, for each line of a message file, those of some fields that it has.
func fields(file string, names ...string) (lines []string) {
	for line := range strings.Lines(file) {
		var values []string
		for _, name := range names {
			if v := gjson.Get(line, name); v.Exists() {
				values = append(values, v.String())
			}
		}
		lines = append(lines, strings.Join(values, " "))
	}
	return lines
}

func (s shell) read(path string) string {
	s.t.Helper()
	text, err := os.ReadFile(path)
	harness.Check(s.t, err)
	return string(text)
}

const shop = "queues: [{name: orders}]\ntopics: [{name: prices, subscriptions: [{name: all}]}]"

func TestDumpReplayAndCompare(t *testing.T) {
	t.Parallel()
	config := harness.WriteConfig(t, shop)
	s, target := newShell(t, "--config", config), newShell(t, "--memory", "--config", config)
	s.run("send orders dead")
	s.reject("orders", 1)
	s.run("send orders locked")
	s.run("send orders -p n:=1", hostile)
	s.run("send orders delayed -p AMQ_SCHEDULED_DELAY:=3600000")
	s.run("send --topic prices copy")
	s.run("migrate replay", s.newFile(`{"topic":"prices","value":"later","annotations":{"x-opt-scheduled-enqueue-time":{"type":"timestamp","value":"2100-01-01T00:00:00Z"}}}`))
	holder := s.receiver("orders", nil)
	harness.Check(t, holder.IssueCredit(1))
	_, err := holder.Receive(harness.Patient(t), nil)
	harness.Check(t, err)

	before, after := s.newFile(), s.newFile()
	s.has(s.run("migrate dump", before), "saved 6 messages")
	s.same(fields(s.read(before), "queue", "topic", "subscription", "state", "value"),
		"orders locked", "orders "+hostile, "orders delayed", "orders dead-letter dead", "prices scheduled later", "prices all copy")
	s.same([]string{s.run("migrate dump - orders prices prices~Subscriptions~all")}, s.read(before))
	s.same(fields(s.run("migrate dump - orders/$DeadLetterQueue"), "value"), "dead")
	s.same(fields(s.run("migrate dump - orders --browse"), "value"), hostile)
	s.fails(usage, "--force", "migrate dump", before)
	s.fails(notFound, `"missing"`, "migrate dump", after, "missing")

	target.fails(usage, "line 4: this is a dead letter", "migrate replay", before)
	target.fails(usage, "line 6: this is a subscription's", "migrate replay --dead-letters skip", before)
	target.same(fields(target.run("migrate dump -")))
	target.has(target.run("migrate replay --dead-letters skip --subscriptions send", before), "replayed 5 messages, and skipped 1")
	target.same(target.values("counts.ready", "queue show orders"), "2")
	target.run("migrate dump", after)
	stdout, _ := s.exit(failed, "migrate compare", before, after)
	s.has(stdout, "lost orders ID:", "messages.jsonl:4 6 messages in the first file and 5 in the second: 1 lost, 0 doubled, 0 reordered, 0 changed, 0 added")

	s.withInput(s.read(before)).run("migrate compare -", before)
	stdout, _ = s.exit(failed, "migrate compare", before, s.newFile(strings.Replace(s.read(before), `"n":1`, `"n":"1"`, 1)))
	s.has(stdout, `applicationProperties.n: 1, then "1"`)
	s.fails(usage, "line 1: this is not a JSON object", "migrate compare", before, config)
}

func TestReplayOptions(t *testing.T) {
	t.Parallel()
	s := newShell(t, "--memory")
	old := s.newFile(
		`{"queue":"a","time":"2020-01-01T00:00:00.0Z","properties":{"absolute-expiry-time":"2020-01-01T01:00:00Z"},"value":"first"}`,
		`{"queue":"$temp/gone","time":"2020-01-01T00:00:01Z","value":"reply"}`,
		`{"queue":"a","time":"2020-01-01T00:00:03Z","value":"second"}`)
	stdout, stderr := s.exit(0, "migrate replay", old)
	s.has(stdout+stderr, "replayed 2 messages, and skipped 1", "1 message had expired")
	s.await("counts.active", "1", "queue show a") // until then, the expired one can still be seen
	s.same(s.values("body.text", "peek a"), "second")

	began := time.Now()
	if s.run("migrate replay --renew --speed 10 --to b", old); time.Since(began) < 300*time.Millisecond {
		t.Error("three seconds at ten times the pace took", time.Since(began))
	}
	s.same(s.values("body.text", "peek b"), "first", "reply", "second")

	var many []string
	for i := range 250 { // more destinations than are kept open
		many = append(many, fmt.Sprintf(`{"queue":"many.%d","text":""}`, i))
	}
	s.same(s.withInput(strings.Join(many, "\n")).values("confirmed", "migrate replay -"), "250")

	s.run("queue create tiny --max-message-size 1KiB")
	_, stderr = s.exit(refused, "migrate replay", s.newFile(`{"queue":"tiny","text":""}`, `{"queue":"tiny","text":"`+strings.Repeat("x", 2000)+`"}`))
	s.has(stderr, `sending line 2 to "tiny"`, "(1 message had been confirmed)")
}

func TestRecording(t *testing.T) {
	t.Parallel()
	args := []string{"--data", t.TempDir(), "--record", "--record-size", "4MiB"}
	s := newShell(t, args...)
	s.run("send orders before")

	live := s.newFile()
	recorder := s.command("migrate record", live, "ORD*", "prices")
	notes, err := recorder.StderrPipe()
	harness.Check(t, err)
	harness.Check(t, recorder.Start())
	note, _ := bufio.NewReader(notes).ReadString('\n')
	s.has(note, "Recording")
	large := strings.Repeat("0123456789", 150_000)
	s.withInput(large).run("send orders")
	s.run("send other,topic://prices both")
	s.sendByAPI("orders", object{"text": "by the API"})
	harness.Check(t, recorder.Process.Signal(os.Interrupt))
	harness.Check(t, recorder.Wait())
	s.same(fields(s.read(live), "queue", "topic", "value", "text"), "orders "+large, "prices both", "orders by the API")

	s.broker.Stop(t, syscall.SIGTERM)
	s = newShell(t, args...)
	s.run("send orders after")
	recorded, stored := s.newFile(), s.newFile()
	s.run("migrate record --past", recorded, "orders")
	s.run("migrate dump", stored, "orders")
	s.has(s.run("migrate compare", recorded, stored), "4 messages in the first file and 4 in the second")

	// The oldest make room, which is no gap. A message that could not be kept is one.
	s.withInput(large).run("send orders -n 2")
	s.same(fields(s.run("migrate record - --past"), "value"), "both", "both", "", "after", large, large)
	s.withInput(large + large).run("send orders")
	_, stderr := s.exit(failed, "migrate record --past --force", recorded)
	s.has(stderr, "some messages are missing")
}
