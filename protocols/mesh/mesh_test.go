package mesh

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/wal/replicated"
)

// end is a mesh with a node that reports what it is given.
type end struct {
	*Mesh
	received chan *raftpb.Message
}

func (e *end) Handle(from replicated.Sender, message *raftpb.Message) {
	message.Context = []byte(from.Address)
	e.received <- message
}

// Answer reads no more of a body than its first word.
func (e *end) Answer(_ context.Context, _ replicated.Request, body io.Reader) replicated.Reply {
	word := make([]byte, 4)
	_, err := io.ReadFull(body, word)
	if err != nil {
		return replicated.Reply{Error: err.Error()}
	}
	return replicated.Reply{Name: string(word)}
}

func start(t *testing.T, secret, address string) *end {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	identity, err := NewIdentity(bytes.Repeat([]byte(secret), minSecretSize))
	if err != nil {
		t.Fatal(err)
	}
	e := &end{received: make(chan *raftpb.Message, 1000)}
	e.Mesh = New(Options{
		Listener: listener, Identity: identity,
		Self: replicated.Sender{Address: listener.Addr().String()}, Logger: slog.New(slog.DiscardHandler),
	})
	e.Serve(e, func(conn *socket.TLSConn, about json.RawMessage) {
		_, _ = io.Copy(conn, io.MultiReader(bytes.NewReader(about), conn))
	})
	t.Cleanup(e.Close)
	return e
}

// deliver sends a message until it arrives, as Raft would.
func deliver(from, to *end, message *raftpb.Message) *raftpb.Message {
	for {
		from.Send(to.Self.Address, message)
		select {
		case got := <-to.received:
			return got
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func TestMessagesReachANodeThatHasRestarted(t *testing.T) {
	a, b := start(t, "s", "127.0.0.1:0"), start(t, "s", "127.0.0.1:0")
	large := bytes.Repeat([]byte("0123456789"), gathered/2)
	for range 2 {
		got := deliver(a, b, &raftpb.Message{Entries: []*raftpb.Entry{{Data: large}}})
		if !bytes.Equal(got.Entries[0].Data, large) || string(got.Context) != a.Self.Address {
			t.Fatalf("%d bytes came, from %q", len(got.Entries[0].Data), got.Context)
		}
		b.Close()
		b = start(t, "s", b.Self.Address)
	}
}

func TestSmallAndLargeMessagesKeepTheirOrder(t *testing.T) {
	a, b := start(t, "s", "127.0.0.1:0"), start(t, "s", "127.0.0.1:0")
	const count = queuedMessages - 1 // so that none is dropped
	sizeOf := func(i uint64) int { return [...]int{0, 100, 20 << 10, 0, 0, 100 << 10, 0}[i%7] }
	for i := range uint64(count) {
		a.Send(b.Self.Address, &raftpb.Message{Index: new(i), Entries: []*raftpb.Entry{{Data: make([]byte, sizeOf(i))}}})
		if i == 0 { // it has connected
			<-b.received
		}
	}
	for i := uint64(1); i < count; i++ {
		if got := <-b.received; got.GetIndex() != i || len(got.Entries[0].Data) != sizeOf(i) {
			t.Fatalf("message %d came with %d bytes in place of message %d", got.GetIndex(), len(got.Entries[0].Data), i)
		}
	}
}

func TestAReplyCanComeBeforeTheBodyIsOver(t *testing.T) {
	a, b := start(t, "s", "127.0.0.1:0"), start(t, "s", "127.0.0.1:0")
	reply, err := a.Call(t.Context(), b.Self.Address, replicated.Request{}, func(w io.Writer) (err error) {
		for err == nil {
			_, err = io.WriteString(w, "more and more")
		}
		return err
	})
	if err != nil || reply.Name != "more" {
		t.Errorf("%+v, %v", reply, err)
	}
}

func TestABodyThatFailsEndsTheCall(t *testing.T) {
	a, b := start(t, "s", "127.0.0.1:0"), start(t, "s", "127.0.0.1:0")
	unreadable := errors.New("unreadable")
	if _, err := a.Call(t.Context(), b.Self.Address, replicated.Request{}, func(io.Writer) error { return unreadable }); !errors.Is(err, unreadable) {
		t.Error(err)
	}
}

func TestBothEndsMustKnowTheSecret(t *testing.T) {
	member, stranger := start(t, "s", "127.0.0.1:0"), start(t, "other", "127.0.0.1:0")
	if _, err := member.Relay(t.Context(), stranger.Self.Address, "x"); !errors.Is(err, errWrongSecret) {
		t.Errorf("calling a stranger: %v", err)
	}
	stranger = start(t, "other", "127.0.0.1:0") // one that has never been called, as its settings are changed
	for name, certificates := range map[string][]tls.Certificate{"its own key": stranger.tls.Certificates, "no key": nil, "the secret": member.tls.Certificates} {
		stranger.tls = stranger.tls.Clone()
		stranger.tls.VerifyConnection, stranger.tls.Certificates = nil, certificates // it takes any node for a member
		conn, err := stranger.Relay(t.Context(), member.Self.Address, "x")
		if err == nil {
			_, err = io.ReadFull(conn, make([]byte, 3))
			conn.Close()
		}
		if (err == nil) != strings.HasSuffix(name, "secret") {
			t.Errorf("a caller with %s met the error %v", name, err)
		}
	}
}

func FuzzOpening(f *testing.F) {
	var seed bytes.Buffer
	_ = writeJSON(&seed, opening{Call: &replicated.Request{Join: &replicated.Member{Name: "a"}}})
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		in := bytes.NewReader(append(data, "rest"...))
		if readJSON(in, new(opening)) == nil && len(data) >= 4 && int(data[1])<<16|int(data[2])<<8|int(data[3]) != int(in.Size())-in.Len()-4 {
			t.Error("it read more or less than the opening")
		}
	})
}
