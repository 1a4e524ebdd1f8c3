package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rivo/uniseg"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

func TestEntities(t *testing.T) {
	t.Parallel()
	s := newShell(t, "--memory")
	s.has(s.run("queue create eu~orders --max-delivery-count 5 --detect-duplicates --max-size 10MiB --redelivery-multiplier 1.5"), "created queue eu/orders")
	s.has(s.run("queue show eu/orders"), "max-delivery-count: 5", "detect-duplicates: true", "max-size: 10MiB", "redelivery-multiplier: 1.5")
	s.run("queue update eu/orders --lock-duration 30s --reset max-size")
	s.has(s.run("queue show eu/orders"), "max-delivery-count: 5", "lock-duration: 30s", "max-size: none")
	s.run("queue create archive")
	s.run("send eu/orders hello -n 2")
	s.same(s.values("name", "queue list"), "archive", "eu/orders")
	s.same(s.values("name", "queue list --sort -active"), "eu/orders", "archive")
	s.same(s.values("name", "queue list --having active"), "eu/orders")
	s.same(s.values("name", "queue list --having dead-letters"))
	s.same(s.values("name", "queue list --search ARCH"), "archive")

	s.run("topic create prices --time-to-live 1h")
	s.run("topic update prices --max-message-size 1MiB")
	s.has(s.run("topic show prices"), "time-to-live: 1h", "max-message-size: 1MiB")
	s.run("subscription create prices all")
	s.run("subscription create prices large --sql amount>10")
	s.run("subscription update prices all --forward-to archive --dead-letter-rule-errors=false")
	s.has(s.run("subscription show prices all"), "forward-to: archive", "dead-letter-rule-errors: false")
	s.run("send --topic prices small -p amount:=1")
	s.run("send --topic prices large -p amount:=11")
	s.same(s.values("body.text", "peek prices/Subscriptions/large"), "large")
	s.same(s.values("name", "subscription list prices"), "all", "large")
	s.has(s.run("subscription list"), "prices/Subscriptions/large 1 0 0")
	s.has(s.run("topic list"), "prices 2 0")

	s.fails(usage, "eu/orders with its 2 messages; add --yes", "queue delete eu/orders")
	s.fails(usage, "2 subscriptions", "topic delete prices")
	s.has(s.run("queue delete eu/orders --yes"), "deleted queue eu/orders")
	s.run("subscription delete prices all --yes")
	s.same(s.values("name", "subscription list"), "large")
	s.run("topic delete prices --yes")
	s.same(s.values("name", "topic list"))
	s.same(s.values("name", "queue list"), "archive")

	s.same(s.values("action", "audit --limit 2"), "delete topic", "delete subscription")
	s.has(s.run("audit --search eu/orders"), "create queue eu/orders", "delete queue eu/orders")
	s.has(s.run("status"), "storage: memory", "queues: 1")
}

func TestRulesAndExplain(t *testing.T) {
	t.Parallel()
	s := newShell(t, "--memory")
	s.run("topic create orders")
	s.run("subscription create orders audit")
	s.run("subscription create orders review")
	s.run("rule delete orders review $Default")
	s.run("rule create orders review large --parameter limit:=10 --sql", "Quantity > @limit", "--action", "SET reason = 'large'")
	s.run("rule create orders review eu --correlation label=placed -p region=eu -p id:=9007199254740993")
	s.run("rule create orders review never --filter false")
	s.run("rule update orders review never --selector", "JMSPriority > 7")
	s.has(s.run("rule list orders review"), `label = "placed"`, `region = "eu"`, "id = 9007199254740993", "large Quantity > @limit SET reason = 'large'", "never JMSPriority > 7")
	s.has(s.run("rule show orders review large"), "sql: Quantity > @limit", "limit: 10")
	s.fails(usage, "column", "rule create orders review broken --sql", "a >")

	s.has(s.run("explain orders -p Quantity=20"), "orders/Subscriptions/audit: takes it", "review: does not take it", "the string '20'", "1 of 2 would take")
	s.has(s.run("explain orders -p Quantity:=20"), "matches large: Quantity > @limit", `sets reason to "large"`, "2 of 2")
	s.has(s.run("explain orders --label placed -p region=eu -p id:=9007199254740993 --priority 9"), "matches eu", "matches never")
	s.has(s.run("explain orders --label placed -p region=eu -p id:=9007199254740992"), "no match eu")
	s.run("explain orders -p", "Quantity="+hostile, "--label", hostile)

	s.run("send --topic orders x -p Quantity:=20.5")
	sequence := s.values("sequence", "peek orders/Subscriptions/audit")[0]
	s.same(s.values("takers", "explain orders --stored orders/Subscriptions/audit", "--sequence", sequence), "2")
	s.same(s.values("counts.active", "subscription list orders"), "1", "1")

	s.run("rule create orders audit brief --action", "SET sys.TimeToLive = '00:10:00'")
	s.has(s.run("explain orders"), "sets sys.TimeToLive to 10m0s (duration)")
}

