package core

import (
	"cmp"
	"slices"
	"strings"
)

// feeds finds the entities that follow a topic, in time that does not depend on
// how many do not. It is a tree of the words of their patterns: see Options.Feed.
type feeds struct {
	root  feedNode
	round uint64
	// version counts the changes that may alter where a subscription forwards to.
	version uint64
	// Reused between calls.
	reached, next []*feedNode
}

type feedNode struct {
	children  map[string]*feedNode
	followers []*Entity
	repeats   bool   // it stands for any number of words
	lastRound uint64 // in which it was reached
}

const anyWord, anyWords = "*", ">"

func (e *Entity) feedWords() []string {
	pattern := e.broker.options.Feed(e.spec.Kind, e.spec.Name)
	if pattern == "" {
		return nil
	}
	words := strings.Split(pattern, ".")
	for i, word := range words {
		if word == "#" {
			words[i] = anyWords
		}
	}
	return words
}

func (f *feeds) add(e *Entity) {
	f.version++
	node := &f.root
	for _, word := range e.feedWords() {
		if node.children == nil {
			node.children = map[string]*feedNode{}
		}
		if node.children[word] == nil {
			node.children[word] = &feedNode{repeats: word == anyWords}
		}
		node = node.children[word]
	}
	if node != &f.root {
		node.followers = append(node.followers, e)
	}
}

func (f *feeds) remove(e *Entity) {
	f.version++
	f.root.remove(e, e.feedWords())
}

func (n *feedNode) remove(e *Entity, words []string) {
	if len(words) == 0 {
		n.followers = slices.DeleteFunc(n.followers, func(other *Entity) bool { return other == e })
		return
	}
	child := n.children[words[0]]
	if child.remove(e, words[1:]); len(child.followers)+len(child.children) == 0 {
		delete(n.children, words[0])
	}
}

// appendFollowers appends the entities that a topic feeds. A queue that one of its subscriptions
// forwards to is not among them: it gets what the subscription takes, and must not get that twice.
func (e *Entity) appendFollowers(dst []*Entity) []*Entity {
	from := len(dst)
	dst = e.broker.entities.feeds.appendFitting(dst, e.spec.Name)
	if !slices.ContainsFunc(dst[from:], func(follower *Entity) bool { return follower.queue != nil }) {
		return dst
	}
	forwarded := e.forwardedQueues(dst[from:])
	if len(forwarded) == 0 {
		return dst
	}
	return dst[:from+len(slices.DeleteFunc(dst[from:], func(follower *Entity) bool { return forwarded[follower.id] }))]
}

// forwards spares each message a search of a topic's subscriptions.
type forwards struct {
	version uint64 // of the feeds, for which it holds
	queues  map[uint64]bool
}

// forwardedQueues returns the IDs of the queues that the subscriptions of a topic, and of the topics that follow it, forward to.
func (e *Entity) forwardedQueues(followers []*Entity) map[uint64]bool {
	all := &e.broker.entities
	if e.forwards != nil && e.forwards.version == all.feeds.version {
		return e.forwards.queues
	}
	e.forwards = &forwards{all.feeds.version, map[uint64]bool{}}
	for _, topic := range append([]*Entity{e}, followers...) {
		for _, subscription := range topic.subscriptions.all() {
			if name := subscription.properties.ForwardTo; name != "" {
				if to, err := all.paths.target(name); err == nil && to.queue != nil {
					e.forwards.queues[to.id] = true
				}
			}
		}
	}
	return e.forwards.queues
}

// appendFitting appends each entity whose pattern fits a topic's name, once.
func (f *feeds) appendFitting(dst []*Entity, topic string) []*Entity {
	if len(f.root.children) == 0 {
		return dst
	}
	f.step()
	f.reach(&f.root)
	for word := range strings.SplitSeq(topic, ".") {
		f.step()
		for _, node := range f.reached {
			if node.repeats {
				f.reach(node)
			}
			f.reach(node.children[word])
			f.reach(node.children[anyWord])
		}
	}
	for _, node := range f.next {
		dst = append(dst, node.followers...)
	}
	return dst
}

func (f *feeds) step() {
	f.round++
	f.reached, f.next = f.next, f.reached[:0]
}

// reach notes a node for the next word, and those that follow it without using a word.
func (f *feeds) reach(node *feedNode) {
	for ; node != nil && node.lastRound != f.round; node = node.children[anyWords] {
		node.lastRound, f.next = f.round, append(f.next, node)
	}
}

// Audience returns all that a topic's messages are offered to: its subscriptions, lasting or
// not, those of the wildcard topics that follow it, and the queues that it feeds. Any goroutine may call it.
func (e *Entity) Audience() []*Entity {
	e.broker.mu.Lock()
	all := e.subscriptions.all()
	for _, follower := range e.appendFollowers(nil) {
		if follower.queue != nil {
			all = append(all, follower)
		} else if follower != e {
			all = append(all, follower.subscriptions.all()...)
		}
	}
	e.broker.mu.Unlock()
	slices.SortFunc(all, func(x, y *Entity) int { return cmp.Compare(x.Path(), y.Path()) })
	return all
}
