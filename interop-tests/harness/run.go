package harness

import (
	"strings"
	"testing"
)

// Run runs a line of words as a command against the broker, and returns what it printed.
func (b *Broker) Run(t testing.TB, line string, args ...string) string {
	t.Helper()
	return Output(t, Command(t, append(append(strings.Fields(line), args...), "--url", b.URL())...))
}
