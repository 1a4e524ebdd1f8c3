package operations

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

func TestConfigCheck(t *testing.T) {
	ca := harness.Certify(t, "ca", nil)
	far := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer far.Close()
	// The address is taken, which only a start would find out.
	file := harness.WriteConfig(t, tlsSection(t, ca, "")+"listen: ['"+far.Addr().String()+"']\ndata: data\n"+
		"queues: [{name: q, forward-to: t}]\ntopics: [{name: t, subscriptions: [{name: s}]}]\n"+
		"bridges: [{name: b, mode: push, local: q, url: 'amqp://"+far.Addr().String()+"'}]")
	cmd := harness.Command(t, "config", "check", file)
	expectText(t, harness.Output(t, cmd), "valid: users 0, keys 0, queues 1, topics 1, subscriptions 1, bridges 1")
	if made := len(must(os.ReadDir(cmd.Dir))(t)) + len(must(os.ReadDir(filepath.Dir(file)))(t)) - 1; made != 0 {
		t.Errorf("%d files were made", made)
	}

	for configuration, want := range map[string]string{
		"queus: []":                             `busbar.yaml:1: unknown key "queus"; the nearest valid key is "queues"`,
		"\nqueues: [{name: q, forward-to: no}]": `busbar.yaml:2: `,
		"topics: [{name: t, subscriptions: [{name: s, rules: [{name: r, sql: a ==}]}]}]":        "busbar.yaml:1: sql",
		"tls: {certificate: " + ca.File + ", key: " + harness.Certify(t, "b", ca).KeyFile + "}": "does not match",
		"tls: {client-certificates: optional, client-ca: " + ca.KeyFile + "}":                   "is not a certificate",
		"bridges: [{name: b, mode: push, local: q}]":                                            "busbar.yaml:1: bridges",
		"listen: [':5672']": "with no users or keys",
	} {
		output, err := harness.Command(t, "config", "check", harness.WriteConfig(t, configuration)).CombinedOutput()
		expectError(t, err, "exit status 1")
		expectText(t, string(output), want)
	}
	expectError(t, harness.Command(t, "config", "chek", file).Run(), "exit status")
}

func TestConfigCheckReadsTheCluster(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	harness.Check(t, os.WriteFile(secret, []byte("the thirty-two bytes of a secret"), 0o600))
	const peers = "peers: {a: '127.0.0.1:7672', b: '127.0.0.1:7673'}"
	shared := peers + ", secret-file: " + secret

	// Flags may give the rest.
	for _, cluster := range []string{shared, shared + ", node: b", peers, "node: a"} {
		expectText(t, harness.Output(t, harness.Command(t, "config", "check", harness.WriteConfig(t, "cluster: {"+cluster+"}"))), "valid")
	}
	for configuration, want := range map[string]string{
		"cluster: {" + shared + ", node: c}":                          "is not among the peers",
		"cluster: {" + peers + ", secret-file: absent}":               "absent",
		"cluster: {peers: {a: ':7672'}, secret-file: " + secret + "}": "that its peers can reach",
		"cluster: {" + shared + "}\ntarget: servicebus-premium":       "a target needs a single node",
	} {
		output, err := harness.Command(t, "config", "check", harness.WriteConfig(t, configuration)).CombinedOutput()
		expectError(t, err, "exit status 1")
		expectText(t, string(output), want)
	}
}

func TestTheSampleFilesAreValid(t *testing.T) {
	for _, file := range []string{"examples/compose/busbar.yaml", "packaging/busbar.yaml", "packaging/emulator/Config.json"} {
		harness.Output(t, harness.Command(t, "config", "check", must(filepath.Abs("../../"+file))(t)))
	}
}

func TestTheFileSaysWhereToListenAndStore(t *testing.T) {
	file := harness.WriteConfig(t, "listen: ['127.0.0.1:0', '127.0.0.1:0']\ndata: kept")
	b := serveFile(t, file)
	if len(b.Addresses) != 2 {
		t.Errorf("listening on %v", b.Addresses)
	}
	must(os.Stat(filepath.Join(filepath.Dir(file), "kept")))(t)
	expectError(t, request(b.as(t, "", ""), "GET /debug/pprof/heap"), "status 404")
}

