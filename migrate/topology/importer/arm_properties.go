package importer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/migrate/topology"
	"github.com/busbar-mq/busbar/migrate/topology/armtemplate"
	"github.com/busbar-mq/busbar/protocols/servicebus/isoduration"
)

// armTuning are the properties that tune Azure's storage, or that it only reports.
var armTuning = set(`enablebatchedoperations enablepartitioning supportordering usermetadata isanonymousaccessible enablefilteringmessagesbeforepublishing
	enablesubscriptionpartitioning countdetails messagecount sizeinbytes subscriptioncount createdat updatedat accessedat entityavailabilitystatus path`)

// armValue reads a value as one type or another, and remembers the first failure.
type armValue struct{ err error }

func (r *armValue) expect(ok bool, v any, what string) {
	if unknown, is := v.(armtemplate.Unknown); is {
		r.err = cmp.Or(r.err, errors.New(unknown.Why))
	} else if !ok && v != nil {
		r.err = cmp.Or(r.err, fmt.Errorf("expected %s", what))
	}
}

func (r *armValue) text(v any) string {
	text, ok := v.(string)
	r.expect(ok, v, "a string")
	return text
}

func (r *armValue) object(v any) *armtemplate.Object {
	object, ok := v.(*armtemplate.Object)
	r.expect(ok, v, "an object")
	return object
}

func (r *armValue) boolean(v any) bool {
	value, ok := armtemplate.Boolean(v)
	r.expect(ok, v, "true or false")
	return value
}

func (r *armValue) count(v any) int64 {
	n, ok := armtemplate.Integer(v)
	r.expect(ok && n >= 0 && n <= math.MaxInt32, v, "a whole number")
	return n
}

// duration is 0 for one that never ends.
func (r *armValue) duration(v any) time.Duration {
	d, err := isoduration.Parse(strings.ToUpper(r.text(v)))
	if r.expect(err == nil, v, "a duration such as PT30S"); d == isoduration.Never {
		return 0
	}
	return d
}

// target reads the name or the URL of an entity.
func (r *armValue) target(v any) string {
	name := r.text(v)
	if _, rest, isURL := strings.Cut(name, "://"); isURL {
		_, name, _ = strings.Cut(rest, "/")
	}
	return strings.ReplaceAll(strings.Trim(name, "/"), "~", "/")
}

func (a *arm) readProperties(e *topology.Entity, resource armtemplate.Resource) {
	var whole armValue
	properties := whole.object(resource.Properties)
	if whole.err != nil {
		a.Add(leftOut, resource.Place, "the properties of %s %.300q: %v", e.Kind, e.Name, whole.err)
	}
	for _, m := range properties.All() {
		if m.Value == nil || m.Value == "" {
			continue
		}
		var r armValue
		p, at := e.Properties, cmp.Or(m.Place, resource.Place)
		switch name := strings.ToLower(m.Name); {
		case armTuning[name]:
			a.Add(ignored, at, "%s", m.Name)
		case name == "clientaffineproperties":
		case name == "isclientaffine" && e.Kind == core.KindSubscription:
			if r.boolean(m.Value) {
				affine := r.object(properties.Get("clientAffineProperties"))
				e.Durable = &jms.Durable{ClientID: r.text(affine.Get("clientId")), Shared: r.boolean(affine.Get("isShared"))}
			}
		case !setARMProperty(&p, e.Kind, name, m.Value, &r):
			r.err = fmt.Errorf("a %s in Busbar has no such property", e.Kind)
		}
		if r.err != nil {
			a.Add(leftOut, at, "%.60s: %v", m.Name, r.err)
		} else {
			e.Properties = p
		}
	}
}

