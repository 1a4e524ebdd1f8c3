package migrate

import (
	"slices"

	"github.com/busbar-mq/busbar/core"
)

// Severity says how much a check's findings matter.
type Severity string

// The severities.
const (
	// Breaks means an error, or messages that are lost, doubled, misrouted or out of a promised order.
	Breaks Severity = "breaks"
	// Differs means that the same messages arrive, but not in the same way.
	Differs Severity = "differs"
)

// Check is one thing that a target lacks, limits or does differently.
type Check struct {
	ID       string   `json:"id"`
	Title    string   `json:"title"`
	Severity Severity `json:"severity"`
	// Effect is what the target would do, and Advice what to change.
	Effect string `json:"effect"`
	Advice string `json:"advice"`
	// Enforced is what Busbar does under --enforce. If it is empty, the check is only reported.
	Enforced string `json:"enforced,omitempty"`
	// Source is the page of Microsoft's documentation that the check rests on.
	Source string `json:"source"`
	// Unconfirmed, unless empty, says what that page leaves open.
	Unconfirmed string `json:"unconfirmed,omitempty"`

	tiers tier
	// refusal is the code with which --enforce refuses. The zero value refuses nothing.
	refusal core.Code
}

// allChecks is in the order of definition.
var allChecks []*Check

func define(c Check) *Check {
	if c.refusal != 0 && c.Enforced == "" {
		c.Enforced = "Refused"
	}
	allChecks = append(allChecks, &c)
	return &c
}

// Checks returns those that apply to the target.
func (t *Target) Checks() []*Check {
	return slices.DeleteFunc(slices.Clone(allChecks), func(c *Check) bool { return !t.has(c) })
}

// BlindSpot is something that can break a migration, and that traffic does not show.
type BlindSpot struct {
	Title  string `json:"title"`
	Advice string `json:"advice"`

	tiers tier
}
