package admin

import (
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/admin/scalar"
	"github.com/busbar-mq/busbar/sqlfilter"
)

// refusal is an error that only HTTP has.
type refusal struct {
	status     int
	code, text string
}

func (r *refusal) Error() string { return r.text }

var refusals = map[core.Code]refusal{
	core.Invalid:         {status: http.StatusBadRequest, code: "invalid"},
	core.Unauthorized:    {status: http.StatusForbidden, code: "forbidden"},
	core.NotFound:        {status: http.StatusNotFound, code: "not-found"},
	core.Deleted:         {status: http.StatusNotFound, code: "not-found"},
	core.MessageNotFound: {status: http.StatusNotFound, code: "not-found"},
	core.Exists:          {status: http.StatusConflict, code: "exists"},
	core.InUse:           {status: http.StatusConflict, code: "conflict"},
	core.NotAllowed:      {status: http.StatusConflict, code: "conflict"},
	core.Disabled:        {status: http.StatusConflict, code: "conflict"},
	core.TooLarge:        {status: http.StatusRequestEntityTooLarge, code: "too-large"},
	core.OverLimit:       {status: http.StatusInsufficientStorage, code: "over-limit"},
}

// failure is an error as the caller gets it.
type failure struct {
	Error  string `json:"error,omitempty"`
	Code   string `json:"code,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

func (c *call) failureOf(err error) (status int, f failure) {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status, failure{Error: r.text, Code: r.code}
	}
	if syntax, ok := errors.AsType[*sqlfilter.Error](err); ok {
		return http.StatusBadRequest, failure{err.Error(), "invalid", syntax.Line, syntax.Column}
	}
	if r, ok := refusals[core.CodeOf(err)]; ok {
		return r.status, failure{Error: err.Error(), Code: r.code}
	}
	c.Logger.Error("an API request failed", "method", c.request.Method, "route", c.request.Pattern, "error", err)
	return http.StatusInternalServerError, failure{Error: err.Error(), Code: "internal"}
}

func (c *call) refuse(err error) {
	status, f := c.failureOf(err)
	_ = c.reply(status, f) // it holds only text and numbers
}

func (c *call) reply(status int, body any) error {
	// An encoder writes once, and only if it succeeds. Unlike json.Marshal, it makes no second copy.
	return json.NewEncoder(writerFunc(func(encoded []byte) (int, error) {
		_, _ = c.begin(status, "application/json").Write(encoded) // fails only if the client has gone
		return len(encoded), nil
	})).Encode(body)
}

type writerFunc func([]byte) (int, error)

func (write writerFunc) Write(data []byte) (int, error) { return write(data) }

// answer replies with the outcome of a call that can fail.
func (c *call) answer(body any, err error) error {
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, body)
}

func (c *call) noContent() error {
	c.writer.WriteHeader(http.StatusNoContent)
	return nil
}

// begin starts a reply and returns the writer of its body.
func (c *call) begin(status int, contentType string) io.Writer {
	c.writer.Header().Set("Content-Type", contentType)
	c.writer.WriteHeader(status)
	return Patient(c.writer)
}

// beginDownload is begin for a file, which no browser will show.
func (c *call) beginDownload(contentType, name string) io.Writer {
	c.writer.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	return c.begin(http.StatusOK, contentType)
}

type instant = scalar.Instant
