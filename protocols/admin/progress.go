package admin

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/busbar-mq/busbar/core"
)

// progress is a line of the reply to long work.
type progress struct {
	Done     int  `json:"done"`
	Total    int  `json:"total"`
	Finished bool `json:"finished,omitempty"`
	failure
}

// job is long work on messages.
type job struct {
	action, detail string
	source         core.Source
	// total is an estimate.
	total int
	step  core.Step
}

// run works until the job is done or the client leaves. A failure before anything
// has been done or said is an ordinary refusal.
func (c *call) run(j job) error {
	var (
		state = progress{Total: j.total}
		lines *json.Encoder
	)
	for {
		done, more, err := j.step()
		state.Done += done
		if err != nil && lines == nil && done == 0 {
			return err
		}
		if lines == nil {
			lines = json.NewEncoder(c.begin(http.StatusOK, "application/x-ndjson"))
		}
		outcome := ""
		switch state.Total = max(state.Total, state.Done); {
		case err != nil:
			_, state.failure = c.failureOf(err)
			outcome = ", and then failed"
		case !more:
			state.Total, state.Finished = state.Done, true
		case c.request.Context().Err() == nil && lines.Encode(state) == nil && http.NewResponseController(c.writer).Flush() == nil:
			continue
		default:
			outcome = ", and then the client left"
		}
		c.record(j.action, pathOf(j.source), fmt.Sprintf("messages: %d%s%s", state.Done, j.detail, outcome))
		_ = lines.Encode(state) // fails only if the client has gone
		return nil
	}
}
