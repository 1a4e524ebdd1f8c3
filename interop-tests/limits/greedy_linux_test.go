package limits

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/coder/websocket"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

// greedy is a client that writes bare frames, and so need keep no rule. After an error it does nothing.
type greedy struct {
	conn, socket net.Conn // which differ under a WebSocket
	in           *bufio.Reader
	err          error
	// Of AMQP.
	deliveries uint32
}

// way is how a greedy client connects.
type way struct {
	stomp, webSocket bool
	// narrow keeps the kernel from buffering megabytes for a client that does not read.
	narrow bool
}

// nthWay goes round AMQP and STOMP, each plain and in a WebSocket.
func nthWay(i int) way { return way{stomp: i%2 == 1, webSocket: i%4 >= 2} }

func (r *rig) socket(narrow bool) (net.Conn, error) {
	dialer := net.Dialer{Timeout: patience(), Control: func(_, _ string, raw syscall.RawConn) (err error) {
		return cmp.Or(raw.Control(func(fd uintptr) {
			if narrow {
				err = cmp.Or(syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 4096),
					syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1400))
			}
		}), err)
	}}
	conn, err := dialer.Dial("tcp", r.address)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clients = append(r.clients, conn)
	return conn, conn.SetDeadline(time.Now().Add(patience()))
}

func (r *rig) hangUpAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.clients {
		c.Close()
	}
	r.clients = nil
}

// bare connects and says nothing.
func (r *rig) bare(narrow bool) *greedy {
	conn, err := r.socket(narrow)
	return &greedy{conn: conn, socket: conn, in: bufio.NewReader(conn), err: err}
}

// dial connects, and logs in without waiting for an answer.
func (r *rig) dial(w way) *greedy {
	g := r.bare(w.narrow)
	if w.webSocket && g.err == nil {
		options := &websocket.DialOptions{Subprotocols: []string{"amqp"}, HTTPClient: &http.Client{Transport: &http.Transport{
			DialContext: func(context.Context, string, string) (net.Conn, error) { return g.conn, nil },
		}}}
		kind := websocket.MessageBinary
		if w.stomp {
			options.Subprotocols[0], kind = "v12.stomp", websocket.MessageText
		}
		var upgraded *websocket.Conn
		if upgraded, _, g.err = websocket.Dial(context.Background(), "ws://"+r.address, options); g.err == nil {
			g.conn = websocket.NetConn(context.Background(), upgraded, kind)
			g.in.Reset(g.conn)
		}
	}
	if w.stomp {
		g.say("CONNECT\naccept-version:1.2\n\n\x00")
		return g
	}
	g.write((&frame.Open{ContainerID: "greedy", ChannelMax: math.MaxUint16}).Append([]byte(frame.HeaderAMQP)))
	g.send(&frame.Begin{IncomingWindow: math.MaxInt32, OutgoingWindow: math.MaxInt32, HandleMax: math.MaxUint32})
	return g
}

func (g *greedy) write(data []byte) {
	if g.err == nil {
		_, g.err = g.conn.Write(data)
	}
}

func (g *greedy) say(format string, args ...any) { g.write(fmt.Appendf(nil, format, args...)) }

// repeat writes many frames, in few writes.
func (g *greedy) repeat(count int, appendNth func(out []byte, i int) []byte) {
	var out []byte
	for i := 0; i < count && g.err == nil; i++ {
		if out = appendNth(out, i); len(out) > 256<<10 || i == count-1 {
			g.write(out)
			out = out[:0]
		}
	}
}

// awaitSTOMP reads up to the frame with a command, and returns the reason if the broker ends the connection first.
func (g *greedy) awaitSTOMP(command string) error {
	for g.conn != nil {
		text, err := g.in.ReadSlice(0)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		switch start := strings.TrimLeft(string(text[:min(len(text), 16)]), "\n"); {
		case err != nil:
			return err
		case strings.HasPrefix(start, command+"\n"):
			return nil
		case strings.HasPrefix(start, "ERROR\n"):
			return errors.New(string(text))
		}
	}
	return g.err
}

// confirm returns nil once the broker has stored all that a STOMP client has sent.
func (g *greedy) confirm() error {
	g.say("UNSUBSCRIBE\nid:none\nreceipt:r\n\n\x00")
	return g.awaitSTOMP("RECEIPT")
}

// sendMany sends small messages over STOMP, each with the headers that are given for its number.
func (g *greedy) sendMany(queue string, count int, headers func(i int) string) error {
	g.repeat(count, func(out []byte, i int) []byte {
		return append(append(append(append(append(out, "SEND\ndestination:/queue/"...), queue...), '\n'), headers(i)...), "\nx\x00"...)
	})
	return g.confirm()
}

// fill puts messages of a size in a queue.
func (r *rig) fill(queue string, count, size int) {
	r.Helper()
	g := r.dial(way{stomp: true})
	for range count {
		g.sendLarge(true, queue, size)
	}
	harness.Check(r, g.confirm())
}

var zeros = make([]byte, 256<<10)

