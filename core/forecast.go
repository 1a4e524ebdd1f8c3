package core

import (
	"slices"

	"github.com/busbar-mq/busbar/core/message"
)

// Forecast is what a send to a topic would do, if it were no duplicate and the broker had room for it.
type Forecast struct {
	// Takers has the copies that each entity of the topic's Audience would take.
	Takers map[*Entity][]Copy
	// Refusal says why the send would be refused, and RefusedBy whether by the topic or by a queue that follows it.
	Refusal   error
	RefusedBy *Entity
}

// Copy lists where one copy of a message would come to rest. Forwards to topics can make that several places, or none.
type Copy []Rest

// Rest is a queue that a copy would come to rest in. Cause is set if that is for dead letters.
type Rest struct {
	Source
	Cause Cause
}

// trial follows the router through a forecast. The targets from one taker's up to the next one's stem from its copy.
type trial struct{ takers []trialTaker }

type trialTaker struct {
	entity      *Entity
	firstTarget int
}

// noteTaker says whose copy the router turns to.
func (r *router) noteTaker(e *Entity, t trip) {
	if r.trial != nil && t.hops == 0 {
		r.trial.takers = append(r.trial.takers, trialTaker{e, len(r.targets)})
	}
}

// forgetTaker says that the last one gets no copy after all.
func (r *router) forgetTaker(t trip) {
	if r.trial != nil && t.hops == 0 {
		r.trial.takers = r.trial.takers[:len(r.trial.takers)-1]
	}
}

// Forecast routes a message through the topic, and publishes nothing. Any goroutine may call it.
func (e *Entity) Forecast(m *message.Message) Forecast {
	takers, targets, err := e.try(m)
	f := Forecast{Takers: map[*Entity][]Copy{}}
	if err != nil {
		if f.Refusal, f.RefusedBy = err, e; len(takers) > 0 {
			f.RefusedBy = takers[len(takers)-1].entity
		}
		return f
	}
	for i, taker := range takers {
		end := len(targets)
		if i+1 < len(takers) {
			end = takers[i+1].firstTarget
		}
		var rests Copy
		for _, to := range targets[taker.firstTarget:end] {
			rests = append(rests, to.rest())
		}
		f.Takers[taker.entity] = append(f.Takers[taker.entity], rests)
	}
	return f
}

// try is called without the lock.
func (e *Entity) try(m *message.Message) ([]trialTaker, []target, error) {
	b, r := e.broker, &e.broker.router
	b.lock()
	defer b.mu.Unlock()
	r.reset()
	r.origin, r.moving, r.probing, r.trial = "", false, true, &trial{}
	defer func() { r.probing, r.trial = false, nil }()
	p := publication{enqueued: b.now}
	err := r.route(&p, int64(len(m.Raw)), func() error { return r.enter(e, trip{message: m}, false) })
	return r.trial.takers, slices.Clone(p.targets), err
}

func (t target) rest() Rest {
	rest := Rest{Source: Source{t.queue.entity, t.queue.part}}
	if rest.Part == DeadLetters {
		changed := amendedHead(nil, t.amendment)
		reason, _ := changed.Property(PropertyDeadLetterReason).Text()
		description, _ := changed.Property(PropertyDeadLetterDescription).Text()
		rest.Cause = Cause{string(reason), string(description)}
	}
	return rest
}
