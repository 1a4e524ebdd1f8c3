package admin

import (
	"math"
	"net/http"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/bridge"
)

const (
	defaultNodes, maxNodes = 300, 5000
	rulesOnAnEdge          = 5
)

type topologyView struct {
	Truncated bool       `json:"truncated"`
	Nodes     []nodeView `json:"nodes"`
	Edges     []edgeView `json:"edges"`
}

type nodeView struct {
	ID     string         `json:"id"`
	Kind   string         `json:"kind"`
	Name   string         `json:"name"`
	Path   string         `json:"path"`
	Topic  string         `json:"topic,omitempty"`
	Counts *counts        `json:"counts,omitempty"`
	Bridge *bridge.Status `json:"bridge,omitempty"`
}

type edgeView struct {
	From      string     `json:"from"`
	To        string     `json:"to"`
	Kind      string     `json:"kind"`
	RuleCount int        `json:"ruleCount,omitempty"`
	Rules     []ruleView `json:"rules,omitempty"`
}

// node is an entity or a bridge.
type node struct {
	entity *core.Entity
	bridge *bridge.Status
}

func (n node) path() string {
	if n.bridge != nil {
		return n.bridge.Name
	}
	return n.entity.Path()
}

func (n node) kind() string {
	if n.bridge != nil {
		return "bridge"
	}
	return n.entity.Spec().Kind.String()
}

func (n node) id() string { return n.kind() + ":" + n.path() }

func (n node) view() nodeView {
	view := nodeView{ID: n.id(), Kind: n.kind(), Name: n.path(), Path: n.path(), Bridge: n.bridge}
	if e := n.entity; e != nil {
		view.Name, view.Topic, view.Counts = e.Spec().Name, e.Spec().Topic, new(countsOf(e.Info()))
	}
	return view
}

type edge struct {
	from, to node
	kind     string
}

func (e edge) view() edgeView {
	view := edgeView{From: e.from.id(), To: e.to.id(), Kind: e.kind}
	if e.kind == "subscription" {
		rules := e.to.entity.Rules(0, math.MaxInt)
		view.RuleCount, view.Rules = len(rules), showAll(rules[:min(len(rules), rulesOnAnEdge)], viewRule)
	}
	return view
}

// graph is all that a caller may see.
type graph struct {
	nodes      []node
	neighbours map[node][]node // has a key for each node
	edges      []edge
}

func (g *graph) add(n node) { g.nodes, g.neighbours[n] = append(g.nodes, n), nil }

func (g *graph) join(from, to node, kind string) {
	ofFrom, hasFrom := g.neighbours[from]
	ofTo, hasTo := g.neighbours[to]
	if hasFrom && hasTo {
		g.neighbours[from], g.neighbours[to] = append(ofFrom, to), append(ofTo, from)
		g.edges = append(g.edges, edge{from, to, kind})
	}
}

func (c *call) topology() error {
	limit, err := number(c, "limit", defaultNodes, 1, maxNodes)
	if err != nil {
		return err
	}
	g := graph{neighbours: map[node][]node{}}
	for _, kind := range []core.Kind{core.KindTopic, core.KindSubscription, core.KindQueue} {
		for _, e := range c.visible(kind) {
			g.add(node{entity: e})
		}
	}
	for _, n := range g.nodes {
		c.joinTargets(&g, n.entity)
	}
	if c.checkManager() == nil {
		c.addBridges(&g)
	}
	found, focus := c.search(), c.query.Get("focus")
	return c.reply(http.StatusOK, g.view(limit, func(n node) bool {
		if focus != "" {
			return n.id() == focus
		}
		return found(n.path()) && (n.kind() != "queue" || len(g.neighbours[n]) > 0)
	}))
}

func (c *call) joinTargets(g *graph, e *core.Entity) {
	from := node{entity: e}
	if e.Spec().Kind == core.KindTopic {
		fed := map[*core.Entity]bool{}
		for _, to := range e.Audience() {
			switch spec := to.Spec(); {
			case spec.Kind == core.KindQueue:
				g.join(from, node{entity: to}, "feed")
			case spec.Topic == e.Path():
				g.join(from, node{entity: to}, "subscription")
			default:
				if wildcard, err := c.Broker.Resolve(spec.Topic, core.KindTopic); err == nil && !fed[wildcard] {
					fed[wildcard] = true
					g.join(from, node{entity: wildcard}, "feed")
				}
			}
		}
		return
	}
	forward := func(name, kind string) {
		if name == "" {
			return
		}
		if to, err := c.Broker.ResolveTarget(name); err == nil {
			g.join(from, node{entity: to}, kind)
		}
	}
	p := e.Properties()
	forward(p.ForwardTo, "forward")
	forward(p.ForwardDeadLettersTo, "dead-letters")
}

func (c *call) addBridges(g *graph) {
	for _, status := range c.Bridges.List() {
		n := node{bridge: &status}
		g.add(n)
		kind := core.KindQueue
		scheme, name, _ := strings.Cut(status.Local, "://")
		if scheme == "topic" {
			kind = core.KindTopic
		}
		switch local, err := c.Broker.ResolvePath(core.ParsePath(name), kind); {
		case err != nil:
		case status.Mode == bridge.Push:
			g.join(node{entity: local.Entity}, n, "bridge")
		default:
			g.join(n, node{entity: local.Entity}, "bridge")
		}
	}
}

// view shows each wanted node with all that is joined to it, the nearest first, up to a limit.
func (g *graph) view(limit int, wanted func(node) bool) topologyView {
	var chosen []node
	isChosen, truncated := map[node]bool{}, false
	choose := func(n node) {
		switch {
		case isChosen[n]:
		case len(chosen) == limit:
			truncated = true
		default:
			chosen, isChosen[n] = append(chosen, n), true
		}
	}
	visited := 0
	for _, start := range g.nodes {
		if !wanted(start) {
			continue
		}
		for choose(start); visited < len(chosen); visited++ {
			for _, n := range g.neighbours[chosen[visited]] {
				choose(n)
			}
		}
	}
	view := topologyView{truncated, showAll(chosen, node.view), []edgeView{}}
	for _, e := range g.edges {
		if isChosen[e.from] && isChosen[e.to] {
			view.Edges = append(view.Edges, e.view())
		}
	}
	return view
}
