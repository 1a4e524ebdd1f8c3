package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
)

var activeMQVocabulary = vocabulary{
	tuning: regexp.MustCompile(`(?i)^(id|brokerName|brokerId|start|startAsync|description|bean|property-placeholder|shutdownHooks|managementContext|systemUsage|` +
		`memoryLimit|producerFlowControl|schedulerSupport|prioritizedMessages|deleteAllMessagesOnStartup|concurrentSend|transactedSend|local|` +
		`loggingBrokerPlugin|runtimeConfigurationPlugin|ioExceptionHandler|schedulePeriodForDestinationPurge|gcInactiveDestinations|inactiveTime?outBeforeGC|` +
		`expireMessagesPeriod|useCache|lazyDispatch|reduceMemoryFootprint|dedicatedTaskRunner|pending\w+Policy|use(Jmx|ShutdownHook|LoggingForShutdownErrors)|` +
		`\w*(persistenceAdapter|persistenceFactory|Directory|Prefetch\w*|PageSize|HighWaterMark|Audit\w*|optimize\w+|Statistics))$`),
	advice: map[string]string{
		"transportConnectors": adviceListen, "sslContext": adviceTLS, "import": adviceImport,
		"networkConnectors": adviceBridge, "jmsBridgeConnectors": adviceBridge, "camelContext": "Camel routes can run in an application of their own",
		"simpleAuthenticationPlugin": adviceUsers, "jaasAuthenticationPlugin": adviceUsers, "jaasDualAuthenticationPlugin": adviceUsers,
		"jaasCertificateAuthenticationPlugin": adviceUsers, "authorizationPlugin": adviceUsers,
		"allConsumersExclusiveByDefault": adviceSoleUser, "advisorySupport": "Busbar sends no advisories",
		"pendingMessageLimitStrategy": `Busbar drops nothing for a slow subscriber, and detaches it at "subscriber-backlog"`,
		"subscriptionRecoveryPolicy":  "a new subscriber gets no earlier messages", "persistent": `"busbar serve --memory" keeps nothing on disk`,
		"broker": "only the first broker is imported",
	},
}

// activeMQ maps ActiveMQ Classic's XML.
type activeMQ struct {
	*builder
	// By kind of destination, of which only the narrowest entry applies.
	deadLetters  [2]patterns[deadLetterStrategy]
	redeliveries [2]patterns[core.Properties]
	timeToLive   time.Duration
}

func importActiveMQ(b *builder, files []File) error {
	var documents []*element
	var broker *element
	for _, f := range files {
		document, err := parseXML(f)
		if err != nil {
			return err
		}
		documents = append(documents, document)
		for _, holder := range slices.Concat(document.all(), document.all("beans"), document.all("blueprint")) {
			if broker == nil {
				broker = holder.child("broker")
			}
		}
	}
	if broker == nil {
		return files[0].at(1).Errorf("found neither ActiveMQ's <broker> nor Artemis's <core>")
	}
	a := activeMQ{builder: b}
	a.readPolicies(broker)
	for _, list := range broker.all("destinations") {
		for _, r := range a.destinationsIn(list) {
			a.declare(r.to, r.at)
		}
	}
	a.readVirtualDestinations(broker)
	a.applyPolicies()
	if advisories := broker.attribute("advisorySupport"); advisories != nil {
		advisories.taken = advisories.text == "false"
	}
	if persistent := broker.attribute("persistent"); persistent != nil {
		persistent.taken = persistent.text == "true"
	}
	broker.all("plugins") // so that each is noted by its name
	for _, document := range documents {
		b.noteRest(document, activeMQVocabulary)
	}
	return nil
}

var kindNames = [...]string{core.KindQueue: "queue", core.KindTopic: "topic"}

// destinationsIn takes the <queue> and <topic> elements in e, but not those with wildcards.
func (a *activeMQ) destinationsIn(e *element) (all []route) {
	for kind, tag := range kindNames {
		for _, item := range e.all(tag) {
			for _, d := range a.named(core.Kind(kind), cmp.Or(item.attribute("physicalName"), item.attribute("name")), item) {
				if activeMQWildcards.isPattern(d.name) {
					a.Add(leftOut, item.at, "%s %.300q: a wildcard names no one destination", d.kind, d.name)
				} else {
					all = append(all, route{to: d, at: item.at})
				}
			}
		}
	}
	return all
}

