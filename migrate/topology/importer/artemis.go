package importer

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/migrate/topology"
)

var artemisVocabulary = vocabulary{
	tuning: regexp.MustCompile(`^(name|.*-directory|journal-.*|create-.*-dir|jmx-.*|critical-analyzer.*|.*thread-pool.*|.*-scan-period|message-counter-.*|metrics|` +
		`global-max-.*|max-disk-usage|min-disk-free|page-size-bytes|page-sync-timeout|page-max-cache-size|max-read-page-.*|prefetch-page-.*|store|` +
		`auto-delete-.*|config-delete-.*|default-consumer-window-size|configuration-file-refresh-period|log-.*|memory-.*|enable-metrics|` +
		`management-browse-page-size|security-invalidation-interval|purge-page-folders|mask-password|password-codec)$`),
	advice: map[string]string{
		"acceptors": adviceListen, "security-settings": adviceUsers, "security-enabled": adviceUsers, "include": adviceImport,
		"bridges": adviceBridge, "federations": adviceBridge, "broker-connections": adviceBridge, "connectors": adviceBridge,
		"cluster-connections": adviceOneNode, "ha-policy": adviceOneNode, "broadcast-groups": adviceOneNode, "discovery-groups": adviceOneNode,
		"redistribution-delay": adviceOneNode, "exclusive": adviceSoleUser, "default-exclusive-queue": adviceSoleUser,
		"persistence-enabled": `"busbar serve --memory" keeps nothing on disk`,
		"id-cache-size":       `"detect-duplicates" goes by message ID and time, not by _AMQ_DUPL_ID and count`,
		"last-value":          adviceLastValue, "last-value-key": adviceLastValue, "default-last-value-queue": adviceLastValue,
	},
}

const adviceLastValue = "Busbar has no last-value queues"

// artemisRoots are those of a broker.xml, and of the parts that one includes.
var artemisRoots = set("configuration core addresses address-settings diverts security-settings")

func isArtemis(f File) bool {
	decoder := xml.NewDecoder(bytes.NewReader(f.Text))
	decoder.CharsetReader = charsetReader
	for {
		token, err := decoder.Token()
		if start, isStart := token.(xml.StartElement); isStart || err != nil {
			return artemisRoots[start.Name.Local]
		}
	}
}

// artemis maps ActiveMQ Artemis's XML.
type artemis struct {
	*builder
	settings patterns[addressSettings]
	// localAutoCreate are the auto-create settings that are not for all addresses.
	localAutoCreate []*element
	// kinds are the routing types of each address that is declared: anycast is a queue, and multicast a topic.
	kinds map[string][]core.Kind
}

func importArtemis(b *builder, files []File) error {
	documents, sections := make([]*element, len(files)), new(element)
	for i, f := range files {
		var err error
		if documents[i], err = parseXML(f); err != nil {
			return err
		}
		holders := slices.Concat(documents[i].all("configuration", "core"), documents[i].all("core"))
		if roots := documents[i].children; holders == nil && len(roots) > 0 && roots[0].name != "configuration" && artemisRoots[roots[0].name] {
			holders = documents[i : i+1]
		}
		if holders == nil {
			return f.at(1).Errorf("found no <core> of Artemis")
		}
		for _, holder := range holders {
			sections.children = append(sections.children, holder.children...)
		}
		sections.children = append(sections.children, documents[i].all("configuration", "jms")...)
	}
	a := artemis{builder: b, kinds: map[string][]core.Kind{}}
	addresses := a.readKinds(sections)
	a.readSettings(sections)
	a.noteLocalAutoCreate()
	for _, address := range addresses {
		a.declareAddress(address)
	}
	a.readDiverts(sections.all("diverts", "divert"))
	for kind := range kindNames {
		addDefaults(b, core.Kind(kind), &a.settings)
	}
	if persistent := sections.child("persistence-enabled"); persistent != nil {
		persistent.taken = persistent.text == "true"
	}
	for _, document := range documents {
		b.noteRest(document, artemisVocabulary)
	}
	return nil
}

// address is one routing type of an address, with its queues.
type address struct {
	destination
	at     place
	queues []*element
}

func (a *artemis) readKinds(sections *element) (all []address) {
	add := func(kind core.Kind, holder, name *element, queues []*element) {
		text, known := a.text(name)
		if !known {
			a.Add(leftOut, holder.at, "<%s> whose name is not known", holder.name)
			holder.skip()
			return
		}
		if all = append(all, address{destination{kind, text}, holder.at, queues}); !slices.Contains(a.kinds[text], kind) {
			a.kinds[text] = append(a.kinds[text], kind)
		}
	}
	for _, e := range sections.all("addresses", "address") {
		anycast, multicast := e.all("anycast"), e.all("multicast")
		if anycast != nil {
			add(core.KindQueue, e, e.attribute("name"), e.all("anycast", "queue"))
		}
		if multicast != nil || anycast == nil {
			add(core.KindTopic, e, e.attribute("name"), e.all("multicast", "queue"))
		}
	}
	// These two are the older forms.
	for _, e := range sections.all("queues", "queue") {
		add(core.KindTopic, e, cmp.Or(e.child("address"), e.attribute("address")), []*element{e})
	}
	for _, e := range sections.all("jms", "queue") {
		add(core.KindQueue, e, e.attribute("name"), []*element{e})
	}
	for _, e := range sections.all("jms", "topic") {
		add(core.KindTopic, e, e.attribute("name"), nil)
	}
	return all
}

