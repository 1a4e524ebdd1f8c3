package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/message"
)

const (
	defaultPeekSize                = 50
	defaultBodyLimit, maxBodyLimit = 4096, 1 << 20
	// A page ends once it shows this many bytes.
	maxPageBytes = 4 << 20
	// downloadRoom bounds a structured body that is downloaded as JSON.
	downloadRoom = 16 << 20
)

type messagePage struct {
	Items []messageView `json:"items"`
	Next  uint64        `json:"next,omitempty"`
	Last  uint64        `json:"last"`
}

func (c *call) peek() error {
	source, err := c.source(core.RightListen, c.request.PathValue("source"))
	from, fromErr := number[uint64](c, "from", 0, 0, math.MaxInt64)
	limit, limitErr := number(c, "limit", defaultPeekSize, 1, maxPageSize)
	bodyLimit, bodyErr := c.bodyLimit()
	if err := cmp.Or(err, fromErr, limitErr, bodyErr); err != nil {
		return err
	}
	got, err := source.Peek(&c.tab, from, limit, c.query.Get("session"))
	if err != nil {
		return err
	}
	page := messagePage{Items: []messageView{}, Last: source.LastSequence()}
	for i, bytes := 0, 0; i < len(got) && bytes < maxPageBytes; i++ {
		view, shown := c.viewMessage(got[i], bodyLimit)
		page.Items, bytes, from = append(page.Items, view), bytes+shown, view.Sequence+1
	}
	if len(got) > 0 { // a short page may have been cut by its size
		c.tab.Set(maxPageBytes) // only the page is still needed
		if got, err = source.Peek(&c.tab, from, 1, c.query.Get("session")); len(got) > 0 {
			page.Next = got[0].Sequence
		}
	}
	return c.answer(page, err)
}

func (c *call) bodyLimit() (int, error) {
	return number(c, "bodyLimit", defaultBodyLimit, 0, maxBodyLimit)
}

// stored returns one message that the caller may read.
func (c *call) stored(path string, sequence uint64) (core.Retrieved, error) {
	source, err := c.source(core.RightListen, path)
	if err != nil {
		return core.Retrieved{}, err
	}
	got, err := source.Peek(&c.tab, sequence, 1, "")
	if err != nil {
		return core.Retrieved{}, err
	}
	if len(got) == 0 || got[0].Sequence != sequence {
		return core.Retrieved{}, core.Errorf(core.MessageNotFound, "%s has no message with sequence number %d", source, sequence)
	}
	return got[0], nil
}

// message returns the one that the request's path names.
func (c *call) message() (core.Retrieved, error) {
	sequence, err := strconv.ParseUint(c.request.PathValue("sequence"), 10, 63)
	if err != nil {
		return core.Retrieved{}, invalid("%.64q is not a sequence number; write a slash in a name as ~ or %%2F", c.request.PathValue("sequence"))
	}
	return c.stored(c.request.PathValue("source"), sequence)
}

func (c *call) showMessage() error {
	got, err := c.message()
	bodyLimit, bodyErr := c.bodyLimit()
	if err := cmp.Or(err, bodyErr); err != nil {
		return err
	}
	view, _ := c.viewMessage(got, bodyLimit)
	return c.reply(http.StatusOK, view)
}

func (c *call) downloadBody() error {
	got, err := c.message()
	if err != nil {
		return err
	}
	content, extension := wholeBody(got.Data)
	c.writer.Header().Set("Content-Length", strconv.Itoa(len(content)))
	// The message's own content type and the entity's name are a sender's words, so neither is used.
	file := c.beginDownload("application/octet-stream", fmt.Sprintf("message-%d.%s", got.Sequence, extension))
	_, _ = file.Write(content) // fails only if the client has gone
	return nil
}

// wholeBody falls back on the AMQP encoding of a message that is malformed, or too large as JSON.
func wholeBody(raw []byte) (content []byte, extension string) {
	var m message.Message
	if m.Parse(raw) != nil {
		return raw, "amqp"
	}
	switch b := bodyOf(&m); {
	case b.value != nil:
		v := viewer{room: downloadRoom}
		if encoded, err := json.Marshal(v.value(b.value, 0)); err == nil && !v.truncated {
			return encoded, "json"
		}
		return raw, "amqp"
	case b.kind == "text":
		return b.data, "txt"
	default:
		return b.data, "bin"
	}
}
