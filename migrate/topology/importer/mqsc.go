package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/migrate/topology"
)

// mqsc maps IBM MQ's commands. It runs them all first, as a later one can change or delete an object.
type mqsc struct {
	*builder
	objects []*mqObject
	byKey   map[mqKey]*mqObject
	manager *mqObject
}

func importMQSC(b *builder, files []File) error {
	m := mqsc{builder: b, byKey: map[mqKey]*mqObject{}}
	for _, f := range files {
		var valid, invalid place
		eachCommand(f, func(command []keyword, at place, err error) {
			if err != nil { // runmqsc goes on too
				b.Add(leftOut, at, "a command that is not valid: %v", err)
			}
			if err == nil && m.run(command, at) {
				valid = at
			} else {
				invalid = cmp.Or(invalid, at)
			}
		})
		if valid.Line == 0 {
			return cmp.Or(invalid, f.at(1)).Errorf("found no MQSC command; if this is another kind of file, say which with --from")
		}
	}
	m.manager = cmp.Or(m.byKey[keyOf("QMGR", "")], new(mqObject))
	// Without a backout threshold, MQ redelivers for ever.
	b.policy = func(destination) core.Properties { return core.Properties{MaxDeliveryCount: noDeliveryLimit} }
	for kind := range kindNames {
		addDefaults(b, core.Kind(kind), &patterns[struct{}]{wildcards: mqWildcards})
	}
	for _, pass := range []map[string]func(*mqObject){
		{"QLOCAL": m.mapLocalQueue, "TOPIC": m.mapTopic, "QREMOTE": m.noteRemoteQueue, "QMODEL": m.noteModelQueue},
		{"QALIAS": m.mapAlias},
		{"SUB": m.mapSubscription},
	} {
		for _, o := range m.objects {
			switch mapping := pass[o.kind]; {
			case mapping == nil || o.deleted:
			case o.isSystem():
				b.Add(ignored, o.at, "the queue manager's own objects")
			default:
				mapping(o)
			}
		}
	}
	return nil
}

func (m *mqsc) noteRemoteQueue(o *mqObject) {
	m.Add(leftOut, o.at, "QREMOTE(%.100s): %s", o.name, adviceBridge)
}

func (m *mqsc) noteModelQueue(o *mqObject) {
	m.Add(ignored, o.at, "QMODEL: a temporary queue needs no model")
}

// number is 0 for an attribute that is absent, is a word such as NOLIMIT, or has been noted.
func (m *mqsc) number(k keyword) int64 {
	n, err := strconv.ParseUint(k.value, 10, 32)
	if err != nil && k.value != "" && k.value != "NOLIMIT" && k.value != "ASPARENT" {
		m.Add(leftOut, k.at, "%s: expected a whole number", k.name)
		return 0
	}
	return int64(n)
}

// Before it was an attribute, CAPEXPRY was written inside CUSTOM.
var customExpiry = regexp.MustCompile(`(?i)^\s*CAPEXPRY\s*\(\s*(\w+)\s*\)$`)

func (m *mqsc) timeToLive(o *mqObject) time.Duration {
	tenths, custom := m.number(o.get("CAPEXPRY")), o.get("CUSTOM")
	if parts := customExpiry.FindStringSubmatch(custom.value); parts != nil {
		tenths = cmp.Or(tenths, m.number(keyword{"CAPEXPRY", strings.ToUpper(parts[1]), custom.at}))
	} else if custom.value != "" {
		m.Add(leftOut, custom.at, "CUSTOM")
	}
	return milliseconds(100 * tenths)
}

func (m *mqsc) declareQueue(o *mqObject) *topology.Entity {
	e := m.declare(queue(o.name), o.at)
	e.Properties.SendDisabled, e.Properties.ReceiveDisabled = o.get("PUT").value == "DISABLED", o.get("GET").value == "DISABLED"
	e.Properties.TimeToLive = m.timeToLive(o)
	return e
}

func (m *mqsc) mapLocalQueue(o *mqObject) {
	if o.get("USAGE").value == "XMITQ" {
		m.Add(leftOut, o.at, "transmission queue %.100s: %s", o.name, adviceBridge)
		return
	}
	p := &m.declareQueue(o).Properties
	p.MaxMessageSize = m.messageSize(o)
	backout := o.get("BOQNAME")
	if threshold := m.number(o.get("BOTHRESH")); threshold > 0 {
		p.MaxDeliveryCount = int(min(threshold, noDeliveryLimit))
		if name := cmp.Or(backout.value, m.manager.get("DEADQ").value); name != "" {
			p.ForwardDeadLettersTo = queue(name).target()
		}
	} else if backout.value != "" {
		m.Add(ignored, backout.at, "BOQNAME with no BOTHRESH")
	}
}

