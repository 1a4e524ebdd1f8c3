// Busbar is a message broker, and the command line that goes with it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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

// fromVariable is the annotation of a flag whose value came from the environment.
const fromVariable = "from-variable"

// applyVariables gives each flag that is not on the command line the value of its variable.
func applyVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "BUSBAR_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(variable)
		if err != nil || value == "" || flag.Name == "help" || overruled(flags, flag) {
			return
		}
		if err = flags.Set(flag.Name, value); err != nil {
			err = fmt.Errorf("%s: %w", variable, err)
			return
		}
		err = flags.SetAnnotation(flag.Name, fromVariable, []string{variable})
	})
	return err
}

// overruled reports whether the command line has flag, or a flag that excludes it.
func overruled(flags *pflag.FlagSet, flag *pflag.Flag) bool {
	// This is where MarkFlagsMutuallyExclusive keeps its groups, as names joined by spaces.
	groups := flag.Annotations["cobra_annotation_mutually_exclusive"]
	return flag.Changed || slices.ContainsFunc(strings.Fields(strings.Join(groups, " ")), func(name string) bool {
		return onCommandLine(flags, name)
	})
}

// onCommandLine reports whether the flag was typed, and not just set by its variable.
func onCommandLine(flags *pflag.FlagSet, name string) bool {
	flag := flags.Lookup(name)
	return flag.Changed && flag.Annotations[fromVariable] == nil
}
