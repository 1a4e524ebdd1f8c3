package importer

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
)

// ems maps the files of TIBCO EMS.
type ems struct {
	*builder
	// entries are the lines of queues.conf and topics.conf. A destination inherits from all that fit it.
	entries [2]patterns[emsSettings]
	bridges []emsBridge
}

// emsSettings are the properties of an entry that map. Each is nil if the entry does not have it.
type emsSettings struct {
	at                place
	maxBytes          *int64
	deliveries        *int
	expiration, delay *time.Duration
	discards, rejects bool
}

// emsFiles are in the order in which they are read. Only its name tells what a file holds.
var emsFiles = []string{"queue", "topic", "durable", "bridge"}

func importEMS(b *builder, files []File) error {
	var byKind [4][]File
	for _, f := range files {
		name, kind := strings.ToLower(filepath.Base(f.Name)), -1
		for i, word := range emsFiles { // the last word counts, as in topic-bridges.conf
			if at := strings.LastIndex(name, word); at >= 0 && (kind < 0 || at > strings.LastIndex(name, emsFiles[kind])) {
				kind = i
			}
		}
		if kind < 0 {
			return fmt.Errorf("%s: the name must say what the file holds, as queues.conf, topics.conf, durables.conf and bridges.conf do", f.Name)
		}
		byKind[kind] = append(byKind[kind], f)
	}
	e := &ems{builder: b}
	for kind := range e.entries {
		e.entries[kind].wildcards = emsWildcards
		e.eachLine(byKind[kind], func(line string, at place) { e.readEntry(core.Kind(kind), e.fields(line, at), at) })
	}
	b.policy = e.propertiesOf
	e.declareEntries(len(byKind[core.KindQueue]) > 0 && len(byKind[core.KindTopic]) > 0)
	e.eachLine(byKind[2], func(line string, at place) { e.readDurable(e.fields(line, at), at) })
	for _, f := range byKind[3] {
		e.readBridges(f)
	}
	e.mapBridges()
	return nil
}

func (e *ems) eachLine(files []File, visit func(string, place)) {
	for _, f := range files {
		for number, line := range f.lines {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				visit(line, f.at(number))
			}
		}
	}
}

func (e *ems) fields(line string, at place) []field {
	all, err := splitFields(line)
	if err != nil {
		e.Add(leftOut, at, "a line that is not valid: %v", err)
	}
	return all
}

var (
	emsTuning = set("store failsafe prefetch trace flowcontrol")
	emsAdvice = map[string]string{
		"secure": adviceUsers, "global": adviceBridge, "import": adviceBridge, "export": adviceBridge, "exclusive": adviceSoleUser,
		"maxmsgs": `Busbar limits an entity in bytes, by "max-size"`, "channel": "Busbar does not multicast",
		"sender_name": "Busbar adds no JMS_TIBCO_SENDER", "sender_name_enforced": "Busbar adds no JMS_TIBCO_SENDER",
	}
)

func (e *ems) readEntry(kind core.Kind, line []field, at place) {
	if len(line) == 0 {
		return
	}
	switch name := line[0].name; {
	case line[0].hasValue || strings.HasPrefix(name, "["):
		e.Add(leftOut, at, "a line that does not start with the name of a %s", kind)
		return
	case strings.HasPrefix(name, "$sys.") || strings.HasPrefix(name, "$TMP$."):
		e.Add(leftOut, at, "the settings of EMS's system and temporary destinations")
		return
	case kind == core.KindQueue && strings.Contains(name, "@"):
		e.Add(leftOut, at, "routed queue %.300q: %s", name, adviceBridge)
		return
	}
	s := emsSettings{at: at}
	for _, f := range line[1:] {
		var err error
		switch name := strings.ToLower(f.name); {
		case name == "maxbytes":
			s.maxBytes = new(int64)
			*s.maxBytes, err = parseSize(f.value)
		case name == "maxredelivery":
			var count uint64
			count, err = strconv.ParseUint(f.value, 10, 16)
			s.deliveries = new(cmp.Or(int(count), noDeliveryLimit))
		case name == "expiration":
			if s.expiration, err = parseEMSDuration(f.value); err == nil && *s.expiration > 0 {
				e.Add(changed, at, "expiration does not lengthen the life of a message that has a shorter one of its own")
			}
		case name == "redeliverydelay":
			s.delay, err = parseEMSDuration(f.value)
		case name == "overflowpolicy":
			s.discards, s.rejects = strings.EqualFold(f.value, "discardOld"), strings.EqualFold(f.value, "rejectIncoming")
			if !s.discards && !s.rejects && !strings.EqualFold(f.value, "default") {
				err = strconv.ErrSyntax
			}
		case emsTuning[name] || name == "maxmsgs" && f.value == "0":
			e.Add(ignored, at, "%s", name)
		case emsAdvice[name] != "":
			e.Add(leftOut, at, "%s: %s", name, emsAdvice[name])
		default:
			e.Add(leftOut, at, "the property %.40q", f.name)
		}
		if err != nil {
			e.Add(leftOut, at, "%s: its value is not valid", f.name)
		}
	}
	e.entries[kind].add(line[0].name, at, s)
}

