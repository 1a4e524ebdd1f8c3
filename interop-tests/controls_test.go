package interop

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
)

func expectLostConnection(t *testing.T, err error) {
	t.Helper()
	if lost, ok := errors.AsType[*amqp.ConnError](err); !ok || lost.RemoteErr != nil {
		t.Fatalf("got %v, want a connection that broke without a word", err)
	}
}

func TestProvokedFaultsOnSends(t *testing.T) {
	t.Parallel()
	b := serve(t, "--test-controls")
	send := func(body string) error {
		return b.connect(t, nil).sender("q", nil).Send(patient(t), amqp.NewMessage([]byte(body)), nil)
	}
	b.Run(t, "test fault add drop-connection q -n 1")
	b.connect(t, nil).sender("other", nil).send("spared")
	expectLostConnection(t, send("dropped"))
	b.Run(t, "test fault add lost-confirmation q -n 1")
	expectLostConnection(t, send("unconfirmed"))
	b.Run(t, "test fault add server-busy Q* -n 1")
	expectCondition(t, send("refused"), "com.microsoft:server-busy")

	large := strings.Repeat("0123456789", 200_000)
	b.Run(t, "test fault add duplicate q -n 1")
	check(t, send(large))

	b.Run(t, "test fault add latency q -n 1 --delay 200ms")
	c := b.connect(t, nil)
	s, began := c.sender("q", nil), time.Now()
	if s.send("slow"); time.Since(began) < 200*time.Millisecond {
		t.Error("the send was not held up")
	}
	c.expectOnly("q", "unconfirmed", large, large, "slow")
}

func TestProvokedFaultsOnSettlements(t *testing.T) {
	t.Parallel()
	b := serve(t, "--test-controls", "--memory")
	b.connect(t, nil).sender("q", nil).send("a")
	confirming := &amqp.ReceiverOptions{Credit: -1, SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()}
	for count, kind := range []string{"lost-lock", "duplicate", "drop-connection", "lost-confirmation"} {
		b.Run(t, "test fault add --on settle -n 1", kind, "q")
		r := b.connect(t, nil).receiver("q", confirming)
		check(t, r.IssueCredit(1))
		m := r.expect("a")
		if deliveryCount(m) != uint32(count) {
			t.Errorf("before %s, the delivery count is %d", kind, deliveryCount(m))
		}
		if err := r.AcceptMessage(patient(t), m); count < 2 {
			check(t, err)
		} else {
			expectLostConnection(t, err)
		}
	}
	b.connect(t, nil).expectOnly("q")
}

func TestASeedStrikesTheSameMessages(t *testing.T) {
	t.Parallel()
	b := serve(t, "--test-controls", "--memory")
	c := b.connect(t, nil)
	s, noise := c.sender("q", nil), c.sender("noise", nil)
	refused := func(seed, noiseEvery int) (numbers []int) {
		b.Run(t, "test reset --yes")
		b.Run(t, fmt.Sprint("test fault add server-busy --after 10 --probability 0.25 --seed ", seed))
		for n := range 210 {
			if n%noiseEvery == 0 {
				_ = noise.Send(patient(t), amqp.NewMessage(nil), nil)
			}
			if s.Send(patient(t), amqp.NewMessage(nil), nil) != nil {
				numbers = append(numbers, n)
			}
		}
		return numbers
	}
	first := refused(7, 3)
	if len(first) < 30 || len(first) > 70 || first[0] < 10 {
		t.Errorf("a quarter of the last 200 is not %v", first)
	}
	if again, other := refused(7, 5), refused(8, 3); !slices.Equal(first, again) || slices.Equal(first, other) {
		t.Errorf("first %v\nagain %v\nwith another seed %v", first, again, other)
	}
}
