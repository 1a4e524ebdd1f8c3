package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/watch"
)

func selecting(selector string) goamqp.ReceiverOptions {
	return goamqp.ReceiverOptions{Filters: []goamqp.LinkFilter{goamqp.NewSelectorFilter(selector)}}
}

func withProperties(properties map[string]any) *goamqp.Message {
	return &goamqp.Message{Data: [][]byte{{1}}, ApplicationProperties: properties}
}

// Each case is run under a target that watches, and under one that enforces.
func TestOneUseGivesOneFinding(t *testing.T) {
	sends := func(address string, m *goamqp.Message) func(peer) error {
		return func(p peer) error { return p.send(address, "queue", m) }
	}
	listens := func(address, kind string, options goamqp.ReceiverOptions) func(peer) error {
		return func(p peer) error { return p.listen(address, kind, options) }
	}
	var plain goamqp.ReceiverOptions
	durable := func(name string) goamqp.ReceiverOptions {
		return goamqp.ReceiverOptions{Name: name, SourceDurability: goamqp.DurabilityUnsettledState}
	}
	long := strings.Repeat
	for _, c := range []struct {
		check  *Check // nil for what must pass
		place  string
		target *Target
		use    func(peer) error
	}{
		{checkName, "new orders", nil, sends("new orders", text("x"))},
		{checkName, "orders.", nil, listens("orders.", "queue", plain)},
		{checkName, long("a", 261), nil, sends(long("a", 261), text("x"))},
		{nil, "", nil, sends("eu/a_b-c."+long("a", 251), text("x"))},
		{nil, "", nil, listens("q/$DeadLetterQueue", "queue", plain)},
		{checkName, "a b", nil, func(p peer) error {
			return p.send("", "queue", &goamqp.Message{Properties: &goamqp.MessageProperties{To: new("a b")}, Value: "x"})
		}},
		{checkNameCase, "Q", nil, sends("Q", text("x"))},
		{checkSharedName, "t", nil, sends("t", text("x"))},
		{checkSubscriptionName, "t", nil, listens("t", "topic", durable("order audit"))},
		{nil, "", nil, listens("t", "topic", durable("order-audit"))},
		{checkWildcard, "prices.>", nil, listens("prices.>", "topic", plain)},
		{checkComposite, "q,r", nil, sends("q,r", text("x"))},
		{checkOptions, "q?consumer.exclusive=true", nil, listens("q?consumer.exclusive=true", "queue", plain)},
		{checkPrefix, "queue://q", nil, sends("queue://q", text("x"))},
		{checkVirtualTopic, "Consumer.A.VirtualTopic.X", nil, listens("Consumer.A.VirtualTopic.X", "queue", plain)},
		{checkSelectorKeyword, "q", nil, listens("q", "queue", selecting("a not like 'x%'"))},
		{checkSelectorKeyword, "t", nil, listens("t", "topic", selecting("a BETWEEN 1 AND 2"))},
		{nil, "", nil, listens("q", "queue", selecting("liked = 'LIKE' OR betweenness > 1"))},
		{checkSelectorPrefix, "q", nil, listens("q", "queue", selecting("hyphenated_props:a-b = 1"))},
		{checkSelectorLength, "q", nil, listens("q", "queue", selecting("a = '"+long("x", 1019)+"'"))},
		{nil, "", nil, listens("q", "queue", selecting("a = '"+long("é", 1018)+"'"))},
		{checkSessionEntity, "sessions", nil, listens("sessions", "queue", plain)},
		{nil, "", nil, listens("sessions/$DeadLetterQueue", "queue", plain)},
		{checkRedeliveryDelay, "patient", nil, listens("patient", "queue", plain)},
		{checkLockDuration, "slow", nil, listens("slow", "queue", plain)},
		{checkExpress, "express", nil, sends("express", text("x"))},
		{nil, "", servicebusStandard, sends("express", text("x"))},
		{checkNoLocal, "t", nil, listens("t", "topic", goamqp.ReceiverOptions{Filters: []goamqp.LinkFilter{goamqp.NewLinkFilter("no-local", 0x468C00000003, "NoLocalFilter{}")}})},
		{checkPriority, "q", nil, sends("q", &goamqp.Message{Header: &goamqp.MessageHeader{Priority: 9}, Value: "x"})},
		{nil, "", nil, sends("q", &goamqp.Message{Header: &goamqp.MessageHeader{Durable: true}, Value: "x"})},
		{checkGroup, "q", nil, sends("q", &goamqp.Message{Properties: &goamqp.MessageProperties{GroupID: new("g")}, Value: "x"})},
		{nil, "", nil, sends("to-sessions", &goamqp.Message{Properties: &goamqp.MessageProperties{GroupID: new("g")}, Value: "x"})},
		{nil, "", nil, sends("to-sessions-by-kind", &goamqp.Message{Properties: &goamqp.MessageProperties{GroupID: new("g")}, Value: "x"})},
		{checkLegacyDelay, "q", nil, sends("q", withProperties(map[string]any{"AMQ_SCHEDULED_DELAY": 1000}))},
		{checkLargeMessage, "q", nil, sends("q", text(long("x", 1<<20)))},
		{nil, "", nil, sends("large", text(long("x", 1<<20)))},
		{checkMessageSize, "large", servicebusStandard, sends("large", text(long("x", 256<<10)))},
		{checkPropertySize, "q", nil, sends("q", withProperties(map[string]any{"a": long("x", 33<<10)}))},
		{checkPropertySize, "q", nil, sends("q", withProperties(map[string]any{"a": long("x", 30<<10), "b": long("x", 30<<10), "c": long("x", 5<<10)}))},
		{nil, "", nil, sends("q", withProperties(map[string]any{"a": long("x", 30<<10), "b": long("x", 30<<10)}))},
		{checkIDLength, "q", nil, sends("q", &goamqp.Message{Properties: &goamqp.MessageProperties{MessageID: long("x", 129)}, Value: "x"})},
		{nil, "", nil, sends("q", &goamqp.Message{Properties: &goamqp.MessageProperties{MessageID: long("x", 128)}, Value: "x"})},

		{checkAutoCreate, "new", servicebusStandard, sends("new", text("x"))},
		{checkTemporary, temporaryPlace, servicebusStandard, listens("", "temporary-queue", goamqp.ReceiverOptions{DynamicAddress: true})},
		{nil, "", nil, listens("", "temporary-queue", goamqp.ReceiverOptions{DynamicAddress: true})},
		{checkTopicSubscriber, "t", servicebusStandard, listens("t", "topic", plain)},
		{checkSelector, "q", servicebusStandard, listens("q", "queue", selecting("a LIKE 'x'"))},
		{checkDeliveryDelay, "q", servicebusStandard, sends("q", &goamqp.Message{Annotations: goamqp.Annotations{"x-opt-delivery-time": int64(1 << 41)}, Value: "x"})},
		{checkSharedSession, "q", servicebusStandard, func(p peer) error {
			session := p.session()
			_, first := session.NewSender(p.ctx, "large", nil)
			_, second := session.NewSender(p.ctx, "q", nil)
			return cmp.Or(first, second)
		}},
	} {
		for _, enforce := range []bool{watching, enforcing} {
			t.Run(fmt.Sprint(cmp.Or(c.check, &Check{ID: "passes"}).ID, "/", enforce), func(t *testing.T) {
				r := newRig(t, cmp.Or(c.target, servicebusPremium), enforce)
				r.declare(core.KindTopic, "t", core.Properties{})
				r.declare(core.KindQueue, "sessions", core.Properties{RequiresSession: true})
				for name, properties := range map[string]core.Properties{
					"slow": {LockDuration: time.Hour}, "to-sessions-by-kind": {ForwardTo: "queue://sessions"},
					"q": {}, "large": {MaxMessageSize: 2 << 20}, "express": {Express: true}, "patient": {RedeliveryDelay: time.Second}, "to-sessions": {ForwardTo: "sessions"},
				} {
					r.declare(core.KindQueue, name, properties)
				}
				entities := r.broker.Count()
				if err := c.use(r.connect()); enforce && c.check != nil && c.check.refusal != 0 {
					if r.refusedBy(c.check.ID, err); r.broker.Count() != entities {
						t.Error("what was refused made an entity")
					}
				} else {
					r.check(err)
				}
				if c.check == nil {
					r.expect()
				} else {
					r.expect(c.check.ID + " " + c.place + " 1")
				}
			})
		}
	}
}

