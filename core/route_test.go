package core

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/core/rule"
)

func sqlRule(name, filter, action string) rule.Rule {
	return rule.Rule{Name: name, Filter: rule.Filter{Kind: rule.SQL, Expression: filter}, Action: rule.Action{Expression: action}}
}

func (r *rig) ruled(topic, name string, p Properties, rules ...rule.Rule) *Entity {
	r.Helper()
	r.topic(topic)
	return r.define(Definition{Kind: KindSubscription, Topic: topic, Name: name, Properties: p, Rules: rules})
}

func (r *rig) expectReason(got []taken, want string) {
	r.Helper()
	for _, t := range got {
		if t.Cause.Reason != want || t.message.AbsoluteExpiry() != 0 {
			r.Errorf("%s has the cause %+v and the expiry %d, want %s and none", t.name, t.Cause, t.message.AbsoluteExpiry(), want)
		}
	}
}

func TestRulesGiveOneCopyAndActionsOneEach(t *testing.T) {
	bothModes(t, Options{}, func(r *rig, d draft) {
		r.ruled("t", "s", Properties{}, sqlRule("a", "colour = 'red'", ""), sqlRule("b", "colour LIKE 'r%'", ""), sqlRule("c", "1=0", ""),
			sqlRule("x", "1=1", "SET colour = colour + '!'"), rule.Rule{Name: "y", Action: rule.Action{Expression: "REMOVE colour"}})
		r.ruled("t", "plain", Properties{})
		d.name, d.colour = "m", "red"
		r.send(r.topic("t"), d)
		var copies []string
		for _, got := range r.holds("t/Subscriptions/s", "m", "m", "m") {
			copies = append(copies, got.property("RuleName")+":"+got.property("colour"))
		}
		if slices.Sort(copies); !slices.Equal(copies, []string{":red", "x:red!", "y:"}) {
			r.Errorf("the copies are %q", copies)
		}
		if got := r.holds("t/Subscriptions/plain", "m"); got[0].property("colour") != "red" {
			r.Error("an action changed another subscription's copy")
		}
	})
}

func TestAnActionCanSetTheSessionAndTheTimeToLive(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		s := r.ruled("t", "s", sessionful, sqlRule("r", "1=1", "SET sys.SessionId = colour; SET sys.TimeToLive = '00:02:00'"))
		r.send(r.topic("t"), draft{name: "a", colour: "red"}, draft{name: "b", colour: "blue"})
		r.accept(s, "blue", 9).expect("b")
		r.sleep(3 * time.Minute)
		r.holds("t/Subscriptions/s")
	})
}

func TestARuleThatFailsMakesOneDeadLetter(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		failing := []rule.Rule{sqlRule("a", "colour > 1", ""), sqlRule("b", "colour = 2", "")}
		r.ruled("t", "strict", Properties{}, failing...)
		r.ruled("t", "lenient", Properties{IgnoreRuleErrors: true}, failing...)
		r.send(r.topic("t"), draft{name: "m", colour: "red"})
		r.expectReason(r.holds("t/Subscriptions/strict/$DeadLetterQueue", "m"), "FilterException")
		r.holds("t/Subscriptions/strict")
		r.holds("t/Subscriptions/lenient/$DeadLetterQueue")
	})
}

func TestRulesChangeAndSurviveARestart(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		s := r.ruled("t", "s", Properties{})
		r.ruled("other", "s", Properties{}) // the name is its topic's own
		r.must(s.RemoveRule("$default"))
		r.send(r.topic("t"), draft{name: "none"})
		_, err := s.AddRule(sqlRule("Only", "colour = 'red'", ""))
		r.must(err)
		_, err = s.AddRule(sqlRule("ONLY", "1=1", ""))
		r.expectCode(err, Exists)
		_, err = s.AddRule(sqlRule("bad", "colour =", ""))
		r.expectCode(err, Invalid)
		_, err = s.ReplaceRule(sqlRule("only", "colour = 'blue'", ""))
		r.must(err)
		r.restart()
		r.send(r.at("t"), draft{name: "red", colour: "red"}, draft{name: "blue", colour: "blue"})
		r.holds("T/subscriptions/S", "blue")
		if info := r.at("t").Info(); info.SQLFilters != 1 || info.Subscriptions != 1 {
			r.Errorf("the topic's info is %+v", info)
		}
	})
}

