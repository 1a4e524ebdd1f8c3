package azure

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/migrate/topology"
	"github.com/busbar-mq/busbar/protocols/servicebus"
	"github.com/busbar-mq/busbar/protocols/servicebus/isoduration"
)

const (
	apiVersion   = "2021-11-01"
	maxResources = 800 // in one template
	// The largest message of the Standard tier, and the range of Premium's setting, in KiB.
	standardMessageSize, leastMessageSize, mostMessageSize = 256, 1024, 102400
)

var (
	cloudBounds = bounds{
		lock:       [2]time.Duration{5 * time.Second, 5 * time.Minute},
		window:     [2]time.Duration{20 * time.Second, 7 * 24 * time.Hour},
		timeToLive: [2]time.Duration{time.Second, isoduration.Never},
		deliveries: math.MaxInt32,
	}
	idleBounds = [2]time.Duration{5 * time.Minute, isoduration.Never}
	// entitySizes are in MiB. Those from 10 GiB need Premium.
	entitySizes = []int64{1024, 2048, 3072, 4096, 5120, 10240, 20480, 40960, 81920}
)

// WriteBicep is the topology.Writer of a Bicep template that makes a namespace. It writes no key: Azure makes those.
func WriteBicep(t *topology.Topology, notes *topology.Notes) string {
	w := bicepWriter{target: target{notes: notes, name: "Service Bus", clientScoped: true}, symbols: map[string]string{}, counts: map[string]int{}}
	w.premium = t.Premium
	w.fit(t)
	w.breakCircles(t.Queues)
	roots := slices.Concat(t.Queues, t.Topics)
	for _, e := range roots {
		w.symbols[e.Name] = w.newSymbol(e.Kind.String())
		w.premium = w.premium || needsPremium(e)
	}
	for _, e := range roots {
		w.entity(e, w.symbols[e.Name], "namespace", e.Kind.String()+"s")
	}
	if w.resources+1 > maxResources {
		notes.Add(topology.Changed, topology.Place{Entity: "namespace"}, "Azure deploys at most %d resources from one template, and this has %d: split it", maxResources, w.resources+1)
	}
	sku, remark := "Standard", ""
	if w.premium {
		sku = "Premium"
	}
	if notes.Has(topology.Assumed, assumption) {
		remark = "// Assumed: " + assumption + ".\n\n"
	}
	return fmt.Sprintf(bicepHead, remark, sku, apiVersion) + w.String()
}

const bicepHead = `%sparam namespaceName string
param location string = resourceGroup().location

@allowed(['Standard', 'Premium'])
param sku string = '%s'

resource namespace 'Microsoft.ServiceBus/namespaces@%s' = {
  name: namespaceName
  location: location
  sku: {
    name: sku
  }
}
`

func needsPremium(e *topology.Entity) bool {
	return e.Properties.MaxMessageSize > standardMessageSize<<10 || e.Properties.MaxSize > 5<<30 ||
		slices.ContainsFunc(e.Subscriptions, func(s *topology.Entity) bool { return s.Durable != nil })
}

type bicepWriter struct {
	target
	strings.Builder
	symbols   map[string]string // of the queues and topics, by name. No symbol has any of a user's text.
	counts    map[string]int
	resources int
	premium   bool
}

func (w *bicepWriter) newSymbol(kind string) string {
	w.counts[kind]++
	return fmt.Sprint(kind, w.counts[kind])
}

// breakCircles drops the forward that closes a circle of queues, as a target must be deployed first.
func (w *bicepWriter) breakCircles(queues []*topology.Entity) {
	byName, underWay := map[string]*topology.Entity{}, map[string]bool{}
	for _, queue := range queues {
		byName[queue.Name] = queue
	}
	var visit func(name string)
	visit = func(name string) {
		queue := byName[name]
		if queue == nil {
			return
		}
		delete(byName, name)
		underWay[name] = true
		for _, target := range []*string{&queue.Properties.ForwardTo, &queue.Properties.ForwardDeadLettersTo} {
			if underWay[*target] {
				w.notes.Add(topology.LeftOut, queue.Place, "the forward to %.300q closes a circle, which one deployment cannot make: set it afterwards", *target)
				*target = ""
			}
			visit(*target)
		}
		delete(underWay, name)
	}
	for _, queue := range queues {
		visit(queue.Name)
	}
}

