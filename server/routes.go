package server

import (
	"fmt"
	"net/http"

	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/protocols/admin/console"
	"github.com/busbar-mq/busbar/protocols/servicebus/atom"
)

// site is everything that is served over HTTP.
type site struct {
	// failure says why the broker cannot work.
	failure func() error
	// refusal says why it takes no sends. One with a full disk is healthy, since consumers can still empty it.
	refusal func() error
	guard   browserGuard
	// broker serves what a brokerSite does, on whichever node that is.
	broker   http.Handler
	profiles http.Handler
}

// brokerSite is the part of the site that needs the broker.
type brokerSite struct {
	webSockets webSockets
	admin, api http.Handler
}

func (s *brokerSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case wantsWebSocket(r):
		s.webSockets.ServeHTTP(w, r)
	case atom.Wants(r):
		s.admin.ServeHTTP(w, r)
	default:
		s.api.ServeHTTP(w, r)
	}
}

// routes tells requests apart by more than their paths, since any path may name a queue.
func (s *site) routes() http.Handler {
	public := http.NewServeMux()
	public.HandleFunc("GET /health", probe(s.failure, "healthy", "unhealthy"))
	public.Handle("GET "+console.Path, console.Handler())
	public.Handle("GET /{$}", http.RedirectHandler(console.Path, http.StatusFound))
	public.HandleFunc("GET /ready", probe(s.refusal, "ready", "not ready"))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case wantsWebSocket(r) || atom.Wants(r) || admin.Wants(r):
			s.guard.serve(s.broker, w, r)
		case wantsProfiles(r):
			s.guard.serve(s.profiles, w, r)
		default:
			public.ServeHTTP(w, r)
		}
	})
}

// probe answers with a status alone. The cause stays out of the reply, which needs no login.
func probe(fault func() error, good, bad string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		status := good
		if fault() != nil {
			status = bad
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintf(w, "{\"status\":%q}\n", status)
	}
}
