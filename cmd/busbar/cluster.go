package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	api "github.com/busbar-mq/busbar/protocols/admin/client"
)

const handoverPollPause = 50 * time.Millisecond

var clusterRequest = api.Request{Path: []string{"cluster"}}

var memberColumns = []column{
	textColumn("NODE", "name"), textColumn("ROLE", "role"), textColumn("STATE", "state"),
	{heading: "LAG", numeric: true, cell: func(member gjson.Result) string {
		if member.Get("state").Str == "unknown" {
			return ""
		}
		return member.Get("lag").Raw
	}},
	textColumn("PEER ADDRESS", "address"), textColumn("CLIENT ADDRESS", "clients"),
}

func newClusterCommand() *cobra.Command {
	return newFamily("cluster", "See and change the nodes of a cluster",
		apiCommand("status", "Show the leader and each node; fails if there is no leader", showCluster),
		apiCommand("handover [NODE]", "Make another node the leader, and wait until it serves", handOver),
		apiCommand("remove NODE", "Take a node out of the cluster for good", removeNode))
}

func showCluster(c *call) error {
	cluster, err := c.do(clusterRequest)
	if err != nil {
		return err
	}
	leader := cluster.Get("leader").Str
	if c.json {
		c.jsonLine(cluster.Raw)
	} else {
		if leader != "" {
			c.line("Node %s leads, in term %d.", leader, cluster.Get("term").Uint())
		}
		c.newTable(memberColumns).print(cluster.Get("members").Array())
	}
	if leader == "" {
		return fmt.Errorf("node %q knows of no leader: %s", cluster.Get("node").Str,
			cmp.Or(cluster.Get("waiting").Str, "there is an election, or it cannot reach a majority of the nodes"))
	}
	return nil
}

func handOver(c *call) error {
	body := object{}
	if len(c.args) > 0 {
		body["to"] = c.args[0]
	}
	before, err := c.do(clusterRequest)
	if err != nil {
		return err
	}
	reply, err := c.do(api.Request{Method: http.MethodPost, Path: []string{"cluster", "handover"}, Body: body})
	if err != nil {
		return err
	}
	successor := reply.Get("leader").Str
	leader, err := c.awaitLeader(func(name string, term uint64) bool { return name == successor || term > before.Get("term").Uint() })
	switch {
	case err != nil:
		return interruptedOr(c.cmd.Context(), fmt.Errorf("the handover to node %q has begun, but no new leader serves yet: %w", successor, err))
	case leader != successor:
		return fmt.Errorf("node %q did not take over; node %q leads", successor, leader)
	}
	return c.result(object{"leader": leader}, "Node %s leads.", leader)
}

// awaitLeader returns the name of a leader that is wanted, once that has itself answered. Connections break meanwhile.
func (c *call) awaitLeader(wanted func(name string, term uint64) bool) (string, error) {
	ctx, cancel := withBrokerTimeout(c.cmd.Context())
	defer cancel()
	for {
		if reply, err := c.client.Call(ctx, clusterRequest); err == nil {
			cluster := gjson.ParseBytes(reply)
			if name := cluster.Get("leader").Str; name == cluster.Get("node").Str && wanted(name, cluster.Get("term").Uint()) {
				if _, err := c.client.Call(ctx, api.Request{Path: []string{"status"}}); err == nil {
					return name, nil
				}
			}
		}
		c.client.Close() // a node that has answered for itself may do so for as long as the connection lasts
		select {
		case <-time.After(handoverPollPause):
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

func removeNode(c *call) error {
	name := c.args[0]
	return c.act(api.Request{Method: http.MethodDelete, Path: []string{"cluster", "nodes", name}}, object{"removed": name}, "Removed node %s.", name)
}
