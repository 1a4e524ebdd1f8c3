package mesh

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/busbar-mq/busbar/wal/replicated"
)

// Raft's messages go one way, each as a length and its protobuf encoding. The other way goes a byte
// now and then, as TCP alone would take minutes to give up on a link that has gone dead.

const (
	queuedMessages = 512
	maxMessage     = 1 << 30
	// keptBuffer is the most memory that a stream keeps between messages.
	keptBuffer = 4 << 20

	pulsePeriod = 500 * time.Millisecond
	maxSilence  = 4 * pulsePeriod
	dialPause   = 50 * time.Millisecond
	// A stream with nothing to send for so long is closed: its node may have left the cluster.
	maxIdle = time.Minute
)

// Send implements replicated.Transport.
func (m *Mesh) Send(address string, message *raftpb.Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	queue := m.streams[address]
	if queue == nil && m.ctx.Err() == nil {
		queue = make(chan *raftpb.Message, queuedMessages)
		m.streams[address] = queue
		m.running.Go(func() {
			// Dropping the queue with what it holds is as good as the network losing that.
			if err := m.stream(address, queue); err != nil {
				if errors.Is(err, errWrongSecret) {
					m.Logger.Warn("cannot reach a node of the cluster", "address", address, "error", err)
				}
				replicated.Pause(m.ctx, dialPause)
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.streams, address)
		})
	}
	select {
	case queue <- message:
	default:
	}
}

func (m *Mesh) stream(address string, queue <-chan *raftpb.Message) error {
	conn, err := m.open(m.ctx, address, opening{})
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(m.ctx)
	defer end(nil)
	context.AfterFunc(ctx, func() { conn.NetConn().Close() })
	m.running.Go(func() { end(awaitSilence(conn)) })

	idle := time.NewTicker(maxIdle)
	defer idle.Stop()
	var buf []byte
	for used := false; ; {
		select {
		case message := <-queue:
			for buf, used = appendMessage(buf[:0], message), true; len(queue) > 0 && len(buf) < keptBuffer/4; {
				buf = appendMessage(buf, <-queue)
			}
			if err := writeAtOnce(conn, buf); err != nil {
				return err
			}
			if cap(buf) > keptBuffer {
				buf = nil
			}
		case <-idle.C:
			if !used {
				return nil
			}
			used = false
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func appendMessage(buf []byte, message *raftpb.Message) []byte {
	start := len(buf)
	buf, _ = proto.MarshalOptions{}.MarshalAppend(append(buf, 0, 0, 0, 0), message) // Raft's messages have no required field or text
	binary.BigEndian.PutUint32(buf[start:], uint32(len(buf)-start-4))
	return buf
}

func awaitSilence(conn net.Conn) error {
	for pulses := make([]byte, 16); ; {
		if _, err := (impatient{conn, maxSilence}).Read(pulses); err != nil {
			return err
		}
	}
}

func (m *Mesh) receive(conn net.Conn, node Node, from replicated.Sender) {
	ctx, end := context.WithCancel(m.ctx)
	defer end()
	m.running.Go(func() {
		for ticker := time.NewTicker(pulsePeriod); ; {
			select {
			case <-ticker.C:
				_, _ = conn.Write([]byte{0}) // the reader meets any failure too
			case <-ctx.Done():
				return
			}
		}
	})
	for buf := []byte(nil); ; {
		var err error
		message := new(raftpb.Message)
		if buf, err = readSized(conn, buf, maxMessage); err != nil || proto.Unmarshal(buf, message) != nil {
			return
		}
		if node.Receive(from, message); cap(buf) > keptBuffer {
			buf = nil
		}
	}
}
