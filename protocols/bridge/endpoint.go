package bridge

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
)

// endpoint is how to reach a remote broker.
type endpoint struct {
	scheme, host   string // host includes the port
	user, password string
	virtualHost    string
	tls            *tls.Config // nil for plain TCP
	serviceBus     bool
	entityPath     string // of a connection string
}

var defaultPorts = map[string]string{"amqp": "5672", "amqps": "5671", "stomp": "61613", "stomps": "61614"}

var errURL = errors.New("the URL must look like SCHEME://[user:password@]host[:port], " +
	"with amqp, amqps, stomp or stomps as the scheme and special characters percent-encoded")

func (s Spec) endpoint() (e endpoint, err error) {
	switch {
	case s.ConnectionString == "" && s.URL == "":
		err = errors.New("a bridge needs a URL or a connection string")
	case s.ConnectionString == "":
		e, err = parseURL(s.URL)
	case s.URL+s.User+s.Password != "":
		err = errors.New("a connection string takes the place of the URL, user and password")
	default:
		e, err = parseConnectionString(s.ConnectionString)
	}
	if err != nil {
		return e, err
	}
	e.user, e.password, e.virtualHost = cmp.Or(s.User, e.user), cmp.Or(s.Password, e.password), s.VirtualHost
	if e.serviceBus {
		e.virtualHost = cmp.Or(e.virtualHost, e.hostname())
	}
	switch {
	case e.user == "" && e.password != "":
		err = errors.New("a password needs a user")
	case strings.HasSuffix(e.scheme, "s"):
		e.tls, err = s.tlsConfig()
	case s.CA+s.Certificate+s.Key != "":
		err = errors.New("certificates apply only to amqps:// and stomps://")
	}
	return e, err
}

func parseURL(text string) (endpoint, error) {
	u, err := url.Parse(text)
	// A path, query or fragment is most likely the rest of an unescaped password.
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" || strings.TrimPrefix(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return endpoint{}, errURL
	}
	password, _ := u.User.Password()
	return endpoint{
		scheme: u.Scheme, host: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme])),
		user: u.User.Username(), password: password,
		serviceBus: u.Scheme == "amqps" && IsServiceBusHost(u.Hostname()),
	}, nil
}

// IsServiceBusHost reports whether a host is a Service Bus namespace, in any of Azure's clouds.
func IsServiceBusHost(name string) bool {
	return strings.Contains(strings.ToLower(name), ".servicebus.")
}

// parseConnectionString reads a key's name and value as a login, which Service Bus takes by SASL PLAIN.
func parseConnectionString(text string) (endpoint, error) {
	parts := map[string]string{}
	for part := range strings.SplitSeq(text, ";") {
		key, value, _ := strings.Cut(part, "=")
		parts[strings.ToLower(strings.TrimSpace(key))] = strings.TrimSpace(value)
	}
	scheme := "amqps://"
	if strings.EqualFold(parts["usedevelopmentemulator"], "true") {
		scheme = "amqp://"
	}
	host, ok := strings.CutPrefix(parts["endpoint"], "sb://")
	e, err := parseURL(scheme + host)
	if !ok || err != nil {
		return e, errors.New("the connection string needs an Endpoint that looks like sb://host[:port]/")
	}
	e.user, e.password, e.entityPath, e.serviceBus = parts["sharedaccesskeyname"], parts["sharedaccesskey"], parts["entitypath"], true
	if e.user == "" || e.password == "" {
		return e, errors.New("the connection string needs a SharedAccessKeyName and a SharedAccessKey: a signature would expire")
	}
	return e, nil
}

func (s Spec) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{}
	if s.CA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(s.CA)) {
			return nil, errors.New("the CA holds no certificate in PEM form")
		}
	}
	if s.Certificate+s.Key != "" {
		pair, err := tls.X509KeyPair([]byte(s.Certificate), []byte(s.Key))
		if err != nil {
			return nil, fmt.Errorf("the certificate and key cannot be used: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (e *endpoint) hostname() string {
	name, _, _ := net.SplitHostPort(e.host) // made by JoinHostPort
	return name
}

func (e *endpoint) isSTOMP() bool { return strings.HasPrefix(e.scheme, "stomp") }

// publicURL leaves out the login.
func (e *endpoint) publicURL() string { return e.scheme + "://" + e.host }

// describe returns an error's text without the password, which a remote broker may have echoed.
func (e *endpoint) describe(err error) string {
	const limit = 1000
	text := err.Error()
	if e.password != "" {
		text = strings.ReplaceAll(text, e.password, "***")
	}
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