func (a *artemis) declareAddress(address address) {
	standard := a.settings.wildcards == artemisWildcards
	if a.settings.isPattern(address.name) && (address.kind == core.KindQueue || !standard) {
		a.Add(leftOut, address.at, "address %.300q: Busbar has wildcards only on topics, and only * and # between dots", address.name)
		for _, e := range address.queues {
			e.skip()
		}
		return
	}
	var routes []route
	for _, e := range address.queues {
		name, named := a.text(e.attribute("name"))
		filter := cmp.Or(e.child("filter"), e.child("selector")).attribute("string")
		selector, known := a.text(filter)
		if !named || filter != nil && !known {
			a.Add(leftOut, e.at, "<queue> whose name or filter is not known")
			e.skip()
			continue
		}
		var made *topology.Entity
		if address.kind == core.KindQueue {
			// Settings go by address.
			made = a.declare(queue(name), e.at)
			made.Properties, routes = a.propertiesOf(address.destination), append(routes, route{queue(name), selector, e.at})
		} else if a.accepts(selector, fmt.Sprintf("queue %.300q", name), e.at) {
			made = a.subscribe(address.name, name, selector, e.at)
			a.Add(changed, e.at, "a multicast queue is a subscription: read it as ADDRESS/Subscriptions/QUEUE, or as a durable subscriber of that name")
		}
		if enabled := a.boolean(e.attribute("enabled"), true); made != nil {
			made.Properties.SendDisabled = !enabled
		}
		if !a.boolean(e.child("durable"), true) {
			a.Add(changed, e.at, "<durable>: the queue and its persistent messages outlast a restart")
		}
	}
	ownQueue := slices.ContainsFunc(routes, func(r route) bool { return r.to == address.destination })
	switch {
	case len(routes) > 1:
		a.Add(leftOut, address.at, "address %.300q does not deal its messages out among its anycast queues: send to each by its name", address.name)
	case ownQueue && routes[0].selector != "":
		a.Add(leftOut, routes[0].at, "the filter of queue %.300q: it takes every message", address.name)
	case len(routes) == 1 && !ownQueue:
		a.redirect(address.name, routes, address.at)
	default:
		a.declare(address.destination, address.at)
	}
}

// kindsOf guesses for an address that is not declared, which becomes what its first client asks for.
func (a *artemis) kindsOf(name string, guess core.Kind, at place) []core.Kind {
	if kinds := a.kinds[name]; kinds != nil {
		return kinds
	}
	a.Add(assumed, at, "address %.300q, which is not declared, is a %s", name, guess)
	return []core.Kind{guess}
}

func (a *artemis) readDiverts(diverts []*element) {
	var redirected []string
	redirects := map[string][]route{}
	for _, e := range diverts {
		what := fmt.Sprintf("divert %.100q", a.textOr(e.attribute("name"), ""))
		e.child("routing-name")
		from, hasSource := a.text(e.child("address"))
		targets, hasTargets := a.text(e.child("forwarding-address"))
		filter := e.child("filter").attribute("string")
		selector, known := a.text(filter)
		exclusive, routingType := a.boolean(e.child("exclusive"), false), strings.ToUpper(a.textOr(e.child("routing-type"), "STRIP"))
		if !hasSource || !hasTargets || filter != nil && !known {
			a.Add(leftOut, e.at, "%s, whose addresses or filter are not known", what)
			continue
		}
		for _, kind := range a.kindsOf(from, core.KindQueue, e.at) {
			routes := a.divertRoutes(kind, routingType, targets, route{selector: selector, at: e.at})
			switch pattern := a.settings.isPattern(from); {
			case pattern && (kind == core.KindQueue || a.settings.wildcards != artemisWildcards):
				a.Add(leftOut, e.at, "%s: Busbar has wildcards only on topics, and only * and # between dots", what)
			case kind == core.KindTopic:
				for _, r := range routes {
					a.copyTo(from, r)
				}
				if exclusive {
					a.Add(changed, e.at, "%s is not exclusive: the topic's subscribers get the diverted messages too", what)
				}
			case !exclusive:
				a.Add(leftOut, e.at, cannotCopyQueue, what)
			case selector != "":
				a.Add(leftOut, e.at, "%s: a queue cannot keep some messages and pass on others", what)
			case len(routes) > 0:
				if redirects[from] == nil {
					redirected = append(redirected, from)
				}
				redirects[from] = append(redirects[from], routes...)
			}
		}
	}
	for _, from := range redirected {
		a.redirect(from, redirects[from], redirects[from][0].at)
	}
}

// divertRoutes returns a route like r to each routing type of each target that the message is let into.
func (a *artemis) divertRoutes(source core.Kind, routingType, targets string, r route) (routes []route) {
	only, restricted := map[string]core.Kind{"ANYCAST": core.KindQueue, "MULTICAST": core.KindTopic, "PASS": source}[routingType]
	for name := range strings.SplitSeq(targets, ",") {
		name = strings.TrimSpace(name)
		for _, kind := range a.kindsOf(name, only, r.at) {
			if r.to = (destination{kind, name}); !restricted || kind == only {
				routes = append(routes, r)
			}
		}
	}
	if routes == nil {
		a.Add(leftOut, r.at, "a divert whose routing type fits none of its targets")
	}
	return routes
}
