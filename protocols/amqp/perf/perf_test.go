package perf

import (
	"math"
	"slices"
	"testing"

	goamqp "github.com/Azure/go-amqp"

	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

func TestTemplateIsAValidMessage(t *testing.T) {
	template, err := newTemplate(&Options{Persistent: true}, shape{size: 100}, "orders")
	if err != nil {
		t.Fatal(err)
	}
	sent := mark{newStream(1<<runBits-1, 2), 1<<39 + 3, math.MaxUint32}
	var m goamqp.Message
	if err := m.UnmarshalBinary(template.fill(sent, 7)); err != nil {
		t.Fatal(err)
	}
	if !m.Header.Durable || len(m.GetData()) != 100 || m.ApplicationProperties[shardProperty] != int32(7) || m.Properties.MessageID != "ID:b5baffffff00028000000003" {
		t.Errorf("got %+v with %+v", m, m.Properties)
	}
	if got, ok := readMark(m.GetData()); !ok || got != sent {
		t.Errorf("mark %+v came back as %+v", sent, got)
	}
}

func deliveries(run uint32, seqs ...uint64) (batch []client.Delivery) {
	for _, seq := range seqs {
		raw := make([]byte, markSize)
		mark{stream: newStream(run, 0), seq: seq}.put(raw)
		batch = append(batch, client.Delivery{Message: raw})
	}
	return batch
}

func TestCheck(t *testing.T) {
	queue, topic := Options{Producers: 1}, Options{Producers: 1, Topic: true}
	for _, c := range []struct {
		name     string
		options  Options
		received [][]uint64 // by consumer, of four messages sent
		want     Faults
	}{
		{"shared queue", queue, [][]uint64{{0, 3}, {1, 2}}, Faults{}},
		{"lost", queue, [][]uint64{{0, 1}, {2}}, Faults{Missing: 1}},
		{"a duplicate does not hide a loss", queue, [][]uint64{{0, 1}, {1, 3}}, Faults{Missing: 1, Duplicated: 1}},
		{"swapped", queue, [][]uint64{{0, 2, 1, 3}}, Faults{OutOfOrder: 1}},
		{"a priority overtakes", Options{Producers: 1, Mixed: true}, [][]uint64{{3, 0, 2, 1}}, Faults{}},
		{"swapped within a priority", Options{Producers: 1, Mixed: true}, [][]uint64{{3, 2, 0, 1}}, Faults{OutOfOrder: 1}},
		{"topic", topic, [][]uint64{{0, 1, 2, 3}, {0, 1, 2, 3}}, Faults{}},
		{"topic that shares", topic, [][]uint64{{0, 1}, {2, 3}}, Faults{Missing: 4}},
		{"selectors", Options{Producers: 1, Selectors: true}, [][]uint64{{0, 2}, {1, 3}}, Faults{}},
		{"selector ignored", Options{Producers: 1, Selectors: true}, [][]uint64{{0, 1, 2}, {1, 3}}, Faults{Misrouted: 1}},
		{"drain with a gap", Options{}, [][]uint64{{1, 3}}, Faults{Missing: 1}},
		{"drain to a count", Options{Count: 2}, [][]uint64{{0}, {3}}, Faults{}},
		{"drain short of its count", Options{Count: 4}, [][]uint64{{0, 1, 2}}, Faults{Missing: 1}},
	} {
		c.options.Destinations, c.options.Consumers, c.options.Size = []string{"d"}, len(c.received), MinSize
		r := newRun(c.options)
		r.destinations[0].sent.Store(4)
		for n, seqs := range c.received {
			r.consumers = append(r.consumers, r.newConsumer(n))
			r.consumers[n].check(deliveries(r.id, seqs...))
		}
		if got := r.result(reading{}, reading{}).Faults; got != c.want || (got.Err() == nil) != (c.want == Faults{}) {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestCheckStopsAtMessagesOfOthers(t *testing.T) {
	r := newRun(Options{Destinations: []string{"d"}, Producers: 1, Consumers: 1, Size: MinSize})
	for _, other := range [][]client.Delivery{deliveries(r.id^1, 0), {{Message: []byte("a real order, of some length")}}, {{}}} {
		if n := r.newConsumer(0).check(slices.Concat(deliveries(r.id, 0), other, deliveries(r.id, 1))); n != 1 {
			t.Errorf("took %d messages, want 1", n)
		}
	}
}

func TestFullPagesAreGivenBack(t *testing.T) {
	set := numberSet{pages: map[uint64]*page{}}
	for n := range uint64(pageBits + 1) {
		if !set.add(pageBits - n) {
			t.Fatalf("%d is not new", pageBits-n)
		}
	}
	if set.pages[0].bits != nil || set.add(5) || set.gaps() != 0 {
		t.Errorf("page %+v, %d gaps", set.pages[0], set.gaps())
	}
}

func TestQuantilesAreWithinOnePercent(t *testing.T) {
	var h histogram
	for micros := range uint32(100_000) {
		h.add(micros + 1)
	}
	for q, want := range map[float64]int64{0.001: 100, 0.5: 50_000, 0.99: 99_000, 0.999: 99_900} {
		if got := h.quantile(q); got < want || got > want+want/100 {
			t.Errorf("quantile %v is %d, want %d", q, got, want)
		}
	}
	if h.add(math.MaxUint32); h.quantile(1) != math.MaxUint32 {
		t.Errorf("the greatest value is %d", h.quantile(1))
	}
}

func FuzzMark(f *testing.F) {
	f.Add(deliveries(1, 2)[0].Message)
	f.Fuzz(func(t *testing.T, raw []byte) {
		if m, ok := readMark(raw); ok {
			again := make([]byte, markSize)
			if m.put(again); !slices.Equal(again, raw[len(raw)-markSize:]) {
				t.Errorf("%x is written back as %x", raw, again)
			}
		}
	})
}
