package admin

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
)

// Traffic writes messages as a message file.
type Traffic struct {
	Dump func(ctx context.Context, to io.Writer, sources []core.Source, tab *budget.Tab) error
	// Recorder is nil unless the broker records.
	Recorder interface {
		Span() (first, next uint64, err error)
		Save(ctx context.Context, to io.Writer, from, end uint64, patterns []string) (gaps int, err error)
	}
}

// The headers that go with a message file.
const (
	// CountHintHeader says about how many messages a dump has.
	CountHintHeader = "Busbar-Count-Hint"
	// NextHeader is where the next request for the recording starts.
	NextHeader = "Busbar-Next"
	// GapsTrailer follows part of the recording, and counts the gaps in it.
	GapsTrailer = "Busbar-Gaps"
)

func (c *call) dump() error {
	sources, err := c.sourcesToDump()
	if err != nil {
		return err
	}
	count := 0
	for _, s := range sources {
		if info := s.Entity.Info(); s.Part == core.Main {
			count += info.Active + info.Scheduled
		} else {
			count += info.DeadLetters
		}
	}
	c.record("dump", "", fmt.Sprintf("sources: %q", c.query["source"]))
	c.writer.Header().Set(CountHintHeader, strconv.Itoa(count))
	c.streamMessages(func(to io.Writer) error { return c.Traffic.Dump(c.request.Context(), to, sources, &c.tab) })
	return nil
}

// sourcesToDump takes an entity for all that it holds: its dead letters and its subscriptions too.
func (c *call) sourcesToDump() (sources []core.Source, err error) {
	var entities []*core.Entity
	if !c.query.Has("source") {
		if err := c.check(core.RightListen, ""); err != nil {
			return nil, err
		}
		entities = append(append(entities, c.Broker.List(core.KindQueue)...), c.Broker.List(core.KindTopic)...)
	}
	added := map[core.Source]bool{}
	add := func(s core.Source) {
		if !added[s] {
			sources, added[s] = append(sources, s), true
		}
	}
	var addWhole func(e *core.Entity)
	addWhole = func(e *core.Entity) {
		if add(core.Source{Entity: e}); e.Spec().Kind != core.KindTopic {
			add(core.Source{Entity: e, Part: core.DeadLetters})
			return
		}
		for _, subscription := range e.Subscriptions() {
			addWhole(subscription)
		}
	}
	for _, e := range entities {
		addWhole(e)
	}
	for _, typed := range c.query["source"] {
		switch s, err := c.source(core.RightListen, typed); {
		case err != nil:
			return nil, err
		case s.Part == core.Main:
			addWhole(s.Entity)
		default:
			add(s)
		}
	}
	for _, s := range sources {
		if err := c.check(core.RightListen, s.Entity.Path()); err != nil {
			return nil, err
		}
	}
	return sources, nil
}

func (c *call) streamMessages(write func(io.Writer) error) {
	if err := write(c.beginDownload("application/jsonl", "messages.jsonl")); err != nil {
		c.Logger.Warn("a message file was cut short", "address", c.request.RemoteAddr, "error", err)
		panic(http.ErrAbortHandler) // so that the reply does not look whole
	}
}

func (c *call) recording() error {
	recorder := c.Traffic.Recorder
	if recorder == nil {
		return core.Errorf(core.NotAllowed, "the broker records nothing: it was started without --record")
	}
	_, next, err := recorder.Span()
	if err != nil {
		return err
	}
	from := next
	if c.query.Get("from") != "now" {
		if from, err = number[uint64](c, "from", 0, 0, math.MaxInt64); err != nil {
			return err
		}
	}
	if from > next {
		return core.Errorf(core.NotAllowed, "the recording has not come as far as %d: the broker has lost it, or its end", from)
	}
	// One who follows the recording asks many times a second, which would push all else out of the audit trail.
	if c.api.recordingReaders.isNews(c.grant.Name) || from == 0 || c.query.Get("from") == "now" {
		c.record("read recording", "", "")
	}
	c.writer.Header().Set(NextHeader, strconv.FormatUint(next, 10))
	c.writer.Header().Set("Trailer", GapsTrailer)
	c.streamMessages(func(to io.Writer) error {
		gaps, err := recorder.Save(c.request.Context(), to, from, next, showAll(c.query["entity"], expand))
		c.writer.Header().Set(GapsTrailer, strconv.Itoa(gaps))
		return err
	})
	return nil
}

// recentUsers tells who has not been seen in the last minute. The zero value is ready to use.
type recentUsers struct {
	mu    sync.Mutex
	since time.Time
	seen  map[string]bool
}

func (r *recentUsers) isNews(user string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > time.Minute {
		r.since, r.seen = time.Now(), map[string]bool{}
	}
	known := r.seen[user]
	r.seen[user] = true
	return !known
}
