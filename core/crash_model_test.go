package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/busbar-mq/busbar/core/rule"
)

// The simulation's wall clock jumps a day at a time, and all its delays and lifetimes
// end halfway through one. So the model needs no finer time than the day's number.
const (
	oneDay     = 24 * time.Hour
	byTomorrow = oneDay / 2
	inTwoDays  = oneDay + byTomorrow
)

// model is what a broker must hold once it has done all that it does by itself. It has
// no log, tickets or files: only what the documentation tells a client.
type model struct {
	day      int
	entities []*modelEntity
}

type modelEntity struct {
	Definition
	path      string
	temporary bool
	copies    []modelCopy       // of all its parts, in the order of arrival
	seen      map[string]bool   // message IDs; none is used again on a later day
	states    map[string]string // by session
}

// modelCopy is a message in one entity.
type modelCopy struct {
	*draft
	part Part
	// line is shared by the copies that must keep their order: those that came the same way.
	line         string
	rank         uint8  // its priority, where that counts
	paint, note  string // properties that actions and settlements change
	due, expires int    // days; 0 for at once, and for never
	deferred     bool
	sequence     uint64 // once a client has been told
	deliveries   uint32 // at least
	out          bool   // it was delivered, and not settled
	mayBeLost    bool
}

func (c modelCopy) is(t taken) bool { return c.name == t.name && c.paint == t.property("colour") }

func (c modelCopy) String() string { return fmt.Sprintf("%s (%s)", label(c.name), c.line) }

func (m *model) clone() *model {
	clone := &model{day: m.day}
	for _, e := range m.entities {
		twin := *e
		twin.copies, twin.seen, twin.states = slices.Clone(e.copies), maps.Clone(e.seen), maps.Clone(e.states)
		clone.entities = append(clone.entities, &twin)
	}
	return clone
}

// at returns nil if there is no such entity.
func (m *model) at(path string) *modelEntity {
	for _, e := range m.entities {
		if e.path == path {
			return e
		}
	}
	return nil
}

func pathOf(d Definition) string { return (&Entity{spec: d.spec()}).Path() }

func (m *model) create(d Definition, temporary bool) {
	e := &modelEntity{Definition: d, path: pathOf(d), temporary: temporary, seen: map[string]bool{}, states: map[string]string{}}
	m.entities = append(m.entities, e)
}

func (m *model) delete(path string) {
	m.entities = slices.DeleteFunc(m.entities, func(e *modelEntity) bool { return e.path == path || e.Topic == path })
}

// after returns the day on which a delay from now is over, or 0 if there is none.
func (m *model) after(delay time.Duration) int {
	if delay == 0 {
		return 0
	}
	return m.day + int((delay+byTomorrow)/oneDay)
}

// send takes a message in. If it was sent plainly, an express entity need not store it at once.
func (m *model) send(path string, d *draft, plainly bool, sequence uint64) {
	e := m.at(path)
	if e.Properties.DetectDuplicates && d.id != "" {
		if e.seen[d.id] {
			return
		}
		e.seen[d.id] = true
	}
	c := modelCopy{draft: d, paint: d.colour, sequence: sequence, due: m.after(d.delay + d.schedule)}
	c.mayBeLost = e.Properties.Express && plainly && d.schedule == 0
	if d.schedule > 0 {
		c.part, c.line = scheduled, fmt.Sprint(path, " scheduled ", d.volatile, m.day, c.due)
		e.copies = append(e.copies, c)
		return
	}
	c.rank, c.expires, c.line = d.priority, m.after(d.ttl), fmt.Sprint(path, " ", d.volatile, c.mayBeLost, d.priority, c.due)
	if d.volatile && d.tx != nil { // it waits for its commit to be stored, and others like it wait for nothing
		c.line += " transacted"
	}
	m.place(e, c)
}

// The rules that subscriptions can have.
var (
	ruleAll   = rule.Rule{Name: rule.DefaultName}
	ruleRed   = sqlRule("red", "colour = 'red'", "")
	rulePaint = sqlRule("paint", "1=1", "SET colour = 'painted'")
)

func (e *modelEntity) has(r rule.Rule) bool {
	return slices.ContainsFunc(e.Rules, func(own rule.Rule) bool { return own.Name == r.Name })
}