// sendLarge streams one message. Over AMQP, it needs a link with handle 0.
func (g *greedy) sendLarge(stomp bool, queue string, size int) {
	transfer := g.transfer(0)
	head := binary.BigEndian.AppendUint32(append(encoding.AppendDescriptor(nil, encoding.DescData), encoding.CodeBinary32), uint32(size))
	if stomp {
		g.say("SEND\ndestination:/queue/%s\ncontent-length:%d\n\n", queue, size)
	}
	for out := []byte(nil); size > 0 && g.err == nil; head = nil {
		part := zeros[:min(size, len(zeros))]
		if size -= len(part); !stomp {
			transfer.More = size > 0
			out = transfer.Append(out[:0], 0, head, part)
			part = out
		}
		g.write(part)
	}
	if stomp {
		g.write(zeros[:1])
	}
}

func (g *greedy) send(frames ...interface{ Append([]byte, uint16) []byte }) {
	var out []byte
	for _, f := range frames {
		out = f.Append(out, 0)
	}
	g.write(out)
}

func sender(handle uint32, address string) *frame.Attach {
	return &frame.Attach{
		Name: fmt.Sprint(handle), Handle: handle, Role: frame.RoleSender, SenderSettleMode: frame.SenderMixed,
		Target: &frame.Target{Address: address}, InitialDeliveryCount: frame.Some(0),
	}
}

func receiver(handle uint32, source frame.Source) *frame.Attach {
	return &frame.Attach{Name: fmt.Sprint(handle), Handle: handle, Role: frame.RoleReceiver, Source: &source}
}

func endlessCredit(handle uint32) *frame.Flow {
	return &frame.Flow{
		IncomingWindow: math.MaxInt32, OutgoingWindow: math.MaxInt32,
		Handle: frame.Some(handle), DeliveryCount: frame.Some(0), LinkCredit: frame.Some(math.MaxInt32),
	}
}

func selecting(address, selector string) frame.Source {
	return frame.Source{Address: address, Filters: []frame.Filter{{Key: "s", Code: frame.FilterSelectorCode, Value: encoding.String(selector)}}}
}

func (g *greedy) transfer(handle uint32) *frame.Transfer {
	g.deliveries++
	return &frame.Transfer{Handle: handle, DeliveryID: frame.Some(g.deliveries - 1), DeliveryTag: []byte{0}, MessageFormat: frame.Some(0)}
}

func valueMessage(value encoding.Value, properties ...message.Entry) []byte {
	return (&message.Draft{Properties: properties, BodyType: encoding.DescValue, Body: value}).Append(nil)
}

// awaitAMQP reads up to the next frame of a kind, which 0 never is. If the broker first refuses anything, it returns the reason.
func (g *greedy) awaitAMQP(want encoding.Descriptor) ([]byte, error) {
	for buf := make([]byte, frame.HeaderSize); g.conn != nil; {
		if _, err := io.ReadFull(g.in, buf[:frame.HeaderSize]); err != nil {
			return nil, err
		}
		if string(buf[:frame.HeaderSize]) == frame.HeaderAMQP {
			continue
		}
		buf = append(buf[:frame.HeaderSize], make([]byte, binary.BigEndian.Uint32(buf)-frame.HeaderSize)...)
		if _, err := io.ReadFull(g.in, buf[frame.HeaderSize:]); err != nil {
			return nil, err
		}
		f, _, err := frame.Split(buf, math.MaxUint32)
		if err = cmp.Or(err, refusalIn(f)); err != nil || want != 0 && f.Performative() == want {
			return f.Body, err
		}
	}
	return nil, g.err
}

func refusalIn(f frame.Frame) error {
	var closing frame.Close
	var detach frame.Detach
	var disposition frame.Disposition
	var err error
	switch f.Performative() {
	case encoding.DescClose:
		err = closing.Decode(f.Body)
	case encoding.DescDetach:
		err = detach.Decode(f.Body)
	case encoding.DescDisposition:
		err = disposition.Decode(f.Body)
	}
	if reason := cmp.Or(closing.Error, detach.Error, disposition.State.Error); reason != nil {
		return reason
	}
	return err
}

// reason reads until the broker refuses something or ends the connection.
func (g *greedy) reason(stomp bool) error {
	if stomp {
		return g.awaitSTOMP("nothing")
	}
	_, err := g.awaitAMQP(0)
	return err
}

// transact sends so many messages in one AMQP transaction, within its credit, and leaves that open.
func (g *greedy) transact(queue string, count int) error {
	coordinator := sender(1, "")
	coordinator.Target, coordinator.Coordinator = nil, &frame.Coordinator{}
	g.send(coordinator)
	g.write(g.transfer(1).Append(nil, 0, nil, (&frame.Declare{}).Append(encoding.AppendDescriptor(nil, encoding.DescValue))))
	var declared frame.Disposition
	if body, err := g.awaitAMQP(encoding.DescDisposition); err != nil || declared.Decode(body) != nil {
		return cmp.Or(err, errors.New("the answer to a declare is malformed"))
	}
	g.send(sender(0, queue))
	for sent, payload := 0, valueMessage(encoding.String("x")); sent < count; {
		var flow frame.Flow
		if body, err := g.awaitAMQP(encoding.DescFlow); err != nil || flow.Decode(body) != nil {
			return cmp.Or(err, errors.New("a flow is malformed"))
		}
		credit := max(int(flow.DeliveryCount.Value+flow.LinkCredit.Value)-sent, 0)
		g.repeat(credit, func(out []byte, _ int) []byte {
			t := g.transfer(0)
			t.State = frame.State{Transactional: true, TxnID: declared.State.TxnID}
			return t.Append(out, 0, nil, payload)
		})
		sent += credit
	}
	return nil
}
