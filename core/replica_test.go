package core

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/replicated"
	"github.com/busbar-mq/busbar/wal/simdisk"
)

func serials(from, to int) (names []string) {
	for i := from; i < to; i++ {
		names = append(names, fmt.Sprint("m", i))
	}
	return names
}

// handOverTo makes a node the leader, so that the test can see what it holds.
func (c *testCluster) handOverTo(n *testNode) *rig {
	c.Helper()
	r, leader := c.leader()
	_, err := leader.HandOver(c.Context(), n.name)
	r.must(err)
	r, _ = c.leader(c.others(n)...)
	return r
}

// churn passes enough messages through a queue of its own to free many segments.
func (r *rig) churn(rounds int) {
	q := r.queue("churn")
	for range rounds {
		r.send(q, draft{name: "x", size: 20 << 10})
		_, err := Source{Entity: q}.Purge(1, r.options.withDefaults().Now().UnixMilli(), "")
		r.must(err)
		r.sleep(60 * time.Millisecond)
	}
}

func memberID(n *testNode, name string) uint64 {
	for _, m := range n.Status().Members {
		if m.Name == name {
			return m.ID
		}
	}
	return 0
}

func TestEverythingSurvivesAFailover(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.startAll()
		r, first := c.leader()
		r.send(r.queueWith("once", detecting), identified("1", "2")...)
		r.ruled("t", "acts", Properties{}, sqlRule("r", "1=1", "SET colour = 'blue'"))
		r.send(r.at("t"), draft{name: "now"}, draft{name: "later", schedule: 30 * time.Second})
		k := r.accept(r.queueWith("sessions", sessionful), "s", 0)
		r.must(k.held().SetState([]byte("state"), nil))
		committed, open := r.client.Begin(), r.client.Begin()
		r.send(r.queue("orders"), draft{name: "whole", tx: committed, size: 2 * ChunkSize}, draft{name: "never", tx: open})
		_, err := committed.Commit(nil)
		r.must(err)
		held := r.consume(r.at("orders"), timed, 1).expect("whole")

		_ = first.cutPower(1)
		r, _ = c.leader(first)
		r.expectCode(Source{Entity: r.at("orders")}.SettleLocks([]Lock{held[0].Delivery.Lock()}, Complete, nil, nil), LockLost)
		if got := r.holds("orders", "whole"); got[0].Count != 1 {
			t.Errorf("a message that was out has the count %d", got[0].Count)
		}
		r.send(r.at("once"), identified("2", "3")...)
		r.holds("once", "1", "2", "3")
		r.sleep(30 * time.Second)
		if got := r.holds("t/Subscriptions/acts", "now", "later"); got[1].property("colour") != "blue" {
			t.Error("the rule did not survive")
		}
		if state, err := r.accept(r.at("sessions"), "s", 0).held().State(); string(state) != "state" {
			t.Errorf("the session's state is %q, %v", state, err)
		}
	})
}

func TestALeaderThatIsCutOffConfirmsNothingAndForgetsWhatItDecided(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.startAll()
		r, first := c.leader()
		r.send(r.queue("orders"), draft{name: "before"})
		c.network.Isolate(first.name)
		ticket, err := offer(r.client, r.at("orders"), draft{name: "alone", size: 200 << 10})
		r.must(err)
		r.queue("only decided")
		if r.sleep(3 * time.Second); r.isCommitted(ticket) || !errors.Is(r.Status().Refusal, errDeposed) {
			t.Fatalf("committed: %t, error: %v", r.isCommitted(ticket), r.Err())
		}
		r, _ = c.leader(first)
		r.send(r.at("orders"), draft{name: "after"})
		c.network.Heal()
		c.awaitLevel(3)
		r = c.handOverTo(first)
		if r.holds("orders", "before", "after"); r.Find(KindQueue, "only decided") != nil {
			t.Error("a queue that was never committed exists")
		}
	})
}

