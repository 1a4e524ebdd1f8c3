package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/protocols/admin"
	api "github.com/busbar-mq/busbar/protocols/admin/client"
)

// followInterval is how long a recording that has nothing new is left before it is asked again.
const followInterval = 100 * time.Millisecond

func newRecordCommand() *cobra.Command {
	cmd := fileCommand("record FILE [ENTITY...]", "Save the traffic of a broker that was started with --record", record)
	cmd.Long = `Save the messages that are sent to a broker from now until an interrupt, to a JSON Lines file.

The broker must have been started with --record. It keeps the latest traffic on disk, through
restarts too, and --past saves that. An ENTITY is the name of a queue or topic, in which * is
any text. FILE gets its name at the end; - is standard output.`
	cmd.Example = `  busbar migrate record morning.jsonl --duration 1h
  busbar migrate record so-far.jsonl 'orders*' --past`
	cmd.Flags().Duration("duration", 0, "stop after this `TIME`")
	cmd.Flags().Bool("past", false, "save what the broker has recorded so far, and stop unless there is a --duration")
	return cmd
}

// follower saves a recording a stretch at a time.
type follower struct {
	*call
	to   *lineCounter
	from string
	gaps int
}

func record(c *call) error {
	duration, _ := c.cmd.Flags().GetDuration("duration")
	if duration <= 0 && c.given("duration") {
		return usagef("--duration must be above zero")
	}
	f := &follower{call: c, from: "now"}
	if c.isOn("past") {
		f.from = "0"
	}
	var cutShort error
	err := c.saveMessages(func(to *lineCounter) error {
		if f.to = to; duration == 0 && c.isOn("past") {
			return f.fetch(c.cmd.Context())
		}
		// What has been recorded is kept even if the broker goes, since it may not be had again.
		if cutShort = f.follow(duration); to.bar.done == 0 {
			return cutShort
		}
		return to.dropPartialLine()
	})
	switch {
	case err != nil:
		return err
	case cutShort != nil:
		return fmt.Errorf("the recording ended early: %w", cutShort)
	case f.gaps > 0:
		return errors.New("some messages are missing: they were over half of the broker's --record-size, or pushed out before they were saved, or damaged")
	}
	return nil
}

// follow goes on until the time is up or there is an interrupt, and then saves what is left.
func (f *follower) follow(duration time.Duration) error {
	ctx := f.cmd.Context()
	if err := f.fetch(ctx); err != nil {
		return err
	}
	if duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration)
		defer cancel()
	} else {
		f.note("Recording; an interrupt (Ctrl-C) ends it.")
	}
	for last := false; !last; {
		select {
		case <-time.After(followInterval):
		case <-ctx.Done():
			last = true
		}
		if err := f.fetch(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) fetch(ctx context.Context) error {
	response, err := f.client.Open(ctx, api.Request{Path: []string{"recording"}, Query: url.Values{"from": {f.from}, "entity": f.args[1:]}})
	if err != nil {
		return interruptedOr(ctx, err)
	}
	if err := copyMessages(ctx, f.to, response); err != nil {
		return err
	}
	gaps, _ := strconv.Atoi(response.Trailer.Get(admin.GapsTrailer)) // a proxy may have dropped it
	f.from, f.gaps = response.Header.Get(admin.NextHeader), f.gaps+gaps
	return nil
}
