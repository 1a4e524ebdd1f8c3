package admin

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core"
)

// measures are the counts by which a list can be sorted.
var measures = map[string]func(*core.Info) int64{
	"active":        func(i *core.Info) int64 { return int64(i.Active) },
	"ready":         func(i *core.Info) int64 { return int64(i.Ready) },
	"locked":        func(i *core.Info) int64 { return int64(i.Locked) },
	"scheduled":     func(i *core.Info) int64 { return int64(i.Scheduled) },
	"deadLetters":   func(i *core.Info) int64 { return int64(i.DeadLetters) },
	"bytes":         func(i *core.Info) int64 { return i.Bytes },
	"consumers":     func(i *core.Info) int64 { return int64(i.Consumers) },
	"subscriptions": func(i *core.Info) int64 { return int64(i.Subscriptions) },
	"sessions":      func(i *core.Info) int64 { return int64(i.Sessions) },
	"in":            func(i *core.Info) int64 { return int64(i.In) },
	"out":           func(i *core.Info) int64 { return int64(i.Out) },
	"deadLettered":  func(i *core.Info) int64 { return int64(i.DeadLettered) },
	"expired":       func(i *core.Info) int64 { return int64(i.Expired) },
	"duplicates":    func(i *core.Info) int64 { return int64(i.Duplicates) },
}

// visible returns the entities of a kind that the caller may see, by name. Subscriptions go by topic first.
func (c *call) visible(kind core.Kind) []*core.Entity {
	if kind != core.KindSubscription {
		return c.onlyVisible(c.Broker.List(kind))
	}
	return c.onlyVisible(showAll(c.Broker.List(core.KindTopic), (*core.Entity).Subscriptions)...)
}

// listedBytes is about what a request keeps of each entity that it goes through.
const listedBytes = 256

// onlyVisible joins some of the core's lists, which it leaves as they are.
func (c *call) onlyVisible(lists ...[]*core.Entity) []*core.Entity {
	all := slices.Concat(lists...)
	c.tab.Add(listedBytes * int64(len(all)))
	if c.check(anyRight, "") == nil { // a right on the namespace holds for all that is in it
		return all
	}
	return slices.DeleteFunc(all, func(e *core.Entity) bool { return !c.sees(e) })
}

func lists(kind core.Kind) func(*call) error {
	return func(c *call) error { return c.list(c.visible(kind)) }
}

func (c *call) listSubscriptions() error {
	typed := c.request.PathValue("topic")
	topic, err := c.resolve(typed, core.KindTopic)
	var visible []*core.Entity
	if err == nil {
		visible = c.onlyVisible(topic.Subscriptions())
	}
	if len(visible) == 0 { // a right on one subscription is enough to list it
		if err := c.permit(anyRight, typed, topic, err); err != nil {
			return err
		}
	}
	return c.list(visible)
}

// list replies with a page of entities, which it may reorder.
func (c *call) list(all []*core.Entity) error {
	if found := c.search(); c.query.Get("search") != "" {
		all = slices.DeleteFunc(all, func(e *core.Entity) bool { return !found(e.Path()) })
	}
	if name := c.query.Get("having"); name != "" {
		measure := measures[name]
		if measure == nil {
			return unknown("count", name, slices.Sorted(maps.Keys(measures)))
		}
		var info core.Info
		all = slices.DeleteFunc(all, func(e *core.Entity) bool {
			info = e.Info()
			return measure(&info) == 0
		})
	}
	if err := sortEntities(all, cmp.Or(c.query.Get("sort"), "name")); err != nil {
		return err
	}
	return c.answer(pageOf(c, all, func(e *core.Entity) entityView { return c.viewEntity(e, e.Info()) }))
}

// sortEntities takes entities that are in order of name, and leaves ties so.
func sortEntities(all []*core.Entity, order string) error {
	name, descending := strings.CutPrefix(order, "-")
	if name == "name" {
		if descending {
			slices.Reverse(all)
		}
		return nil
	}
	measure := measures[name]
	if measure == nil {
		return unknown("order", name, append(slices.Sorted(maps.Keys(measures)), "name"))
	}
	type ranked struct {
		entity *core.Entity
		rank   int64
		place  int
	}
	ranking := make([]ranked, len(all))
	var info core.Info
	for i, e := range all {
		info = e.Info()
		if ranking[i] = (ranked{e, measure(&info), i}); descending {
			ranking[i].rank *= -1
		}
	}
	slices.SortFunc(ranking, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.rank, b.rank), a.place-b.place) })
	for i := range ranking {
		all[i] = ranking[i].entity
	}
	return nil
}
