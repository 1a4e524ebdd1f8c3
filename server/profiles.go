package server

import (
	"log/slog"
	"net/http"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/auth"
)

func wantsProfiles(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/debug/pprof/") }

// profiles serves handler, if there is one, to those who may manage the whole broker.
func (s *Server) profiles(handler http.Handler, logger *slog.Logger) http.Handler {
	if handler == nil {
		return http.NotFoundHandler()
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, given := r.BasicAuth()
		grant, err := s.authority.Login(r.Context(), user, password)
		if err != nil {
			if given {
				auth.LogRefusal(logger, r.RemoteAddr, user, err)
			}
			w.Header().Set("WWW-Authenticate", `Basic realm="Busbar", charset="UTF-8"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		} else if err := grant.Check(core.RightManage, ""); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
		} else {
			handler.ServeHTTP(w, r)
		}
	})
}
