// Package admin serves the JSON API that openapi.yaml describes, and Prometheus metrics.
// The command line and the console are its clients.
package admin

import (
	"cmp"
	_ "embed" // for the description
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/admin/audit"
	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/bridge"
	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/protocols/watch"
	"github.com/busbar-mq/busbar/wal/replicated"
)

//go:embed openapi.yaml
var description []byte

// Spelling reads and writes values as the configuration file does. Its errors are the caller's mistakes.
type Spelling interface {
	ShowProperties(core.Kind, core.Properties) map[string]any
	ReadProperties(kind core.Kind, base core.Properties, given map[string]any) (core.Properties, error)
	ReadName(kind core.Kind, typed string) (string, error)
	ReadDuration(key, typed string) (time.Duration, error)
	ShowDuration(time.Duration) string
}

// Options say what an API serves. Broker, Provider, Bridges and Spelling are required.
type Options struct {
	// Watchers see the messages that are sent, and may step in.
	Watchers watch.Watchers
	// Migration is nil unless the broker has a target.
	Migration *Migration
	// TestControls is nil unless the broker allows them.
	TestControls *TestControls
	Traffic      Traffic

	Broker   *core.Broker
	Provider *jms.Provider
	Bridges  *bridge.Manager
	Spelling Spelling
	// Node is set in a cluster. Without a Broker, the API stands by for the one of the leader.
	Node *replicated.Node
	// Authority checks each request. If it is nil, anyone may do anything.
	Authority *auth.Authority
	Audit     *audit.Trail
	Logger    *slog.Logger
	// Budget and Panics, unless nil, are shown in the status and the metrics.
	Budget *budget.Budget
	Panics *socket.Panics
	Export Exporter
	// Defaults gives the properties that a new entity starts from.
	Defaults func(core.Spec) core.Properties

	Version, Namespace string
	// InMemory says that the broker has no data folder.
	InMemory bool
	// MaxMessageSize is the broker's limit in bytes, or 0 if it has none below the API's own.
	MaxMessageSize int64
}

// API is the handler of the paths that Wants accepts.
type API struct {
	options Options
	mux     *http.ServeMux
	started time.Time

	// serving is read-locked by each request, so that Close can wait for them.
	serving sync.RWMutex
	closed  bool
	// updating keeps one merge from undoing another.
	updating sync.Mutex
	backups  atomic.Int32 // under way

	recordingReaders recentUsers
}

// A route is one operation. Its function writes the reply, or returns an error before it has begun to.
type route struct {
	method, path string
	serve        func(*call) error
	// parameters are those that its query may have.
	parameters []string
}

func routes() []route {
	const (
		queue        = "/api/queues/{queue}"
		topic        = "/api/topics/{topic}"
		subscription = topic + "/subscriptions/{subscription}"
		rule         = subscription + "/rules/{rule}"
		source       = "/api/messages/{source}"
	)
	paging := []string{"search", "skip", "limit"}
	listing := append([]string{"having", "sort"}, paging...)
	all := []route{
		{"GET", descriptionPath, (*call).describe, nil},
		{"GET", "/api/status", (*call).status, nil},
		{"GET", "/api/counts", (*call).liveCounts, []string{"queue", "topic", "subscription"}},
		{"GET", "/api/properties", (*call).listProperties, nil},

		{"GET", "/api/queues", lists(core.KindQueue), listing},
		{"GET", "/api/topics", lists(core.KindTopic), listing},
		{"GET", "/api/subscriptions", lists(core.KindSubscription), listing},
		{"GET", topic + "/subscriptions", (*call).listSubscriptions, listing},
		{"POST", "/api/queues", creates(core.KindQueue), nil},
		{"POST", "/api/topics", creates(core.KindTopic), nil},
		{"POST", topic + "/subscriptions", creates(core.KindSubscription), nil},

		{"GET", subscription + "/rules", (*call).listRules, paging},
		{"POST", subscription + "/rules", (*call).addRule, nil},
		{"GET", rule, (*call).showRule, nil},
		{"PATCH", rule, (*call).updateRule, nil},
		{"DELETE", rule, (*call).removeRule, nil},

		{"POST", queue + "/send", (*call).send, nil},
		{"POST", topic + "/send", (*call).send, nil},
		{"GET", source, (*call).peek, []string{"from", "limit", "session", "bodyLimit"}},
		{"GET", source + "/{sequence}", (*call).showMessage, []string{"bodyLimit"}},
		{"GET", source + "/{sequence}/body", (*call).downloadBody, nil},
		{"POST", source + "/purge", (*call).purge, nil},
		{"POST", source + "/remove", (*call).remove, nil},
		{"POST", source + "/resubmit", (*call).resubmit, nil},

		{"POST", topic + "/explain", (*call).explainRouting, paging},
		{"POST", "/api/explain", (*call).explainRule, nil},
		{"GET", "/api/topology", (*call).topology, []string{"focus", "search", "limit"}},

		{"GET", "/api/connections", forManagers((*call).listConnections), paging},
		{"GET", "/api/audit", forManagers((*call).listAudit), []string{"before", "search", "limit"}},
		{"GET", "/api/export", forManagers((*call).export), []string{"format", "secrets"}},
		{"GET", "/api/backup", forManagers((*call).backup), nil},
		{"GET", ClusterPath, inCluster((*call).showCluster), nil},
		{"POST", ClusterPath + "/handover", forManagers((*call).handOver), nil},
		{"DELETE", ClusterPath + "/nodes/{node}", inCluster((*call).removeNode), nil},
		{"GET", "/api/migration", forManagers((*call).showMigration), nil},
		{"DELETE", "/api/migration", forManagers((*call).clearMigration), nil},
		{"GET", "/api/dump", (*call).dump, []string{"source"}},
		{"GET", "/api/recording", forManagers((*call).recording), []string{"from", "entity"}},
		// A bridge can reach any entity.
		{"GET", BridgesPath, forManagers((*call).listBridges), nil},
		{"POST", BridgesPath, forManagers((*call).createBridge), nil},
		{"GET", BridgesPath + "/{bridge}", forManagers((*call).showBridge), nil},
		{"DELETE", BridgesPath + "/{bridge}", forManagers((*call).deleteBridge), nil},
	}
	for _, entity := range []string{queue, topic, subscription} {
		all = append(all,
			route{"GET", entity, (*call).showEntity, nil},
			route{"PATCH", entity, (*call).updateEntity, nil},
			route{"DELETE", entity, (*call).deleteEntity, nil})
	}
	return append(all, testRoutes()...)
}