func TestHostileNames(t *testing.T) {
	t.Parallel()
	s := newShell(t, "--memory")
	for _, name := range []string{"a b?c=d#e%2F&f", "..", "-n", "日本語 🚌", `"'$(id)<b>\`, "turn\u202eround\u200b"} {
		for _, line := range []string{"topic create", "explain"} {
			s.run(line, "--", name)
		}
		s.run("subscription create", "--", name, name)
		s.run("rule create --filter true", "--", name, name, name)
		s.same(s.values("name", "rule show", "--", name, name, name), name)
		s.same(s.values("name", "topic delete --yes", "--", name), name)
		for _, line := range []string{"queue create", "queue update --express", "peek"} {
			s.run(line, "--", name)
		}
	}
	// A client can make on use what cannot be declared.
	s.run("send", hostile, hostile, "-p", hostile+"="+hostile, "--type", hostile)
	s.same(s.values("name", "queue show", hostile), hostile)
	s.same(s.values("body.text", "peek", hostile), hostile)
	s.run("peek", hostile, s.values("sequence", "peek", hostile)[0])
	s.run("queue show", hostile)

	rows := strings.Split(strings.TrimSuffix(s.run("queue list"), "\n"), "\n")
	if len(rows) != 8 {
		t.Errorf("7 queues take %d lines", len(rows))
	}
	for _, row := range rows {
		if uniseg.StringWidth(row) != len(rows[0]) { // "active" is as wide as "STATUS"
			t.Errorf("the columns do not line up:\n%s\n%s", rows[0], row)
		}
	}
	s.has(s.run("peek", hostile), `x\x1b[2J`)
	s.fails(usage, "--yes", "queue delete", hostile)
	s.run("purge --yes", hostile)
	s.run("queue delete --yes", hostile)
	s.fails(notFound, "x", "queue show", hostile)
	s.run("audit")
}

// manyQueues returns the names of some queues, in order, and a configuration that declares them.
func manyQueues(count int) (names []string, config string) {
	config = "queues:\n"
	for n := range count {
		names = append(names, fmt.Sprintf("q%04d", n))
		config += "  - name: " + names[n] + "\n"
	}
	return names, config
}

func TestLongListsArePaged(t *testing.T) {
	t.Parallel()
	names, config := manyQueues(2001)
	s := newShell(t, "--memory", "--config", harness.WriteConfig(t, config))
	s.same(s.values("name", "queue list"), names...)
	s.same(s.values("name", "queue list --limit 1001"), names[:1001]...)
	if lines := strings.Count(s.run("queue list"), "\n"); lines != 2002 {
		t.Errorf("the table has %d lines", lines)
	}
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	s := newShell(t, "--memory")
	for _, line := range []string{"queue create orders", "queue create old$(id)", "queue create news", "topic create offers", "subscription create offers all", "rule create offers all big --sql a>1"} {
		s.run(line)
	}
	offered := func(s shell, line, typed string) []string {
		lines := strings.Fields(s.run("__completeNoDesc "+line, typed))
		return lines[:len(lines)-1] // the last is for the shell
	}
	s.same(offered(s, "queue show", "o"), "orders")
	s.same(offered(s, "queue create", ""))
	s.same(offered(s, "peek", "o"), "orders", "offers/Subscriptions/all")
	s.same(offered(s, "send --topic", ""), "offers")
	s.same(offered(s, "rule create offers", ""), "all")
	s.same(offered(s, "rule delete offers all", ""), "big")
	s.same(offered(s, "queue update orders --status", ""), "active", "send-disabled", "receive-disabled", "disabled")
	s.same(offered(s.withURL("nonsense"), "queue show", ""))
}
