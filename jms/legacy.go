package jms

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/busbar-mq/busbar/core"
)

// Applications written for ActiveMQ put more than a name in a destination. What
// Busbar does not honour is refused, since creating it would swallow messages unnoticed.

var typePrefixes = [...]string{Queue: "queue://", Topic: "topic://", TemporaryQueue: "temp-queue://", TemporaryTopic: "temp-topic://"}

// Prefix returns what gives an item of a list this type. It is empty for Unspecified.
func (t Type) Prefix() string { return typePrefixes[t] }

// legacyAddress is an address with its prefixes, list and options read.
type legacyAddress struct {
	items     []Address
	exclusive bool
}

// isPlain reports whether a name has nothing for parseLegacy to read.
func isPlain(name string) bool { return !strings.ContainsAny(name, ":,?*>#") }

func parseLegacy(a Address) (parsed legacyAddress, err error) {
	list, query, _ := strings.Cut(a.Name, "?")
	if parsed.exclusive, err = parseOptions(query); err != nil {
		return parsed, err
	}
	for name := range strings.SplitSeq(list, ",") {
		item := Address{Name: name, Type: a.Type}
		if name != list {
			item.Name = strings.TrimSpace(name)
		}
		for t := Queue; t <= TemporaryTopic; t++ {
			if rest, ok := strings.CutPrefix(item.Name, t.Prefix()); ok {
				item = Address{Name: rest, Type: t}
			}
		}
		switch {
		case strings.Contains(item.Name, "::"):
			return parsed, core.Errorf(core.NotAllowed,
				"%.300q is a fully qualified name (address::queue), which is not supported: use the queue's name, or topic/Subscriptions/name", item.Name)
		case len(parsed.items) == maxListLength:
			return parsed, core.Errorf(core.OverLimit, "a list of destinations may have at most %d", maxListLength)
		case !slices.Contains(parsed.items, item):
			parsed.items = append(parsed.items, item)
		}
	}
	return parsed, nil
}

const maxListLength = 256

func parseOptions(query string) (exclusive bool, err error) {
	options, err := url.ParseQuery(query)
	if err != nil {
		return false, core.Errorf(core.Invalid, "the destination's options, after its ?, cannot be read: %v", err)
	}
	for name := range options {
		if name != "consumer.exclusive" {
			return false, core.Errorf(core.NotAllowed, "the destination option %.100q is not supported; only consumer.exclusive is", name)
		}
		if exclusive, err = strconv.ParseBool(options.Get(name)); err != nil {
			return false, core.Errorf(core.Invalid, "the destination option %s must be true or false", name)
		}
	}
	return exclusive, nil
}

// HasWildcard reports whether a word of a name stands for others.
func HasWildcard(name string) bool {
	for word := range strings.SplitSeq(name, ".") {
		if word == "*" || word == ">" || word == "#" {
			return true
		}
	}
	return false
}

// Feed is core.Options.Feed. A topic with wildcards in its name follows the topics
// that fit it, and the queue Consumer.A.VirtualTopic.X follows VirtualTopic.X.
func Feed(kind core.Kind, name string) string {
	if kind == core.KindTopic && HasWildcard(name) {
		return name
	}
	if rest, ok := strings.CutPrefix(name, "Consumer."); ok && kind == core.KindQueue {
		if _, topic, _ := strings.Cut(rest, "."); strings.HasPrefix(topic, "VirtualTopic.") {
			return topic
		}
	}
	return ""
}