// entity writes a resource and those below it. The path is that of its type, below the namespace.
func (w *bicepWriter) entity(e *topology.Entity, symbol, parent, path string) {
	var after []string
	for _, target := range slices.Compact([]string{e.Properties.ForwardTo, e.Properties.ForwardDeadLettersTo}) {
		if needed := w.symbols[target]; e.Kind != core.KindTopic && needed != "" && needed != parent {
			after = append(after, needed)
		}
	}
	w.resource(symbol, path, parent, strings.ReplaceAll(e.Name, "/", "~"), w.properties(e), after)
	for _, key := range e.Properties.Keys {
		w.key(e, key, symbol, path)
	}
	for _, subscription := range e.Subscriptions {
		w.entity(subscription, w.newSymbol("subscription"), symbol, path+"/subscriptions")
	}
	for _, r := range e.Rules {
		w.resource(w.newSymbol("rule"), path+"/rules", symbol, r.Name, bicepRule(r), nil)
	}
}

func (w *bicepWriter) key(e *topology.Entity, key core.Key, parent, path string) {
	if err := servicebus.CheckName(key.Name); err != nil {
		w.notes.Add(topology.LeftOut, e.Place, "the key %.100q: %v", key.Name, err)
		return
	}
	var rights []string
	for _, name := range key.Rights.Names() {
		rights = append(rights, "'"+strings.ToUpper(name[:1])+name[1:]+"'")
	}
	w.resource(w.newSymbol("key"), path+"/authorizationRules", parent, key.Name, []setting{{"rights", code("[" + strings.Join(rights, ", ") + "]")}}, nil)
	w.notes.Add(topology.Changed, e.Place, "keys keep their names and rights, but Azure gives them new values")
}

func (w *bicepWriter) properties(e *topology.Entity) []setting {
	p, all := &e.Properties, w.settings(e, cloudBounds)
	if p.AutoDeleteOnIdle > 0 {
		all = append(all, setting{"AutoDeleteOnIdle", w.duration(e, "auto-delete-on-idle", p.AutoDeleteOnIdle, idleBounds)})
	}
	switch {
	case p.SendDisabled && p.ReceiveDisabled:
		all = append(all, setting{"Status", "Disabled"})
	case p.SendDisabled:
		all = append(all, setting{"Status", "SendDisabled"})
	case p.ReceiveDisabled:
		all = append(all, setting{"Status", "ReceiveDisabled"})
	}
	if e.Kind != core.KindSubscription {
		all = append(all, w.sizes(e)...)
	} else if all = append(all, setting{"DeadLetteringOnFilterEvaluationExceptions", !p.IgnoreRuleErrors}); e.Durable != nil {
		all = append(all, setting{"IsClientAffine", true}, setting{"ClientAffineProperties", []setting{
			{"clientId", e.Durable.ClientID}, {"isDurable", true}, {"isShared", e.Durable.Shared},
		}})
	}
	return lowerCamel(all)
}