// named returns the destinations in a name, which may be a list and have options.
func (a *activeMQ) named(kind core.Kind, name, holder *element) (all []destination) {
	if name == nil {
		a.Add(leftOut, holder.at, "<%s> with no name", holder.name)
	}
	text, ok := a.text(name)
	if !ok {
		return nil
	}
	list, _, hasOptions := strings.Cut(text, "?")
	if hasOptions {
		a.Add(leftOut, name.at, "the options after the ? of %.300q", list)
	}
	for item := range strings.SplitSeq(list, ",") {
		item, kinds := core.ParseTarget(strings.TrimSpace(item))
		all = append(all, destination{slices.Concat(kinds, []core.Kind{kind})[0], item})
	}
	return all
}

// subjects returns the names and patterns that an entry with a queue or topic attribute is for.
func (a *activeMQ) subjects(entry *element) (all []destination) {
	for kind, tag := range kindNames {
		if name := cmp.Or(entry.attribute(tag), entry.child("destination", tag).attribute("physicalName")); name != nil {
			all = append(all, a.named(core.Kind(kind), name, entry)...)
		}
	}
	return all
}

func (a *activeMQ) readVirtualDestinations(broker *element) {
	var virtualTopics []*element
	for _, list := range broker.all("destinationInterceptors", "virtualDestinationInterceptor", "virtualDestinations") {
		virtualTopics = append(virtualTopics, list.all("virtualTopic")...)
		for kind, tag := range [...]string{core.KindQueue: "compositeQueue", core.KindTopic: "compositeTopic"} {
			for _, composite := range list.all(tag) {
				for _, d := range a.named(core.Kind(kind), composite.attribute("name"), composite) {
					a.readComposite(d, composite)
				}
			}
		}
	}
	for _, e := range virtualTopics { // last, when all the queues are known
		a.readVirtualTopic(e)
	}
}

func (a *activeMQ) readComposite(from destination, e *element) {
	var routes []route
	complete := true
	for _, list := range e.all("forwardTo") {
		routes = append(routes, a.destinationsIn(list)...)
		for _, filtered := range list.all("filteredDestination") {
			given := filtered.attribute("selector")
			selector, known := a.text(given)
			complete = complete && (known || given == nil)
			for _, to := range a.subjects(filtered) {
				routes = append(routes, route{to, selector, filtered.at})
			}
		}
	}
	forwardOnly := a.boolean(e.attribute("forwardOnly"), true)
	keepsTheRest := a.boolean(e.attribute("sendWhenNotMatched"), false) && !slices.ContainsFunc(routes, func(r route) bool { return r.selector == "" })
	switch {
	case !complete || len(routes) == 0 || slices.ContainsFunc(routes, func(r route) bool { return activeMQWildcards.isPattern(r.to.name) }):
		a.Add(leftOut, e.at, "composite %s %.300q: its targets are not all known", from.kind, from.name)
	case from.kind == core.KindTopic:
		for _, r := range routes {
			a.copyTo(from.name, r)
		}
		if forwardOnly {
			a.Add(changed, e.at, "forwardOnly: a subscriber of the composite topic itself gets its messages too")
		}
	case activeMQWildcards.isPattern(from.name):
		a.Add(leftOut, e.at, "composite queue %.300q: a queue's name cannot have a wildcard", from.name)
	case forwardOnly && !keepsTheRest:
		a.redirect(from.name, routes, e.at)
	default:
		a.declare(from, e.at)
		for _, r := range routes {
			a.declare(r.to, r.at)
		}
		a.Add(leftOut, e.at, cannotCopyQueue, fmt.Sprintf("the routes of composite queue %.300q", from.name))
	}
}

// readVirtualTopic has nothing to do for Consumer.*.VirtualTopic.>, which Busbar has. For any other, the declared queues get subscriptions.
func (a *activeMQ) readVirtualTopic(e *element) {
	name, prefix, postfix := a.textOr(e.attribute("name"), ">"), a.textOr(e.attribute("prefix"), "Consumer.*."), a.textOr(e.attribute("postfix"), "")
	if a.boolean(e.attribute("selectorAware"), false) {
		a.Add(changed, e.at, "selectorAware: a virtual topic's queue gets every message, whatever its consumers select")
	}
	if prefix == "Consumer.*." && postfix == "" && strings.HasPrefix(name, "VirtualTopic.") {
		return
	}
	a.Add(changed, e.at, "virtual topic %.300q feeds only the queues that this file declares, and those named Consumer.*.VirtualTopic.>", name)
	words := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == '.' }) }
	before, after := words(prefix), words(postfix)
	for _, q := range a.topology.Queues {
		all := words(q.Name)
		if len(all) <= len(before)+len(after) || jms.Feed(q.Kind, q.Name) != "" {
			continue
		}
		source := all[len(before) : len(all)-len(after)]
		if activeMQWildcards.covers(slices.Concat(before, source, after), all) && activeMQWildcards.covers(words(name), source) {
			a.copyTo(strings.Join(source, "."), route{to: queue(q.Name), at: e.at})
		}
	}
}
