package main

import (
	"context"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	api "github.com/busbar-mq/busbar/protocols/admin/client"
)

const completionTimeout = 2 * time.Second

// offerable matches the names that no shell expands and that cannot pass for a flag or for a line of cobra's own.
var offerable = regexp.MustCompile(`^[\pL\pN][\pL\pN._/@+-]*$`)

// candidates is where the API lists names: the collection, and the field of an item.
type candidates struct {
	path  []string
	field string
}

// completeWith completes arguments with names from the broker. where is given the arguments so far.
func completeWith(where func(cmd *cobra.Command, args []string) []candidates) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		// A shell has nowhere to show an error, so each just means no names.
		if applyBrokerVariables(cmd) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		client, err := brokerFlagsOf(cmd).apiClient()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer client.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		for _, from := range where(cmd, args) {
			request := api.Request{Path: from.path}
			if from.path[0] != bridges.collection {
				request.Query = url.Values{"search": {typed}, "limit": {strconv.Itoa(pageSize)}}
			}
			page, _ := client.Call(ctx, request)
			for _, item := range itemsOf(gjson.ParseBytes(page)) {
				if name := item.Get(from.field).Str; strings.HasPrefix(name, typed) && offerable.MatchString(name) {
					names = append(names, name)
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeNames completes one argument for each of the resources, each inside the one before.
func completeNames(levels ...*resource) cobra.CompletionFunc {
	return completeWith(func(_ *cobra.Command, args []string) []candidates {
		if len(args) >= len(levels) {
			return nil
		}
		return []candidates{{levels[len(args)].path(args), "name"}}
	})
}

// completeSource completes a first argument that names a queue or subscription, or with --topic a topic.
var completeSource = completeWith(func(cmd *cobra.Command, args []string) []candidates {
	switch {
	case len(args) > 0:
		return nil
	case cmd.Flags().Changed("topic"):
		return []candidates{{[]string{topics.collection}, "name"}}
	case cmd.Name() == "send":
		return []candidates{{[]string{queues.collection}, "name"}}
	}
	return []candidates{{[]string{queues.collection}, "name"}, {[]string{subscriptions.collection}, "path"}}
})

func completeFlag(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}
