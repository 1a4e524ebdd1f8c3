package server

import (
	"errors"
	"fmt"
	"slices"

	"github.com/busbar-mq/busbar/migrate/topology"
	"github.com/busbar-mq/busbar/migrate/topology/azure"
	"github.com/busbar-mq/busbar/server/config"
)

var exportWriters = map[string]topology.Writer{"": config.WriteYAML, "yaml": config.WriteYAML, "emulator": azure.WriteEmulator, "bicep": azure.WriteBicep}

// export is the API's admin.Exporter.
func (s *service) export(format string, secrets bool) (any, error) {
	write, isYAML := exportWriters[format], format == "" || format == "yaml"
	switch {
	case write == nil:
		return nil, fmt.Errorf("there is no format %.40q; write yaml, emulator or bicep", format)
	case secrets && !isYAML:
		return nil, errors.New("only the format yaml can hold secrets")
	}
	current := s.current.Load()
	t := topology.Capture(s.broker, current.defaults)
	t.Namespace, t.NoAutoCreate, t.Defaults = s.started.Namespace, s.started.NoAutoCreate, slices.Clone(current.patterns)
	t.Premium = s.started.Target.IsPremium()

	notes, whole := new(topology.Notes), topology.Place{Entity: "broker"}
	if !s.authority.Open() {
		notes.Add(topology.LeftOut, whole, "users, the namespace's keys and their rights")
	}
	for _, b := range s.bridges.List() {
		notes.Add(topology.LeftOut, whole, "the bridge %q", b.Name)
	}
	for _, e := range slices.Concat(t.Queues, t.Topics) {
		if isYAML && !secrets && len(e.Properties.Keys) > 0 {
			notes.Add(topology.LeftOut, e.Place, "keys, which are written only if secrets are asked for")
			e.Properties.Keys = nil
		}
	}
	return t.Write(write, notes), nil
}
