package main

import (
	"github.com/spf13/pflag"

	"github.com/busbar-mq/busbar/server/config"
)

// clusterFlags are those of serve that make it one node of a cluster.
type clusterFlags struct {
	config.Cluster
	peers []string
}

func (f *clusterFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Node, "node", "", "be the node `NAME` of a cluster")
	flags.StringSliceVar(&f.peers, "peers", nil, "the cluster's nodes, this one too, each as `NAME=HOST:PORT`, with commas between")
	flags.StringVar(&f.SecretFile, "cluster-secret-file", "", "the nodes know each other by the secret in `FILE`, of 32 bytes or more")
	flags.StringVar(&f.Listen, "cluster-listen", "", "take the other nodes' connections on `HOST:PORT`, if not on this node's address in --peers")
	flags.StringVar(&f.Advertise, "advertise", "", "tell Qpid JMS clients that this node is at `HOST:PORT`")
}

// overrule replaces the file's settings by those that were given as flags or variables.
func (f *clusterFlags) overrule(c *config.Cluster, flags *pflag.FlagSet) (err error) {
	for name, setting := range map[string]*string{"node": &c.Node, "cluster-secret-file": &c.SecretFile, "cluster-listen": &c.Listen, "advertise": &c.Advertise} {
		if flag := flags.Lookup(name); flag.Changed {
			// An unset shell variable must not turn a node into a single broker unnoticed.
			if *setting = flag.Value.String(); *setting == "" {
				return usagef("--%s is empty", name)
			}
		}
	}
	if flags.Changed("peers") {
		c.Peers, err = config.ParsePeers(f.peers)
	}
	return asUsage(err)
}
