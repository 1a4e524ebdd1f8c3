package migrate

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/amqp"
	"github.com/busbar-mq/busbar/protocols/stomp"
	"github.com/busbar-mq/busbar/protocols/watch"
	"github.com/busbar-mq/busbar/wal"
)

const watching, enforcing = false, true

// rig is a broker in memory under a monitor.
type rig struct {
	*testing.T
	ctx         context.Context
	broker      *core.Broker
	monitor     *Monitor
	amqp, stomp func(context.Context, net.Conn, []byte)
	serving     sync.WaitGroup
}

func newRig(t *testing.T, target *Target, enforce bool) *rig {
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	r := &rig{T: t, ctx: ctx}
	var err error
	r.broker, err = core.Open(core.Options{Disk: wal.NewMemoryDisk(1 << 30), CompileSelector: jms.CompileSelector, Feed: jms.Feed})
	r.check(err)
	r.monitor = Start(Options{Broker: r.broker, Target: target, Enforce: enforce})
	provider, watchers := jms.NewProvider(r.broker, jms.Options{}), watch.Watchers{r.monitor}
	r.amqp = amqp.NewServer(amqp.Options{Provider: provider, Watchers: watchers}).Serve
	r.stomp = stomp.NewServer(stomp.Options{Provider: provider, Watchers: watchers}).Serve
	t.Cleanup(func() {
		stop()
		r.serving.Wait()
		r.monitor.Close()
		r.check(r.broker.Close())
	})
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) dial(serve func(context.Context, net.Conn, []byte)) net.Conn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.check(err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	r.check(err)
	far, err := listener.Accept()
	r.check(err)
	r.serving.Go(func() { serve(r.ctx, far, nil) })
	r.Cleanup(func() { near.Close() })
	return near
}

func (r *rig) declare(kind core.Kind, name string, properties core.Properties) {
	r.Helper()
	_, err := r.broker.Create(core.Definition{Kind: kind, Name: name, Properties: properties})
	r.check(err)
}

func (r *rig) advance(by time.Duration) {
	r.Helper()
	r.check(r.broker.Advance(r.ctx, by))
}

// expect compares all the findings with lines of "check destination count".
func (r *rig) expect(want ...string) {
	r.Helper()
	var got []string
	for _, failure := range r.monitor.Report().Failed {
		for _, f := range failure.Findings {
			got = append(got, fmt.Sprint(f.Check, " ", f.Destination, " ", f.Count))
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		r.Errorf("the findings are %q, want %q", got, want)
	}
}

func (r *rig) refusedBy(check string, err error) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), "the check "+check+" failed") {
		r.Errorf("got %v, want a refusal by %s", err, check)
	}
}

func (r *rig) peak(id string) Peak {
	peaks := r.monitor.Report().Peaks
	return peaks[slices.IndexFunc(peaks, func(p Peak) bool { return p.ID == id })]
}

// peer is an AMQP client. Each of its links has a session of its own.
type peer struct {
	*rig
	conn *goamqp.Conn
}

func (r *rig) connect() peer {
	r.Helper()
	conn, err := goamqp.NewConn(r.ctx, r.dial(r.amqp), &goamqp.ConnOptions{Properties: map[string]any{"product": "QpidJMS"}})
	r.check(err)
	return peer{r, conn}
}

func (p peer) session() *goamqp.Session {
	p.Helper()
	session, err := p.conn.NewSession(p.ctx, nil)
	p.check(err)
	return session
}

func (p peer) sender(address string) *goamqp.Sender {
	p.Helper()
	sender, err := p.session().NewSender(p.ctx, address, nil)
	p.check(err)
	return sender
}

// send opens a producer for the messages, and returns the first error.
func (p peer) send(address, kind string, messages ...*goamqp.Message) error {
	sender, err := p.session().NewSender(p.ctx, address, &goamqp.SenderOptions{TargetCapabilities: []string{kind}})
	if err != nil {
		return err
	}
	defer sender.Close(p.ctx)
	for _, m := range messages {
		if err := sender.Send(p.ctx, m, nil); err != nil {
			return err
		}
	}
	return nil
}

// listen opens a consumer and closes it again.
func (p peer) listen(address, kind string, options goamqp.ReceiverOptions) error {
	options.SourceCapabilities = append(options.SourceCapabilities, kind)
	receiver, err := p.session().NewReceiver(p.ctx, address, &options)
	if err != nil {
		return err
	}
	return receiver.Close(p.ctx)
}

// receiver waits to hear what became of each settlement.
func (p peer) receiver(address string, credit int32) *goamqp.Receiver {
	p.Helper()
	receiver, err := p.session().NewReceiver(p.ctx, address, &goamqp.ReceiverOptions{Credit: credit, SettlementMode: goamqp.ReceiverSettleModeSecond.Ptr()})
	p.check(err)
	return receiver
}

func (p peer) next(receiver *goamqp.Receiver) *goamqp.Message {
	p.Helper()
	m, err := receiver.Receive(p.ctx, nil)
	p.check(err)
	return m
}

func text(body string) *goamqp.Message { return goamqp.NewMessage([]byte(body)) }

// stompPeer returns a function that writes a frame, asking for a receipt, and returns the answer.
func (r *rig) stompPeer() (say func(command string, headers ...string) string) {
	conn := r.dial(r.stomp)
	in := bufio.NewReader(conn)
	return func(command string, headers ...string) string {
		r.Helper()
		_, err := fmt.Fprintf(conn, "%s\n%s\n\n\x00", command, strings.Join(append(headers, "receipt:r"), "\n"))
		r.check(err)
		answer, err := in.ReadString(0)
		r.check(err)
		return answer
	}
}
