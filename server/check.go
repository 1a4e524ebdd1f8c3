package server

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/server/config"
	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/journal"
)

// Check returns what would stop a broker with these options from starting on an empty data
// folder and free ports. It writes no file, and opens no port or bridge.
func Check(o Options) error {
	if _, err := resolveAddresses(o.Listen, o.AllowAnonymous || !o.Config.Open()); err != nil {
		return err
	}
	if err := checkCombination(o); err != nil {
		return err
	}
	if _, err := loadTLS(o.Config.TLS); err != nil {
		return err
	}
	if _, err := checkCluster(o); err != nil {
		return err
	}
	return checkEntities(o.Config)
}

// checkCombination refuses options that do not go together, or are out of range.
func checkCombination(o Options) error {
	switch {
	case o.Config.Enforce && o.Config.Target == nil:
		return errors.New("enforce needs a target: servicebus-premium or servicebus-standard")
	case o.Config.Target != nil && o.Cluster.Enabled():
		return errors.New("a target needs a single node: in a cluster, each would report only what it saw while it led")
	case o.TestControls && o.Cluster.Enabled():
		return errors.New("test controls are for a single broker: a cluster's nodes would not share a clock")
	case o.RecordSize != 0 && o.RecordSize < journal.MinStreamCapacity:
		return fmt.Errorf("record-size must be at least %d MiB", journal.MinStreamCapacity>>20)
	}
	return nil
}

func checkEntities(c config.Config) error {
	broker, err := core.Open(core.Options{
		Disk: wal.NewMemoryDisk(memoryCapacity), CompileSelector: jms.CompileSelector, Defaults: entityDefaults(c), Feed: jms.Feed,
		Limits: core.Limits{Filter: coreLimits(c.Limits).Filter},
	})
	if err != nil {
		return fmt.Errorf("cannot make a broker to try the entities on: %w", err)
	}
	return cmp.Or(declare(broker, c), broker.Close())
}