func (w *bicepWriter) sizes(e *topology.Entity) (all []setting) {
	p := &e.Properties
	if p.MaxSize == 0 {
		w.notes.Add(topology.Changed, topology.Place{Entity: "namespace"}, "a queue or topic with no max-size gets Service Bus's 1 GiB")
	} else {
		at, _ := slices.BinarySearch(entitySizes, (p.MaxSize-1)>>20+1)
		size := entitySizes[min(at, len(entitySizes)-1)]
		if all = append(all, setting{"MaxSizeInMegabytes", size}); size<<20 != p.MaxSize {
			w.notes.Add(topology.Changed, e.Place, "max-size is %d MiB, as Service Bus has only a few sizes", size)
		}
	}
	size := int64(standardMessageSize)
	if w.premium {
		size = min(max((p.MaxMessageSize-1)>>10+1, leastMessageSize), mostMessageSize)
	}
	if w.premium && p.MaxMessageSize > 0 {
		all = append(all, setting{"MaxMessageSizeInKilobytes", size})
	}
	if p.MaxMessageSize == 0 {
		w.notes.Add(topology.Changed, topology.Place{Entity: "namespace"}, "a queue or topic with no max-message-size gets Service Bus's %d KiB", size)
	} else if size<<10 != p.MaxMessageSize {
		w.notes.Add(topology.Changed, e.Place, "max-message-size is %d KiB, the nearest that the tier takes", size)
	}
	if p.Express && w.premium {
		w.notes.Add(topology.LeftOut, e.Place, "express: the Premium tier does not have it")
	} else if p.Express {
		all = append(all, setting{"EnableExpress", true})
	}
	return all
}

func lowerCamel(all []setting) []setting {
	for i, s := range all {
		all[i].name = strings.ToLower(s.name[:1]) + s.name[1:]
	}
	return all
}

func bicepRule(r rule.Rule) []setting {
	all := []setting{{"filterType", "SqlFilter"}, {"sqlFilter", []setting{{"sqlExpression", r.Filter.Expression}}}}
	if r.Filter.Kind == rule.Correlation {
		var filter, wanted []setting
		for _, field := range topology.WantedFields(r.Filter.Match) {
			filter = append(filter, setting{field.Name, field.Value})
		}
		for _, p := range r.Filter.Match.Properties {
			text, _ := p.Value.Text() // fit has left only strings
			wanted = append(wanted, setting{quoteBicep(p.Name), string(text)})
		}
		if wanted != nil {
			filter = append(filter, setting{"Properties", wanted})
		}
		all = []setting{{"filterType", "CorrelationFilter"}, {"correlationFilter", lowerCamel(filter)}}
	}
	if r.Action.Expression != "" {
		all = append(all, setting{"action", []setting{{"sqlExpression", r.Action.Expression}}})
	}
	return all
}

// code is a value that is written as it is.
type code string

func (w *bicepWriter) resource(symbol, path, parent, name string, properties []setting, after []string) {
	body := []setting{{"parent", code(parent)}, {"name", name}, {"properties", properties}}
	if after != nil {
		body = append(body, setting{"dependsOn", code("[" + strings.Join(after, ", ") + "]")})
	}
	w.resources++
	fmt.Fprintf(w, "\nresource %s 'Microsoft.ServiceBus/namespaces/%s@%s' = ", symbol, path, apiVersion)
	w.value("", body)
}

func (w *bicepWriter) value(indent string, value any) {
	switch value := value.(type) {
	case string:
		w.WriteString(quoteBicep(value) + "\n")
	case []setting:
		w.WriteString("{\n")
		for _, s := range value {
			w.WriteString(indent + "  " + s.name + ": ")
			w.value(indent+"  ", s.value)
		}
		w.WriteString(indent + "}\n")
	default:
		fmt.Fprintln(w, value)
	}
}

// quoteBicep leaves nothing that could end the string or start an interpolation.
func quoteBicep(text string) string {
	quoted := []byte{'\''}
	for i, r := range text {
		switch {
		case r == '\'' || r == '\\' || strings.HasPrefix(text[i:], "${"):
			quoted = append(quoted, '\\', byte(r))
		case !unicode.IsGraphic(r):
			quoted = fmt.Appendf(quoted, `\u{%X}`, r)
		default:
			quoted = append(quoted, string(r)...)
		}
	}
	return string(quoted) + "'"
}
