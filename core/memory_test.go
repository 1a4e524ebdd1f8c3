package core

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

func TestIndexesAndEntitiesAreChargedWhileTheyLast(t *testing.T) {
	memory := budget.New(budget.Least)
	withRig(t, Options{Budget: memory}, func(r *rig) {
		q := r.queueWith("q", Properties{RequiresSession: true, DetectDuplicates: true, DuplicateWindow: time.Minute})
		const count = 4 * reweighEvery
		for i := range count {
			r.send(q, draft{name: "m", id: fmt.Sprint(i), group: fmt.Sprint(i)})
		}
		for range 2 {
			if got := memory.Usage(); got.Indexes < count*sessionBytes*3/4 || got.Entities == 0 {
				t.Fatalf("charged: %+v", got)
			}
			r.restart()
		}
		_, err := Source{Entity: r.at("q")}.Purge(count, time.Now().UnixMilli(), "")
		r.must(err)
		r.sleep(3 * time.Minute)
		if got := memory.Usage().Indexes; got > 2*historyBytes {
			t.Errorf("%d bytes are charged for no session and no ID", got)
		}
	})
	if got := memory.Usage(); got.Entities+got.Indexes != 0 {
		t.Errorf("a closed broker is charged: %+v", got)
	}
}

func TestAPinnedPageIsSharedOutAmongItsHolders(t *testing.T) {
	memory := budget.New(budget.Least)
	withRig(t, Options{Budget: memory, sizes: Options{}.withDefaults().sizes}, func(r *rig) {
		q := r.queue("q")
		for range 2048 {
			_, err := offer(r.client, q, draft{name: "m"})
			r.must(err)
		}
		const holders, page = 50, 2048 * refBytes
		var takers []*taker
		for range holders {
			k := r.consume(q, ConsumerOptions{}, 1)
			k.client.ChargeTo(memory.Open(func(error) {}))
			takers = append(takers, k)
		}
		var got [][]taken
		for _, k := range takers {
			got = append(got, k.expect("m"))
		}
		r.sleep(auditPeriod)
		if held := memory.Usage().Held; held < page || held > 2*page {
			t.Errorf("%d bytes are charged for a page of %d", held, page)
		}
		for i, k := range takers {
			k.close(Orderly, got[i]...)
		}
		if r.sleep(auditPeriod); memory.Usage().Held != 0 {
			t.Errorf("afterwards: %+v", memory.Usage())
		}
	})
}

func TestBarsAreChargedToTheirConsumerAndEndWithIt(t *testing.T) {
	memory := budget.New(budget.Least)
	withRig(t, Options{Budget: memory, sizes: Options{}.withDefaults().sizes}, func(r *rig) {
		const count = 1000
		q := r.queue("q")
		r.send(q, draft{volatile: true}.named(numbers(0, count)...)...)
		turnDown := func(k *taker, got []taken) {
			all := settlements(Release, got)
			for i := range all {
				all[i].NotHere = true
			}
			k.client.Settle(all, false)
		}
		fussy, other := r.consume(q, ConsumerOptions{}, count), r.consume(q, ConsumerOptions{}, 0)
		got := fussy.take()
		turnDown(fussy, got[:count-1])
		other.client.ChargeTo(memory.Open(func(error) {}))
		other.flow(1, false)
		turnDown(other, other.expect("0"))
		if r.sleep(auditPeriod); memory.Usage().Held > count*barBytes/10 {
			t.Errorf("one consumer pays for another's bars: %+v", memory.Usage())
		}

		fussy.close(Orderly)
		turnDown(fussy, got[count-1:]) // as in a transaction that outlasts its link
		if left := len(q.queue.barred); left != 1 {
			t.Errorf("%d messages are barred", left)
		}
		other.flow(1, false)
		other.expect("1")
		third := r.consume(q, ConsumerOptions{}, 1)
		third.settle(Complete, third.expect("0")...)
		if len(q.queue.barred) != 0 || other.bars != 0 {
			t.Errorf("a message that is gone is barred: %v", q.queue.barred)
		}
	})
}

func TestLongAmendmentsLeaveMemoryWithTheirPages(t *testing.T) {
	withRig(t, Options{sizes: sizes{segment: 1 << 20, checkpoint: 64 << 20, page: 8, residentRefs: 4096, cacheBlocks: 2, scratchSheets: 1}}, func(r *rig) {
		q := r.queue("q")
		long := &Details{Changes: message.Amendment("").WithProperty("p", encoding.String(strings.Repeat("x", 8<<10)))}
		k := r.consume(q, ConsumerOptions{Timed: true}, 1000)
		for range 400 {
			r.send(q, draft{name: "m"})
			k.client.Settle([]Settlement{{Delivery: k.expect("m")[0].Delivery, Outcome: Defer, Details: long}}, true)
		}
		r.rest()
		bytes := 0
		for _, p := range q.queue.lanes[0].pages {
			bytes += p.amendmentBytes
		}
		if bytes > 1<<20 {
			t.Errorf("%d bytes of amendments are in memory", bytes)
		}
	})
}

func TestLocksThatNobodyPaysForAreBounded(t *testing.T) {
	memory := budget.New(budget.Least)
	withRig(t, Options{Budget: memory, sizes: Options{}.withDefaults().sizes}, func(r *rig) {
		leave := func(name string, count int) *Entity {
			q := r.queue(name)
			for range count {
				_, err := offer(r.client, q, draft{name: "m"})
				r.must(err)
			}
			k := r.consume(q, ConsumerOptions{Timed: true}, uint32(count))
			k.close(Lost, k.take()...)
			k.client.Close()
			return q
		}
		count := int(memory.Room() / 8 / (refBytes + lockBytes))
		modest, greedy := leave("modest", 100), leave("greedy", count)
		r.sleep(auditPeriod)
		if m, g := modest.Info(), greedy.Info(); m.Locked != 100 || g.Ready != count {
			t.Errorf("modest: %+v; greedy: %+v", m, g)
		}
	})
}

func TestScheduledMessagesWaitForRoomInTheSessionIndex(t *testing.T) {
	all := budget.New(budget.Least)
	withRig(t, Options{Budget: all}, func(r *rig) {
		q := r.queueWith("q", sessionful)
		r.send(q, draft{group: "s", schedule: time.Second}.named("a", "b", "c")...)
		all.Add(budget.Indexes, all.Room()) // as another queue's would
		r.sleep(5 * time.Second)
		if info := q.Info(); info.Scheduled != 3 {
			t.Fatalf("with no room: %+v", info)
		}
		all.Add(budget.Indexes, -all.Room())
		r.sleep(2 * time.Second)
		r.accept(q, "s", 3).expect("a", "b", "c")
	})
}
