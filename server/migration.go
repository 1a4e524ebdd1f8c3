package server

import (
	"github.com/busbar-mq/busbar/migrate"
	"github.com/busbar-mq/busbar/protocols/admin"
)

const findingsFolder = "findings"

func (s *service) startMigration(o Options) {
	if target := o.Config.Target; target != nil {
		s.monitor = migrate.Start(migrate.Options{Broker: s.broker, Target: target, Enforce: o.Config.Enforce, Journal: o.journalIn(findingsFolder)})
		s.watchers = append(s.watchers, s.monitor)
		o.Logger.Info("holding clients against a target", "target", target.Name, "enforce", o.Config.Enforce)
	}
}

func (s *service) stopMigration() {
	if s.monitor != nil {
		s.monitor.Close()
	}
}

func (s *service) migration() *admin.Migration {
	if s.monitor == nil {
		return nil
	}
	return &admin.Migration{Target: s.started.Target.Name, Report: func() any { return s.monitor.Report() }, Clear: s.monitor.Clear}
}

// MigrationReport says what would break on Config.Target. It is nil if there is none.
func (s *Server) MigrationReport() *migrate.Report {
	if v := s.service.Load(); v != nil && v.monitor != nil {
		return v.monitor.Report()
	}
	return nil
}
