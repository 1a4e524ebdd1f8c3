package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/tidwall/gjson"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

func samples(t *testing.T, format string) []string {
	pattern, err := filepath.Abs(filepath.Join("../../migrate/topology/importer/testdata", format, "*"))
	harness.Check(t, err)
	files, err := filepath.Glob(pattern)
	harness.Check(t, err)
	return files
}

// serveImported starts a broker on what the samples of a format become.
func serveImported(t *testing.T, format string) shell {
	file := filepath.Join(t.TempDir(), "busbar.yaml")
	shell{t: t}.run("migrate import -o "+file, samples(t, format)...)
	return newShell(t, "--config", file)
}

// serveExported starts a second broker on what the first exports.
func (s shell) serveExported(name, line string) shell {
	file := filepath.Join(s.t.TempDir(), name)
	s.run(line + " -o " + file)
	return newShell(s.t, "--config", file)
}

func (s shell) holds(source string, bodies ...string) {
	s.t.Helper()
	s.same(s.values("body.text", "peek", source), bodies...)
}

func (s shell) sendWith(address, body string, properties object) {
	s.t.Helper()
	sender, err := s.session(nil).NewSender(harness.Patient(s.t), address, nil)
	harness.Check(s.t, err)
	harness.Check(s.t, sender.Send(harness.Patient(s.t), &amqp.Message{Value: body, ApplicationProperties: properties}, nil))
}

// subscribeDurably attaches as Qpid JMS does. The subscription's name is that of the link.
func (s shell) subscribeDurably(topic, name, clientID, selector string) *amqp.Receiver {
	s.t.Helper()
	receiver, err := s.session(&amqp.ConnOptions{ContainerID: clientID}).NewReceiver(harness.Patient(s.t), topic, &amqp.ReceiverOptions{
		Name: name, SourceCapabilities: []string{"topic"}, SourceDurability: amqp.DurabilityUnsettledState, SourceExpiryPolicy: amqp.ExpiryPolicyNever,
		Filters: []amqp.LinkFilter{amqp.NewSelectorFilter(selector)},
	})
	harness.Check(s.t, err)
	return receiver
}

func TestImportedBrokersRouteAsTheOriginals(t *testing.T) {
	t.Parallel()
	for format, exercise := range map[string]func(shell){
		"activemq": func(s shell) {
			s.sendWith("intake", "small", object{"total": 5})
			s.sendWith("intake", "large", object{"total": 500})
			s.sendWith("topic://audit", "seen", nil)
			s.holds("orders.new", "small", "large")
			s.holds("orders.large", "large")
			s.holds("audit", "seen")
			s.reject("orders.large", 1)
			s.await("body.text", "large", "peek DLQ.orders.large")
		},
		"artemis": func(s shell) {
			s.sendWith("old", "diverted", nil)
			s.sendWith("prices", "negative", object{"n": -1, "region": "us"})
			s.holds("worker", "diverted")
			s.holds("one", "negative")
			s.holds("prices/Subscriptions/eu")
			s.fails(notFound, "auto-create is off", "send unknown x")
		},
		"mqsc": func(s shell) {
			s.sendWith("PUBLISH", "cheap", object{"price": 1})
			s.sendWith("prices/eu", "north", object{"price": 9, "region": "north"})
			s.holds("RETURNS", "cheap")
			// It was sent before the subscriber first came.
			got, err := s.subscribeDurably("prices/eu", "audit", "app", "region = 'north'").Receive(harness.Patient(s.t), nil)
			if harness.Check(s.t, err); got.Value != "north" {
				s.t.Errorf("the durable subscriber got %v", got.Value)
			}
		},
		"ems": func(s shell) {
			s.sendWith("topic://prices.us.east", "cheap", object{"price": 1})
			s.sendWith("topic://prices", "above the pattern", object{"price": 1})
			s.sendWith("orders.later", "made on use", nil)
			s.holds("orders.new", "cheap")
			s.same(s.values("properties.redelivery-delay", "queue show orders.later"), "15s")
		},
		"arm": func(s shell) {
			s.run("topic update Events --status active")
			s.sendWith("Events", "european", object{"region": "eu"})
			s.holds("Events/Subscriptions/eu", "european")
			s.holds("Events/Subscriptions/us")
		},
	} {
		t.Run(format, func(t *testing.T) {
			s := serveImported(t, format)
			exercise(s)
			s.same([]string{s.serveExported("again.yaml", "migrate export").run("migrate export")}, s.run("migrate export"))
		})
	}
}

