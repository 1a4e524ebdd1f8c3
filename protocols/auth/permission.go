package auth

import (
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
)

// Permission gives rights on the queues and topics whose names fit a pattern, with their
// subscriptions and dead letters. A pattern of the form topic/Subscriptions/name gives them on
// those subscriptions alone.
//
// Patterns ignore letter case. A Service Bus path reaches an entity in any case, so a pattern
// that told "orders" from "Orders" could be walked round.
type Permission struct {
	Pattern string
	Rights  core.Rights
}

// Match reports whether name fits pattern, in which * stands for any run of characters.
// Unlike in path.Match, it crosses slashes and no other character is special.
func Match(pattern, name string) bool {
	start, pattern, hasStar := strings.Cut(pattern, "*")
	if !hasStar {
		return start == name
	}
	name, fits := strings.CutPrefix(name, start)
	for fits {
		var part string
		if part, pattern, hasStar = strings.Cut(pattern, "*"); !hasStar {
			return strings.HasSuffix(name, part)
		}
		_, name, fits = strings.Cut(name, part)
	}
	return false
}

// MatchFold is Match in any letter case.
func MatchFold(pattern, name string) bool {
	return Match(strings.ToLower(pattern), strings.ToLower(name))
}

const allRights = core.RightSend | core.RightListen | core.RightManage

// permissions are in lower case, with the rights that manage implies spelled out.
type permissions []permission

type permission struct {
	// subscription is empty unless the permission is for subscriptions alone.
	name, subscription string
	rights             core.Rights
}

var everything = everywhere(allRights)

func everywhere(rights core.Rights) permissions {
	return compile([]Permission{{Pattern: "*", Rights: rights}})
}

func compile(given []Permission) (compiled permissions) {
	for _, p := range given {
		if p.Rights&core.RightManage != 0 {
			p.Rights = allRights
		}
		name, subscription, _ := strings.Cut(strings.ToLower(p.Pattern), "/subscriptions/")
		compiled = append(compiled, permission{name, subscription, p.Rights})
	}
	return compiled
}

// universal returns the rights that hold whatever the name.
func (ps permissions) universal() (rights core.Rights) {
	for _, p := range ps {
		if p.name == "*" && p.subscription == "" {
			rights |= p.rights
		}
	}
	return rights
}

// include reports whether ps plainly allow all that others do.
func (ps permissions) include(others permissions) bool {
	return !slices.ContainsFunc(others, func(other permission) bool {
		rights := ps.universal()
		for _, p := range ps {
			if p.name == other.name && p.subscription == other.subscription {
				rights |= p.rights
			}
		}
		return other.rights&^rights != 0
	})
}

var virtualTopicCase = strings.NewReplacer("consumer.", "Consumer.", "virtualtopic.", "VirtualTopic.")

// virtualTopicOf returns the topic that a queue of that name, in any letter case, would follow, or "".
func virtualTopicOf(name string) string {
	return jms.Feed(core.KindQueue, virtualTopicCase.Replace(strings.ToLower(name)))
}

// on returns the rights on a queue or topic, or on one subscription of it.
func (ps permissions) on(name, subscription string) core.Rights {
	name, subscription = strings.ToLower(name), strings.ToLower(subscription)
	rights := allRights
	for _, reached := range namesReached(name) {
		var here core.Rights
		for _, p := range ps {
			if Match(p.name, reached) && (p.subscription == "" || subscription != "" && Match(p.subscription, subscription)) {
				here |= p.rights
			}
		}
		rights &= here
	}
	// To make or read a virtual topic's queue is to subscribe to the topic.
	if topic := virtualTopicOf(name); topic != "" && ps.on(topic, "")&core.RightListen == 0 {
		rights &= core.RightSend
	}
	return rights
}

// namesReached returns names that a pattern must fit if it is to fit every topic that name
// follows. Only a pattern's * can fit a wildcard, and it then fits whatever the wildcard does;
// but a wildcard for any number of words may also vanish, and take a dot with it.
func namesReached(name string) []string {
	if !strings.ContainsAny(name, ">#") {
		return []string{name}
	}
	anyWords := func(word string) bool { return word == ">" || word == "#" }
	words := strings.Split(name, ".")
	first := slices.IndexFunc(words, anyWords)
	if first < 0 {
		return []string{name}
	}
	before, after := words[:first], words[first+1:]
	if slices.ContainsFunc(after, anyWords) {
		after = nil // asks for more than is needed, in place of trying every combination
	}
	return []string{strings.Join(slices.Concat(before, []string{"*"}, after), "."), strings.Join(slices.Concat(before, after), ".")}
}
