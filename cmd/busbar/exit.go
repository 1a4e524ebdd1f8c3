package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/spf13/cobra"

	api "github.com/busbar-mq/busbar/protocols/admin/client"
	"github.com/busbar-mq/busbar/protocols/amqp/client"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

// The exit statuses, which scripts rely on.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitNotFound    = 3
	exitRefused     = 4
	exitUnreachable = 5
	exitDamaged     = 6
)

// failure is an error with its exit status.
type failure struct {
	status int
	error
}

func (f failure) Unwrap() error { return f.error }

func usagef(format string, args ...any) error { return failure{exitUsage, fmt.Errorf(format, args...)} }

// asUsage blames the command line for an error, if there is one.
func asUsage(err error) error {
	if err == nil {
		return nil
	}
	return failure{exitUsage, err}
}

// exitStatus takes an error without a status for cobra's: one about the command line.
func exitStatus(err error) int {
	if f, ok := errors.AsType[failure](err); ok {
		return f.status
	}
	return exitUsage
}

// giveStatuses makes sure that whatever goes wrong once a command runs has a status.
func giveStatuses(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			err := run(cmd, args)
			if err == nil || is[failure](err) {
				return err
			}
			return failure{exitFailed, err}
		}
	}
	for _, child := range cmd.Commands() {
		giveStatuses(child)
	}
}

// refusalStatuses holds those of the API's codes and AMQP's conditions that are more than a refusal.
var refusalStatuses = map[string]int{
	"invalid": exitUsage, frame.CondInvalidField: exitUsage,
	"internal": exitFailed, frame.CondInternalError: exitFailed,
	"not-found": exitNotFound, frame.CondNotFound: exitNotFound,
	"no-leader": exitUnreachable,
}

// statusOf returns the exit status for an error from talking to a broker.
func statusOf(err error) int {
	if f, ok := errors.AsType[failure](err); ok {
		return f.status
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return cmp.Or(refusalStatuses[refusal.Code], exitRefused)
	}
	if refusal, ok := errors.AsType[*frame.Error](err); ok {
		return cmp.Or(refusalStatuses[refusal.Condition], exitRefused)
	}
	switch {
	case errors.Is(err, client.ErrURL):
		return exitUsage
	case errors.Is(err, client.ErrLogin), errors.Is(err, client.ErrTLSOnly):
		return exitRefused
	case is[*api.Unreachable](err), is[*net.OpError](err), is[*tls.CertificateVerificationError](err), errors.Is(err, io.ErrUnexpectedEOF):
		return exitUnreachable
	}
	return exitFailed
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// advise turns an error from talking to a broker into one that says what to do, with its exit status.
// Part of its text may be the broker's, so that is made safe to print.
func advise(err error) error {
	if err == nil {
		return nil
	}
	status := statusOf(err)
	op, isNetwork := errors.AsType[*net.OpError](err)
	refusal, isRefusal := errors.AsType[*api.Error](err)
	switch {
	case isNetwork && op.Op == "dial" && op.Addr != nil:
		err = fmt.Errorf(`no broker answers at %s (%w): start one with "busbar serve", or name another with --url`, op.Addr, op.Err)
	case errors.Is(err, client.ErrLogin), isRefusal && refusal.Code == "unauthenticated":
		err = fmt.Errorf("%w; check the user and password in --url amqp://user:password@host:port", err)
	case is[x509.UnknownAuthorityError](err):
		err = fmt.Errorf(`%w; name its authority with --ca ("busbar cert" prints that of a Busbar)`, err)
	}
	return failure{status, errors.New(printable(err.Error()))}
}

// errInterrupted takes the place of whatever an interrupt made fail.
var errInterrupted = errors.New("interrupted")

func interruptedOr(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	return err
}
