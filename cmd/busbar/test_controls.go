package main

import (
	"encoding/json"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/migrate/faults"
	api "github.com/busbar-mq/busbar/protocols/admin/client"
)

var (
	clockPath  = []string{"test", "clock"}
	faultsPath = []string{"test", "faults"}
)

func newTestCommand() *cobra.Command {
	reset := apiCommand("reset", "Erase all messages, entities and faults; configured entities come back", func(c *call) error {
		if err := c.confirm("erase every message and entity of the broker"); err != nil {
			return err
		}
		return c.act(api.Request{Method: http.MethodPost, Path: []string{"test", "reset"}, Body: object{}}, object{"reset": true}, "reset the broker")
	})
	addYes(reset)
	advance := apiCommand("advance DURATION", "Move the clock forward, so that locks, delays, expiry and idle limits fire", func(c *call) error {
		return showClock(c, api.Request{Method: http.MethodPost, Path: clockPath, Body: object{"advance": c.args[0]}})
	})
	advance.Example = "  busbar test advance 10m\n  busbar test advance 14d"
	clock := apiCommand("clock", "Show the broker's clock", func(c *call) error { return showClock(c, api.Request{Path: clockPath}) })
	return newFamily("test", "Control a broker that was started with --test-controls", reset, advance, clock, newFaultCommand())
}

func showClock(c *call, r api.Request) error {
	clock, err := c.do(r)
	if err != nil {
		return err
	}
	return c.result(json.RawMessage(clock.Raw), "the broker's clock is %s ahead, at %s", clock.Get("ahead").Str, clock.Get("time").Str)
}

var faultColumns = []column{
	countColumn("ID", "id"), textColumn("KIND", "kind"), textColumn("ENTITY", "entity"), textColumn("ON", "on"), countColumn("PROBABILITY", "probability"),
	countColumn("SEED", "seed"), countColumn("AFTER", "after"), countColumn("COUNT", "count"), textColumn("DELAY", "delay"), countColumn("STRUCK", "struck"),
}

func newFaultCommand() *cobra.Command {
	add := apiCommand("add KIND [ENTITY]", "Provoke a fault on an entity, or on all", addFault)
	add.Long = `Provoke a fault on the entities that fit a pattern, in which * is any text, or on all.

  drop-connection    the connection breaks, and the send or settlement is lost
  lost-confirmation  it breaks once the send or settlement has been made
  server-busy        a send is refused with com.microsoft:server-busy
  lost-lock          a message's lock runs out just before its settlement
  duplicate          a send is stored twice, or a completed message comes again
  latency            a send or settlement waits for --delay`
	add.Example = `  busbar test fault add server-busy orders --count 2
  busbar test fault add lost-lock 'orders*' --probability 0.1 --seed 7
  busbar test fault add latency --delay 250ms`
	add.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return faults.Kinds, cobra.ShellCompDirectiveNoFileComp
	}
	add.Flags().String("on", "", "strike at this `MOMENT`: send or settle (default send, but settle for lost-lock)")
	add.Flags().Float64("probability", 1, "strike this `SHARE` of the messages, up to 1")
	add.Flags().Uint64("seed", 0, "the same `NUMBER` strikes the same messages in each run")
	add.Flags().Uint64("after", 0, "spare each entity's first `N` messages")
	add.Flags().Uint64P("count", "n", 0, "strike at most `N` times; 0 is without end")
	add.Flags().String("delay", "", "the `DURATION` of a latency")
	completeFlag(add, "on", faults.OnSend, faults.OnSettle)

	list := apiCommand("list", "List the faults, with how often each has struck", func(c *call) error { return c.listWhole(faultsPath, faultColumns) })
	remove := apiCommand("remove ID", "Remove a fault", func(c *call) error {
		return c.act(api.Request{Method: http.MethodDelete, Path: []string{"test", "faults", c.args[0]}}, object{"removed": true}, "removed fault %s", c.args[0])
	})
	removeAll := apiCommand("clear", "Remove all faults", func(c *call) error {
		return c.act(api.Request{Method: http.MethodDelete, Path: faultsPath}, object{"cleared": true}, "removed all faults")
	})
	return newFamily("fault", "Provoke the failures that clients meet in production", add, list, remove, removeAll)
}

func addFault(c *call) error {
	probability, err := c.finite("probability")
	if err != nil {
		return err
	}
	body := object{"kind": c.args[0], "probability": probability}
	if len(c.args) > 1 {
		body["entity"] = c.args[1]
	}
	c.copyFlags(body, "on", "delay")
	for _, flag := range []string{"seed", "after", "count"} {
		body[flag] = json.Number(c.text(flag))
	}
	added, err := c.do(api.Request{Method: http.MethodPost, Path: faultsPath, Body: body})
	if err != nil {
		return err
	}
	return c.result(json.RawMessage(added.Raw), "added fault %s: %s on %s, for %s", added.Get("id").Raw, added.Get("kind").Str, added.Get("on").Str, added.Get("entity").Str)
}
