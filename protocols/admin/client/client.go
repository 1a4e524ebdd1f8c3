// Package client calls a broker's JSON API. Its caller gives the requests and replies their shapes.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	amqp "github.com/busbar-mq/busbar/protocols/amqp/client"
)

const (
	connectTimeout = 30 * time.Second
	maxErrorSize   = 1 << 20
)

// schemes gives the HTTP scheme and the default port for a URL. Every listener of a broker serves the API.
var schemes = map[string]struct{ http, port string }{
	"amqp": {"http", "5672"}, "amqps": {"https", "5671"}, "http": {"http", "80"}, "https": {"https", "443"},
}

// Client is a way to one broker. It may be shared.
type Client struct {
	base  string
	login *url.Userinfo
	http  http.Client
}

// ParseURL turns a broker's URL into an http or https one that has its port, or else gives [amqp.ErrURL].
func ParseURL(rawURL string) (*url.URL, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, amqp.ErrURL
	}
	scheme, known := schemes[u.Scheme]
	if !known || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, amqp.ErrURL
	}
	return &url.URL{Scheme: scheme.http, User: u.User, Host: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), scheme.port))}, nil
}

// New returns a client for the broker at an amqp, amqps, http or https URL. A nil config trusts the system's authorities.
// A URL that cannot be used gives [amqp.ErrURL].
func New(rawURL string, config *tls.Config) (*Client, error) {
	u, err := ParseURL(rawURL)
	if err != nil {
		return nil, err
	}
	return &Client{
		base:  u.Scheme + "://" + u.Host + "/api",
		login: u.User,
		http: http.Client{
			Transport: &http.Transport{
				DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
				TLSClientConfig:     config,
				TLSHandshakeTimeout: connectTimeout,
			},
			// The API never redirects, and a request must not end up at another entity.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// Close drops the connections that are kept for further calls.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Request is one call.
type Request struct {
	// Method defaults to GET.
	Method string
	// Path holds the segments after /api, unescaped.
	Path  []string
	Query url.Values
	// Body, unless nil, is sent as JSON.
	Body any
}

// Error is a refusal by the broker.
type Error struct {
	Code string `json:"code"`
	Text string `json:"error"`
}

func (e *Error) Error() string { return e.Text }

// Unreachable says that no answer came, or none from a Busbar.
type Unreachable struct{ Err error }

func (e *Unreachable) Error() string { return e.Err.Error() }
func (e *Unreachable) Unwrap() error { return e.Err }

// Call makes a request and returns its answer on one line, or nil if it has no content.
func (c *Client) Call(ctx context.Context, r Request) (reply json.RawMessage, err error) {
	response, err := c.Open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNoContent {
		return nil, nil
	}
	text, err := io.ReadAll(response.Body)
	var compact bytes.Buffer
	if err == nil {
		err = json.Compact(&compact, text)
	}
	if err != nil {
		return nil, &Unreachable{fmt.Errorf("cannot read the broker's answer: %w", err)}
	}
	return compact.Bytes(), nil
}

// Open makes a request whose answer is a stream. If it succeeds, the caller closes the body.
func (c *Client) Open(ctx context.Context, r Request) (*http.Response, error) {
	request, err := c.newRequest(ctx, r)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, &Unreachable{errors.Unwrap(err)} // without the URL
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	return nil, errorOf(response)
}

func errorOf(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorSize)) // the status stands even if the rest is cut short
	var refusal Error
	if json.Unmarshal(text, &refusal) == nil && refusal.Text != "" {
		return &refusal
	}
	// The listener refuses plaintext and unknown host names before the API sees them.
	if response.StatusCode == http.StatusForbidden && strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		return &Error{Code: "forbidden", Text: fmt.Sprintf("%s answers: %.300s", response.Request.Host, bytes.TrimSpace(text))}
	}
	return &Unreachable{fmt.Errorf("%s answers %q, which is not how Busbar's API answers", response.Request.Host, response.Status)}
}

func (c *Client) newRequest(ctx context.Context, r Request) (*http.Request, error) {
	target := c.base
	for _, segment := range r.Path {
		if segment == "." || segment == ".." {
			target += "/" + strings.Repeat("%2E", len(segment))
		} else {
			target += "/" + url.PathEscape(segment)
		}
	}
	if len(r.Query) > 0 {
		target += "?" + r.Query.Encode()
	}
	var body bytes.Buffer
	if r.Body != nil {
		if err := json.NewEncoder(&body).Encode(r.Body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, target, &body)
	if err != nil {
		return nil, err
	}
	if r.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.login != nil {
		password, _ := c.login.Password()
		request.SetBasicAuth(c.login.Username(), password)
	}
	return request, nil
}
