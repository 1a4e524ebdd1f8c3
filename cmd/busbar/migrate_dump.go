package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/migrate/traffic"
	"github.com/busbar-mq/busbar/protocols/admin"
	api "github.com/busbar-mq/busbar/protocols/admin/client"
	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

func countOfMessages(n int64) string {
	if n == 1 {
		return "1 message"
	}
	return fmt.Sprintf("%d messages", n)
}

// fileCommand makes a command that writes the message file that is its first argument.
func fileCommand(use, short string, run func(*call) error) *cobra.Command {
	cmd := apiCommand(use, short, run)
	cmd.ValidArgsFunction = nil
	cmd.Flags().Bool("force", false, "replace FILE if it exists")
	return cmd
}

// lineCounter passes a message file on, and shows how far it has come.
type lineCounter struct {
	to  io.Writer
	bar *progress
	// written counts bytes, and whole those up to the end of the last line.
	written, whole int64
}

func (l *lineCounter) Write(data []byte) (int, error) {
	n, err := l.to.Write(data)
	if last := bytes.LastIndexByte(data[:n], '\n'); last >= 0 {
		l.whole = l.written + int64(last) + 1
		l.bar.set(l.bar.done + int64(bytes.Count(data[:n], []byte("\n"))))
	}
	l.written += int64(n)
	return n, err
}

// dropPartialLine takes back a line that broke off, unless it has gone to standard output.
func (l *lineCounter) dropPartialLine() error {
	if file, ok := l.to.(*os.File); ok && file != os.Stdout {
		return file.Truncate(l.whole)
	}
	return nil
}

// saveMessages writes the command's file, and says how many messages it has.
func (c *call) saveMessages(write func(*lineCounter) error) error {
	name, bar := c.args[0], newProgress(c.cmd, countOfMessages)
	if name == "-" && isTerminal(c.cmd.OutOrStdout()) {
		bar.out = nil
	}
	err := c.save(name, func(to io.Writer) error { return write(&lineCounter{to: to, bar: bar}) })
	if bar.erase(); err != nil || name == "-" {
		return err
	}
	return c.result(object{"file": name, "messages": bar.done}, "saved %s to %s", countOfMessages(bar.done), name)
}

// copyMessages passes on a reply that is a message file.
func copyMessages(ctx context.Context, to *lineCounter, response *http.Response) error {
	defer response.Body.Close()
	if response.Header.Get("Content-Type") != "application/jsonl" {
		return &api.Unreachable{Err: errors.New("the answer is not a message file; check --url")}
	}
	if _, err := io.Copy(to, response.Body); err != nil {
		return fmt.Errorf("it broke off after %s: %w", countOfMessages(to.bar.done), interruptedOr(ctx, err))
	}
	return nil
}

func addRemoteFlags(cmd *cobra.Command) {
	cmd.Flags().String("virtual-host", "", "the `HOST` that AMQP asks for")
}

// serviceBusHost returns the host of --url if it is a Service Bus namespace, in any of Azure's clouds.
func (c *call) serviceBusHost() string {
	if u, err := url.Parse(c.text("url")); err == nil && strings.Contains(strings.ToLower(u.Hostname()), ".servicebus.") {
		return u.Hostname()
	}
	return ""
}

// withAMQP runs work on an AMQP connection, which an interrupt breaks.
func (c *call) withAMQP(work func(context.Context, *client.Conn) error) error {
	ctx, flags := c.cmd.Context(), brokerFlags{url: c.text("url"), ca: c.text("ca"), cert: c.text("cert"), key: c.text("key")}
	dialer, err := flags.dialer()
	if err != nil {
		return err
	}
	dialer.Hostname = cmp.Or(c.text("virtual-host"), c.serviceBusHost())
	dialing, cancel := withBrokerTimeout(ctx)
	defer cancel()
	conn, err := dialer.Dial(dialing, flags.url)
	if err != nil {
		return interruptedOr(ctx, err)
	}
	defer conn.Abort()
	defer context.AfterFunc(ctx, conn.Abort)()
	if err := work(ctx, conn); err != nil {
		return interruptedOr(ctx, err)
	}
	closing, cancel := withBrokerTimeout(ctx)
	defer cancel()
	_ = conn.Close(closing) // the work is done and confirmed
	return nil
}

func newDumpCommand() *cobra.Command {
	cmd := fileCommand("dump FILE [SOURCE...]", "Save the messages of entities to a file, and change nothing", dump)
	cmd.Long = `Save the messages of queues, topics and subscriptions, or of all, to a JSON Lines file.

Locked, deferred and scheduled messages and dead letters are included, and a topic stands
for its subscriptions too. FILE gets its name only once it is whole; - is standard output.`
	cmd.Example = `  busbar migrate dump everything.jsonl
  busbar migrate dump failed.jsonl 'orders/$DeadLetterQueue'
  busbar migrate dump before.jsonl orders --browse --url amqp://old.example.com`
	cmd.Flags().Bool("browse", false, "browse the named queues over standard AMQP 1.0, which works with other brokers")
	addRemoteFlags(cmd)
	return cmd
}

func dump(c *call) error {
	ctx, sources := c.cmd.Context(), c.args[1:]
	switch {
	case c.isOn("browse") && len(sources) == 0:
		return usagef("--browse needs the names of the queues, since AMQP cannot list them")
	case c.isOn("browse"):
		return c.saveMessages(func(to *lineCounter) error {
			return c.withAMQP(func(ctx context.Context, conn *client.Conn) error { return traffic.Browse(ctx, to, conn, sources) })
		})
	case c.given("virtual-host"):
		return usagef("--virtual-host needs --browse")
	}
	return c.saveMessages(func(to *lineCounter) error {
		response, err := c.client.Open(ctx, api.Request{Path: []string{"dump"}, Query: url.Values{"source": sources}})
		if err != nil {
			return interruptedOr(ctx, err)
		}
		to.bar.total, _ = strconv.ParseInt(response.Header.Get(admin.CountHintHeader), 10, 64) // only a hint
		return copyMessages(ctx, to, response)
	})
}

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
