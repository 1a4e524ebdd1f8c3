package convert

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/busbar-mq/busbar/jms"
)

// spellings are the prefixes that give a destination its type. A type's first is the one written.
var spellings = []struct {
	prefix string
	kind   jms.Type
}{
	{"/queue/", jms.Queue},
	{"/topic/", jms.Topic},
	{"/remote-temp-queue/", jms.TemporaryQueue},
	{"/remote-temp-topic/", jms.TemporaryTopic},
	// RabbitMQ's.
	{"/amq/queue/", jms.Queue},
	{"/exchange//", jms.Queue},
	{"/exchange/amq.topic/", jms.Topic},
}

// ParseDestination reads a destination or a comma list of them. A name without a prefix has no type.
func ParseDestination(text string) (jms.Address, error) {
	if !strings.Contains(text, ",") {
		return parseItem(text)
	}
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		address, err := parseItem(strings.TrimSpace(item))
		if err != nil {
			return jms.Address{}, err
		}
		items = append(items, address.Type.Prefix()+address.Name)
	}
	// As on ActiveMQ, the first item's prefix covers those that have none.
	first, _ := parseItem(text)
	return jms.Address{Name: strings.Join(items, ","), Type: first.Type}, nil
}

func parseItem(text string) (jms.Address, error) {
	for _, s := range spellings {
		if name, ok := strings.CutPrefix(text, s.prefix); ok {
			return jms.Address{Name: name, Type: s.kind}, nil
		}
	}
	if strings.HasPrefix(text, "/exchange/") {
		return jms.Address{}, fmt.Errorf("%.300q names an exchange, and Busbar has none; use /topic/NAME or /queue/NAME", text)
	}
	if _, ok := OwnTemporary(text); ok {
		return jms.Address{}, fmt.Errorf("%.300q belongs to one connection, and cannot be used here", text)
	}
	return jms.Address{Name: text}, nil
}

// OwnTemporary reports whether a destination is a connection's private name for a temporary queue or topic.
func OwnTemporary(text string) (jms.Type, bool) {
	if strings.HasPrefix(text, "/temp-topic/") {
		return jms.TemporaryTopic, true
	}
	return jms.TemporaryQueue, strings.HasPrefix(text, "/temp-queue/")
}

// appendDestination spells a stored address. One of no known type stays bare, and so finds either kind.
func appendDestination(dst, name []byte, kind jms.Type) []byte {
	if !bytes.Contains(name, []byte("://")) {
		for _, s := range spellings {
			if s.kind == kind {
				return append(append(dst, s.prefix...), name...)
			}
		}
	}
	return append(dst, name...)
}
