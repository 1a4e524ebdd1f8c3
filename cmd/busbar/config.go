package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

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
forward targets, certificates, bridges and cluster. No data folder, port or other broker is touched.`,
		Args: argumentsAsInUsage,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := config.Load(args[0])
			if err != nil {
				return err
			}
			p := c.Process
			options := server.Options{Config: c, Listen: p.Listen, AllowAnonymous: allowAnonymous || p.AllowAnonymous, Cluster: clusterToCheck(p.Cluster)}
			if err := server.Check(options); err != nil {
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
	return newFamily("config", "Work with configuration files", check)
}

// clusterToCheck returns a file's cluster if it can be judged without the flags of a start. Nodes
// that share a file get their names from those, so any of the peers stands in for a missing one.
func clusterToCheck(c config.Cluster) config.Cluster {
	if len(c.Peers) == 0 || c.SecretFile == "" {
		return config.Cluster{}
	}
	c.Node = cmp.Or(c.Node, slices.Sorted(maps.Keys(c.Peers))[0])
	return c
}
