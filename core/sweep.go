package core

import "slices"

// Work on all the messages of a source goes in steps, between which others have their turn.

// The messages that one step takes.
const purgeStep, sweepStep = 20_000, 1000

// A Step does the next part of long work. It returns how many messages it dealt with, even if it then failed.
type Step func() (done int, more bool, err error)

// A BatchAction deals with some of the numbered messages, and returns how many. It refuses
// with MessageNotFound if one of those that remain is missing.
type BatchAction func(numbers []uint64) (int, error)

// Sweep acts on the messages that the source has now and that nobody holds. Later ones are
// left alone, so a message that dies again at once is not resubmitted for ever.
func (s Source) Sweep(act BatchAction) Step {
	from, last := uint64(0), s.LastSequence()
	return func() (done int, more bool, err error) {
		numbers, err := s.Waiting(from, last, sweepStep)
		if len(numbers) == 0 || err != nil {
			return 0, false, err
		}
		from = numbers[len(numbers)-1] + 1
		done, err = actOnThoseLeft(numbers, act)
		return done, len(numbers) == sweepStep, err
	}
}

// actOnThoseLeft passes over the messages that a consumer has taken meanwhile, which it finds by halving.
func actOnThoseLeft(numbers []uint64, act BatchAction) (done int, err error) {
	if done, err = act(numbers); CodeOf(err) != MessageNotFound {
		return done, err
	}
	rest := numbers[done:]
	if len(rest) == 1 {
		return done, nil
	}
	for half := range slices.Chunk(rest, (len(rest)+1)/2) {
		more, err := actOnThoseLeft(half, act)
		if done += more; err != nil {
			return done, err
		}
	}
	return done, nil
}

// PurgeAll removes the messages that the source has now and that nobody holds.
func (s Source) PurgeAll() Step {
	// Purge is quick, and leaves the deferred messages for the sweep.
	now, purged := s.Entity.broker.clock.wall().UnixMilli(), false
	rest := s.Sweep(func(numbers []uint64) (int, error) {
		if err := s.Remove(numbers); err != nil {
			return 0, err
		}
		return len(numbers), nil
	})
	return func() (int, bool, error) {
		if purged {
			return rest()
		}
		removed, err := s.Purge(purgeStep, now, "")
		purged = removed < purgeStep
		return removed, true, err
	}
}
