package admin

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/jms"
)

// The core forecasts where a message would go. To say why, each rule is compiled afresh and run by itself.

// maxVerdicts bounds the rules that are shown of one subscription, and maxRests the places that a forwarded copy ends in.
const maxVerdicts, maxRests = 100, 20

// sample is the message to explain.
type sample struct {
	Message *newMessage `json:"message"`
	Stored  *struct {
		Source   string `json:"source"`
		Sequence uint64 `json:"sequence"`
	} `json:"stored"`
}

// readSample returns the message as rules would see it if it were sent now.
func (c *call) readSample(s sample) (m *message.Message, err error) {
	switch {
	case s.Message != nil && s.Stored != nil:
		return nil, invalid(`give only one of "message" and "stored"`)
	case s.Stored != nil:
		got, err := c.stored(s.Stored.Source, s.Stored.Sequence)
		if err != nil {
			return nil, err
		}
		m = new(message.Message)
		if err := m.ParseHead(got.Data); err != nil {
			return nil, invalid("%v", err)
		}
	default:
		if m, err = c.encode(cmp.Or(s.Message, &newMessage{}), core.KindTopic); err != nil {
			return nil, err
		}
	}
	m.Header.DeliveryCount, m.Enqueued = 0, time.Now().UnixMilli()
	return m, nil
}

// verdict is what one rule makes of a message.
type verdict struct {
	rule    rule.Rule
	matches bool
	changes message.Amendment // by its action
	// err is the action's if the rule matches, and else the filter's.
	err error
}

func judge(r rule.Rule, m *message.Message) verdict {
	v := verdict{rule: r}
	compiled, err := compile(r)
	if v.err = err; err == nil {
		v.matches, v.err = compiled.Filter.Evaluate(m)
	}
	if v.matches && compiled.Action != nil {
		v.changes, v.err = compiled.Action.Run(m)
	}
	return v
}

func (v *verdict) amend(m *message.Message) *message.Message {
	if v.changes == "" {
		return m
	}
	amended := &message.Message{}
	_ = amended.ParseHead(v.changes.Apply(nil, m.Head())) // m has passed
	amended.Enqueued = m.Enqueued
	return amended
}

type verdictView struct {
	Rule    ruleView     `json:"rule"`
	Matches bool         `json:"matches"`
	Reasons []string     `json:"reasons,omitempty"`
	Error   string       `json:"error,omitempty"`
	Changes []changeView `json:"changes,omitempty"`
}

type changeView struct {
	Name  string     `json:"name"`
	Value *valueView `json:"value,omitempty"`
}

func (v *verdict) view(m *message.Message) verdictView {
	view := verdictView{Rule: viewRule(v.rule), Matches: v.matches}
	if v.err != nil {
		view.Error = v.err.Error()
	}
	switch {
	case v.matches:
		for _, change := range rule.Changes(m, v.amend(m)) {
			if view.Changes = append(view.Changes, changeView{Name: change.Name}); change.Value != nil {
				view.Changes[len(view.Changes)-1].Value = new(viewScalar(change.Value))
			}
		}
	case v.rule.Filter.Kind == rule.Selector:
		view.Reasons = jms.WhyNot(v.rule.Filter.Expression, m)
	default:
		view.Reasons = v.rule.Filter.WhyNot(m)
	}
	return view
}

type trial struct {
	Rule ruleView `json:"rule"`
	sample
}

func (c *call) explainRule() error {
	var given trial
	if err := c.decode(&given, maxSendBytes); err != nil {
		return err
	}
	r, err := given.Rule.read()
	if err != nil {
		return err
	}
	m, err := c.readSample(given.sample)
	if err != nil {
		return err
	}
	v := judge(r, m)
	return c.reply(http.StatusOK, v.view(m))
}

// outcome is what a subscription, or a queue that follows the topic, would get.
type outcome struct {
	Kind        string        `json:"kind"`
	Path        string        `json:"path"`
	Durable     bool          `json:"durable"`
	Copies      int           `json:"copies"`
	DeadLetters int           `json:"deadLetters"`
	Notes       []string      `json:"notes,omitempty"`
	RuleCount   int           `json:"ruleCount"`
	Rules       []verdictView `json:"rules"`

	verdicts []verdict
}

type routing struct {
	page[*outcome]
	Takers  int    `json:"takers"`
	Refusal string `json:"refusal,omitempty"`
}