func TestTheLeastTimeToLiveApplies(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		topic := r.define(Definition{Kind: KindTopic, Name: "t", Properties: Properties{TimeToLive: time.Hour}})
		r.ruled("t", "long", Properties{TimeToLive: 9 * time.Hour, DeadLetterExpired: true})
		r.ruled("t", "short", Properties{TimeToLive: 10 * time.Minute})
		r.send(topic, draft{name: "a"}, draft{name: "brief", ttl: time.Minute})
		r.sleep(11 * time.Minute)
		r.holds("t/Subscriptions/short")
		r.holds("t/Subscriptions/long", "a")
		r.sleep(99 * time.Hour)
		r.expectReason(r.holds("t/Subscriptions/long/$DeadLetterQueue", "brief", "a"), "TTLExpiredException")
	})
}

func TestForwardingGoesFourHops(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.queueWith("q0", Properties{})
		for i := 1; i <= 5; i++ {
			r.queueWith(fmt.Sprint("q", i), Properties{ForwardTo: fmt.Sprint("Q", i-1)})
		}
		r.send(r.at("q4"), draft{name: "near"})
		r.send(r.at("q5"), draft{name: "far"})
		r.holds("q0", "near")
		r.expectReason(r.holds("q1/$DeadLetterQueue", "far"), "MaxTransferHopCountExceeded")
		_, err := r.client.Consume(r.at("q1"), ConsumerOptions{}, &taker{})
		r.expectCode(err, NotAllowed)
	})
}

func TestAFailedForwardIsADeadLetterAtItsSource(t *testing.T) {
	for name, target := range map[string]Properties{"full": {MaxSize: 1}, "disabled": {SendDisabled: true}, "sessions": sessionful, "deleted": {}} {
		withRig(t, Options{}, func(r *rig) {
			to := r.queueWith("to", target)
			r.ruled("t", "s", Properties{ForwardTo: "to"})
			if name == "deleted" {
				r.must(to.Delete())
			}
			r.send(r.topic("t"), draft{name: name})
			r.expectReason(r.holds("t/Subscriptions/s/$DeadLetterQueue", name), "ForwardingFailed")
		})
	}
}

func TestTopicsThatFeedEachOtherCannotMultiplyWithoutEnd(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		for _, name := range numbers(0, 40) {
			r.ruled("t", name, Properties{ForwardTo: "t"})
		}
		_, err := offer(r.client, r.topic("t"), draft{})
		r.expectCode(err, OverLimit)
	})
}

func TestABacklogIsForwardedInOrder(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		names := numbers(0, 300)
		r.queue("to")
		r.send(r.queue("from"), draft{size: 2000}.named(names...)...)
		r.send(r.queue("from"), draft{name: "large", size: 2*ChunkSize + 1})
		r.restart()
		k := r.consume(r.at("from"), ConsumerOptions{}, 0)
		r.must(r.at("from").Update(Properties{ForwardTo: "to"}))
		r.send(r.at("from"), draft{name: "new"})
		k.expect()
		r.expectCode(k.ended, NotAllowed)
		r.restart()
		if got := r.holds("to", append(names, "large", "new")...); got[300].size != 2*ChunkSize+1 {
			r.Errorf("the large message has %d bytes", got[300].size)
		}
		r.holds("from")
	})
}

func TestDeadLettersAreForwardedOnceTheirTargetTakesThem(t *testing.T) {
	bothModes(t, Options{}, func(r *rig, d draft) {
		to := r.queueWith("to", Properties{SendDisabled: true})
		q := r.queueWith("q", Properties{ForwardDeadLettersTo: "to"})
		r.send(q, d.named("a", "b")...)
		k := r.consume(q, ConsumerOptions{}, 9)
		k.settle(Reject, k.expect("a", "b")...)
		r.holds("q/$DeadLetterQueue", "a", "b")
		r.must(to.Update(Properties{}))
		got := r.holds("to", "a", "b")
		if source, _ := got[0].message.Annotation(message.AnnotationDeadLetterSource).Text(); string(source) != "q" || got[0].Cause.Reason != "test" {
			r.Errorf("it came from %q because of %+v", source, got[0].Cause)
		}
		r.holds("q/$DeadLetterQueue")
	})
}

func TestADeadLetterDoesNotGoRoundForEver(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.ruled("t", "s", Properties{ForwardDeadLettersTo: "t"}, sqlRule("fails", "colour > 1", ""))
		r.send(r.topic("t"), draft{name: "a"})
		r.sleep(time.Hour)
		r.restart()
		if got := r.holds("t/Subscriptions/s/$DeadLetterQueue", "a"); got[0].Sequence != 2 {
			r.Errorf("it has been a dead letter %d times", got[0].Sequence)
		}
	})
}