// messageSize is the lesser of the queue's limit and the queue manager's, as far as the files give them.
func (m *mqsc) messageSize(o *mqObject) int64 {
	own, all := m.number(o.get("MAXMSGL")), m.number(m.manager.get("MAXMSGL"))
	return min(cmp.Or(own, all), cmp.Or(all, own))
}

func (m *mqsc) mapTopic(o *mqObject) {
	name := o.get("TOPICSTR").value
	if name == "" {
		m.Add(leftOut, o.at, "TOPIC(%.100s), which has no TOPICSTR", o.name)
		return
	}
	p := &m.declare(topic(name), o.at).Properties
	if p.SendDisabled, p.TimeToLive = o.get("PUB").value == "DISABLED", m.timeToLive(o); p.SendDisabled || p.TimeToLive > 0 {
		m.Add(changed, o.at, "PUB and CAPEXPRY hold for the topic itself, and not for those below it")
	}
}

// localDestination reports false for a name that is no queue of this queue manager, or none that maps.
func (m *mqsc) localDestination(name string) (destination, bool) {
	return queue(name), m.entities[queue(name)] != nil
}

// topicString returns that of a topic object.
func (m *mqsc) topicString(object string) (string, bool) {
	if o := m.byKey[keyOf("TOPIC", object)]; o != nil {
		return o.get("TOPICSTR").value, true
	}
	return "", object == "" || object == "SYSTEM.BASE.TOPIC"
}

func (m *mqsc) mapAlias(o *mqObject) {
	target := o.get("TARGET").value
	to, known := m.localDestination(target)
	if o.get("TARGTYPE").value == "TOPIC" {
		name, _ := m.topicString(target)
		to, known = topic(name), name != ""
	}
	if !known {
		m.Add(leftOut, o.at, "QALIAS(%.100s): its target %.100q is no local queue or topic of these files", o.name, target)
		return
	}
	m.declareQueue(o)
	m.redirect(o.name, []route{{to: to, at: o.at}}, o.at)
	if to.kind == core.KindQueue && o.get("GET").value != "DISABLED" {
		m.Add(changed, o.at, "an alias forwards what is sent to it, but its consumers must name the target")
	}
}

func (m *mqsc) mapSubscription(o *mqObject) {
	what, selector := fmt.Sprintf("SUB(%.300s)", o.name), strings.TrimSpace(o.get("SELECTOR").value)
	root, known := m.topicString(o.get("TOPICOBJ").value)
	name := o.get("TOPICSTR").value
	if root != "" && name != "" {
		root += "/"
	}
	if name = root + name; !known || name == "" {
		m.Add(leftOut, o.at, "%s: its topic is not in these files", what)
		return
	}
	topics := []string{name}
	switch {
	case o.get("WSCHEMA").value == "CHAR" && strings.ContainsAny(name, "*?"):
		m.Add(leftOut, o.at, "%s: Busbar has no wildcards within a word", what)
		return
	case name != "#" && mqWildcards.isPattern(name):
		topics = m.topicsFitting(name)
		m.Add(changed, o.at, "%s gets only the messages of the %d declared topics that fit, as Busbar's wildcards go by dots", what, len(topics))
	}
	if !m.accepts(selector, what, o.at) {
		return
	}

	// IBM's JMS client names its own as JMS:manager:client ID:name.
	parts, dest := strings.SplitN(o.name, ":", 4), o.get("DEST").value
	isJMS := len(parts) == 4 && parts[0] == "JMS"
	to, local := m.localDestination(dest)
	switch managed := o.get("DESTCLAS").value == "MANAGED" || strings.HasPrefix(dest, "SYSTEM.MANAGED."); {
	case isJMS && len(topics) == 1 && topics[0] == name:
		m.durable(name, jms.Durable{Name: parts[3], ClientID: parts[2], Selector: selector, Shared: parts[2] == ""}, o.at)
	case isJMS:
		m.Add(leftOut, o.at, "%s: its subscriber's topic has a wildcard between slashes", what)
	case !managed && !local:
		m.Add(leftOut, o.at, "%s: its DEST is no local queue of these files", what)
	default:
		if manager := o.get("DESTQMGR"); manager.value != "" && !managed {
			m.Add(assumed, manager.at, "DESTQMGR(%.100s) is this queue manager", manager.value)
		}
		for _, name := range topics {
			if e := m.subscribe(name, subscriptionNamer.Replace(o.name), selector, o.at); !managed {
				e.Properties.ForwardTo = to.target()
			}
		}
	}
}

func (m *mqsc) topicsFitting(pattern string) (names []string) {
	words := strings.Split(pattern, "/")
	for _, t := range m.topology.Topics {
		if t.Name != "#" && mqWildcards.covers(words, strings.Split(t.Name, "/")) {
			names = append(names, t.Name)
		}
	}
	return names
}
