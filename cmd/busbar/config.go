package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/server"
	"github.com/busbar-mq/busbar/server/config"
)

func newConfigCommand() *cobra.Command {
	var allowAnonymous bool
	check := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a configuration file",
		Long: `Read a YAML file or an emulator's Config.json as "busbar serve" would: with its rules,
forward targets, certificates and bridges. No data folder, port or other broker is touched.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := config.Load(args[0])
			if err != nil {
				return err
			}
			if err := server.Check(server.Options{Config: c, Listen: c.Process.Listen, AllowAnonymous: allowAnonymous || c.Process.AllowAnonymous}); err != nil {
				return err
			}
			subscriptions := 0
			for _, topic := range c.Topics {
				subscriptions += len(topic.Subscriptions) + len(topic.Durables)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "valid: users %d, keys %d, queues %d, topics %d, subscriptions %d, bridges %d\n",
				len(c.Users), len(c.Keys), len(c.Queues), len(c.Topics), subscriptions, len(c.Bridges))
			return err
		},
	}
	check.Flags().BoolVar(&allowAnonymous, "allow-anonymous", false, "the broker will "+allowAnonymousUsage)
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Work with configuration files",
		// Without these a mistyped subcommand would print the help and succeed, like a valid file.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(check)
	return cmd
}
