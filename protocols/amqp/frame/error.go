package frame

import (
	"fmt"

	"github.com/busbar-mq/busbar/core/encoding"
)

// The error conditions of the standard.
const (
	CondInternalError         = "amqp:internal-error"
	CondNotFound              = "amqp:not-found"
	CondUnauthorizedAccess    = "amqp:unauthorized-access"
	CondDecodeError           = "amqp:decode-error"
	CondResourceLimitExceeded = "amqp:resource-limit-exceeded"
	CondNotAllowed            = "amqp:not-allowed"
	CondInvalidField          = "amqp:invalid-field"
	CondNotImplemented        = "amqp:not-implemented"
	CondResourceLocked        = "amqp:resource-locked"
	CondPreconditionFailed    = "amqp:precondition-failed"
	CondResourceDeleted       = "amqp:resource-deleted"
	CondIllegalState          = "amqp:illegal-state"
	CondFrameSizeTooSmall     = "amqp:frame-size-too-small"
	CondConnectionForced      = "amqp:connection:forced"
	CondFramingError          = "amqp:connection:framing-error"
	CondErrantLink            = "amqp:session:errant-link"
	CondHandleInUse           = "amqp:session:handle-in-use"
	CondUnattachedHandle      = "amqp:session:unattached-handle"
	CondDetachForced          = "amqp:link:detach-forced"
	CondTransferLimitExceeded = "amqp:link:transfer-limit-exceeded"
	CondMessageSizeExceeded   = "amqp:link:message-size-exceeded"
	CondLinkStolen            = "amqp:link:stolen"
	CondTransactionUnknownID  = "amqp:transaction:unknown-id"
	CondTransactionRollback   = "amqp:transaction:rollback"
)

// Error is the reason that a detach, end, close or rejection gives.
type Error struct {
	Condition   string
	Description string
	Info        Fields
}

// Errorf returns an Error with a formatted description.
func Errorf(condition, format string, args ...any) *Error {
	return &Error{Condition: condition, Description: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Description == "" {
		return e.Condition
	}
	return e.Description + " (" + e.Condition + ")"
}

func (e *Error) decode(b []byte) error {
	var r reader
	r.open(b, encoding.DescError, "error")
	e.Condition = r.text(r.required("condition"))
	e.Description = r.text("description")
	e.Info = r.fields("info")
	return r.err
}

func (e *Error) append(dst []byte) []byte {
	if e == nil {
		return encoding.AppendNull(dst)
	}
	dst, start := beginComposite(dst, encoding.DescError)
	dst = encoding.AppendSymbol(dst, e.Condition)
	dst = appendStringOrNull(dst, e.Description)
	dst = e.Info.append(dst)
	return encoding.EndList(dst, start, 3)
}
