package migrate

import (
	"errors"
	"fmt"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/busbar-mq/busbar/core"
)

func TestAProducerIsDetachedAfterTenIdleMinutes(t *testing.T) {
	r := newRig(t, servicebusPremium, enforcing)
	p := r.connect()
	idle, busy, consumer := p.sender("idle"), p.sender("busy"), p.receiver("quiet", 1)
	temporary, err := p.session().NewSender(r.ctx, "", &goamqp.SenderOptions{DynamicAddress: true})
	r.check(err)
	r.advance(9 * time.Minute)
	r.check(busy.Send(r.ctx, text("x"), nil))
	r.expect()

	r.advance(time.Minute)
	r.check(busy.Send(r.ctx, text("x"), nil))
	err = idle.Send(r.ctx, text("x"), nil)
	if detach, ok := errors.AsType[*goamqp.LinkError](err); !ok || detach.RemoteErr == nil || detach.RemoteErr.Condition != goamqp.ErrCondDetachForced {
		t.Errorf("the idle producer's send gave %v", err)
	}
	r.expect("idle-producer idle 1")
	r.check(p.send(temporary.Address(), "queue", text("x")))
	r.check(p.send("quiet", "queue", text("x")))
	p.next(consumer)
}

func TestAnAnonymousJMSProducerIsNeverIdle(t *testing.T) {
	r := newRig(t, servicebusPremium, enforcing)
	anonymous := r.connect().sender("")
	for range 2 {
		r.advance(time.Hour)
		r.check(anonymous.Send(r.ctx, &goamqp.Message{Properties: &goamqp.MessageProperties{To: new("q")}, Value: "x"}, nil))
	}
	if r.expect(); r.peak("producer-idle-time").Value != 0 {
		t.Errorf("the peak is %+v", r.peak("producer-idle-time"))
	}
}

func TestAWatchedProducerIsOnlyReported(t *testing.T) {
	r := newRig(t, servicebusPremium, watching)
	sender := r.connect().sender("q")
	for range 2 {
		r.advance(time.Hour)
		r.advance(time.Hour)
		r.check(sender.Send(r.ctx, text("x"), nil))
	}
	r.expect("idle-producer q 2")
	if peak := r.peak("producer-idle-time"); peak.Value < (2 * time.Hour).Milliseconds() {
		t.Errorf("the peak is %+v", peak)
	}
}

func TestAConnectionWithoutLinksIsClosed(t *testing.T) {
	r := newRig(t, servicebusPremium, enforcing)
	unused, finished := r.connect(), r.connect()
	r.check(finished.send("q", "queue"))
	r.advance(time.Minute)
	<-unused.conn.Done()
	r.refusedBy("idle-connection", unused.conn.Err())
	r.advance(3 * time.Minute)
	r.expect("idle-connection  1")
	r.advance(time.Minute)
	<-finished.conn.Done()
	r.expect("idle-connection  2")
}

func TestLocksRunOutInThePrefetchBuffer(t *testing.T) {
	for _, enforce := range []bool{watching, enforcing} {
		r := newRig(t, servicebusPremium, enforce)
		r.declare(core.KindQueue, "q", core.Properties{LockDuration: 2 * time.Minute})
		p := r.connect()
		r.check(p.send("q", "queue", text("quick"), text("slow")))
		receiver := p.receiver("q", 10)
		quick, slow := p.next(receiver), p.next(receiver)
		r.advance(90 * time.Second)
		r.check(receiver.AcceptMessage(r.ctx, quick))
		r.expect()
		r.advance(30 * time.Second)
		r.expect("lock-expiry q 1")
		if err := receiver.AcceptMessage(r.ctx, slow); (err != nil) != enforce {
			t.Errorf("with enforce %v, the late settlement gave %v", enforce, err)
		}
		if enforce {
			if again := p.next(receiver); string(again.GetData()) != "slow" || again.Header.DeliveryCount != 1 {
				t.Errorf("next came %q with the header %+v", again.GetData(), again.Header)
			}
		}
		r.expect("lock-expiry q 1")
	}
}

func TestAnEnforcedLockEndsWithItsConsumer(t *testing.T) {
	p := newRig(t, servicebusPremium, enforcing).connect()
	p.check(p.send("q", "queue", text("x")))
	first := p.receiver("q", 1)
	p.next(first)
	p.check(first.Close(p.ctx))
	second := p.receiver("q", 1)
	p.check(second.AcceptMessage(p.ctx, p.next(second)))
	p.advance(5 * time.Minute)
	p.expect()
}

func TestEnforcingIgnoresPriorityAndLegacyDelays(t *testing.T) {
	p := newRig(t, servicebusPremium, enforcing).connect()
	delayed, urgent := text("delayed"), text("urgent")
	delayed.ApplicationProperties, urgent.Header = map[string]any{"AMQ_SCHEDULED_DELAY": 3_600_000}, &goamqp.MessageHeader{Priority: 9}
	p.check(p.send("q", "queue", delayed, urgent))
	receiver := p.receiver("q", 2)
	if first, second := p.next(receiver), p.next(receiver); string(first.GetData()) != "delayed" || second.Header.Priority != 9 {
		t.Errorf("got %q, then %q with the header %+v", first.GetData(), second.GetData(), second.Header)
	}
}

func TestUndeliverableHereDefers(t *testing.T) {
	p := newRig(t, servicebusPremium, enforcing).connect()
	p.check(p.send("q", "queue", text("x")))
	receiver := p.receiver("q", 1)
	p.check(receiver.ModifyMessage(p.ctx, p.next(receiver), &goamqp.ModifyMessageOptions{DeliveryFailed: true, UndeliverableHere: true}))
	p.expect("deferral q 1")
	if info := p.broker.Find(core.KindQueue, "q").Info(); info.Active != 1 || info.Ready != 0 {
		t.Errorf("the queue is %+v", info)
	}
}

func TestStandardThrottles(t *testing.T) {
	r := newRig(t, servicebusStandard, enforcing)
	r.declare(core.KindTopic, "t", core.Properties{})
	owner := r.broker.Connect("", func() {})
	for i := range 499 {
		_, err := owner.Ensure(core.Spec{Kind: core.KindSubscription, Topic: "t", Name: fmt.Sprint("s", i), Scoped: true})
		r.check(err)
	}
	// A send costs 500 credits, so the third in any second is refused.
	sender, sent := r.connect().sender("t"), 0
	var err error
	for ; err == nil; sent++ {
		err = sender.Send(r.ctx, text("x"), nil)
	}
	if refusal, ok := errors.AsType[*goamqp.Error](err); !ok || refusal.Condition != "com.microsoft:server-busy" || sent < 3 {
		t.Errorf("send %d gave %v", sent, err)
	}
	r.advance(time.Second)
	r.check(sender.Send(r.ctx, text("x"), nil))
	r.expect("throttling t 1")
}