func TestANodeThatFellBehindCatchesUp(t *testing.T) {
	for name, rounds := range map[string]int{"from the log": 1, "from a snapshot": 60} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, func(c *testCluster) {
				c.startAll()
				r, leader := c.leader()
				late := c.others(leader)[0]
				r.must(late.stop())
				r.sleep(15 * time.Second)
				r.send(r.queue("orders"), draft{size: 1000}.named(serials(0, 30)...)...)
				r.churn(rounds)
				staged := false
				late.disk.Fail(func(_ simdisk.Op, name string) error {
					staged = staged || strings.HasPrefix(name, "incoming-")
					return nil
				})
				late.mustStart()
				c.awaitLevel(3)
				if c.handOverTo(late).holds("orders", serials(0, 30)...); staged != (rounds > 1) {
					t.Errorf("it was sent a snapshot: %t", staged)
				}
			})
		})
	}
}

func TestEveryNodeFreesItsDisk(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.startAll()
		r, _ := c.leader()
		r.send(r.queue("orders"), draft{name: "old"})
		for range 100 { // a follower hears of no rollback, and holds no single chunk by its parcel
			for _, commit := range []bool{true, false} {
				tx := r.client.Begin()
				if r.send(r.queue("churn"), draft{name: "x", size: 20 << 10, tx: tx}); commit {
					_, err := tx.Commit(nil)
					r.must(err)
				} else {
					tx.Rollback(nil)
				}
			}
			r.rest()
			_, err := Source{Entity: r.at("churn")}.Purge(1, time.Now().UnixMilli(), "")
			r.must(err)
		}
		r.churn(10)
		r.sleep(10 * time.Second)
		for _, n := range c.all() {
			n.expectAtMost(1 << 20) // of 4 MB
		}
	})
}

func (n *testNode) expectAtMost(bytes int64) {
	n.cluster.Helper()
	files, err := n.disk.List()
	var size int64
	for _, fileSize := range files {
		size += fileSize
	}
	if err != nil || size > bytes {
		n.cluster.Errorf("node %s keeps %d bytes: %v, %v", n.name, size, files, err)
	}
}

func TestAnIdleLeaderFreesWhatItHadKeptForAFollower(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.startAll()
		r, leader := c.leader()
		r.must(c.others(leader)[0].stop())
		r.churn(60)
		r.sleep(20 * time.Second)
		leader.expectAtMost(512 << 10)
	})
}

func TestANodeThatIsSlowToInstallASnapshotNeedsOnlyOne(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.startAll()
		r, leader := c.leader()
		late := c.others(leader)[0]
		r.must(late.stop())
		r.sleep(15 * time.Second)
		r.churn(30)
		var installs atomic.Int32
		late.disk.Delay(func(op simdisk.Op, name string) time.Duration {
			if op != simdisk.Rename || name != "incoming-checkpoint" {
				return 0
			}
			installs.Add(1)
			c.network.Isolate(late.name) // heavy traffic would overflow its inbox
			time.AfterFunc(15*time.Second, c.network.Heal)
			return 15 * time.Second
		})
		late.mustStart()
		for range 20 {
			r.churn(2)
			r.sleep(time.Second)
		}
		if c.awaitLevel(3); installs.Load() != 1 {
			t.Errorf("it installed %d snapshots", installs.Load())
		}
	})
}

func TestAChangeOfMembersIsNotLostWithAFailedWrite(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.startAll()
		r, leader := c.leader()
		r.sleep(time.Second)
		victim, failure := c.others(leader)[0], errors.New("no room")
		victim.disk.Fail(func(op simdisk.Op, name string) error {
			if op == simdisk.Create && name == "member.tmp" {
				return failure
			}
			return nil
		})
		c.add("d").mustStart()
		<-victim.Done()
		if err := victim.stop(); !errors.Is(err, failure) {
			t.Fatalf("it stopped with %v", err)
		}
		victim.disk.Fail(nil)
		victim.mustStart()
		c.awaitLevel(4)
		if r.sleep(time.Second); memberID(victim, "d") == 0 {
			t.Errorf("it knows only of %+v", victim.Status().Members)
		}
	})
}

// After a start, what a node knows to be committed says little of what it has.
func TestASurvivorSaysHowFarItsLogReaches(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.startAll()
		r, leader := c.leader()
		r.send(r.queue("orders"), draft{name: "kept"})
		c.awaitLevel(3)
		r.sleep(100 * time.Millisecond)
		confirmed, survivor := leader.Status(), c.others(leader)[0]
		for _, n := range append([]*testNode{survivor}, c.others(survivor)...) {
			_ = n.cutPower(1)
		}
		survivor.mustStart()
		if r.sleep(time.Second); survivor.Status().Stored < confirmed.Committed || survivor.Status().StoredTerm != confirmed.Term {
			t.Errorf("the leader had %+v, and the survivor has %+v", confirmed, survivor.Status())
		}
	})
}

