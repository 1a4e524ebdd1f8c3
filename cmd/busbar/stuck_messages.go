package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/core"
	api "github.com/busbar-mq/busbar/protocols/admin/client"
	"github.com/busbar-mq/busbar/server/config"
)

var deadLetterColumns = []column{
	countColumn("SEQUENCE", "sequence"), timeColumn("ENQUEUED", "enqueued"), countColumn("DELIVERIES", "deliveryCount"),
	textColumn("REASON", "deadLetter.reason").abridged(), textColumn("DESCRIPTION", "deadLetter.description").abridged(), bodyColumn,
}

func newPurgeCommand() *cobra.Command {
	cmd := apiCommand("purge SOURCE", "Remove all waiting messages", func(c *call) error { return purge(c, c.args[0]) })
	cmd.Long = "Remove every message that is waiting now. Those that a consumer holds stay, and so do\nscheduled ones and dead letters.\n\n" + sourceHelp
	cmd.ValidArgsFunction = completeSource
	addYes(cmd)
	return cmd
}

func newRemoveCommand() *cobra.Command {
	cmd := apiCommand("remove SOURCE SEQUENCE...", "Remove single messages", func(c *call) error { return remove(c, c.args[0]) })
	cmd.Long = "Remove the messages with the numbers that \"busbar peek\" shows, all or none.\n\n" + sourceHelp
	cmd.ValidArgsFunction = completeSource
	addYes(cmd)
	return cmd
}

func newDeadLettersCommand() *cobra.Command {
	list := peekCommand("list", "List dead letters, or show one in full", deadLetterColumns, deadLettersOf)
	resubmitting := onDeadLetters("resubmit", "Give dead letters back to where they died", resubmit)
	resubmitting.Example = `  busbar dead-letters resubmit orders --all
  busbar dead-letters resubmit orders 17 18 --set quantity:=20 --remove retried`
	resubmitting.Flags().StringArray("set", nil, "give them a property, "+typedHelp)
	resubmitting.Flags().StringArray("remove", nil, "take away their property `NAME`; may be repeated")
	removing := onDeadLetters("remove", "Remove dead letters for good", func(c *call, source string) error {
		if c.isOn("all") {
			return purge(c, source)
		}
		return remove(c, source)
	})
	addYes(removing)

	family := newFamily("dead-letters", "List, resubmit and remove dead letters", list, resubmitting, removing)
	family.Aliases = []string{"dlq"}
	for _, cmd := range family.Commands() {
		cmd.Long = cmd.Short + ".\n\n" + sourceHelp
		cmd.Flags().Bool("forwarded", false, "SOURCE is a queue that other entities forward their dead letters to")
	}
	return family
}

func deadLettersOf(c *call) string {
	if c.isOn("forwarded") || core.ParsePath(config.ExpandName(c.args[0])).Part != core.Main {
		return c.args[0]
	}
	return c.args[0] + "/$DeadLetterQueue"
}

func onDeadLetters(verb, short string, run func(c *call, source string) error) *cobra.Command {
	cmd := apiCommand(verb+" SOURCE [SEQUENCE...]", short, func(c *call) error {
		if c.isOn("all") == (len(c.args) > 1) {
			return usagef(`give either --all, or the sequence numbers that "busbar dead-letters list" shows`)
		}
		return run(c, deadLettersOf(c))
	})
	cmd.Flags().Bool("all", false, "all that are there now")
	cmd.ValidArgsFunction = completeSource
	return cmd
}

func parseSequences(args []string) ([]uint64, error) {
	sequences := make([]uint64, len(args))
	for i, arg := range args {
		var err error
		if sequences[i], err = strconv.ParseUint(arg, 10, 63); err != nil {
			return nil, usagef(`%q is not a sequence number; "busbar peek" shows them`, arg)
		}
	}
	return sequences, nil
}

func purge(c *call, source string) error {
	if err := c.confirm("remove every waiting message from %s", source); err != nil {
		return err
	}
	return c.work(source, "purge", "removed", object{})
}

func remove(c *call, source string) error {
	sequences, err := parseSequences(c.args[1:])
	if err == nil {
		err = c.confirm("remove %s from %s", plural(len(sequences), "message"), source)
	}
	if err != nil {
		return err
	}
	return c.work(source, "remove", "removed", object{"sequences": sequences})
}

func resubmit(c *call, source string) error {
	sequences, err := parseSequences(c.args[1:])
	if err != nil {
		return err
	}
	body := object{"sequences": sequences}
	if c.isOn("all") {
		body = object{"all": true}
	}
	if c.given("remove") {
		body["remove"] = c.texts("remove")
	}
	if err := c.copyValues(body, "set", "set"); err != nil {
		return err
	}
	return c.work(source, "resubmit", "resubmitted", body)
}

// work starts an operation on messages and follows its progress to the end.
func (c *call) work(source, operation, done string, body object) error {
	response, err := c.open(api.Request{Method: http.MethodPost, Path: []string{"messages", source, operation}, Body: body})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	bar := newProgress(c.cmd, func(n int64) string { return strconv.FormatInt(n, 10) })
	defer bar.erase()
	for lines := json.NewDecoder(response.Body); ; {
		var line struct {
			Done, Total int64
			Finished    bool
			api.Error
		}
		if err := lines.Decode(&line); err != nil {
			lost := &api.Unreachable{Err: errors.New("the connection to the broker was lost")}
			return fmt.Errorf("%w; at least %s had been %s", interruptedOr(c.cmd.Context(), lost), plural(bar.done, "message"), done)
		}
		bar.total = line.Total
		bar.set(line.Done)
		switch {
		case line.Text != "":
			return fmt.Errorf("%w; %s had been %s", &line.Error, plural(line.Done, "message"), done)
		case line.Finished:
			return c.result(object{done: line.Done}, "%s %s from %s", done, plural(line.Done, "message"), source)
		}
	}
}
