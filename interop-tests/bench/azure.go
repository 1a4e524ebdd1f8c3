//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/protocols/amqp/perf"
)

const (
	azureBatch   = 100
	azureLead    = 100
	azureSession = "bench"
	// dedupQueue has the name of the workload that uses it.
	dedupQueue = "azure-dedup"
)

// azureLoad is a load through Microsoft's Go SDK: batches are sent one after the other, and
// received under locks. The SDK settles one message a call, so those of a batch go side by side.
type azureLoad struct {
	batch   int
	session bool
}

// azureReceiver is what the SDK's two receivers share.
type azureReceiver interface {
	ReceiveMessages(context.Context, int, *azservicebus.ReceiveMessagesOptions) ([]*azservicebus.ReceivedMessage, error)
	CompleteMessage(context.Context, *azservicebus.ReceivedMessage, *azservicebus.CompleteMessageOptions) error
}

func (s *server) connectionString() string {
	return "Endpoint=sb://" + s.Address + ";SharedAccessKeyName=bench;SharedAccessKey=bench;UseDevelopmentEmulator=true"
}

func (l azureLoad) run(ctx context.Context, b *bench, s *server, w *workload) (result perf.Result, err error) {
	queue := w.name
	var clients [2]*azservicebus.Client
	for i := range clients {
		clients[i], err = azservicebus.NewClientFromConnectionString(s.connectionString(),
			&azservicebus.ClientOptions{RetryOptions: azservicebus.RetryOptions{MaxRetries: -1}})
		if err != nil {
			return result, err
		}
		defer clients[i].Close(ctx)
	}
	sender, err := clients[0].NewSender(queue, nil)
	if err != nil {
		return result, err
	}
	var receiver azureReceiver
	if l.session {
		receiver, err = clients[1].AcceptSessionForQueue(ctx, queue, azureSession, nil)
	} else {
		receiver, err = clients[1].NewReceiverForQueue(queue, nil)
	}
	if err != nil {
		return result, err
	}
	// Order is not checked: the SDK gives back a message that comes between two calls to receive.
	return b.runStream(ctx, newStream(l.lead(), false), b.warmup,
		func(ctx context.Context, s *stream) (err error) {
			for err == nil && s.goesOn() {
				err = l.send(ctx, sender, s)
			}
			return err
		},
		func(ctx context.Context, s *stream) (err error) {
			for err == nil {
				err = l.receive(ctx, receiver, s)
			}
			return err
		})
}

func (l azureLoad) lead() int64 { return azureLead + 10*int64(l.batch) }

func (l azureLoad) send(ctx context.Context, sender *azservicebus.Sender, s *stream) error {
	next := func() *azservicebus.Message {
		m := &azservicebus.Message{Body: s.next(), MessageID: new(rand.Text())}
		if l.session {
			m.SessionID = new(azureSession)
		}
		return m
	}
	if l.batch == 1 {
		return sender.SendMessage(ctx, next(), nil)
	}
	batch, err := sender.NewMessageBatch(ctx, nil)
	for n := 0; n < l.batch && err == nil; n++ {
		err = batch.AddMessage(next(), nil)
	}
	if err != nil {
		return err
	}
	return sender.SendMessageBatch(ctx, batch, nil)
}

func (l azureLoad) receive(ctx context.Context, receiver azureReceiver, s *stream) error {
	messages, err := receiver.ReceiveMessages(ctx, l.batch, nil)
	var settling sync.WaitGroup
	failures := make([]error, len(messages))
	for i, m := range messages {
		err = cmp.Or(err, s.check(m.Body))
		settling.Go(func() { failures[i] = receiver.CompleteMessage(ctx, m, nil) })
	}
	settling.Wait()
	return cmp.Or(err, cmp.Or(failures...))
}

// manyIDs measures duplicate detection before and after it has to remember many IDs.
func manyIDs(ctx context.Context, b *bench) (figures []figure, err error) {
	// The last rounds pass the IDs that the default budget has room for.
	defer func(usual string) { b.busbarConfig = usual }(b.busbarConfig)
	b.busbarConfig += "limits: {memory: 2GiB}\n"
	s, err := b.startWarm(ctx, busbar)
	if err != nil {
		return nil, err
	}
	defer s.Remove()
	count := cmp.Or(b.count, 10_000_000)
	sdk := func() (perf.Result, error) {
		return azureLoad{batch: azureBatch}.run(ctx, b, s, &workload{name: dedupQueue})
	}
	// The SDK would take minutes over so many. Both loads leave the queue empty.
	fill := func() (perf.Result, error) {
		return runLoad(ctx, b.perfCommand(s, dedupQueue, "--size=16", "--count", fmt.Sprint(count)))
	}
	for _, phase := range []struct {
		name string
		run  func() (perf.Result, error)
	}{{"SDK at first", sdk}, {thousands(float64(count)) + " IDs from busbar perf", fill}, {"SDK after them", sdk}} {
		result, err := phase.run()
		if err != nil {
			return figures, fmt.Errorf("%s: %w", phase.name, err)
		}
		peak, err := peers.PeakMemory(s.PIDs()[0])
		if err != nil {
			return figures, err
		}
		figures = append(figures, figure{phase.name + ", messages a second", thousands(result.Rate)},
			figure{phase.name + ", peak resident memory", megabytes(peak)})
	}
	flatOut, err := costOfDetection(ctx, b, s)
	return append(figures, flatOut...), err
}

// costOfDetection alternates between a plain queue and the one that detects duplicates, as the machine's speed drifts.
func costOfDetection(ctx context.Context, b *bench, s *server) ([]figure, error) {
	const rounds = 10
	var rates [2]float64
	for range rounds {
		for i, queue := range [...]string{"plain", dedupQueue} {
			result, err := runLoad(ctx, b.perfCommand(s, queue, "--warmup=200ms", "--duration=1s"))
			if err != nil {
				return nil, err
			}
			rates[i] += result.Rate / rounds
		}
	}
	return []figure{
		{"Then 1,000 in flight on a plain queue, messages a second", thousands(rates[0])},
		{"The same with duplicate detection, messages a second", thousands(rates[1])},
	}, nil
}
