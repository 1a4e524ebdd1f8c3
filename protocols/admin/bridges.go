package admin

import (
	"fmt"
	"net/http"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/bridge"
)

// BridgesPath is where bridges are listed. Each is under it, by name.
const BridgesPath = "/api/bridges"

func (c *call) listBridges() error {
	return c.reply(http.StatusOK, map[string]any{"bridges": c.Bridges.List()})
}

func (c *call) showBridge() error { return c.answer(c.Bridges.Get(c.request.PathValue("bridge"))) }

func (c *call) createBridge() error {
	if c.Node != nil {
		return core.Errorf(core.NotAllowed, "a bridge made here would end at the next failover: in a cluster, put it in every node's configuration file")
	}
	var spec bridge.Spec
	if err := c.decode(&spec, maxRequestBytes); err != nil {
		return err
	}
	status, err := c.Bridges.Create(spec)
	if err != nil {
		return err
	}
	// The status has no secret, as the spec may.
	c.record("create bridge", status.Name, fmt.Sprintf("%s, with %s here and %s at %s", status.Mode, status.Local, status.Remote, status.URL))
	c.writer.Header().Set("Location", BridgesPath+"/"+status.Name)
	return c.reply(http.StatusCreated, status)
}

func (c *call) deleteBridge() error {
	name := c.request.PathValue("bridge")
	if err := c.Bridges.Delete(name); err != nil {
		return err
	}
	c.record("delete bridge", name, "")
	return c.noContent()
}