// setARMProperty reports whether the kind of entity has the property.
func setARMProperty(p *core.Properties, kind core.Kind, name string, v any, r *armValue) bool {
	receives, takesSends := kind != core.KindTopic, kind != core.KindSubscription
	switch {
	case name == "defaultmessagetimetolive":
		p.TimeToLive = r.duration(v)
	case name == "autodeleteonidle":
		p.AutoDeleteOnIdle = r.duration(v)
	case name == "status":
		status := strings.ToLower(r.text(v))
		p.SendDisabled, p.ReceiveDisabled = status == "disabled" || status == "senddisabled", status == "disabled" || status == "receivedisabled"
		r.expect(status == "active" || p.SendDisabled || p.ReceiveDisabled, v, "Active, Disabled, SendDisabled or ReceiveDisabled")
	case name == "lockduration" && receives:
		p.LockDuration = r.duration(v)
	case name == "maxdeliverycount" && receives:
		p.MaxDeliveryCount = int(min(r.count(v), noDeliveryLimit))
	case name == "deadletteringonmessageexpiration" && receives:
		p.DeadLetterExpired = r.boolean(v)
	case name == "requiressession" && receives:
		p.RequiresSession = r.boolean(v)
	case name == "forwardto" && receives:
		p.ForwardTo = r.target(v)
	case name == "forwarddeadletteredmessagesto" && receives:
		p.ForwardDeadLettersTo = r.target(v)
	case name == "deadletteringonfilterevaluationexceptions" && !takesSends:
		p.IgnoreRuleErrors = !r.boolean(v)
	case name == "requiresduplicatedetection" && takesSends:
		p.DetectDuplicates = r.boolean(v)
	case name == "duplicatedetectionhistorytimewindow": // a subscription may have it, to no effect
		p.DuplicateWindow = r.duration(v)
	case name == "maxsizeinmegabytes" && takesSends:
		p.MaxSize = r.count(v) << 20
	case name == "maxmessagesizeinkilobytes" && takesSends:
		p.MaxMessageSize = r.count(v) << 10
	case name == "enableexpress" && takesSends:
		p.Express = r.boolean(v)
	default:
		return false
	}
	return true
}

func (a *arm) readRule(name string, resource armtemplate.Resource) (rule.Rule, error) {
	var r armValue
	properties, read := r.object(resource.Properties), rule.Rule{Name: name}
	// Older versions of the API have "filter", for SQL.
	sql := r.text(cmp.Or(r.object(properties.Get("sqlFilter")), r.object(properties.Get("filter"))).Get("sqlExpression"))
	correlation, kind := r.object(properties.Get("correlationFilter")), r.text(properties.Get("filterType"))
	switch {
	case strings.EqualFold(kind, "CorrelationFilter") || kind == "" && sql == "" && correlation != nil:
		read.Filter = rule.Filter{Kind: rule.Correlation, Match: r.wantedValues(correlation)}
	case sql == "" || kind != "" && !strings.EqualFold(kind, "SqlFilter"):
		r.expect(false, "", "a SqlFilter with a sqlExpression, or a CorrelationFilter")
	default:
		read.Filter = rule.Filter{Kind: rule.SQL, Expression: sql}
	}
	read.Action.Expression = strings.TrimSpace(r.text(r.object(properties.Get("action")).Get("sqlExpression")))
	for _, m := range properties.All() {
		if !armRuleMembers[strings.ToLower(m.Name)] {
			a.Add(leftOut, cmp.Or(m.Place, resource.Place), "%.60s: a rule has no such property", m.Name)
		}
	}
	if r.err != nil {
		return read, r.err
	}
	_, err := rule.Compile(read)
	return read, err
}

var armRuleMembers = set("filtertype sqlfilter filter correlationfilter action")

func (r *armValue) wantedValues(filter *armtemplate.Object) (w rule.WantedValues) {
	fields := map[string]*string{
		"correlationid": &w.CorrelationID, "messageid": &w.MessageID, "to": &w.To, "replyto": &w.ReplyTo, "label": &w.Label,
		"sessionid": &w.SessionID, "replytosessionid": &w.ReplyToSessionID, "contenttype": &w.ContentType,
	}
	for _, m := range filter.All() {
		if name := strings.ToLower(m.Name); fields[name] != nil {
			*fields[name] = r.text(m.Value)
		} else if name != "properties" && name != "requirespreprocessing" {
			r.err = cmp.Or(r.err, fmt.Errorf("a correlation filter has no %.60s", m.Name))
		}
	}
	for _, m := range r.object(filter.Get("properties")).All() {
		text, isText := m.Value.(string)
		if r.expect(isText, m.Value, "strings as the values of a correlation filter's properties"); isText {
			w.Properties = append(w.Properties, rule.Parameter{Name: m.Name, Value: encoding.String(text)})
		}
	}
	return w
}