func TestImportReports(t *testing.T) {
	t.Parallel()
	s, file := shell{t: t}, harness.WriteConfig(t, "mine")
	yaml, notes := s.exit(0, "migrate import", samples(t, "mqsc")...)
	s.has(yaml, "name: Orders")
	s.has(notes, "shop.mqsc:13: left out: MAXDEPTH", "queues 6, topics 3, subscriptions 3; left out 7, changed 2")
	s.has(gjson.Get(s.run("migrate import --json", samples(t, "mqsc")...), "notes.0.places.0").Raw, `"line":13`)

	s.exit(failed, "migrate import --strict", samples(t, "mqsc")...)
	s.fails(usage, "--force", "migrate import -o "+file, samples(t, "mqsc")...)
	s.fails(usage, "no format", "migrate import --from kafka", file)
	s.fails(failed, `no parameter "typo"`, "migrate import --set typo=1", samples(t, "arm")...)
	s.fails(failed, ":1: found no MQSC", "migrate import --force -o "+file, file)
	if kept, _ := os.ReadFile(file); string(kept) != "mine" {
		t.Errorf("a failed import left %q", kept)
	}
}

func TestExportHasWhatClientsMade(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.sendWith("made.on.use", "x", nil)
	s.sendWith("not for ${azure}'"+hostile, "x", nil)
	s.subscribeDurably("prices", "cheap", "app", "price BETWEEN 1 AND 5 AND NOT (JMSType = 'test')")
	s.subscribeDurably("prices", "urgent", "other", "JMSPriority > 4")

	copied := s.serveExported("busbar.yaml", "migrate export")
	copied.same(copied.values("name", "subscription list prices"), "cheap$app$D", "urgent$other$D")
	copied.same(copied.values("name", "queue list"), "made.on.use")

	bicep, notes := s.exit(0, "migrate export --format bicep")
	s.has(bicep, "// Assumed: ", "name: 'cheap$app$D'", `sqlExpression: 'price >= 1 AND price <= 5 AND sys.Label IS NOT NULL AND sys.Label <> \'test\''`)
	s.has(notes, "a filter cannot read JMSPriority", "a name in Service Bus", "assumed: price is a number", "the letter case that it uses")

	emulator := s.serveExported("Config.json", "migrate export --format emulator")
	emulator.run("send topic://prices untyped")
	sender, err := emulator.session(nil).NewSender(harness.Patient(t), "prices", nil)
	harness.Check(t, err)
	for _, kind := range []string{"test", "real"} {
		m := &amqp.Message{Value: kind, Properties: &amqp.MessageProperties{Subject: &kind}, ApplicationProperties: object{"price": 2.5}}
		harness.Check(t, sender.Send(harness.Patient(t), m, nil))
	}
	emulator.holds("prices/Subscriptions/cheap", "real")
	s.fails(usage, "no format", "migrate export --format terraform")
}

func TestExportKeepsSecrets(t *testing.T) {
	t.Parallel()
	s := newShell(t, "--config", harness.WriteConfig(t, `
keys: [{name: root, key: top-secret, rights: [manage]}, {name: reader, key: top-secret, rights: [listen]}]
queues: [{name: q, keys: [{name: till, key: entity-secret, rights: [send]}]}]`))
	as := func(key string) shell { return s.withURL(strings.Replace(s.url, "://", "://"+key+":top-secret@", 1)) }
	as("reader").exit(refused, "migrate export")
	s = as("root")
	for _, format := range []string{"yaml", "emulator", "bicep"} {
		if text, notes := s.exit(0, "migrate export --format "+format); strings.Contains(text+notes, "-secret") || !strings.Contains(notes, "q: ") {
			t.Errorf("%s:\n%s%s", format, text, notes)
		}
	}
	file := harness.WriteConfig(t, "")
	harness.Check(t, os.Chmod(file, 0o644))
	s.run("migrate export --secrets --force -o " + file)
	text, err := os.ReadFile(file)
	harness.Check(t, err)
	info, err := os.Stat(file)
	if harness.Check(t, err); !strings.Contains(string(text), "entity-secret") || strings.Contains(string(text), "top-secret") || info.Mode().Perm() != 0o600 {
		t.Errorf("with mode %v:\n%s", info.Mode(), text)
	}
	if actions := s.values("action", "audit"); !slices.Contains(actions, "export with keys") {
		t.Errorf("the audit trail has %q", actions)
	}
}