func (m *model) place(e *modelEntity, c modelCopy) {
	switch {
	case e.Kind == KindTopic:
		for _, s := range m.entities {
			if s.Topic == e.Name && (s.has(ruleAll) || s.has(ruleRed) && c.paint == "red") {
				m.place(s, c)
			}
			if painted := c; s.Topic == e.Name && s.has(rulePaint) {
				painted.paint, painted.line = "painted", c.line+" painted"
				m.place(s, painted)
			}
		}
	case e.Properties.ForwardTo != "":
		m.place(m.at(e.Properties.ForwardTo), c)
	default:
		if c.part, c.deliveries, c.out = Main, 0, false; e.Properties.RequiresSession {
			c.rank = 0
		}
		if !m.isReady(c) { // those that wait in different queues fall due in no promised order
			c.line += " waits in " + e.path
		}
		e.copies = append(e.copies, c)
	}
}

func (c modelCopy) asDeadLetter(why string) modelCopy {
	c.part, c.line, c.due, c.expires, c.deferred, c.deliveries, c.out = DeadLetters, c.line+why, 0, 0, false, 0, false
	return c
}

// settle gives an outcome to a delivered message. A note, unless empty, is a change to its properties.
func (m *model) settle(path string, t taken, outcome Outcome, note string) {
	e := m.at(path)
	i := slices.IndexFunc(e.copies, func(c modelCopy) bool { return c.is(t) })
	c := &e.copies[i]
	if c.out = false; note != "" && outcome != Release {
		c.note = note
	}
	switch {
	case outcome == Complete:
		e.copies = slices.Delete(e.copies, i, i+1)
	case outcome == Release || c.part == DeadLetters:
	case outcome == Reject || outcome == Abandon && e.Properties.MaxDeliveryCount == 1:
		dead := c.asDeadLetter(" dead in " + path)
		dead.mayBeLost = false
		e.copies = append(slices.Delete(e.copies, i, i+1), dead)
	case outcome == Defer:
		c.deliveries, c.deferred, c.sequence = c.deliveries+1, true, t.Sequence
	case outcome == Abandon:
		c.deliveries, c.due = c.deliveries+1, m.after(e.Properties.RedeliveryDelay)
	default:
		c.deliveries++
	}
}

// update changes the copies of an entity that suit.
func (m *model) update(path string, suits func(modelCopy) bool, change func(*modelCopy)) {
	for e, i := m.at(path), 0; i < len(e.copies); i++ {
		if suits(e.copies[i]) {
			change(&e.copies[i])
		}
	}
}

func (m *model) remove(path string, suits func(modelCopy) bool) {
	e := m.at(path)
	e.copies = slices.DeleteFunc(e.copies, suits)
}

func (m *model) isReady(c modelCopy) bool { return !c.deferred && c.due <= m.day }

func (m *model) hasExpired(c modelCopy) bool { return c.expires != 0 && c.expires <= m.day }

// catchUp does what a broker does unasked, and reports whether there was anything.
func (m *model) catchUp() (moved bool) {
	for _, e := range m.entities {
		for i := 0; i < len(e.copies); i++ {
			c, p := e.copies[i], &e.Properties
			switch {
			case m.hasExpired(c) && !c.deferred:
				if p.DeadLetterExpired { // in no promised order
					e.copies = append(e.copies, c.asDeadLetter(" expired as "+label(c.name)))
				}
			case !m.isReady(c):
				continue
			case c.part == scheduled:
				c.expires = m.after(c.ttl)
				m.place(e, c)
			case c.part == Main && p.ForwardTo != "":
				m.place(e, c)
			case c.part == DeadLetters && p.ForwardDeadLettersTo != "":
				m.place(m.at(p.ForwardDeadLettersTo), c)
			default:
				continue
			}
			e.copies, i, moved = slices.Delete(e.copies, i, i+1), i-1, true
		}
	}
	return moved
}

// storeExpress notes that express messages have had their time to be stored.
func (m *model) storeExpress() {
	for _, e := range m.entities {
		for i := range e.copies {
			e.copies[i].mayBeLost = false
		}
	}
}

// restart drops what outlives no broker.
func (m *model) restart() {
	m.entities = slices.DeleteFunc(m.entities, func(e *modelEntity) bool { return e.temporary })
	for _, e := range m.entities {
		m.remove(e.path, func(c modelCopy) bool { return c.volatile })
	}
}
