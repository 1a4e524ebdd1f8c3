package server

import (
	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/migrate/faults"
	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

// errReset has a condition after which clients attach again by themselves, which they would not if told of a deletion.
var errReset = frame.Errorf(frame.CondDetachForced, "the broker has been reset")

// startTestControls returns nil unless the options ask for them.
func (s *service) startTestControls(o Options) *admin.TestControls {
	if !o.TestControls {
		return nil
	}
	o.Logger.Warn("test controls are on: whoever may manage the broker can erase it, move its clock and provoke faults")
	provoked := new(faults.Set)
	s.watchers = append(s.watchers, provoked)
	return &admin.TestControls{Faults: provoked, Reset: func() error {
		provoked.Clear()
		return s.reset()
	}}
}

func (s *service) reset() error {
	for _, b := range s.bridges.List() {
		if b.Declared {
			continue
		}
		if err := s.bridges.Delete(b.Name); err != nil && core.CodeOf(err) != core.NotFound {
			return err
		}
	}
	// A target's findings stay: a suite that resets between tests would otherwise get a report of only its last.
	return s.broker.Reset(errReset)
}
