package jms

import (
	"net/url"
	"strings"

	"github.com/busbar-mq/busbar/core"
)

// Durable is a durable subscription as its subscriber asks for it.
type Durable struct {
	Name, ClientID, Selector string
	Shared, NoLocal          bool
}

// Spec returns the entity that such a subscriber makes on the topic.
func (d Durable) Spec(topic string) core.Spec {
	c := Connection{clientID: d.ClientID}
	return c.subscriptionSpec(topic, Request{
		Selector: d.Selector, NoLocal: d.NoLocal, Subscription: Subscription{Name: d.Name, Durable: true, Shared: d.Shared},
	})
}

// DurableOf is the reverse of Spec. It reports false for a subscription that no durable subscriber made.
func DurableOf(spec core.Spec) (Durable, bool) {
	parts := strings.Split(spec.Name, "$")
	if spec.Scoped || len(parts) != 3 || parts[2] != "D" {
		return Durable{}, false
	}
	name, nameErr := url.PathUnescape(parts[0])
	clientID, idErr := url.PathUnescape(parts[1])
	return Durable{name, clientID, spec.Selector, !spec.Exclusive, spec.ExcludeOrigin != ""}, nameErr == nil && idErr == nil
}