func (c *call) explainRouting() error {
	topic, err := c.entity(anyRight)
	if err != nil {
		return err
	}
	var given sample
	if err := c.decode(&given, maxSendBytes); err != nil {
		return err
	}
	if given == (sample{}) {
		return invalid(`give "message" or "stored"`)
	}
	m, err := c.readSample(given)
	if err != nil {
		return err
	}
	var (
		view     routing
		outcomes []*outcome
	)
	forecast, found := topic.Forecast(m), c.search()
	if by := forecast.RefusedBy; by == topic || by != nil && c.mayListen(by) {
		view.Refusal = forecast.Refusal.Error()
	} else if by != nil {
		view.Refusal = fmt.Sprintf("a queue that follows %s refuses it", topic)
	}
	for _, e := range topic.Audience() {
		if err := c.request.Context().Err(); err != nil {
			return nil // nobody is left to tell
		}
		if c.mayListen(e) && found(e.Path()) {
			o := c.outcomeOf(e, forecast.Takers[e], m)
			outcomes, view.Takers = append(outcomes, o), view.Takers+min(o.Copies, 1)
		}
	}
	slices.SortStableFunc(outcomes, func(a, b *outcome) int {
		return cmp.Or(min(b.Copies, 1)-min(a.Copies, 1), min(b.DeadLetters, 1)-min(a.DeadLetters, 1))
	})
	view.page, err = pageOf(c, outcomes, func(o *outcome) *outcome {
		o.Rules = showAll(o.verdicts, func(v verdict) verdictView { return v.view(m) })
		return o
	})
	return c.answer(view, err)
}

func (c *call) mayListen(e *core.Entity) bool { return c.check(core.RightListen, e.Path()) == nil }

func (c *call) outcomeOf(e *core.Entity, copies []core.Copy, m *message.Message) *outcome {
	spec, p := e.Spec(), e.Properties()
	o := &outcome{Kind: spec.Kind.String(), Path: e.Path(), Durable: spec.Durable()}
	o.judgeAll(e.Rules(0, math.MaxInt), m)
	switch {
	case spec.Kind == core.KindQueue && len(copies) > 0:
		o.note("it follows the topic by its name, and takes every message")
	case spec.Kind == core.KindQueue:
		o.note("it follows the topic by its name, and takes every message that no forward brings it")
	case p.SendDisabled:
		o.note("its status keeps every message out")
	case o.RuleCount == 0:
		o.note("it has no rules, so it takes nothing")
	case p.IgnoreRuleErrors && slices.ContainsFunc(o.verdicts, func(v verdict) bool { return v.err != nil }):
		o.note("a rule that fails counts as not matching, since dead-letter-rule-errors is off")
	}
	for _, rests := range copies {
		if !o.diesAtOnce(e, rests) {
			o.Copies++
			if p.ForwardTo != "" {
				o.note(fmt.Sprintf("it forwards what it takes to %q", p.ForwardTo))
				c.noteRests(o, rests)
			}
		}
	}
	if o.Copies > 0 && spec.ExcludeOrigin != "" {
		o.note("it takes nothing that its own client sends")
	}
	return o
}

// judgeAll keeps the first verdicts, those that match or fail before the others.
func (o *outcome) judgeAll(rules []rule.Rule, m *message.Message) {
	var others []verdict
	for _, r := range rules {
		if v := judge(r, m); v.matches || v.err != nil {
			o.verdicts = append(o.verdicts, v)
		} else if len(others) < maxVerdicts {
			others = append(others, v)
		}
	}
	o.verdicts = append(o.verdicts, others...)
	o.verdicts, o.RuleCount = slices.Clone(o.verdicts[:min(len(o.verdicts), maxVerdicts)]), len(rules)
}

// diesAtOnce counts a copy that becomes a dead letter of the entity that took it, and reports whether it does.
func (o *outcome) diesAtOnce(e *core.Entity, rests core.Copy) bool {
	if len(rests) != 1 || rests[0].Source != (core.Source{Entity: e, Part: core.DeadLetters}) {
		return false
	}
	if o.DeadLetters++; rests[0].Cause.Reason == core.ReasonRuleFailed {
		o.note("a rule that fails makes a dead letter")
	} else {
		o.note("a copy becomes a dead letter: " + rests[0].Cause.Description)
	}
	return true
}

// noteRests says where forwards take a copy, as far as the caller may know.
func (c *call) noteRests(o *outcome, rests core.Copy) {
	if len(rests) == 0 {
		o.note("no subscription takes the forwarded copy")
	}
	for _, rest := range rests[:min(len(rests), maxRests)] {
		switch path := rest.Entity.Path(); {
		case !c.mayListen(rest.Entity):
		case rest.Part == core.DeadLetters:
			o.note(fmt.Sprintf("a copy becomes a dead letter of %q: %s", path, rest.Cause.Description))
		default:
			o.note(fmt.Sprintf("a copy ends in %q", path))
		}
	}
	if len(rests) > maxRests {
		o.note(fmt.Sprintf("forwards make %d more copies", len(rests)-maxRests))
	}
}

func (o *outcome) note(text string) {
	if !slices.Contains(o.Notes, text) {
		o.Notes = append(o.Notes, text)
	}
}
