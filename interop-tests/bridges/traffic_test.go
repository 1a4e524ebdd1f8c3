//go:build linux

package bridges

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/protocols/bridge"
)

// testMessageFiles takes the messages that Qpid JMS has left in a queue of the peer, one of each body type.
// A bridge copies them in, and their dump is replayed into both brokers. Every queue must then hold the same.
func (r *rig) testMessageFiles(t *testing.T, queue string) {
	folder := t.TempDir()
	migrate := func(url string, args ...string) string {
		return harness.Output(t, harness.Command(t, append([]string{"migrate"}, append(args, "--url", url)...)...))
	}
	original, copied, here, there := filepath.Join(folder, "original"), filepath.Join(folder, "copied"), filepath.Join(folder, "here"), filepath.Join(folder, "there")
	migrate(r.server.URL(), "dump", original, queue, "--browse")

	r.run(t, "amqp", bridge.Spec{Name: queue, Mode: bridge.Copy, Remote: queue})
	r.await(t, queue, func(s bridge.Status) bool { return s.Moved == 5 })
	migrate(r.busbar.URL(), "dump", copied, queue)
	for _, url := range []string{r.busbar.URL(), r.server.URL()} {
		migrate(url, "replay", copied, "--to", queue+".replayed")
	}
	migrate(r.busbar.URL(), "dump", here, queue+".replayed")
	migrate(r.server.URL(), "dump", there, queue+".replayed", "--browse")

	for _, file := range []string{copied, here, there} {
		said, err := harness.Command(t, "migrate", "compare", original, file).CombinedOutput()
		if err != nil || !strings.HasPrefix(string(said), "5 messages in the first file and 5 in the second") {
			t.Errorf("%v\n%s", err, said)
		}
	}
}
