// Busbar is a message broker, and the command line that goes with it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/server"
)

func main() {
	cobra.EnableCommandSorting = false

	// The first signal ends the command's context; a second one ends the process.
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restoreSignals)

	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "busbar:", printable(err.Error()))
		os.Exit(exitStatus(err))
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "busbar",
		Short: "A message broker for JMS, Azure Service Bus, AMQP 1.0 and STOMP clients",
		Long: `Busbar is a message broker for JMS, Azure Service Bus, AMQP 1.0 and STOMP clients.

Commands find the broker by --url or BUSBAR_URL, and by default on this machine.
The flags of serve, send, receive and perf all have such variables.

Exit status: 1 failed, 2 wrong usage, 3 not found, 4 refused, 5 unreachable, 6 damage found.`,
		Version:           server.Version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return applyVariables(cmd.Flags()) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %q)", err, cmd.CommandPath()+" --help")
	})
	addGroup(root, "Run a broker:", newServeCommand(), newConfigCommand(), newCertCommand(), newHashPasswordCommand(), newClusterCommand(), newBackupCommand(), newRestoreCommand(), newCheckCommand(), newRepairCommand())
	addGroup(root, "Entities:", queues.command(), topics.command(), subscriptions.command(), rules.command(), newBridgeCommand())
	addGroup(root, "Messages:", newSendCommand(), newReceiveCommand(), newPeekCommand(), newExplainCommand(), newDeadLettersCommand(), newRemoveCommand(), newPurgeCommand())
	addGroup(root, "Watch a broker:", newStatusCommand(), newHealthCommand(), newConnectionsCommand(), newAuditCommand(), newPerfCommand())
	addGroup(root, "Migration and testing:", newMigrateCommand(), newTestCommand())
	root.AddCommand(newVersionCommand())
	giveStatuses(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// newFamily makes a command that only holds others.
func newFamily(use, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return usagef("%q has no command %q; did you mean %q?", cmd.CommandPath(), args[0], near[0])
			}
			return usagef("%q has no command %q (see %q)", cmd.CommandPath(), args[0], cmd.CommandPath()+" --help")
		},
	}
	// The flags are those of the member that was meant.
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.AddCommand(members...)
	return cmd
}
