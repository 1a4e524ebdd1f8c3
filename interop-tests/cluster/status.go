// Package cluster tests clusters of real processes, with real clients.
// The benchmark shares its way of asking how a cluster is.
package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/protocols/admin/client"
)

// statusTimeout keeps a node that is paused from holding up a caller who would ask again.
const statusTimeout = 5 * time.Second

// Status asks the node at a URL about its cluster.
func Status(ctx context.Context, url string) (status admin.Cluster, err error) {
	api, err := client.New(url, nil)
	if err != nil {
		return status, err
	}
	defer api.Close()
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	reply, err := api.Call(ctx, client.Request{Path: []string{"cluster"}})
	if err == nil {
		err = json.Unmarshal(reply, &status)
	}
	return status, err
}

// Whole is Status, and fails unless a leader has answered that it has so many members, all of them voters and up.
func Whole(ctx context.Context, url string, members int) (admin.Cluster, error) {
	status, err := Status(ctx, url)
	whole := status.Leader == status.Node && len(status.Members) == members
	for _, member := range status.Members {
		whole = whole && member.State == "up" && member.Role != "learner"
	}
	if err == nil && !whole {
		err = fmt.Errorf("the cluster is not whole: %+v", status)
	}
	return status, err
}
