package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/migrate"
	api "github.com/busbar-mq/busbar/protocols/admin/client"
)

var migrationPath = []string{"migration"}

func newReportCommand() *cobra.Command {
	cmd := apiCommand("report", "Say what would break on the broker's target", report)
	cmd.Long = `Say what would break on the target of a broker that was started with --target.

The exit status is 1 if something would break, or if no client has connected.`
	cmd.Example = `  busbar migrate report
  busbar migrate report --format html > report.html
  busbar migrate report --format junit --accept message-group > report.xml`
	cmd.Flags().String("format", "text", "write it as `FORMAT`: text, json, junit or html")
	cmd.Flags().StringSlice("accept", nil, "list the findings of this `CHECK`, but do not fail for them; repeat it or use commas")
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	completeFlag(cmd, "format", "text", "json", "junit", "html")
	return cmd
}

func report(c *call) error {
	write := migrate.Formats["text"]
	if c.json {
		write = migrate.Formats["json"]
	} else if err := chooseByFlag(&write, c.cmd.Flag("format"), migrate.Formats); err != nil {
		return err
	}
	reply, err := c.do(api.Request{Path: migrationPath})
	if err != nil {
		return err
	}
	var r migrate.Report
	if err := json.Unmarshal([]byte(reply.Raw), &r); err != nil {
		return fmt.Errorf("the broker's report cannot be read: %w", err)
	}
	for _, check := range c.texts("accept") {
		if err := r.Accept(strings.ToLower(strings.TrimSpace(check))); err != nil {
			return usagef("--accept: %v", err)
		}
	}
	if err := write(&r, c.out); err != nil || !r.Fails {
		return err
	}
	return errors.New(r.Verdict)
}

func newClearReportCommand() *cobra.Command {
	return apiCommand("clear", "Forget the report's findings and peaks", func(c *call) error {
		return c.act(api.Request{Method: http.MethodDelete, Path: migrationPath}, object{"cleared": true}, "cleared the findings and peaks")
	})
}
