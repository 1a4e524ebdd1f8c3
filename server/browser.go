package server

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// browserGuard keeps web pages of other sites from using a browser to reach the broker,
// which on loopback may ask for no login. A page cannot forge Origin, Host or Sec-Fetch-Site.
type browserGuard struct {
	// open says that the broker has neither users nor keys.
	open         func() bool
	loopbackOnly bool
	// listed reports whether the configuration names an origin.
	listed func(origin string) bool
	// certified reports whether the broker's certificate names a host.
	certified func(host string) bool
}

// serve passes the request to next, or refuses it.
func (g browserGuard) serve(next http.Handler, w http.ResponseWriter, r *http.Request) {
	if err := g.check(r); err != nil && !isRelayed(r.Context()) {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	next.ServeHTTP(w, r)
}

func (g browserGuard) check(r *http.Request) error {
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	// A site that points its own name at the broker (DNS rebinding) is its own origin,
	// and its GET requests carry no Origin. Only the name gives it away.
	if g.open() && g.loopbackOnly && !g.isOurs(host) {
		return fmt.Errorf("this broker has no users or keys, so it answers only to localhost, to IP addresses and "+
			"to the names in its certificate (see busbar cert --host), and not to %q", host)
	}
	origin := r.Header.Get("Origin")
	// An image or a link sends no Origin. Its page cannot read the reply, but could start backups without end.
	if origin == "" && r.Header.Get("Sec-Fetch-Site") == "cross-site" {
		return errors.New("a page of another site may not load or link to this address")
	}
	if origin == "" || g.listed(strings.ToLower(origin)) {
		return nil
	}
	if page, err := url.Parse(origin); err == nil && page.Host != "" {
		from := strings.ToLower(page.Hostname())
		// Some clients that are not browsers send the broker's own address as their Origin.
		if isLocalhost(from) || from == host && (!g.open() || g.isOurs(host)) {
			return nil
		}
	}
	return fmt.Errorf("pages from %q may not use this broker; those from localhost may, and those that the configuration lists under origins", origin)
}

// isOurs reports whether host is a name that no stranger can point at the broker.
func (g browserGuard) isOurs(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || isLocalhost(host) || g.certified(host)
}

func isLocalhost(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}
