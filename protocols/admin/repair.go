package admin

import (
	"fmt"
	"maps"
	"slices"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/message"
)

const (
	// resubmitStep is how many of the numbered messages are moved between two lines of progress.
	resubmitStep = 1000
	// A dead letter's changes are kept in memory beside it, so they are bounded.
	maxChanges, maxChangeBytes = 1024, 64 << 10
)

// sourceToChange returns the source that the request's path names, and reads the request's body.
func (c *call) sourceToChange(body any) (core.Source, error) {
	source, err := c.source(core.RightManage, c.request.PathValue("source"))
	if err != nil {
		return source, err
	}
	return source, c.decode(body, maxRequestBytes)
}

// depth returns about how many of a source's messages nobody holds.
func depth(s core.Source) int {
	switch info := s.Entity.Info(); s.Part {
	case core.Main:
		return info.Active - info.Locked
	case core.DeadLetters:
		return info.DeadLetters
	}
	return 0
}

func (c *call) purge() error {
	source, err := c.sourceToChange(&struct{}{})
	if err != nil {
		return err
	}
	return c.run(job{action: "purge", source: source, total: depth(source), step: source.PurgeAll()})
}

type removal struct {
	Sequences []uint64 `json:"sequences"`
}

func distinct(numbers []uint64) []uint64 {
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func (c *call) remove() error {
	var given removal
	source, err := c.sourceToChange(&given)
	if err != nil {
		return err
	}
	numbers := distinct(given.Sequences)
	if len(numbers) == 0 {
		return invalid(`"sequences" must have the numbers of the messages to remove`)
	}
	return c.run(job{action: "remove", detail: describeNumbers(numbers), source: source, total: len(numbers), step: func() (int, bool, error) {
		if err := source.Remove(numbers); err != nil && (source.Part != core.Main || source.Entity.CancelScheduled(numbers, nil) != nil) {
			return 0, false, err
		}
		return len(numbers), false, nil
	}})
}

func describeNumbers(numbers []uint64) string {
	const most = 20
	if len(numbers) > most {
		return fmt.Sprintf(", from %d to %d", numbers[0], numbers[len(numbers)-1])
	}
	return fmt.Sprintf(", numbered %d", numbers)
}

type resubmission struct {
	Sequences []uint64 `json:"sequences"`
	All       bool     `json:"all"`
	Set       values   `json:"set"`
	Remove    []string `json:"remove"`
}

func (c *call) resubmit() error {
	var given resubmission
	source, err := c.sourceToChange(&given)
	if err != nil {
		return err
	}
	numbers := distinct(given.Sequences)
	if given.All == (len(numbers) > 0) {
		return invalid(`give either "sequences" or "all": true`)
	}
	changes, err := given.changes()
	if err != nil {
		return err
	}
	act := func(numbers []uint64) (int, error) {
		return source.Resubmit(numbers, changes, func(path string) error {
			home, err := c.Broker.ResolvePath(core.ParsePath(path), core.KindQueue)
			return c.permit(core.RightSend, path, home.Entity, err)
		})
	}
	j := job{action: "resubmit", source: source, total: depth(source), step: source.Sweep(act)}
	if !given.All {
		j.total, j.detail = len(numbers), describeNumbers(numbers)
		j.step = func() (int, bool, error) {
			done, err := act(numbers[:min(len(numbers), resubmitStep)])
			numbers = numbers[done:]
			return done, len(numbers) > 0, err
		}
	}
	if changes != "" { // the values are message content, which the trail does not keep
		j.detail += fmt.Sprintf(", changing %q", slices.Concat(slices.Sorted(maps.Keys(given.Set)), given.Remove))
	}
	return c.run(j)
}

func (r *resubmission) changes() (changes message.Amendment, err error) {
	if len(r.Set)+len(r.Remove) > maxChanges {
		return "", invalid("at most %d properties can be changed", maxChanges)
	}
	for i, name := range slices.Concat(r.Remove, slices.Sorted(maps.Keys(r.Set))) {
		var value []byte
		if i >= len(r.Remove) {
			if value, err = r.Set.read(name); err != nil {
				return "", err
			}
		}
		if changes = changes.WithProperty(name, value); len(changes) > maxChangeBytes {
			return "", core.Errorf(core.TooLarge, "the changes may have at most %d bytes", maxChangeBytes)
		}
	}
	return changes, nil
}
