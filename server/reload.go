package server

import (
	"errors"
	"fmt"
	"slices"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/bridge"
	"github.com/busbar-mq/busbar/server/config"
)

// reloadable is what the broker's parts read of the configuration as they run.
type reloadable struct {
	defaults func(core.Spec) core.Properties
	patterns []config.Default
	origins  []string
	// firstKeyName is for ConnectionString.
	firstKeyName string
}

func newReloadable(c config.Config) *reloadable {
	r := &reloadable{defaults: entityDefaults(c), patterns: c.Defaults, origins: c.Origins}
	if len(c.Keys) > 0 {
		r.firstKeyName = c.Keys[0].Name
	}
	return r
}

// defaults follows reloads.
func (s *Server) defaults(spec core.Spec) core.Properties { return s.current.Load().defaults(spec) }

// Reloaded says what came of a reload.
type Reloaded struct {
	// Closed counts the connections that were ended because they lost a credential or a right.
	Closed int
	// NeedRestart names the settings that differ from those in force, and that only a start reads.
	NeedRestart []string
}

// Reload takes up c's users, keys, TLS settings, origins, entities, defaults and bridges.
// It deletes no entity and no message. If c is at fault, nothing changes.
func (s *Server) Reload(c config.Config) (Reloaded, error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	// A file that is caught half written must not let everyone in.
	if c.Open() && !s.authority.Open() {
		return Reloaded{}, errors.New("the configuration has no users or keys left; only a restart opens the broker to anyone")
	}
	settings, err := loadTLS(c.TLS)
	if err != nil {
		return Reloaded{}, err
	}
	if err := bridge.Check(c.Bridges); err != nil {
		return Reloaded{}, err
	}
	before := s.current.Swap(newReloadable(c))
	v := s.service.Load()
	if v != nil {
		err = declare(v.broker, c)
	} else {
		err = checkEntities(c)
	}
	if err != nil {
		s.current.Store(before)
		return Reloaded{}, err
	}
	if s.cluster != nil {
		next := &s.cluster.options.Config
		next.Queues, next.Topics, next.Bridges = c.Queues, c.Topics, c.Bridges
	}
	s.certificates.settings.Store(settings)
	reloaded := Reloaded{Closed: s.authority.Update(authOptions(c)), NeedRestart: needRestart(s.started, c)}
	s.recordReload(reloaded)
	if v == nil {
		return reloaded, nil
	}
	// Bridges come last, so that they find their entities. Only a failed write can stop them now.
	if err := v.bridges.Declare(c.Bridges); err != nil {
		return reloaded, fmt.Errorf("all but the bridges was reloaded: %w", err)
	}
	return reloaded, nil
}

func needRestart(was, now config.Config) (names []string) {
	for name, same := range map[string]bool{
		"listen":          slices.Equal(was.Process.Listen, now.Process.Listen),
		"data":            was.Process.Data == now.Process.Data,
		"allow-anonymous": was.Process.AllowAnonymous == now.Process.AllowAnonymous,
		"log.format":      was.Process.LogJSON == now.Process.LogJSON,
		"pprof":           was.Process.Pprof == now.Process.Pprof,
		"cluster":         was.Process.Cluster.Equal(now.Process.Cluster),
		"namespace":       was.Namespace == now.Namespace,
		"auto-create":     was.NoAutoCreate == now.NoAutoCreate,
		"target":          was.Target == now.Target,
		"enforce":         was.Enforce == now.Enforce,
		"limits":          was.Limits == now.Limits,
	} {
		if !same {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
