package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/amqp/client"
	"github.com/busbar-mq/busbar/server/config"
)

const (
	sendWindow  = 1000
	maxSendSize = 1 << 30
	maxTTL      = math.MaxUint32 * time.Millisecond
)

type sendOptions struct {
	broker                 brokerFlags
	to                     client.Destination
	properties             []string
	count                  int
	priority               uint8
	ttl, timeout           time.Duration
	persistent, bytes      bool
	subject, correlationID string
}

func newSendCommand() *cobra.Command {
	var o sendOptions
	cmd := &cobra.Command{
		Use:   "send DESTINATION [TEXT...]",
		Short: "Send a message",
		Long: `Send a message to a queue or topic, and wait until the broker confirms it.

The body is TEXT, or else standard input. JMS reads it as a TextMessage, or as a
BytesMessage if it is not UTF-8.`,
		Example: `  busbar send orders "hello"
  busbar send --topic prices --property region=north < price.json`,
		Args:              cobra.MatchAll(needDestination, noDetachedPersistence),
		ValidArgsFunction: completeSource,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.to.Address = config.ExpandName(args[0])
			draft, err := o.draft()
			if err != nil {
				return err
			}
			body, err := readBody(cmd.Context(), args[1:], cmd.InOrStdin())
			if err != nil {
				return err
			}
			o.setBody(draft, body)
			if err := o.send(cmd.Context(), draft); err != nil {
				return advise(err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "sent %s to %s\n", plural(o.count, "message"), oneLine(o.to.Address))
			return err
		},
	}
	o.broker.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.to.Topic, "topic", false, "the destination is a topic, not a queue")
	flags.StringArrayVarP(&o.properties, "property", "p", nil, "a property, "+typedHelp)
	flags.IntVarP(&o.count, "count", "n", 1, "how many copies to send")
	flags.Uint8Var(&o.priority, "priority", message.DefaultPriority, "from 0 to 9; higher goes first")
	flags.Func("ttl", "the message expires after this `DURATION` (default never)", func(typed string) (err error) {
		o.ttl, err = config.Spelling{}.ReadAnyDuration("ttl", typed) // unlike DurationVar, this takes days
		return err
	})
	flags.BoolVar(&o.persistent, "persistent", true, "have the broker store the message before it confirms")
	flags.BoolVar(&o.bytes, "bytes", false, "send a BytesMessage even if the body is text")
	flags.StringVar(&o.subject, "type", "", "the JMSType")
	flags.StringVar(&o.correlationID, "correlation-id", "", "the JMSCorrelationID")
	flags.DurationVar(&o.timeout, "timeout", brokerTimeout, "how long to wait for the broker at each step")
	return cmd
}

func readBody(ctx context.Context, words []string, stdin io.Reader) ([]byte, error) {
	if len(words) > 0 {
		return []byte(strings.Join(words, " ")), nil
	}
	body, err := abandonable(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(stdin, maxSendSize+1)) })
	if len(body) > maxSendSize {
		return nil, errors.New("the body is larger than 1 GiB")
	}
	return body, err
}

// draft checks the flags and returns the message, as yet without a body.
func (o *sendOptions) draft() (*message.Draft, error) {
	switch {
	case o.count < 1:
		return nil, usagef("--count must be at least 1")
	case o.priority > message.MaxPriority:
		return nil, usagef("--priority must be from 0 to 9")
	case o.ttl != 0 && o.ttl < time.Millisecond || o.ttl > maxTTL:
		return nil, usagef("--ttl must be from 1ms to 49 days")
	case o.timeout <= 0:
		return nil, usagef("--timeout must be above zero")
	}
	draft := &message.Draft{Header: &message.Header{Durable: o.persistent, Priority: o.priority, TTL: uint32(o.ttl.Milliseconds())}}
	for field, text := range map[message.Field]string{message.To: o.to.Address, message.Subject: o.subject, message.CorrelationID: o.correlationID} {
		if !utf8.ValidString(text) {
			return nil, usagef("%q is not UTF-8", text)
		} else if text != "" {
			draft.Fields[field] = encoding.String(text)
		}
	}
	properties, err := parseValues("property", o.properties)
	for _, property := range properties {
		draft.Properties = append(draft.Properties, message.Entry{Key: property.name, Value: property.forAMQP()})
	}
	return draft, err
}

func (o *sendOptions) setBody(draft *message.Draft, body []byte) {
	if !o.bytes && utf8.Valid(body) {
		draft.Annotations = message.JMSAnnotations(o.to.Topic, message.JMSTextMessage)
		draft.BodyType, draft.Body = encoding.DescValue, encoding.AppendString(nil, body)
		return
	}
	draft.Annotations = message.JMSAnnotations(o.to.Topic, message.JMSBytesMessage)
	draft.Fields[message.ContentType] = encoding.Symbol(message.ContentTypeBytes)
	draft.BodyType, draft.Body = encoding.DescData, encoding.AppendBinary(nil, body)
}

func (o *sendOptions) send(ctx context.Context, draft *message.Draft) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(o.timeout, func() { cancel(noAnswer(o.timeout)) })
	defer watchdog.Stop()

	conn, err := o.broker.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx) // what was confirmed is safe, however the close goes
	defer context.AfterFunc(ctx, conn.Abort)()
	sender, err := conn.NewSender(ctx, o.to, sendWindow)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	var raw []byte
	for n := 0; n < o.count && err == nil; n++ {
		now := time.Now()
		draft.Fields[message.MessageID] = encoding.String("ID:" + rand.Text())
		draft.Fields[message.CreationTime] = encoding.AppendTimestamp(nil, now.UnixMilli())
		if o.ttl > 0 {
			draft.Fields[message.AbsoluteExpiryTime] = encoding.AppendTimestamp(nil, now.Add(o.ttl).UnixMilli())
		}
		raw = draft.Append(raw[:0])
		err = sender.Send(ctx, raw)
		watchdog.Reset(o.timeout)
	}
	if err == nil {
		err = sender.Wait(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w; %d of %s confirmed", cmp.Or(context.Cause(ctx), err), sender.Confirmed(), plural(o.count, "message"))
	}
	return nil
}
