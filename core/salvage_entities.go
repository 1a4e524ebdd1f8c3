package core

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/wal"
)

// maxEntityID is beyond any that a broker gives out. A salvager uses those above it until the end of the log shows which are free.
const maxEntityID = 1 << 60

func (s *salvager) spareID() uint64 {
	s.lastSpare += uint64(partCount)
	return s.lastSpare
}

// rewrite changes an entity's ID or name.
func (s *salvager) rewrite(e *Entity, id uint64, name string) {
	all := &s.b.entities
	var stored storedSpec
	_ = json.Unmarshal(e.stored, &stored) // it has been read before
	all.unlist(e)
	delete(all.byID, e.id)
	e.id, e.spec.Name, stored.ID, stored.Name = id, name, id, name
	lastID := all.lastID
	if all.list(e); id > maxEntityID {
		all.lastID = lastID
	}
	e.stored, _ = json.Marshal(stored)
}

func (s *salvager) addStandIn(id uint64, kind Kind, name string, cause *Damage) *Entity {
	stored, lastID := storedSpec{ID: id, Spec: Spec{Kind: kind, Name: name}, Properties: &Properties{}}, s.b.entities.lastID
	e := s.b.addEntity(stored)
	if e.stored, _ = json.Marshal(stored); id > maxEntityID {
		s.b.entities.lastID = lastID
	}
	s.standIns[e] = cause
	return e
}

// queueOrStandIn returns the queue with an ID, or nil if there can be none.
func (s *salvager) queueOrStandIn(id uint64) *queue {
	entityID := id - id%uint64(partCount)
	if s.b.entities.byID[entityID] == nil && s.wanted == nil && s.gap != nil && validEntityID(entityID) {
		s.addStandIn(entityID, KindQueue, s.passingName(), s.gap)
	}
	return s.b.readQueue(&decoder{buf: putUint(nil, id)})
}

// passingName returns a name that no user can give, as it is not UTF-8. settleEntities replaces it.
func (s *salvager) passingName() string { return fmt.Sprint("\xff", s.spareID()) }

// putEntity makes way for an entity whose earlier records, or those of others, may be lost.
func (s *salvager) putEntity(encoded []byte) {
	all := &s.b.entities
	var stored storedSpec
	if json.Unmarshal(encoded, &stored) != nil || !stored.valid() {
		return
	}
	e := all.byID[stored.ID]
	if e != nil && s.standIns[e] != nil { // what it holds may not fit the entity's kind or properties
		s.rewrite(e, s.spareID(), e.spec.Name)
		e = nil
	}
	switch namesake := all.byName[stored.key()]; {
	case e != nil && e.cannotAdopt(stored):
		stored.Properties.RequiresSession = false
		encoded, _ = json.Marshal(stored)
		s.effect(s.lastDamage(), SessionsOff, e, Main)
	case e != nil || namesake == nil:
	case stored.Kind == KindTopic: // the subscriptions may be the new topic's
		s.rewrite(namesake, stored.ID, stored.Name)
		delete(s.standIns, namesake)
	default:
		s.deleteEntity(namesake)
	}
	if stored.Kind == KindSubscription && all.topic(stored.Topic) == nil {
		s.addStandIn(s.spareID(), KindTopic, stored.Topic, s.lastDamage())
	}
	_ = s.b.applyEntity(encoded) // nothing is left that it could refuse
}

func (s *salvager) lastDamage() *Damage {
	return cmp.Or(s.gap, s.report.Damage[len(s.report.Damage)-1])
}

func (s *salvager) deleteEntity(e *Entity) {
	for _, subscription := range e.subscriptions.all() {
		s.deleteEntity(subscription)
	}
	delete(s.standIns, e)
	s.b.dropEntity(e)
}

// suspectKept takes all the records of a squeezed log file for strays, as the records that named them are gone.
func (s *salvager) suspectKept(segment wal.Segment, cause *Damage) {
	if segment.Kind() != wal.KindLog {
		return
	}
	records, err := s.log.KeptRecords(segment)
	s.fail(err)
	for _, at := range records {
		s.strays[at] = cause
	}
}

// rescueStrays puts the whole messages that no queue has into one of their own.
func (s *salvager) rescueStrays() {
	var q *queue
	for _, at := range slices.SortedFunc(maps.Keys(s.strays), func(x, y wal.Location) int {
		return cmp.Or(cmp.Compare(x.Segment, y.Segment), cmp.Compare(x.Offset, y.Offset))
	}) {
		if data, _ := s.read(at); !isMessage(data) {
			continue
		}
		if q == nil {
			q = s.addStandIn(s.spareID(), KindQueue, s.passingName(), nil).queue
		}
		seq := q.nextSeq()
		q.add(&entry{ref: ref{seq: seq, body: blob{Location: at}}, lane: laneKind(message.DefaultPriority, logAtOnce)})
		s.effectOn(s.strays[at], MessagesRecovered, q).cover(seq, seq, 1)
		s.trim()
	}
}

// settleEntities gives the stand-ins that are needed their lasting names and IDs.
func (s *salvager) settleEntities() {
	all := &s.b.entities
	number := 0
	for _, e := range s.entitiesInOrder() {
		cause, standsIn := s.standIns[e]
		held := e.subscriptions.count
		e.eachQueue(func(q *queue) { held += q.live })
		if !standsIn {
			continue
		}
		id, name := e.id, e.spec.Name
		if id > maxEntityID {
			id = all.lastID + uint64(partCount)
		}
		for taken := e.spec.Kind == KindQueue; taken; taken = len(all.paths.like(name)) > 0 {
			number++
			name = fmt.Sprint("recovered-", number)
		}
		if s.rewrite(e, id, name); held == 0 {
			s.deleteEntity(e)
		} else if cause != nil {
			s.effect(cause, EntityLost, e, Main)
		}
	}
	for _, e := range s.entitiesInOrder() {
		if e.id < e.root.id { // a checkpoint has a topic before its subscriptions
			s.rewrite(e, all.lastID+uint64(partCount), e.spec.Name)
		}
		if e.spec.Kind == KindSubscription && len(e.rules.stored) == 0 && s.gap != nil {
			s.effect(s.gap, RulesLost, e, Main)
		}
	}
}