func TestHealthAndVersion(t *testing.T) {
	b := serve(t, "keys: [{name: k, key: secret, rights: [send]}]")
	expectText(t, harness.Output(t, harness.Command(t, "health", "--address", b.address)), "healthy")

	sick := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer sick.Close()
	go func() {
		_ = http.Serve(sick, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	}()
	output, err := harness.Command(t, "health", "--address", sick.Addr().String()).CombinedOutput()
	expectError(t, err, "exit status 1")
	expectText(t, string(output), "is not healthy: 503")

	if version := harness.Output(t, harness.Command(t, "version")); !strings.HasPrefix(version, "busbar ") || !strings.Contains(version, "(go1.") {
		t.Errorf("got %q", version)
	}
}

func TestHealthFindsTheBroker(t *testing.T) {
	b := serve(t, "keys: [{name: k, key: secret, rights: [send]}]")
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	places := strings.NewReplacer("BROKER", b.address, "OTHER", other.Listener.Addr().String())
	for _, c := range []struct {
		variables, flags string
		status           int
		want             string
	}{
		{"BUSBAR_URL=amqp://BROKER", "", 0, "healthy"},
		{"BUSBAR_URL=amqps://k:hidden@BROKER", "", 0, "healthy"},
		{"BUSBAR_URL=amqp://k:hidden@OTHER", "", 1, "at OTHER is not healthy"},
		{"BUSBAR_URL=amqp://OTHER", "--address BROKER", 0, "healthy"},
		{"BUSBAR_URL=amqp://OTHER BUSBAR_ADDRESS=BROKER", "", 0, "healthy"},
		{"BUSBAR_URL=amqp://OTHER BUSBAR_ADDRESS=BROKER", "--url=", 0, "healthy"},
		{"BUSBAR_ADDRESS=OTHER", "--url http://BROKER", 0, "healthy"},
		{"BUSBAR_URL=ftp://k:hidden@BROKER", "", 1, "BUSBAR_URL"},
	} {
		cmd := harness.Command(t, strings.Fields(places.Replace("health "+c.flags))...)
		cmd.Env = append(cmd.Env, strings.Fields(places.Replace(c.variables))...)
		output, _ := cmd.CombinedOutput()
		if got := string(output); cmd.ProcessState.ExitCode() != c.status || !strings.Contains(got, places.Replace(c.want)) || strings.Contains(got, "hidden") {
			t.Errorf("%+v: %v: %s", c, cmd.ProcessState, got)
		}
	}
}

func TestEmulator(t *testing.T) {
	b := serveFile(t, must(filepath.Abs("../../packaging/emulator/Config.json"))(t), "--emulator", "--listen", "127.0.0.1:0")
	sdk := b.as(t, "RootManageSharedAccessKey", "SAS_KEY_VALUE")
	sdk.byToken = true
	s := must(sdk.amqp())(t)
	for to, from := range map[string]string{"queue.1": "queue.1", "topic.1": "topic.1/Subscriptions/subscription.3"} {
		check(t, s.send(to, to))
		expectText(t, must(s.receive(from))(t), to)
	}
	expectText(t, must(sdk.atom(http.MethodGet, "$namespaceinfo", "", ""))(t), "sbemulatorns")
	check(t, request(sdk, "GET /health"))

	printed, _ := b.stop(t)
	expectText(t, printed, "\nEmulator Service is Successfully Up!")
	if made := must(os.ReadDir(b.Cmd.Dir))(t); len(made) > 0 {
		t.Errorf("it wrote %v", made)
	}
}

func TestCommandsShowAClientCertificate(t *testing.T) {
	ca := harness.Certify(t, "ca", nil)
	till := harness.Certify(t, "till", ca)
	b := serve(t, "users: [{name: till}]\n"+tlsSection(t, ca, "refuse-plaintext: true, client-certificates: required, client-ca: "+ca.File))
	secure, shown := "amqps://"+b.address, []string{"BUSBAR_CERT=" + till.File, "BUSBAR_KEY=" + till.KeyFile}
	for _, c := range []struct {
		line, url string
		env       []string
		status    int
		want      string
	}{
		{"status", secure, shown, 0, "user: till"},
		{"send q hello", "amqps://till@" + b.address, shown, 0, "sent 1"},
		{"__completeNoDesc queue show q", secure, shown, 0, "q\n"},
		{"status", secure, nil, 5, ""},
		{"status", secure, shown[:1], 2, "--cert and --key"},
		{"status", secure, shown[1:], 2, "needs --cert"},
		{"status", "amqp://" + b.address, nil, 4, "refuses plaintext"},
		{"send q hello", "amqp://" + b.address, nil, 4, "refuses plaintext"},
	} {
		cmd := harness.Command(t, strings.Fields(c.line)...)
		cmd.Env = append(append(cmd.Env, "BUSBAR_URL="+c.url, "BUSBAR_CA="+ca.File), c.env...)
		if output, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.status || !strings.Contains(string(output), c.want) {
			t.Errorf("%+v: %v: %s", c, err, output)
		}
	}
}
