package mesh

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/wal/replicated"
)

// Raft's messages go one way, each as a length and its protobuf encoding. The other way goes a byte
// now and then, as TCP alone would take minutes to give up on a link that has gone dead.

const (
	queuedMessages = 512
	maxMessage     = 1 << 30
	smallBuffer    = 64 << 10
	// gathered is how many bytes of messages are worth writing together.
	gathered = 1 << 20

	pulsePeriod = 500 * time.Millisecond
	maxSilence  = 4 * pulsePeriod
	dialPause   = 50 * time.Millisecond
	// A stream with nothing to send for so long is closed: its node may have left the cluster.
	maxIdle = time.Minute
)

// buffers are for large messages only, so that the collector takes them when those cease.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// stream is the way to one node.
type stream struct {
	queue chan *raftpb.Message
	// busy counts the messages that the stream's goroutine has yet to write, and one more while it connects.
	// The goroutine owns out while that is not 0, and otherwise the holder of the mesh's lock does.
	busy atomic.Int32
	out  *socket.Writer
	used atomic.Bool
}

// Send implements replicated.Transport.
func (m *Mesh) Send(address string, message *raftpb.Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return
	}
	s := m.streams[address]
	if s == nil {
		s = m.startStream(address)
	}
	s.used.Store(true)
	// Waking the goroutine would cost more than the write.
	if s.busy.Load() == 0 && replicated.IsSmall(message) && s.out.Blocked() == nil {
		buf := s.out.Buffer()
		*buf = appendMessage(*buf, message)
		s.out.Flush()
	} else if len(s.queue) < cap(s.queue) {
		s.busy.Add(1)
		s.queue <- message
	}
}

// startStream is called with the lock.
func (m *Mesh) startStream(address string) *stream {
	s := &stream{queue: make(chan *raftpb.Message, queuedMessages)}
	s.busy.Store(1)
	m.streams[address] = s
	m.running.Go(func() {
		// Dropping the queue with what it holds is as good as the network losing that.
		if err := m.runStream(address, s); err != nil {
			if errors.Is(err, errWrongSecret) {
				m.Logger.Warn("cannot reach a node of the cluster", "address", address, "error", err)
			}
			replicated.Pause(m.ctx, dialPause)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.streams, address)
	})
	return s
}

func (m *Mesh) runStream(address string, s *stream) error {
	conn, err := m.open(m.ctx, address, opening{})
	if err != nil {
		return err
	}
	s.out = socket.NewWriter(conn, func() {})
	s.busy.Add(-1)
	ctx, end := context.WithCancelCause(m.ctx)
	defer end(nil)
	context.AfterFunc(ctx, func() { conn.NetConn().Close() })
	m.running.Go(func() { end(awaitSilence(conn)) }) // which also finds a failed write

	idle := time.NewTicker(maxIdle)
	defer idle.Stop()
	for {
		select {
		case message := <-s.queue:
			s.write(message)
		case <-idle.C:
			if !s.used.Swap(false) {
				return nil
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// write sends a message from the queue, together with some of those behind it.
func (s *stream) write(first *raftpb.Message) {
	buf, taken := buffers.Get().(*[]byte), int32(1)
	for *buf = appendMessage((*buf)[:0], first); len(s.queue) > 0 && len(*buf) < gathered; taken++ {
		*buf = appendMessage(*buf, <-s.queue)
	}
	s.out.Send(*buf)
	buffers.Put(buf)
	s.busy.Add(-taken)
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
	for small := make([]byte, smallBuffer); ; {
		message, err := readMessage(conn, small)
		if err != nil {
			return
		}
		node.Handle(from, message)
	}
}

// readMessage uses small if the message fits that.
func readMessage(r io.Reader, small []byte) (*raftpb.Message, error) {
	size, err := readSize(r, small, maxMessage)
	if err != nil {
		return nil, err
	}
	encoded := small
	if size > len(small) {
		buf := buffers.Get().(*[]byte)
		defer buffers.Put(buf)
		*buf = slices.Grow((*buf)[:0], size)
		encoded = *buf
	}
	if _, err := io.ReadFull(r, encoded[:size]); err != nil {
		return nil, err
	}
	message := new(raftpb.Message)
	return message, proto.Unmarshal(encoded[:size], message)
}