func TestAQuotaCountsWhatIsStillOnItsWay(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		topic := r.define(Definition{Kind: KindTopic, Name: "t", Properties: Properties{MaxSize: 10_000, MaxMessageSize: 5000}})
		s := r.ruled("t", "s", Properties{})
		_, err := offer(r.client, topic, draft{size: 5000})
		r.expectCode(err, TooLarge)
		for _, d := range (draft{size: 3000}).named("a", "b", "c", "d") {
			_, err = offer(r.client, topic, d)
		}
		r.expectCode(err, OverLimit)
		k := r.consume(s, ConsumerOptions{}, 9)
		k.settle(Complete, k.expect("a", "b", "c")...)
		r.send(topic, draft{size: 3000})
	})
}

func (r *rig) sendsOf(to *Entity, drafts ...draft) []Send {
	sends := make([]Send, len(drafts))
	for i, d := range drafts {
		sends[i].To = to
		r.must(sends[i].Message.Parse(d.encode()))
	}
	return sends
}

func TestABatchOrAListIsTakenWholeOrNotAtAll(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q, plain := r.queueWith("q", sessionful), r.queue("plain")
		large := draft{name: "large", group: "s", size: 2 * ChunkSize}
		_, err := r.client.SendAll(r.sendsOf(q, large, draft{name: "no session"}))
		r.expectCode(err, NotAllowed)
		_, err = offer(r.client, Composite("both", []*Entity{plain, q}), draft{name: "no session"})
		r.expectCode(err, NotAllowed)
		_, err = r.client.SendAll(r.sendsOf(Composite("both", []*Entity{plain, q}), large, draft{name: "b", group: "s"}))
		r.must(err)
		r.holds("q", "large", "b")
		r.holds("plain", "large", "b")
	})
}

func feedAfterEquals(_ Kind, name string) string {
	_, pattern, _ := strings.Cut(name, "=")
	return pattern
}

func TestFeedsFollowTopicsByPattern(t *testing.T) {
	withRig(t, Options{Feed: feedAfterEquals}, func(r *rig) {
		wanted := map[string][]string{
			"a.b": {"a.b"}, "a.*": {"a.b"}, "a.>": {"a", "a.b", "a.b.c"}, "#.c": {"a.b.c", "c"}, "*": {"a", "c"},
			"#.#.b.#": {"a.b", "a.b.c"}, "a.*.c.*": nil,
		}
		for pattern := range wanted {
			r.queue("q=" + pattern)
			r.ruled("t="+pattern, "s", Properties{})
		}
		r.client.Delete(r.queue("gone=a.b.#"))
		r.restart()
		for _, name := range []string{"a", "a.b", "a.b.c", "c"} {
			r.send(r.topic(name), draft{name: name})
		}
		for pattern, names := range wanted {
			r.holds("q="+pattern, names...)
			r.holds("t="+pattern+"/Subscriptions/s", names...)
		}
	})
}

func TestAQueueThatASubscriptionForwardsToIsNotAlsoFed(t *testing.T) {
	withRig(t, Options{Feed: feedAfterEquals}, func(r *rig) {
		forwarded, other := r.queue("q=*"), r.queue("other=*")
		send := func(topic, name string) { r.send(r.topic(topic), draft{name: name}) }
		send("t", "fed")
		s := r.ruled("t", "s", Properties{ForwardTo: "queue://Q=*"})
		send("t", "forwarded")
		send("u", "of-another-topic")
		if audience := r.topic("t").Audience(); !slices.Equal(audience, []*Entity{other, s}) {
			r.Errorf("the audience is %v", audience)
		}
		r.must(s.Update(Properties{}))
		send("t", "fed-after-update")
		r.must(s.Delete())
		s = r.ruled("t", "none", Properties{ForwardTo: "q=*"}, sqlRule("never", "1 = 0", ""))
		send("t", "filtered")
		r.must(s.Delete())
		send("t", "fed-after-deletion")
		r.ruled("wildcard=t", "s", Properties{ForwardTo: "q=*"})
		send("t", "by-wildcard")
		r.holds("q=*", "fed", "forwarded", "of-another-topic", "fed-after-update", "fed-after-deletion", "by-wildcard")

		r.must(forwarded.Delete())
		r.queue("q=*")
		send("t", "made-anew")
		r.restart()
		send("t", "restarted")
		r.holds("q=*", "made-anew", "restarted")
		if got := r.peek("other=*"); len(got) != 9 {
			r.Errorf("the queue that is only fed holds %q", namesOf(got))
		}
	})
}

