package core

import (
	"time"

	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/replicated"
)

// Check reads all that a broker would need of its disk, and reports what is damaged and what
// a Repair would lose. It writes nothing. Damage is no error: see Report.Err.
func Check(options Options) (*Report, error) {
	options.Disk, options.space = wal.Overlay(options.Disk), nil
	s, err := salvageDisk(options)
	if err != nil {
		return nil, err
	}
	return s.report, nil
}

// Repair makes a damaged disk one that opens, with all that can be saved, and reports as Check does.
// What it gives up is gone, so copy the disk first. If it is cut short, it can be run again.
func Repair(options Options) (*Report, error) {
	s, err := salvageDisk(options)
	if err != nil {
		return nil, err
	}
	if len(s.report.Damage) == 0 {
		return s.report, nil
	}
	if err := replicated.Disown(options.Disk); err != nil {
		return nil, err
	}
	state, err := s.storePages()
	if err == nil {
		err = s.log.Restart(state)
	}
	return s.report, err
}

func salvageDisk(options Options) (*salvager, error) {
	if _, err := replicated.MemberName(options.Disk); err != nil {
		return nil, err
	}
	// The clock stands still in the past, so that nothing is too old to be read or kept.
	options.Now = func() time.Time { return time.UnixMilli(1) }
	options = options.withDefaults()
	options.Budget = nil // it is a running broker's, which would never get its memory back
	log, err := wal.Inspect(options.Disk, wal.Options{SegmentSize: options.sizes.segment, Logger: options.Logger})
	if err != nil {
		return nil, err
	}
	s := newSalvager(options, log, newFindings())
	return s, s.run()
}
