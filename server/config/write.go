package config

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/migrate/topology"
)

// WriteYAML is the topology.Writer of the format that Load reads. It writes only what differs from the defaults,
// and puts each name and value through its reader first, so that the file loads. Entities' keys are written too.
func WriteYAML(t *topology.Topology, notes *topology.Notes) string {
	t.Keep(notes, newWritableCheck())
	w := yamlWriter{notes: notes}
	if _, err := readValue("namespace", t.Namespace, text); err == nil {
		w.field(0, "namespace", t.Namespace)
	}
	if t.NoAutoCreate {
		w.field(0, "auto-create", false)
	}
	w.defaults(t.Defaults)
	w.section(0, "queues", t.Queues, func(e *topology.Entity) {
		w.properties(1, e.Place, onQueue, &e.Properties, defaultsOf(w.inForce, e.Kind, e.Name))
	})
	w.section(0, "topics", t.Topics, w.topic)
	if w.Len() == 0 {
		return "{}\n"
	}
	return w.String()
}

// newWritableCheck returns a check of whether a file can declare an entity, beside those that came before it.
func newWritableCheck() func(topic, e *topology.Entity) error {
	type subscription struct {
		topic *topology.Entity // nil for a durable one, whose name holds across topics
		name  string
	}
	seen := map[subscription]bool{}
	return func(topic, e *topology.Entity) error {
		if err := checkWritableName(e); err != nil || topic == nil {
			return err
		}
		key := subscription{topic, strings.ToLower(e.Name)}
		if e.Durable != nil {
			key = subscription{nil, e.Name}
		}
		if seen[key] {
			return errors.New("another subscription has that name")
		}
		seen[key] = true
		return checkWritableRules(e.Rules)
	}
}

func checkWritableName(e *topology.Entity) (err error) {
	name := e.Name
	switch d := e.Durable; {
	case len(name) > core.MaxNameLength:
		return fmt.Errorf("a name may have at most %d bytes", core.MaxNameLength)
	case d == nil:
		name, err = Spelling{}.ReadName(e.Kind, name)
	default:
		if _, err = readValue("name", d.Name, text); err == nil && d.ClientID != "" {
			_, err = readValue("client-id", d.ClientID, text)
		}
	}
	if err == nil && name != e.Name {
		err = errors.New("in a file, ~ stands for /")
	}
	return err
}

// yamlWriter writes text, as the library would first build a tree many times its size.
type yamlWriter struct {
	strings.Builder
	notes *topology.Notes
	// inForce are the defaults that a reader of the file will have.
	inForce []Default
}

// bare is a value that is written as it is.
type bare string

var (
	plainScalar = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)
	// Some readers of YAML take these for booleans or null.
	yamlWords = []string{"null", "true", "false", "yes", "no", "on", "off", "y", "n"}
)

func scalar(value any) string {
	text, isText := value.(string)
	switch {
	case !isText:
		return fmt.Sprint(value)
	case plainScalar.MatchString(text) && !slices.Contains(yamlWords, strings.ToLower(text)):
		return text
	}
	return strconv.Quote(text) // YAML has all of Go's escapes
}

// line writes at a depth of nested lists. The first line of an item has "- " in place of the last two spaces.
func (w *yamlWriter) line(depth int, first bool, text string) {
	indent := strings.Repeat("    ", depth)
	if first {
		indent = indent[2:] + "- "
	}
	w.WriteString(indent + text + "\n")
}

func (w *yamlWriter) field(depth int, key string, value any) {
	w.line(depth, false, key+": "+scalar(value))
}

// optional writes a field unless it is "" or false.
func (w *yamlWriter) optional(depth int, key string, value any) {
	if value != "" && value != false {
		w.field(depth, key, value)
	}
}

func (w *yamlWriter) section(depth int, key string, entities []*topology.Entity, rest func(*topology.Entity)) {
	if len(entities) > 0 {
		w.line(depth, false, key+":")
	}
	for _, e := range entities {
		name := e.Name
		if e.Durable != nil {
			name = e.Durable.Name
		}
		w.line(depth+1, true, "name: "+scalar(name))
		rest(e)
	}
}