func TestSTOMPIsRefusedOrWatchedLikeAnyClient(t *testing.T) {
	r := newRig(t, servicebusPremium, enforcing)
	if answer := r.stompPeer()("CONNECT"); !strings.HasPrefix(answer, "ERROR") || !strings.Contains(answer, "the check stomp failed") {
		t.Errorf("CONNECT got %q", answer)
	}
	r.expect("stomp  1")

	r = newRig(t, servicebusPremium, watching)
	say := r.stompPeer()
	say("CONNECT")
	say("SEND", "destination:/queue/a b", "priority:9")
	say("SUBSCRIBE", "destination:/queue/q", "id:1", "selector:a = 1")
	r.expect("stomp  1", "entity-name a b 1", "priority a b 1")
}

func TestTransactionsHaveASizeAndATimeLimit(t *testing.T) {
	r := newRig(t, servicebusStandard, watching)
	r.declare(core.KindQueue, "q", core.Properties{})
	r.declare(core.KindQueue, "r", core.Properties{})
	say := r.stompPeer()
	say("CONNECT")
	transact := func(sends int, wait time.Duration, last string) {
		say("BEGIN", "transaction:t")
		r.advance(time.Hour) // before the first operation, which starts the time
		for range sends - 1 {
			say("SEND", "destination:/queue/q", "transaction:t")
		}
		say("SEND", "destination:/queue/"+last, "transaction:t")
		r.advance(wait)
		say("COMMIT", "transaction:t")
	}
	transact(100, 90*time.Second, "q")
	r.expect("stomp  1")
	transact(150, 2*time.Minute, "r")
	r.expect("stomp  1", "transaction-size q 1", "transaction-timeout q 1", "cross-entity-transaction q 1")
	if peak := r.peak("transaction-size"); peak.Value != 150 || peak.Quota != 100 {
		t.Errorf("the peak is %+v", peak)
	}
}

