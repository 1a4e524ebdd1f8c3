// Package azure writes a topology for Azure Service Bus: as a Bicep template, or as the Config.json of its emulator.
package azure

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/migrate/topology"
	"github.com/busbar-mq/busbar/protocols/servicebus"
	"github.com/busbar-mq/busbar/protocols/servicebus/isoduration"
)

// target is what the cloud and the emulator differ in.
type target struct {
	notes *topology.Notes
	name  string
	// clientScoped says that it has JMS's own durable subscriptions, and typed that a correlation filter takes more than strings.
	clientScoped, typed bool
}

// fit changes the topology into one that has only what Service Bus has, or leaves out the entities that cannot be.
func (to target) fit(t *topology.Topology) {
	for _, d := range t.Defaults {
		to.notes.Add(topology.LeftOut, topology.Place{Entity: d.Match}, "defaults by pattern: the entities that exist have them, but %s gives later ones its own", to.name)
	}
	t.Defaults = nil
	type scopedName struct {
		topic *topology.Entity
		name  string
	}
	taken := map[scopedName]*topology.Entity{}
	forwards := map[[2]string]bool{} // a topic, and in lower case where one of its subscriptions forwards to
	for _, topic := range t.Topics {
		topic.SubscriptionDefaults = core.Properties{}
		to.nameDurables(topic)
		for _, e := range topic.Subscriptions {
			name, _ := core.ParseTarget(e.Properties.ForwardTo)
			forwards[[2]string{topic.Name, strings.ToLower(name)}] = true
		}
	}
	t.Keep(to.notes, func(topic, e *topology.Entity) error {
		if err := to.checkName(e); err != nil {
			return err
		}
		key := scopedName{topic, strings.ToLower(e.Name)}
		if first := taken[key]; first != nil {
			return fmt.Errorf("%s %q has its name, as Service Bus ignores letter case and gives queues and topics one set of names", first.Kind, first.Name)
		}
		if err := to.fitRules(e); err != nil {
			return err
		}
		taken[key] = e
		to.noteWhatIsOurs(e)
		if feed := jms.Feed(e.Kind, e.Name); feed != "" && !forwards[[2]string{feed, key.name}] {
			to.notes.Add(topology.Changed, e.Place, "%s has no virtual topics: give %.300q a subscription that forwards to this queue", to.name, feed)
		}
		return nil
	})
}

// nameDurables makes plain subscriptions of JMS's, where the target has none of those.
func (to target) nameDurables(topic *topology.Entity) {
	if to.clientScoped {
		return
	}
	uses := map[string]int{}
	for _, e := range topic.Subscriptions {
		if e.Durable != nil {
			e.Name = e.Durable.Name
		}
		uses[strings.ToLower(e.Name)]++
	}
	for _, e := range topic.Subscriptions {
		if e.Durable == nil {
			continue
		}
		if uses[strings.ToLower(e.Name)] > 1 && e.Durable.ClientID != "" {
			e.Name += "." + e.Durable.ClientID
		}
		to.notes.Add(topology.Changed, e.Place, "%s has no JMS subscriptions, so this is the plain subscription %.100q", to.name, e.Name)
	}
}

func (to target) checkName(e *topology.Entity) error {
	switch {
	case e.Kind == core.KindTopic && jms.Feed(e.Kind, e.Name) != "":
		return errors.New("there are no wildcards in Service Bus")
	case e.Kind != core.KindSubscription:
		return servicebus.CheckPath(e.Name)
	case e.Durable == nil || !to.clientScoped:
		return servicebus.CheckName(e.Name)
	case e.Durable.ClientID != "" && strings.ContainsAny(e.Durable.ClientID, `$/\?#%~`):
		return errors.New(`the name of its resource has the client ID, and cannot carry $, /, \, ?, #, % or ~`)
	}
	return servicebus.CheckName(e.Durable.Name)
}

func (to target) noteWhatIsOurs(e *topology.Entity) {
	if e.Kind != core.KindTopic && e.Properties.RedeliveryDelay > 0 {
		to.notes.Add(topology.LeftOut, e.Place, "redelivery-delay: %s redelivers at once", to.name)
	}
	if e.Durable != nil && e.Durable.NoLocal {
		to.notes.Add(topology.LeftOut, e.Place, "noLocal: the subscriber will get its own messages")
	}
	if len(e.Properties.Labels) > 0 {
		to.notes.Add(topology.LeftOut, e.Place, "what Busbar only stores, such as UserMetadata and EnablePartitioning")
	}
}

// setting is a property under its name in Azure. Its value is a string, a boolean or an integer.
type setting struct {
	name  string
	value any
}

// bounds are the ranges of the properties that both targets have.
type bounds struct {
	lock, window, timeToLive [2]time.Duration
	deliveries               int
}

// settings returns those that both targets have. It leaves none to a default that differs between them, but for a time to live of none.
func (to target) settings(e *topology.Entity, b bounds) (all []setting) {
	p := &e.Properties
	add := func(name string, value any) {
		if value != false && value != "" {
			all = append(all, setting{name, value})
		}
	}
	if e.Kind != core.KindTopic {
		add("LockDuration", to.duration(e, "lock-duration", cmp.Or(p.LockDuration, core.DefaultLockDuration), b.lock))
		deliveries := cmp.Or(p.MaxDeliveryCount, core.DefaultMaxDeliveryCount)
		if deliveries > b.deliveries {
			to.notes.Add(topology.Changed, e.Place, "max-delivery-count is %d, the most that %s takes", b.deliveries, to.name)
		}
		add("MaxDeliveryCount", min(deliveries, b.deliveries))
		add("DeadLetteringOnMessageExpiration", p.DeadLetterExpired)
		add("RequiresSession", p.RequiresSession)
		add("ForwardTo", p.ForwardTo)
		add("ForwardDeadLetteredMessagesTo", p.ForwardDeadLettersTo)
	}
	if e.Kind != core.KindSubscription && p.DetectDuplicates {
		add("RequiresDuplicateDetection", true)
		add("DuplicateDetectionHistoryTimeWindow", to.duration(e, "duplicate-window", cmp.Or(p.DuplicateWindow, core.DefaultDuplicateWindow), b.window))
	}
	if p.TimeToLive > 0 {
		add("DefaultMessageTimeToLive", to.duration(e, "time-to-live", p.TimeToLive, b.timeToLive))
	}
	return all
}

// duration returns the nearest number of whole seconds that is in the range.
func (to target) duration(e *topology.Entity, key string, d time.Duration, between [2]time.Duration) string {
	fitted := min(max(d.Round(time.Second), between[0]), between[1])
	if fitted != d {
		to.notes.Add(topology.Changed, e.Place, "%s is %v, the nearest that %s takes", key, fitted, to.name)
	}
	return isoduration.Format(fitted)
}
