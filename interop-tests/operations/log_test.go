package operations

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

func TestTheLogIsQuietInNormalRunning(t *testing.T) {
	t.Parallel()
	ca := harness.Certify(t, "ca", nil)
	file := harness.WriteConfig(t, tlsSection(t, ca, "")+"keys: [{name: k, key: secret, rights: [manage]}]")
	b := serveFile(t, file, "--listen", "127.0.0.1:0")
	for _, c := range []client{b.as(t, "k", "secret"), b.as(t, "k", "secret").secured(ca, nil)} {
		for _, c.webSocket = range []bool{false, true} {
			for _, c.byToken = range []bool{false, true} {
				s := must(c.amqp())(t)
				check(t, s.send("q", "x"))
				must(s.receive("q"))(t)
				s.conn.Close()
			}
			frames := must(c.stomp())(t)
			check(t, frames.do("SEND", "destination:/topic/t"))
			check(t, frames.do("DISCONNECT"))
			must(c.stomp())(t) // still there when the broker stops
		}
		must(c.atom(http.MethodGet, "q", "", ""))(t)
		expectError(t, errorOf(c.atom(http.MethodGet, "q/Subscriptions/none", "", "")), "status 404")
		check(t, request(c, "GET /health"))
	}
	check(t, must(net.Dial("tcp", b.address))(t).Close()) // a load balancer's probe
	if _, logged := b.stop(t); logged != "" {
		t.Error("the log is not empty")
	}
}

func TestFailedLoginsCannotFloodTheLog(t *testing.T) {
	t.Parallel()
	b := serve(t, "log: {format: json}\nkeys: [{name: k, key: secret, rights: [manage]}]")
	started := time.Now()
	for i := range 100 {
		c := b.as(t, fmt.Sprint("guess-", i), "wrong")
		expectError(t, errorOf(c.amqp()), "SASL")
		expectError(t, errorOf(c.stomp()), "password is wrong")
		expectError(t, request(c, "GET /api/bridges"), "status 401")
	}
	_, logged := b.stop(t)
	const perInterval, interval = 10, 10 * time.Second
	counts, most := map[string]int{}, perInterval*(1+int(time.Since(started)/interval))
	for line := range strings.Lines(logged) {
		var record struct{ Msg string }
		check(t, json.Unmarshal([]byte(line), &record))
		if counts[record.Msg]++; counts[record.Msg] == most+1 {
			t.Errorf("%q was logged more than %d times", record.Msg, most)
		}
	}
	expectText(t, logged, `"msg":"refused a login"`, `"user":"guess-0"`, "closed a STOMP connection")
}

func TestFailedHTTPLoginsAreLogged(t *testing.T) {
	t.Parallel()
	b := serve(t, "pprof: true\nkeys: [{name: k, key: secret, rights: [manage]}, {name: sender, key: secret, rights: [send]}]")
	expectError(t, request(b.as(t, "of-api", "wrong"), "GET /api/status"), "status 401")
	expectError(t, request(b.as(t, "of-profiles", "wrong"), "GET /debug/pprof/"), "status 401")
	expectError(t, errorOf(b.as(t, "k", "wrong").atom(http.MethodGet, "q", "", "")), "status 401")
	// Neither of these is a failed login.
	expectError(t, request(b.as(t, "", ""), "GET /api/status"), "status 401")
	expectError(t, errorOf(b.as(t, "sender", "secret").atom(http.MethodGet, "q", "", "")), "status 401")
	_, logged := b.stop(t)
	expectText(t, logged, "user=of-api", "user=of-profiles", "the token is not signed")
	if count := strings.Count(logged, "refused an HTTP login"); count != 3 {
		t.Errorf("%d logins were logged as refused, not 3", count)
	}
}

func TestSecretsAreInNoLogErrorOrReply(t *testing.T) {
	t.Parallel()
	hash := hashOf(t, "s3cret-password")
	configuration := fmt.Sprintf(`
log: {level: debug}
users: [{name: app, password-hash: %q}]
keys: [{name: k, key: s3cret-primary, secondary-key: s3cret-secondary, rights: [manage]}]
queues: [{name: q, keys: [{name: own, key: s3cret-entity, rights: [send]}]}]
`, hash)
	b := serve(t, configuration)
	// The bridges lead back to this broker, which refuses them.
	configuration += fmt.Sprintf(`
bridges:
  - {name: a, mode: pull, url: "amqp://%[1]s", user: app, password: s3cret-bridge, local: q}
  - {name: s, mode: pull, url: "stomp://%[1]s", user: app, password: s3cret-bridge, local: q}
  - {name: c, mode: pull, local: q, connection-string: "Endpoint=sb://%[1]s;SharedAccessKeyName=k;SharedAccessKey=s3cret-string;UseDevelopmentEmulator=true"}
`, b.address)
	b.reload(t, configuration, reloaded)

	var seen strings.Builder
	note := func(text any, err error) { fmt.Fprintln(&seen, text, err) }
	secrets := []string{"s3cret", hash[7:]}
	for _, c := range []client{b.as(t, "app", "s3cret-wrong"), b.as(t, "k", "s3cret-wrong"), b.as(t, "own", "s3cret-entity")} {
		for _, c.byToken = range []bool{false, true} {
			note("", amqpSend(c, "other"))
			note(c.http(http.MethodGet, "/api/bridges", ""))
		}
		note("", errorOf(c.stomp()))
		note(c.atom(http.MethodGet, "q", "", ""))
	}
	app := b.as(t, "app", "s3cret-password")
	for strings.Contains(must(app.http(http.MethodGet, "/api/bridges", ""))(t), `"failures":0`) {
		time.Sleep(10 * time.Millisecond) // the request fails once the test's patience is over
	}
	note("", errorOf(app.stomp("s3cret-with-no-colon")))
	note("", must(app.amqp())(t).putToken("q", "SharedAccessSignature sr=q&sig=s3cret&se=s3cret&skn=k"))
	note(app.http(http.MethodGet, "/api/bridges", "", "Authorization", "Bearer s3cret"))
	note(app.http(http.MethodPost, "/api/bridges", `{"name":"x","mode":"push","local":"q","url":"amqp://app:s3cret@`+b.address+`:x"}`))
	note(app.http(http.MethodPost, "/api/bridges", `{"password":s3cret}`))
	for _, path := range append([]string{"/api/queues/q", "/api/bridges", "/api/audit", "/api/connections"}, readablePaths...) {
		note(must(app.http(http.MethodGet, path, ""))(t), nil)
	}
	expectText(t, seen.String(), `"name":"s"`)

	for _, slip := range []string{
		"users: [{name: app, password-hash: s3cret}]", "users: [{name: app, password: s3cret}]", "keys: [{name: k, key:s3cret}]",
		"keys: [{name: k, key: *s3cret, rights: [send]}]", "keys: [{name: k, key: x, rights: [s3cret]}]", "keys: s3cret", "origins: ['https://u:s3cret@h']",
	} {
		b.reload(t, slip, notReloaded)
		output, err := harness.Command(t, "config", "check", b.file).CombinedOutput()
		note(string(output), err)
	}
	printed, logged := b.stop(t)
	for line := range strings.Lines(seen.String() + printed + "\n" + logged) {
		for _, secret := range secrets {
			if strings.Contains(line, secret) {
				t.Errorf("a secret is in: %s", line)
			}
		}
	}
}