func TestEntitiesAreCountedAndMeasured(t *testing.T) {
	small := *servicebusPremium
	small.entities, small.entitySize = 2, 100
	r := newRig(t, &small, enforcing)
	p := r.connect()
	r.check(p.send("a", "queue", text(strings.Repeat("x", 60))))
	r.advance(time.Second)
	r.refusedBy("entity-size", p.send("a", "queue", text(strings.Repeat("x", 60))))
	r.check(p.send("b", "topic", text("x")))
	r.refusedBy("entity-count", p.send("c", "queue", text("x")))
	r.declare(core.KindQueue, "by-hand", core.Properties{})
	r.expect("entity-size a 1", "entity-count c 1", "entity-count  1")
	r.expect("entity-size a 1", "entity-count c 1", "entity-count  1")
	if depth := r.peak("depth"); depth.Value != 1 || depth.Destination != "a" {
		t.Errorf("the peak is %+v", depth)
	}
}

func TestATopicTakes2000Subscriptions(t *testing.T) {
	r := newRig(t, servicebusPremium, enforcing)
	r.declare(core.KindTopic, "t", core.Properties{})
	owner := r.broker.Connect("", func() {})
	for i := range maxSubscriptions {
		_, err := owner.Ensure(core.Spec{Kind: core.KindSubscription, Topic: "t", Name: fmt.Sprint("s", i), Scoped: true})
		r.check(err)
	}
	p := r.connect()
	r.check(p.listen("t", "topic", goamqp.ReceiverOptions{Name: "s7", SourceDurability: goamqp.DurabilityUnsettledState}))
	r.refusedBy("subscription-count", p.listen("t", "topic", goamqp.ReceiverOptions{}))
	r.expect("subscription-count t 1")
}

