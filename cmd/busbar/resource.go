package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	api "github.com/busbar-mq/busbar/protocols/admin/client"
)

// resource is something that the API creates, lists, shows, updates and deletes.
type resource struct {
	noun, collection, about string
	// parent is named by the arguments before this one's name.
	parent  *resource
	columns []column
	// settings adds the flags of create or update, and returns what reads them into a request.
	settings func(cmd *cobra.Command, creating bool) func(*call, object) error
	example  string // of create
	// isEntity is set for what holds messages.
	isEntity bool
}

// levels returns the resource's ancestors and then itself.
func (r *resource) levels() []*resource {
	if r == nil {
		return nil
	}
	return append(r.parent.levels(), r)
}

// path returns the API's path for the resource that args name, or for its collection if they stop short of it.
func (r *resource) path(args []string) (path []string) {
	if len(args) == 0 {
		return []string{r.collection}
	}
	for i, level := range r.levels() {
		if path = append(path, level.collection); i < len(args) {
			path = append(path, args[i])
		}
	}
	return path
}

// parentArguments returns the part of a usage line that names the ancestors.
func (r *resource) parentArguments() (text string) {
	for _, level := range r.parent.levels() {
		text += " " + strings.ToUpper(level.noun)
	}
	return text
}

func (r *resource) command() *cobra.Command {
	return newFamily(r.noun, r.about, r.createCommand(), r.listCommand(), r.showCommand(), r.updateCommand(), r.deleteCommand())
}

// onOne makes a command whose arguments name one that exists.
func (r *resource) onOne(verb, short string, run func(*call) error) *cobra.Command {
	cmd := apiCommand(verb+r.parentArguments()+" NAME", fmt.Sprintf(short, r.noun), run)
	cmd.ValidArgsFunction = completeNames(r.levels()...)
	return cmd
}

func (r *resource) createCommand() *cobra.Command {
	var read func(*call, object) error
	cmd := r.onOne("create", "Create a %s", func(c *call) error {
		last := len(c.args) - 1
		body := object{"name": c.args[last]}
		if err := read(c, body); err != nil {
			return err
		}
		return r.change(c, "created", api.Request{Method: http.MethodPost, Path: r.path(c.args[:last]), Body: body})
	})
	read = r.settings(cmd, true)
	cmd.Example, cmd.ValidArgsFunction = r.example, completeNames(r.parent.levels()...)
	return cmd
}

func (r *resource) updateCommand() *cobra.Command {
	var read func(*call, object) error
	cmd := r.onOne("update", "Change a %s; what no flag names stays as it is", func(c *call) error {
		body := object{}
		if err := read(c, body); err != nil {
			return err
		}
		if len(body) == 0 {
			return usagef("say what to change (see %q)", c.cmd.CommandPath()+" --help")
		}
		return r.change(c, "updated", api.Request{Method: http.MethodPatch, Path: r.path(c.args), Body: body})
	})
	read = r.settings(cmd, false)
	return cmd
}

func (r *resource) change(c *call, done string, request api.Request) error {
	reply, err := c.do(request)
	if err != nil {
		return err
	}
	return r.report(c, done, reply)
}

func (r *resource) report(c *call, done string, item gjson.Result) error {
	return c.result(json.RawMessage(item.Raw), "%s %s %s", done, r.noun, cmp.Or(item.Get("path").Str, item.Get("name").Str))
}

func (r *resource) showCommand() *cobra.Command {
	return r.onOne("show", "Show all about a %s", func(c *call) error { return c.show(api.Request{Path: r.path(c.args)}) })
}

func (r *resource) deleteCommand() *cobra.Command {
	cmd := r.onOne("delete", "Delete a %s", func(c *call) error {
		item, err := c.do(api.Request{Path: r.path(c.args)})
		if err == nil && r.isEntity {
			err = c.confirm("delete the %s %s with %s", r.noun, item.Get("path").Str, contents(item.Get("counts")))
		}
		if err == nil {
			_, err = c.do(api.Request{Method: http.MethodDelete, Path: r.path(c.args)})
		}
		if err != nil {
			return err
		}
		return r.report(c, "deleted", item)
	})
	if r.isEntity {
		cmd.Short += " with its messages"
		addYes(cmd)
	}
	return cmd
}

func (r *resource) listCommand() *cobra.Command {
	arguments := r.parentArguments()
	if r.isEntity && r.parent != nil {
		arguments = " [TOPIC]"
	}
	cmd := apiCommand("list"+arguments, "List "+r.collection, func(c *call) error {
		query := c.query("search", "having", "sort")
		for _, field := range []string{"having", "sort"} {
			if query.Has(field) {
				query.Set(field, strings.Replace(query.Get(field), "dead-letters", "deadLetters", 1))
			}
		}
		return c.list(listing{Request: api.Request{Path: r.path(c.args), Query: query}}, r.columns)
	})
	cmd.ValidArgsFunction = completeNames(r.parent.levels()...)
	addLimit(cmd, 0)
	cmd.Flags().String("search", "", "only those with this `TEXT` in their names")
	if r.isEntity {
		cmd.Flags().String("having", "", "only those with some of `WHAT`: active, scheduled, dead-letters or consumers")
		cmd.Flags().String("sort", "name", "order by `WHAT`: name, bytes, or as for --having; -active puts the highest first")
		completeFlag(cmd, "having", "active", "scheduled", "dead-letters", "consumers")
		completeFlag(cmd, "sort", "name", "-active", "-scheduled", "-dead-letters", "-consumers", "-bytes")
	}
	return cmd
}
