// Package jms gives the core's entities their JMS meaning, for every protocol
// alike: client IDs, destination names, temporary destinations, the four kinds
// of subscription, and the names that selectors see.
package jms

import (
	"errors"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/core"
)

// Options tune a Provider.
type Options struct {
	// NoAutoCreate refuses unknown destinations instead of creating them on use.
	NoAutoCreate bool
}

// Provider is the JMS face of one broker.
type Provider struct {
	broker  *core.Broker
	options Options

	clientsMu   sync.Mutex
	clients     map[string]clientIDUse
	connections map[*Connection]struct{}
	lastNumber  uint64

	// subscribing makes finding, replacing and joining a named subscription one step.
	// It is taken before the broker's lock.
	subscribing sync.Mutex
}

type clientIDUse struct {
	connections int
	sole        bool
}

// NewProvider returns the provider for a broker.
func NewProvider(broker *core.Broker, options Options) *Provider {
	return &Provider{broker: broker, options: options, clients: map[string]clientIDUse{}, connections: map[*Connection]struct{}{}}
}

// Broker returns the broker behind the provider.
func (p *Provider) Broker() *core.Broker { return p.broker }

// ErrClientIDInUse refuses a connection whose client ID another one has.
var ErrClientIDInUse = errors.New("the client ID is in use by another connection")

// Connection is a core client with a client ID.
type Connection struct {
	*core.Client
	// Guard, unless nil, refuses what the client has no right to do. Asked for no right, it refuses only a client that has shown no credentials.
	Guard func(right core.Rights, path string) error
	// AutoDeleteOnIdle applies, by kind, to the entities that the connection makes.
	AutoDeleteOnIdle [core.KindSubscription + 1]time.Duration

	provider *Provider
	clientID string
	number   uint64
	since    time.Time
	peer     Peer // guarded by the provider's clientsMu
}

// Connect opens a connection. If it or one already open wants to be the sole
// user of the client ID, it is refused. See core.Broker.Connect for wake.
func (p *Provider) Connect(clientID string, sole bool, wake func()) (*Connection, error) {
	p.clientsMu.Lock()
	defer p.clientsMu.Unlock()
	use := p.clients[clientID]
	if use.sole || sole && use.connections > 0 {
		return nil, ErrClientIDInUse
	}
	p.clients[clientID] = clientIDUse{connections: use.connections + 1, sole: sole}
	p.lastNumber++
	c := &Connection{Client: p.broker.Connect(clientID, wake), provider: p, clientID: clientID, number: p.lastNumber, since: time.Now()}
	p.connections[c] = struct{}{}
	return c, nil
}

// Close deletes the connection's temporary destinations and frees its client ID. A second call does no harm.
func (c *Connection) Close() {
	c.Client.Close()
	p := c.provider
	p.clientsMu.Lock()
	defer p.clientsMu.Unlock()
	if _, open := p.connections[c]; !open {
		return
	}
	delete(p.connections, c)
	if use := p.clients[c.clientID]; use.connections > 1 {
		p.clients[c.clientID] = clientIDUse{connections: use.connections - 1}
	} else {
		delete(p.clients, c.clientID)
	}
}