const descriptionPath = "/api/openapi.yaml"

// New returns the API.
func New(o Options) *API {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Defaults == nil {
		o.Defaults = func(core.Spec) core.Properties { return core.Properties{} }
	}
	a := &API{options: o, mux: http.NewServeMux(), started: time.Now()}
	byPath := map[string]map[string]route{}
	for _, r := range append(routes(), route{"GET", MetricsPath, (*call).metrics, nil}) {
		if byPath[r.path] == nil {
			byPath[r.path] = map[string]route{}
		}
		byPath[r.path][r.method] = r
	}
	for path, byMethod := range byPath {
		a.handle(path, func(c *call) error { return c.dispatch(byMethod) })
	}
	a.handle("/", func(c *call) error {
		return core.Errorf(core.NotFound, "the API has no path %.300q; write a slash in a name as ~ or %%2F, and see %s", c.request.URL.Path, descriptionPath)
	})
	return a
}

// Wants reports whether a request is for the API.
func Wants(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/api/") || r.URL.Path == MetricsPath
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	a.mux.ServeHTTP(w, r)
}

// Close waits for the requests under way, whose connections should have been closed, and refuses later ones.
func (a *API) Close() {
	a.serving.Lock()
	defer a.serving.Unlock()
	a.closed = true
}

func (a *API) handle(pattern string, serve func(*call) error) {
	a.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		a.serving.RLock()
		defer a.serving.RUnlock()
		c := &call{Options: &a.options, api: a, writer: w, request: r}
		c.tab.Account = budget.AccountOf(r.Context())
		defer c.tab.Set(0)
		var err error
		switch {
		case a.closed:
			err = &refusal{http.StatusServiceUnavailable, "internal", "the broker is stopping"}
		case a.options.Broker == nil && needsBroker(pattern):
			err = errNoLeader
		case pattern != descriptionPath:
			err = c.authenticate()
		}
		if err == nil {
			err = serve(c)
		}
		if err != nil {
			c.refuse(err)
		}
	})
}

func (c *call) dispatch(byMethod map[string]route) error {
	r, known := byMethod[c.request.Method]
	if !known {
		allowed := strings.Join(slices.Sorted(maps.Keys(byMethod)), ", ")
		c.writer.Header().Set("Allow", allowed)
		return &refusal{http.StatusMethodNotAllowed, "invalid", "this path takes only " + allowed}
	}
	if err := c.readQuery(r.parameters); err != nil {
		return err
	}
	return r.serve(c)
}

func (c *call) describe() error {
	_, _ = c.begin(http.StatusOK, "application/yaml").Write(description) // fails only if the client has gone
	return nil
}
