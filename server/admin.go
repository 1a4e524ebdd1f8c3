package server

import (
	"fmt"
	"path/filepath"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/protocols/admin/audit"
	"github.com/busbar-mq/busbar/server/config"
	"github.com/busbar-mq/busbar/wal/journal"
)

const journalFolder = "journal"

// startAdmin opens the event journal and makes the JSON API. The data folder must be locked by now.
func (s *Server) startAdmin(o Options) {
	options := journal.Options{Logger: o.Logger}
	if o.DataDir != "" {
		options.Dir = filepath.Join(o.DataDir, journalFolder)
	}
	s.journal = journal.Open(options)
	s.audit = audit.New(s.journal)
	s.startMigration(o)
	s.api = admin.New(admin.Options{
		Broker: s.broker, Provider: s.provider, Bridges: s.bridges, Spelling: config.Spelling{},
		Authority: s.authority, Audit: s.audit, Logger: o.Logger, Watchers: s.watchers,
		Defaults: func(spec core.Spec) core.Properties { return s.current.Load().defaults(spec) },
		Version:  Version(), Namespace: o.Config.Namespace, InMemory: o.DataDir == "", MaxMessageSize: o.Config.Limits.MessageSize,
	})
}

// stopAdmin waits for the API's requests, so it comes after their connections end and before the broker does.
func (s *Server) stopAdmin() {
	if s.api != nil {
		s.api.Close()
		s.journal.Close()
	}
}

func (s *Server) recordReload(r Reloaded) {
	s.audit.Record(audit.Actor{Via: audit.Config}, "reload", "", fmt.Sprintf("connections closed: %d", r.Closed))
}
