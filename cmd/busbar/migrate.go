package main

import (
	"cmp"
	"context"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/protocols/amqp/client"
	"github.com/busbar-mq/busbar/protocols/bridge"
)

// newMigrateCommand lists its members in the order of a migration.
func newMigrateCommand() *cobra.Command {
	return newFamily("migrate", "Move from another broker, and find out first what would break",
		newImportCommand(), newExportCommand(), newReportCommand(), newClearReportCommand(),
		newDumpCommand(), newRecordCommand(), newReplayCommand(), newCompareCommand())
}

func addRemoteFlags(cmd *cobra.Command) {
	cmd.Flags().String("virtual-host", "", "the `HOST` that AMQP asks for")
}

// serviceBusHost returns the host of --url if it is a Service Bus namespace.
func (c *call) serviceBusHost() string {
	if u, err := url.Parse(c.text("url")); err == nil && bridge.IsServiceBusHost(u.Hostname()) {
		return u.Hostname()
	}
	return ""
}

// withAMQP runs work on an AMQP connection, which an interrupt breaks.
func (c *call) withAMQP(work func(context.Context, *client.Conn) error) error {
	ctx, flags := c.cmd.Context(), brokerFlagsOf(c.cmd)
	dialer, err := flags.dialer()
	if err != nil {
		return err
	}
	dialer.Hostname = cmp.Or(c.text("virtual-host"), c.serviceBusHost())
	dialing, cancel := withBrokerTimeout(ctx)
	defer cancel()
	conn, err := dialer.Dial(dialing, flags.url)
	if err != nil {
		return interruptedOr(ctx, err)
	}
	defer conn.Abort()
	defer context.AfterFunc(ctx, conn.Abort)()
	if err := work(ctx, conn); err != nil {
		return interruptedOr(ctx, err)
	}
	closing, cancel := withBrokerTimeout(ctx)
	defer cancel()
	_ = conn.Close(closing) // the work is done and confirmed
	return nil
}
