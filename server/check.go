package server

import (
	"cmp"
	"fmt"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/server/config"
	"github.com/busbar-mq/busbar/wal"
)

// Check returns what would stop a broker with these options from starting on an empty data
// folder and free ports. It writes no file, and opens no port or bridge.
func Check(o Options) error {
	if _, err := resolveAddresses(o.Listen, o.AllowAnonymous || !o.Config.Open()); err != nil {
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

func checkEntities(c config.Config) error {
	broker, err := core.Open(core.Options{
		Disk: wal.NewMemoryDisk(memoryCapacity), CompileSelector: jms.CompileSelector, Defaults: entityDefaults(c), Feed: jms.Feed,
	})
	if err != nil {
		return fmt.Errorf("cannot make a broker to try the entities on: %w", err)
	}
	return cmp.Or(declare(broker, c), broker.Close())
}
