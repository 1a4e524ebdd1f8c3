package amqp

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

// useHalfOfCredit sends until the broker tops up the credit, and returns the new amount.
func useHalfOfCredit(producer *peer, credit uint32, text string) uint32 {
	frames := make([]sessionFrame, credit/2)
	for i := range frames {
		frames[i] = producer.delivery(0, body(text)).presettled()
	}
	producer.send(frames...)
	return expect[frame.Flow](producer).LinkCredit.Value
}

func TestCreditShrinksForLargeMessages(t *testing.T) {
	producer := start(t, setup{}).connect()
	producer.sender(0, "q")
	const size = 200_000
	if credit := useHalfOfCredit(producer, firstCredit, strings.Repeat("x", size)); credit*size > creditBytes || credit < minCredit {
		t.Errorf("the credit is %d messages of %d bytes", credit, size)
	}
}

func TestCreditIsHeldBackOnlyBriefly(t *testing.T) {
	withFakeClock(t, setup{}, func(t *testing.T, b *testBroker) {
		producer, consumer := b.connect(), b.connect()
		producer.sender(0, "q")
		credit := useHalfOfCredit(producer, firstCredit, "a")
		timeToNextCredit := func() time.Duration {
			before := time.Now()
			equal(t, "the credit", useHalfOfCredit(producer, credit, "a"), maxCredit)
			return time.Since(before)
		}
		for range 12 {
			equal(t, "the wait without a consumer", timeToNextCredit(), 0)
		}
		// This leaves a long backlog, and a consumer fast enough to clear it.
		const taken = 8 * maxCredit / 2
		consumer.receiver(0, "q")
		consumer.credit(0, taken)
		for range taken {
			consumer.wantMessage("a")
		}
		if wait := timeToNextCredit(); wait == 0 || wait > maxHold {
			t.Errorf("the wait behind a busy consumer is %v", wait)
		}
		const sending = 50 * time.Millisecond
		time.Sleep(sending)
		equal(t, "the wait of a sender that took its time", timeToNextCredit(), 2*sending)
	})
}

// With one credit at a time and nothing else going on, a lost wake-up stops a consumer for good.
func TestNoWakeUpIsLostBetweenConnections(t *testing.T) {
	const pairs, count = 4, 300
	b := start(t, setup{})
	for i := range pairs {
		queue, producer, consumer := fmt.Sprint("q", i), b.connect(), b.connect()
		t.Run(queue, func(t *testing.T) {
			t.Parallel()
			producer.t, consumer.t = t, t
			producer.sender(0, queue)
			producer.skipsFlows = true
			consumer.receiver(0, queue)
			for id := range uint32(count) {
				producer.send(producer.delivery(0, body(fmt.Sprint(id))))
				consumer.credit(0, 1)
				consumer.wantMessage(fmt.Sprint(id))
				consumer.send(settling(id, id, accepted))
				producer.wantAccepted()
			}
		})
	}
}
