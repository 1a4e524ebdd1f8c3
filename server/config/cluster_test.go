package config

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestCluster(t *testing.T) {
	dir := t.TempDir()
	got, err := Parse(filepath.Join(dir, "busbar.yaml"), []byte(`
cluster:
  node: a
  peers: {a: "one.test:7000", b: "[::1]:7000"}
  secret-file: secret
  listen: ":7000"
  advertise: one.test:5672
`))
	want := Cluster{"a", map[string]string{"a": "one.test:7000", "b": "[::1]:7000"}, filepath.Join(dir, "secret"), ":7000", "one.test:5672"}
	if err != nil || !got.Process.Cluster.Equal(want) || want.Check() != nil {
		t.Errorf("%+v, %v, %v", got.Process.Cluster, err, want.Check())
	}
}

func TestWrongPeers(t *testing.T) {
	for peers, want := range map[string]string{
		"h:1":           "NAME=HOST:PORT",
		"a=h:1,a=h:2":   "two peers",
		"a=h:1,b=h:1":   "same address",
		"b=h:1":         "not among the peers",
		"a=0.0.0.0:1":   "can reach",
		"a=:1":          "can reach",
		"a=h:0":         "can reach",
		"a=h":           "can reach",
		"a=h:1,b c=h:2": "letters, digits",
	} {
		parsed, err := ParsePeers(strings.Split(peers, ","))
		if err == nil {
			err = Cluster{Node: "a", Peers: parsed, SecretFile: "secret"}.Check()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", peers, err)
		}
	}
}