func TestANodeThatLostItsDataRejoinsUnderANewID(t *testing.T) {
	for name, lose := range map[string]func(n *testNode, earlier *simdisk.Disk){
		"empty":       func(n *testNode, _ *simdisk.Disk) { n.disk = simdisk.New() },
		"rolled back": func(n *testNode, earlier *simdisk.Disk) { n.disk = earlier },
		"repaired": func(n *testNode, _ *simdisk.Disk) {
			n.spoil("kept")
			if report, err := Repair(Options{Disk: n.disk}); err != nil || report.Err() == nil {
				n.cluster.Fatal(report, err)
			}
		},
		"without its log": func(n *testNode, _ *simdisk.Disk) {
			files, _ := n.disk.List()
			for name := range files {
				if wal.IsLogFile(name) {
					_ = n.disk.Remove(name)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, func(c *testCluster) {
				c.startAll()
				r, leader := c.leader()
				victim := c.others(leader)[0]
				r.sleep(time.Second)
				earlier, oldID := victim.disk.AfterKill(), memberID(leader, victim.name)
				r.send(r.queue("orders"), draft{name: "kept"})
				r.sleep(time.Second) // the followers hear that it is committed
				r.must(victim.stop())
				lose(victim, earlier)
				victim.mustStart()
				c.await("a new ID", func() bool { id := memberID(leader, victim.name); return id != oldID && id != 0 })
				c.awaitLevel(3)
				c.handOverTo(victim).holds("orders", "kept")
			})
		})
	}
}

func TestTwoBlankNodesDoNotFoundAClusterBesideOneThatExists(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.startAll()
		c.leader()
		c.close()
		for _, name := range []string{"a", "b"} {
			c.nodes[name].disk = simdisk.New()
			c.nodes[name].mustStart()
		}
		time.Sleep(10 * time.Second)
		c.nodes["c"].mustStart()
		time.Sleep(10 * time.Second)
		if status := c.nodes["a"].Status(); len(c.serving) > 0 || status.Role != replicated.Joining || status.Waiting == "" {
			t.Errorf("%d brokers serve, and a is %+v", len(c.serving), status)
		}
	})
}

func TestASingleNodesFolderSeedsACluster(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		single := &rig{T: c.T, options: c.options}
		single.options.Disk = c.nodes["c"].disk
		single.open()
		single.send(single.queue("orders"), draft{size: 5000}.named(serials(0, 40)...)...)
		c.nodes["c"].disk = c.nodes["c"].disk.AfterKill()
		single.close()
		c.startAll()
		c.handOverTo(c.nodes["a"]).holds("orders", serials(0, 40)...)

		late := c.add("d")
		late.disk = single.options.Disk.(*simdisk.Disk)
		late.mustStart()
		<-late.Done()
		if err := late.stop(); err == nil || !strings.Contains(err.Error(), "already have a cluster") {
			t.Errorf("a second folder with messages met the error %v", err)
		}
	})
}

func TestNodesAreAddedAndRemoved(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.startAll()
		r, leader := c.leader()
		r.send(r.queue("orders"), draft{name: "kept"})
		running, stopped := c.others(leader)[0], c.others(leader)[1]
		r.must(stopped.stop())
		r.sleep(time.Second)
		for name, want := range map[string]string{leader.name: "hand over", running.name: "no majority", "nobody": "has no node"} {
			if err := leader.Remove(c.Context(), name); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("removing %s met the error %v", name, err)
			}
		}
		r.must(leader.Remove(c.Context(), stopped.name))
		added := c.add("d")
		added.mustStart()
		c.awaitLevel(3)
		r.must(leader.Remove(c.Context(), running.name))
		stopped.mustStart()
		for _, n := range []*testNode{running, stopped} {
			<-n.Done()
			if err := n.stop(); !errors.Is(err, replicated.ErrRemoved) {
				t.Errorf("node %s stopped with %v", n.name, err)
			}
		}
		running.mustStart() // as a service manager would, on a folder that knows of its own removal
		c.await("the removed node stopping again", func() bool { return running.Status().Role == replicated.Stopped })
		if err := running.stop(); !errors.Is(err, replicated.ErrRemoved) {
			t.Errorf("started again, it stopped with %v", err)
		}
		c.handOverTo(added).holds("orders", "kept")
	})
}

