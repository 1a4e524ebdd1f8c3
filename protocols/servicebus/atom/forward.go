package atom

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/busbar-mq/busbar/core"
)

// forward is a field that names another entity. The core keeps the name, and a label keeps
// the address as the client spelled it.
type forward struct {
	name string
	// header may hold a token for the target.
	header string
	target func(*core.Properties) *string
}

var (
	forwardTo = forward{"ForwardTo", "ServiceBusSupplementaryAuthorization",
		func(p *core.Properties) *string { return &p.ForwardTo }}
	forwardDeadLettersTo = forward{"ForwardDeadLetteredMessagesTo", "ServiceBusDlqSupplementaryAuthorization",
		func(p *core.Properties) *string { return &p.ForwardDeadLettersTo }}
)

func (f forward) field() field { return field{name: f.name, show: f.show, take: f.take} }

func (f forward) show(s *snapshot) string {
	target, _ := core.ParseTarget(*f.target(&s.Properties))
	if target == "" {
		return ""
	}
	// The label is absent or stale if the target was set by other means.
	address := label(&s.Properties, f.name)
	if named, err := targetOf(address); err == nil && strings.EqualFold(named, target) {
		return address
	}
	return s.request.urlOf(target)
}

func (f forward) take(p *core.Properties, given *element) (err error) {
	address := given.token()
	// The Java SDK takes an sb:// URL for a name, and puts the namespace's URL in front of it.
	if start := strings.Index(address, "/sb://"); start >= 0 {
		address = address[start+1:]
	}
	setLabel(p, f.name, address)
	*f.target(p) = ""
	if address != "" {
		*f.target(p), err = targetOf(address)
	}
	return err
}

// targetOf returns the entity in an address, which is its name or its URL.
// The host is not compared, since a broker goes by many names.
func targetOf(address string) (string, error) {
	path := address
	if strings.Contains(address, "://") {
		u, err := url.Parse(address)
		if err != nil {
			return "", fmt.Errorf("%.300q is not a valid URL", address)
		}
		path = u.Path
	}
	if path = strings.Trim(path, "/"); path == "" {
		return "", fmt.Errorf("%.300q names no queue or topic", address)
	}
	if _, kinds := core.ParseTarget(path); kinds != nil { // rights would be checked on another name than is meant
		return "", fmt.Errorf("%.300q has more than one scheme", address)
	}
	return path, nil
}

// authorizeForwards requires the Send right on each target that is new, from the request's
// own token or from the one that it has for the target.
func (h *handler) authorizeForwards(r *request, old, asked core.Properties) error {
	for _, f := range []forward{forwardTo, forwardDeadLettersTo} {
		target := *f.target(&asked)
		if target == "" || target == *f.target(&old) {
			continue
		}
		err := r.grant.Check(core.RightSend, target)
		if token := r.Header.Get(f.header); err != nil && token != "" {
			_, err = h.authorize(token, core.RightSend, target)
		}
		if err != nil {
			return core.Errorf(core.Unauthorized, "%s needs a token with the Send right on its target, in the %s header: %v", f.name, f.header, err)
		}
	}
	return nil
}
