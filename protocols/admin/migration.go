package admin

import (
	"net/http"

	"github.com/busbar-mq/busbar/core"
)

// Migration is what a broker with a target has found out.
type Migration struct {
	Target string
	// Report returns a value for JSON.
	Report func() any
	Clear  func()
}

var errNoTarget = core.Errorf(core.NotFound, "the broker has no target: start it with --target servicebus-premium or --target servicebus-standard")

func (c *call) showMigration() error {
	if c.Migration == nil {
		return errNoTarget
	}
	return c.reply(http.StatusOK, c.Migration.Report())
}

func (c *call) clearMigration() error {
	if c.Migration == nil {
		return errNoTarget
	}
	c.Migration.Clear()
	c.record("clear findings", "", "")
	return c.noContent()
}
