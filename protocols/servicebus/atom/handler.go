// Package atom serves the admin API of Azure Service Bus: Atom entries and feeds, over HTTP,
// that describe queues, topics, subscriptions and rules. It translates them to and from the core.
package atom

import (
	"cmp"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/admin/audit"
	"github.com/busbar-mq/busbar/protocols/auth"
)

// Options say what a handler serves. Broker is required.
type Options struct {
	Broker *core.Broker
	// Authority checks each request's token. If it is nil, anyone may do anything.
	Authority *auth.Authority
	Audit     *audit.Trail
	Logger    *slog.Logger
	// Namespace is the name that $namespaceinfo reports. The default is busbar.
	Namespace string
}

type handler struct {
	Options
	started time.Time
}

// NewHandler returns the API. It expects to be given whole paths, which no mux has cleaned.
func NewHandler(options Options) http.Handler {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Namespace = cmp.Or(options.Namespace, "busbar")
	return &handler{Options: options, started: time.Now()}
}

// Wants reports whether r is meant for this API. Its path cannot tell, since any path may be a queue's.
func Wants(r *http.Request) bool { return queryValue(r, "api-version") != "" }

// An operation returns its reply, or an error to be reported in Azure's form.
type operation func(*handler, *request) (reply, error)

var operations = map[resourceKind]map[string]operation{
	oneEntity: {
		http.MethodGet:    (*handler).getQueueOrTopic,
		http.MethodPut:    (*handler).putEntity,
		http.MethodDelete: (*handler).deleteEntity,
	},
	oneSubscription: {
		http.MethodGet:    (*handler).getEntity,
		http.MethodPut:    (*handler).putEntity,
		http.MethodDelete: (*handler).deleteEntity,
	},
	oneRule: {
		http.MethodGet:    (*handler).getRule,
		http.MethodPut:    (*handler).putRule,
		http.MethodDelete: (*handler).deleteRule,
	},
	allQueues:        {http.MethodGet: (*handler).listQueues},
	allTopics:        {http.MethodGet: (*handler).listTopics},
	allSubscriptions: {http.MethodGet: (*handler).listSubscriptions},
	// The Go SDK puts $Default here when its caller names no rule.
	allRules:      {http.MethodGet: (*handler).listRules, http.MethodPut: (*handler).putRule},
	namespaceInfo: {http.MethodGet: (*handler).getNamespace},
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	answer, err := h.answer(w.Header(), r)
	if err != nil {
		answer = h.refusal(r, err)
	}
	answer.send(w)
}

func (h *handler) answer(header http.Header, r *http.Request) (reply, error) {
	path := strings.Trim(r.URL.Path, "/")
	token := r.Header.Get("Authorization")
	grant, err := h.authorize(token, core.RightManage, path)
	if err != nil {
		if token != "" && grant == nil {
			auth.LogRefusal(h.Logger, r.RemoteAddr, "", err)
		}
		header.Set("WWW-Authenticate", "SharedAccessSignature")
		return reply{}, err
	}
	req := &request{Request: r, resource: parseResource(path), grant: grant}
	allowed := operations[req.kind]
	operate, known := allowed[r.Method]
	if !known {
		methods := strings.Join(slices.Sorted(maps.Keys(allowed)), ", ")
		header.Set("Allow", methods)
		return errorReply(http.StatusMethodNotAllowed, "this path takes only "+methods), nil
	}
	return operate(h, req)
}

// authorize returns the grant of a valid token even if that lacks the right.
func (h *handler) authorize(token string, right core.Rights, path string) (*auth.Grant, error) {
	if token == "" && !h.Authority.Open() {
		return nil, core.Errorf(core.Unauthorized, "the request needs an Authorization header with a shared access signature")
	}
	grant, err := h.Authority.Token(token)
	if err != nil {
		return nil, err
	}
	return grant, grant.Check(right, path)
}

func (h *handler) record(r *request, action, target, detail string) {
	h.Audit.Record(audit.Actor{User: r.grant.Name, Address: r.RemoteAddr, Via: audit.ATOM}, action, target, detail)
}

func (h *handler) getNamespace(r *request) (reply, error) {
	started := h.started.UnixMilli()
	info := parent("NamespaceInfo",
		leaf("CreatedTime", formatTime(started)),
		// This is the tier whose default sizes are reported, and the one with express entities.
		leaf("MessagingSKU", "Standard"),
		leaf("ModifiedTime", formatTime(started)),
		leaf("Name", h.Namespace),
		leaf("NamespaceType", "Messaging"),
	)
	return entryReply(http.StatusOK, entry(r.urlOf("$namespaceinfo"), h.Namespace, started, started, info)), nil
}
