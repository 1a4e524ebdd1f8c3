//go:build linux

package load

import (
	"bufio"
	"context"
	_ "embed" // for the JMS client
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/busbar-mq/busbar/interop-tests/peers"
)

//go:embed JmsSoak.java
var jmsSource string

// errJMS is an exception from Qpid JMS. Its session goes on, as the client fails over by itself.
var errJMS = errors.New("the JMS client threw")

// jvm runs JmsSoak, which makes JMS calls on request.
type jvm struct {
	address string
	stop    func()
}

func startJVM(ctx context.Context, options Options) (*jvm, error) {
	program := peers.QpidJMS("JmsSoak", jmsSource)
	if err := program.Install(ctx); err != nil {
		return nil, err
	}
	// A broker that is paused or cut off closes no socket, so the client must notice its silence.
	url := fmt.Sprintf("failover:(amqp://%s)?failover.reconnectDelay=100&failover.useReconnectBackOff=false&failover.nested.amqp.idleTimeout=%d&jms.connectTimeout=%[2]d",
		strings.Join(options.Addresses, ",amqp://"), options.Timeout.Milliseconds()/2)
	line := program.Command("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dslf4j.internal.verbosity=ERROR")
	cmd := exec.Command(line[0], append(line[1:], url)...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	j := &jvm{stop: sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // fails only if it is gone
		_ = cmd.Wait()
	})}
	if _, err = fmt.Fscanln(stdout, &j.address); err != nil {
		j.stop()
	}
	return j, err
}

// jmsSession is a session in the JVM, on a connection of its own.
type jmsSession struct {
	conn       net.Conn
	answers    *bufio.Reader
	queue      string
	transacted bool
}

func (j *jvm) open(ctx context.Context, queue string, transacted bool) (*jmsSession, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", j.address)
	if err != nil {
		return nil, err
	}
	s := &jmsSession{conn: conn, answers: bufio.NewReader(conn), queue: queue, transacted: transacted}
	if _, err = s.call(ctx, "open", transacted); err != nil {
		conn.Close()
	}
	return s, err
}

func dialJMSProducer(ctx context.Context, l *Load, _ string, f *flow) (producer, error) {
	return l.jvm.open(ctx, f.to, f.atomic)
}

// dialJMSConsumer is transacted, because only a commit tells a JMS client that its acknowledgements are stored.
func dialJMSConsumer(ctx context.Context, l *Load, _ string, o *outlet) (consumer, error) {
	return l.jvm.open(ctx, o.entity, true)
}

func (s *jmsSession) close(context.Context) { s.conn.Close() }

func (s *jmsSession) call(ctx context.Context, words ...any) (string, error) {
	defer context.AfterFunc(ctx, func() { s.conn.Close() })()
	if _, err := fmt.Fprintln(s.conn, words...); err != nil {
		return "", err
	}
	line, err := s.answers.ReadString('\n')
	if err != nil {
		return "", err
	}
	result, ok := strings.CutPrefix(line, "ok")
	if !ok {
		return "", fmt.Errorf("%w %s", errJMS, strings.TrimSpace(line))
	}
	return result, nil
}

func (s *jmsSession) put(ctx context.Context, queue string, messages []message) error {
	words := []any{"send", queue}
	for _, m := range messages {
		words = append(words, base64.StdEncoding.EncodeToString(m.body))
	}
	_, err := s.call(ctx, words...)
	return err
}

func (s *jmsSession) send(ctx context.Context, messages []message) error {
	if err := s.put(ctx, s.queue, messages); err != nil || !s.transacted {
		return err
	}
	return s.settle(ctx)
}

func (s *jmsSession) sendAndRollBack(ctx context.Context, messages []message) error {
	if err := s.put(ctx, s.queue, messages); err != nil {
		return err
	}
	_, err := s.call(ctx, "rollback")
	return err
}

func (s *jmsSession) receive(ctx context.Context) (deliveries []delivery, err error) {
	bodies, err := s.call(ctx, "receive", s.queue, maxReceive, receivePause.Milliseconds())
	for text := range strings.FieldsSeq(bodies) {
		body, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return nil, err
		}
		deliveries = append(deliveries, delivery{body: body})
	}
	return deliveries, err
}

func (s *jmsSession) settle(ctx context.Context) error {
	_, err := s.call(ctx, "commit")
	return err
}

// relay receives and sends on in one transaction. It tells the ledger nothing:
// were a transaction not whole, a message would be missing or doubled at the far end.
func (l *Load) relay(f *flow) {
	worker[*jmsSession]{
		name: "relaying to " + f.relayTo, failsOver: true,
		dial: func(ctx context.Context, _ string) (*jmsSession, error) { return l.jvm.open(ctx, f.to, true) },
		round: func(ctx context.Context, s *jmsSession) error {
			deliveries, err := s.receive(ctx)
			if err != nil || len(deliveries) == 0 {
				return err
			}
			messages := make([]message, len(deliveries))
			for i, d := range deliveries {
				messages[i].body = d.body
			}
			if err := s.put(ctx, f.relayTo, messages); err != nil {
				return err
			}
			return s.settle(ctx)
		},
	}.run(l.consuming, l)
}
