package bridge

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/protocols/watch"
)

// maxBridges bounds what the API can make the broker run.
const maxBridges = 1000

// Options configure a Manager. Provider is required.
type Options struct {
	Provider *jms.Provider
	Logger   *slog.Logger
	// Declared are the bridges of the configuration.
	Declared []Spec
	// Dir is the folder that keeps bridges made at run time. If it is empty, they end with the broker.
	Dir string
	// MaxMessageSize is the largest body that is pulled; a larger message is set aside. The default is 100 MiB.
	MaxMessageSize int64
	// Watchers see the messages that are pulled or copied in.
	Watchers watch.Watchers
	// Budget, unless nil, pays for the messages that bridges hold.
	Budget *budget.Budget
	// Panics, unless nil, makes a panic cost a bridge its connections, and not the process.
	Panics *socket.Panics

	pacing pacing
}

// Manager runs a broker's bridges. It is safe for concurrent use.
type Manager struct {
	options Options

	// changing orders the changes to bridges, which may wait. It is taken before mu, and is enough for reading them.
	changing sync.Mutex
	stored   stored
	closed   bool

	mu      sync.Mutex
	bridges map[string]*bridge
}

// Start starts the declared bridges and those that were made at run time. It does not wait for them to connect.
func Start(o Options) (*Manager, error) {
	o.Logger, o.pacing = cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), cmp.Or(o.pacing, defaultPacing)
	o.MaxMessageSize = cmp.Or(o.MaxMessageSize, 100<<20)
	m := &Manager{options: o, bridges: map[string]*bridge{}}
	var err error
	if m.stored, err = load(o.Dir); err != nil {
		return nil, err
	}
	made, err := routesOf(m.stored.Bridges)
	if err == nil {
		err = m.Declare(o.Declared)
	}
	if err != nil {
		return nil, err
	}
	for name, r := range made {
		if m.bridges[name] == nil {
			m.add(r, false)
		}
	}
	return m, nil
}

// Check says what Declare would find wrong with specs.
func Check(specs []Spec) error {
	_, err := routesOf(specs)
	return err
}

func routesOf(specs []Spec) (map[string]route, error) {
	routes := map[string]route{}
	for _, spec := range specs {
		r, err := spec.route()
		if err != nil {
			return nil, fmt.Errorf("bridge %q: %w", spec.Name, err)
		}
		if _, taken := routes[r.Name]; taken {
			return nil, fmt.Errorf("there are two bridges named %q", r.Name)
		}
		routes[r.Name] = r
	}
	return routes, nil
}

// Declare makes specs the bridges of the configuration. Those that are unchanged keep running,
// and one that goes leaves its subscription. After an error nothing has changed.
func (m *Manager) Declare(specs []Spec) error {
	routes, err := routesOf(specs)
	if err != nil {
		return err
	}
	m.changing.Lock()
	defer m.changing.Unlock()
	if len(routes) > 0 {
		// A bridge that has been moved into the configuration is no longer the API's.
		err := m.keep(slices.DeleteFunc(slices.Clone(m.stored.Bridges), func(made Spec) bool {
			_, declared := routes[made.Name]
			return declared
		}))
		if err != nil {
			return err
		}
	}
	var leaving []*bridge
	for name, b := range m.bridges {
		switch r, wanted := routes[name]; {
		case b.declared && r.Spec == b.Spec:
			delete(routes, name)
		case b.declared || wanted:
			leaving = append(leaving, b)
		}
	}
	m.remove(leaving...)
	for _, r := range routes {
		m.add(r, true)
	}
	return nil
}

func (m *Manager) add(r route, declared bool) *bridge {
	b := start(r, declared, m.stored.BrokerID, &m.options)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bridges[r.Name] = b
	return b
}

// remove stops bridges side by side, as each may take its grace.
func (m *Manager) remove(bridges ...*bridge) {
	for _, b := range bridges {
		b.stop()
	}
	for _, b := range bridges {
		<-b.stopped
		m.mu.Lock()
		delete(m.bridges, b.Name)
		m.mu.Unlock()
	}
}

// List returns the status of every bridge, by name.
func (m *Manager) List() []Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	list := make([]Status, 0, len(m.bridges))
	for _, name := range slices.Sorted(maps.Keys(m.bridges)) {
		list = append(list, m.bridges[name].report())
	}
	return list
}

// Get returns the status of one bridge.
func (m *Manager) Get(name string) (Status, error) {
	b, err := m.find(name)
	if err != nil {
		return Status{}, err
	}
	return b.report(), nil
}

func (m *Manager) find(name string) (*bridge, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if b := m.bridges[name]; b != nil {
		return b, nil
	}
	return nil, core.Errorf(core.NotFound, "there is no bridge named %.100q", name)
}

// Create stores a bridge and starts it. A refusal is a *core.Error.
func (m *Manager) Create(spec Spec) (Status, error) {
	r, err := spec.route()
	if err != nil {
		return Status{}, core.Errorf(core.Invalid, "%v", err)
	}
	m.changing.Lock()
	defer m.changing.Unlock()
	if _, err := m.find(spec.Name); err == nil {
		return Status{}, core.Errorf(core.Exists, "there is already a bridge named %q", spec.Name)
	}
	if len(m.stored.Bridges) >= maxBridges {
		return Status{}, core.Errorf(core.OverLimit, "at most %d bridges can be made at run time", maxBridges)
	}
	if err := m.keep(append(slices.Clone(m.stored.Bridges), spec)); err != nil {
		return Status{}, err
	}
	return m.add(r, false).report(), nil
}

// Delete stops and forgets a bridge that was made at run time. Its subscription stays, with its messages.
func (m *Manager) Delete(name string) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	b, err := m.find(name)
	if err != nil {
		return err
	}
	if b.declared {
		return core.Errorf(core.NotAllowed, "bridge %q is declared in the configuration: remove it there", name)
	}
	if err := m.keep(slices.DeleteFunc(slices.Clone(m.stored.Bridges), func(s Spec) bool { return s.Name == name })); err != nil {
		return err
	}
	m.remove(b)
	return nil
}

// keep makes specs the bridges that were made at run time, once they are on disk.
func (m *Manager) keep(specs []Spec) error {
	if m.closed {
		return core.Errorf(core.Internal, "the broker is stopping")
	}
	changed := stored{BrokerID: m.stored.BrokerID, Bridges: specs}
	if err := changed.save(m.options.Dir); err != nil {
		return err
	}
	m.stored = changed
	return nil
}

// Close stops every bridge. It must return before the broker is closed.
func (m *Manager) Close() {
	m.changing.Lock()
	defer m.changing.Unlock()
	m.closed = true
	m.remove(slices.Collect(maps.Values(m.bridges))...)
}