func TestAQueueIsNotFedWhatAChainOfForwardsBringsIt(t *testing.T) {
	withRig(t, Options{Feed: feedAfterEquals}, func(r *rig) {
		r.queue("q=t")
		r.queue("other=t")
		relay := r.queue("relay")
		r.ruled("t", "red", Properties{ForwardTo: "relay"}, sqlRule("red", "colour = 'red'", ""))
		r.ruled("hub", "onward", Properties{ForwardTo: "q=t"})
		r.ruled("wildcard=t", "green", Properties{ForwardTo: "hub"}, sqlRule("green", "colour = 'green'", ""))

		tx := r.client.Begin() // its message is a backlog for as long as it is open
		r.send(relay, draft{name: "never", tx: tx})
		r.must(relay.Update(Properties{ForwardTo: "q=t"}))
		r.send(r.topic("t"), draft{name: "behind-backlog", colour: "red"})
		tx.Rollback(nil)
		r.rest()
		r.send(r.topic("t"), draft{name: "by-queue", colour: "red"}, draft{name: "by-topic", colour: "green"}, draft{name: "fed"})
		r.must(relay.Update(Properties{ForwardTo: "q=t", SendDisabled: true}))
		r.send(r.topic("t"), draft{name: "chain-broken", colour: "red"})

		for _, queue := range []string{"q=t", "other=t"} {
			got := slices.Sorted(slices.Values(namesOf(r.peek(queue))))
			if want := []string{"behind-backlog", "by-queue", "by-topic", "chain-broken", "fed"}; !slices.Equal(got, want) {
				r.Errorf("%s holds %q, want %q", queue, got, want)
			}
		}
	})
}

func TestSoleConsumersTakeOverInTurn(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q, sole := r.queue("q"), ConsumerOptions{Sole: true}
		other, first, second := r.consume(q, ConsumerOptions{}, 9), r.consume(q, sole, 1), r.consume(q, sole, 9)
		r.send(q, draft{}.named("a", "b")...)
		got := first.expect("a")
		second.expect()
		first.close(Lost, got...)
		got = second.expect("a", "b")
		other.expect()
		second.close(Orderly, got...)
		other.expect("a", "b")
	})
}

func TestAForwardDoesNotOvertakeWhatIsStillBeingLogged(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		a := r.queue("a")
		r.queue("b")
		r.consume(a, ConsumerOptions{}, 0) // so that the body is cached
		r.send(a, draft{name: "1"})
		r.lock()
		a.update(&Properties{ForwardTo: "b"})
		r.mu.Unlock()
		r.client.Send(r.sendsOf(a, draft{name: "2"})) // queued behind 1, pending
		r.lock()
		r.dispatchDirty() // the mover starts
		r.mu.Unlock()
		r.client.Send(r.sendsOf(a, draft{name: "3"})) // nothing is ready now
		r.sleep(time.Second)
		r.holds("b", "1", "2", "3")
	})
}

func TestOpenTransactionsCountTowardsAQuota(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q, undone, done := r.queueWith("q", Properties{MaxSize: 2500}), r.client.Begin(), r.client.Begin()
		r.send(q, draft{name: "undone", size: 1000, tx: undone}, draft{name: "done", size: 1000, tx: done})
		_, err := offer(r.client, q, draft{size: 1000})
		r.expectCode(err, OverLimit)
		undone.Rollback(nil)
		_, err = done.Commit(nil)
		r.must(err)
		r.send(q, draft{name: "fits", size: 1000})
		r.holds("q", "done", "fits")
	})
}

func TestOneBacklogDoesNotOvertakeTheNextOnAChain(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.queue("end")
		second := r.queue("second")
		first := r.queueWith("first", Properties{ForwardTo: "second"})
		names := numbers(0, 200) // too many to move in one round
		r.send(first, draft{}.named(names[:100]...)...)
		r.must(first.Update(Properties{}))
		r.send(first, draft{}.named(names[100:]...)...)
		r.must(r.Declare([]Definition{{Name: "first", Properties: Properties{ForwardTo: "second"}}, {Name: "second", Properties: Properties{ForwardTo: "end"}}}))
		r.holds("end", names...)
		r.holds(second.Path())
	})
}

func TestBacklogsThatForwardToEachOtherEndAsDeadLetters(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.send(r.queue("a"), draft{}.named(numbers(0, 100)...)...)
		r.send(r.queue("b"), draft{}.named(numbers(0, 100)...)...)
		r.must(r.Declare([]Definition{{Name: "a", Properties: Properties{ForwardTo: "b"}}, {Name: "b", Properties: Properties{ForwardTo: "a"}}}))
		if dead := len(r.peek("a/$DeadLetterQueue")) + len(r.peek("b/$DeadLetterQueue")); dead != 200 {
			r.Errorf("there are %d dead letters", dead)
		}
	})
}

func TestATransactionKeepsItsOrderWhenForwardingBegins(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.queue("end")
		q, tx := r.queue("q"), r.client.Begin()
		r.send(q, draft{name: "before", tx: tx})
		r.must(q.Update(Properties{ForwardTo: "end"}))
		r.send(q, draft{name: "after", tx: tx})
		_, err := tx.Commit(nil)
		r.must(err)
		r.holds("end", "before", "after")
	})
}
