package auth

import (
	"strconv"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/core"
)

// Grant is what one login or token allows. A nil *Grant allows nothing.
type Grant struct {
	// Name is the user's or the key's.
	Name string
	// Expires is zero if the grant never does.
	Expires time.Time

	authority  *Authority
	credential credential
	// scope is the path that a token was made for. Empty is the whole namespace.
	scope string
	// owner is set if the key belongs to an entity.
	owner *owner
}

// Check returns nil if g has every right in right on path, and otherwise a *core.Error that
// says what is missing. path has no scheme, host or leading slash, and "" is the namespace.
// For an HTTP request it is the request's whole path, since the SDKs sign just that.
// Asked for no right, it wants only that the credentials are still good.
func (g *Grant) Check(right core.Rights, path string) error {
	if g == nil {
		return refusal("%s needs a login or a token", describe(path))
	}
	if err := g.checkExpiry(time.Now()); err != nil {
		return err
	}
	has, valid := g.authority.permissionsOf(g.credential)
	if !valid {
		return refusal("the credentials of %s %q are no longer valid", g.credential.noun(), g.Name)
	}
	if right == 0 {
		return nil
	}
	if !g.Covers(path) {
		return refusal("the token is for %q, which does not cover %s", g.scope, describe(path))
	}
	if g.scope != "" && right != core.RightSend && leavesScope(path, g.scope) {
		return refusal("the token is for %q, which does not cover the virtual topic that %s follows", g.scope, describe(path))
	}
	if g.owner != nil && !g.owner.has(path) {
		return refusal("key %q belongs to %q, and is not good for %s", g.Name, g.owner.name, describe(path))
	}
	missing := right &^ has.universal()
	if missing != 0 {
		missing &^= g.rightsByPattern(has, right, path)
	}
	if missing != 0 {
		return refusal("%s %q lacks the %s right, which this use of %s needs", g.credential.noun(), g.Name, rightName(missing), describe(path))
	}
	return nil
}

// Covers reports whether path is within what a token was made for. A login covers every path.
func (g *Grant) Covers(path string) bool {
	_, inScope := cutSegments(path, g.scope)
	return inScope
}

// leavesScope reports whether a path below scope gets its messages from elsewhere, as
// "Consumer.A/x.VirtualTopic.B" does below "Consumer.A".
func leavesScope(path, scope string) bool {
	name, _ := splitEntity(path)
	return virtualTopicOf(name) != "" && virtualTopicOf(scope) == ""
}

// rightsByPattern returns the rights that has gives on whatever entity path may lead to.
func (g *Grant) rightsByPattern(has permissions, wanted core.Rights, path string) core.Rights {
	if path == "" || path[0] == '$' { // the namespace and its lists
		return 0
	}
	name, part := splitEntity(path)
	rights := has.on(name, subscriptionIn(part))
	// "a/Subscriptions" is a list to an admin client, but to others it is an entity's own name.
	if named := core.ParsePath(withoutManagement(path)).Name; named != name {
		_, exists := g.authority.lookup(named)
		if exists || wanted&core.RightManage == 0 && strings.EqualFold(named, name+"/"+subscriptions) {
			rights &= has.on(named, "")
		}
	}
	return rights
}

func (g *Grant) checkExpiry(now time.Time) error {
	if !g.Expires.IsZero() && !now.Before(g.Expires) {
		return refusal("the token expired at %s", g.Expires.UTC().Format(time.RFC3339))
	}
	return nil
}

func describe(path string) string {
	if path == "" {
		return "the namespace"
	}
	return strconv.Quote(path)
}

func rightName(rights core.Rights) string {
	switch {
	case rights&core.RightManage != 0:
		return "Manage"
	case rights&core.RightListen != 0:
		return "Listen"
	}
	return "Send"
}

// owner is the entity that a key belongs to.
type owner struct {
	name   string
	topic  bool
	lookup func(name string) (Entity, bool)
}

// has reports whether path is the entity or a part of it. That is narrower than a token's
// scope: "a/b" and "A" may be entities of their own beside "a".
func (o *owner) has(path string) bool {
	name, part := splitEntity(path)
	if _, isSubscription := cutSegments(part, subscriptions); isSubscription {
		// "a/Subscriptions" lists a topic's subscriptions, unless it is an entity's own name.
		if named := core.ParsePath(withoutManagement(path)).Name; !o.topic || named != name && o.exists(named) {
			return false
		}
	}
	if name == o.name {
		return true
	}
	if !strings.EqualFold(name, o.name) {
		return false
	}
	reached, exists := o.lookup(name)
	return exists && reached.Name == o.name
}

func (o *owner) exists(name string) bool {
	_, exists := o.lookup(name)
	return exists
}
