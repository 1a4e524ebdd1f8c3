package admin

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/busbar-mq/busbar/core"
)

// TestControls are what a broker that serves tests lets them do, besides moving its clock.
type TestControls struct {
	// Reset makes the broker as it was at its first start.
	Reset  func() error
	Faults interface {
		Add(Fault) (Fault, error)
		List() []Fault
		Remove(id uint64) error
		Clear()
	}
}

// Fault is a failure to provoke. openapi.yaml explains its fields.
type Fault struct {
	ID                 uint64
	Kind, Entity, On   string
	Probability        float64
	Seed, After, Count uint64
	Delay              time.Duration
	Struck             uint64
}

type newFault struct {
	Kind        string  `json:"kind"`
	Entity      string  `json:"entity"`
	On          string  `json:"on"`
	Probability float64 `json:"probability"`
	Seed        uint64  `json:"seed"`
	After       uint64  `json:"after"`
	Count       uint64  `json:"count"`
	Delay       string  `json:"delay,omitempty"`
}

type faultView struct {
	ID uint64 `json:"id"`
	newFault
	Struck uint64 `json:"struck"`
}

type clockMove struct {
	Advance string `json:"advance"`
}

type clockView struct {
	Time  instant `json:"time"`
	Ahead string  `json:"ahead"`
}

func testRoutes() []route {
	all := []route{
		{"POST", "/api/test/reset", (*call).reset, nil},
		{"GET", "/api/test/clock", (*call).showClock, nil},
		{"POST", "/api/test/clock", (*call).advanceClock, nil},
		{"GET", "/api/test/faults", (*call).listFaults, nil},
		{"POST", "/api/test/faults", (*call).addFault, nil},
		{"DELETE", "/api/test/faults", (*call).clearFaults, nil},
		{"DELETE", "/api/test/faults/{fault}", (*call).removeFault, nil},
	}
	for i, r := range all {
		all[i].serve = forManagers(func(c *call) error {
			if c.TestControls == nil {
				return core.Errorf(core.NotAllowed, "the broker was started without --test-controls")
			}
			return r.serve(c)
		})
	}
	return all
}

func (c *call) reset() error {
	if err := c.decode(&struct{}{}, maxRequestBytes); err != nil {
		return err
	}
	if err := c.TestControls.Reset(); err != nil {
		return err
	}
	c.record("reset", "", "")
	return c.noContent()
}

func (c *call) showClock() error {
	clock := c.Broker.Clock()
	return c.reply(http.StatusOK, clockView{instant(clock.Now().UnixMilli()), c.Spelling.ShowDuration(clock.Ahead())})
}

func (c *call) advanceClock() error {
	var move clockMove
	if err := c.decode(&move, maxRequestBytes); err != nil {
		return err
	}
	by, err := c.Spelling.ReadDuration("advance", move.Advance)
	if err != nil {
		return invalid("%v", err)
	}
	before := c.Broker.Clock().Ahead()
	if err = c.Broker.Advance(c.request.Context(), by); c.Broker.Clock().Ahead() != before { // it has moved even if the caller has left
		c.record("advance clock", "", c.Spelling.ShowDuration(by))
	}
	if err != nil {
		return err
	}
	return c.showClock()
}

func (c *call) viewFault(f Fault) faultView {
	view := faultView{f.ID, newFault{f.Kind, f.Entity, f.On, f.Probability, f.Seed, f.After, f.Count, ""}, f.Struck}
	if f.Delay > 0 {
		view.Delay = c.Spelling.ShowDuration(f.Delay)
	}
	return view
}

func (c *call) listFaults() error {
	all := c.TestControls.Faults.List()
	return c.reply(http.StatusOK, page[faultView]{len(all), showAll(all, c.viewFault)})
}

func (c *call) addFault() (err error) {
	given := newFault{Probability: 1}
	if err := c.decode(&given, maxRequestBytes); err != nil {
		return err
	}
	f := Fault{
		Kind: given.Kind, Entity: expand(given.Entity), On: given.On,
		Probability: given.Probability, Seed: given.Seed, After: given.After, Count: given.Count,
	}
	if given.Delay != "" {
		if f.Delay, err = c.Spelling.ReadDuration("delay", given.Delay); err != nil {
			return invalid("%v", err)
		}
	}
	if f, err = c.TestControls.Faults.Add(f); err != nil {
		return err
	}
	c.record("add fault", f.Entity, fmt.Sprintf("%d: %s on %s, probability %v, seed %d", f.ID, f.Kind, f.On, f.Probability, f.Seed))
	return c.reply(http.StatusCreated, c.viewFault(f))
}

func (c *call) removeFault() error {
	typed := c.request.PathValue("fault")
	id, err := strconv.ParseUint(typed, 10, 64)
	if err != nil {
		return invalid("%.64q is not the number of a fault", typed)
	}
	if err := c.TestControls.Faults.Remove(id); err != nil {
		return err
	}
	c.record("remove fault", "", typed)
	return c.noContent()
}

func (c *call) clearFaults() error {
	c.TestControls.Faults.Clear()
	c.record("clear faults", "", "")
	return c.noContent()
}
