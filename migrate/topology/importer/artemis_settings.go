package importer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core"
)

var artemisWildcards = wildcards{".", "*", "#", true}

// addressSettings are those that map, merged over all the entries that fit an address. Each is as in the file, or nil.
type addressSettings map[string]*element

var mappedSettings = set(`dead-letter-address expiry-address max-delivery-attempts redelivery-delay redelivery-delay-multiplier max-redelivery-delay
	expiry-delay max-expiry-delay address-full-policy max-size-bytes auto-create-dead-letter-resources dead-letter-queue-prefix dead-letter-queue-suffix`)

// unlimitedByDefault are settings that say nothing at -1, which the shipped file spells out.
var unlimitedByDefault = set("max-size-messages page-limit-bytes page-limit-messages max-size-bytes-reject-threshold min-expiry-delay slow-consumer-threshold")

func (a *artemis) readSettings(sections *element) {
	custom := sections.child("wildcard-addresses")
	a.settings.wildcards = wildcards{
		cmp.Or(a.textOr(custom.child("delimiter"), ""), "."), cmp.Or(a.textOr(custom.child("single-word"), ""), "*"),
		cmp.Or(a.textOr(custom.child("any-words"), ""), "#"), true,
	}
	if a.settings.wildcards != artemisWildcards {
		a.Add(changed, custom.at, "<wildcard-addresses>: subscribers must spell wildcards as * and # between dots")
	}
	for _, entry := range sections.all("address-settings", "address-setting") {
		match, known := a.text(entry.attribute("match"))
		if !known {
			a.Add(leftOut, entry.at, "<address-setting> whose match is not known")
			entry.skip()
			continue
		}
		if strings.HasPrefix(match, "activemq.management") {
			a.Add(ignored, entry.at, "the settings of Artemis's management address")
			entry.skip()
			continue
		}
		settings := addressSettings{}
		for _, e := range entry.children {
			if e.taken = unlimitedByDefault[e.name] && e.text == "-1"; mappedSettings[e.name] {
				e.taken, settings[e.name] = true, e
			}
		}
		a.settings.add(match, entry.at, settings)
		a.readAutoCreate(match, entry)
	}
	a.policy = a.propertiesOf
}

func (a *artemis) readAutoCreate(match string, entry *element) {
	for _, name := range []string{"auto-create-queues", "auto-create-addresses", "auto-create-jms-queues", "auto-create-jms-topics"} {
		switch e := entry.child(name); {
		case e == nil:
		case match == a.settings.anyWords:
			a.topology.NoAutoCreate = a.topology.NoAutoCreate || !a.boolean(e, true)
		default:
			a.localAutoCreate = append(a.localAutoCreate, e)
		}
	}
}

// noteLocalAutoCreate comes when the setting for all addresses is known.
func (a *artemis) noteLocalAutoCreate() {
	for _, e := range a.localAutoCreate {
		if everywhere := !a.topology.NoAutoCreate; a.boolean(e, everywhere) != everywhere {
			a.Add(leftOut, e.at, `<%s> for some addresses: "auto-create" is one switch for all`, e.name)
		}
	}
}

// propertiesOf takes a name or a pattern.
func (a *artemis) propertiesOf(d destination) (p core.Properties) {
	s := addressSettings{}
	for _, entry := range a.settings.matching(d.name) {
		maps.Copy(s, entry.value)
	}
	if attempts := a.integer(s["max-delivery-attempts"], core.DefaultMaxDeliveryCount); attempts <= 0 {
		p.MaxDeliveryCount = noDeliveryLimit
	} else if attempts != core.DefaultMaxDeliveryCount {
		p.MaxDeliveryCount = int(min(attempts, noDeliveryLimit))
	}
	if delay := a.integer(s["redelivery-delay"], 0); delay > 0 {
		p.RedeliveryDelay = milliseconds(delay)
		if multiplier := a.factor(s["redelivery-delay-multiplier"], 1); multiplier > 1 {
			p.RedeliveryMultiplier, p.MaxRedeliveryDelay = multiplier, milliseconds(a.integer(s["max-redelivery-delay"], min(10*delay, 1<<40)))
		}
	}
	if p.TimeToLive = milliseconds(a.integer(s["expiry-delay"], -1)); p.TimeToLive > 0 {
		a.Add(changed, s["expiry-delay"].at, "<expiry-delay> also shortens the life of a message that has a longer one of its own")
	} else {
		p.TimeToLive = milliseconds(a.integer(s["max-expiry-delay"], -1))
	}
	if size := parsed(a.builder, s["max-size-bytes"], 0, "a size", parseSize); size > 0 {
		switch policy := strings.ToUpper(a.textOr(s["address-full-policy"], "PAGE")); policy {
		case "PAGE":
			a.Add(ignored, s["max-size-bytes"].at, "<max-size-bytes> with paging: Busbar's backlogs are on disk")
		case "FAIL":
			p.MaxSize = size
		default:
			p.MaxSize = size
			a.Add(changed, s["address-full-policy"].at, "<address-full-policy>: a send to a full entity is refused, not blocked or dropped")
		}
	} else if e := s["address-full-policy"]; !strings.EqualFold(a.textOr(e, "PAGE"), "PAGE") {
		a.Add(leftOut, e.at, "<address-full-policy> for addresses with no <max-size-bytes>: their backlogs go to disk")
	}
	a.placeDeadLetters(d, s, &p)
	return p
}

func (a *artemis) placeDeadLetters(d destination, s addressSettings, p *core.Properties) {
	dead, expired := a.textOr(s["dead-letter-address"], ""), a.textOr(s["expiry-address"], "")
	if p.DeadLetterExpired = expired != ""; p.DeadLetterExpired && expired != dead {
		a.Add(changed, s["expiry-address"].at, "<expiry-address>: expired messages go where dead letters do, with their own DeadLetterReason")
	}
	switch own := s["auto-create-dead-letter-resources"]; {
	case dead == "":
	case d.name == dead:
		p.TimeToLive = 0
	case !a.boolean(own, false):
		p.ForwardDeadLettersTo = destination{slices.Concat(a.kinds[dead], []core.Kind{core.KindQueue})[0], dead}.target()
	case a.settings.isPattern(d.name):
		a.Add(changed, own.at, "<%s>: a destination that is made on use keeps its dead letters at NAME/$DeadLetterQueue", own.name)
	default:
		p.ForwardDeadLettersTo = queue(a.textOr(s["dead-letter-queue-prefix"], "DLQ.") + d.name + a.textOr(s["dead-letter-queue-suffix"], "")).target()
	}
}
