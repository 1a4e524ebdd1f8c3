package main

import (
	"context"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/migrate/traffic"
	"github.com/busbar-mq/busbar/protocols/admin"
	api "github.com/busbar-mq/busbar/protocols/admin/client"
	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

func newDumpCommand() *cobra.Command {
	cmd := fileCommand("dump FILE [SOURCE...]", "Save the messages of entities to a file, and change nothing", dump)
	cmd.Long = `Save the messages of queues, topics and subscriptions, or of all, to a JSON Lines file.

Locked, deferred and scheduled messages and dead letters are included, and a topic stands
for its subscriptions too. FILE gets its name only once it is whole; - is standard output.`
	cmd.Example = `  busbar migrate dump everything.jsonl
  busbar migrate dump failed.jsonl 'orders/$DeadLetterQueue'
  busbar migrate dump before.jsonl orders --browse --url amqp://old.example.com`
	cmd.Flags().Bool("browse", false, "browse the named queues over standard AMQP 1.0, which works with other brokers")
	addRemoteFlags(cmd)
	return cmd
}

func dump(c *call) error {
	ctx, sources := c.cmd.Context(), c.args[1:]
	switch {
	case c.isOn("browse") && len(sources) == 0:
		return usagef("--browse needs the names of the queues, since AMQP cannot list them")
	case c.isOn("browse"):
		return c.saveMessages(func(to *lineCounter) error {
			return c.withAMQP(func(ctx context.Context, conn *client.Conn) error { return traffic.Browse(ctx, to, conn, sources) })
		})
	case c.given("virtual-host"):
		return usagef("--virtual-host needs --browse")
	}
	return c.saveMessages(func(to *lineCounter) error {
		response, err := c.open(api.Request{Path: []string{"dump"}, Query: url.Values{"source": sources}})
		if err != nil {
			return err
		}
		to.bar.total, _ = strconv.ParseInt(response.Header.Get(admin.CountHintHeader), 10, 64) // only a hint
		return copyMessages(ctx, to, response)
	})
}