func (w *yamlWriter) defaults(all []Default) {
	seen := map[string]bool{}
	for _, d := range all {
		at := topology.Place{Entity: d.Match}
		if read, err := readValue("match", d.Match, entityName); err != nil || read != d.Match {
			w.notes.Add(topology.LeftOut, at, "a file cannot spell this pattern of defaults")
			continue
		}
		if identity := fmt.Sprint(d.For, " ", d.Match); seen[identity] { // the first hides it
			continue
		} else if seen[identity] = true; len(w.inForce) == 0 {
			w.line(0, false, "defaults:")
		}
		w.line(1, true, "match: "+scalar(d.Match))
		w.optional(1, "for", [...]string{topology.ForQueues: "queues", topology.ForTopics: "topics"}[d.For])
		var written settings
		switch d.For {
		case topology.ForTopics:
			written = slices.Concat(w.properties(1, at, onTopic, &d.Topic, props{}), w.properties(1, at, handedDown, &d.Subscription, props{}))
		case topology.ForQueues:
			written = w.properties(1, at, onQueue, &d.Queue, props{})
		default:
			d.Queue.IgnoreRuleErrors = d.Subscription.IgnoreRuleErrors
			written = w.properties(1, at, onPattern, &d.Queue, props{})
		}
		w.inForce = append(w.inForce, layer([]pattern{{match: d.Match, scope: d.For, settings: written}}, nil)...)
	}
}

func (w *yamlWriter) topic(topic *topology.Entity) {
	w.properties(1, topic.Place, onTopic, &topic.Properties, defaultsOf(w.inForce, core.KindTopic, topic.Name))
	inherited := defaultsOf(w.inForce, core.KindSubscription, topic.Name)
	inherited = w.properties(1, topic.Place, handedDown, &topic.SubscriptionDefaults, inherited).over(inherited, handedDown)

	var declared, durable []*topology.Entity
	for _, e := range topic.Subscriptions {
		if e.Durable == nil {
			declared = append(declared, e)
		} else {
			durable = append(durable, e)
		}
	}
	w.section(1, "subscriptions", declared, func(e *topology.Entity) {
		w.properties(2, e.Place, onSubscription, &e.Properties, inherited)
		w.rules(2, e.Rules)
	})
	w.section(1, "durable-subscriptions", durable, func(e *topology.Entity) {
		w.optional(2, "client-id", e.Durable.ClientID)
		w.optional(2, "selector", e.Durable.Selector)
		w.optional(2, "shared", e.Durable.Shared)
		w.optional(2, "no-local", e.Durable.NoLocal)
		for _, p := range differing(onSubscription, &e.Properties, &inherited) {
			w.notes.Add(topology.LeftOut, e.Place, "%s: a durable subscription in a file has the properties that its topic gives it", p.yaml)
		}
		if !reflect.DeepEqual(e.Rules, topology.SelectorRules(e.Durable.Selector)) {
			w.notes.Add(topology.LeftOut, e.Place, "changes to the rules of a durable subscription: in a file it has only its selector")
		}
	})
}

func differing(place places, a, b *props) (found []property) {
	for _, p := range properties {
		if p.show != nil && p.places&place != 0 && p.show(a) != p.show(b) {
			found = append(found, p)
		}
	}
	return found
}

// properties writes those of the place that differ from the base, and returns them as a reader would.
func (w *yamlWriter) properties(depth int, at topology.Place, place places, own *props, base props) (written settings) {
	for _, p := range differing(place, own, &base) {
		value := p.show(own)
		apply, err := readValue(p.yaml, fmt.Sprint(value), p.read)
		if err != nil {
			w.notes.Add(topology.LeftOut, at, "%v", err)
			continue
		}
		if text, isText := value.(string); isText && !strings.HasPrefix(p.yaml, "forward") {
			value = bare(text) // such as 30s
		}
		w.field(depth, p.yaml, value)
		written = append(written, setting{p.places, apply})
	}
	if place&onAnyEntity == 0 {
		return written
	}
	if len(own.Labels) > 0 {
		w.notes.Add(topology.Ignored, at, "what Service Bus only stores, such as UserMetadata and EnablePartitioning")
	}
	if len(own.Keys) > 0 {
		w.notes.Add(topology.Assumed, at, `the file gets "users" or "keys" at its top, without which an entity's keys are an error`)
		w.keys(depth, own.Keys)
	}
	return written
}

func (w *yamlWriter) keys(depth int, keys []core.Key) {
	w.line(depth, false, "keys:")
	for _, key := range keys {
		w.line(depth+1, true, "name: "+scalar(key.Name))
		w.field(depth+1, "key", key.Primary)
		w.optional(depth+1, "secondary-key", key.Secondary)
		w.field(depth+1, "rights", bare("["+strings.Join(key.Rights.Names(), ", ")+"]"))
	}
}
