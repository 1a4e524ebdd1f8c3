package main

import "github.com/spf13/cobra"

// migrateCommands holds one line for each member of the family, in the order of a migration.
var migrateCommands = []func() *cobra.Command{
	// The topology.
	newImportCommand, newExportCommand,

	// The report.
	newReportCommand, newClearReportCommand,

	// Messages.
	newDumpCommand, newRecordCommand, newReplayCommand, newCompareCommand,
}

func newMigrateCommand() *cobra.Command {
	family := newFamily("migrate", "Move from another broker, and find out first what would break")
	for _, member := range migrateCommands {
		family.AddCommand(member())
	}
	return family
}
