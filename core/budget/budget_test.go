package budget

import (
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

func holding(b *Budget, bytes int64) *Tab {
	tab := &Tab{Account: b.Open(func(error) {})}
	tab.Set(bytes)
	return tab
}

func evicted(tab *Tab) bool { return tab.Account.Evicted() != nil }

func TestTheHeaviestGoesWhoeverGrows(t *testing.T) {
	b := New(Least)
	heavy, light := holding(b, b.Room()-mib), holding(b, mib)
	if evicted(heavy) {
		t.Fatal("evicted within the budget")
	}
	light.Add(1)
	if !evicted(heavy) || evicted(light) || !strings.Contains(heavy.Account.Evicted().Error(), "memory limit of 128 MiB") {
		t.Fatalf("heavy: %v; light: %v", heavy.Account.Evicted(), light.Account.Evicted())
	}
	if light.Add(mib); evicted(light) {
		t.Error("what is about to be given back was counted against another")
	}
	heavy.Account.Close()
	heavy.Add(-mib)
	if u := b.Usage(); u.Held != 2*mib+1 || u.Evictions != 1 || b.leaving.Load() != 0 {
		t.Errorf("%+v, with %d leaving", u, b.leaving.Load())
	}
}

func TestStalledConnectionsGoBeforeSomewhatHeavierOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(Least)
		busy, quiet := holding(b, 3*mib), holding(b, 300<<10)
		flood := func() {
			for range 4096 {
				holding(b, 32<<10).SetStalled(true)
			}
		}
		busy.Account.NoteActivity()
		if flood(); evicted(busy) || b.Usage().Evictions == 0 {
			t.Fatalf("busy: %v; %+v", busy.Account.Evicted(), b.Usage())
		}
		time.Sleep(2 * activePeriod)
		if flood(); !evicted(busy) || evicted(quiet) {
			t.Errorf("the one that was busy: %v; the quiet one: %v", busy.Account.Evicted(), quiet.Account.Evicted())
		}
	})
}

func TestTakeRefusesTheHeaviestAndMakesRoomForOthers(t *testing.T) {
	b := New(Least)
	heavy, light := holding(b, b.Room()/4*3), holding(b, mib)
	if err := heavy.Take(b.Room()/4, "more"); err == nil || evicted(heavy) || evicted(light) || b.Usage().Held != b.Room()/4*3+mib {
		t.Fatalf("%v; %+v", err, b.Usage())
	}
	if err := light.Take(b.Room()/4, "more"); err == nil || !evicted(heavy) {
		t.Errorf("before the heavy one has let go: %v; %+v", err, b.Usage())
	}
	heavy.Account.Close()
	if err := light.Take(b.Room()/4, "more"); err != nil {
		t.Error(err)
	}
}

func TestOneGreedyKindLeavesRoomForTheRest(t *testing.T) {
	b := New(Default)
	fill := func(kind Kind, own int64) {
		for b.Admits(kind, own) {
			b.Add(kind, 64<<10)
		}
	}
	if fill(Indexes, math.MaxInt64); !b.Admits(Indexes, mib) || !b.Admits(Connections, math.MaxInt64) {
		t.Fatalf("a modest user is refused: %+v", b.Usage())
	}
	for kind := range kinds {
		fill(kinds-1-kind, 0)
	}
	if left := b.Room() - b.allLasting(); left < b.Room()/8-mib {
		t.Errorf("only %d bytes are left for accounts", left)
	}
}

func TestWhatWasNeverAdmittedLocksNobodyOut(t *testing.T) {
	b := New(Least)
	modest := holding(b, mib)
	b.Add(Indexes, 2*b.Room())
	if err := modest.Take(mib, "more"); err != nil || evicted(modest) || !b.Admits(Connections, math.MaxInt64) {
		t.Fatalf("%v; %v", err, modest.Account.Evicted())
	}
	if greedy := holding(b, b.Room()/8); !evicted(greedy) || evicted(modest) {
		t.Errorf("greedy: %v; modest: %v", greedy.Account.Evicted(), modest.Account.Evicted())
	}
}
