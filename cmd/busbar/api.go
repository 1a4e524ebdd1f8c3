package main

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"

	api "github.com/busbar-mq/busbar/protocols/admin/client"
)

// object is a request's body.
type object = map[string]any

// call is one run of a command that uses the JSON API.
type call struct {
	*output
	cmd    *cobra.Command
	client *api.Client
	args   []string
}

// apiCommand makes a command that uses the JSON API. Its usage line says which arguments it takes.
func apiCommand(use, short string, run func(*call) error) *cobra.Command {
	var broker brokerFlags
	cmd := &cobra.Command{
		Use: use, Short: short, Args: argumentsAsInUsage,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return applyBrokerVariables(cmd) },
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := needUTF8(cmd.Flags()); err != nil {
				return err
			}
			client, err := broker.apiClient()
			if err != nil {
				return advise(err)
			}
			defer client.Close()
			c := &call{newOutput(cmd), cmd, client, args}
			return advise(c.withHint(c.close(run(c))))
		},
	}
	broker.register(cmd)
	cmd.Flags().Bool("json", false, "print JSON, one object a line")
	return cmd
}

// withHint adds where to look for what was not found.
func (c *call) withHint(err error) error {
	switch {
	case err == nil || statusOf(err) != exitNotFound:
	case strings.Contains(c.cmd.Use, "SOURCE") && len(c.args) == 1:
		return fmt.Errorf("%w; %s", err, strings.TrimSuffix(sourceHelp, "."))
	case slices.Contains([]string{"show", "update", "delete"}, c.cmd.Name()):
		return fmt.Errorf("%w (see %q)", err, c.cmd.Parent().CommandPath()+" list")
	}
	return err
}

// text returns the value of a flag that the command has.
func (c *call) text(flag string) string { return c.cmd.Flag(flag).Value.String() }

func (c *call) isOn(flag string) bool { return c.text(flag) == "true" }

func (c *call) given(flag string) bool { return c.cmd.Flags().Changed(flag) }

// texts returns the values of a flag that may be repeated.
func (c *call) texts(flag string) []string {
	return c.cmd.Flag(flag).Value.(pflag.SliceValue).GetSlice()
}

// query returns those of the flags that were given, as query parameters of the same names.
func (c *call) query(flags ...string) url.Values {
	query := url.Values{}
	for _, flag := range flags {
		if c.given(flag) {
			query.Set(flag, c.text(flag))
		}
	}
	return query
}

// copyFlags gives body a field for each of the flags that was given, named in camel case.
func (c *call) copyFlags(body object, flags ...string) {
	for _, flag := range flags {
		if c.given(flag) {
			body[camelCase(flag)] = c.text(flag)
		}
	}
}

func camelCase(flag string) string {
	words := strings.Split(flag, "-")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

// finite returns the value of a flag that holds a float, which JSON and arithmetic can use.
func (c *call) finite(flag string) (float64, error) {
	n, err := strconv.ParseFloat(c.text(flag), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) || n < 0 {
		return 0, usagef("--%s must be a number that is not negative", flag)
	}
	return n, nil
}

// do makes a request whose answer is short.
func (c *call) do(r api.Request) (gjson.Result, error) {
	ctx, cancel := withBrokerTimeout(c.cmd.Context())
	defer cancel()
	reply, err := c.client.Call(ctx, r)
	return gjson.ParseBytes(reply), interruptedOr(c.cmd.Context(), err)
}

// open makes a request whose answer is a stream, and so has no time limit. The caller closes its body.
func (c *call) open(r api.Request) (*http.Response, error) {
	response, err := c.client.Open(c.cmd.Context(), r)
	return response, interruptedOr(c.cmd.Context(), err)
}

// act makes a request whose answer says nothing, and prints a result of its own.
func (c *call) act(r api.Request, result object, format string, args ...any) error {
	if _, err := c.do(r); err != nil {
		return err
	}
	return c.result(result, format, args...)
}

// show prints the answer to a request in full.
func (c *call) show(r api.Request) error {
	reply, err := c.do(r)
	if err == nil {
		c.details(reply)
	}
	return err
}
