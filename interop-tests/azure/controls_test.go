package azure

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

const controlled = `queues:
  - {name: q}
  - {name: once, detect-duplicates: true, duplicate-window: 10m}
  - {name: sessions, requires-session: true}
  - {name: expiring, dead-letter-expired: true}
`

// newControlledRig's broker has test controls, and records.
func newControlledRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, ctx: harness.Patient(t)}
	r.broker = harness.Serve(t, "--memory", "--test-controls", "--record", "--config", harness.WriteConfig(t, longLock+controlled))
	r.client = r.connect(r.emulatorString(), sb.ClientOptions{})
	return r
}

func (r *rig) emulatorString() string {
	return "Endpoint=sb://" + r.host() + ";SharedAccessKeyName=any;SharedAccessKey=any;UseDevelopmentEmulator=true"
}

// retrying returns the broker as a client sees it that retries, as applications do.
func (r *rig) retrying() *rig {
	quickly := sb.RetryOptions{MaxRetries: 5, RetryDelay: time.Millisecond, MaxRetryDelay: time.Millisecond}
	return r.using(r.own(sb.NewClientFromConnectionString(r.emulatorString(), &sb.ClientOptions{RetryOptions: quickly})))
}

func (r *rig) control(line string) string {
	r.Helper()
	return r.broker.Run(r.T, "test "+line)
}

func withID(id string) *sb.Message { return &sb.Message{Body: []byte(id), MessageID: &id} }

func TestTheSDKRetriesThroughProvokedFaults(t *testing.T) {
	r := newControlledRig(t)
	patient := r.retrying()

	r.control("fault add server-busy q --count 3")
	r.wantCondition(r.trySend("q", text("refused")), "com.microsoft:server-busy")
	_, err := r.sender("q").ScheduleMessages(r.ctx, []*sb.Message{text("refused")}, time.Now().Add(time.Hour), nil)
	r.wantCondition(err, "com.microsoft:server-busy")
	patient.send("q", text("a"))

	r.control("fault add drop-connection q --count 2")
	r.wantCode(r.trySend("q", text("dropped")), sb.CodeConnectionLost)
	patient.send("q", text("b"))

	// The retry doubles the message, unless the queue detects that.
	r.control("fault add lost-confirmation q --count 1")
	r.control("fault add lost-confirmation once --count 1")
	r.check(patient.trySendBatch("q", withID("c"), withID("d")))
	patient.send("once", withID("c"))
	r.control("fault add duplicate")
	patient.send("q", withID("e"))
	patient.send("once", withID("e"))
	patient.holds(patient.receiver("q"), "a", "b", "c", "d", "c", "d", "e", "e")
	patient.holds(patient.receiver("once"), "c", "e")
}

func TestTheSDKMeetsFaultsWhenItSettles(t *testing.T) {
	r := newControlledRig(t)
	r.send("q", text("a"))
	receiver := r.receiver("q")
	r.control("fault add lost-lock q --count 1")
	r.wantCode(receiver.CompleteMessage(r.ctx, r.receive(receiver, "a")[0], nil), sb.CodeLockLost)
	r.control("fault add duplicate q --on settle --count 1")
	again := r.receive(receiver, "a")[0]
	r.equal("the count after a lost lock", again.DeliveryCount, uint32(2))
	r.check(receiver.CompleteMessage(r.ctx, again, nil))
	r.check(receiver.CompleteMessage(r.ctx, r.receive(receiver, "a")[0], nil))
	r.holds(receiver)

	// A lock outlasts its connection, so the application settles by its token. After a lost confirmation it finds the lock gone.
	receiver = r.retrying().receiver("q")
	r.send("q", text("b"), text("c"))
	token := r.completeInVain(receiver, "b", "drop-connection")
	r.holds(receiver, "b", "c")
	r.check(receiver.CompleteMessage(r.ctx, token, nil))
	token = r.completeInVain(receiver, "c", "lost-confirmation")
	r.holds(receiver)
	r.wantCode(receiver.CompleteMessage(r.ctx, token, nil), sb.CodeLockLost)
}

// completeInVain has a fault break the connection under the next message's settlement, and returns only the message's lock token.
// It gives up once the fault has struck. The SDK would try the dead link again for some 45 seconds, whatever
// its RetryOptions, and then fail: it turns to the management link after a detach, but not after a lost connection.
func (r *rig) completeInVain(receiver *sb.Receiver, body, fault string) *sb.ReceivedMessage {
	r.Helper()
	r.control("fault clear")
	r.control("fault add " + fault + " q --on settle --count 1")
	m := r.receive(receiver, body)[0]
	ctx, giveUp := context.WithCancel(r.ctx)
	defer giveUp()
	result := make(chan error, 1)
	go func() { result <- receiver.CompleteMessage(ctx, m, nil) }()
	r.eventually("the fault to strike", func() bool { return strings.Contains(r.control("fault list --json"), `"struck":1`) })
	if giveUp(); <-result == nil {
		r.Fatalf("the settlement was confirmed in spite of %s", fault)
	}
	return &sb.ReceivedMessage{LockToken: m.LockToken}
}

func TestTheSDKLivesThroughMovesOfTheClock(t *testing.T) {
	r := newControlledRig(t)
	receiver := r.receiver("q")
	// The second round shows that the SDK, whose own clock is now behind, notices nothing.
	for round := range 2 {
		_, err := r.sender("q").ScheduleMessages(r.ctx, []*sb.Message{text("due")}, time.Now().Add(24*time.Hour), nil)
		r.check(err)
		r.send("expiring", &sb.Message{Body: []byte("late"), TimeToLive: new(time.Hour)})
		r.send("once", withID("same"))
		r.control("advance 23h")
		r.equal("the state", r.holds(receiver, "due")[0].State, sb.MessageStateScheduled)
		r.holds(r.deadLetters("expiring"), strings.Fields(strings.Repeat("late ", round+1))...)
		r.control("advance 1h")
		due := r.receive(receiver, "due")[0]
		if left := time.Until(*due.LockedUntil); left > 5*time.Minute || left < 0 {
			t.Fatalf("by the SDK's clock the lock lasts %v", left)
		}
		r.control("advance 5m")
		r.wantCode(receiver.CompleteMessage(r.ctx, due, nil), sb.CodeLockLost)
		r.check(receiver.CompleteMessage(r.ctx, r.receive(receiver, "due")[0], nil))
	}
	r.holds(r.receiver("once"), "same", "same")
	if recorded := r.broker.Run(t, "migrate record - q --past"); strings.Count(recorded, "x-opt-scheduled-enqueue-time") != 2 {
		t.Errorf("the scheduled messages were recorded as:\n%s", recorded)
	}
}

func TestTheSDKGoesOnAfterAReset(t *testing.T) {
	r := newControlledRig(t).retrying()
	sender, receiver := r.sender("once"), r.receiver("once")
	for round := range 3 {
		id, body := "same", fmt.Sprint("round ", round)
		r.check(sender.SendMessage(r.ctx, &sb.Message{MessageID: &id, Body: []byte(body)}, nil))
		var got []*sb.ReceivedMessage
		r.eventually("a message", func() bool { // a call that meets the detach returns none
			var err error
			got, err = receiver.ReceiveMessages(r.ctx, 1, nil)
			r.check(err)
			return len(got) > 0
		})
		r.wantBodies(got, body)
		session := r.session("sessions", "s")
		r.wantState(session, nil)
		r.check(session.SetSessionState(r.ctx, []byte("state"), nil))
		r.control("fault add server-busy")
		r.control("reset --yes")
	}
}
