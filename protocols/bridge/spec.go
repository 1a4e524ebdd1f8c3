package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
)

// Mode says which way a bridge works.
type Mode string

// The modes.
const (
	// Pull moves messages from the remote broker to this one.
	Pull Mode = "pull"
	// Push moves messages from this broker to the remote one.
	Push Mode = "push"
	// Copy is Pull that leaves the remote queue as it is.
	Copy Mode = "copy"
)

// Spec describes a bridge. It holds secrets. Its tags are those of the API and of the stored form.
type Spec struct {
	Name string `json:"name"`
	Mode Mode   `json:"mode"`

	// URL has the scheme amqp, amqps, stomp or stomps.
	URL      string `json:"url,omitempty"`
	User     string `json:"user,omitempty"`
	Password string `json:"password,omitempty"`
	// ConnectionString names a Service Bus namespace, in place of the three above.
	ConnectionString string `json:"connectionString,omitempty"`
	VirtualHost      string `json:"virtualHost,omitempty"`
	// CA takes the place of the system's authorities. Certificate and Key identify the bridge. All are PEM text.
	CA          string `json:"ca,omitempty"`
	Certificate string `json:"certificate,omitempty"`
	Key         string `json:"key,omitempty"`

	// Remote and Local name a queue or, after topic://, a topic. Either defaults to the other.
	Remote string `json:"remote,omitempty"`
	Local  string `json:"local,omitempty"`
	// Selector picks the source's messages.
	Selector string `json:"selector,omitempty"`
	// Subscription names the durable subscription of a source topic, and defaults to Name.
	Subscription string `json:"subscription,omitempty"`
	// ClientID owns that subscription on a remote broker.
	ClientID string `json:"clientId,omitempty"`
	// IDProperty is an application property in which a pushed message also carries its ID.
	IDProperty string `json:"idProperty,omitempty"`
}

// route is a Spec that has been checked, with its defaults filled in.
type route struct {
	Spec
	endpoint
	remote, local destination
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

// Check says what is wrong with a spec. The error quotes no secret.
func (s Spec) Check() error {
	_, err := s.route()
	return err
}

func (s Spec) route() (r route, err error) {
	if !validName.MatchString(s.Name) {
		return r, errors.New("a bridge needs a name of up to 100 letters, digits, dots, hyphens and underscores, with a letter or digit first")
	}
	if s.Mode != Pull && s.Mode != Push && s.Mode != Copy {
		return r, errors.New("the mode must be pull, push or copy")
	}
	r.Spec = s
	if r.endpoint, err = s.endpoint(); err != nil {
		return r, err
	}
	remote := cmp.Or(s.Remote, r.entityPath, s.Local)
	r.remote, r.local = parseDestination(remote), parseDestination(cmp.Or(s.Local, remote))
	if err := r.checkEnds(); err != nil {
		return r, err
	}
	if r.source().topic {
		r.Subscription = cmp.Or(s.Subscription, s.Name)
		r.ClientID = cmp.Or(s.ClientID, "busbar-bridge-"+s.Name)
	}
	return r, nil
}

func (r *route) checkEnds() error {
	switch {
	case r.remote.name == "" || r.local.name == "":
		return errors.New("a bridge needs the name of a remote or a local queue or topic")
	case r.Mode != Push && jms.IsReserved(r.local.name):
		return errors.New("the local end must be a queue or topic that takes sends")
	case r.Mode == Copy && r.remote.topic && !r.serviceBus:
		return errors.New("only a queue can be copied: pulling from a topic takes nothing from its other subscribers")
	case r.Mode == Copy && r.serviceBus && r.Selector != "":
		return errors.New("a copy from Service Bus cannot have a selector")
	case r.Subscription != "" && !r.source().topic:
		return errors.New("a subscription applies only where the source is a topic, written topic://NAME")
	case r.IDProperty != "" && r.Mode != Push:
		return errors.New("an ID property applies only to a push")
	case r.Mode != Push: // the selector's language is then the remote broker's
		return nil
	}
	if _, err := jms.CompileSelector(r.Selector); err != nil {
		return fmt.Errorf("the selector is wrong: %w", err)
	}
	return nil
}

func (r *route) source() destination {
	if r.Mode == Push {
		return r.local
	}
	return r.remote
}

type destination struct {
	name  string
	topic bool
}

func parseDestination(text string) destination {
	name, kinds := core.ParseTarget(text)
	return destination{name, slices.Contains(kinds, core.KindTopic)}
}

func (d destination) String() string {
	if d.topic {
		return "topic://" + d.name
	}
	return "queue://" + d.name
}

func (d destination) address() jms.Address {
	if d.topic {
		return jms.Address{Name: d.name, Type: jms.Topic}
	}
	return jms.Address{Name: d.name, Type: jms.Queue}
}
