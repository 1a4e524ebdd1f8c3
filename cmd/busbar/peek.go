package main

import (
	"cmp"
	"io"
	"net/url"
	"slices"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	api "github.com/busbar-mq/busbar/protocols/admin/client"
)

const (
	defaultPeek = 20
	// The bytes of each body to ask for: enough to fill a column, and the most that the API gives.
	previewSize, detailSize = "240", "1048576"
)

const sourceHelp = "SOURCE is a queue, or a subscription as TOPIC/Subscriptions/NAME."

var (
	bodyColumn     = column{heading: "BODY", cell: bodyText}.abridged()
	messageColumns = []column{
		countColumn("SEQUENCE", "sequence"), timeColumn("ENQUEUED", "enqueued"), {heading: "STATE", cell: stateText},
		countColumn("DELIVERIES", "deliveryCount"), sizeColumn("SIZE", "size"), textColumn("ID", "headers.messageId").abridged(), bodyColumn,
	}
)

func stateText(message gjson.Result) string {
	if message.Get("lockedUntil").Exists() {
		return "locked"
	}
	return message.Get("state").Str
}

func bodyText(message gjson.Result) string {
	body := message.Get("body")
	if text := body.Get("text"); text.Exists() {
		return text.Str
	}
	if value := body.Get("value"); value.Exists() {
		return typedValue(value)
	}
	return "(" + cmp.Or(message.Get("error").Str, body.Get("type").Str) + ")"
}

func newPeekCommand() *cobra.Command {
	cmd := peekCommand("peek", "Look at messages without taking them", messageColumns, func(c *call) string { return c.args[0] })
	cmd.Long = "List the messages of a source, or show one in full. Nothing is taken or locked.\n\n" + sourceHelp +
		"\nA topic stands for its scheduled messages."
	cmd.Example = `  busbar peek orders
  busbar peek orders 17
  busbar peek scans 17 --raw > scan.png`
	return cmd
}

func peekCommand(verb, short string, columns []column, source func(*call) string) *cobra.Command {
	cmd := apiCommand(verb+" SOURCE [SEQUENCE]", short, func(c *call) error {
		path := slices.Concat([]string{"messages", source(c)}, c.args[1:])
		if _, err := parseSequences(c.args[1:]); err != nil {
			return err
		}
		switch one := len(c.args) > 1; {
		case c.isOn("raw") && (!one || c.json):
			return usagef("--raw writes one message's body: give its SEQUENCE, and no --json")
		case c.isOn("raw"):
			return writeBody(c, append(path, "body"))
		case one:
			return c.show(api.Request{Path: path, Query: url.Values{"bodyLimit": {detailSize}}})
		}
		query := c.query("from", "session")
		query.Set("bodyLimit", previewSize)
		if c.json {
			query.Set("bodyLimit", detailSize)
		}
		return c.list(listing{Request: api.Request{Path: path, Query: query}, cursor: "from"}, columns)
	})
	cmd.ValidArgsFunction = completeSource
	addLimit(cmd, defaultPeek)
	cmd.Flags().Uint64("from", 0, "start at this `SEQUENCE` number")
	cmd.Flags().String("session", "", "only the messages of the session `ID`")
	cmd.Flags().Bool("raw", false, "write one message's whole body, byte for byte")
	return cmd
}

func writeBody(c *call, path []string) error {
	if isTerminal(c.cmd.OutOrStdout()) {
		return errRawOnTerminal
	}
	response, err := c.open(api.Request{Path: path})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(c.out, response.Body)
	return err
}
