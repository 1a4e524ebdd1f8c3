//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/busbar-mq/busbar/protocols/amqp/perf"
)

// keepsUp is the share of a fixed rate that a broker must reach for its figures to compare.
const keepsUp = 0.95

// report is the raw results of one run or of several, as --save writes them.
type report struct {
	Cores        int            `json:"cores"`
	Measurements []*measurement `json:"measurements"`
	Alone        []*aloneResult `json:"alone"`
	Caveats      []string       `json:"caveats"`
}

// measurement is how one broker did on one workload.
type measurement struct {
	Workload string `json:"workload"`
	Broker   string `json:"broker"`
	Note     string `json:"note,omitempty"` // how its load differed from the others'
	Cannot   string `json:"cannot,omitempty"`
	Failure  string `json:"failure,omitempty"`

	perf.Result
	// Cores is how many the broker kept busy. OtherCores is the rest of the machine, which is mostly the load.
	Cores      float64 `json:"cores"`
	OtherCores float64 `json:"other_cores"`
	Resident   int64   `json:"resident"`
}

type aloneResult struct {
	Workload string   `json:"workload"`
	Figures  []figure `json:"figures"`
	Failure  string   `json:"failure,omitempty"`
}

func (m *measurement) broker() *broker { return brokerNamed(m.Broker) }

func (m *measurement) title() string {
	if m.Note == "" {
		return m.broker().title
	}
	return m.broker().title + ", " + m.Note
}

func (m *measurement) cpuMicros() float64 { return m.Cores / m.Rate * 1e6 }

// excuse says why there are no figures to compare, if there are none.
func (m *measurement) excuse(w *workload) string {
	switch {
	case m.Cannot != "":
		return "cannot run: " + m.Cannot
	case m.Failure != "":
		return "failed: " + m.Failure
	case m.Rate < keepsUp*float64(w.rate):
		return "cannot keep up: " + thousands(m.Rate)
	}
	return ""
}

// add takes the place of any earlier measurement of the same.
func (r *report) add(m *measurement) {
	same := func(old *measurement) bool { return old.Workload == m.Workload && old.Broker == m.Broker }
	r.Measurements = append(slices.DeleteFunc(r.Measurements, same), m)
}

func (r *report) addAlone(a *aloneResult) {
	r.Alone = append(slices.DeleteFunc(r.Alone, func(old *aloneResult) bool { return old.Workload == a.Workload }), a)
}

func (r *report) addCaveat(text string) {
	if text != "" && !slices.Contains(r.Caveats, text) {
		r.Caveats = append(r.Caveats, text)
	}
}

// of returns a workload's measurements on the single nodes or on the clusters, in the order of the brokers.
func (r *report) of(w *workload, clustered bool) (found []*measurement) {
	for _, br := range brokers {
		for _, m := range r.Measurements {
			if m.Workload == w.name && m.Broker == br.name && br.clustered == clustered {
				found = append(found, m)
			}
		}
	}
	return found
}

// contenders returns those of them that have figures to compare. Ours is nil if it has none.
func (r *report) contenders(w *workload, clustered bool) (ours *measurement, peers []*measurement) {
	for _, m := range r.of(w, clustered) {
		switch br := m.broker(); {
		case m.excuse(w) != "" || br == busbarFollower:
		case br.ours:
			ours = m
		default:
			peers = append(peers, m)
		}
	}
	return ours, peers
}

func (r *report) busbarFailures() (err error) {
	for _, m := range r.Measurements {
		if m.broker().ours && m.Failure != "" {
			err = errors.Join(err, fmt.Errorf("%s on %s: %s", m.Workload, m.Broker, m.Failure))
		}
	}
	for _, a := range r.Alone {
		if a.Failure != "" {
			err = errors.Join(err, fmt.Errorf("%s: %s", a.Workload, a.Failure))
		}
	}
	return err
}

func (r *report) save(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

// load adds the results that a run saved.
func (r *report) load(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var saved report
	if err := json.Unmarshal(text, &saved); err != nil || saved.Cores == 0 {
		return fmt.Errorf("%s is not what --save writes: %w", path, cmp.Or(err, errors.New("it has no cores")))
	}
	r.Cores = saved.Cores
	for _, m := range saved.Measurements {
		if m == nil || workloadNamed(m.Workload) == nil || m.broker() == nil || m.Latency == nil && m.Cannot+m.Failure == "" {
			return fmt.Errorf("%s has a measurement without figures, or of an unknown workload or broker: %+v", path, m)
		}
		r.add(m)
	}
	for _, a := range saved.Alone {
		if a == nil || workloadNamed(a.Workload) == nil {
			return fmt.Errorf("%s has an unknown workload: %+v", path, a)
		}
		r.addAlone(a)
	}
	for _, caveat := range saved.Caveats {
		r.addCaveat(caveat)
	}
	return nil
}
