package server

import (
	"testing"

	"github.com/busbar-mq/busbar/wal/replicated"
)

func TestAGuessedFailoverListGoesOnlyToClientsThatCanUseIt(t *testing.T) {
	for _, c := range []struct {
		a, b, askedFor string
		stated, sent   bool
	}{
		{"one:5672", "two:5672", "TWO", false, true},
		{"127.0.0.1:1", "127.0.0.1:2", "localhost", false, true},
		{"[2001:db8::1]:1", "[2001:db8::2]:1", "[2001:db8::2]", false, true},
		{"one:5672", "two:5672", "localhost", false, false}, // through a port mapping
		{"one:5672", "two:5672", "balancer", true, true},
		{"one:5672", "", "one", true, false}, // the client would forget the node that has not been heard from
	} {
		got := failoverList([]replicated.MemberStatus{{Clients: c.a}, {Clients: c.b}}, c.askedFor, c.stated)
		if (len(got) == 2) != c.sent || len(got) == 1 {
			t.Errorf("%+v: %v", c, got)
		}
	}
}