func TestWhatAnAdministratorMakesIsCountedToo(t *testing.T) {
	r := newRig(t, servicebusPremium, watching)
	owner := r.broker.Connect("", func() {})
	for i := range entitiesPerUnit {
		_, err := owner.Ensure(core.Spec{Kind: core.KindQueue, Name: fmt.Sprint("q", i)})
		r.check(err)
	}
	r.expect()
	r.declare(core.KindTopic, "t", core.Properties{})
	rules := make([]rule.Rule, maxSQLFilters+1)
	for i := range rules {
		rules[i] = rule.Rule{Name: fmt.Sprint("r", i)}
	}
	_, err := r.broker.Create(core.Definition{Kind: core.KindSubscription, Topic: "t", Name: "s", Rules: rules})
	r.check(err)
	r.expect("messaging-units  1", "filter-count t 1")
}

func TestANamespaceTakes5000Connections(t *testing.T) {
	r := newRig(t, servicebusPremium, enforcing)
	open := func(protocol string) (*watch.Connection, error) {
		return watch.Watchers{r.monitor}.Open(r.broker.Connect("", func() {}), jms.Peer{Protocol: protocol}, "", nil)
	}
	var last *watch.Connection
	var err error
	for range maxConnections {
		last, err = open("amqp")
		r.check(err)
	}
	_, err = open("amqp")
	r.refusedBy("connection-count", err)
	_, err = open("http")
	r.check(err)
	last.Closed()
	_, err = open("amqp")
	r.check(err)
	r.expect("connection-count  1")
}

func TestAClientLearnsNothingPastItsRights(t *testing.T) {
	r := newRig(t, servicebusStandard, enforcing)
	r.declare(core.KindQueue, "secret", core.Properties{})
	conn, err := watch.Watchers{r.monitor}.Open(r.broker.Connect("", func() {}), jms.Peer{Protocol: "amqp"}, "", nil)
	r.check(err)
	defer conn.Closed()
	credentials := errors.New("there are none")
	conn.Guard = func(right core.Rights, _ string) error {
		if right == 0 {
			return credentials
		}
		return errors.New("no such right")
	}
	r.check(conn.Addressing(jms.Address{Name: "a stranger's"}))
	credentials = nil
	for _, name := range []string{"SECRET", "absent"} {
		r.check(conn.Addressing(jms.Address{Name: name}))
		r.check(conn.Attaching(&watch.Link{Consumes: true, Request: jms.Request{Address: jms.Address{Name: name}}}, nil))
	}
	r.expect()
}

func TestEachCheckIsInTheDocs(t *testing.T) {
	page, err := os.ReadFile("../docs/migration-checks.md")
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(string(page), "\n")
	for _, c := range allChecks {
		source := "[Source](" + c.Source + ")"
		if c.Unconfirmed != "" {
			source = "[Unconfirmed](" + c.Source + ")"
		}
		tiers := map[tier]string{standard: "Standard", premium: "Premium", bothTiers: "Both"}[c.tiers]
		row := fmt.Sprintf("| `%s` | %s | %s | %s | %s | %s |", c.ID, c.Title, tiers, c.Severity, cmp.Or(c.Enforced, "Only reported"), source)
		if !slices.Contains(lines, row) {
			t.Errorf("the page lacks this row:\n%s", row)
		}
	}
}

func TestAVirtualTopicsQueueThatIsForwardedToIsNotFound(t *testing.T) {
	const queue, onlyFed = "Consumer.A.VirtualTopic.X", "Consumer.B.VirtualTopic.X"
	r := newRig(t, servicebusPremium, watching)
	r.declare(core.KindQueue, queue, core.Properties{})
	r.declare(core.KindTopic, "VirtualTopic.X", core.Properties{})
	_, err := r.broker.Create(core.Definition{Kind: core.KindSubscription, Topic: "VirtualTopic.X", Name: "a", Properties: core.Properties{ForwardTo: queue}})
	r.check(err)
	r.check(r.connect().listen(queue, "queue", goamqp.ReceiverOptions{}))
	r.check(r.connect().listen(onlyFed, "queue", goamqp.ReceiverOptions{}))
	r.expect("virtual-topic " + onlyFed + " 1")
}
