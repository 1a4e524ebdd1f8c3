package cli

import (
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

var controlLines = []string{
	"test reset --yes", "test advance 1h", "test clock", "test fault add server-busy", "test fault list", "test fault remove 1", "test fault clear", "migrate record - --past",
}

func TestControlsNeedTheirFlagAndAManager(t *testing.T) {
	t.Parallel()
	plain := newShell(t, "--memory")
	guarded := newShell(t, "--memory", "--test-controls", "--record", "--config", harness.WriteConfig(t, `
keys: [{name: app, key: the-secret-of-app, rights: [send, listen]}]`))
	guarded = guarded.withURL(strings.Replace(guarded.url, "//", "//app:the-secret-of-app@", 1))
	for _, line := range controlLines {
		plain.fails(refused, "started without --", line)
		guarded.fails(refused, "lacks the Manage right", line)
	}
}

func TestResetClockAndFaults(t *testing.T) {
	t.Parallel()
	s := newShell(t, "--test-controls", "--config", harness.WriteConfig(t, "queues: [{name: configured}]"))
	s.run("send configured old")
	s.run("send made old --ttl 1h")
	s.run("queue update configured --max-delivery-count 3")
	s.run("bridge create loop --mode push --local made --remote far --selector 1=0 --remote-url", s.url)
	s.has(s.run("test advance 2d"), "2d ahead")
	s.same(s.values("sequence", "peek made"))

	s.has(s.run("test fault add server-busy con*"), "added fault 1")
	s.run("test fault add latency --delay 1s", hostile)
	s.fails(refused, "server-busy", "send configured new")
	s.sendByAPI("configured", object{"text": "spared"})
	s.same(s.values("struck", "test fault list"), "1", "0")
	s.run("test fault remove 2")
	s.has(s.run("test fault list"), "1 server-busy con* send 1 0 0 0 - 1")
	s.fails(notFound, "no fault 2", "test fault remove 2")
	for line, words := range map[string]string{
		"advance 0s": "from 1ms", "reset": "add --yes", "fault add flood": "must be one of", "fault add latency": "needs a delay",
		"fault add lost-lock --on send": `not on "send"`, "fault add duplicate --probability 10": "at most 1",
	} {
		s.fails(usage, words, "test "+line)
	}

	s.run("test reset --yes")
	s.same(s.values("name", "queue list"), "configured")
	s.same(s.values("properties.max-delivery-count", "queue show configured"), "10")
	s.same(s.values("name", "bridge list"))
	s.same(s.values("ahead", "test clock"), "0s")
	s.run("send configured new")
	s.same(s.values("body.text", "peek configured"), "new")
	s.same(s.values("action", "audit -n 5"), "reset", "remove fault", "add fault", "add fault", "advance clock")
}
