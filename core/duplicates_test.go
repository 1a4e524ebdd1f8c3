package core

import (
	"testing"
	"time"
)

var detecting = Properties{DetectDuplicates: true, DuplicateWindow: time.Hour}

func identified(names ...string) []draft {
	drafts := draft{}.named(names...)
	for i := range drafts {
		drafts[i].id = drafts[i].name
	}
	return drafts
}

func TestDuplicatesAreDroppedWithinTheWindow(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		names := numbers(0, 500) // many blocks
		r.send(r.queueWith("q", detecting), identified(names...)...)
		r.send(r.at("q"), draft{name: "no ID"}, draft{name: "no ID"})
		for range 2 {
			r.sleep(29 * time.Minute)
			r.restart()
			r.send(r.at("q"), identified(names...)...)
		}
		r.sleep(2*time.Minute + time.Second)
		r.send(r.at("q"), identified("7", "7")...)
		r.holds("q", append(names, "no ID", "no ID", "7")...)

		r.sleep(62 * time.Minute)
		if h := r.at("q").history; len(h.blocks) > 0 || h.shards[0].slots != nil {
			r.Error("forgotten IDs still take room")
		}
	})
}

func TestADuplicateWaitsForTheOriginalToBeSafe(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := r.queueWith("q", detecting)
		first, _ := offer(r.client, q, identified("a")[0])
		if second, err := offer(r.client, q, identified("a")[0]); err != nil || second != first || r.isCommitted(first) {
			r.Errorf("the tickets are %d and %d (%v)", first, second, err)
		}
	})
}

func TestAMessageThatMayBeLostStandsInForNoOther(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		volatile := draft{name: "volatile", id: "1", volatile: true}
		r.send(r.queueWith("q", detecting), volatile, volatile, draft{name: "stored", id: "1"})
		r.holds("q", "volatile", "stored")
	})
}

func TestOnlyACommitRemembersAnID(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := r.queueWith("q", detecting)
		undone, done := r.client.Begin(), r.client.Begin()
		r.send(q, draft{name: "undone", id: "1", tx: undone}, draft{name: "second", id: "2", tx: done}, draft{name: "third", id: "3", tx: done})
		undone.Rollback(nil)
		r.send(q, draft{name: "again", id: "1"}, draft{name: "overtakes", id: "2"})
		_, err := done.Commit(nil)
		r.must(err)
		r.send(q, draft{name: "late", id: "3"}, draft{name: "scheduled", id: "3", schedule: time.Second})
		r.holds("q", "again", "overtakes", "third")
	})
}

func TestEachEntityOnTheWayHasItsOwnHistory(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.define(Definition{Kind: KindTopic, Name: "t", Properties: detecting})
		r.queueWith("q", detecting)
		r.ruled("t", "forwards", Properties{ForwardTo: "q"})
		r.ruled("t", "keeps", Properties{})
		r.send(r.at("q"), identified("a")...)
		r.send(r.at("t"), identified("a", "b", "b")...)
		r.holds("q", "a", "b")
		r.holds("t/Subscriptions/keeps", "a", "b")
	})
}

func TestASenderWhoseLastMessageWasADuplicateIsNotPaced(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.send(r.queueWith("q", detecting), identified("a", "a")...)
		if pause := r.client.Outrunning(); pause != 0 {
			r.Errorf("it should pause for %v", pause)
		}
	})
}

func TestWhatATransactionSchedulesIsCheckedAtItsCommit(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q, tx := r.queueWith("q", detecting), r.client.Begin()
		r.schedule(q, tx, draft{name: "repeat", id: "1"}, draft{name: "new", id: "2"}, draft{name: "twin", id: "2"})
		r.send(q, draft{name: "first", id: "1"})
		_, err := tx.Commit(nil)
		r.must(err)
		r.restart()
		r.send(r.at("q"), draft{name: "late", id: "2"})
		r.holds("q", "first", "new")
	})
}
