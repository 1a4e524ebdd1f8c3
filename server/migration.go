package server

import (
	"errors"
	"path/filepath"

	"github.com/busbar-mq/busbar/migrate"
	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/wal/journal"
)

const findingsFolder = "findings"

func checkTarget(o Options) error {
	switch {
	case o.Config.Enforce && o.Config.Target == nil:
		return errors.New("enforce needs a target: servicebus-premium or servicebus-standard")
	case o.Config.Target != nil && o.Cluster.Enabled():
		return errors.New("a target needs a single node: in a cluster, each would report only what it saw while it led")
	}
	return nil
}

// startMigration makes the watchers of clients' traffic. It comes before the API and the adapters, which are given them.
func (s *service) startMigration(o Options) {
	if target := o.Config.Target; target != nil {
		findings := journal.Options{Logger: o.Logger}
		if o.DataDir != "" {
			findings.Dir = filepath.Join(o.DataDir, findingsFolder)
		}
		s.monitor = migrate.Start(migrate.Options{Broker: s.broker, Target: target, Enforce: o.Config.Enforce, Journal: findings})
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
