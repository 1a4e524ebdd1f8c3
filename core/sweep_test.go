package core

import (
	"slices"
	"testing"
)

func TestASweepPassesOverWhatHasGone(t *testing.T) {
	var taken []uint64
	done, err := actOnThoseLeft([]uint64{1, 2, 3, 4, 5, 6, 7}, func(numbers []uint64) (int, error) {
		if slices.Contains(numbers, 2) || slices.Contains(numbers, 7) {
			return 0, Errorf(MessageNotFound, "gone")
		}
		taken = append(taken, numbers...)
		return len(numbers), nil
	})
	if done != 5 || err != nil || !slices.Equal(taken, []uint64{1, 3, 4, 5, 6}) {
		t.Error(done, err, taken)
	}
}
