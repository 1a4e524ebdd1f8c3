package main

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/busbar-mq/busbar/server"
	"github.com/busbar-mq/busbar/server/config"
)

// testingFlags are those of serve that make a broker a place to try things out.
type testingFlags struct {
	controls, record bool
	recordSize       string
}

func (f *testingFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.controls, "test-controls", false, `allow "busbar test": resetting the broker, moving its clock and provoking faults`)
	flags.BoolVar(&f.record, "record", false, `record every message that is sent, for "busbar migrate record"`)
	flags.StringVar(&f.recordSize, "record-size", "1GiB", "keep `SIZE` of the latest recorded messages on disk")
}

func (f *testingFlags) apply(o *server.Options, flags *pflag.FlagSet) (err error) {
	if o.TestControls = f.controls; f.record {
		o.RecordSize, err = config.Spelling{}.ReadSize("--record-size", f.recordSize)
	} else if onCommandLine(flags, "record-size") {
		err = errors.New("--record-size needs --record")
	}
	return asUsage(err)
}
