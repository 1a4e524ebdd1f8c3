package core

import (
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/sqlfilter"
	"github.com/busbar-mq/busbar/wal"
)

func panicOf(work func()) (value any) {
	defer func() { value = recover() }()
	work()
	return nil
}

// brittleSink panics at its second message.
type brittleSink struct {
	taker
	delivered int
}

func (s *brittleSink) Deliver(*Piece) {
	if s.delivered++; s.delivered == 2 {
		panic("brittle")
	}
}

func TestASinksPanicCostsOnlyItsClient(t *testing.T) {
	for _, timed := range []bool{false, true} {
		withRig(t, Options{}, func(r *rig) {
			q, other := r.queue("q"), r.queue("other")
			r.send(q, draft{}.named("a", "b", "c")...)
			client := r.Connect("", func() {})
			_, err := offer(client, other, draft{name: "uncommitted", tx: client.Begin()})
			r.must(err)
			client.NewUpload(other, new(message.Message)).Write([]byte("unfinished"))
			consumer, err := client.Consume(q, ConsumerOptions{Timed: timed}, &brittleSink{})
			r.must(err)
			consumer.Flow(10, false)

			var value any
			for value == nil {
				value = panicOf(client.Pump)
				r.rest()
			}
			if !strings.Contains(value.(error).Error(), "brittleSink") {
				t.Errorf("the panic does not show where it came from: %v", value)
			}
			client.Abort()
			client.Close()
			r.must(r.Err())
			got := r.consume(q, ConsumerOptions{}, 10).expect("a", "b", "c")
			if got[0].Count != 1 || got[1].Count != 1 || got[2].Count != 0 {
				t.Errorf("earlier deliveries: %d, %d, %d", got[0].Count, got[1].Count, got[2].Count)
			}
			r.holds("other") // and the rig's books show that no parcel is left
		})
	}
}

// brittleDisk panics in a write to the log, once it is armed.
type brittleDisk struct {
	wal.Disk
	armed *bool
}

type brittleFile struct {
	wal.File
	armed *bool
}

func (d brittleDisk) OpenLog(name string) (wal.File, error) {
	file, err := d.Disk.OpenLog(name)
	return brittleFile{file, d.armed}, err
}

func (f brittleFile) WriteAt(data []byte, offset int64) (int, error) {
	if *f.armed {
		panic("brittle")
	}
	return f.File.WriteAt(data, offset)
}

func TestAPanicInTheCoreStopsAllConfirming(t *testing.T) {
	sending := func(r *rig) {
		_, err := offer(r.client, r.at("t"), draft{name: "lost"})
		r.must(err)
	}
	for where, provoke := range map[string]func(r *rig){
		"routing": sending,
		"dispatch": func(r *rig) {
			_, err := offer(r.client, r.at("picky"), draft{name: "stored"})
			r.must(err)
			_ = r.client.Sync()
		},
		"a change": func(r *rig) { _ = r.change(func() (Ticket, error) { panic("brittle") }) },
		"a flush": func(r *rig) {
			_, err := offer(r.client, r.at("q"), draft{name: "lost"})
			r.must(err)
			r.client.Drive(true)
		},
	} {
		t.Run(where, func(t *testing.T) {
			inFilter, inDisk := false, false
			disk := wal.NewMemoryDisk(1 << 40)
			withRig(t, Options{Disk: brittleDisk{disk, &inDisk}}, func(r *rig) {
				r.options.CompileSelector = func(text string) (*Filter, error) {
					return sqlfilter.CompileSelector(text, func(string) func(*message.Message) sqlfilter.Value {
						return func(*message.Message) sqlfilter.Value {
							if inFilter {
								panic("brittle")
							}
							return sqlfilter.Value{}
						}
					}, sqlfilter.Limits{})
				}
				r.restart()
				q := r.queue("q")
				r.topic("t")
				r.subscription("t", "s", Forever, "a > 1")
				r.consume(r.queue("picky"), ConsumerOptions{Selector: "a > 1"}, 1).expect()
				r.send(q, draft{name: "confirmed"})

				inFilter, inDisk = true, where == "a flush"
				if value := panicOf(func() { provoke(r) }); value != "brittle" {
					t.Fatalf("the caller saw %v", value)
				}
				inFilter, inDisk = false, false
				select {
				case <-r.Failed():
				default:
					t.Fatal("the broker has not failed")
				}
				for _, d := range []draft{{name: "refused"}, {name: "refused", volatile: true}} {
					if _, err := offer(r.client, q, d); err == nil {
						t.Errorf("it took %+v", d)
					}
				}
				if _, err := r.client.Begin().Commit(nil); err == nil {
					t.Error("it committed a transaction")
				}
				if err := r.Close(); err == nil || !strings.Contains(r.Err().Error(), "brittle") {
					t.Errorf("closing gave %v, and the failure is %v", err, r.Err())
				}
				r.open()
				r.holds("q", "confirmed")
			})
		})
	}
}