var (
	emsDuration = regexp.MustCompile(`^(?i)(\d{1,9})(|msec|sec|min|hour|day)$`)
	emsUnits    = map[string]time.Duration{"msec": time.Millisecond, "": time.Second, "sec": time.Second, "min": time.Minute, "hour": time.Hour, "day": 24 * time.Hour}
)

func parseEMSDuration(text string) (*time.Duration, error) {
	parts := emsDuration.FindStringSubmatch(text)
	if parts == nil {
		return nil, strconv.ErrSyntax
	}
	count, _ := strconv.Atoi(parts[1]) // it has few digits
	unit := emsUnits[strings.ToLower(parts[2])]
	if time.Duration(count) > math.MaxInt64/unit {
		return nil, strconv.ErrRange
	}
	return new(time.Duration(count) * unit), nil
}

// propertiesOf takes a name or a pattern.
func (e *ems) propertiesOf(d destination) core.Properties {
	p := core.Properties{MaxDeliveryCount: noDeliveryLimit}
	var limit, policy emsSettings
	for _, entry := range e.entries[d.kind].matching(d.name) {
		s := entry.value
		if s.maxBytes != nil {
			limit = s
		}
		if s.discards || s.rejects {
			policy = s
		}
		p.MaxDeliveryCount = *cmp.Or(s.deliveries, &p.MaxDeliveryCount)
		p.TimeToLive, p.RedeliveryDelay = *cmp.Or(s.expiration, &p.TimeToLive), *cmp.Or(s.delay, &p.RedeliveryDelay)
	}
	switch {
	case limit.maxBytes == nil || *limit.maxBytes == 0:
	case policy.discards || d.kind == core.KindTopic && !policy.rejects:
		e.Add(leftOut, limit.at, "maxbytes that drops messages: Busbar drops none to make room")
	default:
		if p.MaxSize = *limit.maxBytes; d.kind == core.KindTopic {
			e.Add(changed, limit.at, "maxbytes of a topic holds for all its subscriptions together, not for each")
		}
	}
	return p
}

// declareEntries also settles auto-creation: EMS makes a destination on use only if a pattern fits it.
func (e *ems) declareEntries(hasBothFiles bool) {
	var somePattern *pattern[emsSettings]
	allowsAny := true
	for kind := range e.entries {
		kind, entries := core.Kind(kind), &e.entries[kind]
		wild := patterns[emsSettings]{wildcards: emsWildcards}
		for _, p := range entries.all {
			if entries.isPattern(p.text) {
				somePattern, wild.all = cmp.Or(somePattern, p), append(wild.all, p)
			} else {
				e.declare(destination{kind, p.text}, p.at)
			}
		}
		allowsAny = allowsAny && len(entries.matching(">")) > 0
		addDefaults(e.builder, kind, &wild)
	}
	e.topology.NoAutoCreate = hasBothFiles && somePattern == nil
	if hasBothFiles && somePattern != nil && !allowsAny {
		e.Add(changed, somePattern.at, "any destination is made on use, not only those that fit a pattern")
	}
}

func (e *ems) readDurable(line []field, at place) {
	if len(line) == 0 {
		return
	}
	if len(line) < 2 || line[0].hasValue || line[1].hasValue {
		e.Add(leftOut, at, "a line that does not start with a topic and a durable's name")
		return
	}
	d, what := jms.Durable{Name: line[1].name}, fmt.Sprintf("durable %.100q", line[1].name)
	for _, f := range line[2:] {
		switch strings.ToLower(f.name) {
		case "clientid":
			d.ClientID = f.value
		case "nolocal":
			d.NoLocal = true
		case "selector":
			d.Selector = strings.TrimSpace(f.value)
		case "route":
			e.Add(leftOut, at, "%s is a route to another server: %s", what, adviceBridge)
			return
		default: // it may be the rest of a selector that lacks its quotes
			e.Add(leftOut, at, "%s: it has the unknown property %.40q", what, f.name)
			return
		}
	}
	if d.ClientID == "" {
		e.Add(changed, at, "a durable with no client ID is shared: JMS lets only createSharedDurableConsumer do without one")
		d.Shared = true
	}
	if e.accepts(d.Selector, what, at) {
		e.durable(line[0].name, d, at)
	}
}
