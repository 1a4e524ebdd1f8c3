package migrate

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"regexp"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/watch"
)

// Times in this package are of core.Clock.Uptime.
const never time.Duration = math.MaxInt64

// client is the watch.Observer of one connection.
type client struct {
	watch.Indifferent
	*Monitor
	conn *watch.Connection
	name string

	mu sync.Mutex
	// now is when the lock was taken. No deadline is before due.
	now, due     time.Duration
	links        map[*watch.Link]*link
	inSession    map[uint16]int // how many links
	transactions map[*core.Tx]*transaction
	// closesAt is the deadline of a connection without links.
	closesAt time.Duration
	recent   recent
	findings int // how many it has had
}

func newClient(m *Monitor, conn *watch.Connection) *client {
	c := &client{
		Monitor: m, conn: conn, name: nameOf(conn), due: never, closesAt: never,
		links: map[*watch.Link]*link{}, inSession: map[uint16]int{}, transactions: map[*core.Tx]*transaction{},
	}
	if c.now = m.clock.Uptime(); conn.Protocol == "amqp" {
		c.closesAt = c.deadline(firstLinkLimit)
	}
	return c
}

// madeUpID is the end of a client ID that Qpid JMS makes up, after "ID:" or the option jms.clientIDPrefix.
var madeUpID = regexp.MustCompile(`(^ID)?[-:._]*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}:\d+$`)

// nameOf returns a name that stays the same when the client connects again.
func nameOf(conn *watch.Connection) string {
	if id := madeUpID.ReplaceAllString(conn.ClientID, ""); id != "" {
		return id
	}
	host, _, _ := net.SplitHostPort(conn.Address)
	if host = cmp.Or(host, conn.Address); conn.User != "" {
		host = conn.User + "@" + host
	}
	return cmp.Or(conn.Product, conn.Protocol) + " at " + host
}

// isSDK reports whether the client is an Azure SDK, which Busbar already treats as Service Bus would.
func (c *client) isSDK() bool { return c.conn.Client.ServiceBus }

func (c *client) isJMS() bool { return c.conn.Product == "QpidJMS" }

// may keeps a stranger out of the report, and a refusal from telling a client of entities that it has no right to.
// What it holds back, the broker refuses by itself. Asked for no right, it wants only credentials.
func (c *client) may(right core.Rights, path string) bool {
	return c.conn.Guard == nil || c.conn.Guard(right, path) == nil
}

// found records a finding if the target has the check, and returns the refusal if there is to be one.
// example is called only when its text is needed.
func (c *client) found(check *Check, where string, example func() string) error {
	if !c.target.has(check) {
		return nil
	}
	c.findings++
	c.ledger.record(subject{check.ID, c.name, where}, example)
	if !c.enforce || check.refusal == 0 {
		return nil
	}
	return core.Errorf(check.refusal, "%s", c.excuse(check, example()))
}

func (c *client) excuse(check *Check, example string) string {
	return fmt.Sprintf("Busbar is enforcing %s, and the check %s failed: %s. %s", c.target.Name, check.ID, clip(example), check.Advice)
}

// enter takes the lock, and first deals with the deadlines that have passed.
func (c *client) enter() {
	c.mu.Lock()
	if c.now = c.clock.Uptime(); c.now < c.due {
		return
	}
	c.due = never
	for watched, l := range c.links {
		c.expireIdle(watched, l)
		c.expireLocks(l)
	}
	for _, t := range c.transactions {
		c.expireTransaction(t)
	}
	if c.passed(c.closesAt) {
		c.closeIdle()
	}
	c.due = max(c.due, c.now+tick/10) // so that many deadlines in a row do not cost a pass each
}

// deadline returns a time from now, which enter will not miss.
func (c *client) deadline(wait time.Duration) time.Duration {
	c.due = min(c.due, c.now+wait)
	return c.now + wait
}

// passed reports whether a deadline has, and if not keeps it in view.
func (c *client) passed(deadline time.Duration) bool {
	if deadline > c.now {
		c.due = min(c.due, deadline)
	}
	return deadline <= c.now
}

func (c *client) closeIdle() {
	if c.closesAt = never; c.conn.HasOtherLinks.Load() {
		return
	}
	const example = "the connection stayed open without a link"
	if _ = c.found(checkIdleConnection, "", func() string { return example }); c.enforce {
		c.conn.Drop(&frame.Error{Condition: frame.CondConnectionForced, Description: c.excuse(checkIdleConnection, example)})
	}
}

// Closed implements watch.Observer.
func (c *client) Closed() {
	c.enter()
	c.closesAt = never
	c.mu.Unlock()
	c.forget(c)
}

// recent spares a stream of sends the broker's lock. It is forgotten often, which also bounds it.
type recent struct {
	until        time.Duration
	destinations map[*core.Entity]*destination
	goodNames    map[jms.Address]bool
}

func (c *client) recently() *recent {
	const lifetime, most = 100 * time.Millisecond, 256
	if r := &c.recent; c.now >= r.until || len(r.destinations)+len(r.goodNames) > most {
		*r = recent{c.now + lifetime, map[*core.Entity]*destination{}, map[jms.Address]bool{}}
	}
	return &c.recent
}
