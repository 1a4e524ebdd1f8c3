package admin

import (
	"cmp"
	"net/http"
	"time"

	"github.com/busbar-mq/busbar/core"
)

// traffic is core.Totals with names for JSON.
type traffic struct {
	In           uint64 `json:"in"`
	Out          uint64 `json:"out"`
	DeadLettered uint64 `json:"deadLettered"`
	Expired      uint64 `json:"expired"`
	Duplicates   uint64 `json:"duplicates"`
}

// load is what can be summed over entities.
type load struct {
	Active      int   `json:"active"`
	Scheduled   int   `json:"scheduled"`
	DeadLetters int   `json:"deadLetters"`
	Bytes       int64 `json:"bytes"`
	Consumers   int   `json:"consumers"`
	traffic
}

type counts struct {
	load
	Ready         int `json:"ready"`
	Locked        int `json:"locked"`
	Subscriptions int `json:"subscriptions"`
	Sessions      int `json:"sessions"`
}

func countsOf(i core.Info) counts {
	return counts{load{i.Active, i.Scheduled, i.DeadLetters, i.Bytes, i.Consumers, traffic(i.Totals)}, i.Ready, i.Locked, i.Subscriptions, i.Sessions}
}

type totals struct {
	Queues        int `json:"queues"`
	Topics        int `json:"topics"`
	Subscriptions int `json:"subscriptions"`
	load
	Connections int `json:"connections"`
	Bridges     int `json:"bridges"`
}

func (c *call) totals() (t totals) {
	for kind, count := range [...]*int{core.KindQueue: &t.Queues, core.KindTopic: &t.Topics, core.KindSubscription: &t.Subscriptions} {
		for _, e := range c.visible(core.Kind(kind)) {
			*count++
			info := e.Info()
			t.Scheduled, t.Duplicates = t.Scheduled+info.Scheduled, t.Duplicates+info.Duplicates
			if e.Spec().Kind == core.KindTopic { // the rest is counted in its subscriptions
				continue
			}
			t.Active, t.DeadLetters, t.Bytes, t.Consumers = t.Active+info.Active, t.DeadLetters+info.DeadLetters, t.Bytes+info.Bytes, t.Consumers+info.Consumers
			t.In, t.Out, t.DeadLettered, t.Expired = t.In+info.In, t.Out+info.Out, t.DeadLettered+info.DeadLettered, t.Expired+info.Expired
		}
	}
	c.tab.Set(0) // nothing is kept of the lists
	if c.checkManager() == nil {
		// The broker's own totals include temporary entities, and do not fall when one is deleted.
		t.traffic, t.Connections, t.Bridges = traffic(c.Broker.Status().Totals), c.Provider.ConnectionCount(), len(c.Bridges.List())
	}
	return t
}

type statusView struct {
	Version   string  `json:"version"`
	Namespace string  `json:"namespace"`
	Started   instant `json:"started"`
	Storage   string  `json:"storage"`
	Leader    string  `json:"leader,omitempty"`
	Refusal   string  `json:"refusal,omitempty"`
	Open      bool    `json:"open"`
	User      string  `json:"user"`
	Manager   bool    `json:"manager"`
	Target    string  `json:"target,omitempty"`
	Totals    totals  `json:"totals"`
	// Memory is for managers.
	Memory *memoryView `json:"memory,omitempty"`
}

func (c *call) status() error {
	view := statusView{
		Version: c.Version, Namespace: cmp.Or(c.Namespace, "busbar"), Started: instant(c.api.started.UnixMilli()), Storage: "disk",
		Open: c.Authority.Open(), User: c.grant.Name, Manager: c.checkManager() == nil, Totals: c.totals(),
	}
	if view.Manager {
		view.Memory = c.memory()
	}
	if c.Migration != nil {
		view.Target = c.Migration.Target
	}
	if c.InMemory {
		view.Storage = "memory"
	}
	if err := c.Broker.Status().Refusal; err != nil {
		view.Refusal = err.Error()
	}
	if c.Node != nil {
		view.Leader = c.Node.Status().Name
	}
	return c.reply(http.StatusOK, view)
}

type liveCounts struct {
	Time     instant        `json:"time"`
	Totals   totals         `json:"totals"`
	Entities []entityCounts `json:"entities"`
}

type entityCounts struct {
	Kind   string `json:"kind"`
	Path   string `json:"path"`
	Counts counts `json:"counts"`
}

func (c *call) liveCounts() error {
	view := liveCounts{instant(time.Now().UnixMilli()), c.totals(), []entityCounts{}}
	for _, kind := range kinds {
		find := func(name string) (*core.Entity, error) {
			path := core.Path{Name: name}
			if kind == core.KindSubscription {
				path = core.ParsePath(name)
			}
			s, err := c.Broker.ResolvePath(path, kind)
			return s.Entity, err
		}
		for _, typed := range c.query[kind.String()] {
			if e, err := byEitherSpelling(typed, find); err == nil && e.Spec().Kind == kind && c.sees(e) {
				view.Entities = append(view.Entities, entityCounts{kind.String(), e.Path(), countsOf(e.Info())})
			}
		}
	}
	return c.reply(http.StatusOK, view)
}
