package admin

import (
	"cmp"
	"strings"

	"github.com/busbar-mq/busbar/core"
)

// Finding the entity or the messages that a caller names, if it has the right to.

func expand(typed string) string { return strings.ReplaceAll(typed, "~", "/") }

// byEitherSpelling tries a name as it was typed first, since a JMS client can make one that has a ~.
func byEitherSpelling[T any](typed string, find func(string) (T, error)) (T, error) {
	found, err := find(typed)
	if err != nil && strings.Contains(typed, "~") {
		return find(expand(typed))
	}
	return found, err
}

// permit checks the outcome of a lookup. The right is needed on the entity that was found,
// however it was spelled. A caller without it is not told whether the entity exists.
func (c *call) permit(right core.Rights, typed string, found *core.Entity, err error) error {
	if err == nil {
		err = c.check(right, found.Path())
	}
	if err != nil {
		return cmp.Or(c.check(right, expand(typed)), err)
	}
	return nil
}

func (c *call) resolve(typed string, kinds ...core.Kind) (*core.Entity, error) {
	return byEitherSpelling(typed, func(name string) (*core.Entity, error) { return c.Broker.Resolve(name, kinds...) })
}

// entity returns the queue, topic or subscription that the request's path names.
func (c *call) entity(right core.Rights) (*core.Entity, error) {
	kind, typed := core.KindQueue, c.request.PathValue("queue")
	if typed == "" {
		kind, typed = core.KindTopic, c.request.PathValue("topic")
	}
	e, err := c.resolve(typed, kind)
	if name := c.request.PathValue("subscription"); name != "" {
		if typed = subscriptionPath(typed, name); err == nil {
			e, err = byEitherSpelling(name, e.Subscription)
		}
	}
	return e, c.permit(right, typed, e, err)
}

func subscriptionPath(topic, name string) string { return topic + "/Subscriptions/" + name }

// source returns the messages at a path. A queue comes before a topic of its name, unless that has topic:// in front.
func (c *call) source(right core.Rights, typed string) (core.Source, error) {
	const topicPrefix = "topic://"
	first := core.KindQueue
	if strings.HasPrefix(expand(typed), topicPrefix) {
		first, typed = core.KindTopic, typed[len(topicPrefix):]
	}
	s, err := byEitherSpelling(typed, func(text string) (core.Source, error) { return c.findSource(core.ParsePath(text), first) })
	return s, c.permit(right, typed, s.Entity, err)
}

func (c *call) findSource(path core.Path, first core.Kind) (core.Source, error) {
	if path.Subscription != "" {
		return c.Broker.ResolvePath(path)
	}
	e, err := c.Broker.Resolve(path.Name, first)
	if core.CodeOf(err) == core.NotFound && first == core.KindQueue {
		e, err = c.Broker.Resolve(path.Name)
	}
	if err == nil && path.Part != core.Main && e.Spec().Kind == core.KindTopic {
		err = core.Errorf(core.NotFound, "%q is a topic: its subscriptions have the dead letters", e.Path())
	}
	return core.Source{Entity: e, Part: path.Part}, err
}

func pathOf(s core.Source) string {
	return s.Entity.Path() + [...]string{core.DeadLetters: "/$DeadLetterQueue", core.TransferDeadLetters: "/$Transfer/$DeadLetterQueue"}[s.Part]
}