func TestARollingRestartKeepsExpressMessagesAndNeedsNoElectionTimeout(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.startAll()
		r, _ := c.leader()
		r.queueWith("express", quick)
		for _, name := range serials(0, 4) {
			r, leader := c.leader()
			r.send(r.at("express"), draft{name: name})
			began := time.Now()
			r.must(leader.stop())
			if c.leader(leader); time.Since(began) > 200*time.Millisecond { // on the fake clock
				t.Errorf("the hand-over took %v", time.Since(began))
			}
			leader.mustStart()
			c.awaitLevel(3)
		}
		r, _ = c.leader()
		r.holds("express", serials(0, 4)...)
	})
}

// spoil changes a byte of some text wherever the node's files have it.
func (n *testNode) spoil(text string) {
	n.damage(text, func(data []byte, at int) []byte { data[at]++; return data })
}

// cutShort ends the node's files where they have some text.
func (n *testNode) cutShort(text string) {
	n.damage(text, func(data []byte, at int) []byte { return data[:at] })
}

func (n *testNode) damage(text string, harm func(data []byte, at int) []byte) {
	files, _ := n.disk.List()
	for name, size := range files {
		data := make([]byte, size)
		file, _ := n.disk.Open(name)
		_, _ = file.ReadAt(data, 0)
		if at := bytes.Index(data, []byte(text)); at >= 0 {
			file, _ = n.disk.Create(name)
			_, _ = file.WriteAt(harm(data, at), 0)
			_ = file.Sync()
		}
	}
}

func TestALeadersDamagedFileDoesNotSpread(t *testing.T) {
	for name, test := range map[string]struct {
		rounds int
		harm   func(*testNode, string)
	}{
		"through the log":       {1, (*testNode).spoil},
		"through a snapshot":    {60, (*testNode).spoil},
		"nor stalls a snapshot": {60, (*testNode).cutShort},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, func(c *testCluster) {
				c.startAll()
				r, leader := c.leader()
				late := c.others(leader)[0]
				r.must(late.stop())
				r.sleep(15 * time.Second)
				r.send(r.queue("orders"), draft{name: "precious"})
				r.churn(test.rounds)
				r.sleep(5 * time.Second)
				test.harm(leader, "precious")
				late.mustStart()
				c.leader(leader) // it makes way for a node whose copy is whole
				c.awaitLevel(3)
				c.handOverTo(late).holds("orders", "precious")
			})
		})
	}
}

func TestALeaderThatCannotReadAMessageMakesWayForOneThatCan(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.startAll()
		r, leader := c.leader()
		r.send(r.queue("orders"), draft{name: "precious"})
		r.churn(20)
		r.sleep(5 * time.Second)
		leader.spoil("precious")
		if k := r.consume(r.at("orders"), ConsumerOptions{}, 1); len(k.take()) > 0 || k.ended == nil {
			t.Fatal("a damaged message was delivered, or passed over")
		}
		r, _ = c.leader(leader)
		r.holds("orders", "precious")
	})
}

func TestANodeThatNeedsASnapshotCanMakeUpTheMajority(t *testing.T) {
	for _, lost := range []string{"the leader", "the other follower"} {
		t.Run("without "+lost, func(t *testing.T) {
			withCluster(t, func(c *testCluster) {
				c.startAll()
				r, gone := c.leader()
				late, other := c.others(gone)[0], c.others(gone)[1]
				r.must(late.stop())
				r.sleep(15 * time.Second)
				r.send(r.queue("orders"), draft{name: "kept"})
				if r.churn(60); lost != "the leader" {
					gone = other
				}
				_ = gone.cutPower(1)
				late.mustStart()
				time.Sleep(5 * time.Second)
				r, _ = c.leader()
				r.send(r.at("orders"), draft{name: "new"})
				r.sleep(time.Second)
				c.handOverTo(late).holds("orders", "kept", "new")
			})
		})
	}
}
