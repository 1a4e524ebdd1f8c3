package cli

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

const (
	rootKey = "the root/key@of:this test"
	keys    = `
keys:
  - {name: root, key: "` + rootKey + `", rights: [manage]}
  - {name: reader, key: the-reader-key-of-this-test, rights: [listen]}
`
)

func (s shell) as(user, password string) shell {
	return s.withURL("amqp://" + url.UserPassword(user, password).String() + "@" + s.broker.Addresses[0])
}

// authority returns a file with the certificate authority of a data folder.
func (s shell) authority(data string) string {
	file := filepath.Join(s.t.TempDir(), "ca.pem")
	harness.Check(s.t, os.WriteFile(file, []byte(s.run("cert --data", data)), 0o600))
	return file
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	s := newShell(t, "--memory")
	s.run("queue create q")
	for _, c := range []struct {
		status      int
		line, words string
	}{
		{usage, "frobnicate", "unknown command"},
		{usage, "queue lst --json", `did you mean "list"`},
		{usage, "queue list --al", "unknown flag"},
		{usage, "rule show t s", "NAME is missing"},
		{usage, "queue create r --express false", "only after ="},
		{usage, "queue create r --lock-duration soon", "lock-duration"},
		{usage, "queue update q", "say what to change"},
		{usage, "queue update q --express --reset express", "not both"},
		{usage, "queue update q --reset expres", `"express"`},
		{usage, "queue update q --forward-to \xff", "not UTF-8"},
		{usage, "peek q first", "not a sequence number"},
		{usage, "peek q --raw", "SEQUENCE"},
		{usage, "dead-letters resubmit q", "--all"},
		{usage, "dead-letters remove q 1 --all --yes", "either"},
		{usage, "explain t -p n:=many", "write = for text"},
		{usage, "explain t --stored q", "sequence"},
		{usage, "status --url localhost", "must look like"},
		{usage, "receive q --selector a==", "invalid selector"},
		{usage, "perf --size 1", "the size must be"},
		{usage, "perf --spread -1", "--spread"},
		{usage, "cert --data=", "--data is empty"},
		{usage, "serve --listen=", "--listen is empty"},
		{usage, "serve --memory --data d", "not both"},
		{usage, "serve --log-level loud", "must be one of"},
		{usage, "serve --node=", "--node is empty"},
		{usage, "serve --peers a", "NAME=HOST:PORT"},
		{usage, "serve --record --record-size much", "expected a size"},
		{notFound, "queue show absent", `"absent" (see "busbar queue list")`},
		{notFound, "queue delete absent", "absent"},
		{notFound, "subscription create absent s", "absent"},
		{notFound, "purge absent --yes", "TOPIC/Subscriptions/NAME"},
		{notFound, "peek q 7", "7"},
		{notFound, "receive absent/Subscriptions/s", "absent"},
		{refused, "queue create q", "exists"},
		{failed, "restore absent.tar", "absent.tar"},
	} {
		s.fails(c.status, c.words, c.line)
	}
	s.fails(usage, "NAME is empty", "queue delete --yes", "")

	s.env = []string{"BUSBAR_YES=true", "BUSBAR_EXPRESS=true"}
	s.fails(usage, "--yes", "purge q")
	s.same(s.values("properties.express", "queue create r"), "false")
}

func TestNoBroker(t *testing.T) {
	t.Parallel()
	// The port stays ours, so that no other test's broker can come to answer there.
	stranger := httptest.NewServer(http.NotFoundHandler())
	defer stranger.Close()
	s := shell{t: t, url: stranger.URL}
	s.fails(unreachable, "not how Busbar's API answers", "queue show q")
	for _, line := range []string{"status", "purge q --yes", "backup -", "send q x"} {
		s.withURL("amqp://127.0.0.1:0").fails(unreachable, `start one with "busbar serve"`, line)
	}
}

func TestCredentialsAndTLS(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	s := newShell(t, "--data", data, "--config", harness.WriteConfig(t, keys))
	root, reader := s.as("root", rootKey), s.as("reader", "the-reader-key-of-this-test")
	s.fails(refused, "check the user and password", "queue list")
	for _, line := range []string{"status", "send q x"} {
		if _, stderr := s.as("root", "a-wrong-secret").exit(refused, line); strings.Contains(stderr, "a-wrong-secret") {
			t.Errorf("the password is in %q", stderr)
		}
	}
	root.withInput("- {name: app, key: the-app-key-of-this-test, rights: [send]}").run("queue create q --keys -")
	if shown := root.run("queue show q"); !strings.Contains(shown, "name: app") || strings.Contains(shown, "the-app-key") {
		t.Errorf("a key should be shown by its name alone:\n%s", shown)
	}
	root.run("send q hello")
	s.same(reader.values("body.text", "peek q"), "hello")
	for _, line := range []string{"queue create r", "queue delete q --yes", "purge q --yes", "dead-letters resubmit q --all", "backup -", "audit", "connections", "bridge list", "send q x"} {
		reader.fails(refused, "reader", line)
	}
	s.same(root.values("user", "audit --search create"), "root")

	secure := root.withURL(strings.Replace(root.url, "amqp:", "amqps:", 1))
	secure.fails(unreachable, "--ca", "status")
	s.same(secure.values("user", "status", "--ca", s.authority(data)), "root")
}
