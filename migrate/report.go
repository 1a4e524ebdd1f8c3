package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
)

// Report says what would break on a target. Its JSON is the API's, and one of the formats.
type Report struct {
	Target   string `json:"target"`
	Title    string `json:"title"`
	Enforced bool   `json:"enforced"`
	// Fails says that something would break, or that there was no traffic, which proves nothing.
	Fails bool `json:"fails"`
	// Verdict sums the report up in a sentence.
	Verdict string  `json:"verdict"`
	Traffic Traffic `json:"traffic"`
	// Failed holds the checks that have findings, those that break first, and Passed the rest.
	Failed     []Failure   `json:"failed"`
	Passed     []Check     `json:"passed"`
	Peaks      []Peak      `json:"peaks"`
	BlindSpots []BlindSpot `json:"blindSpots"`
}

// Failure is a check with its findings, the most frequent first.
type Failure struct {
	Check
	// Accepted says that the reader has chosen to live with it.
	Accepted bool      `json:"accepted,omitempty"`
	Findings []Finding `json:"findings"`
}

// Report returns all that has been found so far, which by then is on disk.
func (m *Monitor) Report() *Report {
	m.catchUp(true)
	r := &Report{Target: m.target.Name, Title: m.target.Title, Enforced: m.enforce, Failed: []Failure{}, Passed: []Check{}}
	byCheck, l := map[string][]Finding{}, m.ledger
	l.mu.Lock()
	r.Traffic, r.Peaks = l.traffic, l.filledPeaks()
	for _, e := range l.findings {
		byCheck[e.Check] = append(byCheck[e.Check], e.Finding)
	}
	l.mu.Unlock()

	for _, check := range m.target.Checks() {
		findings := byCheck[check.ID]
		if findings == nil {
			r.Passed = append(r.Passed, *check)
			continue
		}
		slices.SortFunc(findings, func(a, b Finding) int {
			return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Client, b.Client), cmp.Compare(a.Destination, b.Destination))
		})
		r.Failed = append(r.Failed, Failure{Check: *check, Findings: findings})
	}
	slices.SortStableFunc(r.Failed, func(a, b Failure) int { return cmp.Compare(a.Severity, b.Severity) })
	r.BlindSpots = slices.DeleteFunc(slices.Clone(blindSpots), func(b BlindSpot) bool { return b.tiers&m.target.tier == 0 })
	r.judge()
	return r
}

// Accept keeps a check's findings in the report, but out of its verdict.
func (r *Report) Accept(id string) error {
	if i := slices.IndexFunc(r.Failed, func(f Failure) bool { return f.ID == id }); i >= 0 {
		r.Failed[i].Accepted = true
	} else if !slices.ContainsFunc(r.Passed, func(c Check) bool { return c.ID == id }) {
		return fmt.Errorf("%s has no check %q", r.Target, id)
	}
	r.judge()
	return nil
}

// count returns how many checks of a severity have findings that were not accepted.
func (r *Report) count(severity Severity) (n int) {
	for _, f := range r.Failed {
		if f.Severity == severity && !f.Accepted {
			n++
		}
	}
	return n
}

func (r *Report) sawNothing() bool {
	return r.Traffic.Connections+r.Traffic.Sent+r.Traffic.Delivered == 0
}

func (r *Report) judge() { r.Fails, r.Verdict = r.count(Breaks) > 0 || r.sawNothing(), r.verdict() }

func (r *Report) verdict() string {
	breaks, differs := r.count(Breaks), r.count(Differs)
	verdict := "Nothing in this traffic would break on " + r.Title
	if breaks > 0 {
		verdict = plural(int64(breaks), "thing") + " would break on " + r.Title
	} else if r.sawNothing() {
		return "No client has connected, so nothing was checked."
	}
	if differs > 0 {
		verdict += ", and " + plural(int64(differs), "thing") + " would differ"
	}
	if accepted := len(r.Failed) - breaks - differs; accepted > 0 {
		verdict += fmt.Sprintf(", apart from %d accepted", accepted)
	}
	return verdict + "."
}

// Formats holds the ways to write a report, by name.
var Formats = map[string]func(*Report, io.Writer) error{
	"text": (*Report).writeText, "json": (*Report).writeJSON, "junit": (*Report).writeJUnit, "html": (*Report).writeHTML,
}

func (r *Report) writeJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}
