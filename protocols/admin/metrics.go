package admin

import (
	"bufio"
	"net/http"
	"runtime/metrics"
	"strconv"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/bridge"
)

// MetricsPath is where metrics are. They are read at each scrape and written straight out, in Prometheus's text format. Its client
// library would first build and sort an object for each sample, of which a large broker has over 100,000.
const MetricsPath = "/metrics"

// entityMetrics name their values as measures does.
var entityMetrics = []struct {
	name, measure, help string
	on                  func(core.Kind) bool
}{
	{"messages_active", "active", "Messages held, including locked and deferred ones.", holdsMessages},
	{"messages_locked", "locked", "Messages that consumers have and have not settled.", holdsMessages},
	{"messages_scheduled", "scheduled", "Messages that wait for their scheduled time.", takesSends},
	{"dead_letters", "deadLetters", "Messages in the dead-letter queue.", holdsMessages},
	{"size_bytes", "bytes", "Bytes of messages. A topic's include its subscriptions'.", anyKind},
	{"consumers", "consumers", "Attached consumers.", holdsMessages},
	{"subscriptions", "subscriptions", "A topic's subscriptions, durable or not.", func(k core.Kind) bool { return k == core.KindTopic }},
	{"messages_in_total", "in", "Messages taken in.", anyKind},
	{"messages_out_total", "out", "Messages that left in any way.", holdsMessages},
	{"dead_lettered_total", "deadLettered", "Messages that became dead letters.", holdsMessages},
	{"expired_total", "expired", "Messages that expired.", holdsMessages},
	{"duplicates_total", "duplicates", "Messages dropped as duplicates.", takesSends},
}

func holdsMessages(k core.Kind) bool { return k != core.KindTopic }
func takesSends(k core.Kind) bool    { return k != core.KindSubscription }
func anyKind(core.Kind) bool         { return true }

func (c *call) metrics() error {
	out := exposition{Writer: bufio.NewWriterSize(c.begin(http.StatusOK, "text/plain; version=0.0.4; charset=utf-8"), 64<<10)}
	out.family("build_info", "The broker's version, as a label.")
	out.sample(labels("version", c.Version), 1)
	out.single("start_time_seconds", "When the broker started, since the epoch.", c.api.started.Unix())
	defer out.Flush() // fails only if the client has gone
	isManager := c.checkManager() == nil
	if isManager {
		c.writeMemoryMetrics(&out)
		out.single("panics_total", "Panics that cost a connection.", c.Panics.Count())
		writeRuntimeMetrics(&out)
	}
	if isManager && c.Node != nil {
		writeClusterMetrics(&out, c.Node.Status())
	}
	if c.Broker == nil {
		return nil
	}
	out.single("accepting_sends", "1 unless the disk is full or has failed.", oneIf(c.Broker.Status().Refusal == nil))
	if isManager {
		c.writeBrokerMetrics(&out)
		c.writeBridgeMetrics(&out)
	}
	c.writeEntityMetrics(&out)
	return nil
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

func (c *call) writeBrokerMetrics(out *exposition) {
	s := c.Broker.Status()
	out.single("connections", "Open connections, those of bridges included.", int64(c.Provider.ConnectionCount()))
	out.single("messages_in_total", "Copies of messages that any queue or subscription took in.", int64(s.In))
	out.single("messages_out_total", "Copies of messages that left one in any way.", int64(s.Out))
	out.single("dead_lettered_total", "Messages that became dead letters.", int64(s.DeadLettered))
	out.single("expired_total", "Messages that expired.", int64(s.Expired))
	out.single("duplicates_total", "Messages dropped as duplicates.", int64(s.Duplicates))
	out.single("log_flushes_total", "Batches written to the log.", int64(s.Flushes))
	out.single("log_written_bytes_total", "Bytes written to the log.", int64(s.LoggedBytes))
}

func (c *call) writeBridgeMetrics(out *exposition) {
	bridges := c.Bridges.List()
	for _, m := range []struct {
		name, help string
		of         func(bridge.Status) int64
	}{
		{"running", "1 while messages cross as they come.", func(s bridge.Status) int64 { return oneIf(s.State == bridge.Running) }},
		{"moved_total", "Messages that the target confirmed.", func(s bridge.Status) int64 { return s.Moved }},
		{"set_aside_total", "Messages that could not cross.", func(s bridge.Status) int64 { return s.SetAside }},
		{"failures_total", "Attempts that failed.", func(s bridge.Status) int64 { return s.Failures }},
	} {
		out.family("bridge_"+m.name, m.help)
		for _, status := range bridges {
			out.sample(labels("name", status.Name), m.of(status))
		}
	}
}

func writeRuntimeMetrics(out *exposition) {
	read := []metrics.Sample{{Name: "/sched/goroutines:goroutines"}, {Name: "/gc/cycles/total:gc-cycles"}}
	metrics.Read(read)
	out.single("goroutines", "Goroutines in the process.", int64(read[0].Value.Uint64()))
	out.single("gc_cycles_total", "Garbage collections.", int64(read[1].Value.Uint64()))
}

func (c *call) writeEntityMetrics(out *exposition) {
	type row struct {
		labels string
		info   core.Info
	}
	rows := make([][]row, len(kinds))
	for _, kind := range kinds {
		rows[kind] = showAll(c.visible(kind), func(e *core.Entity) row {
			if spec := e.Spec(); kind == core.KindSubscription {
				return row{labels("kind", kind.String(), "topic", spec.Topic, "name", spec.Name), e.Info()}
			}
			return row{labels("kind", kind.String(), "name", e.Path()), e.Info()}
		})
	}
	for _, m := range entityMetrics {
		out.family("entity_"+m.name, m.help)
		measure := measures[m.measure]
		for _, kind := range kinds {
			for i := 0; m.on(kind) && i < len(rows[kind]); i++ {
				out.sample(rows[kind][i].labels, measure(&rows[kind][i].info))
			}
		}
	}
}

// exposition writes metrics. Its writer keeps the first error.
type exposition struct {
	*bufio.Writer
	name string
}

// family starts a metric, which is a counter if its name says so.
func (e *exposition) family(name, help string) {
	kind := "gauge"
	if e.name = "busbar_" + name; strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	_, _ = e.WriteString("# HELP " + e.name + " " + help + "\n# TYPE " + e.name + " " + kind + "\n")
}

func (e *exposition) sample(labels string, value int64) {
	line := append(append(append(e.AvailableBuffer(), e.name...), labels...), ' ')
	_, _ = e.Write(append(strconv.AppendInt(line, value, 10), '\n'))
}

func (e *exposition) single(name, help string, value int64) {
	e.family(name, help)
	e.sample("", value)
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// labels takes names and values in turn.
func labels(pairs ...string) string {
	written := make([]string, 0, 3)
	for i := 0; i < len(pairs); i += 2 {
		written = append(written, pairs[i]+`="`+labelEscaper.Replace(pairs[i+1])+`"`)
	}
	return "{" + strings.Join(written, ",") + "}"
}
