package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/migrate/traffic"
	"github.com/busbar-mq/busbar/protocols/amqp/client"
	"github.com/busbar-mq/busbar/server/config"
)

// blameFile gives a fault of a message file its exit status, and says which flag would settle it.
func blameFile(err error) error {
	switch {
	case errors.Is(err, traffic.ErrDeadLetter):
		return usagef("%w; add --dead-letters send or --dead-letters skip", err)
	case errors.Is(err, traffic.ErrSubscription):
		return usagef("%w; add --subscriptions send or --subscriptions skip, or name a queue with --to", err)
	case is[*traffic.FileError](err):
		return asUsage(err)
	}
	return err
}

var replayChoices = map[string]traffic.Choice{"send": traffic.Send, "skip": traffic.Skip}

func newReplayCommand() *cobra.Command {
	cmd := apiCommand("replay FILE", "Send the messages of a file to any AMQP 1.0 broker", replay)
	cmd.Long = `Send the messages of a dump or a recording, in order, to the queues and topics that they came from.

The whole file is checked before anything is sent, unless it is a pipe or - for standard input.
The exit status is 0 only once the broker has confirmed every message.`
	cmd.Example = `  busbar migrate replay orders.jsonl --url amqp://new.example.com
  busbar migrate replay morning.jsonl --speed 1 --renew
  busbar migrate replay failed.jsonl --to orders.retry --dead-letters send`
	cmd.ValidArgsFunction = nil
	flags := cmd.Flags()
	flags.String("to", "", "send everything to the queue `NAME`, or to topic://NAME")
	flags.Float64("speed", 0, "keep the original pace, times this `FACTOR`; 0 is flat out")
	flags.Bool("renew", false, "move the times at which each message is due and expires forward by its age")
	flags.String("dead-letters", "", "`WHAT` to do with dead letters: send them as ordinary messages, or skip")
	flags.String("subscriptions", "", "`WHAT` to do with the messages of subscriptions: send them to the whole topic, or skip")
	addRemoteFlags(cmd)
	completeFlag(cmd, "dead-letters", "send", "skip")
	completeFlag(cmd, "subscriptions", "send", "skip")
	return cmd
}

func replayOptions(c *call) (o traffic.ReplayOptions, err error) {
	o.Renew, o.Untyped = c.isOn("renew"), c.serviceBusHost() != ""
	if o.To.Name, o.To.Topic = strings.CutPrefix(config.ExpandName(c.text("to")), "topic://"); o.To.Name == "" && c.given("to") {
		return o, usagef("--to is empty")
	}
	if err := cmp.Or(chooseByFlag(&o.DeadLetters, c.cmd.Flag("dead-letters"), replayChoices), chooseByFlag(&o.Subscriptions, c.cmd.Flag("subscriptions"), replayChoices)); err != nil {
		return o, err
	}
	o.Speed, err = c.finite("speed")
	return o, err
}

func replay(c *call) error {
	options, err := replayOptions(c)
	if err != nil {
		return err
	}
	file, err := openMessageFile(c.args[0])
	if err != nil {
		return err
	}
	defer file.Close()
	bar := newProgress(c.cmd, countOfMessages)
	if options.Progress = bar.set; file.size > 0 {
		checking := newProgress(c.cmd, formatBytes)
		checking.total = file.size
		bar.total, err = options.Check(c.cmd.Context(), file.reader(checking))
		if checking.erase(); err != nil {
			return interruptedOr(c.cmd.Context(), blameFile(err))
		}
	}
	var done traffic.Replayed
	err = c.withAMQP(func(ctx context.Context, conn *client.Conn) (err error) {
		done, err = traffic.Replay(ctx, conn, file.reader(nil), options)
		return blameFile(err)
	})
	if bar.erase(); err != nil && bar.done > 0 {
		return fmt.Errorf("%w (%s had been confirmed)", err, countOfMessages(done.Confirmed))
	} else if err != nil {
		return err
	}
	if done.Expired > 0 {
		c.note("%s had expired, and will not be delivered; --renew gives each its time again.", countOfMessages(done.Expired))
	}
	if done.Skipped > 0 {
		return c.result(done, "replayed %s, and skipped %d", countOfMessages(done.Confirmed), done.Skipped)
	}
	return c.result(done, "replayed %s", countOfMessages(done.Confirmed))
}
