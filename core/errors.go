package core

import (
	"errors"
	"fmt"

	"github.com/busbar-mq/busbar/core/budget"
)

// Code classifies an Error, so that each protocol can report it in its own terms.
type Code uint8

// The reasons for which the broker refuses something.
const (
	// Internal is a failure of the broker or its storage.
	Internal Code = iota
	// NotFound means that the entity does not exist.
	NotFound
	// Deleted means that the entity was deleted while in use.
	Deleted
	// InUse means that someone else has what was asked for.
	InUse
	// OverLimit means that a limit or the disk has been reached.
	OverLimit
	// TooLarge means that a message is larger than its taker allows.
	TooLarge
	// NotAllowed means that the entity cannot be used that way.
	NotAllowed
	// Invalid means that the request itself is wrong.
	Invalid
	// Exists means that the name is taken.
	Exists
	// Disabled means that the entity has been switched off for that use.
	Disabled
	// Unauthorized means that the client has not shown the right to do that.
	Unauthorized
	// LockLost means that a message's timed lock has expired or been settled.
	LockLost
	// SessionLockLost means that the client does not hold the session.
	SessionLockLost
	// SessionBusy means that another consumer holds the session.
	SessionBusy
	// MessageNotFound means that no suitable message has that sequence number.
	MessageNotFound
	// Timeout means that a wait ended with nothing.
	Timeout
)

// Error is a refusal, in words meant for the client's user.
type Error struct {
	Code Code
	Text string
}

func (e *Error) Error() string { return e.Text }

// Errorf returns an Error with formatted text.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Text: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of an Error, OverLimit for a want of memory, and Internal for any other error.
func CodeOf(err error) Code {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	if _, ok := errors.AsType[*budget.Error](err); ok {
		return OverLimit
	}
	return Internal
}
