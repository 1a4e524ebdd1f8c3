package server

import (
	"fmt"
	"path/filepath"

	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/protocols/admin/audit"
	"github.com/busbar-mq/busbar/server/config"
	"github.com/busbar-mq/busbar/wal/journal"
)

const journalFolder = "journal"

// journalIn returns the options of a journal in a folder of the data folder, or in memory if there is none.
func (o Options) journalIn(folder string) journal.Options {
	if o.DataDir == "" {
		return journal.Options{Logger: o.Logger}
	}
	return journal.Options{Logger: o.Logger, Dir: filepath.Join(o.DataDir, folder)}
}

// openJournal comes once the data folder is locked.
func (s *Server) openJournal(o Options) {
	s.journal = journal.Open(o.journalIn(journalFolder))
	s.audit = audit.New(s.journal)
}

// adminOptions returns those of the JSON API that need no broker.
func (s *Server) adminOptions(o Options) admin.Options {
	options := admin.Options{
		Spelling: config.Spelling{}, Authority: s.authority, Audit: s.audit, Logger: throttle(o.Logger, clientWarnings), Budget: s.budget, Panics: s.panics,
		Defaults: s.defaults,
		Version:  Version(), Namespace: o.Config.Namespace, InMemory: o.DataDir == "", MaxMessageSize: o.Config.Limits.MessageSize,
	}
	if s.cluster != nil {
		options.Node = s.cluster.node
	}
	return options
}

func (s *service) startAdmin(o Options, controls *admin.TestControls) {
	options := s.adminOptions(o)
	options.TestControls, options.Traffic = controls, s.recording.traffic()
	options.Broker, options.Provider, options.Bridges, options.Watchers = s.broker, s.provider, s.bridges, s.watchers
	options.Migration = s.migration()
	options.Export = s.export
	s.api = admin.New(options)
}

func (s *Server) recordReload(r Reloaded) {
	s.audit.Record(audit.Actor{Via: audit.Config}, "reload", "", fmt.Sprintf("connections closed: %d", r.Closed))
}
