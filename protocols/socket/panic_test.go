package socket

import (
	"errors"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPanicOnAnyGoroutineEndsTheReader(t *testing.T) {
	sabotage, nothing := func() { panic("sabotage") }, func() {}
	beating := func(d *Duplex) { d.StartPulse(Pulse{Every: time.Second, Beat: nothing}) }
	for name, test := range map[string]struct {
		pump, followUp func()
		// begin runs on the reader, with the lock held.
		begin func(*Duplex)
	}{
		"the reader":               {nothing, nothing, func(*Duplex) { sabotage() }},
		"the reader, unlocked":     {nothing, nothing, func(d *Duplex) { d.Unlock(); sabotage() }},
		"the reader, in a wait":    {nothing, nothing, func(d *Duplex) { d.KeepBeating(sabotage) }},
		"another that wakes it":    {sabotage, nothing, func(d *Duplex) { time.AfterFunc(time.Second, d.Wake) }},
		"the heart-beat's pump":    {sabotage, nothing, beating},
		"the heart-beat's errands": {nothing, sabotage, beating},
		"the writer": {sabotage, nothing, func(d *Duplex) {
			*d.Out.Buffer() = append(*d.Out.Buffer(), 0)
			d.Out.Flush()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				time.AfterFunc(time.Millisecond, func() { _, _ = far.Read(make([]byte, 1)) })
				d := NewDuplex(near, nil, test.pump, test.followUp)
				d.Panics = &Panics{Logger: slog.New(slog.DiscardHandler)}
				sound := d.Run(func() {
					test.begin(d)
					d.Unlock()
					_ = d.Fill()
					d.Lock()
				})
				if sound || d.Panics.Count() != 1 || !errors.Is(d.Cause(), ErrPanicked) {
					t.Errorf("sound: %v; counted: %d; cause: %v", sound, d.Panics.Count(), d.Cause())
				}
				d.HangUp()
				d.Unlock()
			})
		})
	}
}
