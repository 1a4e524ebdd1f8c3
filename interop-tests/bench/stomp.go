//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/busbar-mq/busbar/protocols/amqp/perf"
	"github.com/busbar-mq/busbar/protocols/stomp/client"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

const (
	stompLead      = 100_000
	stompPrefetch  = 1000
	stompWriteSize = 64 << 10
)

// stompLoad sends persistent messages with up to window receipts outstanding, and acknowledges each by itself.
func stompLoad(window int, overWebSocket bool) load {
	return func(ctx context.Context, b *bench, s *server, w *workload) (result perf.Result, err error) {
		dialer, address := client.Dialer{User: s.User, Password: s.Password}, s.STOMPAddress
		if overWebSocket {
			dialer.Socket, address = dialWebSocket, cmp.Or(s.webSocketAddress, address)
			dialer.NoHeartBeats = true // with them, RabbitMQ drops a WebSocket that it has had to slow down
		}
		var conns [2]*client.Conn
		for i := range conns {
			if conns[i], err = dialer.Dial(ctx, address); err != nil {
				return result, err
			}
			defer conns[i].Abort()
		}
		destination := cmp.Or(s.broker.queuePrefix, "/queue/") + w.name
		if err := subscribe(ctx, conns[1], destination); err != nil {
			return result, err
		}
		return b.runStream(ctx, newStream(stompLead, true), b.warmupFor(s, w),
			func(ctx context.Context, s *stream) error { return sendSTOMP(ctx, conns[0], s, destination, window) },
			func(ctx context.Context, s *stream) error { return receiveSTOMP(ctx, conns[1], s) })
	}
}

// readFrames reads what has arrived, which must all have one command.
func readFrames(ctx context.Context, conn *client.Conn, command string) ([]frame.Frame, error) {
	frames, err := conn.Read(ctx)
	for i := range frames {
		if f := &frames[i]; f.Command == frame.Error {
			return nil, client.ErrorOf(f)
		} else if f.Command != command {
			return nil, fmt.Errorf("%s came in place of %s", f.Command, command)
		}
	}
	return frames, err
}

func subscribe(ctx context.Context, conn *client.Conn, destination string) error {
	out := frame.AppendCommand(nil, frame.Subscribe)
	out = frame.AppendHeader(out, conn.Version, "destination", destination)
	out = frame.AppendHeader(out, conn.Version, "ack", "client-individual")
	out = frame.AppendNumber(out, "id", 0)
	out = frame.AppendNumber(out, "receipt", 0)
	// Each broker has its own header for the prefetch. Artemis counts bytes.
	out = frame.AppendNumber(out, "activemq.prefetchSize", stompPrefetch)
	out = frame.AppendNumber(out, "prefetch-count", stompPrefetch)
	out = frame.AppendNumber(out, "consumer-window-size", 2*stompPrefetch*bodySize)
	if err := conn.Write(frame.AppendBody(out, "")); err != nil {
		return err
	}
	_, err := readFrames(ctx, conn, frame.Receipt)
	return err
}

func sendSTOMP(ctx context.Context, conn *client.Conn, s *stream, destination string, window int) error {
	defer context.AfterFunc(ctx, conn.Abort)()
	head := frame.AppendCommand(nil, frame.Send)
	head = frame.AppendHeader(head, conn.Version, "destination", destination)
	head = frame.AppendHeader(head, conn.Version, "persistent", "true")
	head = frame.AppendNumber(head, "content-length", bodySize)
	var out []byte
	for unconfirmed := 0; ; {
		for out = out[:0]; unconfirmed < window && len(out) < stompWriteSize && s.goesOn(); unconfirmed++ {
			out = frame.AppendBody(frame.AppendNumber(append(out, head...), "receipt", s.sent.Load()), s.next())
		}
		switch {
		case len(out) > 0:
			if conn.Write(out) != nil {
				return whyEnded(ctx, conn)
			}
		case unconfirmed == 0:
			return nil
		default:
			receipts, err := readFrames(ctx, conn, frame.Receipt)
			if err != nil {
				return err
			}
			unconfirmed -= len(receipts)
		}
	}
}

// whyEnded reads past the receipts to the reason why a connection takes no more.
func whyEnded(ctx context.Context, conn *client.Conn) (err error) {
	for err == nil {
		_, err = readFrames(ctx, conn, frame.Receipt)
	}
	return err
}

func receiveSTOMP(ctx context.Context, conn *client.Conn, s *stream) error {
	defer context.AfterFunc(ctx, conn.Abort)()
	for out := []byte(nil); ; out = out[:0] {
		messages, err := readFrames(ctx, conn, frame.Message)
		if err != nil {
			return err
		}
		for i := range messages {
			if err := s.check(messages[i].Body); err != nil {
				return err
			}
			out = frame.AppendHeader(frame.AppendCommand(out, frame.Ack), conn.Version, "id", messages[i].Get("ack"))
			out = frame.AppendBody(out, "")
		}
		if err := conn.Write(out); err != nil {
			return err
		}
	}
}
