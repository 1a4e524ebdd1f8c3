package migrate

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/watch"
	"github.com/busbar-mq/busbar/wal/journal"
)

// tick is how often deadlines are looked at, entities measured, and changes written to the journal.
const tick = time.Second

// Options configure a Monitor. Broker and Target are required.
type Options struct {
	Broker *core.Broker
	Target *Target
	// Enforce also makes the broker behave like the target.
	Enforce bool
	// Journal says where findings are kept. Its Capacity is not used.
	Journal journal.Options
}

// Monitor is a watch.Watcher that holds clients against a target.
//
// Locks are taken in this order: the broker's, a client's, the monitor's or the ledger's. A client
// also calls the broker under its own lock, which is safe as it is never told of a delivery meanwhile.
type Monitor struct {
	broker  *core.Broker
	clock   *core.Clock
	target  *Target
	enforce bool
	ledger  *ledger

	// ticking is held during a tick, and guards the next three.
	ticking    sync.Mutex
	timer      *core.Timer
	closed     bool
	nextSurvey time.Duration

	mu      sync.Mutex
	clients map[*client]struct{}
}

// Start returns a monitor that carries on from what its journal holds for the same target.
func Start(o Options) *Monitor {
	m := &Monitor{broker: o.Broker, clock: o.Broker.Clock(), target: o.Target, enforce: o.Enforce, clients: map[*client]struct{}{}}
	m.ledger = openLedger(o.Target.Name, o.Journal)
	m.ticking.Lock()
	defer m.ticking.Unlock()
	m.timer = m.clock.AfterFunc(tick, func() { m.catchUp(false) })
	return m
}

// Close saves the findings. The connections must have ended, and the broker must not have.
func (m *Monitor) Close() {
	m.catchUp(true)
	m.ticking.Lock()
	defer m.ticking.Unlock()
	m.closed = true
	m.timer.Stop()
	m.ledger.journal.Close()
}

// Clear forgets all findings and peaks.
func (m *Monitor) Clear() { m.ledger.clear() }

// catchUp finds what time alone has brought about. Unless it is thorough, it may put off the survey.
func (m *Monitor) catchUp(thorough bool) {
	m.ticking.Lock()
	defer m.ticking.Unlock()
	if m.closed {
		return
	}
	m.mu.Lock()
	clients := slices.Collect(maps.Keys(m.clients))
	m.mu.Unlock()
	for _, c := range clients {
		c.enter()
		c.mu.Unlock()
	}
	if now := m.clock.Uptime(); thorough || now >= m.nextSurvey {
		const entitiesPerTick = 1000
		m.nextSurvey = now + tick*time.Duration(m.survey()/entitiesPerTick)
	}
	m.ledger.save()
	m.timer.Reset(tick)
}

// Watch implements watch.Watcher.
func (m *Monitor) Watch(conn *watch.Connection) (watch.Observer, error) {
	c := newClient(m, conn)
	if conn.Protocol == "http" { // one send, and no connection that the target would count
		return c, nil
	}
	m.ledger.countConnection()
	if conn.Protocol == "stomp" {
		if err := c.found(checkSTOMP, "", func() string { return "a connection from " + conn.Address }); err != nil {
			return nil, err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	open := int64(len(m.clients) + 1)
	if m.ledger.raise(peakConnections, open, ""); open > maxConnections {
		if err := c.found(checkConnections, "", func() string { return fmt.Sprintf("connection number %d", open) }); err != nil {
			return nil, err
		}
	}
	m.clients[c], conn.Client.LikeServiceBus = struct{}{}, m.enforce
	return c, nil
}

func (m *Monitor) forget(c *client) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.clients, c)
}
