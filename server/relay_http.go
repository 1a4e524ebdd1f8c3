package server

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"

	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/protocols/socket"
)

// routeHTTP is route for a request that needs the broker.
func (s *Server) routeHTTP(w http.ResponseWriter, r *http.Request) {
	if v := s.service.Load(); v != nil {
		v.ServeHTTP(w, r)
		return
	}
	c := s.cluster
	// These are most needed when there is no leader, and a scrape is always for the node itself.
	if r.URL.Path == admin.MetricsPath || r.URL.Path == admin.ClusterPath && c.node.Status().Leader == "" {
		c.standby.ServeHTTP(w, r)
		return
	}
	switch v, leader, err := c.reachLeader(r.Context(), connOf(r).Conn, protocolHTTP); {
	case err == nil && v != nil:
		v.ServeHTTP(w, r)
	case err == nil:
		defer leader.Close()
		if wantsWebSocket(r) {
			socket.AdmissionOf(r.Context()).SetKnown(true)
		}
		c.proxy(leader).ServeHTTP(admin.Patient(w), r)
	default:
		c.refuseHTTP(w, r, err)
	}
}

func (c *cluster) refuseHTTP(w http.ResponseWriter, r *http.Request, err error) {
	if admin.Wants(r) {
		c.standby.ServeHTTP(w, r)
	} else {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

// proxy passes one request, or one WebSocket, over a connection to the leader.
func (c *cluster) proxy(leader net.Conn) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", "leader", r.In.URL.RawQuery
		},
		Transport: &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return leader, nil },
			DisableKeepAlives: true, DisableCompression: true,
		},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // it would tell of clients that leave
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, _ error) {
			if r.URL.Path == admin.ClusterPath {
				c.standby.ServeHTTP(w, r)
				return
			}
			http.Error(w, "the leader was lost during the request, which it may or may not have carried out", http.StatusBadGateway)
		},
	}
}
