//go:build linux

package main

import (
	"cmp"
	"context"
	"sync"

	"github.com/Azure/go-amqp"

	"github.com/busbar-mq/busbar/protocols/amqp/perf"
)

const (
	goAMQPCredit = 1000
	goAMQPLead   = 2 * goAMQPCredit
)

// goAMQPLoad goes through Microsoft's go-amqp. Its Send waits for the outcome, so each
// message in flight takes a goroutine. They share a link, and are then in no order.
func goAMQPLoad(goroutines int) load {
	return func(ctx context.Context, b *bench, s *server, w *workload) (result perf.Result, err error) {
		var sessions [2]*amqp.Session
		for i := range sessions {
			options := &amqp.ConnOptions{}
			if s.User == "" { // otherwise the URL has the login
				options.SASLType = amqp.SASLTypeAnonymous()
			}
			conn, err := amqp.Dial(ctx, s.URL(), options)
			if err != nil {
				return result, err
			}
			defer conn.Close()
			if sessions[i], err = conn.NewSession(ctx, nil); err != nil {
				return result, err
			}
		}
		address, _ := s.addresses(w)
		queue := []string{"queue"}
		receiver, err := sessions[0].NewReceiver(ctx, address, &amqp.ReceiverOptions{Credit: goAMQPCredit, SourceCapabilities: queue})
		if err != nil {
			return result, err
		}
		sender, err := sessions[1].NewSender(ctx, address, &amqp.SenderOptions{TargetCapabilities: queue})
		if err != nil {
			return result, err
		}
		return b.runStream(ctx, newStream(goAMQPLead, goroutines == 1), b.warmupFor(s, w),
			func(ctx context.Context, s *stream) error { return sendGoAMQP(ctx, sender, s, goroutines) },
			func(ctx context.Context, s *stream) error { return receiveGoAMQP(ctx, receiver, s) })
	}
}

func sendGoAMQP(ctx context.Context, sender *amqp.Sender, s *stream, goroutines int) error {
	var sending sync.WaitGroup
	failures := make([]error, goroutines)
	for i := range failures {
		sending.Go(func() {
			m := &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Data: [][]byte{newBody()}}
			for failures[i] == nil && s.goesOn() {
				s.stamp(m.Data[0])
				failures[i] = sender.Send(ctx, m, nil)
			}
		})
	}
	sending.Wait()
	return cmp.Or(failures...)
}

func receiveGoAMQP(ctx context.Context, receiver *amqp.Receiver, s *stream) error {
	for {
		m, err := receiver.Receive(ctx, nil)
		if err != nil {
			return err
		}
		if err := cmp.Or(receiver.AcceptMessage(ctx, m), s.check(m.GetData())); err != nil {
			return err
		}
	}
}
